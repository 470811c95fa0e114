"""Buffers that are used again for each frame. Fresh pages would cost more than decoding into them."""

import mmap
import threading
from collections import deque
from contextlib import suppress
from functools import partial

from t4tool.native import view_with_finalizer

_MAX_KEPT_BYTES = 16 << 20
_HUGE_PAGE_BYTES = 2 << 20


class _Buffers(threading.local):
    def __init__(self) -> None:
        self.by_purpose: dict[str, memoryview] = {}


_buffers = _Buffers()
_returned: deque[memoryview] = deque(maxlen=8)


def scratch(purpose: str, size: int) -> memoryview:
    """Return `size` writable bytes of any content, valid until this thread next asks for `purpose`.

    An unusually large buffer is not kept: it lives only as long as the caller holds it.
    """
    buffer = _buffers.by_purpose.get(purpose)
    if buffer is None or len(buffer) < size:
        buffer = _allocate(size)
        if size <= _MAX_KEPT_BYTES:
            _buffers.by_purpose[purpose] = buffer
    return buffer[:size]


def borrow(size: int) -> memoryview:
    """Return `size` writable bytes of any content, which are used again only when no view of them is left."""
    try:
        buffer = _returned.pop()
    except IndexError:
        buffer = None
    if buffer is None or len(buffer) < size:
        buffer = _allocate(size)
    if size > _MAX_KEPT_BYTES:
        return buffer[:size]
    return view_with_finalizer(buffer[:size], partial(_returned.append, buffer))


def _allocate(size: int) -> memoryview:
    # Untouched pages are free, so round up. Private, since a forked child must not share them.
    pages = mmap.mmap(-1, (size // _HUGE_PAGE_BYTES + 1) * _HUGE_PAGE_BYTES, mmap.MAP_PRIVATE)
    if size >= _HUGE_PAGE_BYTES // 2:
        with suppress(OSError):  # a kernel without huge pages
            pages.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(pages)
