"""Repairing a channel's pack. The damaged file is only read, and goes only if the original is back."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from t4tool.channel.damage import is_damaged, is_sound
from t4tool.channel.guards import require_no_links
from t4tool.channel.replacing import put_in_place
from t4tool.channel.rewriting import not_read_back
from t4tool.channel.salvaging import Salvage, reencode_loose, require_same_drive
from t4tool.channel.survey import Survey, open_from_storage
from t4tool.channel.verifying import missing_frames_error
from t4tool.channel.work import Result, Work, working_on
from t4tool.dataset.channel import Channel, names_for_damaged
from t4tool.dataset.names import find_suspicion
from t4tool.errors import DamagedPackError, DataError, counted, some
from t4tool.native import are_equal
from t4tool.pack.file import PackFile
from t4tool.pack.formats import format_of
from t4tool.pack.recovery.remains import Remains, chunks
from t4tool.pack.recovery.restoring import Copy, restore
from t4tool.pack.recovery.scanning import may_hold_frames
from t4tool.pack.recovery.stock import Stock
from t4tool.storage.access import Access
from t4tool.storage.probing import is_taken
from t4tool.storage.reading import OpenFile, fresh_status, signature
from t4tool.storage.writing import NewFile
from t4tool.workers import Workers


class Source(NamedTuple):
    """A file that `--from` leads to."""

    path: Path
    is_meant: bool  # for this channel and no other, so it counts even where nothing is left to compare


def repair_channel(
    channel: Channel, workers: Workers, *, sources: Sequence[Source] = (), dry_run: bool = False
) -> Iterator[Result | DataError]:
    """Yield a result for each pack that was repaired, and an error for whatever stays lost."""
    verdicts: dict[tuple[int, ...], bool] = {}

    def damaged_packs() -> list[Path]:
        """Read each pack once, unless it changes while the lock is being taken."""
        states = {}
        for path in channel.packs:
            with suppress(FileNotFoundError, NotADirectoryError):
                states[path] = signature(fresh_status(path))
        verdicts.update({s: is_damaged(path, workers) for path, s in states.items() if s not in verdicts})
        return [path for path, state in states.items() if verdicts[state]]

    def has_work(survey: Survey) -> object:
        return damaged_packs() or (sources and _may_lack_frames(channel))

    with working_on(channel, workers, has_work, dry_run=dry_run, open_pack=None) as work:
        can_write = work.lock or dry_run
        damaged = damaged_packs() if can_write else []
        # An intact pack may lack frames that an earlier repair could not save, and that a copy has.
        is_wanting = can_write and sources and not damaged and _may_lack_frames(channel)
        wanting = list(filter(is_taken, channel.packs))[:1] if is_wanting else []
        outcomes: list[Result | DataError] = []
        for path in damaged or wanting:
            outcomes += _repair(work, path, sources, is_intact=not damaged)
        yield from outcomes
        if not any(isinstance(outcome, DataError) or dry_run for outcome in outcomes):
            with Survey(channel, only_reading=True) as survey:
                state = f"intact ({counted(len(survey.packed), 'frame')})" if survey.pack else "no pack"
                suspicions = (find_suspicion(file, survey.listing) for file in survey.files)
                fault = next(filter(None, suspicions), None) or missing_frames_error(survey)
                yield fault or Result("skip", detail=state)


def _may_lack_frames(channel: Channel) -> bool:
    with Survey(channel) as survey:
        return bool(survey.pack and (not survey.listing.rows or missing_frames_error(survey)))


def _repair(work: Work, path: Path, sources: Sequence[Source], is_intact: bool) -> list[Result | DataError]:
    lock, pack_format = work.lock, format_of(path)
    with ExitStack() as stack:
        file = stack.enter_context(OpenFile(path, afresh=True))
        copies = [
            Copy(
                Remains(stack.enter_context(OpenFile(source.path))),
                format_of(source.path, pack_format),
                source.is_meant,
            )
            for source in sources
        ]
        elsewhere = _names_in_other_pack(work.channel, path)
        access = Access.common_to([Access.of(path, file.status)])
        salvage_of = partial(Salvage, work, copies=copies, elsewhere=elsewhere, access=access)
        if is_intact and not salvage_of(Stock(Remains(file), pack_format)).from_copies:
            return []
        require_no_links([file])
        temporary = lock.temporary() if lock else _scratch_folder(stack) / path.name
        with NewFile(temporary, path, access) as output:
            written = output.open_to_read()
            reencode = partial(reencode_loose, work.survey)
            if is_intact:
                output.copy_from(file, file.status.st_size)
                stock: Stock | None = Stock(Remains(written), pack_format)
            else:
                stock = restore(Remains(file), pack_format, output, Remains(written), copies, reencode)
            if salvage := stock and salvage_of(stock):
                if not salvage.names:
                    return [_loss(path, path, salvage)]
                salvage.write(output)
        if not is_sound(temporary, work.workers):
            raise not_read_back(path)
        with PackFile(temporary) as new:
            index, size = new.index, new.status.st_size
            only_completes = salvage and not salvage.is_partial and _starts_with(new, Remains(file))
        givers = [copy for copy in copies if copy.has_given_blueprint]
        for copy in givers:
            require_same_drive(work.survey, copy, index.entries.values())
        # A copy may be older than the damaged file was, which only the table can tell.
        listed = work.survey.listing.valid_names if givers else set()
        is_original = not salvage and not listed.difference(index.entries, work.survey.loose, elsewhere)
        must_stay = may_hold_frames(Remains(file), size) if is_original else not (is_intact or only_completes)
        kept_as = next(filterfalse(is_taken, names_for_damaged(path))) if must_stay else None
        if lock:
            put_in_place(lock, temporary, path, [file], is_repair=True, keeps_old=must_stay)

    detail = (
        salvage.detail if salvage else "the original file, bit for bit" if is_original else "as in the copy"
    )
    notes = [
        *(salvage.notes if salvage else ()),
        *([f"the damaged file stays as {kept_as.name}"] if kept_as else ()),
    ]
    result = Result("repaired", len(index.entries), index.raw_bytes, size, detail=detail, notes=notes)
    return [result, _loss(path, kept_as, salvage)] if salvage and salvage.is_partial else [result]


def _scratch_folder(stack: ExitStack) -> Path:
    from tempfile import TemporaryDirectory  # which is slow to import, and only a dry run needs it

    return Path(stack.enter_context(TemporaryDirectory()))


def _starts_with(new: PackFile, damaged: Remains) -> bool:
    pieces = chunks(0, damaged.size)
    return all(are_equal(new.stored_or_less(*piece), damaged.read(*piece)) for piece in pieces)


def _names_in_other_pack(channel: Channel, path: Path) -> set[str]:
    """Name the frames in the other pack of a pair, which t4tool 0.1 could leave."""
    try:
        with open_from_storage(next(other for other in channel.packs if other != path)) as other:
            return set(other.index.entries)
    except (FileNotFoundError, DamagedPackError):
        return set()


def _loss(path: Path, damaged: Path | None, salvage: Salvage) -> DataError:
    losses = [f"lost {some(salvage.lost, len(salvage.lost))}"] if salvage.lost else []
    if not (salvage.lost or salvage.names or salvage.unnamed):
        losses.append("no frame is left in it")
    elif salvage.may_have_lost_more:
        losses.append("frames may be lost whose names are not known, and no sample_data.json lists them")
    if salvage.unnamed:
        losses.append(
            f"found {counted(len(salvage.unnamed), 'frame')} that nothing gives a name to, which "
            f"`t4tool unpack --out DIR {damaged}` saves by number"
        )
    losses += salvage.shift_notes  # a quiet run prints no notes
    if damaged:
        losses.append(f"the damaged file stays as {damaged.name}")
    return DataError(
        f"{path}: {'; '.join(losses)}; if there is another copy of the pack, run `t4tool repair --from COPY`",
        code="missing_frames",
        frames=salvage.lost,
    )
