"""What the headers of images and PCD files say, and whether an image has its end.

A header that makes no sense is a `DataError`.
"""

import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

from t4tool.dataset.files import open_regular
from t4tool.errors import DataError

MAX_PCD_HEADER_BYTES = 1 << 16
MAX_PCD_FIELDS = 4096

_IMAGE_SIGNATURES = {"jpg": b"\xff\xd8\xff", "png": b"\x89PNG\r\n\x1a\n"}
_IMAGE_ENDS = {"jpg": b"\xff\xd9", "png": b"IEND\xaeB`\x82"}
_JPEG_START_OF_SCAN = 0xDA
_MAX_JPEG_SEGMENTS = 10_000
_FIRST_LOOK_BYTES, _CHUNK_BYTES = 1 << 12, 1 << 20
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


class ImageHeader(NamedTuple):
    format: str  # "jpg" or "png"
    width: int  # as stored, whatever EXIF says about rotation
    height: int


class PointField(NamedTuple):
    name: str
    dtype: str


class PcdHeader(NamedTuple):
    fields: tuple[PointField, ...]  # one for each column
    n_points: int | None
    encoding: str  # "ascii", "binary" or "binary_compressed"
    point_bytes: int
    data_bytes: int  # what the file holds after the header


def read_image_header(path: Path | str, *, require_end: bool = False) -> ImageHeader:
    """With `require_end`, an image that was cut short is a `DataError` too."""
    import imagesize  # type: ignore[import-untyped]

    with open_regular(path) as file:
        start = file.read(8)
        for image_format, signature in _IMAGE_SIGNATURES.items():
            if start.startswith(signature):
                file.seek(0)
                width, height = imagesize.get(file, exif_rotation=False)
                if width > 0 and height > 0:
                    if require_end and not _has_end(file, image_format):
                        raise DataError(f"{path}: the image is cut short, with no end marker; copy it again")
                    return ImageHeader(image_format, width, height)
    raise DataError(f"{path}: has no JPEG or PNG header that gives a size; restore the image")


def _has_end(file: BinaryIO, image_format: str) -> bool:
    """Look for the end marker, from the back. Padding or a camera's own data may follow it."""
    marker, descriptor = _IMAGE_ENDS[image_format], file.fileno()
    end = os.fstat(descriptor).st_size
    if os.pread(descriptor, len(marker), end - len(marker)) == marker:
        return True
    # A JPEG's header may hold a thumbnail, with an end marker of its own.
    first = _start_of_scan(file) if image_format == "jpg" else 0
    step = _FIRST_LOOK_BYTES
    while first is not None and end > first:
        start = max(first, end - step)
        if marker in os.pread(descriptor, end - start + len(marker) - 1, start):
            return True
        end, step = start, _CHUNK_BYTES
    return False


def _start_of_scan(file: BinaryIO) -> int | None:
    """Return the offset at which a JPEG's header ends, or None if the file ends first."""
    offset = 2
    for _ in range(_MAX_JPEG_SEGMENTS):
        file.seek(offset)
        if len(segment := file.read(4)) < 4:
            return None
        if segment[0] != 0xFF or segment[1] == _JPEG_START_OF_SCAN:  # decoders pass over stray bytes
            break
        offset += 1 if segment[1] == 0xFF else 2 + int.from_bytes(segment[2:], "big")
    return offset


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
