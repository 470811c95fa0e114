"""The steps around every command that may write: survey, lock if there is work, survey again."""

import errno
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from t4tool.channel.estimating import Forecast
from t4tool.channel.lock import Lock, is_locked, require_no_live_holder
from t4tool.channel.survey import Survey, changed, open_from_cache, open_from_storage
from t4tool.dataset.channel import Channel
from t4tool.dataset.opening import PackOpener
from t4tool.errors import BusyError
from t4tool.pack.file import PackFile
from t4tool.storage.moving import require_writable
from t4tool.storage.probing import is_folder
from t4tool.storage.reading import VANISHED
from t4tool.workers import Workers


class Result(NamedTuple):
    """What one step did to a channel, or would do in a dry run."""

    status: Literal["packed", "repacked", "repaired", "unpacked", "verified", "deleted", "skip"]
    frames: int = 0
    raw_bytes: int = 0
    packed_bytes: int = 0
    freed_bytes: int = 0
    detail: str = ""
    notes: Sequence[str] = ()
    replaced_bytes: int = 0  # the size of the packs that a new one takes the place of
    forecast: Forecast | None = None  # in a dry run, this stands in for `packed_bytes`
    kept_by: Path | None = None  # the file that stopped a deletion


class Work:
    """A surveyed channel. It can be changed only if `lock` is held, which it never is in a dry run."""

    def __init__(self, take_survey: Callable[[], Survey], workers: Workers, lock: Lock | None = None) -> None:
        self._take_survey = take_survey
        self.survey = take_survey()
        self.channel = self.survey.channel
        self.workers = workers
        self.lock = lock

    def close(self) -> None:
        self.survey.close()

    @property
    def pack(self) -> PackFile | None:
        """The channel's one pack. A pair has to be merged first."""
        assert len(self.survey.files) <= 1
        return next(iter(self.survey.files), None)

    def survey_again(self) -> None:
        self.survey.close()
        self.survey = self._take_survey()

    def now(self) -> float:
        return self.lock.now() if self.lock else time.time()


@contextmanager
def working_on(
    channel: Channel,
    workers: Workers,
    has_work: Callable[[Survey], object],
    *,
    dry_run: bool,
    open_pack: PackOpener | None = open_from_storage,
) -> Iterator[Work]:
    """Survey `channel`, under its lock if `has_work` says so or a lock has to be cleared."""
    take_survey = partial(Survey, channel, open_pack)
    # Most channels of a tree are packed and idle. A cached index is good enough to see that.
    first_look = partial(
        take_survey, open_if_all_packed=open_from_cache if open_pack is open_from_storage else None
    )
    with vanishing_is_busy():
        if not is_locked(channel):
            with closing(Work(first_look, workers)) as work:
                if not has_work(work.survey):
                    yield work
                    return
                if dry_run and work.survey.loose:  # then a second survey would be no fresher
                    require_writable(channel.folder.parent)
                    yield work
                    return
        if dry_run:  # in which `unpack --out` has not made the folders above the channel
            require_writable(next(filter(is_folder, channel.folder.parents)))
            require_no_live_holder(channel)
            with closing(Work(take_survey, workers)) as work:
                yield work
        else:
            require_writable(channel.folder.parent)
            with Lock(channel) as lock, closing(Work(take_survey, workers, lock)) as work:
                yield work


@contextmanager
def vanishing_is_busy() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in VANISHED:
            raise changed(error.filename) from None
        if error.errno == errno.EBUSY:  # SMB, if the other program did not allow sharing
            raise BusyError(f"{error.filename}: another program has it open", code="in_use") from None
        raise
