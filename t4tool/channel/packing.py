"""Packing a channel: a first pack, an append, or a rebuild from the loose frames."""

from collections.abc import Iterator
from typing import NamedTuple

from t4tool.channel.comparing import Comparison, Match, cut_error
from t4tool.channel.deleting import DEFAULT_MIN_AGE, delete_loose, has_deletable
from t4tool.channel.rewriting import Plan, carry_out, encoding_for, layout_for
from t4tool.channel.survey import Survey, changed
from t4tool.channel.width import choose_width
from t4tool.channel.work import Result, Work, working_on
from t4tool.dataset.channel import Channel
from t4tool.dataset.frames import group_by_content
from t4tool.errors import DataError, counted, some
from t4tool.pack.encoding import Encoding
from t4tool.pack.file import PackFile
from t4tool.workers import Workers


class PackOptions(NamedTuple):
    encoding: Encoding | None = None
    num_pts_feats: int | None = None
    overwrite: bool = False
    delete_loose: bool = False
    min_age: float | None = None
    dry_run: bool = False


def pack_channel(channel: Channel, options: PackOptions, workers: Workers) -> Iterator[Result]:
    """Yield the result of packing, and then that of deleting if there is any."""

    def has_work(survey: Survey) -> object:
        if options.delete_loose and has_deletable(survey):
            return True
        return survey.not_in_pack or survey.of_other_size or (options.overwrite and survey.loose)

    min_age = options.min_age
    if min_age is None:
        min_age = DEFAULT_MIN_AGE if options.delete_loose else 0
    with working_on(channel, workers, has_work, dry_run=options.dry_run) as work:
        work.require_age(min_age)
        result = _rebuild(work, options) if options.overwrite and work.survey.pack else _add(work, options)
        yield result
        if not options.delete_loose or not has_deletable(work.survey):
            return
        if result.status == "skip" or options.dry_run:
            yield delete_loose(work, compared=True)
            return
        with Survey(channel) as survey:
            for name in survey.not_in_pack + survey.of_other_size:
                raise changed(channel.folder / name)
            work = work.on(survey)
            work.require_age(min_age)
            yield delete_loose(work)


def _add(work: Work, options: PackOptions) -> Result:
    survey = work.survey
    encoding = encoding_for(survey, options.encoding)
    if not survey.loose:
        return _nothing_to_add(survey, encoding)
    comparison = Comparison(work)
    comparison.require_real_names()
    comparison.require_no_conflict()
    new, grown = survey.not_in_pack, comparison.those(Match.GROWN)
    if not new and not grown:
        return _nothing_to_add(survey, encoding)

    width, notes = choose_width(survey, new + grown, options.num_pts_feats)
    for pack in survey.files:
        staying = pack.index.entries.keys() - (grown if pack.index.kind == encoding.kind else ())
        if staying and width != pack.index.width:
            raise DataError(
                f"{pack.path}: holds {pack.index.width} columns, so frames of {width} cannot join it; "
                "correct the metainfo or --num-pts-feats or, if the pack's width is wrong, run "
                "`t4tool pack --overwrite`"
            )
    if grown:
        notes.append(f"{some(grown)}: packed before while still being copied, and packed again now")
    result = Result("packed", notes=notes + _other_kind_note(survey, encoding))

    def append(names: list[str], encoding: Encoding, earlier: Result) -> Result:
        old = survey.pack_of_kind(encoding.kind)
        kept = {name: old.index.entries[name] for name in old.index.entries.keys() - names} if old else {}
        real_names = not kept or comparison.vouches_for_names()
        plan = Plan(layout_for(survey, width), encoding, names, kept, real_names=real_names)
        return carry_out(plan, work, earlier._replace(detail=f"{len(names):,} appended" if old else ""))

    # A grown frame goes where its start is, since other readers look at one pack alone.
    for pack in survey.files:
        cut = [name for name in grown if name in pack.index.entries]
        if pack.index.kind == encoding.kind:
            new += cut
        elif cut:
            result = append(cut, Encoding(pack.index.kind), result)
    return append(new, encoding, result) if new else result


def _nothing_to_add(survey: Survey, encoding: Encoding) -> Result:
    if not survey.pack:
        return Result("skip", detail="no frames")
    detail = f"already packed ({counted(len(survey.packed), 'frame')})"
    return Result("skip", detail=detail, notes=_other_kind_note(survey, encoding))


def _other_kind_note(survey: Survey, encoding: Encoding) -> list[str]:
    return [
        f"the frames in {pack.path.name} stay there until `t4tool repack --codec {encoding.kind.codec}`"
        for pack in survey.files
        if pack.index.kind != encoding.kind
    ]


def _rebuild(work: Work, options: PackOptions) -> Result:
    survey, notes, unvouched = work.survey, [], set()
    # One by one, since two packs disagree if a rebuild into the other kind was killed.
    for pack in survey.files:
        changes, still_unvouched = _check_rebuild(work.on(survey.with_only(pack)), pack)
        notes += changes
        unvouched |= still_unvouched
    encoding = encoding_for(survey, options.encoding)
    if not survey.loose:
        return _nothing_to_add(survey, encoding)
    width, doubts = choose_width(survey, survey.loose, options.num_pts_feats)
    plan = Plan(
        layout_for(survey, width), encoding, list(survey.loose), unvouched=unvouched, is_only_pack=True
    )
    return carry_out(plan, work, Result("packed", detail="rebuilt", notes=notes + doubts))


def _check_rebuild(work: Work, pack: PackFile) -> tuple[list[str], set[str]]:
    """Refuse if a frame would be lost. Return notes on what changes, and the frames that stay unvouched."""
    survey, comparison = work.survey, Comparison(work)
    if comparison.suspicion():
        groups = group_by_content(pack, work.channel, survey.loose)
        if lost := survey.packed.keys() - {name for packed, _ in groups for name in packed}:
            raise DataError(
                f"{pack.path}: --overwrite would lose {some(lost)} of this suspect pack, which no loose "
                "file matches; mend the names with `t4tool repack`, then run `t4tool unpack`"
            )
        return ["the frames of this suspect pack now have their real names"], set()
    if lost := set(survey.only_packed):
        raise DataError(
            f"{pack.path}: --overwrite would lose {some(lost)}, with no loose file to rebuild from; "
            "run `t4tool unpack` first, or re-encode with `t4tool repack`"
        )
    if cut := comparison.those(Match.CUT):
        raise cut_error(survey, cut)
    notes = [f"the content of {name} changes" for name in comparison.those(Match.GROWN, Match.DIFFERENT)]
    return notes, {name for name in comparison.those(Match.SAME) if survey.packed[name].unvouched}
