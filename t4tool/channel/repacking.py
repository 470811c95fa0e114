"""Rewriting a pack from the pack itself: to mend synthetic names, and to re-encode."""

from collections.abc import Iterator

from t4tool.channel.comparing import Comparison, Match
from t4tool.channel.rewriting import Plan, carry_out, layout_for
from t4tool.channel.survey import Survey
from t4tool.channel.work import Result, Work, working_on
from t4tool.dataset.channel import Channel
from t4tool.dataset.frames import Rows, find_suspicion, group_by_content, read_rows
from t4tool.errors import DataError, counted
from t4tool.pack.file import PackFile
from t4tool.pack.index import Entry, is_frame_name
from t4tool.pack.writer import encoding_name
from t4tool.workers import Workers


def repack_channel(
    channel: Channel, workers: Workers, *, reencode: bool, level: int | None = None, dry_run: bool = False
) -> Iterator[Result]:
    def needs_encoding(pack: PackFile) -> bool:
        return reencode and pack.index.encoding != encoding_name(level)

    def is_suspect(survey: Survey) -> bool:
        pack = survey.pack
        if not pack or not pack.index.may_have_synthetic_names:
            return False
        return bool(find_suspicion(pack, channel, read_rows(channel), survey.loose))

    def has_work(survey: Survey) -> object:
        return survey.pack and (needs_encoding(survey.pack) or is_suspect(survey))

    with working_on(channel, workers, has_work, dry_run=dry_run) as work:
        survey, pack = work.survey, work.survey.pack
        if not pack:
            yield Result("skip", detail="no pack")
            return
        if not (work.lock or dry_run) or not has_work(survey):
            state = f"already encoded as {pack.index.encoding}" if reencode else "no names to mend"
            yield Result("skip", detail=state)
            return

        changes, real_names = [], True
        if is_suspect(survey):
            entries, matched, method = _real_names(work, pack)
            changes.append(f"names mended by {method}")
        else:
            comparison = Comparison(work)
            comparison.require_no_conflict()
            entries, matched = survey.packed, set(comparison.those(Match.SAME, Match.GROWN))
            real_names = comparison.vouches_for_names()

        plan = Plan(layout_for(survey, pack.index.width), level, kept=entries, real_names=real_names)
        notes: tuple[str, ...] = ()
        if needs_encoding(pack):
            unvouched = {
                name
                for name, entry in entries.items()
                if entry.unvouched or not (name in matched or pack.has_checksum(entry))
            }
            plan = plan._replace(kept={}, reencoded=entries, unvouched=unvouched)
            changes.append(f"re-encoded as {encoding_name(level)}")
            if unvouched:
                why = "marked unvouched, for want of a checksum or a loose file to check them against"
                notes = (f"{counted(len(unvouched), 'frame')} {why}",)
        yield carry_out(plan, work, Result("repacked", detail=", ".join(changes), notes=notes))


def _real_names(work: Work, pack: PackFile) -> tuple[dict[str, Entry], set[str], str]:
    """Return the entries by real name, the names that a loose file confirms, and how they were found."""
    entries, loose = pack.index.entries, work.survey.loose
    groups = group_by_content(pack, work.channel, loose)
    by_content: dict[str, Entry] = {}
    for packed, files in groups:
        # Frames with one content are interchangeable; those that the table lists come first.
        chosen = sorted(sorted(files, key=lambda name: name not in work.rows)[: len(packed)])
        by_content.update(zip(chosen, (entries[name] for name in packed), strict=False))
    if len(by_content) == len(entries):
        return by_content, set(by_content), "content"

    by_rank = dict(
        zip(_ranked_names(pack, work.rows), map(entries.__getitem__, sorted(entries)), strict=True)
    )
    twins = {file: set(packed) for packed, files in groups for file in files}
    for name in by_rank.keys() & loose.keys():
        if by_rank[name].name not in twins.get(name, ()):
            raise _refusal(pack, f"the loose {name} is not the frame that its rank in the table gives")
    return by_rank, by_rank.keys() & loose.keys(), "rank in sample_data.json"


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
