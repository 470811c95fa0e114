"""The errors that a caller can act on. A fault of the environment is a plain `OSError`.

A message is one line: the file, what is wrong with it, and the way forward.
"""

from collections.abc import Collection


class DataError(ValueError):
    """The data is damaged, inconsistent, or unsafe to change."""


class DamagedPackError(DataError):
    """A pack, or one frame of it, does not decode."""


class NewerPackError(DataError):
    """A pack has a format version that this release does not know."""


class SuspectPackError(DataError):
    """A pack's frames were numbered by position, so a lookup by name would find the wrong one."""


class BusyError(Exception):
    """Someone else is at work on the data. Another try may succeed in `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class naming:
    """Context that adds `path` to an `OSError` from a call on a descriptor, which names no file."""

    def __init__(self, path: object) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError) and not isinstance(error.filename, str):
            error.filename = str(self._path)


def some(names: Collection[str], shown: int = 3) -> str:
    """List the first few of `names` for a message."""
    listed = ", ".join(sorted(names)[:shown])
    return f"{listed} and {len(names) - shown:,} more" if len(names) > shown else listed


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
