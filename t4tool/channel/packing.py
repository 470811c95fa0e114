"""Packing a channel: a first pack, an append, a change of codec, or a rebuild from the loose frames."""

from collections.abc import Callable, Generator, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from typing import NamedTuple

from t4tool.channel.arrival import PROVEN_MIN_AGE, require_age, unfinished_error, unfinished_frames
from t4tool.channel.deleting import advising_on_a_full_disk, delete_loose, has_deletable, kept_loose
from t4tool.channel.merging import merge_pair
from t4tool.channel.rewriting import Plan, carry_out, layout_for
from t4tool.channel.states import FrameStates, State
from t4tool.channel.survey import Survey, changed
from t4tool.channel.vouching import unvouched_frames, unvouched_names
from t4tool.channel.width import choose_width, corrected_width
from t4tool.channel.work import Result, Work, working_on
from t4tool.dataset.channel import Channel
from t4tool.dataset.names import group_by_content
from t4tool.errors import DataError, counted, some
from t4tool.pack.codecs import Encoding
from t4tool.pack.file import PackFile
from t4tool.pack.formats import V1_PACK
from t4tool.workers import Workers


class PackOptions(NamedTuple):
    encoding: Encoding | None = None
    num_pts_feats: int | None = None
    overwrite: bool = False
    delete_loose: bool = False
    min_age: float | None = None
    dry_run: bool = False
    parity: float | None = None


def pack_channel(channel: Channel, options: PackOptions, workers: Workers) -> Iterator[Result]:
    """Yield the results of packing, and then that of deleting if there is any."""
    with (
        advising_on_a_full_disk(channel, workers, options.min_age) if options.delete_loose else nullcontext()
    ):
        if not (yield from _try_to_pack(channel, options, workers, partial(_has_work, options))):
            yield from _try_to_pack(channel, options, workers, lambda survey: True)


def _has_work(options: PackOptions, survey: Survey) -> object:
    """Tell from names and sizes alone whether there is something to write."""
    chosen = options.encoding
    return (
        survey.not_in_pack
        or survey.of_other_size
        or (survey.loose and (options.overwrite or len(survey.files) > 1))
        or (options.delete_loose and has_deletable(survey) and not survey.keep_file)
        or (chosen and any(file.index.format != chosen.format for file in survey.files))
    )


def _try_to_pack(
    channel: Channel, options: PackOptions, workers: Workers, has_work: Callable[[Survey], object]
) -> Generator[Result, None, bool]:
    """Return False if a closer look, without the lock, found work after all.

    A preallocated frame may have been filled, or the metainfo may have arrived and give another width.
    """
    with working_on(channel, workers, has_work, dry_run=options.dry_run) as work:
        if not work.survey.loose and not has_work(work.survey):
            yield _nothing_to_add(work.survey)
            return True
        keep_file = work.survey.keep_file if options.delete_loose and has_deletable(work.survey) else None
        if keep_file:
            if not has_work(work.survey):  # so that a kept scene is not read again every night
                yield kept_loose(keep_file)
                return True
            options = options._replace(delete_loose=False)
        default_age = PROVEN_MIN_AGE if options.delete_loose else 0
        require_age(work.survey, work.now(), default_age if options.min_age is None else options.min_age)
        if (yield from merge_pair(work)):
            states = _frame_states(work.survey, workers, options)
            if width := _width_to_rebuild_with(states, options):
                options = options._replace(overwrite=True, num_pts_feats=width)
            if (width or states.named(State.GROWN)) and not (work.lock or options.dry_run):
                return False
            yield from _pack(work, states, options)
        if keep_file:
            yield kept_loose(keep_file)
        return True


def _width_to_rebuild_with(states: FrameStates, options: PackOptions) -> int | None:
    """Return the right width if the pack has another, and making it anew changes no frame's bytes."""
    if options.num_pts_feats or states.named(State.DAMAGED, State.CUT, State.DIFFERENT):
        return None
    with suppress(DataError):  # a broken metainfo file is reported where it is in the way
        return corrected_width(states.survey)
    return None


def _frame_states(survey: Survey, workers: Workers, options: PackOptions) -> FrameStates:
    # Deleting needs the whole pack decoded. If frames are to be added, it is the new pack that counts.
    decode_all = options.delete_loose and bool(survey.loose) and (options.dry_run or not survey.not_in_pack)
    unfinished = unfinished_frames(survey, options.num_pts_feats, dry_run=options.dry_run)
    return FrameStates(survey, workers, decode_all=decode_all, unfinished=unfinished)


