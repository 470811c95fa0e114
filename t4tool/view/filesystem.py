"""The view of one tree as the operations of a read-only FUSE file system. Their paths start at that tree."""

import ctypes
import errno
import os
import stat
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from t4tool.scratch import borrow
from t4tool.view import packed
from t4tool.view.tree import ABSENT, FRAME_SUFFIX, Tree, as_status

_JUST_OPENED_SECONDS = 0.02
_MAX_CACHED_FRAMES = 1 << 16
_STATUS_FIELDS = "st_mode", "st_uid", "st_gid", "st_size", "st_blocks", "st_rdev", "st_nlink"
_SPACE_FIELDS = "f_bsize", "f_frsize", "f_blocks", "f_bfree", "f_bavail", "f_files", "f_ffree", "f_namemax"


@dataclass(eq=False)
class _OpenFile:
    """Either a real file's descriptor or a decoded frame."""

    path: str
    status: os.stat_result
    descriptor: int | None = None
    rows: memoryview | None = None
    fills_cache: bool = True
    opened_at: float = field(default_factory=time.monotonic)

    @property
    def version(self) -> tuple[int, ...]:
        return self.status.st_ino, self.status.st_size, self.status.st_mtime_ns, self.status.st_ctime_ns

    def read(self, size: int, offset: int) -> Any:
        if self.rows is None:
            assert self.descriptor is not None
            return os.pread(self.descriptor, size, offset)
        part = self.rows[offset : offset + size]
        return (ctypes.c_char * len(part)).from_buffer(part)  # which FUSE copies from directly

    def has_content_of(self, other: "_OpenFile") -> bool:
        size = self.status.st_size
        return self.version == other.version or (
            self.path.endswith(FRAME_SUFFIX)
            and size == other.status.st_size
            and bytes(self.read(size, 0)) == bytes(other.read(size, 0))
        )


