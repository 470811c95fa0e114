"""The frame around every command that may write: survey, lock if there is work, survey again."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Literal, NamedTuple

from t4tool.channel.lock import Lock, is_locked, require_no_live_holder
from t4tool.channel.survey import PackOpener, Survey, changed, open_pack_file
from t4tool.dataset.channel import Channel
from t4tool.dataset.frames import Rows, read_rows
from t4tool.errors import BusyError
from t4tool.pack.file import PackFile
from t4tool.storage.moving import require_writable
from t4tool.storage.probing import is_folder
from t4tool.storage.reading import VANISHED, fresh_status, signature
from t4tool.workers import Workers


class Result(NamedTuple):
    """What one step did to a channel, or would do in a dry run."""

    status: Literal["packed", "repacked", "unpacked", "verified", "deleted", "skip"]
    frames: int = 0
    raw_bytes: int = 0
    packed_bytes: int = 0
    freed_bytes: int = 0
    detail: str = ""
    notes: Sequence[str] = ()


class Work:
    """A surveyed channel. It can be changed only if `lock` is held, which it never is in a dry run."""

    def __init__(self, survey: Survey, workers: Workers, lock: Lock | None = None) -> None:
        self.survey = survey
        self.channel = survey.channel
        self.workers = workers
        self.lock = lock

    @cached_property
    def rows(self) -> Rows:
        return read_rows(self.channel)

    def on(self, survey: Survey) -> "Work":
        """The same work, with another survey of the channel."""
        return Work(survey, self.workers, self.lock)

    def now(self) -> float:
        return self.lock.now() if self.lock else time.time()

    def require_age(self, min_age: float) -> None:
        """Be busy while a frame is young. That goes by ctime, since a copy can preserve mtime."""
        loose = self.survey.loose
        if min_age and loose:
            youngest = max(loose, key=lambda name: loose[name].st_ctime)
            age = self.now() - loose[youngest].st_ctime
            if age < min_age:
                raise BusyError(
                    f"{self.channel.folder / youngest}: changed {max(age, 0):.0f} s ago, within "
                    f"--min-age {min_age:g}, so it may still be being written",
                    retry_after=min_age - age,
                )


def require_in_place(packs: Iterable[PackFile]) -> None:
    """Be busy if a pack was replaced since it was opened, as by t4-devkit's t4pack, which knows no lock."""
    for pack in packs:
        if signature(fresh_status(pack.path))[:3] != signature(pack.status)[:3]:
            raise changed(pack.path)


@contextmanager
def working_on(
    channel: Channel,
    workers: Workers,
    has_work: Callable[[Survey], object],
    *,
    dry_run: bool,
    open_pack: PackOpener | None = open_pack_file,
) -> Iterator[Work]:
    """Survey `channel`, under its lock if `has_work` says so or a lock has to be cleared."""
    with vanishing_is_busy():
        if not is_locked(channel):
            with Survey(channel, open_pack) as survey:
                if not has_work(survey):
                    yield Work(survey, workers)
                    return
        if dry_run:  # in which `unpack --out` has not made the folders above the channel
            require_writable(next(filter(is_folder, channel.folder.parents)))
            require_no_live_holder(channel)
            with Survey(channel, open_pack) as survey:
                yield Work(survey, workers)
        else:
            require_writable(channel.folder.parent)
            with Lock(channel) as lock, Survey(channel, open_pack) as survey:
                yield Work(survey, workers, lock)


@contextmanager
def vanishing_is_busy() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in VANISHED:
            raise changed(error.filename) from None
        raise
