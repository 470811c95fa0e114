"""Writing a pack with its recovery records. Putting it in place is up to the caller."""

from functools import partial
from typing import NamedTuple

from t4tool.errors import DataError
from t4tool.native import Bytes, xxh64
from t4tool.pack import zstd
from t4tool.pack.codecs import Encoded
from t4tool.pack.formats import MAGIC_BYTES, PackFormat
from t4tool.pack.index import MARKED_BYTES, MAX_INDEX_BYTES, Entry, Index, blob_mark, dump_index
from t4tool.pack.recovery.blueprint import Blueprint, gap_before
from t4tool.pack.recovery.checking import Checker
from t4tool.pack.recovery.geometry import Geometry, hundredths_of
from t4tool.pack.recovery.parity import write_parity
from t4tool.pack.recovery.records import FrameRecord, frame_record_bytes, summary_bytes
from t4tool.storage.writing import NewFile
from t4tool.version import __version__

_INDEX_LEVEL = 3
_USUAL_INDEX_BYTES, _USUAL_ENTRY_BYTES, _USUAL_RECORD_BYTES = 200, 16, 59


class Placed(NamedTuple):
    """A blob that has its place in the file."""

    entry: Entry
    blob_hash: int
    mark: bytes

    @classmethod
    def of(cls, entry: Entry, blob: Bytes) -> "Placed":
        return cls(entry, xxh64(blob), blob_mark(blob[:MARKED_BYTES], blob[-MARKED_BYTES:]))


class PackWriter:
    """Call `keep` if the file holds blobs of another pack, `add` for each new frame, and then `finish`."""

    def __init__(self, file: NewFile, pack_format: PackFormat, *, real_names: bool) -> None:
        self._file, self._format, self._real_names = file, pack_format, real_names
        self._blobs: dict[str, Placed] = {}
        self.size = MAGIC_BYTES
        file.write_at(0, pack_format.magic)

    def keep(self, blobs: list[Placed], *, has_records: bool = False) -> None:
        """Take over blobs that are in the file already, and with `has_records` what lies between them."""
        for blob in sorted(blobs, key=lambda blob: blob.entry.offset):
            self._place(blob, has_records)
        self._file.resize(self.size)

    def add(self, name: str, frame: Encoded, *, unvouched: bool = False) -> None:
        data, n_points, dtypes = frame.blob
        entry = Entry(name, 0, len(data), n_points, dtypes, True, unvouched, frame.codec)
        entry = entry._replace(offset=self.size + frame_record_bytes(entry))
        self._place(Placed.of(entry, data), has_record=False)
        self._file.write_at(entry.offset, data)

    def _place(self, blob: Placed, has_record: bool) -> None:
        if not has_record:
            record = FrameRecord(blob.entry, blob.blob_hash, self._real_names)
            self._file.write_parts(gap_before(record, self.size))
        self._blobs[blob.entry.name], self.size = blob, blob.entry.end

    def finish(
        self, fields: tuple[str, ...], encoding: str | None, parity: float, *, read_back: bool = False
    ) -> Index | None:
        """Write the rest. The parity needs a pass over the file, which with `read_back` also checks it.

        Return None if the storage then gives other bytes than it was given.
        """
        blobs = dict(sorted(self._blobs.items()))
        entries = {name: blob.entry for name, blob in blobs.items()}
        generator = f"t4tool {__version__}" if self._real_names else None
        marks = b"".join(blob.mark for blob in blobs.values())
        index = Index(self._format, fields, entries, generator, encoding, marks, parity)
        if len(content := dump_index(index)) > MAX_INDEX_BYTES:
            raise DataError(
                f"the index of {len(entries):,} frames is over the limit of {MAX_INDEX_BYTES:,} bytes; "
                "split the channel"
            )
        blueprint = Blueprint(index, zstd.compress(content, _INDEX_LEVEL))
        blueprint.hashes = {name: blob.blob_hash for name, blob in blobs.items()}
        self.size = blueprint.file_bytes
        self._file.write_parts(blueprint.last_parts())
        read = partial(self._file.open_to_read(afresh=read_back).read_all, purpose="written")
        checker = Checker(blueprint, read) if read_back else None
        if parity_of_pack := blueprint.parity:
            write_parity(self._file, parity_of_pack, checker.read if checker else read)
        return None if checker and not checker.finish() else index


def estimated_size(kept_bytes: int, n_kept: int, n_added: int, parity: float, added_blob_bytes: int) -> int:
    """Return about how large a pack will be, for names of a usual length."""
    n_frames = n_kept + n_added
    index_bytes = _USUAL_INDEX_BYTES + _USUAL_ENTRY_BYTES * n_frames
    blobs_end = max(kept_bytes, MAGIC_BYTES) + added_blob_bytes + _USUAL_RECORD_BYTES * n_added
    return Geometry(
        blobs_end + summary_bytes(n_frames, index_bytes), index_bytes, hundredths_of(parity)
    ).file_bytes
