"""Naming the frames of a pack that has lost its index. A frame gets a name only on evidence."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import groupby, pairwise
from typing import NamedTuple

from t4tool.channel.survey import Survey
from t4tool.dataset.listing import ChannelListing
from t4tool.errors import DataError
from t4tool.pack.formats import MAGIC_BYTES
from t4tool.pack.index import Entry, is_frame_name
from t4tool.pack.recovery.stock import Stock

_NUMBERED = re.compile(r"\d{5}\.pcd\.bin")
# An index that is gone took no more than this, so no blob of a usual size fits in what is left.
_INDEX_BYTES, _INDEX_BYTES_A_FRAME = 512, 32


class Listed(NamedTuple):
    """What the table and the metainfo say about a frame."""

    is_valid: bool
    n_points: int | None
    width: int | None

    def allows(self, entry: Entry) -> bool:
        return self.n_points in (None, entry.n_points) and self.width in (None, len(entry.dtypes))


class Identified(NamedTuple):
    named: dict[str, Entry]
    unnamed: dict[int, Entry]  # by their number among the blobs that were found
    n_inferred: int  # of the names
    damaged: dict[str, Entry]  # as far as their names are known


class _Frame:
    def __init__(self, start: int, readings: list[Entry]) -> None:
        self.start, self.readings, self.name = start, readings, readings[0].name
        self.end = readings[0].end

    def fitting(self, listed: Listed) -> list[Entry]:
        """Return the readings that agree with the metainfo, if they leave no doubt about the points."""
        fitting = [entry for entry in self.readings if listed.allows(entry)]
        return fitting if len(fitting) == 1 or not any(entry.n_points for entry in fitting) else []


def identify(stock: Stock, survey: Survey) -> Identified:
    """Name the frames in `stock` by its index or records, and else by what the surveyed channel has."""
    if stock.blueprint and stock.are_names_vouched and not stock.bare:
        return Identified(stock.intact, {}, 0, stock.damaged)
    table = {name: _listed(survey.listing, name) for name in filter(is_frame_name, survey.listing.rows)}
    readings = {entry.offset: [entry] for entry in stock.intact.values()}
    readings |= {blob.entry.offset: blob.readings for blob in stock.bare}
    frames = [_Frame(stock.start_of(found[0]), found) for _, found in sorted(readings.items())]
    by_offset = dict(zip(sorted(readings), frames, strict=True))
    _settle_shapes(frames, table)

    successors: dict[_Frame, list[_Frame]] = defaultdict(list)
    for earlier, later in stock.superseded():
        successors[by_offset[earlier.offset]].append(by_offset[later.offset])
    are_misnumbered = _are_misnumbered(stock, table)
    for frame in frames:
        if are_misnumbered or frame in successors or _is_cut(frame, stock, table):
            frame.name = ""

    _name_by_content(frames, stock, survey)
    _name_by_points(frames, table)
    _name_by_order(frames, table, stock)

    taken = {frame.name for frame in frames}
    for frame, later_frames in successors.items():
        recorded = frame.readings[0].name
        is_cleared = all(later.name for later in later_frames) and not _is_cut(frame, stock, table)
        if not frame.name and recorded not in taken and is_cleared and not are_misnumbered:
            frame.name = recorded
    named = {frame.name: frame.readings[0]._replace(name=frame.name) for frame in frames if frame.name}
    unnamed = {
        number: frame.readings[0]
        for number, frame in enumerate(frames)
        if not frame.name and not any(later.name for later in successors.get(frame, ()))
    }
    n_inferred = sum(stock.intact.get(name) != entry for name, entry in named.items())
    return Identified(named, unnamed, n_inferred, {} if are_misnumbered else stock.damaged)


def _listed(listing: ChannelListing, name: str) -> Listed:
    try:
        return Listed(name in listing.valid_names, *listing.stated_shape(name))
    except DataError:  # a broken metainfo file is no evidence
        return Listed(name in listing.valid_names, None, None)


def _is_cut(frame: _Frame, stock: Stock, table: Mapping[str, Listed]) -> bool:
    """Without an index, a frame that is shorter than its metainfo says may be one that was superseded."""
    entry = frame.readings[0]
    return not stock.blueprint and entry.name in table and entry.n_points < (table[entry.name].n_points or 0)


def _are_misnumbered(stock: Stock, table: Mapping[str, Listed]) -> bool:
    """Tell whether the names are positions that the table contradicts, which a pack with gaps may hide."""
    entries = stock.intact | stock.damaged
    if stock.are_names_vouched or not table or not all(map(_NUMBERED.fullmatch, entries)):
        return False
    is_shifted = entries.keys() - table.keys() and table.keys() - entries.keys()
    return bool(is_shifted) or any(name in table and not table[name].allows(e) for name, e in entries.items())


def _settle_shapes(frames: Sequence[_Frame], table: Mapping[str, Listed]) -> None:
    """Where a blob can be read in several ways, prefer the metainfo's width and the other blobs' dtypes."""
    widths = {listed.width for listed in table.values()}
    certain = {frame.readings[0].dtypes for frame in frames if len(frame.readings) == 1}
    counts = Counter(entry.dtypes for frame in frames for entry in frame.readings)
    usual = certain or {dtypes for dtypes, count in counts.items() if count == len(frames)}
    for frame in frames:
        frame.readings = [entry for entry in frame.readings if len(entry.dtypes) in widths] or frame.readings
        frame.readings = [entry for entry in frame.readings if entry.dtypes in usual] or frame.readings


def _name_by_content(frames: Sequence[_Frame], stock: Stock, survey: Survey) -> None:
    unnamed = [frame for frame in frames if not frame.name]
    sizes = {entry.raw_bytes for frame in unnamed for entry in frame.readings}
    files: dict[bytes, list[str]] = defaultdict(list)
    for name in sorted(survey.loose.keys() - {frame.name for frame in frames}, reverse=True):
        if survey.loose_size(name) in sizes and survey.loose_size(
            name
        ):  # any empty blob is like any empty file
            files[sha256(survey.read_loose(name)).digest()].append(name)
    for frame in unnamed if files else ():
        for entry in frame.readings:
            if names := files.get(sha256(stock.read(entry)).digest()):
                frame.name, frame.readings = names.pop(), [entry._replace(unvouched=False)]
                break


def _name_by_points(frames: Sequence[_Frame], table: Mapping[str, Listed]) -> None:
    """Name each blob whose number of points no other blob has, and the metainfo of one frame only."""
    free = {name: table[name] for name in table.keys() - {frame.name for frame in frames}}
    if any(listed.is_valid and listed.n_points is None for listed in free.values()):
        return
    names: dict[int | None, list[str]] = defaultdict(list)
    for name, listed in free.items():
        names[listed.n_points].append(name)
    claims = {
        frame: {name for entry in frame.readings for name in names.get(entry.n_points, ())}
        for frame in frames
        if not frame.name
    }
    n_claims = Counter(name for claimed in claims.values() for name in claimed)
    proposed = {
        frame: name
        for frame, claimed in claims.items()
        for name in claimed
        if len(claimed) == 1 == n_claims[name] and frame.fitting(table[name])
    }
    # t4-devkit writes its blobs in the order of their names, so one that is out of order is a coincidence.
    in_order = [(frame, name) for frame, name in proposed.items() if not frame.readings[0].checksum]
    for (first, first_name), (second, second_name) in pairwise(in_order):
        if first_name > second_name:
            proposed.pop(first, None)
            proposed.pop(second, None)
    for frame, name in proposed.items():
        frame.name, frame.readings = name, frame.fitting(table[name])


def _name_by_order(frames: Sequence[_Frame], table: Mapping[str, Listed], stock: Stock) -> None:
    """Name each unbroken run of blobs from the names next to it. Invalid rows may or may not have a frame."""
    listings = sorted(table), sorted(name for name, listed in table.items() if listed.is_valid)
    taken = {frame.name for frame in frames}
    for run, before, after in list(_runs(frames, stock)):
        proposals = {
            tuple(names)
            for listing in listings
            for names in _proposals(run, before, after, listing, table)
            if taken.isdisjoint(names) and all(f.fitting(table[n]) for f, n in zip(run, names, strict=True))
        }
        if len(proposals) == 1:
            for frame, name in zip(run, proposals.pop(), strict=True):
                frame.name, frame.readings = name, frame.fitting(table[name])
                taken.add(name)


def _runs(frames: Sequence[_Frame], stock: Stock) -> Iterator[tuple[list[_Frame], str | None, str | None]]:
    """Yield unnamed blobs with nothing between them, and the names that touch them on either side.

    An empty name stands for the start or the end of the pack, and None for damage.
    """
    ending_at = {MAGIC_BYTES: ""} | {frame.end: frame.name for frame in frames if frame.name}
    starting_at = {frame.start: frame.name for frame in frames if frame.name}
    if frames and (last := frames[-1].end):
        rest = stock.remains.size - last
        if stock.is_end_known or 0 <= rest <= _INDEX_BYTES + _INDEX_BYTES_A_FRAME * len(frames):
            starting_at[last] = ""
    run: list[_Frame] = []
    for is_named, group in groupby(frames, lambda frame: bool(frame.name)):
        unnamed = [] if is_named else list(group)
        for frame, following in zip(unnamed, [*unnamed[1:], None], strict=False):
            run.append(frame)
            if not following or following.start != frame.end:
                yield run, ending_at.get(run[0].start), starting_at.get(frame.end)
                run = []


def _proposals(
    run: Sequence[_Frame],
    before: str | None,
    after: str | None,
    listing: list[str],
    table: Mapping[str, Listed],
) -> Iterator[list[str]]:
    first = bisect_right(listing, before or "")
    end = bisect_left(listing, after) if after else len(listing)
    # t4tool appends frames as they come, so only the blobs of t4-devkit are sure to be in order.
    is_in_order = not any(frame.readings[0].checksum for frame in run)
    if is_in_order and before is not None and after is not None and end - first == len(run):
        yield listing[first:end]
        return
    # Otherwise the points have to tell each frame of the run from the others, and from its neighbours.
    for start, side in (first, before), (end - len(run), after):
        if side is not None and 0 <= start <= len(listing) - len(run):
            near = listing[max(first, start - 1) : min(end, start + len(run) + 1)]
            counts = {table[name].n_points for name in near}
            if None not in counts and len(counts) == len(near) >= len(run):
                yield listing[start : start + len(run)]
