"""The errors that a caller can act on. A fault of the environment is a plain `OSError`.

A message is one line: the file, what is wrong with it, and the way forward.
"""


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
