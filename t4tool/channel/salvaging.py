"""Making a new pack of every frame that can still be had, where the original file cannot be restored."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial

from t4tool.channel.arrival import unfinished_frames
from t4tool.channel.identifying import identify
from t4tool.channel.permissions import access_for_pack
from t4tool.channel.rewriting import shift_note
from t4tool.channel.survey import Survey
from t4tool.channel.vouching import came_from_unchecked_pack
from t4tool.channel.width import choose_width
from t4tool.channel.work import Work
from t4tool.dataset.channel import Channel
from t4tool.dataset.listing import ChannelListing, Rows
from t4tool.errors import DataError, counted
from t4tool.native import Bytes, are_equal, xxh64
from t4tool.pack import planar, zstd
from t4tool.pack.codecs import Encoded, Encoding
from t4tool.pack.formats import V1_PACK
from t4tool.pack.index import DEFAULT_PARITY, Entry, Index
from t4tool.pack.layout import PackLayout
from t4tool.pack.recovery.restoring import Copy
from t4tool.pack.recovery.stock import Stock
from t4tool.pack.writer import PackWriter, Placed
from t4tool.storage.access import Access
from t4tool.storage.writing import NewFile

_UPSTREAM_LEVEL = 19


class Salvage:
    """Decides where each frame comes from. `elsewhere` names the frames in the other pack of a pair."""

    def __init__(
        self, work: Work, stock: Stock, copies: Sequence[Copy], elsewhere: Collection[str], access: Access
    ) -> None:
        self._work, self._stock, self._survey, self._access = work, stock, work.survey, access
        self._index = stock.blueprint.index if stock.blueprint else None
        self._kept, self.unnamed, self._n_inferred, self._damaged = identify(stock, work.survey)
        self._taken = {*self._kept, *elsewhere}
        self._from_loose = self._usable_loose()
        self._taken.update(self._from_loose)
        self.from_copies: dict[str, tuple[Copy, Entry]] = {}
        for copy in copies:
            self._take_from(copy)
        self.names = sorted([*self._kept, *self._from_loose, *self.from_copies])
        listed = work.survey.listing.valid_names
        self.lost = {*self._damaged, *listed.difference(work.survey.loose)} - self._taken
        self.may_have_lost_more = not (stock.is_every_frame_known or listed)
        self.is_partial = bool(self.lost or self.unnamed or self.may_have_lost_more)

    def _usable_loose(self) -> list[str]:
        """Name the loose files that can stand in for frames that the pack had, or may have had."""
        survey = self._survey
        wanted = survey.loose.keys() & self._damaged.keys() if self._index else survey.loose.keys()
        finished = wanted - self._taken - unfinished_frames(survey) if wanted else ()
        return sorted(
            name
            for name in finished
            if not self._is_other_frame(name, survey.loose_size(name))
            # A file that may never have been packed must not become readable by more people.
            and (name in self._damaged or access_for_pack(survey, [name]).admits_readers_of(self._access))
        )

    def _is_other_frame(self, name: str, raw_bytes: int) -> bool:
        """Tell whether a file is known to differ from the frame that the pack had under its name."""
        entry, index = self._damaged.get(name), self._index
        if not entry or not index or entry.raw_bytes != raw_bytes:
            return bool(entry and entry.raw_bytes != raw_bytes)
        # `restore` has seen that the file gives another blob. That tells only if the encoder is the same.
        others = (other for other in self._kept.values() if other.n_points)
        nearest = min(others, key=lambda other: abs(other.offset - entry.offset), default=None)
        encoding = Encoding.named(index.encoding)
        return bool(nearest and encoding and self._repeats(encoding, nearest))

    def _repeats(self, encoding: Encoding, entry: Entry) -> bool:
        """Tell whether `encoding` gives the very blob that a surviving frame has."""
        blob = _reencode(encoding, entry, self._stock.read(entry))
        return blob is not None and xxh64(blob) == self._stock.hash_of(entry)

    def _encoding_of_all(self, encoding: Encoding) -> str | None:
        """Return what the index says about the encoder. A lost one may then come out as it was."""
        if self._index:
            return self._index.encoding
        if self.is_partial or self._n_inferred:
            return None
        repeats = partial(self._repeats, encoding)
        is_uniform = all(self._work.workers.map(repeats, self._kept.values(), lambda entry: entry.raw_bytes))
        return encoding.stored_name if is_uniform else None

    def _take_from(self, copy: Copy) -> None:
        theirs = identify(copy.stock, self._survey).named
        listed = self._survey.listing.rows
        wanted = [
            entry
            for name, entry in theirs.items()
            if name not in self._taken
            and (name in self._damaged or (name not in self._survey.loose and (name in listed or not listed)))
        ]
        common = [name for name in theirs if name in self._kept and self._kept[name].n_points]
        if not wanted or not (common or copy.is_meant):
            return
        for name in common:
            ours = bytes(self._stock.read(self._kept[name]))
            if not are_equal(copy.stock.read(theirs[name]), ours):
                if copy.is_meant:
                    raise _not_a_copy(copy, f"its {name} is another frame")
                return
        offered = [e for e in wanted if self._damaged.get(e.name, e).raw_bytes == e.raw_bytes]
        if not common:
            require_same_drive(self._survey, copy, offered)
        for entry in (entry for entry in offered if _fits_metainfo(self._survey, entry)):
            self.from_copies[entry.name] = copy, entry
            self._taken.add(entry.name)

    @cached_property
    def _layout(self) -> PackLayout:
        entries = [*self._kept.values(), *(entry for _, entry in self.from_copies.values())]
        widths = [len(entry.dtypes) for entry in entries]
        layout = PackLayout.from_num_pts_feats(
            widths[0] if widths else choose_width(self._survey, self._from_loose, None)[0]
        )
        has_fields = self._index and len(self._index.fields) == len(layout.fields)
        return layout._replace(fields=self._index.fields) if self._index and has_fields else layout

    def write(self, output: NewFile) -> None:
        """Turn `output`, which the stock was taken of, into the new pack. Surviving blobs stay in place."""
        stock, index, survey = self._stock, self._index, self._survey
        encoding = _encoding_of(index) if index else Encoding(stock.format)
        raw_bytes = {name: survey.loose_size(name) for name in self._from_loose}
        raw_bytes |= {name: entry.raw_bytes for name, (_, entry) in self.from_copies.items()}

        def encode(name: str) -> tuple[Encoded, bool]:
            if name in self.from_copies:
                copy, entry = self.from_copies[name]
                rows, unvouched = copy.stock.read(entry), entry.unvouched or not entry.checksum
            else:
                rows, unvouched = survey.read_loose(name), came_from_unchecked_pack(survey.loose[name])
            return encoding.encode(rows, self._layout.dtypes), unvouched

        writer = PackWriter(output, stock.format, real_names=stock.are_names_vouched)
        writer.keep([Placed.of(e, stock.remains.read(e.offset, e.size)) for e in self._kept.values()])
        self._work.workers.feed(
            encode,
            sorted(raw_bytes),
            raw_bytes.__getitem__,
            lambda name, encoded: writer.add(name, encoded[0], unvouched=encoded[1]),
        )
        parity = DEFAULT_PARITY if not index or index.parity is None else index.parity
        writer.finish(self._layout.fields, self._encoding_of_all(encoding), parity)

    @property
    def detail(self) -> str:
        counts = {
            "with inferred names": self._n_inferred,
            "from loose files": len(self._from_loose),
            "from a copy": len(self.from_copies),
        }
        return ", ".join(["a new pack", *(f"{count:,} {how}" for how, count in counts.items() if count)])

    @property
    def shift_notes(self) -> list[str]:
        former = self._index.entries if self._index else sorted({*self._kept, *self.lost})
        return shift_note(former, self.names) if self._stock.format == V1_PACK else []

    @property
    def notes(self) -> list[str]:
        notes = self.shift_notes
        if n_refused := len(self.lost & self._survey.loose.keys()):
            notes.append(
                f"left out {counted(n_refused, 'loose file')}, unfinished or not what was packed under that "
                "name; `t4tool pack` adds whatever is loose"
            )
        return notes


def reencode_loose(survey: Survey, index: Index, entry: Entry) -> Bytes | None:
    """Encode a frame's loose file in the way that its blob was probably made."""
    if entry.name not in survey.loose or survey.loose_size(entry.name) != entry.raw_bytes:
        return None
    return _reencode(_encoding_of(index), entry, survey.read_loose(entry.name))


