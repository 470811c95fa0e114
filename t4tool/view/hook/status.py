"""`os.stat` and the other functions that ask about a file."""

from __future__ import annotations

import errno
import os
import stat
import sys

from ..tree import as_status
from . import callers, descriptors, paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_real_stat, _real_lstat, _real_fstat, _real_access = os.stat, os.lstat, os.fstat, os.access
_MAX_REPORTS = 100
_reported: set[object] = set()


# Options that are only keywords would take longer to pass.
def status_of(_: object, path: Any, dir_fd: int | None = None, follow_symlinks: bool = True) -> Any:
    try:
        if dir_fd is None and follow_symlinks and path.__class__ is not int:
            return _real_stat(path)  # options would slow the call that programs make most
        return _own_status(path, _real_stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks))
    except OSError as error:
        resolved = paths.in_view(error.errno, path, dir_fd)
        if not resolved:
            raise
    return _status_in_view(path, resolved, follow_symlinks)


def status_of_link(_: object, path: Any, dir_fd: int | None = None) -> Any:
    try:
        return _real_lstat(path) if dir_fd is None else _real_lstat(path, dir_fd=dir_fd)
    except OSError as error:
        resolved = paths.in_view(error.errno, path, dir_fd)
        if not resolved:
            raise
    return _status_in_view(path, resolved, False)


def status_of_descriptor(_: object, fd: int) -> os.stat_result:
    status = _real_fstat(fd)
    return status if status.st_nlink else _own_status(fd, status)


def _own_status(descriptor: object, status: os.stat_result) -> os.stat_result:
    attributes = isinstance(descriptor, int) and not status.st_nlink and descriptors.attributes_of(descriptor)
    return as_status(attributes) if attributes else status


def _status_in_view(given: Any, path: str, follow_links: bool) -> Any:
    try:
        answer = paths.tree.describe(path, follow_links)
    except OSError as error:
        if error.errno == errno.ELOOP or not callers.is_existence_test():
            raise
        _report(error)
        return as_status((stat.S_IFREG, 0, 0, 0, 0, 0, 0, 0))
    # A folder that exists after all was reached by way of one that does not.
    if answer and not (stat.S_ISDIR(answer[1][0]) and _real_access(path, os.F_OK)):
        return as_status(answer[1])
    return paths.again(given, _real_stat, path, follow_symlinks=follow_links)


def _report(error: OSError) -> None:
    """A test for existence cannot fail. It says yes, so that the caller goes on to open the frame."""
    if error.strerror not in _reported and len(_reported) < _MAX_REPORTS and sys.stderr:
        _reported.add(error.strerror)
        sys.stderr.write(f"t4tool: {repr(error.strerror)[1:-1]}\n")


def has_access(_: object, path: Any, mode: int, *, dir_fd: int | None = None, **options: bool) -> bool:
    if _real_access(path, mode, dir_fd=dir_fd, **options):
        return True
    resolved = paths.in_view(errno.ENOENT, path, dir_fd)
    if not resolved or _real_access(resolved, os.F_OK):
        # If it exists, the view matters only to a path that leads through a folder that is gone.
        return bool(resolved and ".." in os.fsdecode(path) and _real_access(resolved, mode, **options))
    try:
        answer = paths.tree.describe(resolved, options.get("follow_symlinks", True))
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.EACCES):
            return error.errno == errno.EACCES and mode == os.F_OK
        _report(error)
        return True
    if answer and stat.S_ISDIR(answer[1][0]) and mode & os.X_OK:
        mode = mode & ~os.X_OK | os.R_OK
    return bool(answer and _real_access(answer[0], mode, effective_ids=options.get("effective_ids", False)))


def _asking_the_pack(real: Any) -> Any:
    """For a frame these give what they give for its pack, and for a channel's folder, for the pack's."""

    def replacement(_: object, *arguments: Any, **options: Any) -> Any:
        try:
            return real(*arguments, **options)
        except OSError as error:
            resolved = arguments and paths.in_view(error.errno, arguments[0], options.get("dir_fd"))
            if not resolved:
                raise
        answer = paths.tree.describe(resolved)
        if answer:
            resolved = os.path.realpath(
                answer[0] if stat.S_ISREG(answer[1][0]) else os.path.dirname(answer[0])
            )
        return paths.again(arguments[0], real, resolved, *arguments[1:], **options)

    return replacement


REPLACEMENTS: dict[Any, Any] = {
    _real_stat: status_of,
    _real_lstat: status_of_link,
    _real_fstat: status_of_descriptor,
    _real_access: has_access,
    **{real: _asking_the_pack(real) for real in (os.listxattr, os.getxattr, os.readlink, os.statvfs)},
}
