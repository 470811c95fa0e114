"""Asking what is at a path. Unlike `os.path`, these do not take an I/O error for absence."""

import errno
import os
import stat

AnyPath = str | os.PathLike[str]

_ABSENT = errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG


def _mode(path: AnyPath, *, follow_links: bool) -> int:
    try:
        return (os.stat(path) if follow_links else os.lstat(path)).st_mode
    except OSError as error:
        if error.errno in _ABSENT:
            return 0
        raise


def is_taken(path: AnyPath) -> bool:
    return bool(_mode(path, follow_links=False))


def is_link(path: AnyPath) -> bool:
    return stat.S_ISLNK(_mode(path, follow_links=False))


def is_folder(path: AnyPath) -> bool:
    return stat.S_ISDIR(_mode(path, follow_links=True))


def target_of(path: AnyPath) -> str:
    """Resolve all links in `path`, which need not exist."""
    try:
        return os.path.realpath(path, strict=True)
    except OSError as error:
        if error.errno in _ABSENT:
            return os.path.realpath(path)
        raise


def list_names(folder: AnyPath) -> list[str]:
    """List a folder that need not exist."""
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