def _encoding_of(index: Index) -> Encoding:
    return Encoding.named(index.encoding) or Encoding(index.format)


def _reencode(encoding: Encoding, entry: Entry, rows: Bytes) -> Bytes | None:
    with suppress(DataError):  # the file does not fit the entry's dtypes
        if not entry.checksum:
            return zstd.compress(planar.to_planes(rows, entry.dtypes), _UPSTREAM_LEVEL, checksum=False)
        return encoding.encode(rows, entry.dtypes).blob.data
    return None


def require_same_drive(survey: Survey, copy: Copy, entries: Iterable[Entry]) -> None:
    """Where no frame is left to compare a copy with, the tables can still show that it is none."""
    their_rows: Rows = {}
    with suppress(DataError):  # the copy's table may be damaged too
        their_rows = ChannelListing(Channel.at(copy.remains.file.path)).rows
    for entry in entries:
        times = [rows.get(entry.name, {}).get("timestamp") for rows in (survey.listing.rows, their_rows)]
        if None not in times and times[0] != times[1]:
            raise _not_a_copy(copy, f"its sample_data.json has another timestamp for {entry.name}")
        if not _fits_metainfo(survey, entry):
            raise _not_a_copy(copy, f"its {entry.name} is not of the size that the metainfo here lists")


def _fits_metainfo(survey: Survey, entry: Entry) -> bool:
    return survey.listing.stated_bytes(entry.name, len(entry.dtypes)) in (None, entry.raw_bytes)


def _not_a_copy(copy: Copy, evidence: str) -> DataError:
    return DataError(
        f"{copy.remains.file.path}: not a copy of this channel's pack, since {evidence}; nothing was "
        "changed, so give --from another path or leave it out"
    )
