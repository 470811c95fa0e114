"""One frame in dense format 2. Errors give only their cause."""

import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from t4tool import native
from t4tool.errors import DamagedPackError
from t4tool.native import Bytes
from t4tool.pack.layout import MIN_COLUMNS
from t4tool.pack.planar import Blob
from t4tool.scratch import scratch

MAGIC = b"T4D2"
_HEADER = struct.Struct("<4sIIII")  # the magic, the checksum of the rows, the blob's size, points, columns
_KEPT_WORKSPACE_BYTES = 160 << 20  # most of a workspace is never touched, and it stops growing at 2^19 points


def is_possible(n_points: int, width: int) -> bool:
    return 0 < n_points <= native.DENSE_MAX_POINTS and MIN_COLUMNS <= width <= native.MAX_COLUMNS


def encode(rows: Bytes, width: int) -> Blob | None:
    """Return a blob that has been seen to decode to `rows`, if one can be made that is smaller than they."""
    n_points = len(rows) // (4 * width)
    if not is_possible(n_points, width):
        return None
    _require_sound_build()
    out = scratch("dense blob", len(rows))
    size = native.dense_encode(rows, width, _workspace(len(rows), width, decoding=False), out)
    if not size:
        return None
    header = _HEADER.pack(MAGIC, _checksum(rows), _HEADER.size + size, n_points, width)
    blob = Blob(header + out[:size], n_points, ("f4s",) * width)
    with suppress(DamagedPackError):
        decode_into(blob, decoded := scratch("dense rows", len(rows)))
        if native.are_equal(decoded, rows):
            return blob
    return None


@cache
def _require_sound_build() -> None:
    """Decode a stored blob. A miscompiled codec could agree with itself, and write what no other reads."""
    data = Path(__file__).with_name("dense_sample.bin").read_bytes()
    *_, n_points, width = _HEADER.unpack_from(data)
    try:
        decode_into(Blob(data, n_points, ("f4s",) * width), scratch("dense rows", 4 * n_points * width))
    except DamagedPackError:
        raise OSError(
            "this build of t4tool decodes a known dense frame wrongly, so it writes none; build it again "
            "with another compiler, or use --codec v1"
        ) from None


def require_size(blob: Blob) -> None:
    shape = blob.n_points, len(blob.dtypes)
    if (
        len(blob.data) < _HEADER.size
        or _HEADER.unpack_from(blob.data)[2:] != (len(blob.data), *shape)
        or not is_possible(*shape)
    ):
        raise DamagedPackError("its size is not the one in the index")


def decode_into(blob: Blob, out: Bytes) -> None:
    require_size(blob)
    magic, checksum, _, _, width = _HEADER.unpack_from(blob.data)
    sections, workspace = memoryview(blob.data)[_HEADER.size :], _workspace(len(out), width, decoding=True)
    if magic != MAGIC or not native.dense_decode(sections, width, workspace, out):
        raise DamagedPackError("it is malformed")
    if _checksum(out) != checksum:
        raise DamagedPackError("its checksum does not match")


def measure(read: Callable[[int, int], Bytes]) -> tuple[int, int, int]:
    _, _, size, n_points, width = _HEADER.unpack(read(0, _HEADER.size))
    if size <= _HEADER.size or not is_possible(n_points, width):
        raise DamagedPackError("it is malformed")
    return size, n_points, width


def _checksum(rows: Bytes) -> int:
    return native.xxh64(rows) & 0xFFFFFFFF


def _workspace(rows_bytes: int, width: int, *, decoding: bool) -> memoryview:
    size = native.dense_workspace_bytes(rows_bytes, width, decoding=decoding)
    return scratch("dense workspace", size, kept_bytes=_KEPT_WORKSPACE_BYTES)
