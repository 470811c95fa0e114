"""Writing packed frames back as loose files."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from t4tool.channel.guards import require_one_file_system
from t4tool.channel.identifying import identify
from t4tool.channel.permissions import access_of_packs
from t4tool.channel.states import FrameStates, State
from t4tool.channel.survey import Survey, changed, open_from_storage
from t4tool.channel.vouching import UNCHECKED_MTIME, is_unchecked
from t4tool.channel.work import Result, Work, vanishing_is_busy, working_on
from t4tool.dataset.channel import Channel, is_frame_file
from t4tool.dataset.keep_file import KEEP_FILE
from t4tool.dataset.names import require_real_names
from t4tool.errors import DamagedPackError, DataError, SuspectPackError, counted, some
from t4tool.pack.file import PackFile, damaged_frames
from t4tool.pack.formats import format_of, without_damaged_suffix
from t4tool.pack.index import FRAME_SUFFIX, Entry, Index
from t4tool.pack.packed import DisputedFrameError, PackedFrames
from t4tool.pack.recovery.remains import Remains
from t4tool.pack.recovery.stock import Stock
from t4tool.storage.moving import make_folder, make_parents, move_to_free_name, sync_folder
from t4tool.storage.probing import is_taken, target_of
from t4tool.storage.writing import NewFile
from t4tool.workers import Workers

_SUSPECT = "the pack is suspect, so these files do not have their real names; see `t4tool repack`"
_KEEPING_HINT = (
    f"a nightly job would delete these again; a file {KEEP_FILE} in the dataset's folder stops that"
)
_NO_PACK = Result("skip", detail="no pack")


def unpack_channel(
    channel: Channel,
    workers: Workers,
    *,
    into: Channel | None = None,
    only: Path | None = None,
    dry_run: bool = False,
) -> Iterator[Result]:
    """Write the frames that have no file yet, in place or `into` another folder, there from `only` one pack.

    Where frames are damaged or in conflict, this yields a result for the others, and then raises.
    """
    if into and target_of(into.folder) != target_of(channel.folder):
        return _unpack_elsewhere(channel, into, only, workers, dry_run)
    return _unpack_in_place(channel, workers, dry_run)


def _unpack_in_place(channel: Channel, workers: Workers, dry_run: bool) -> Iterator[Result]:
    def has_work(survey: Survey) -> object:
        return survey.pack and _missing(survey.pack, survey)

    with working_on(channel, workers, has_work, dry_run=dry_run, open_pack=_open_to_salvage) as work:
        survey = work.survey
        if not survey.pack:
            yield _NO_PACK
            return
        require_real_names(survey.files, survey.listing)
        survey.pack.require_no_dispute()  # or frames of the wrong pack would join the channel
        states = FrameStates(survey, workers)
        notes = [str(error) for error in states.errors(State.DIFFERENT)]
        if missing := _missing(survey.pack, survey):
            hints = [] if survey.keep_file else [_KEEPING_HINT]
            yield from _unpack(work, survey, missing, notes=notes + hints)
        states.require_none(State.CUT)  # whoever hears that all is loose may remove the pack
        if not missing:
            yield _all_loose(survey.pack)._replace(notes=notes)


def _unpack_elsewhere(
    channel: Channel, into: Channel, only: Path | None, workers: Workers, dry_run: bool
) -> Iterator[Result]:
    losses: list[DataError] = []

    def open_pack(path: Path) -> PackFile:
        if only and path.suffix != without_damaged_suffix(only).suffix:
            raise FileNotFoundError
        path = only if only and only.suffix != path.suffix else path
        try:
            return _open_to_salvage(path)
        except DamagedPackError:
            return open_from_storage(path, partial(_index_by_search, channel, losses))

    with vanishing_is_busy(), Survey(channel, open_pack, only_reading=True, strict=False) as source:
        if not (pack := source.pack):
            yield _NO_PACK
            return
        warnings = _name_warnings(source)
        # With wrong names, a loose file says nothing about the packed frame of its name.
        states = None if warnings == [_SUSPECT] else FrameStates(source, workers)
        outdated = set(states.named(State.GROWN, State.DIFFERENT) if states else ())

        def wanted(survey: Survey) -> list[Entry]:
            return [entry for entry in _missing(pack, survey) if entry.name not in outdated]

        if not dry_run:
            make_parents(into.folder)
        with working_on(into, workers, wanted, dry_run=dry_run, open_pack=None) as work:
            _require_no_other_frames(work, pack)
            if missing := wanted(work.survey):
                yield from _unpack(work, source, missing, f"in {into.folder}", warnings)
        if states:
            states.require_none(State.DIFFERENT, State.GROWN)
        if not missing:
            yield _all_loose(pack, f" in {into.folder}")
        for loss in losses:
            raise loss


def _index_by_search(channel: Channel, losses: list[DataError], pack: PackFile) -> Index:
    """Make up an index of the frames that a search finds, and add to `losses` what the user has to know."""
    pack_format = format_of(pack.path)
    with Survey(channel, None, strict=False) as survey:
        found = identify(Stock(Remains(pack.file), pack_format), survey)
    numbered = {f"unnamed-{number:05d}{FRAME_SUFFIX}": entry for number, entry in found.unnamed.items()}
    entries = found.named | {name: entry._replace(name=name) for name, entry in numbered.items()}
    by_number = f"; nothing gives a name to {some(numbered)}, so they go by their number in the file"
    error = DamagedPackError(
        f"{pack.path}: damaged pack: its index cannot be read, and a search found "
        f"{counted(len(entries), 'frame')}{by_number * bool(numbered)}; `t4tool repair` may mend more"
    )
    if not entries:
        raise error
    losses.append(error)
    return Index(pack_format, (), entries, generator="a search")


def _all_loose(pack: PackedFrames, place: str = "") -> Result:
    return Result("skip", detail=f"all {counted(len(pack.index.entries), 'frame')} are loose{place}")


def _unpack(
    work: Work, source: Survey, missing: list[Entry], place: str = "", notes: Sequence[str] = ()
) -> Iterator[Result]:
    """Write each of the `missing` frames that can be read, and then raise for any others."""
    assert source.pack
    folder, lock, pack, access = work.channel.folder, work.lock, source.pack, access_of_packs(source)
    require_one_file_system(work.channel)
    if lock:
        make_folder(folder)

    def write(entry: Entry) -> DataError | None:
        try:
            is_vouched_for = not is_unchecked(pack, entry)
            rows = pack.salvage(entry)
        except (DamagedPackError, DisputedFrameError) as error:
            return type(error)(str(error))  # its traceback would keep the frame's buffers alive
        if lock:
            temporary, path = lock.temporary(), folder / entry.name
            with NewFile(temporary, path, access, None if is_vouched_for else UNCHECKED_MTIME) as file:
                file.write(rows)
            if not move_to_free_name(temporary, path):
                raise changed(path)
        return None

    missing = sorted(missing, key=lambda entry: entry.offset)  # so that the pack is read from start to end
    errors = dict(zip(missing, work.workers.map(write, missing, lambda entry: entry.raw_bytes), strict=True))
    if lock:
        sync_folder(folder)
        sync_folder(folder.parent)
    if saved := [entry for entry, error in errors.items() if not error]:
        yield Result(
            "unpacked", len(saved), sum(entry.raw_bytes for entry in saved), detail=place, notes=notes
        )
    if damaged := [entry.name for entry, error in errors.items() if isinstance(error, DamagedPackError)]:
        raise damaged_frames(
            pack.place, damaged, "the intact frames are loose; for the others, run `t4tool repair`"
        )
    for error in filter(None, errors.values()):
        error.frames = sorted(entry.name for entry in errors if errors[entry])
        raise error


def _open_to_salvage(path: Path) -> PackFile:
    return open_from_storage(path, lambda pack: pack.read_index(salvage=True))


def _missing(pack: PackedFrames, survey: Survey) -> list[Entry]:
    """Return the packed frames that have no file in the surveyed folder. macOS's companions are no frames."""
    return [
        entry
        for name, entry in pack.index.entries.items()
        if name not in survey.loose
        and (is_frame_file(name) or not (name.startswith("._") or is_taken(survey.channel.folder / name)))
        and name not in survey.packed_elsewhere
    ]


def _require_no_other_frames(work: Work, pack: PackedFrames) -> None:
    """Refuse a folder under --out that already holds other content under the name of a packed frame."""
    survey, entries = work.survey, pack.index.entries

    def is_same(name: str) -> bool:
        entry = entries[name]
        return survey.loose_size(name) == entry.raw_bytes and pack.matches(entry, survey.read_loose(name))

    present = [name for name in survey.loose if name in entries]
    verdicts = work.workers.map(is_same, present, survey.loose_size)
    if others := [name for name, same in zip(present, verdicts, strict=True) if not same]:
        raise DataError(
            f"{work.channel.folder}: already holds {some(others)} with other content than in {pack.place}; "
            "choose another --out",
            code="in_the_way",
            frames=others,
        )


def _name_warnings(source: Survey) -> list[str]:
    try:
        require_real_names(source.files, source.listing)
    except SuspectPackError:
        return [_SUSPECT]
    except DataError as error:
        return [f"the names could not be checked: {error}"]
    return []
