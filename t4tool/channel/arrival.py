"""Whether loose frames have finished arriving, so that they may be packed and deleted.

A frame that is known to be unfinished is neither. One that its metainfo proves whole can be deleted
almost at once. Any other may belong to a copy that has stalled, so it stays for a day, unless the user
gives `min_age` and so says that copying is over. Age goes by ctime, since a copy can preserve mtime.
"""

import time
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache

from t4tool.channel.link_counts import changed_at_ns
from t4tool.channel.states import FrameStates
from t4tool.channel.survey import Survey
from t4tool.errors import BusyError, DataError, counted
from t4tool.pack.index import FRAME_SUFFIX
from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS
from t4tool.storage.writers import files_being_written

PROVEN_MIN_AGE = 10
UNPROVEN_MIN_AGE = 24 * 3600
_DRY_RUN_SCAN_SECONDS = 2


def require_age(survey: Survey, now: float, min_age: float) -> None:
    """Be busy while any loose frame is younger than `min_age` seconds."""
    if min_age and survey.loose:
        age, name = _youngest(survey, survey.loose, now)
        if age < min_age:
            raise BusyError(
                f"{survey.channel.folder / name}: changed {max(age, 0):.0f} s ago, within "
                f"--min-age {min_age:g}, so it may still be being written",
                retry_after=min_age - age,
                code="too_young",
                frames=[n for n in survey.loose if _youngest(survey, [n], now)[0] < min_age],
            )


def unfinished_frames(survey: Survey, width: int | None = None, *, dry_run: bool = False) -> set[str]:
    """Name the loose frames that are open for writing here, or shorter than their metainfo says."""
    unfinished = set(_open_for_writing(survey, dry_run))
    for name in survey.loose:
        with suppress(DataError):  # a broken table or metainfo file stops deleting, but not packing
            if survey.loose_size(name) < (_stated_bytes(survey, name, width) or 0):
                unfinished.add(name)
    return unfinished


def unfinished_error(survey: Survey, names: Collection[str], now: float, min_age: float | None) -> Exception:
    """Say why frames are unfinished. A short frame is busy while young, and then a broken copy."""
    folder, writers = survey.channel.folder, _open_for_writing(survey)
    age, name = _youngest(survey, names, now)
    others = f" (as are {counted(len(names) - 1, 'other frame')})" if len(names) > 1 else ""
    size, stated = survey.loose_size(name), _stated_bytes(survey, name) or 0
    if name in writers or size >= stated:
        writer = f"process {writers[name]}" if name in writers else "a process"
        return BusyError(
            f"{folder / name}: unfinished{others}, since {writer} has it open for writing",
            code="being_written",
            frames=names,
        )
    point = 4 * (survey.listing.stated_width() or _usual_width(survey))
    cause = (
        f"{folder / name}: incomplete{others}, with {size // point:,} of the {stated // point:,} points "
        "that its metainfo lists"
    )
    patience = UNPROVEN_MIN_AGE if min_age is None else min_age
    if age < patience:
        return BusyError(
            f"{cause}; let the copy finish, or copy the frame again",
            patience - age,
            code="being_written",
            frames=names,
        )
    return DataError(f"{cause}; copy the frame again", code="incomplete_frames", frames=names)


def require_whole(states: FrameStates, now: float, min_age: float | None) -> None:
    """Be busy while a frame that may be cut short is too young to delete."""
    survey = states.survey
    stated = {name: _stated_bytes(survey, name) for name in survey.loose}  # a broken metainfo is an error
    if min_age is not None:
        return
    unproven = [
        name
        for name, status in survey.loose.items()
        if now - changed_at_ns(status) / 1e9 < UNPROVEN_MIN_AGE
        and (stated[name] != status.st_size or states.looks_preallocated(name))
    ]
    if unproven:
        age, name = _youngest(survey, unproven, now)
        is_confirmed = stated[name] == survey.loose_size(name)
        doubt = "has a run of zeros" if is_confirmed else "has no metainfo that confirms its size"
        raise BusyError(
            f"{survey.channel.folder / name}: {doubt}, so its copy may have stalled, and the loose frames "
            "stay until it is a day old; if copying is over, say so with --min-age, such as --min-age 0",
            retry_after=UNPROVEN_MIN_AGE - age,
            code="unproven_frames",
            frames=unproven,
        )


@lru_cache(1)
def _writers_in(period: int) -> dict[int, int]:
    return files_being_written(FRAME_SUFFIX)


def _open_for_writing(survey: Survey, dry_run: bool = False) -> dict[str, int]:
    if not survey.loose:
        return {}
    # Looking at every process costs more than all else that a dry run does for a channel.
    writers = (
        _writers_in(int(time.monotonic() / _DRY_RUN_SCAN_SECONDS))
        if dry_run
        else files_being_written(FRAME_SUFFIX)
    )
    return {name: writers[status.st_ino] for name, status in survey.loose.items() if status.st_ino in writers}


def _stated_bytes(survey: Survey, name: str, width: int | None = None) -> int | None:
    return survey.listing.stated_bytes(name, width or _usual_width(survey))


def _usual_width(survey: Survey) -> int:
    return survey.pack.index.width if survey.pack and survey.packed else DEFAULT_NUM_PTS_FEATS


def _youngest(survey: Survey, names: Collection[str], now: float) -> tuple[float, str]:
    return min((now - changed_at_ns(survey.loose[name]) / 1e9, name) for name in names)
