"""Every byte of a pack other than its blobs and its parity follows from its index and the blobs' hashes."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from t4tool.native import Bytes, xxh64
from t4tool.pack.formats import MAGIC_BYTES, TRAILER
from t4tool.pack.index import Entry, Index
from t4tool.pack.recovery import records
from t4tool.pack.recovery.geometry import Geometry, hundredths_of
from t4tool.pack.recovery.parity import Parity, Read
from t4tool.pack.recovery.records import FrameRecord
from t4tool.pack.recovery.remains import chunks

Parts = Iterator[tuple[int, bytes]]  # each with its offset


class Blueprint:
    """What a pack should be like. One without records has no geometry, and says nothing about its gaps."""

    def __init__(self, index: Index, stored_index: bytes, index_offset: int = 0) -> None:
        self.index, self.stored_index, self.index_offset = index, stored_index, index_offset
        self.hashes: dict[str, int] = {}  # of the blobs, as far as they are known
        self.blobs_end = max((entry.end for entry in index.entries.values()), default=MAGIC_BYTES)
        self.geometry: Geometry | None = None
        if index.parity is not None:
            summary_end = self.blobs_end + records.summary_bytes(len(index.entries), len(stored_index))
            self.geometry = Geometry(summary_end, len(stored_index), hundredths_of(index.parity))
            self.index_offset = self.geometry.index_offset
        self.file_bytes = self.index_offset + len(stored_index) + TRAILER.size

    @property
    def knows_all_hashes(self) -> bool:
        return len(self.hashes) == len(self.index.entries)

    def allows(self, entry: Entry, blob: Bytes) -> bool:
        """Tell whether `blob` has the entry's hash, or that is not known."""
        return entry.name not in self.hashes or self.hashes[entry.name] == xxh64(blob)

    def read_summary(self, read: Read, index_copy_offset: int | None = None) -> bool:
        """Learn the hashes from the summary, and tell whether that is intact.

        Pass where its copy of the index was found, if the summary may have been displaced.
        """
        if not self.geometry:
            return False
        entries, offset = self.index.entries, self.blobs_end
        if index_copy_offset is not None:
            offset = max(0, index_copy_offset - records.index_copy_offset(len(entries)))
        summary = read(offset, self.geometry.summary_end - self.blobs_end)
        hashes = records.hashes_in_summary(summary, len(entries), self.stored_index)
        if hashes is not None:
            self.hashes = dict(zip(entries, hashes, strict=True))
        return hashes is not None

    def read_hashes(self, read: Read) -> None:
        """Learn the hashes from the summary or, if that is damaged, from the frames' own records."""
        if not self.geometry or self.knows_all_hashes or self.read_summary(read):
            return
        for start, entry in _after_gaps(self.index.entries.values()):
            size = min(records.frame_record_bytes(entry), entry.offset - start)
            record = FrameRecord.parse(read(entry.offset - size, size), self.index.format)
            if record and record.entry == entry:
                self.hashes[entry.name] = record.blob_hash

    @cached_property
    def _summary(self) -> bytes:
        return records.summary([self.hashes[name] for name in self.index.entries], self.stored_index)

    @property
    def parity(self) -> Parity | None:
        """The pack's parity, if it has any. This needs all hashes."""
        return (
            Parity(self.geometry, xxh64(self._summary)) if self.geometry and self.geometry.n_packets else None
        )

    def parts(self) -> Parts:
        """Yield all that is neither a blob nor a packet. For a pack with records, this needs all hashes."""
        yield 0, self.index.format.magic
        if self.geometry:
            for start, entry in _after_gaps(self.index.entries.values()):
                yield from gap_before(
                    FrameRecord(entry, self.hashes[entry.name], bool(self.index.generator)), start
                )
        yield from self.last_parts()

    def last_parts(self) -> Parts:
        if self.geometry:
            yield self.blobs_end, self._summary.ljust(self.geometry.body_bytes - self.blobs_end, b"\0")
        trailer = TRAILER.pack(self.index_offset, len(self.stored_index), self.index.format.magic)
        yield self.index_offset, self.stored_index + trailer


def gap_before(record: FrameRecord, start: int) -> Parts:
    """Yield what lies between `start` and a blob: zeros, and then the blob's record if there is room.

    So nothing is left of a frame that was superseded, and no scan can bring it back.
    """
    offset = record.entry.offset
    content = record.to_bytes() if offset > start else b""
    if len(content) > offset - start:
        content = b""
    for at, size in chunks(start, offset - len(content)):
        yield at, bytes(size)
    if content:
        yield offset - len(content), content


def _after_gaps(entries: Iterable[Entry]) -> Iterator[tuple[int, Entry]]:
    """Yield each entry in the order of the file, with the end of whatever comes before its blob."""
    start = MAGIC_BYTES
    for entry in sorted(entries, key=lambda entry: entry.offset):
        yield start, entry
        start = entry.end
