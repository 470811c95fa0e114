"""A pool of forked processes that ends with the run, however that ends."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from t4tool.cli.signals import ending_by_signal, restore_default_signals

T = TypeVar("T")
R = TypeVar("R")

_QUEUED_PER_PROCESS = 4
_STOP_SECONDS = 1.5


def map_in_processes(
    work: Callable[[T], R], items: Iterable[T], jobs: int
) -> Iterator[tuple[T, R | Exception]]:
    def new_pool() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start_child)

    pool = new_pool()
    pending: deque[tuple[T, Future[R]]] = deque()
    try:
        for item in items:
            try:
                pending.append((item, pool.submit(_call, work, item)))
            except BrokenProcessPool:
                pool.shutdown()
                pool = new_pool()
                pending.append((item, pool.submit(_call, work, item)))
            while pending and (pending[0][1].done() or len(pending) >= _QUEUED_PER_PROCESS * jobs):
                yield _outcome(*pending.popleft())
        while pending:
            yield _outcome(*pending.popleft())
        pool.shutdown()
    finally:
        children = multiprocessing.active_children()
        for child in children:
            child.terminate()
        for child in children:
            child.join(_STOP_SECONDS)


def _outcome(item: T, future: Future[R]) -> tuple[T, R | Exception]:
    try:
        return item, future.result()
    except BrokenProcessPool:
        return item, OSError(
            "a worker process was killed, perhaps for want of memory; run again with a lower -j"
        )
    except Exception as error:
        return item, error


def _start_child() -> None:
    restore_default_signals()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _call(work: Callable[[T], R], item: T) -> R:
    with ending_by_signal():
        return work(item)
