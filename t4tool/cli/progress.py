"""The progress bar of a terminal."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm


class ProgressBar:
    """Counts frame bytes. Channels that have not started are taken to be like those that have."""

    def __init__(self, command: str) -> None:
        tqdm.monitor_interval = 0  # its thread could be woken by a signal in place of the main one
        tqdm.set_lock(threading.RLock())  # the default is a lock between processes, which needs /dev/shm
        self._lock = threading.Lock()
        self._bar = tqdm(
            desc=command,
            unit="B",
            unit_scale=True,
            leave=False,
            dynamic_ncols=True,
            miniters=1,
            file=sys.stderr,
        )
        self._expected_bytes = self._n_found = self._n_started = 0

    def found_channel(self) -> None:
        self._n_found += 1

    def started_channel(self) -> None:
        with self._lock:
            self._n_started += 1

    def expect(self, n_bytes: int) -> None:
        with self._lock:
            self._expected_bytes += n_bytes

    def advance(self, n_bytes: int) -> None:
        with self._lock:
            self._bar.total = self._expected_bytes * max(1, self._n_found / self._n_started)
            if self._n_found > 1:
                started = min(self._n_started, self._n_found)
                self._bar.set_postfix_str(f"channel {started:,} of {self._n_found:,}", refresh=False)
            self._bar.update(n_bytes)

    @contextmanager
    def hidden(self) -> Iterator[None]:
        with self._lock:
            self._bar.clear()
            yield
            self._bar.refresh()

    def close(self) -> None:
        self._bar.close()
