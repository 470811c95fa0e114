"""The points of a `.pcd` file, decoded by pypcd4 as in t4-devkit."""

import struct
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from t4tool.dataset.files import read_bytes
from t4tool.dataset.headers import PcdHeader, read_pcd_header
from t4tool.errors import DataError
from t4tool.library.rows import Points
from t4tool.pack.layout import MAX_FRAME_BYTES

_FIRST_FIELDS = "x", "y", "z", "intensity"
_COMPRESSED_SIZES = struct.Struct("<II")


def is_pcd(path: Path) -> bool:
    return path.name.lower().endswith(".pcd")


def read_pcd(path: Path, width: int | None = None) -> Points:
    """Return x, y, z and intensity, then the other fields in the file's order, without padding.

    With a `width`, return only that many columns, and require those of the first four that it covers.
    """
    header = read_pcd_header(path)
    names = [field.name.lower() for field in header.fields]
    if lacking := [name for name in _FIRST_FIELDS[: width or 3] if name not in names]:
        raise DataError(f"{path}: has no field {lacking[0]}; check that it is a LiDAR frame")
    first = [names.index(name) for name in _FIRST_FIELDS if name in names]
    columns = first + [i for i, name in enumerate(names) if i not in first and not name.startswith("_pad")]
    if width and width > len(columns):
        raise DataError(f"{path}: has {len(columns)} fields, not {width}; leave num_pts_feats out")
    content = read_bytes(path, MAX_FRAME_BYTES)
    try:
        records = _decode(header, content[len(content) - header.data_bytes :])
    except (ValueError, TypeError, RuntimeError, struct.error) as cause:
        raise DataError(
            f"{path}: its points do not match its PCD header ({cause}); restore the file"
        ) from None
    with np.errstate(over="ignore"):
        return np.stack([records[f"f{i}"].astype(np.float32) for i in columns[:width]], axis=1)


def _decode(header: PcdHeader, data: bytes) -> Any:
    """pypcd4 trusts the sizes in a file, and reads only a header and numbers that are spelled as it would."""
    from pypcd4.pypcd4 import Encoding, MetaData, PointCloud  # it takes longer to import than NumPy

    n_points, encoding = header.n_points, Encoding(header.encoding)
    if n_points is None or not 0 <= (size := n_points * header.point_bytes) <= MAX_FRAME_BYTES:
        raise ValueError(f"POINTS is absent, negative or over the limit of {MAX_FRAME_BYTES:,} bytes a frame")
    if encoding == Encoding.ASCII:
        lines = [b" ".join(words) for words in map(bytes.split, data.splitlines()) if words]
        if len(lines) != n_points:
            raise ValueError(f"{len(lines):,} lines for {n_points:,} points")
        data = b"\n".join(lines)
    elif encoding == Encoding.BINARY:
        if len(data) < size:
            raise ValueError(f"{len(data):,} bytes where {size:,} are needed")
    elif n_points and _COMPRESSED_SIZES.unpack_from(data)[1] != size:
        raise ValueError(f"the compressed data does not hold {size:,} bytes")
    dtypes: list[Any] = [np.dtype(field.dtype) for field in header.fields]
    plain = MetaData(
        fields=tuple(f"f{i}" for i in range(len(dtypes))),
        size=tuple(dtype.itemsize for dtype in dtypes),
        type=tuple(dtype.kind.upper() for dtype in dtypes),
        count=(1,) * len(dtypes),
        points=n_points,
        width=n_points,
    )
    file: Any = BytesIO(plain.compose_header(encoding).encode() + data)
    return np.atleast_1d(PointCloud.from_fileobj(file).pc_data)
