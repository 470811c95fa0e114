"""What the headers of PCD files say. A header that makes no sense is a `DataError`."""

import os
from pathlib import Path
from typing import NamedTuple

from t4tool.dataset.files import open_regular
from t4tool.errors import DataError

MAX_PCD_HEADER_BYTES = 1 << 16
MAX_PCD_FIELDS = 4096

_PCD_DTYPES = {
    (letter, str(size)): f"{name}{8 * size}"
    for letter, name, sizes in [
        ("F", "float", (4, 8)),
        ("U", "uint", (1, 2, 4, 8)),
        ("I", "int", (1, 2, 4, 8)),
    ]
    for size in sizes
}
_DTYPE_BYTES = {dtype: int(size) for (_, size), dtype in _PCD_DTYPES.items()}


class PointField(NamedTuple):
    name: str
    dtype: str


class PcdHeader(NamedTuple):
    fields: tuple[PointField, ...]  # one for each column
    n_points: int | None
    encoding: str  # "ascii", "binary" or "binary_compressed"
    point_bytes: int
    data_bytes: int  # what the file holds after the header


def read_pcd_header(path: Path) -> PcdHeader:
    with open_regular(path) as file:
        entries: dict[str, list[str]] = {}
        while "DATA" not in entries:
            line = file.readline(MAX_PCD_HEADER_BYTES)
            if not line or file.tell() > MAX_PCD_HEADER_BYTES:
                raise DataError(f"{path}: has no PCD header that ends in a DATA line; restore the file")
            if words := line.decode("utf-8-sig", "replace").split():
                entries[words[0].upper()] = words[1:]
        data_bytes = os.fstat(file.fileno()).st_size - file.tell()
    try:
        fields = _pcd_fields(entries)
        n_points = int(entries["POINTS"][0]) if entries.get("POINTS") else None
    except (KeyError, ValueError):
        raise DataError(
            f"{path}: the PCD header does not give a valid SIZE, TYPE and COUNT for each of its FIELDS "
            f"(at most {MAX_PCD_FIELDS:,} columns), or a whole number of POINTS; restore the file"
        ) from None
    point_bytes = sum(_DTYPE_BYTES[field.dtype] for field in fields)
    return PcdHeader(fields, n_points, "".join(entries["DATA"]).lower(), point_bytes, data_bytes)


def _pcd_fields(entries: dict[str, list[str]]) -> tuple[PointField, ...]:
    names = entries["FIELDS"]
    counts = list(map(int, entries.get("COUNT", "1" * len(names))))
    if min(counts) < 1 or sum(counts) > MAX_PCD_FIELDS:
        raise ValueError
    fields = []
    described = zip(names, entries["TYPE"], entries["SIZE"], counts, strict=True)
    for position, (name, letter, size, count) in enumerate(described):
        name = f"_pad{position}" if name == "_" else name
        columns = [name] if count == 1 else [f"{name}__{i:04d}" for i in range(count)]
        fields += [PointField(column, _PCD_DTYPES[letter.upper(), size]) for column in columns]
    return tuple(fields)
