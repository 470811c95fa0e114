"""`open` and `os.open`."""

from __future__ import annotations

import errno
import io
import os
import posix
import stat

from ..tree import FRAME_SUFFIX, link_chain
from . import callers, descriptors, paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..tree import Attributes

real_open: Any = io.open
_real_os_open = os.open
_WRITING = os.O_WRONLY | os.O_RDWR


def open_file(
    _: object,
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Any = None,
) -> Any:
    if mode != "rb" and opener is None and isinstance(mode, str) and ("a" in mode or "x" in mode):
        _before_creating(file, os.O_EXCL if "x" in mode else 0, None)
    try:
        return real_open(file, mode, buffering, encoding, errors, newline, closefd, opener)
    except OSError as error:
        # An opener has been through `os.open`, and so has seen the view.
        if opener or not _view_can_help(error.errno, file, "r" not in mode, None):
            raise
    if mode == "rb" and buffering == -1:
        answer = paths.tree.read(paths.absolute(file))
        if answer:
            return io.BufferedReader(OpenFrame(os.fspath(file), *answer[1:]))

    def open_in_view(path: Any, flags: int) -> int:
        if paths.tree.is_channel(paths.absolute(path)):
            raise paths.failure(errno.EISDIR, path)
        return _open_absent(path, flags, 0o666, None)

    return real_open(file, mode, buffering, encoding, errors, newline, closefd, open_in_view)


def open_descriptor(_: object, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
    if flags & os.O_CREAT and not flags & os.O_TRUNC:
        _before_creating(path, flags, dir_fd)
    try:
        return _real_os_open(path, flags, mode, dir_fd=dir_fd)
    except OSError as error:
        if not _view_can_help(error.errno, path, bool(flags & os.O_CREAT), dir_fd):
            raise
    return _open_absent(path, flags, mode, dir_fd)


def _view_can_help(code: int | None, path: Any, creates: bool, dir_fd: int | None) -> bool:
    if paths.in_view(code, path, dir_fd):
        return True
    if not (creates and paths.means_absence(code, dir_fd) and paths.is_path(path)) or callers.is_t4tool():
        return False
    return paths.tree.is_channel(os.path.dirname(paths.absolute(path, dir_fd)))


def _open_absent(given: Any, flags: int, mode: int, dir_fd: int | None) -> int:
    path = paths.absolute(given, dir_fd)
    if flags & os.O_CREAT:
        _make_folder_for(path)
    elif flags & _WRITING:
        _make_loose(path)
    else:
        answer = paths.tree.read(path)
        if answer and flags & os.O_DIRECTORY:
            raise paths.failure(errno.ENOTDIR, given)
        if answer:
            return descriptors.holding(*answer[1:])
        answer = paths.tree.describe(path)
        if answer and stat.S_ISDIR(answer[1][0]) and not posix.access(path, os.F_OK):
            return descriptors.holding(answer[1], os.fsencode(path))
    descriptor: int = paths.again(given, _real_os_open, path, flags, mode)
    return descriptor


def _before_creating(path: Any, flags: int, dir_fd: int | None) -> None:
    """An empty new file would hide the packed frame that the caller means to keep or to append to."""
    if isinstance(path, int):
        return
    if not os.fsdecode(path).endswith(FRAME_SUFFIX) and (
        flags & os.O_EXCL or not posix.access(path, os.F_OK, dir_fd=dir_fd, follow_symlinks=False)
    ):
        return  # neither a frame nor a link that might be followed to one
    if posix.access(path, os.F_OK, dir_fd=dir_fd) or callers.is_t4tool():
        return
    if not flags & os.O_EXCL:
        _make_loose(paths.absolute(path, dir_fd))
    elif paths.tree.describe(paths.absolute(path, dir_fd)):
        raise paths.failure(errno.EEXIST, path)


def _make_loose(path: str) -> None:
    """Changes go to a loose copy of the frame, which then wins over the pack."""
    answer = paths.tree.describe(path)
    if answer and stat.S_ISREG(answer[1][0]):
        if not posix.access(answer[0], os.W_OK):
            advice = "It is packed, and you may not write to its pack; open it for reading only"
            raise OSError(errno.EACCES, advice, path)
        _make_folder_for(path)
        paths.tree.unpack(path)


def _make_folder_for(path: str) -> None:
    paths.tree.make_folder(os.path.dirname(link_chain(path)[-1]))


class OpenFrame(io.FileIO):
    """An open packed frame. Most callers read it whole, and need not wait for its file to be filled."""

    content: bytes | None = None  # until the file is filled

    def __init__(self, name: Any, attributes: Attributes, content: bytes) -> None:
        super().__init__(name, opener=lambda *unused: descriptors.unfilled(attributes, len(content)))
        self.content = content

    def readall(self) -> bytes:
        content = self.content
        if content is None or self.tell():
            self.fileno()
            return super().readall()
        self.seek(len(content))
        return content

    def fileno(self) -> int:
        descriptor, content = super().fileno(), self.content
        if content is not None:
            descriptors.fill(descriptor, content)
            self.content = None
        return descriptor

    def read(self, size: int | None = -1) -> bytes:
        self.fileno()
        return super().read(size)

    def readinto(self, buffer: Any) -> int:
        self.fileno()
        return super().readinto(buffer)

    def close(self) -> None:
        super().close()
        self.content = None


REPLACEMENTS: dict[Any, Any] = {real_open: open_file, _real_os_open: open_descriptor}
