"""Carrying out a plan for a new pack: write, sync, check, put in place, sync the folder."""

import os
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from t4tool.channel.damage import damage_to_records
from t4tool.channel.estimating import Forecast
from t4tool.channel.guards import require_no_links, require_removable
from t4tool.channel.link_counts import steady_signature
from t4tool.channel.permissions import access_for_pack
from t4tool.channel.replacing import put_in_place
from t4tool.channel.states import FrameStates, State
from t4tool.channel.survey import Survey, changed
from t4tool.channel.vouching import came_from_unchecked_pack
from t4tool.channel.work import Result, Work
from t4tool.errors import DamagedPackError, DataError, counted
from t4tool.pack.codecs import CODECS, Encoded, Encoding
from t4tool.pack.file import PackFile
from t4tool.pack.formats import V1_PACK
from t4tool.pack.index import DEFAULT_PARITY, MARK_BYTES, Entry, Index
from t4tool.pack.layout import PackLayout
from t4tool.pack.recovery.checking import has_intact_end
from t4tool.pack.writer import PackWriter, Placed, estimated_size
from t4tool.storage.reading import fresh_status
from t4tool.storage.writing import NewFile


class Plan(NamedTuple):
    """Where each frame of a new pack comes from."""

    layout: PackLayout
    encoding: Encoding
    replaced: Sequence[PackFile]  # the pack in place, if any; both of a pair when that is merged
    from_loose: Sequence[str] = ()
    kept: Mapping[str, Entry] = {}  # blobs of the pack in place that stay as and where they are, by new name
    reencoded: Mapping[str, Entry] = {}
    unvouched: Set[str] = frozenset()
    real_names: bool = True
    parity: float | None = None  # if not that of the pack in place
    same_as_loose: Set[str] = frozenset()  # re-encoded frames whose loose file saves decoding them again

    @property
    def percent(self) -> float:
        """The parity of the new pack."""
        choices = self.parity, *(pack.index.parity for pack in self.replaced), DEFAULT_PARITY
        return next(percent for percent in choices if percent is not None)

    @property
    def carried(self) -> dict[str, Entry]:
        return {**self.kept, **self.reencoded}


def layout_for(survey: Survey, width: int) -> PackLayout:
    """Return the usual layout, with the field names of the pack in place where they apply."""
    layout = PackLayout.from_num_pts_feats(width)
    if survey.pack and len(survey.pack.index.fields) == width:
        return layout._replace(fields=survey.pack.index.fields)
    return layout


def carry_out(plan: Plan, work: Work, result: Result) -> Result:
    """Make the pack, unless this is a dry run, and complete `result` with the new pack's totals."""
    survey, carried = work.survey, plan.carried
    target = work.channel.pack(plan.encoding.format)
    old = next((file for file in plan.replaced if file.index.format == plan.encoding.format), None)
    require_no_links(plan.replaced)
    for other in (file for file in plan.replaced if file is not old):
        require_removable(work.channel, other)
    # This can refuse only if there is a pack, so a dry run has no other need of it.
    access = access_for_pack(survey, plan.from_loose) if work.lock or survey.pack else None
    unpacked = {name for name in plan.from_loose if came_from_unchecked_pack(survey.loose[name])}
    plan = plan._replace(unvouched={*plan.unvouched, *unpacked})
    names = sorted([*plan.from_loose, *carried])
    raw_bytes = sum(map(survey.loose_size, plan.from_loose)) + sum(e.raw_bytes for e in carried.values())
    notes = [
        *result.notes,
        *(
            shift_note(old.index.entries, [carried[n].name if n in carried else n for n in names])
            if old and old.index.format == V1_PACK
            else ()
        ),
    ]
    if newly := [
        name for name in plan.unvouched if name not in survey.packed or not survey.packed[name].unvouched
    ]:
        why = "for want of a checksum or an original loose file to check them against"
        notes.append(f"{counted(len(newly), 'frame')} marked unvouched, {why}")
    # A pack that has other hard links goes on taking up its space.
    replaced_bytes = sum(file.status.st_size for file in plan.replaced if file.status.st_nlink == 1)
    result = result._replace(
        frames=len(names), raw_bytes=raw_bytes, notes=notes, replaced_bytes=replaced_bytes
    )
    if not work.lock:
        for name in plan.from_loose:
            if not os.access(f"{work.channel.folder}/{name}", os.R_OK):
                fresh_status(work.channel.folder / name)  # fails as reading it would
        return result._replace(forecast=_forecast(plan, survey))

    temporary = work.lock.temporary()
    with NewFile(temporary, target, access) as file:
        writer = PackWriter(file, plan.encoding.format, real_names=plan.real_names)
        index = _write(plan, work, file, writer, old)
    _check(temporary, target, index, plan, work)
    for name in plan.from_loose:
        path = work.channel.folder / name
        if steady_signature(fresh_status(path)) != steady_signature(survey.loose[name]):
            raise changed(path)
    put_in_place(work.lock, temporary, target, [file.file for file in plan.replaced])
    return result._replace(packed_bytes=writer.size)


