"""The dense codec for one frame, with the calls that `codecs.Codec` lists. Errors give only their cause."""

import struct
import zlib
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

_HEADER = struct.Struct("<III")  # points, columns, and the CRC-32 of the rows
_STREAM_START = struct.Struct("<III")  # its two sizes; then, in the first of a section, the section's points
START = rb"..[\0-\x80]\0[\x04-\x40]\0\0\0"  # points and columns within their limits


def improve(rows: Bytes, v1_blob: Blob) -> Blob | None:
    return encode(rows, len(v1_blob.dtypes), len(v1_blob.data) - 1)


def encode(rows: Bytes, width: int, max_bytes: int) -> Blob | None:
    """Return a blob that has been seen to decode to `rows`, if one of at most `max_bytes` can be made."""
    n_points = len(rows) // (4 * width)
    if not _is_possible(n_points, width) or max_bytes <= _HEADER.size:
        return None
    _require_sound_build()
    out = scratch("dense blob", max_bytes - _HEADER.size)
    size = native.dense_encode(rows, width, _workspace(n_points, decoding=False), out)
    if not size:
        return None
    blob = Blob(_HEADER.pack(n_points, width, zlib.crc32(rows)) + out[:size], n_points, ("f4s",) * width)
    with suppress(DamagedPackError):
        if decodes_to(blob, rows):
            return blob
    return None


@cache
def _require_sound_build() -> None:
    """Decode a stored blob. A miscompiled codec could agree with itself, and write what no other reads."""
    data = Path(__file__).with_name("dense_sample.bin").read_bytes()
    n_points, width, _ = _HEADER.unpack_from(data)
    try:
        check(Blob(data, n_points, ("f4s",) * width))
    except DamagedPackError:
        raise OSError(
            "this build of t4tool decodes a known dense frame wrongly, so it writes none; build it again "
            "with another compiler, or use --codec v1"
        ) from None


def require_size(blob: Blob) -> None:
    shape = blob.n_points, len(blob.dtypes)
    if (
        len(blob.data) < _HEADER.size
        or _HEADER.unpack_from(blob.data)[:2] != shape
        or not _is_possible(*shape)
    ):
        raise DamagedPackError("its size is not the one in the index")


def decode_into(blob: Blob, out: Bytes) -> None:
    require_size(blob)
    workspace = _workspace(blob.n_points, decoding=True)
    if not native.dense_decode(memoryview(blob.data)[_HEADER.size :], len(blob.dtypes), workspace, out):
        raise DamagedPackError("it is malformed")
    if zlib.crc32(out) != _HEADER.unpack_from(blob.data)[2]:
        raise DamagedPackError("its checksum does not match")


def decodes_to(blob: Blob, rows: Bytes) -> bool:
    return native.are_equal(_decoded(blob), rows)


def check(blob: Blob) -> None:
    _decoded(blob)


def measure(read: Callable[[int, int], Bytes]) -> tuple[int, int, int]:
    n_points, width, _ = _HEADER.unpack(read(0, _HEADER.size))
    size, n_missing = _HEADER.size, n_points
    if not _is_possible(n_points, width):
        raise DamagedPackError("it is malformed")
    while n_missing:
        n_in_section = _STREAM_START.unpack(read(size, _STREAM_START.size))[2]
        if not 0 < n_in_section <= n_missing:
            raise DamagedPackError("it is malformed")
        n_missing -= n_in_section
        for _ in range(width - 2):  # x, y and z share one stream
            size += 8 + sum(_STREAM_START.unpack(read(size, _STREAM_START.size))[:2])
    return size, n_points, width


def _decoded(blob: Blob) -> memoryview:
    require_size(blob)
    rows = scratch("dense rows", 4 * blob.n_points * len(blob.dtypes))
    decode_into(blob, rows)
    return rows


def _is_possible(n_points: int, width: int) -> bool:
    return 0 < n_points <= native.DENSE_MAX_POINTS and width >= MIN_COLUMNS


def _workspace(n_points: int, *, decoding: bool) -> memoryview:
    purpose = "dense decoder" if decoding else "dense encoder"
    return scratch(purpose, native.dense_workspace_bytes(n_points, decoding))
