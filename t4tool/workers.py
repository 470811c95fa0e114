"""One bounded pool of threads for a run.

A thread that waits for frames works on them itself. So channels and their frames can share the pool
without deadlock, and it stays busy on one large channel as on many small ones.
"""

import errno
import math
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP

_BATCH_BYTES = 1 << 20  # handing over less costs more than it gains
# Items this quick are nearly all Python, so more threads would only take turns at its global lock. Whether
# small items are that quick has to be tried, since on slow storage threads overlap their waiting.
_QUICK_ITEM_SECONDS, _SMALL_ITEMS_PER_BATCH = 100e-6, 64
_TASKS_PER_THREAD = 3
_WALKING_JOBS = 8


def default_jobs() -> int:
    """Return how many cores to use: the least of CPU affinity, cgroup quota and Slurm's allowance."""
    limits = [len(os.sched_getaffinity(0)), *_cgroup_limits()]
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_CPUS_PER_TASK"]))
    return min(limit for limit in limits if limit > 0)


def _cgroup_limits() -> Iterator[int]:
    try:
        lines = os.fsdecode(Path("/proc/self/cgroup").read_bytes()).splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers:
            mount, files = "/sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = "/sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        for ancestor in Path(group), *Path(group).parents:
            with suppress(OSError, ValueError):  # no such file, or "max"
                text = " ".join(Path(f"{mount}{ancestor}", file).read_text() for file in files)
                quota, period = map(int, text.split())
                yield math.ceil(quota / period)


def start_thread(call: Callable[[], object]) -> None:
    try:
        threading.Thread(target=call, daemon=True).start()
    except RuntimeError:
        raise OSError(errno.EAGAIN, "cannot start a thread") from None


class Progress(Protocol):
    def expect(self, n_bytes: int) -> None: ...

    def advance(self, n_bytes: int) -> None: ...


class Task(Generic[R]):
    """A call that is made once, by the first thread to attempt it."""

    def __init__(self, call: Callable[[], R]) -> None:
        self._call = call
        self._claim = threading.Lock()
        self._running = threading.Lock()
        self._running.acquire()
        self._outcome: list[R | BaseException] = []

    @property
    def is_done(self) -> bool:
        return bool(self._outcome)

    def attempt(self) -> None:
        if self._claim.acquire(blocking=False):
            try:
                self._outcome.append(self._call())
            except BaseException as error:
                self._outcome.append(error)
                if not isinstance(error, Exception):
                    raise
            finally:
                self._running.release()

    def cancel(self) -> None:
        """Make sure that the call is not running and never will."""
        if not self._claim.acquire(blocking=False):
            self._running.acquire()

    def result(self) -> R:
        """Wait for the result and hand it over; the queue may hold on to the task for a while."""
        self._running.acquire()
        outcome = self._outcome.pop()
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome


class Workers:
    """Threads, of which `jobs` work on frames at a time. With `caller_works`, its maker is one of them."""

    def __init__(self, jobs: int, progress: Progress | None = None, *, caller_works: bool = False) -> None:
        self.jobs = jobs
        self._progress = progress
        self._queue: SimpleQueue[Task[Any] | None] = SimpleQueue()
        self._feeding: set[int] = set()
        self._cores = threading.Semaphore(jobs)
        self._starting = threading.Lock()
        self._n_threads = 0
        self._n_helpers = jobs - caller_works

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *error: object) -> None:
        for _ in range(self._n_threads):
            self._queue.put(None)

    def _serve(self) -> None:
        # Only the main thread acts on these, so it has to be the one that they wake.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        while task := self._queue.get():
            task.attempt()

    def submit(self, call: Callable[[], R]) -> Task[R]:
        """Start a call that may `feed`. Such calls also wait for the storage, so more than `jobs` can run."""
        return self._submit(call, 2 * self.jobs if self.jobs > 1 else 1)

    def _submit(self, call: Callable[[], R], max_threads: int) -> Task[R]:
        task = Task(call)
        with self._starting:
            if self._n_threads < max_threads:
                start_thread(self._serve)
                self._n_threads += 1
        self._queue.put(task)
        return task

    def map(self, work: Callable[[T], R], items: Iterable[T], size_of: Callable[[T], int]) -> list[R]:
        results: list[R] = []
        self.feed(work, items, size_of, lambda item, result: results.append(result))
        return results

    def feed(
        self,
        work: Callable[[T], R],
        items: Iterable[T],
        size_of: Callable[[T], int],
        consume: Callable[[T, R], None],
    ) -> None:
        """Do `work` on each item in parallel, and `consume` the results in order on this thread.

        Only a few results per thread exist at a time. Nothing is still running when this ends.
        """

        def work_on(batch: list[T]) -> list[tuple[T, R]]:
            with self._cores:
                return [(item, work(item)) for item in batch]

        def deliver(results: list[tuple[T, R]]) -> None:
            for item, result in results:
                consume(item, result)
            if self._progress:
                self._progress.advance(sum(size_of(item) for item, _ in results))

        if self._progress:
            items = list(items)
            self._progress.expect(sum(map(size_of, items)))
        pending: deque[Task[list[tuple[T, R]]]] = deque()
        self._feeding.add(threading.get_ident())
        are_quick = True
        try:
            for batch, is_last in _batches(items, size_of):
                are_quick = are_quick and len(batch) >= _SMALL_ITEMS_PER_BATCH
                if self.jobs == 1 or are_quick or (is_last and not pending):
                    deadline = time.perf_counter() + len(batch) * _QUICK_ITEM_SECONDS
                    deliver(work_on(batch))
                    are_quick = are_quick and time.perf_counter() < deadline
                    continue
                pending.append(self._submit(partial(work_on, batch), self._n_helpers))
                while len(pending) >= max(2, _TASKS_PER_THREAD * self.jobs // len(self._feeding)):
                    deliver(_next_result(pending))
            while pending:
                deliver(_next_result(pending))
        finally:
            self._feeding.discard(threading.get_ident())
            for task in pending:
                task.cancel()


def walk(look: Callable[[T], tuple[R, Iterable[T]]], top: T, *, ahead: bool) -> Iterator[R]:
    """Yield what `look` finds at `top` and then, depth first, at each place below that it names.

    With `ahead`, threads look at many places at once, so that their waiting overlaps. The order stays.
    """

    def plan(place: T) -> Task[Any]:
        def call() -> tuple[R, list[Task[Any]]]:
            found, below = look(place)
            return found, list(map(plan, below))

        return workers.submit(call) if ahead and place is not top else Task(call)

    with Workers(_WALKING_JOBS) as workers:
        stack = [plan(top)]
        while stack:
            (task := stack.pop()).attempt()
            found, below = task.result()
            stack += reversed(below)
            yield found


def _next_result(pending: deque[Task[R]]) -> R:
    for task in pending:
        if pending[0].is_done:
            break
        task.attempt()
    return pending.popleft().result()


def _batches(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[tuple[list[T], bool]]:
    """Group small items, and say which group is the last."""
    batch: list[T] = []
    n_bytes = 0
    for item in items:
        if n_bytes >= _BATCH_BYTES:
            yield batch, False
            batch, n_bytes = [], 0
        batch.append(item)
        n_bytes += size_of(item)
    yield batch, True
