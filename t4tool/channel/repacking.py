"""Rewriting a pack from the pack itself: to mend numbered names, to add parity, and to re-encode."""

from collections.abc import Iterator

from t4tool.channel.merging import merge_pair
from t4tool.channel.rewriting import Plan, carry_out, layout_for
from t4tool.channel.states import FrameStates, State
from t4tool.channel.survey import Survey
from t4tool.channel.vouching import unvouched_frames, unvouched_names
from t4tool.channel.work import Result, Work, working_on
from t4tool.dataset.channel import Channel
from t4tool.dataset.listing import ChannelListing
from t4tool.dataset.names import find_suspicion, group_by_content, stated_sizes
from t4tool.errors import DataError, counted
from t4tool.pack.codecs import Encoding
from t4tool.pack.file import PackFile
from t4tool.pack.index import DEFAULT_PARITY, Entry, is_frame_name
from t4tool.storage.probing import is_link
from t4tool.workers import Workers


def repack_channel(
    channel: Channel,
    workers: Workers,
    *,
    encoding: Encoding | None = None,
    parity: float | None = None,
    dry_run: bool = False,
) -> Iterator[Result]:
    """Mend the names, merge a pair, and re-encode or protect, each where needed and as a step of its own."""

    def suspects(survey: Survey) -> list[PackFile]:
        return [file for file in survey.files if find_suspicion(file, survey.listing)]

    def needs_encoding(survey: Survey) -> bool:
        return any(encoding and file.index.encoding != encoding.stored_name for file in survey.files)

    def needs_parity(survey: Survey) -> bool:
        """A pack that is a link gets its parity where it lies."""
        others = (f for f in survey.files if f.index.parity is None or parity not in (None, f.index.parity))
        return not all(is_link(file.path) for file in others)

    def has_work(survey: Survey) -> object:
        return len(survey.files) > 1 or needs_encoding(survey) or needs_parity(survey) or suspects(survey)

    with working_on(channel, workers, has_work, dry_run=dry_run) as work:
        if not (work.lock or dry_run) or not has_work(work.survey):
            state = f"already encoded as {encoding.name}" if encoding else "nothing to change"
            yield Result("skip", detail=state if work.survey.pack else "no pack")
            return
        while suspect := next(iter(suspects(work.survey)), None):
            yield _mend(work, suspect)
            if dry_run:
                if encoding and needs_encoding(work.survey):
                    yield Result("repacked", detail=f"then re-encoded as {encoding.name}")
                return
            work.survey_again()
        if not (yield from merge_pair(work)):
            return
        if encoding and needs_encoding(work.survey):
            yield _reencode(work, encoding, parity)
        elif needs_parity(work.survey):
            yield _protect(work, parity)


def _mend(work: Work, pack: PackFile) -> Result:
    work.survey = work.survey.with_only(pack)  # the other pack of a pair stays as it is
    entries, method = _real_names(work, pack)
    plan = Plan(layout_for(work.survey, pack.index.width), Encoding(pack.index.format), [pack], kept=entries)
    return carry_out(plan, work, Result("repacked", detail=f"names mended by {method}"))


def _protect(work: Work, parity: float | None) -> Result:
    survey, pack = work.survey, work.pack
    assert pack
    states = FrameStates(survey, work.workers)
    states.require_agreement()
    percent = DEFAULT_PARITY if parity is None else parity
    plan = Plan(
        layout_for(survey, pack.index.width),
        Encoding(pack.index.format),
        [pack],
        kept=survey.packed,
        real_names=not unvouched_names(states),
        parity=percent,
    )
    return carry_out(
        plan, work, Result("repacked", detail=f"now with recovery records and {percent:g}% of parity")
    )


def _reencode(work: Work, encoding: Encoding, parity: float | None) -> Result:
    survey, pack = work.survey, work.pack
    assert pack
    states = FrameStates(survey, work.workers)
    states.require_agreement()
    plan = Plan(
        layout_for(survey, pack.index.width),
        encoding,
        [pack],
        reencoded=survey.packed,
        unvouched=unvouched_frames(states, list(survey.packed)),
        real_names=not unvouched_names(states),
        parity=parity,
        same_as_loose=set(states.named(State.SAME)),
    )
    return carry_out(plan, work, Result("repacked", detail=f"re-encoded as {encoding.name}"))


def _real_names(work: Work, pack: PackFile) -> tuple[dict[str, Entry], str]:
    """Return the entries by real name, and how they were found."""
    entries, loose = pack.index.entries, work.survey.loose
    groups = group_by_content(pack, work.channel, loose)
    by_content: dict[str, Entry] = {}
    for packed, files in groups:
        # Frames with one content are interchangeable; those that the table lists come first.
        chosen = sorted(sorted(files, key=lambda name: name not in work.survey.listing.rows)[: len(packed)])
        by_content.update(zip(chosen, (entries[name] for name in packed), strict=False))
    if len(by_content) == len(entries):
        return by_content, "content"

    by_rank = dict(
        zip(_ranked_names(pack, work.survey.listing), map(entries.__getitem__, sorted(entries)), strict=True)
    )
    twins = {file: set(packed) for packed, files in groups for file in files}
    for name in by_rank.keys() & loose.keys():
        if by_rank[name].name not in twins.get(name, ()):
            raise _refusal(pack, f"the loose {name} is not the frame that its rank in the table gives")
    return by_rank, "rank in sample_data.json"


def _ranked_names(pack: PackFile, listing: ChannelListing) -> list[str]:
    """Return the files that the pack was made from, in order: the one list that fits its frames."""
    rows, described, sizes = listing.rows, listing.metainfo_files.keys(), stated_sizes(pack, listing)
    packed_sizes = [entry.raw_bytes for _, entry in sorted(pack.index.entries.items())]
    if not rows and not described:
        raise _refusal(pack, "some frames have no loose file, and there is no sample_data.json to go by")
    lists = {tuple(sorted(names)) for names in (listing.valid_names, rows, described, {*rows, *described})}
    lists = {
        names for names in lists if len(names) == len(packed_sizes) and {*names} != pack.index.entries.keys()
    }
    if not lists:
        raise _refusal(
            pack, f"it holds {counted(len(packed_sizes), 'frame')} but sample_data.json lists {len(rows):,}"
        )
    fitting = [
        names
        for names in lists
        if all(sizes.get(name, size) == size for name, size in zip(names, packed_sizes, strict=True))
    ]
    if len(fitting) != 1:
        raise _refusal(pack, "the table and the metainfo do not agree on which frames it holds")
    times = [rows[name].get("timestamp") for name in fitting[0] if name in rows]
    numbers = [time for time in times if isinstance(time, int | float)]
    if sorted(set(numbers)) != times or not all(map(is_frame_name, fitting[0])):
        raise _refusal(pack, "the names in sample_data.json have one order as text and another in time")
    return list(fitting[0])


def _refusal(pack: PackFile, cause: str) -> DataError:
    return DataError(
        f"{pack.path}: its names cannot be mended safely: {cause}; restore the loose frames and run "
        "`t4tool repack` again, or get the frames under their numbers with `t4tool unpack --out`",
        code="suspect_pack",
    )
