"""Writing packed frames back as loose files."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from t4tool.channel.comparing import Match, compare_frame, cut_error, unpacked_error
from t4tool.channel.guards import require_one_file_system
from t4tool.channel.survey import Survey, changed, open_pack_file
from t4tool.channel.work import Result, Work, vanishing_is_busy, working_on
from t4tool.dataset.channel import Channel, is_frame_file
from t4tool.dataset.frames import require_real_names
from t4tool.errors import DamagedPackError, DataError, SuspectPackError, counted, some
from t4tool.pack.file import PackFile, damaged_frames
from t4tool.pack.index import Entry
from t4tool.pack.packs import Packs
from t4tool.storage.access import Access
from t4tool.storage.moving import make_folder, make_parents, move_to_free_name, sync_folder
from t4tool.storage.probing import target_of
from t4tool.storage.writing import NewFile
from t4tool.workers import Workers

_NO_PACK = Result("skip", detail="no pack")


def unpack_channel(
    channel: Channel, workers: Workers, *, into: Channel | None = None, dry_run: bool = False
) -> Iterator[Result]:
    """Write the frames that have no file yet, in place or `into` another folder.

    A damaged pack yields a result for the frames saved, and then raises for the rest.
    """
    if into and target_of(into.folder) != target_of(channel.folder):
        return _unpack_elsewhere(channel, into, workers, dry_run)
    return _unpack_in_place(channel, workers, dry_run)


def _unpack_in_place(channel: Channel, workers: Workers, dry_run: bool) -> Iterator[Result]:
    """The packs are those seen under the lock. An earlier one may hold only the start of a frame."""

    def has_work(survey: Survey) -> object:
        return survey.pack and _missing(survey.pack, survey)

    with working_on(channel, workers, has_work, dry_run=dry_run, open_pack=_open_to_salvage) as work:
        survey = work.survey
        if not survey.pack:
            yield _NO_PACK
            return
        require_real_names(survey.files, channel)
        if missing := _missing(survey.pack, survey):
            yield from _unpack(work, survey.pack, missing)
        if cut := _of_other_size(survey, Match.CUT):  # whoever hears that all is loose may remove the pack
            raise cut_error(survey, cut)
        if not missing:
            yield _all_loose(survey.pack)


def _unpack_elsewhere(channel: Channel, into: Channel, workers: Workers, dry_run: bool) -> Iterator[Result]:
    with vanishing_is_busy():
        source = Survey(channel, _open_to_salvage, strict=False)
    with source:
        if not (pack := source.pack):
            yield _NO_PACK
            return
        grown = _of_other_size(source, Match.GROWN)

        def wanted(survey: Survey) -> list[Entry]:
            return [entry for entry in _missing(pack, survey) if entry.name not in grown]

        if not dry_run:
            make_parents(into.folder)
        with working_on(into, workers, wanted, dry_run=dry_run, open_pack=None) as work:
            _require_no_other_frames(work, pack)
            if missing := wanted(work.survey):
                yield from _unpack(work, pack, missing, f"in {into.folder}", _name_warnings(pack, channel))
        if grown:
            raise unpacked_error(source, grown)
        if not missing:
            yield _all_loose(pack, f" in {into.folder}")


def _all_loose(pack: Packs, place: str = "") -> Result:
    return Result("skip", detail=f"all {counted(len(pack.index.entries), 'frame')} are loose{place}")


def _of_other_size(survey: Survey, match: Match) -> list[str]:
    """The loose frames that compare like this. Damage to the pack must not stop the saving of the rest."""
    names = []
    for name in survey.of_other_size:
        with vanishing_is_busy(), suppress(DamagedPackError):
            if compare_frame(survey, name) == match:
                names.append(name)
    return names


def _unpack(
    work: Work, pack: Packs, missing: list[Entry], place: str = "", notes: Sequence[str] = ()
) -> Iterator[Result]:
    if saved := _write_frames(work, pack, missing):
        yield Result(
            "unpacked", len(saved), sum(entry.raw_bytes for entry in saved), detail=place, notes=notes
        )
    if damaged := [entry.name for entry in set(missing).difference(saved)]:
        raise damaged_frames(pack.place, damaged, "restore them from a backup; the intact frames are loose")


def _open_to_salvage(path: Path) -> PackFile:
    return open_pack_file(path, lambda pack: pack.read_index(salvage=True))


def _missing(pack: Packs, survey: Survey) -> list[Entry]:
    entries = pack.index.entries
    return [entry for name, entry in entries.items() if name not in survey.loose and is_frame_file(name)]


def _require_no_other_frames(work: Work, pack: Packs) -> None:
    """A file under --out is not this channel's loose frame, so its name alone proves nothing."""
    survey, entries = work.survey, pack.index.entries

    def is_same(name: str) -> bool:
        entry = entries[name]
        return survey.loose_size(name) == entry.raw_bytes and pack.matches(entry, survey.read_loose(name))

    present = [name for name in survey.loose if name in entries]
    verdicts = work.workers.map(is_same, present, survey.loose_size)
    if others := [name for name, same in zip(present, verdicts, strict=True) if not same]:
        raise DataError(
            f"{work.channel.folder}: already holds {some(others)} with other content than in {pack.place}; "
            "choose another --out"
        )


def _name_warnings(pack: Packs, channel: Channel) -> list[str]:
    try:
        require_real_names(pack.files, channel)
    except SuspectPackError:
        return ["the pack is suspect, so these files do not have their real names; see `t4tool repack`"]
    except DataError as error:
        return [f"the names could not be checked: {error}"]
    return []


def _write_frames(work: Work, pack: Packs, entries: list[Entry]) -> list[Entry]:
    """Write each of `entries` that is intact, and return those."""
    folder, lock = work.channel.folder, work.lock
    access = Access.common_to([Access.of(file.path, file.status) for file in pack.files])
    require_one_file_system(work.channel)
    if lock:
        make_folder(folder)

    def write(entry: Entry) -> bool:
        try:
            rows = pack.salvage(entry)
        except DamagedPackError:
            return False
        if lock:
            temporary, path = lock.temporary(), folder / entry.name
            with NewFile(temporary, path, access) as file:
                file.write(rows)
            if not move_to_free_name(temporary, path):
                raise changed(path)
        return True

    intact = work.workers.map(write, entries, lambda entry: entry.raw_bytes)
    if lock:
        sync_folder(folder)
        sync_folder(folder.parent)
    return [entry for entry, is_intact in zip(entries, intact, strict=True) if is_intact]
