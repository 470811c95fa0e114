"""What a run prints, as text or JSON, and its exit code."""

import errno
import json
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TextIO

from t4tool.errors import BusyError, CodedError, DataError, naming

EXIT_DATA, EXIT_ENVIRONMENT, EXIT_BUSY = 1, 3, 75

_FREE_SPACE = "free some space and run again"
_ADVICE = {
    errno.ENOSPC: _FREE_SPACE,
    errno.EDQUOT: _FREE_SPACE,
    errno.ENOMEM: "t4tool ran out of memory; lower -j or ask for more",
    errno.EAGAIN: "lower -j or raise the limit on processes or memory, and run again",
    errno.EFBIG: "raise the limit on file size and run again",
    errno.EACCES: "get access to it and its folder, or run as their owner",
    errno.EPERM: "get access to it and its folder, or run as their owner",
    errno.EROFS: "mount it for writing and run again",
    errno.EMFILE: "lower -j or raise `ulimit -n`",
    errno.EEXIST: "move it aside or choose another path",
    errno.ENOENT: "check the path",
    errno.ENOTDIR: "check the path",
    errno.EISDIR: "check the path",
    errno.ELOOP: "mend the link",
    errno.ENAMETOOLONG: "use a shorter name",
}
_CODES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "no_space"),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "no_permission"),
    **dict.fromkeys((errno.ENOMEM, errno.EAGAIN, errno.EMFILE, errno.ENFILE), "no_resources"),
}


def printable(text: str) -> str:
    """Escape what could control a terminal or start a new line, since names come from the dataset."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def size_text(n_bytes: float) -> str:
    for unit in "B", "kB", "MB", "GB", "TB":
        if n_bytes < 1000 or unit == "TB":
            break
        n_bytes /= 1000
    return f"{n_bytes:.{0 if unit == 'B' else 1}f} {unit}"


def describe(error: Exception, subject: object = None) -> str:
    """Give the file, the cause and the way forward. `subject` stands in if the error names no file."""
    if isinstance(error, DataError | BusyError):
        return str(error)
    if isinstance(error, OSError):
        subject = error.filename or subject
        advice = _ADVICE.get(error.errno or 0, "check the storage and run again")
        text = f"{error.strerror}; {advice}" if error.strerror else str(error)
    elif isinstance(error, MemoryError):
        text = "out of memory; lower -j or ask for more memory"
    else:
        text = f"unexpected {type(error).__name__}: {error}; please report this as a fault in t4tool"
    return f"{subject}: {text}" if subject else text


def failure_record(error: Exception, subject: object = None) -> dict[str, Any]:
    """Give an error as data: a stable code for its cause, all the frames that it concerns, and its text."""
    code, frames = "internal_error", []
    if isinstance(error, CodedError):
        code, frames = error.code, error.frames
    elif isinstance(error, OSError):
        code = _CODES.get(error.errno or 0, "io_error")
    elif isinstance(error, MemoryError):
        code = "no_resources"
    return {"code": code, "frames": frames, "message": describe(error, subject)}


def exit_code_for(error: Exception) -> int:
    if isinstance(error, BusyError):
        return EXIT_BUSY
    return EXIT_DATA if isinstance(error, DataError) else EXIT_ENVIRONMENT


class Console:
    """Results go to stdout, as lines of text or of JSON. Failures also go to stderr, always as text."""

    def __init__(self, *, as_json: bool, quiet: bool) -> None:
        self.as_json, self.quiet = as_json, quiet
        self.hide_progress: Callable[[], AbstractContextManager[object]] = nullcontext
        self._exit_codes: set[int] = set()

    @property
    def exit_code(self) -> int:
        return min(self._exit_codes, default=0)  # their order of precedence

    def set_exit_code(self, code: int) -> None:
        if code:
            self._exit_codes.add(code)

    def line(self, text: str) -> None:
        """Print a line of the text output."""
        if not self.as_json and not self.quiet:
            self._print(printable(text), sys.stdout)

    def record(self, record: dict[str, Any], *, is_failure: bool = False) -> None:
        """Print an object of the JSON output. With --quiet, only failures and the summary get through."""
        if self.as_json and (is_failure or not self.quiet or record["type"] == "summary"):
            self._print(json.dumps(record), sys.stdout)

    def failure(self, error: Exception, subject: object = None) -> str:
        """Print `error`, count it towards the exit code, and return its message for the JSON output."""
        message = describe(error, subject)
        if isinstance(error, BusyError):
            self.error_line(f"BUSY {message}; run again later")
        else:
            self.error_line(f"FAILED {message}")
        self.set_exit_code(exit_code_for(error))
        return message

    def error_line(self, text: str) -> None:
        self._print(printable(text), sys.stderr)

    def _print(self, text: str, stream: TextIO | None) -> None:
        if stream:  # None if it was closed at the start
            with self.hide_progress(), naming(stream.name):
                stream.write(f"{text}\n")
