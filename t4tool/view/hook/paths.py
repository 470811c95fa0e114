"""From the arguments of a call to a path in the view."""

from __future__ import annotations

import errno
import os

from ..tree import ABSENT, Tree, may_be_packed, without_dots
from . import callers, descriptors, remote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

tree = Tree(remote.ask)  # `install` may choose another way to read packs


def is_path(argument: Any) -> bool:
    return not isinstance(argument, int) and bool(os.fspath(argument))


def absolute(path: Any, dir_fd: int | None = None) -> str:
    """`path` may be text, bytes, a path object or the descriptor of a folder."""
    if isinstance(path, int):
        return descriptors.folder_of(path)
    name = os.fsdecode(path)
    if not name.startswith("/"):
        name = f"{descriptors.folder_of(dir_fd).rstrip('/')}/{name}"
    return without_dots(name)


def means_absence(code: int | None, *folders: object) -> bool:
    """`folders` are a call's arguments that may be descriptors. Linux takes ours for those of plain files."""
    if code == errno.ENOTDIR:
        return any(isinstance(folder, int) and descriptors.attributes_of(folder) for folder in folders)
    return code in ABSENT


def in_view(code: int | None, path: Any, dir_fd: int | None = None) -> str | None:
    """After a real call has failed with `code`, return the path to look up in the view, if that can help."""
    if not means_absence(code, dir_fd) or isinstance(path, int):
        return None
    name = os.fsdecode(path)
    if not name or (dir_fd is None and not may_be_packed(name)) or callers.is_t4tool():
        return None
    return absolute(name, dir_fd)


def again(given: Any, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Try the real call once more, on a resolved path that is not packed. An error names the `given` path.

    That path may have led through a folder that is gone, or the file may just have been unpacked.
    """
    try:
        return call(*arguments, **options)
    except OSError as error:
        error.filename = given if isinstance(given, int) else os.fspath(given)
        raise


def failure(code: int, given: Any) -> OSError:
    return OSError(code, os.strerror(code), os.fspath(given))


def refusal(path: Any, pack: str) -> OSError:
    advice = f"It is packed in {pack}, which only t4tool changes; run `t4tool unpack` first"
    return OSError(errno.EROFS, advice, os.fspath(path))
