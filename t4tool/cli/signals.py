"""Stopping promptly and tidily on a signal."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from t4tool.workers import STOP_SIGNALS

_CLEAR_UP_SECONDS = 1.5
_AGAIN_SECONDS = 0.01


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def _interrupt(number: int, frame: object) -> None:
    for other in STOP_SIGNALS:
        # A second one must not cut the clearing up short. With SIG_IGN, Python complains if it has come.
        signal.signal(other, lambda number, frame: None)
    raise Interrupted(number)


def _interrupt_again(dropped: "sys.UnraisableHookArgs") -> None:
    """Send the signal again if its exception was raised in a finalizer, where Python drops it."""
    if isinstance(dropped.exc_value, Interrupted):
        number = dropped.exc_value.number
        signal.signal(number, _interrupt)
        threading.Timer(_AGAIN_SECONDS, signal.pthread_kill, (threading.get_ident(), number)).start()
    else:
        sys.__unraisablehook__(dropped)


@contextmanager
def ending_by_signal() -> Iterator[None]:
    """Have a stop signal unwind the main thread, clear this process's locks, and end it by that signal."""
    previous = {}
    previous_hook, sys.unraisablehook = sys.unraisablehook, _interrupt_again
    try:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                previous[number] = signal.signal(number, _interrupt)
        yield
    except (Interrupted, BrokenPipeError) as stop:
        _release_locks()
        fatal = stop.number if isinstance(stop, Interrupted) else signal.SIGPIPE
        signal.signal(fatal, signal.SIG_DFL)
        signal.raise_signal(fatal)
        os._exit(128 + fatal)  # process 1 of a container is deaf to its own signals
    finally:
        sys.unraisablehook = previous_hook
        for number, handler in previous.items():
            signal.signal(number, handler)


def restore_default_signals() -> None:
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


@atexit.register  # a run that fails to print ends with its threads at work
def _release_locks() -> None:
    if "t4tool.channel.lock" in sys.modules:
        from t4tool.channel.lock import release_all

        release_all(_CLEAR_UP_SECONDS)
