"""Deleting loose frames, each only after the pack on the storage was seen to hold its very bytes."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from t4tool.channel.arrival import (
    PROVEN_MIN_AGE,
    require_age,
    require_whole,
    unfinished_error,
    unfinished_frames,
)
from t4tool.channel.guards import require_deletable
from t4tool.channel.link_counts import remember_before_unlinking
from t4tool.channel.merging import merge_pair
from t4tool.channel.permissions import take_over_access
from t4tool.channel.states import FrameStates, State
from t4tool.channel.survey import Survey, changed
from t4tool.channel.width import corrected_width, width_conflict
from t4tool.channel.work import Result, Work, vanishing_is_busy, working_on
from t4tool.dataset.channel import Channel
from t4tool.dataset.keep_file import find_keep_file
from t4tool.errors import BusyError, DataError
from t4tool.pack.file import PackFile
from t4tool.storage.moving import move, remove_if_empty, require_writable, unlink
from t4tool.storage.probing import is_link
from t4tool.storage.reading import fresh_status, signature
from t4tool.storage.writing import sync_existing
from t4tool.workers import Workers


def has_deletable(survey: Survey) -> bool:
    """Tell whether there are loose frames, or the folder that a killed deletion left."""
    is_left_over = survey.has_empty_folder and survey.pack and not is_link(survey.channel.folder)
    return bool(survey.loose or is_left_over)


def kept_loose(keep_file: Path) -> Result:
    return Result("skip", detail=f"kept loose by {keep_file}", kept_by=keep_file)


def delete_channel(
    channel: Channel, workers: Workers, *, min_age: float | None = None, dry_run: bool = False
) -> Iterator[Result]:
    def has_work(survey: Survey) -> object:
        return survey.pack and has_deletable(survey) and not survey.keep_file

    with (
        advising_on_a_full_disk(channel, workers, min_age),
        working_on(channel, workers, has_work, dry_run=dry_run) as work,
    ):
        if not has_deletable(work.survey):
            yield Result("skip", detail="no loose frames")
        elif work.survey.keep_file:
            yield kept_loose(work.survey.keep_file)
        elif not work.survey.pack:
            raise DataError(
                f"{channel.folder}: has no pack, so nothing was deleted; run `t4tool pack` first",
                code="no_pack",
            )
        elif (yield from merge_pair(work)):
            yield delete_loose(work, min_age)


def delete_loose(work: Work, min_age: float | None, planned: FrameStates | None = None) -> Result:
    """Delete all the surveyed loose frames or none.

    Pass `planned` if the states are known, and all frames match the pack or would after packing.
    """
    survey = work.survey
    if survey.loose:
        try:
            _require_safe_to_delete(work, min_age, planned)
            if work.lock:
                take_over_access(survey)
        except DataError as error:
            raise error.adding("(nothing was deleted)") from None
    if work.lock and (keep_file := find_keep_file(work.channel)):  # made during the comparison
        return kept_loose(keep_file)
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


def _require_safe_to_delete(work: Work, min_age: float | None, planned: FrameStates | None = None) -> None:
    survey, states = work.survey, planned
    require_age(survey, work.now(), PROVEN_MIN_AGE if min_age is None else min_age)
    require_deletable(work)
    require_writable(work.channel.folder)
    if not states:
        states = FrameStates(survey, work.workers, decode_all=True, unfinished=unfinished_frames(survey))
        states.require_agreement(also=(State.ONLY_LOOSE, State.GROWN))
        if unfinished := states.named(State.UNFINISHED):
            raise unfinished_error(survey, unfinished, work.now(), min_age)
        states.require_none(State.ONLY_LOOSE, State.GROWN)
    would_be_rebuilt = planned and not work.lock and corrected_width(survey)
    if not would_be_rebuilt and (error := width_conflict(survey)):
        raise error
    require_whole(states, work.now(), min_age)


@contextmanager
def advising_on_a_full_disk(channel: Channel, workers: Workers, min_age: float | None) -> Iterator[None]:
    """The lock needs a little room. If there is none, say which frames the user can safely remove."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        with (
            suppress(OSError, DataError, BusyError),
            closing(Work(partial(Survey, channel), workers)) as work,
        ):
            if work.survey.pack and work.survey.loose and not work.survey.keep_file:
                _require_safe_to_delete(work, min_age)
                for pack in work.survey.files:
                    sync_existing(pack.file)
                largest = max(work.survey.loose, key=work.survey.loose_size)
                error.strerror = (
                    f"{error.strerror} (each *.pcd.bin file in {channel.folder} was just compared with the "
                    f"pack, and is safe to remove by hand, such as {largest})"
                )
        raise


def freeable_bytes(survey: Survey) -> int:
    """Return the size of the loose files that have no hard link outside the channel."""
    names_of_inode: dict[int, int] = {}
    total = 0
    for status in survey.loose.values():
        names_of_inode[status.st_ino] = names = names_of_inode.get(status.st_ino, 0) + 1
        total += status.st_size * (names == status.st_nlink)
    return total


def _delete_frames(work: Work) -> int:
    """Return the bytes freed. An error on the way says how far this got."""
    survey, pack, freed = work.survey, work.pack, []
    assert pack
    sync_existing(pack.file)
    try:
        with vanishing_is_busy():
            for name in survey.loose:
                freed.append(_delete_frame(work, pack, name))
    except (OSError, BusyError) as error:
        if freed:
            progress = (
                f"({len(freed):,} of {len(survey.loose):,} frames were deleted, and are safe in the pack)"
            )
            if isinstance(error, BusyError):
                raise error.adding(progress) from None
            error.strerror = f"{error.strerror} {progress}"
        raise
    return sum(freed)


def _delete_frame(work: Work, pack: PackFile, name: str) -> int:
    """Delete one frame and return the bytes freed. On any error, releasing the lock puts it back."""
    assert work.lock
    path, held = work.channel.folder / name, work.lock.place_for(name)
    compared, before = work.survey.loose[name], fresh_status(path)
    if before.st_size != compared.st_size:  # in the lock, a frame that has grown would be hidden from readers
        raise changed(path)
    remember_before_unlinking(before)
    move(path, held)
    if not stat.S_ISREG(os.lstat(held).st_mode):
        raise changed(path)
    after = fresh_status(held)
    is_unchanged = signature(before) == signature(compared) and signature(after)[:3] == signature(before)[:3]
    if not is_unchanged and not _matches(work.survey, pack, held, after):
        raise changed(path)
    if signature(fresh_status(pack.path))[:3] != signature(pack.status)[:3]:  # t4-devkit knows no lock
        raise changed(pack.path)
    unlink(held, missing_ok=False)
    return after.st_size * (after.st_nlink == 1)


def _matches(survey: Survey, pack: PackFile, held: Path, status: os.stat_result) -> bool:
    entry = survey.packed[held.name]
    return status.st_size == entry.raw_bytes and pack.matches(entry, survey.read_file(held, status))
