"""Reading a pack that may be damaged, cut short or unreadable in places."""

import os
from collections.abc import Iterator

from t4tool.errors import naming
from t4tool.scratch import scratch
from t4tool.storage.reading import UNREADABLE, OpenFile

CHUNK_BYTES = 2 << 20

_PAGE_BYTES = 4096


class Remains:
    """What is left of a pack. Whatever cannot be read, or lies past the end, reads as zeros."""

    def __init__(self, file: OpenFile) -> None:
        self.file = file
        self.bad_pages: set[int] = set()

    @property
    def size(self) -> int:
        with naming(self.file.path):
            return os.fstat(self.file.descriptor).st_size

    def read(self, offset: int, size: int) -> memoryview:
        """Return `size` bytes, valid until this thread next reads any remains."""
        content = self._try_to_read(offset, size)
        if content is not None and len(content) == size:
            return content
        self._fill(out := scratch("patchy remains", size), offset)
        return out

    def _try_to_read(self, offset: int, size: int) -> memoryview | None:
        try:
            return self.file.read(offset, size, "remains")
        except OSError as error:
            if error.errno not in UNREADABLE:
                raise
            return None

    def _fill(self, out: memoryview, offset: int) -> None:
        """Halve a read that fails, until it is down to one page."""
        content, pages = self._try_to_read(offset, len(out)), _pages(offset, len(out))
        if content is None and len(pages) > 1:
            middle = pages[len(pages) // 2] * _PAGE_BYTES - offset
            self._fill(out[:middle], offset)
            self._fill(out[middle:], offset + middle)
            return
        # The first try at a page may have failed on what was read ahead.
        if content is None and (content := self._try_to_read(offset, len(out))) is None:
            self.distrust(offset, len(out))
            content = out[:0]
        out[: len(content)] = content
        for start, size in chunks(len(content), len(out)):
            out[start : start + size] = bytes(size)

    def distrust(self, offset: int, size: int) -> None:
        self.bad_pages.update(_pages(offset, size))

    def is_distrusted(self, offset: int, size: int) -> bool:
        """Tell whether some of these bytes are known to be bad, which a blob without a checksum may hide."""
        return not self.bad_pages.isdisjoint(_pages(offset, size))


def chunks(start: int, end: int, most: int = CHUNK_BYTES) -> Iterator[tuple[int, int]]:
    """Yield the start and size of each piece of a range, none of them too large to hold in memory."""
    return ((offset, min(most, end - offset)) for offset in range(start, end, most))


def _pages(offset: int, size: int) -> range:
    return range(offset // _PAGE_BYTES, (offset + size - 1) // _PAGE_BYTES + 1)
