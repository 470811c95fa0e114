"""Reading a frame of dense format 1, which t4tool 0.1 wrote. Errors give only their cause."""

import struct
import zlib
from collections.abc import Callable

from t4tool import native
from t4tool.errors import DamagedPackError
from t4tool.native import Bytes
from t4tool.pack.dense2 import is_possible
from t4tool.pack.planar import Blob
from t4tool.scratch import scratch

_HEADER = struct.Struct("<III")  # points, columns, and the CRC-32 of the rows
_STREAM_START = struct.Struct("<III")  # its two sizes; then, in the first of a section, the section's points
START = rb"..[\0-\x80]\0[\x04-\x40]\0\0\0"  # points and columns within their limits


def require_size(blob: Blob) -> None:
    shape = blob.n_points, len(blob.dtypes)
    if (
        len(blob.data) < _HEADER.size
        or _HEADER.unpack_from(blob.data)[:2] != shape
        or not is_possible(*shape)
    ):
        raise DamagedPackError("its size is not the one in the index")


def decode_into(blob: Blob, out: Bytes) -> None:
    require_size(blob)
    workspace = scratch("dense decoder", native.dense1_workspace_bytes(blob.n_points))
    if not native.dense1_decode(memoryview(blob.data)[_HEADER.size :], len(blob.dtypes), workspace, out):
        raise DamagedPackError("it is malformed")
    if zlib.crc32(out) != _HEADER.unpack_from(blob.data)[2]:
        raise DamagedPackError("its checksum does not match")


def measure(read: Callable[[int, int], Bytes]) -> tuple[int, int, int]:
    n_points, width, _ = _HEADER.unpack(read(0, _HEADER.size))
    size, n_missing = _HEADER.size, n_points
    if not is_possible(n_points, width):
        raise DamagedPackError("it is malformed")
    while n_missing:
        n_in_section = _STREAM_START.unpack(read(size, _STREAM_START.size))[2]
        if not 0 < n_in_section <= n_missing:
            raise DamagedPackError("it is malformed")
        n_missing -= n_in_section
        for _ in range(width - 2):  # x, y and z share one stream
            size += 8 + sum(_STREAM_START.unpack(read(size, _STREAM_START.size))[:2])
    return size, n_points, width
