"""Rewriting a pack from the pack itself: to mend synthetic names, to re-encode, and to merge two."""

from collections.abc import Iterator
from contextlib import ExitStack

from t4tool.channel.comparing import Comparison, Match, suspicion
from t4tool.channel.rewriting import Plan, carry_out, encoding_for, layout_for
from t4tool.channel.survey import Survey
from t4tool.channel.work import Result, Work, working_on
from t4tool.dataset.channel import Channel
from t4tool.dataset.frames import Rows, group_by_content
from t4tool.errors import DataError, counted
from t4tool.pack.encoding import Encoding
from t4tool.pack.file import PackFile
from t4tool.pack.index import Entry, is_frame_name
from t4tool.workers import Workers


def repack_channel(
    channel: Channel, workers: Workers, *, encoding: Encoding | None = None, dry_run: bool = False
) -> Iterator[Result]:
    """Mend names first and in place, so that a kill never leaves two packs that name a frame differently."""

    def needs_encoding(survey: Survey) -> bool:
        is_other = any(encoding and file.index.encoding != encoding.name for file in survey.files)
        return is_other or len(survey.files) > 1

    def has_work(survey: Survey) -> object:
        return needs_encoding(survey) or suspicion(Work(survey, workers))

    with working_on(channel, workers, has_work, dry_run=dry_run) as work, ExitStack() as stack:
        survey, can_write = work.survey, work.lock or dry_run
        views = [(work.on(survey.with_only(file)), file) for file in survey.files if can_write]
        suspects = [(view, file) for view, file in views if suspicion(view)]
        for view, file in suspects:
            yield _mend(view, file)
        if needs_encoding(survey):
            if suspects and dry_run:
                yield Result("repacked", detail=f"then re-encoded as {encoding_for(survey, encoding).name}")
            else:
                yield _reencode(work.on(stack.enter_context(Survey(channel))) if suspects else work, encoding)
        elif not suspects:
            state = f"already encoded as {encoding.name}" if encoding else "no names to mend"
            yield Result("skip", detail=state if survey.pack else "no pack")


def _mend(work: Work, pack: PackFile) -> Result:
    entries, method = _real_names(work, pack)
    plan = Plan(layout_for(work.survey, pack.index.width), Encoding(pack.index.kind), kept=entries)
    return carry_out(plan, work, Result("repacked", detail=f"names mended by {method}"))


def _reencode(work: Work, chosen: Encoding | None) -> Result:
    """With no encoding chosen, the v1 pack keeps its blobs and takes in the frames of the dense one."""
    survey, pack = work.survey, work.survey.pack
    assert pack
    comparison = Comparison(work)
    comparison.require_no_conflict()
    matched, encoding = set(comparison.those(Match.SAME, Match.GROWN)), encoding_for(survey, chosen)
    in_place = {} if chosen else pack.files[0].index.entries
    kept = {name: entry for name, entry in survey.packed.items() if in_place.get(name) is entry}
    moved = {name: entry for name, entry in survey.packed.items() if name not in kept}
    unvouched = {
        name
        for name, entry in moved.items()
        if entry.unvouched or not (name in matched or pack.has_checksum(entry))
    }
    plan = Plan(
        layout_for(survey, pack.index.width),
        encoding,
        kept=kept,
        reencoded=moved,
        unvouched=unvouched,
        real_names=comparison.vouches_for_names(),
        is_only_pack=True,
    )
    why = "marked unvouched, for want of a checksum or a loose file to check them against"
    notes = [f"{counted(len(unvouched), 'frame')} {why}"] if unvouched else []
    detail = f"re-encoded as {encoding.name}" if chosen else f"merged into {pack.path.name}"
    return carry_out(plan, work, Result("repacked", detail=detail, notes=notes))


def _real_names(work: Work, pack: PackFile) -> tuple[dict[str, Entry], str]:
    """Return the entries by real name, and how they were found."""
    entries, loose = pack.index.entries, work.survey.loose
    groups = group_by_content(pack, work.channel, loose)
    by_content: dict[str, Entry] = {}
    for packed, files in groups:
        # Frames with one content are interchangeable; those that the table lists come first.
        chosen = sorted(sorted(files, key=lambda name: name not in work.rows)[: len(packed)])
        by_content.update(zip(chosen, (entries[name] for name in packed), strict=False))
    if len(by_content) == len(entries):
        return by_content, "content"

    by_rank = dict(
        zip(_ranked_names(pack, work.rows), map(entries.__getitem__, sorted(entries)), strict=True)
    )
    twins = {file: set(packed) for packed, files in groups for file in files}
    for name in by_rank.keys() & loose.keys():
        if by_rank[name].name not in twins.get(name, ()):
            raise _refusal(pack, f"the loose {name} is not the frame that its rank in the table gives")
    return by_rank, "rank in sample_data.json"


def _ranked_names(pack: PackFile, rows: Rows) -> list[str]:
    names, count = sorted(rows), len(pack.index.entries)
    if not rows:
        raise _refusal(pack, "some frames have no loose file, and there is no sample_data.json to go by")
    if len(names) != count:
        raise _refusal(pack, f"it holds {counted(count, 'frame')} but sample_data.json lists {len(names):,}")
    times = [rows[name].get("timestamp") for name in names]
    numbers = [time for time in times if isinstance(time, int | float)]
    if sorted(set(numbers)) != times or not all(map(is_frame_name, names)):
        raise _refusal(pack, "the names in sample_data.json have one order as text and another in time")
    return names


def _refusal(pack: PackFile, cause: str) -> DataError:
    return DataError(
        f"{pack.path}: its names cannot be mended safely: {cause}; restore the loose frames and run "
        "`t4tool repack` again, or get the frames under their numbers with `t4tool unpack --out`"
    )