class Filesystem:
    use_ns = True

    def __init__(
        self, root: Path, mountpoint: Path, on_start: Callable[[], None], report: Callable[[OSError], None]
    ) -> None:
        """FUSE passes on only the code of an error, so `report` gets each one that comes from a pack."""
        self._root, self._mountpoint = root, mountpoint
        self._on_start, self._report = on_start, report
        self._tree = Tree(self._ask)
        self._files: dict[int, _OpenFile] = {}
        # The version of each closed frame whose pages Linux may still hold. It can use those again.
        self._cached: OrderedDict[str, tuple[int, ...]] = OrderedDict()
        self._handles = count(1)
        self._lock = threading.Lock()

    def _ask(self, question: str, path: str, allocate: Any) -> Any:
        try:
            return packed.answer(question, path, allocate)
        except OSError as error:
            self._report(error)
            raise

    def _real(self, path: str) -> str:
        return f"{self._root}{path}".rstrip("/").replace("//", "/") or "/"

    def init(self, path: str) -> None:
        self._on_start()

    def getattr(self, path: str, file: Any = None) -> dict[str, int]:
        real = self._real(path)
        opened = self._files.get(file.fh) if file else self._just_opened(real)
        if opened:
            status = opened.status if opened.descriptor is None else os.fstat(opened.descriptor)
        else:
            status = self._status(real)
        attributes = {name: getattr(status, name) for name in _STATUS_FIELDS}
        attributes.update(
            st_atime=status.st_atime_ns, st_mtime=status.st_mtime_ns, st_ctime=status.st_ctime_ns
        )
        if stat.S_ISDIR(status.st_mode):
            attributes["st_nlink"] = 1  # unknown; `find` would take it for a count of folders
        return attributes

    def _just_opened(self, real: str) -> _OpenFile | None:
        """A reader's `fstat` comes without its handle, and would cost another lookup in the pack."""
        since = time.monotonic() - _JUST_OPENED_SECONDS
        with self._lock:
            recent = takewhile(lambda opened: opened.opened_at > since, reversed(self._files.values()))
            newest = next((opened for opened in recent if opened.path == real), None)
        return newest if newest and newest.rows is not None else None

    def _status(self, real: str) -> os.stat_result:
        try:
            status = os.lstat(real)
            if stat.S_ISLNK(status.st_mode) and not self._link_text(real):
                return os.stat(real)
            return status
        except OSError as error:
            if error.errno not in ABSENT:
                raise
        answer = self._tree.describe(real)
        return as_status(answer[1]) if answer else os.lstat(real)

    def readlink(self, path: str) -> str:
        return self._link_text(self._real(path)) or os.readlink(self._real(path))

    def _link_text(self, real: str) -> str | None:
        """Return what a link says in the mount, or None if it is shown as what it leads to.

        Linux follows a link by itself, and outside the mount it would find no packed frames.
        """
        text, folder = os.readlink(real), os.path.dirname(real)
        next_path = Path(os.path.normpath(os.path.join(folder, text)))
        if next_path.is_relative_to(self._mountpoint):
            return str(next_path)
        is_frame = real.endswith(FRAME_SUFFIX)
        if self._tree.pack_beside(real) or (is_frame and self._tree.is_channel(folder)):
            return None
        target = Path(os.path.realpath(real))
        if next_path.is_relative_to(self._root) and target == Path(os.path.realpath(next_path)):
            relative = os.path.relpath(next_path, folder)
            return text if os.path.normpath(text) == relative else relative
        above = [str(self._mountpoint), *(os.path.realpath(parent) for parent in Path(real).parents)]
        if any(Path(path).is_relative_to(target) for path in above):
            return str(target)  # shown as a folder, it would hold itself
        if os.path.isdir(target) or is_frame or target.name.endswith(FRAME_SUFFIX):
            return None
        if os.path.exists(target):
            return text if os.path.isabs(text) else None
        return None if not os.path.islink(target) and self._tree.is_channel(real) else text

    def access(self, path: str, mode: int) -> None:
        real = self._real(path)
        if mode & os.W_OK:
            raise OSError(errno.EROFS, "")
        if not os.access(real, os.F_OK) and (answer := self._tree.describe(real)):
            real, mode = answer[0], os.R_OK if stat.S_ISDIR(answer[1][0]) else mode
        if not os.access(real, mode):
            raise OSError(errno.EACCES, "")

    def readdir(self, path: str, handle: int) -> list[str]:
        real = self._real(path)
        try:
            names = os.listdir(real)
        except OSError as error:
            if error.errno not in ABSENT or not self._tree.is_channel(real):
                raise
            names = []
        return [".", "..", *names, *self._tree.added_names(real, names)]

    def open(self, path: str, file: Any) -> None:
        opened = self._open(self._real(path))
        with self._lock:
            file.keep_cache = self._cached.pop(opened.path, None) == opened.version
            # Linux caches by name, so an open file and its successor would be served each other's pages.
            others = (other for other in self._files.values() if other.path == opened.path)
            file.direct_io = not all(map(opened.has_content_of, others))
            opened.fills_cache = not file.direct_io
            file.fh = next(self._handles)
            self._files[file.fh] = opened

    def _open(self, real: str) -> _OpenFile:
        try:
            descriptor = os.open(real, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno not in ABSENT:
                raise
            if answer := self._tree.read(real, lambda size: borrow(size) or memoryview(bytearray(size))):
                return _OpenFile(real, as_status(answer[1]), rows=answer[2])
            descriptor = os.open(real, os.O_RDONLY | os.O_NONBLOCK)  # it may just have been unpacked
        return _OpenFile(real, os.fstat(descriptor), descriptor)

    def read(self, path: str, size: int, offset: int, file: Any) -> Any:
        return self._files[file.fh].read(size, offset)

    def release(self, path: str, file: Any) -> None:
        with self._lock:
            opened = self._files.pop(file.fh)
            is_last = all(other.path != opened.path for other in self._files.values())
            if opened.rows is not None and opened.fills_cache and is_last:
                self._cached[opened.path] = opened.version
                if len(self._cached) > _MAX_CACHED_FRAMES:
                    self._cached.popitem(last=False)
        if opened.descriptor is not None:
            os.close(opened.descriptor)

    def statfs(self, path: str) -> dict[str, int]:
        space = os.statvfs(self._root if self._root.exists() else self._root.parent)
        return {name: getattr(space, name) for name in _SPACE_FIELDS}
