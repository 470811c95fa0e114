"""Running an operation over every channel that the paths lead to, and over the busy ones again."""

import argparse
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from t4tool.cli.datasets import Search, identity_record
from t4tool.cli.output import Console
from t4tool.dataset.channel import Channel
from t4tool.dataset.search import Dataset, Problem
from t4tool.dataset.unpackable import unpackable_channels
from t4tool.errors import BusyError, DataError, counted
from t4tool.storage.probing import is_folder, is_link, target_of
from t4tool.workers import Task, Workers, default_jobs

if TYPE_CHECKING:
    from t4tool.cli.progress import ProgressBar

R = TypeVar("R")
T = TypeVar("T")
Operation = Callable[[Dataset, Channel, Workers], Iterable[R | Exception]]

_LEAVE_1_0_ALONE = "pack", "delete", "repack"
_QUEUED_PER_THREAD = 4
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 5


class Outcome(Generic[R]):
    """All that an operation yielded or raised for one channel."""

    def __init__(self, dataset: Dataset, channel: Channel) -> None:
        self.dataset, self.channel = dataset, channel
        self.results: list[R] = []  # of all attempts
        self.errors: list[Exception] = []  # of the last
        self.retry_at = math.inf  # unless it is busy

    def record(self) -> dict[str, Any]:
        folder = self.channel.folder
        return {
            "type": "channel",
            **identity_record(self.dataset),
            "path": str(folder),
            "channel": folder.name,
        }


