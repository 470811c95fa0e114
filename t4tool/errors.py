"""The errors that a caller can act on. A fault of the environment is a plain `OSError`.

A message is one line: the file, what is wrong with it, and the way forward.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, TypeVar

E = TypeVar("E", bound="CodedError")

# The causes that monitoring can tell apart. docs/monitoring.md explains each. None may change meaning.
Code = Literal[
    "damaged_pack", "damaged_frames", "newer_pack", "suspect_pack", "packs_disagree", "no_pack",
    "different_frames", "cut_frames", "unpacked_frames", "missing_frames", "incomplete_frames",
    "wrong_size", "wrong_width", "not_a_frame", "would_lose_frames", "link", "access_differs", "in_the_way",
    "bad_table", "bad_metainfo", "no_dataset", "refused",
    "locked", "too_young", "unproven_frames", "being_written", "in_use", "changed",
]  # fmt: skip


class CodedError(Exception):
    """An error with a `code` for its cause, and the names of all the `frames` that it concerns."""

    code: Code = "refused"
    others: Sequence["CodedError"] = ()  # what else was found, which the message does not mention

    def __init__(self, message: str, *, code: Code | None = None, frames: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.code, self.frames = code or self.code, sorted(frames)

    def adding(self: E, text: str) -> E:
        """Return this error, with `text` at the end of its message."""
        self.args = (f"{self} {text}",)
        return self


class DataError(CodedError, ValueError):
    """The data is damaged, inconsistent, or unsafe to change."""


class DamagedPackError(DataError):
    """A pack, or one frame of it, does not decode."""

    code = "damaged_pack"


class NewerPackError(DataError):
    """A pack has a format version that this release does not know."""

    code = "newer_pack"


class SuspectPackError(DataError):
    """A pack's frames were numbered by position, so a lookup by name would find the wrong one."""

    code = "suspect_pack"


class UnreadableFrameError(OSError, DataError):
    """A `DataError` met in the view, as the I/O error that programs expect of an unreadable file."""

    def __init__(self, number: int, message: str, path: str) -> None:
        OSError.__init__(self, number, message, path)


class BusyError(CodedError):
    """Someone else is at work on the data. Another try may succeed in `retry_after` seconds."""

    code = "locked"

    def __init__(
        self, message: str, retry_after: float = 0.0, *, code: Code | None = None, frames: Iterable[str] = ()
    ) -> None:
        super().__init__(message, code=code, frames=frames)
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