def _pack(work: Work, states: FrameStates, options: PackOptions) -> Iterator[Result]:
    unfinished = states.named(State.UNFINISHED)
    if options.overwrite and work.pack:
        result = None if unfinished else _rebuild(work, work.pack, states, options)
    else:
        result = _add(work, states, options)
    yield result or _nothing_to_add(work.survey)
    if unfinished:
        raise unfinished_error(work.survey, unfinished, work.now(), options.min_age)
    if not options.delete_loose or not has_deletable(work.survey):
        return
    if result and work.lock:
        work.survey_again()
        for name in work.survey.not_in_pack + work.survey.of_other_size:
            raise changed(work.channel.folder / name)
        yield delete_loose(work, options.min_age)
    else:
        yield delete_loose(work, options.min_age, states)


def _add(work: Work, states: FrameStates, options: PackOptions) -> Result | None:
    """Append the new and the grown frames. If the user chose the other codec, convert the rest to it."""
    survey, old = work.survey, work.pack
    encoding = options.encoding or Encoding(old.index.format if old else V1_PACK)
    is_converting = old is not None and old.index.format != encoding.format
    if survey.loose or is_converting:
        states.require_agreement()
    added, grown = states.named(State.ONLY_LOOSE, State.GROWN), states.named(State.GROWN)
    if not added and not is_converting:
        return None

    width, notes = choose_width(survey, added, options.num_pts_feats) if added else (0, [])
    carried = {name: entry for name, entry in survey.packed.items() if name not in grown}
    if old and width in (0, old.index.width):
        width = old.index.width
    elif old and any(entry.n_points for entry in carried.values()):
        raise DataError(
            f"{old.path}: holds {old.index.width} columns, so frames of {width} cannot join it; correct the "
            "metainfo or --num-pts-feats or, if the pack's width is wrong, run `t4tool unpack` and then "
            "`t4tool pack --overwrite`",
            code="wrong_width",
            frames=added,
        )
    layout = layout_for(survey, width)
    # An empty frame has the same blob whatever its width.
    carried = {
        n: e if len(e.dtypes) == width else e._replace(dtypes=layout.dtypes) for n, e in carried.items()
    }
    if grown:
        notes.append(f"{some(grown)}: packed before while still being copied, and packed again now")
    plan = Plan(
        layout,
        encoding,
        survey.files,
        added,
        real_names=not carried or not unvouched_names(states),
        parity=options.parity,
    )
    details = [f"{len(added):,} appended"] if old and added else []
    if is_converting:
        plan = plan._replace(
            reencoded=carried,
            unvouched=unvouched_frames(states, list(carried)),
            same_as_loose=set(states.named(State.SAME)),
        )
        details.append(f"converted to {encoding.name}")
    else:
        plan = plan._replace(kept=carried)
    return carry_out(plan, work, Result("packed", detail=", ".join(details), notes=notes))


def _nothing_to_add(survey: Survey) -> Result:
    if survey.pack:
        return Result("skip", detail=f"already packed ({counted(len(survey.packed), 'frame')})")
    target = survey.channel.link_target()
    if target and target.has_pack():
        return Result("skip", detail=f"a link to {target.folder}, which is packed there")
    return Result(
        "skip", detail="links to frames that are packed elsewhere" if survey.packed_elsewhere else "no frames"
    )


def _rebuild(work: Work, old: PackFile, states: FrameStates, options: PackOptions) -> Result | None:
    """Make the pack anew from the loose frames, unless that would lose a frame."""
    survey, unvouched = work.survey, set()
    states.require_none(State.DAMAGED)
    if states.suspicion():
        groups = group_by_content(old, work.channel, survey.loose)
        if lost := survey.packed.keys() - {name for packed, _ in groups for name in packed}:
            raise DataError(
                f"{old.path}: --overwrite would lose {some(lost)} of this suspect pack, which no loose "
                "file matches; mend the names with `t4tool repack`, then run `t4tool unpack`",
                code="would_lose_frames",
                frames=lost,
            )
        notes = ["the frames of this suspect pack now have their real names"]
    else:
        if lost := set(states.named(State.ONLY_PACKED)):
            raise DataError(
                f"{old.path}: --overwrite would lose {some(lost)}, with no loose file to rebuild from; "
                "run `t4tool unpack` first, or re-encode with `t4tool repack`",
                code="would_lose_frames",
                frames=lost,
            )
        states.require_none(State.CUT)
        notes = [f"the content of {name} changes" for name in states.named(State.GROWN, State.DIFFERENT)]
        unvouched = unvouched_frames(states, states.named(State.SAME))
    if not survey.loose:
        return None
    width, doubts = choose_width(survey, survey.loose, options.num_pts_feats)
    encoding = options.encoding or Encoding(old.index.format)
    plan = Plan(
        layout_for(survey, width),
        encoding,
        [old],
        list(survey.loose),
        unvouched=unvouched,
        parity=options.parity,
    )
    return carry_out(plan, work, Result("packed", detail="rebuilt", notes=notes + doubts))
