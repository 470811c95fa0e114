"""zstd frames, through the C library inside python-zstandard.

Its documented API cannot decode exactly one frame into a given buffer, so this module, and no other,
calls the library through its cffi module. Every call releases the GIL.
"""

import threading
from typing import Any

from zstandard._cffi import ffi, lib  # type: ignore[import-not-found]

from t4tool.errors import DamagedPackError
from t4tool.native import Bytes
from t4tool.scratch import scratch

MAGIC = b"\x28\xb5\x2f\xfd"
_CHECKSUM_FLAG = 0x04
_MAX_EXPANSION = (128 << 10) // 4  # the largest block, as a run: three bytes of header and one of content


class _Contexts(threading.local):
    def __init__(self) -> None:
        self.compressor = _owned(lib.ZSTD_createCCtx(), lib.ZSTD_freeCCtx)
        self.decompressor = _owned(lib.ZSTD_createDCtx(), lib.ZSTD_freeDCtx)


def _owned(context: Any, free: Any) -> Any:
    if not context:
        raise MemoryError
    return ffi.gc(context, free)


_contexts = _Contexts()


def version() -> str:
    return _text(lib.ZSTD_versionString())


def compress(content: Bytes, level: int, *, checksum: bool = True) -> bytes:
    """Return one frame with its content size."""
    context = _contexts.compressor
    lib.ZSTD_CCtx_reset(context, lib.ZSTD_reset_session_and_parameters)
    _succeeded(lib.ZSTD_CCtx_setParameter(context, lib.ZSTD_c_checksumFlag, checksum))
    _succeeded(lib.ZSTD_CCtx_setParameter(context, lib.ZSTD_c_compressionLevel, level))
    source = ffi.from_buffer(content)
    out = scratch("compressed", lib.ZSTD_compressBound(len(source)))
    size = lib.ZSTD_compress2(context, ffi.from_buffer(out), len(out), source, len(source))
    return bytes(out[: _succeeded(size)])


def has_checksum(frame: Bytes) -> bool:
    return len(frame) > 4 and frame[:4] == MAGIC and bool(frame[4] & _CHECKSUM_FLAG)


def content_size(frame: Bytes) -> int:
    """Return the size that `frame` declares, once it is known to be exactly one frame that could hold it."""
    if frame[:4] != MAGIC:
        raise DamagedPackError("not a zstd frame")
    source = ffi.from_buffer(frame)
    if _intact(lib.ZSTD_findFrameCompressedSize(source, len(source))) != len(source):
        raise DamagedPackError("stray bytes after the zstd frame")
    size: int = lib.ZSTD_getFrameContentSize(source, len(source))
    if size > len(source) * _MAX_EXPANSION:  # which also covers the code for an unknown size
        raise DamagedPackError("no plausible size in the zstd header")
    return size


def most_frame_bytes(start: Bytes, max_content_bytes: int) -> int:
    """Return how long an encoder can have made the frame that begins with these bytes."""
    size: int = lib.ZSTD_getFrameContentSize(ffi.from_buffer(start), len(start))
    if size > max_content_bytes:  # which also covers the codes for an error and an unknown size
        raise DamagedPackError("no plausible size in the zstd header")
    return size + size // 64 + 1024


def first_frame(data: memoryview) -> memoryview:
    return data[: _intact(lib.ZSTD_findFrameCompressedSize(ffi.from_buffer(data), len(data)))]


def decompress_into(frame: Bytes, out: Bytes) -> None:
    """Decode a frame whose `content_size` is that of `out`. zstd checks the size and any checksum."""
    source, target = ffi.from_buffer(frame), ffi.from_buffer(out, require_writable=True)
    _intact(lib.ZSTD_decompressDCtx(_contexts.decompressor, target, len(target), source, len(source)))


def _intact(result: int) -> int:
    if lib.ZSTD_isError(result):
        raise DamagedPackError(f"zstd: {_text(lib.ZSTD_getErrorName(result))}")
    return result


def _succeeded(result: int) -> int:
    if lib.ZSTD_isError(result):
        is_memory = lib.ZSTD_getErrorCode(result) == lib.ZSTD_error_memory_allocation
        raise (MemoryError if is_memory else RuntimeError)(f"zstd: {_text(lib.ZSTD_getErrorName(result))}")
    return result


def _text(pointer: Any) -> str:
    return str(ffi.string(pointer), "ascii")
