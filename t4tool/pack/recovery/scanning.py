"""Finding records, blobs and an index in a pack whose trailer no longer leads to them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from t4tool.errors import DamagedPackError, DataError
from t4tool.native import xxh64
from t4tool.pack import zstd
from t4tool.pack.codecs import CODECS
from t4tool.pack.file import checked_index
from t4tool.pack.formats import DENSE_PACK, MAGIC_BYTES, PackFormat
from t4tool.pack.index import MAX_INDEX_BYTES, Entry
from t4tool.pack.layout import MAX_FRAME_BYTES, point_bytes
from t4tool.pack.planar import Blob
from t4tool.pack.recovery import shapes
from t4tool.pack.recovery.blueprint import Blueprint
from t4tool.pack.recovery.records import FRAME_MAGIC, MAX_FRAME_RECORD_BYTES, FrameRecord, frame_record_bytes
from t4tool.pack.recovery.remains import Remains, chunks
from t4tool.scratch import scratch

_WINDOW_BYTES = 16 << 10
_INDEX_START = b'{"format":'
_START_BYTES = 8  # enough to recognise anything that is searched for
_STARTS = re.compile(b"|".join(map(re.escape, (FRAME_MAGIC, zstd.MAGIC))))
_DENSE_STARTS = {name: re.compile(codec.start, re.DOTALL) for name, codec in CODECS.items() if codec.start}
_STARTS_WITH_DENSE = re.compile(b"|".join(p.pattern for p in [_STARTS, *_DENSE_STARTS.values()]), re.DOTALL)

# Damage wastes about one read of the file. A file that wastes many more was made to look like a pack.
_WASTED_READS, _WASTED_EXTRA_BYTES, _FALSE_START_BYTES = 8, 64 << 20, 4096
# No encoder leaves this many zeros in a blob, but zstd cannot tell that they are damage without a checksum.
_ZEROED_SECTOR = bytes(512)


class BareBlob(NamedTuple):
    """A blob that decodes, and has no record."""

    readings: list[Entry]  # without a name; one for each shape that it can have, the most likely first
    blob_hash: int

    @property
    def entry(self) -> Entry:
        return self.readings[0]


class Scan:
    """All that a pass over the file has found, in the order of the file."""

    def __init__(self, remains: Remains, pack_format: PackFormat) -> None:
        self._remains, self._format, self._size = remains, pack_format, remains.size
        self._allowance = _WASTED_READS * self._size + _WASTED_EXTRA_BYTES
        self.intact: list[FrameRecord] = []
        self.damaged: list[FrameRecord] = []  # whose blob is not what the record says
        self.bare: list[BareBlob] = []
        self.blueprint: Blueprint | None = None  # from an index, or its copy in the summary
        position = 0
        while position < self._size:
            ends = map(self._take, self._starts_from(position))
            position = next(filter(None, ends), self._size)

    def _starts_from(self, position: int) -> Iterator[int]:
        pattern = _STARTS_WITH_DENSE if self._format == DENSE_PACK else _STARTS
        for start in range(position, self._size, _WINDOW_BYTES):
            window = bytes(self._remains.read(start, _WINDOW_BYTES + _START_BYTES))
            at = 0
            while (found := pattern.search(window, at)) and found.start() < _WINDOW_BYTES:
                yield start + found.start()
                at = found.start() + 1

    def _take(self, offset: int) -> int | None:
        """Note what starts at `offset`, and return where the search goes on. None is a false start."""
        start = bytes(self._remains.read(offset, MAX_FRAME_RECORD_BYTES))
        allowance = self._allowance
        self._spend(_FALSE_START_BYTES)
        try:
            if start.startswith(FRAME_MAGIC):
                return self._take_record(offset, start)
            end = (
                self._take_zstd(offset, start)
                if start.startswith(zstd.MAGIC)
                else self._take_dense(offset, start)
            )
        except DamagedPackError:
            return None
        self._allowance = allowance
        return end

    def _spend(self, n_bytes: int) -> None:
        if self._allowance < 0:
            raise DataError(
                f"{self._remains.file.path}: too much of it only looks like the start of a frame, so the "
                "search for frames was given up; restore the pack from a backup"
            )
        self._allowance -= n_bytes

    def _take_record(self, offset: int, start: bytes) -> int | None:
        record = FrameRecord.parse(start, self._format)
        # A record in another place than it says may come from any other pack.
        if not record or record.entry.offset != offset + frame_record_bytes(record.entry):
            return None
        entry = record.entry
        if entry.end <= self._size:
            if is_intact(self._remains, entry, record.blob_hash):
                self._allowance += _FALSE_START_BYTES
                self.intact.append(record)
                return entry.end
            self._spend(entry.size)
        self.damaged.append(record)
        return entry.offset + 1

    def _take_zstd(self, offset: int, start: bytes) -> int:
        room = min(zstd.most_frame_bytes(start, MAX_FRAME_BYTES), self._size - offset)
        self._spend(room)
        frame = zstd.first_frame(self._remains.read(offset, room))
        self._spend(size := zstd.content_size(frame))
        zstd.decompress_into(frame, content := scratch("planes", size))
        has_checksum = zstd.has_checksum(frame)
        if content[: len(_INDEX_START)] == _INDEX_START and size <= MAX_INDEX_BYTES:
            self.blueprint = self.blueprint or self._blueprint(offset, bytes(frame))
            return offset + len(frame)
        possible = shapes.possible_dtypes(content, is_fitted=has_checksum)
        readings = [
            # Where t4tool fitted the dtypes to the frame, ours are inferred, and no checksum covers them.
            Entry("", offset, len(frame), size // point_bytes(dtypes), dtypes, has_checksum, has_checksum)
            for dtypes in [dtypes for dtypes in possible if shapes.is_plausible(content, dtypes)] or possible
        ]
        readings = [entry for entry in readings if entry.raw_bytes <= MAX_FRAME_BYTES]
        if not readings or _hides_damage(self._remains, readings[0], frame):
            raise DamagedPackError("no frame")
        self.bare.append(BareBlob(readings, xxh64(frame)))
        return offset + len(frame)

    def _blueprint(self, offset: int, stored: bytes) -> Blueprint:
        # The index of a pack that has lost some bytes in the middle lies before the end of its blobs.
        index = checked_index(self._remains.file.path, stored, self._format, 2 * offset)
        blueprint = Blueprint(index, stored, offset)
        if not blueprint.geometry and blueprint.blobs_end > offset:
            raise DamagedPackError("out of place")
        blueprint.read_summary(self._remains.read, index_copy_offset=offset)
        return blueprint

    def _take_dense(self, offset: int, first_bytes: bytes) -> int:
        def read(start: int, size: int) -> memoryview:
            self._spend(_FALSE_START_BYTES // 16)
            if offset + start + size > self._size:
                raise DamagedPackError("cut off")
            return self._remains.read(offset + start, size)

        codec = next(name for name, pattern in _DENSE_STARTS.items() if pattern.match(first_bytes))
        size, n_points, width = CODECS[codec].measure(read)
        entry = Entry("", offset, size, n_points, ("f4s",) * width, codec=codec)
        if entry.end > self._size or entry.raw_bytes > MAX_FRAME_BYTES or size > 2 * MAX_FRAME_BYTES:
            raise DamagedPackError("cut off")
        self._spend(size + entry.raw_bytes)
        decode(self._remains, entry)
        self.bare.append(BareBlob([entry], xxh64(self._remains.read(offset, size))))
        return entry.end


def may_hold_frames(remains: Remains, start: int) -> bool:
    """Tell whether anything from `start` on looks like a record or a zstd frame."""
    pieces = chunks(start, remains.size)
    return any(_STARTS.search(remains.read(offset, size + _START_BYTES)) for offset, size in pieces)


def decode(remains: Remains, entry: Entry) -> memoryview:
    """Return the bytes of a frame's file, valid until this thread's next `decode`."""
    codec = CODECS[entry.codec]
    blob = Blob(remains.read(entry.offset, entry.size), entry.n_points, entry.dtypes)
    codec.require_size(blob)
    codec.decode_into(blob, rows := scratch("remaining frame", entry.raw_bytes))
    return rows


def is_intact(remains: Remains, entry: Entry, blob_hash: int | None) -> bool:
    """Go by the blob's hash if that is known, and else by whether it decodes."""
    if entry.offset < MAGIC_BYTES or entry.end > remains.size:
        return False
    blob = remains.read(entry.offset, entry.size)
    if blob_hash is not None:
        return xxh64(blob) == blob_hash
    if not _hides_damage(remains, entry, blob):
        with suppress(DamagedPackError):
            decode(remains, entry)
            return True
    return False


def _hides_damage(remains: Remains, entry: Entry, blob: memoryview) -> bool:
    if entry.checksum:
        return False
    return remains.is_distrusted(entry.offset, entry.size) or _ZEROED_SECTOR in bytes(blob)
