"""Buffers that are used again for each frame. Fresh pages would cost more than decoding into them."""

import mmap
import threading
from collections.abc import Sized
from contextlib import suppress

from t4tool.native import lend, pinned

_MAX_KEPT_BYTES = 16 << 20
_MIN_LENT_BYTES, _MAX_LOANS = 128 << 10, 32  # malloc keeps smaller pieces for reuse by itself
_HUGE_PAGE_BYTES = 2 << 20


class _Buffers(threading.local):
    def __init__(self) -> None:
        self.by_purpose: dict[str, memoryview] = {}


_buffers = _Buffers()
_to_lend: list[Sized] = [b""] * _MAX_LOANS


def scratch(purpose: str, size: int, *, kept_bytes: int = _MAX_KEPT_BYTES) -> memoryview:
    """Return `size` writable bytes of any content, valid until this thread next asks for `purpose`.

    A buffer above `kept_bytes` is not kept: it lives only as long as the caller holds it.
    """
    buffer = _buffers.by_purpose.get(purpose)
    if buffer is None or len(buffer) < size:
        buffer = _allocate(size)
        if size <= kept_bytes:
            _buffers.by_purpose[purpose] = buffer
    return buffer[:size]


def borrow(size: int) -> memoryview | None:
    """Return `size` writable bytes of any content, which are used again only when no view of them is left.

    There are none for an unusual size, or while many are held, so that little memory can lie idle.
    """
    if not _MIN_LENT_BYTES <= size <= _MAX_KEPT_BYTES:
        return None
    try:
        memory = _to_lend.pop()
    except IndexError:
        return None
    return lend(memory if len(memory) >= size else pinned(_allocate(size)), size, _to_lend.append)


def _allocate(size: int) -> memoryview:
    # Untouched pages are free, so round up. Private, since a forked child must not share them.
    pages = mmap.mmap(-1, (size // _HUGE_PAGE_BYTES + 1) * _HUGE_PAGE_BYTES, mmap.MAP_PRIVATE)
    if size >= _HUGE_PAGE_BYTES // 2:
        with suppress(OSError):  # a kernel without huge pages
            pages.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(pages)
