"""Deleting loose frames, each only after the durable pack was seen to hold its very bytes."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from t4tool.channel.comparing import Comparison, Match, unpacked_error
from t4tool.channel.guards import require_deletable
from t4tool.channel.survey import Survey, changed, read_frame_file
from t4tool.channel.work import Result, Work, require_in_place, vanishing_is_busy, working_on
from t4tool.dataset.channel import Channel
from t4tool.errors import BusyError, DataError
from t4tool.storage.moving import move, remove_if_empty, require_writable, unlink
from t4tool.storage.probing import is_link
from t4tool.storage.reading import fresh_status, signature
from t4tool.storage.writing import sync_existing
from t4tool.workers import Workers

DEFAULT_MIN_AGE = 10


def has_deletable(survey: Survey) -> bool:
    """Tell whether there are loose frames, or the folder that a killed deletion left."""
    is_left_over = survey.has_empty_folder and survey.pack and not is_link(survey.channel.folder)
    return bool(survey.loose or is_left_over)


def delete_channel(
    channel: Channel, workers: Workers, *, min_age: float = DEFAULT_MIN_AGE, dry_run: bool = False
) -> Iterator[Result]:
    def has_work(survey: Survey) -> object:
        return survey.pack and has_deletable(survey)

    with working_on(channel, workers, has_work, dry_run=dry_run) as work:
        if not has_deletable(work.survey):
            yield Result("skip", detail="no loose frames")
        elif not work.survey.pack:
            raise DataError(f"{channel.folder}: has no pack, so nothing was deleted; run `t4tool pack` first")
        else:
            work.require_age(min_age)
            yield delete_loose(work)


def delete_loose(work: Work, *, compared: bool = False) -> Result:
    """Delete all the surveyed loose frames or none. `compared` says that they match the surveyed pack."""
    survey = work.survey
    if survey.loose:
        try:
            require_deletable(work)
            require_writable(work.channel.folder)
            if not compared:
                _require_all_packed(work)
        except DataError as error:
            raise type(error)(f"{error} (nothing was deleted)") from None
    raw_bytes = sum(map(survey.loose_size, survey.loose))
    freed_bytes, notes = _delete_frames(work) if work.lock else freeable_bytes(survey), []
    if freed_bytes < raw_bytes:
        notes.append("some frames have hard links elsewhere, which keep their space in use")
    if work.lock:
        try:
            remove_if_empty(work.channel.folder)
        except PermissionError:  # data/ is sticky
            notes.append("the folder stays, since only its owner can remove it")
            if not survey.loose:
                return Result("skip", detail="no loose frames")
    return Result("deleted", len(survey.loose), raw_bytes, freed_bytes=freed_bytes, notes=notes)


def freeable_bytes(survey: Survey) -> int:
    """The size of the loose files that have no hard link outside the channel."""
    names_of_inode: dict[int, int] = {}
    total = 0
    for status in survey.loose.values():
        names_of_inode[status.st_ino] = names = names_of_inode.get(status.st_ino, 0) + 1
        total += status.st_size * (names == status.st_nlink)
    return total


def _require_all_packed(work: Work) -> None:
    comparison = Comparison(work)
    comparison.require_real_names()
    comparison.require_no_conflict()
    if unpacked := work.survey.not_in_pack + comparison.those(Match.GROWN):
        raise unpacked_error(work.survey, unpacked)


def _delete_frames(work: Work) -> int:
    """Return the bytes freed. An error on the way says how far this got."""
    survey, freed = work.survey, []
    for pack in survey.files:
        sync_existing(pack.file)
    try:
        with vanishing_is_busy():
            for name in survey.loose:
                freed.append(_delete_frame(work, name))
    except (OSError, BusyError) as error:
        if freed:
            progress = (
                f"({len(freed):,} of {len(survey.loose):,} frames were deleted, and are safe in the pack)"
            )
            if isinstance(error, BusyError):
                raise BusyError(f"{error} {progress}") from None
            error.strerror = f"{error.strerror} {progress}"
        raise
    return sum(freed)


def _delete_frame(work: Work, name: str) -> int:
    """Delete one frame and return the bytes freed. On any error, releasing the lock puts it back."""
    assert work.lock and work.survey.pack
    path, held = work.channel.folder / name, work.lock.place_for(name)
    compared, before = signature(work.survey.loose[name]), signature(fresh_status(path))
    if before[1] != compared[1]:  # in the lock, a frame that has grown would be hidden from readers
        raise changed(path)
    move(path, held)
    if not stat.S_ISREG(os.lstat(held).st_mode):
        raise changed(path)
    after = fresh_status(held)
    if (before != compared or signature(after)[:3] != compared[:3]) and not _matches(work, held, after):
        raise changed(path)
    require_in_place(work.survey.files)
    unlink(held, missing_ok=False)
    return after.st_size * (after.st_nlink == 1)


def _matches(work: Work, held: Path, status: os.stat_result) -> bool:
    pack, entry = work.survey.pack, work.survey.packed[held.name]
    assert pack
    return status.st_size == entry.raw_bytes and pack.matches(entry, read_frame_file(held, status))
