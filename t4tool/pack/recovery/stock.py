"""Taking stock of a damaged pack: which frames are intact, which are not, and which have lost their name."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from t4tool.errors import DamagedPackError
from t4tool.native import are_equal, xxh64
from t4tool.pack import zstd
from t4tool.pack.file import checked_index
from t4tool.pack.formats import MAGIC_BYTES, TRAILER, PackFormat
from t4tool.pack.index import MAX_INDEX_BYTES, Entry
from t4tool.pack.recovery.blueprint import Blueprint
from t4tool.pack.recovery.records import SUMMARY_MAGIC, frame_record_bytes
from t4tool.pack.recovery.remains import Remains
from t4tool.pack.recovery.scanning import BareBlob, Scan, decode, is_intact

_MAX_FLIPPED_INDEX_BYTES = 8 << 10  # trying each bit takes time as the square of the size


class Stock:
    """The frames in `remains`, by its own index or, if that is lost, by its records. Pass `blueprint` to
    go by the index of another copy."""

    def __init__(self, remains: Remains, pack_format: PackFormat, blueprint: Blueprint | None = None) -> None:
        self.remains, self.format = remains, pack_format
        self.blueprint = blueprint or self._find_blueprint()
        self.intact: dict[str, Entry] = {}
        self.damaged: dict[str, Entry] = {}
        self.bare: list[BareBlob] = []  # that neither an index nor a record accounts for
        self.are_names_vouched = True
        if self.blueprint:
            self._go_by(self.blueprint)
        else:
            self._go_by_records()

    @cached_property
    def scan(self) -> Scan:
        return Scan(self.remains, self.format)

    def read(self, entry: Entry) -> memoryview:
        return decode(self.remains, entry)

    def hash_of(self, entry: Entry) -> int:
        return xxh64(self.remains.read(entry.offset, entry.size))

    @property
    def survivors(self) -> list[Entry]:
        return sorted([*self.intact.values(), *(blob.entry for blob in self.bare)], key=lambda e: e.offset)

    def start_of(self, entry: Entry) -> int:
        """Return where a frame starts, with its record if it has one."""
        return entry.offset - (frame_record_bytes(entry) if entry.name and not self.blueprint else 0)

    @property
    def is_end_known(self) -> bool:
        """Tell whether the last blob that was found is known to be the last of the pack."""
        end = max((entry.end for entry in [*self.survivors, *self.damaged.values()]), default=MAGIC_BYTES)
        return self.remains.read(end, len(SUMMARY_MAGIC)) == SUMMARY_MAGIC or _trailer(self.remains)[0] == end

    @property
    def is_every_frame_known(self) -> bool:
        """Tell whether no frame can have vanished without a trace."""
        if self.blueprint:
            return True
        found = sorted([*self.survivors, *self.damaged.values()], key=lambda entry: entry.offset)
        ends = [MAGIC_BYTES, *(entry.end for entry in found)]
        return list(map(self.start_of, found)) == ends[:-1] and self.is_end_known

    def _find_blueprint(self) -> Blueprint | None:
        blueprint = blueprint_at_trailer(self.remains, self.format)
        if blueprint and blueprint.geometry and not blueprint.read_summary(self.remains.read):
            # zstd ignores a few bits of a frame, so the damage may be to the index and not to the summary.
            copy = self.scan.blueprint
            blueprint = copy if copy and copy.hashes and copy.index == blueprint.index else blueprint
        if not blueprint and (blueprint := self.scan.blueprint):
            # An index that lies in the file by accident does not list the frames that have records.
            entries = blueprint.index.entries
            if blueprint.geometry and any(entries.get(r.entry.name) != r.entry for r in self.scan.intact):
                blueprint = None
        blueprint = blueprint or _blueprint_but_for_one_bit(self.remains, self.format)
        if blueprint:
            blueprint.read_hashes(self.remains.read)
        return blueprint

    def _go_by(self, blueprint: Blueprint) -> None:
        self.are_names_vouched = bool(blueprint.index.generator)
        for name, entry in blueprint.index.entries.items():
            found = (
                self.intact if is_intact(self.remains, entry, blueprint.hashes.get(name)) else self.damaged
            )
            found[name] = entry
        if self.damaged and not blueprint.geometry:
            # An index without a checksum can be wrong and still parse. Then blobs lie where it sees none.
            is_lost = _overlapping(self.damaged.values())
            self.bare = [blob for blob in self.scan.bare if is_lost(blob.entry)]
            self.forget_overwritten_blobs()

    def forget_overwritten_blobs(self) -> None:
        is_taken = _overlapping(self.intact.values())
        self.bare = [blob for blob in self.bare if not is_taken(blob.entry)]

    def _go_by_records(self) -> None:
        scan = self.scan
        self.bare = list(scan.bare)
        self.are_names_vouched = all(record.is_name_vouched for record in [*scan.intact, *scan.damaged])
        self.damaged = {record.entry.name: record.entry for record in scan.damaged}
        for record in scan.intact:
            entry = record.entry
            if entry.name in self.intact or entry.name in self.damaged:
                self.damaged[entry.name] = self.intact.pop(entry.name, entry)
            else:
                self.intact[entry.name] = entry

    def superseded(self) -> Iterator[tuple[Entry, Entry]]:
        """Yield each survivor that is only the start of a later blob without a record, and that blob.

        t4tool 0.1 packs a frame again once it has grown, and leaves the first blob and its record in place.
        """
        if not self.bare:
            return
        by_first_point: dict[bytes, list[Entry]] = {}
        bare = {blob.entry for blob in self.bare}
        for entry in self.survivors:
            first_point = bytes(self.read(entry)[: 4 * len(entry.dtypes)])
            if entry in bare:
                for earlier in [*by_first_point.get(first_point, ()), *by_first_point.get(b"", ())]:
                    if earlier.n_points < entry.n_points:
                        start = bytes(self.read(earlier))
                        if are_equal(self.read(entry)[: len(start)], start):
                            yield earlier, entry
            by_first_point.setdefault(first_point, []).append(entry)


def _overlapping(entries: Iterable[Entry]) -> Callable[[Entry], bool]:
    """Return a test for whether a blob shares a byte with any of these, which share none with each other."""
    spans = sorted((entry.end, entry.offset) for entry in entries)

    def overlaps(other: Entry) -> bool:
        first = bisect_left(spans, (other.offset + 1, 0))
        return first < len(spans) and spans[first][1] < other.end

    return overlaps


def blueprint_at_trailer(remains: Remains, pack_format: PackFormat) -> Blueprint | None:
    offset, size = _trailer(remains)
    return _parsed(remains, bytes(remains.read(offset, size)), pack_format, offset)


def _trailer(remains: Remains) -> tuple[int, int]:
    """Return the offset and size of the index, or zeros if they cannot be right."""
    end = remains.size - TRAILER.size
    offset, size, _ = TRAILER.unpack(remains.read(max(end, 0), TRAILER.size))
    return (offset, size) if offset >= MAGIC_BYTES and size <= min(end - offset, MAX_INDEX_BYTES) else (0, 0)


def _parsed(remains: Remains, stored: bytes, pack_format: PackFormat, offset: int) -> Blueprint | None:
    with suppress(DamagedPackError):
        return Blueprint(checked_index(remains.file.path, stored, pack_format, offset), stored, offset)
    return None


def _blueprint_but_for_one_bit(remains: Remains, pack_format: PackFormat) -> Blueprint | None:
    """The index of t4tool 0.1 has no copy, but it has a checksum that tells which bit to flip back."""
    offset, size = _trailer(remains)
    stored = bytearray(remains.read(offset, size if size <= _MAX_FLIPPED_INDEX_BYTES else 0))
    for bit in range(8 * len(stored)):
        stored[bit // 8] ^= 1 << bit % 8
        if zstd.has_checksum(attempt := bytes(stored)) and (
            blueprint := _parsed(remains, attempt, pack_format, offset)
        ):
            return blueprint
        stored[bit // 8] ^= 1 << bit % 8
    return None
