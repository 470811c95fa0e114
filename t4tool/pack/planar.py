"""The v1 codec: a frame's rows as byte planes in one zstd frame. Safe on any thread and across `fork`.

Errors give only their cause: the caller knows the file and the frame.
"""

from typing import NamedTuple

from t4tool.errors import DamagedPackError, DataError
from t4tool.native import PADDING_BYTES, WORKSPACE_BYTES, Bytes, Shape
from t4tool.pack import zstd
from t4tool.pack.layout import MAX_COLUMNS, MAX_FRAME_BYTES, point_bytes
from t4tool.scratch import borrow, scratch

# A few hundred points do not repay a code for each plane, and zstd's own search of them is quick.
_TINY_BYTES, _TINY_LEVEL = 16 << 10, 12
_COPIED_BYTES = 1 << 20  # a smaller blob would keep too much of a borrowed buffer idle


class Blob(NamedTuple):
    data: Bytes
    n_points: int
    dtypes: tuple[str, ...]


def encode(rows: Bytes, usual_dtypes: tuple[str, ...], level: int | None = None) -> Blob:
    """Return a blob that has been seen to decode to `rows`. With a level, use plain zstd."""
    blob = _compress(rows, _shape_of(rows, usual_dtypes), level)
    try:
        if decodes_to(blob, rows):
            return blob
    except DamagedPackError:
        pass
    raise DataError(
        "its new blob does not decode to the same bytes, so either this machine's memory or the encoder "
        "is at fault; try again, or use plain zstd with --level"
    )


def _compress(rows: Bytes, shape: Shape, level: int | None) -> Blob:
    padded_planes = scratch("planes", shape.planes_bytes + PADDING_BYTES)
    planes = padded_planes[: shape.planes_bytes]
    if not shape.split(rows, planes):
        return _compress(rows, shape.fitted_to(rows), level)
    if level is None and shape.planes_bytes >= _TINY_BYTES:
        lent = borrow(shape.compress_bound)
        out = lent or scratch("compressed", shape.compress_bound)
        size = shape.compress(padded_planes, scratch("encoder", WORKSPACE_BYTES), out)
        data = out[:size] if lent and size >= _COPIED_BYTES else bytes(out[:size])
    else:
        data = zstd.compress(planes, _TINY_LEVEL if level is None else level)
    return Blob(data, shape.n_points, shape.dtypes)


def require_size(blob: Blob) -> None:
    """Check the size that the index claims, before any memory is spent on it."""
    size, claimed = zstd.content_size(blob.data), blob.n_points * point_bytes(blob.dtypes)
    if size != claimed:
        raise DamagedPackError(f"it holds {size:,} bytes where the index says {claimed:,}")


def decode_into(blob: Blob, out: Bytes) -> None:
    shape = _shape(blob.n_points, blob.dtypes)
    shape.join(_planes(blob, shape), out)


def decodes_to(blob: Blob, rows: Bytes) -> bool:
    """Tell whether `blob` holds exactly `rows`. Damage is an error, whatever `rows` is."""
    shape = _shape(blob.n_points, blob.dtypes)
    planes = _planes(blob, shape)
    return len(rows) == shape.rows_bytes and shape.joins_to(planes, rows)


def check(blob: Blob) -> None:
    _planes(blob, _shape(blob.n_points, blob.dtypes))


def to_planes(rows: Bytes, dtypes: tuple[str, ...]) -> bytes:
    shape = _shape_of(rows, dtypes)
    planes = scratch("planes", shape.planes_bytes)
    if not shape.split(rows, planes):
        column = next(i for i, dtype in enumerate(shape.fitted_to(rows).dtypes) if dtype != dtypes[i])
        raise DataError(f"column {column} has a value that {dtypes[column]} cannot hold; use f4s for it")
    return bytes(planes)


def from_planes(planes: Bytes, dtypes: tuple[str, ...], out: Bytes) -> None:
    _shape_of(out, dtypes).join(planes, out)


def _planes(blob: Blob, shape: Shape) -> memoryview:
    require_size(blob)
    planes = scratch("planes", shape.planes_bytes)
    zstd.decompress_into(blob.data, planes)
    return planes


def _shape_of(rows: Bytes, dtypes: tuple[str, ...]) -> Shape:
    shape = _shape(len(rows) // (4 * len(dtypes) or 1), dtypes)
    if len(rows) != shape.rows_bytes:
        raise DataError(f"{len(rows):,} bytes are not whole points of {len(dtypes)} columns")
    return shape


def _shape(n_points: int, dtypes: tuple[str, ...]) -> Shape:
    point_bytes(dtypes)
    if not 0 < len(dtypes) <= MAX_COLUMNS:
        raise DataError(f"a frame has 1 to {MAX_COLUMNS} columns, not {len(dtypes)}")
    if n_points * len(dtypes) * 4 > MAX_FRAME_BYTES:
        raise DataError(f"it is over the limit of {MAX_FRAME_BYTES:,} bytes a frame")
    return Shape(n_points, dtypes)