class ChannelRun:
    def __init__(self, args: argparse.Namespace, *, names_unpackable: bool = False) -> None:
        self.args = args
        self._names_unpackable = names_unpackable
        self._n_unpackable = 0
        self.console = Console(as_json=args.json, quiet=args.quiet)
        self.search = Search(args, self.console, channels=True)
        self._bar: ProgressBar | None = None

    def each(self, operation: Operation[R], report: Callable[[Outcome[R]], None]) -> None:
        """Do `operation` on the pool's threads, and `report` each channel once, on this one."""
        if sys.stderr and sys.stderr.isatty() and not self.args.quiet:
            from t4tool.cli.progress import ProgressBar

            self._bar = ProgressBar(self.args.command)
            self.console.hide_progress = self._bar.hidden
        try:
            with Workers(self.args.jobs or default_jobs(), self._bar) as workers:
                self._attempt_all(partial(self._attempt, operation, workers), workers, report)
        finally:
            if self._bar:
                self._bar.close()

    def channels_of(self, dataset: Dataset) -> list[Channel]:
        return dataset.channels()

    def _channels_of_1_0(self, dataset: Dataset) -> list[Channel]:
        """Return the channels that are packed, or may have lost their pack. A linked export has none."""
        data = dataset.root / "data"
        if self.args.command in _LEAVE_1_0_ALONE or not is_folder(data):
            return []
        if is_link(data) and is_folder(Path(target_of(data)).parent / "annotation"):
            return []  # they are the source's, and would be handled twice in a tree
        return [c for c in self.channels_of(dataset) if c.leads_to_pack() or not c.loose_names()]

    def summary_clauses(self) -> list[str]:
        """What a text summary has to add about all that is not a channel's outcome."""
        unpackable = f"{counted(self._n_unpackable, 'LiDAR channel')} cannot be packed"
        return [unpackable] * bool(self._n_unpackable) + self.search.summary_clauses()

    def summary_record(self) -> dict[str, Any]:
        unpackable = {"unpackable_channels": self._n_unpackable} if self._names_unpackable else {}
        return {**self.search.summary_record(), **unpackable}

    def _attempt_all(
        self,
        attempt: Callable[[Outcome[R]], Outcome[R]],
        workers: Workers,
        report: Callable[[Outcome[R]], None],
    ) -> None:
        wait, busy = getattr(self.args, "wait", 0), []
        found: Iterator[Outcome[R]] = self._find()
        for outcome in in_order(attempt, found, workers):
            if wait and outcome.retry_at < math.inf:
                busy.append(outcome)
            else:
                report(outcome)

        deadline, pause = time.monotonic() + wait, _FIRST_PAUSE_SECONDS
        for outcome in busy:
            if outcome.retry_at < deadline:
                self.console.line(f"WAITING {outcome.errors[0]}")
        while busy:
            for outcome in busy:
                if outcome.retry_at >= deadline:
                    report(outcome)
            if busy := [outcome for outcome in busy if outcome.retry_at < deadline]:
                soonest = max(min(outcome.retry_at for outcome in busy), time.monotonic() + pause)
                time.sleep(max(0, min(soonest, deadline) - time.monotonic()))
                pause, now = min(2 * pause, _LONGEST_PAUSE_SECONDS), time.monotonic()
                due = (outcome for outcome in busy if outcome.retry_at <= now)
                for _ in in_order(attempt, due, workers):
                    pass

    def _attempt(self, operation: Operation[R], workers: Workers, outcome: Outcome[R]) -> Outcome[R]:
        if self._bar:
            self._bar.started_channel()
        outcome.errors, outcome.retry_at = [], math.inf
        try:
            for item in operation(outcome.dataset, outcome.channel, workers):
                if isinstance(item, Exception):
                    outcome.errors.append(item)
                else:
                    outcome.results.append(item)
        except Exception as error:
            error.__context__ = None  # tracebacks would keep the channel's survey alive
            outcome.errors.append(error.with_traceback(None))
            if isinstance(error, BusyError):
                outcome.retry_at = time.monotonic() + error.retry_after
        return outcome

    def _find(self) -> Iterator[Outcome[R]]:
        for dataset in self.search:
            try:
                channels = (
                    self._channels_of_1_0(dataset) if dataset.has_manifest else self.channels_of(dataset)
                )
            except (OSError, DataError) as error:
                self.search.report(Problem(dataset.root, error))
                continue
            if dataset.has_manifest and not channels:
                detail = "a T4 1.0 dataset, whose manifest lists each file"
                if self.args.command not in _LEAVE_1_0_ALONE:
                    detail = "a T4 1.0 dataset with no packs of its own"
                self.console.line(f"SKIP {dataset.root}: {detail}")
                self.console.record(
                    {"type": "path", **identity_record(dataset), "status": "skip", "detail": detail}
                )
                continue
            if not self._name_unpackable(dataset, channels) and not channels:
                self.console.line(f"SKIP {dataset.root}: no *.pcd.bin frames and no pack in data/")
            for channel in channels:
                if self._bar:
                    self._bar.found_channel()
                yield Outcome(dataset, channel)

    def _name_unpackable(self, dataset: Dataset, channels: list[Channel]) -> bool:
        """Report the dataset's LiDAR channels in other formats, and tell whether there are any."""
        if not self._names_unpackable or dataset.named_channel:
            return False
        before = self._n_unpackable
        with suppress(OSError):  # a folder that cannot be listed is among `channels`, and fails there
            for folder, suffix, n_files in unpackable_channels(dataset.root, channels):
                self._n_unpackable += 1
                files = counted(n_files, f"*{suffix} file") if suffix else "files or folders with no suffix"
                detail = f"a LiDAR channel of {files}; only *.pcd.bin frames can be packed"
                self.console.line(f"SKIP {folder}: {detail}")
                place = {**identity_record(dataset), "path": str(folder), "channel": folder.name}
                self.console.record(
                    {"type": "path", **place, "status": "skip", "code": "unpackable", "detail": detail}
                )
        return self._n_unpackable > before


def in_order(work: Callable[[T], R], items: Iterator[T], workers: Workers) -> Iterator[R]:
    """Do `work` on the items in the pool, and yield the results in order. While waiting, find more items."""
    backlog: deque[T] = deque()
    running: deque[Task[R]] = deque()
    is_searching = True
    while is_searching or backlog or running:
        if backlog and len(running) < _QUEUED_PER_THREAD * workers.jobs:
            running.append(workers.submit(partial(work, backlog.popleft())))
        elif running and (running[0].is_done or not is_searching):
            yield running.popleft().result()
        elif (item := next(items, None)) is not None:
            backlog.append(item)
        else:
            is_searching = False
