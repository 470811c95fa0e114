"""Carrying out a plan for a new pack: write, sync, check, put in place, sync the folder."""

from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from t4tool.channel import storage
from t4tool.channel.survey import Survey, changed
from t4tool.channel.work import Result, Work, require_in_place
from t4tool.dataset.probing import is_link
from t4tool.errors import DataError, counted
from t4tool.pack import codec
from t4tool.pack.file import PackFile, signature
from t4tool.pack.index import Entry, Index
from t4tool.pack.layout import PackLayout
from t4tool.pack.writer import PackWriter, encoding_name


class Plan(NamedTuple):
    """Where each frame of a new pack comes from."""

    layout: PackLayout
    level: int | None
    from_loose: Sequence[str] = ()
    kept: Mapping[str, Entry] = {}  # blobs of the old pack that stay as and where they are, by new name
    reencoded: Mapping[str, Entry] = {}
    unvouched: Set[str] = frozenset()
    real_names: bool = True

    @property
    def carried(self) -> dict[str, Entry]:
        return {**self.kept, **self.reencoded}


def layout_for(survey: Survey, width: int) -> PackLayout:
    """The usual layout, with the field names of the pack in place where they apply."""
    layout = PackLayout.from_num_pts_feats(width)
    if survey.pack and len(survey.pack.index.fields) == width:
        return layout._replace(fields=survey.pack.index.fields)
    return layout


def require_replaceable(survey: Survey) -> None:
    if survey.pack and is_link(survey.pack.path):
        raise DataError(
            f"{survey.pack.path}: a link, and t4tool neither replaces one nor deletes frames on the "
            "strength of one; put the pack itself here"
        )


def carry_out(plan: Plan, work: Work, result: Result) -> Result:
    """Make the pack, unless this is a dry run, and complete `result` with the new pack's totals."""
    survey, carried = work.survey, plan.carried
    require_replaceable(survey)
    names = sorted([*plan.from_loose, *carried])
    raw_bytes = sum(map(survey.loose_size, plan.from_loose)) + sum(e.raw_bytes for e in carried.values())
    result = result._replace(
        frames=len(names), raw_bytes=raw_bytes, notes=(*result.notes, *_shift_note(survey, carried, names))
    )
    if not work.lock:
        for name in plan.from_loose:
            storage.fresh_status(work.channel.folder / name)  # fails as reading it would
        return result

    temporary, target = work.lock.temporary(), work.channel.pack
    access = storage.Access.common_to([survey.pack.status] if survey.pack else survey.loose.values())
    with storage.NewFile(temporary, target, access) as file:
        writer = PackWriter(file.write)
        index = _write(plan, work, writer)
    _check(temporary, index, carried, work)
    for name in plan.from_loose:
        path = work.channel.folder / name
        if signature(storage.fresh_status(path)) != signature(survey.loose[name]):
            raise changed(path)
    if survey.pack:
        require_in_place(survey.pack)
        storage.move(temporary, target)
    elif not storage.move_to_free_name(temporary, target):
        raise changed(target)
    storage.sync_folder(target.parent)
    return result._replace(packed_bytes=writer.size)


def _write(plan: Plan, work: Work, writer: PackWriter) -> Index:
    survey, old = work.survey, work.survey.pack
    encoding: str | None = encoding_name(plan.level)
    if old and plan.kept:
        writer.keep(old, plan.kept)
        if not plan.from_loose:
            encoding = old.index.encoding
        elif old.index.encoding != encoding:
            encoding = None

    def encode(name: str) -> codec.Blob:
        rows = old.read(plan.reencoded[name]) if old and name in plan.reencoded else survey.read_loose(name)
        try:
            return codec.encode(rows, plan.layout.dtypes, plan.level)
        except DataError as cause:
            raise DataError(f"{work.channel.folder / name}: {cause}") from None

    work.workers.feed(
        encode,
        sorted([*plan.from_loose, *plan.reencoded]),
        lambda name: plan.reencoded[name].raw_bytes if name in plan.reencoded else survey.loose_size(name),
        lambda name, blob: writer.add(name, blob, unvouched=name in plan.unvouched),
    )
    return writer.finish(plan.layout.fields, encoding, real_names=plan.real_names)


def _check(temporary: Path, index: Index, carried: Mapping[str, Entry], work: Work) -> None:
    """Read back the index, and the frames of which the new file is about to be the only copy."""
    old = work.survey.pack
    if carried:
        storage.forget_cached(temporary)
    with PackFile(temporary) as new:

        def is_intact(name: str) -> bool:
            assert old
            return new.matches(index.entries[name], old.read(carried[name]))

        if new.index != index or not all(
            work.workers.map(is_intact, carried, lambda n: carried[n].raw_bytes)
        ):
            raise DataError(
                f"{work.channel.pack}: the new pack did not read back as it was written, so it was "
                "discarded; have this storage and this machine's memory checked"
            )


def _shift_note(survey: Survey, carried: Mapping[str, Entry], names: list[str]) -> list[str]:
    old_positions = {name: position for position, name in enumerate(survey.packed)}
    old_names = (carried[name].name if name in carried else name for name in names)
    shifted = sum(old_positions.get(name, position) != position for position, name in enumerate(old_names))
    if not shifted:
        return []
    return [f"positions in the index shift for {counted(shifted, 'frame')}, and e2e-devkit reads by position"]