def _to_encode(plan: Plan, survey: Survey) -> dict[str, int]:
    """Return the sizes of the frames that get a new blob, sorted by name."""
    sizes = {name: entry.raw_bytes for name, entry in plan.reencoded.items()}
    return dict(sorted((sizes | {name: survey.loose_size(name) for name in plan.from_loose}).items()))


def _encode(plan: Plan, survey: Survey, name: str) -> Encoded:
    is_packed = name in plan.reencoded and name not in plan.same_as_loose
    rows = survey.pack.read(plan.reencoded[name]) if survey.pack and is_packed else survey.read_loose(name)
    try:
        return plan.encoding.encode(rows, plan.layout.dtypes)
    except DataError as cause:
        raise DataError(f"{survey.channel.folder / name}: {cause}") from None


def _write(plan: Plan, work: Work, file: NewFile, writer: PackWriter, old: PackFile | None) -> Index | None:
    sizes = _to_encode(plan, work.survey)
    encoding: str | None = plan.encoding.stored_name
    if old and plan.kept:
        _keep(plan, work, file, writer, old)
        encoding = old.index.encoding if not sizes or old.index.encoding == encoding else None
    work.workers.feed(
        partial(_encode, plan, work.survey),
        sizes,
        sizes.__getitem__,
        lambda name, frame: writer.add(name, frame, unvouched=name in plan.unvouched),
    )
    return writer.finish(plan.layout.fields, encoding, plan.percent, read_back=bool(plan.replaced))


def _keep(plan: Plan, work: Work, file: NewFile, writer: PackWriter, old: PackFile) -> None:
    """Have the file system copy the old blobs. Reading back then compares them with their hashes.

    The hashes come from the old pack's records. Without those, each blob has to be read and decoded first.
    """
    blueprint, marks = old.blueprint, old.index.marks
    if blueprint and not blueprint.knows_all_hashes and (error := damage_to_records(old)):
        raise error
    positions = {name: MARK_BYTES * position for position, name in enumerate(old.index.entries)}

    def placed(name: str) -> Placed:
        entry = plan.kept[name]
        if blueprint and marks:
            mark = marks[positions[entry.name] : positions[entry.name] + MARK_BYTES]
            return Placed(entry._replace(name=name), blueprint.hashes[entry.name], mark)
        blob = old.checked_blob(entry)
        return Placed.of(entry._replace(name=name, checksum=CODECS[entry.codec].has_checksum(blob)), blob)

    names = sorted(plan.kept, key=lambda name: plan.kept[name].offset)
    blobs = work.workers.map(placed, names, lambda name: plan.kept[name].raw_bytes)
    file.copy_from(old.file, blobs[-1].entry.end)
    is_unchanged = plan.kept == old.index.entries and plan.real_names == bool(old.index.generator)
    writer.keep(blobs, has_records=bool(blueprint) and is_unchanged)


def _check(temporary: Path, target: Path, index: Index | None, plan: Plan, work: Work) -> None:
    """Read the end of the new pack from the storage. If it replaces another, the rest has been read back."""
    if index:
        with suppress(DamagedPackError), PackFile(temporary, afresh=True) as new:
            blueprint = new.blueprint if new.index == index else None
            if blueprint and has_intact_end(blueprint, new.stored, new.status.st_size):
                return
    for old in plan.replaced:  # whose damage may have been copied
        FrameStates(work.survey.with_only(old), work.workers, decode_all=True).require_none(State.DAMAGED)
        if error := damage_to_records(old):
            raise error
    raise not_read_back(target)


def not_read_back(target: Path) -> DataError:
    return DataError(
        f"{target}: the new pack did not read back as it was written, so it was discarded; have this storage "
        "and this machine's memory checked"
    )


def _forecast(plan: Plan, survey: Survey) -> Forecast:
    kept_bytes = max((entry.offset + entry.size for entry in plan.kept.values()), default=0)
    to_encode = _to_encode(plan, survey)
    size_with = partial(estimated_size, kept_bytes, len(plan.kept), len(to_encode), plan.percent)
    return Forecast(survey.channel, plan.encoding, plan.layout.dtypes, to_encode, size_with)


def shift_note(former: Iterable[str], names: Iterable[str]) -> list[str]:
    """Warn if frames get another position. Both orders are in the names of the old pack."""
    positions = {name: position for position, name in enumerate(former)}
    shifted = sum(positions.get(name, position) != position for position, name in enumerate(names))
    if not shifted:
        return []
    return [f"positions in the index shift for {counted(shifted, 'frame')}, and e2e-devkit reads by position"]
