"""An index in little memory, for a process that keeps those of thousands of packs."""

import os
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from t4tool.pack.index import FRAME_SUFFIX, MARK_BYTES, Entry, Index


def compacted(index: Index) -> Index:
    """Return the index for looking up frames. Of the marks, that needs only to know whether there are any."""
    return index._replace(entries=CompactEntries(index.entries), marks=index.marks[:MARK_BYTES])


class CompactEntries(Mapping[str, Entry]):
    """The same mapping as arrays: about 22 bytes a frame, where a dict of entries takes 160 or more."""

    def __init__(self, by_name: Mapping[str, Entry]) -> None:
        entries = list(by_name.values())
        stems = [os.fsencode(name.removesuffix(FRAME_SUFFIX)) for name in by_name]
        self._stems = b"".join(stems)
        self._stem_starts = _narrowest(accumulate(map(len, stems), initial=0))
        self._sorted_positions = _narrowest(sorted(range(len(stems)), key=stems.__getitem__))
        self._offsets = _narrowest(entry.offset for entry in entries)
        self._sizes = _narrowest(entry.size for entry in entries)
        self._n_points = _narrowest(entry.n_points for entry in entries)
        # The other fields of an entry are nearly always those of the entry before it.
        numbers: dict[tuple[object, ...], int] = {}
        self._rest_numbers = _narrowest(numbers.setdefault(entry[4:], len(numbers)) for entry in entries)
        self._rests = list(numbers)

    def __len__(self) -> int:
        return len(self._offsets)

    def __iter__(self) -> Iterator[str]:
        return (os.fsdecode(self._stem(position)) + FRAME_SUFFIX for position in range(len(self)))

    def __getitem__(self, name: str) -> Entry:
        try:
            stem = os.fsencode(name.removesuffix(FRAME_SUFFIX))
            at = self._sorted_positions[bisect_left(self._sorted_positions, stem, key=self._stem)]
        except (UnicodeEncodeError, IndexError):
            raise KeyError(name) from None
        if self._stem(at) != stem or not name.endswith(FRAME_SUFFIX):
            raise KeyError(name)
        rest = self._rests[self._rest_numbers[at]]
        return Entry._make((name, self._offsets[at], self._sizes[at], self._n_points[at], *rest))

    def _stem(self, position: int) -> bytes:
        return self._stems[self._stem_starts[position] : self._stem_starts[position + 1]]


def _narrowest(numbers: Iterable[int]) -> "array[int]":
    """Store numbers from 0 up in as few bytes each as the greatest needs."""
    listed = list(numbers)
    n_bits = max(listed, default=0).bit_length()
    return array(next(code for code in "BHIQ" if 8 * array(code).itemsize >= n_bits), listed)
