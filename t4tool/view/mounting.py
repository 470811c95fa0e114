"""Mounting the view of a tree through FUSE."""

import errno
import os
import sys
from collections.abc import Callable
from ctypes.util import find_library
from pathlib import Path
from typing import Any

from t4tool.view import packed
from t4tool.view.filesystem import Filesystem
from t4tool.view.messages import file_in_memory
from t4tool.view.tree import Tree

_DEVICE = "/dev/fuse"


def mount(
    tree: Path, mountpoint: Path, on_start: Callable[[], None], report: Callable[[OSError], None]
) -> None:
    """Serve until the mount is removed, or until SIGINT, SIGTERM or SIGHUP, if those have no handler."""
    root, point = Path(os.path.realpath(tree)), Path(os.path.realpath(mountpoint))
    if not Tree(packed.answer).is_channel(str(root)):
        os.close(os.open(tree, os.O_RDONLY | os.O_DIRECTORY))
    if point.is_relative_to(root) or root.is_relative_to(point):
        raise OSError(f"{mountpoint}: it and {tree} lie one inside the other; mount somewhere else")
    _require_empty(mountpoint)
    fuse = _load_fuse()
    complaints = _HeldStderr()

    def start() -> None:
        complaints.release()
        on_start()

    try:
        fuse.FUSE(
            Filesystem(root, point, start, report),
            str(point),
            raw_fi=True,
            encoding=sys.getfilesystemencoding(),
            foreground=True,
            ro=True,  # and without allow_other, so Linux admits only this user
            fsname="t4tool",
            subtype="t4tool",
            attr_timeout=0,  # a cached size would cut short a frame that has been replaced
        )
    except RuntimeError:  # which is also how libfuse 3 reports a signal
        if complaints.is_held:
            raise _unavailable(complaints.release() or "mounting failed") from None


def _require_empty(mountpoint: Path) -> None:
    try:
        names = os.listdir(mountpoint)
    except OSError as error:
        if error.errno != errno.ENOTCONN:
            raise
        raise OSError(f"{mountpoint}: its last mount was killed; remove that with `fusermount -u`") from None
    if names:
        raise OSError(f"{mountpoint}: not empty, or mounted already; mount on an empty folder")


def _load_fuse() -> Any:
    try:
        os.close(os.open(_DEVICE, os.O_RDWR))
    except OSError as error:
        raise _unavailable(f"{_DEVICE}: {error.strerror}") from None
    if find_library("fuse3"):  # which is quicker than libfuse 2, the first choice of mfusepy
        os.environ.setdefault("FUSE_LIBRARY_NAME", "fuse3")
    try:
        import mfusepy  # type: ignore[import-untyped]
    except (OSError, ImportError, AttributeError) as error:  # it loads libfuse
        raise _unavailable(str(error)) from None
    return mfusepy


def _unavailable(cause: str) -> OSError:
    return OSError(f"FUSE is not available here ({cause}); start Python programs with `t4tool run` instead")


class _HeldStderr:
    """Holds back what libfuse and fusermount print while mounting, so that a failure makes one line."""

    def __init__(self) -> None:
        self._usual, self._held = os.dup(2), file_in_memory("stderr")
        os.dup2(self._held, 2)
        self.is_held = True

    def release(self) -> str:
        os.dup2(self._usual, 2)
        self.is_held = False
        return " ".join(os.fsdecode(os.pread(self._held, 1000, 0)).split())
