"""`os.listdir` and `os.scandir`, on which `os.walk`, `glob` and `pathlib` are built."""

from __future__ import annotations

import errno
import os
import posix
import stat

from ..tree import FRAME_SUFFIX
from . import callers, paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterable
    from typing import Any

_real_listdir: Any = os.listdir
_real_scandir: Any = os.scandir


def list_names(_: object, path: Any = None) -> Any:
    if callers.is_t4tool():
        return _real_listdir(path)
    names = _list_real(_real_listdir, path) or []
    is_bytes = _is_bytes(path)
    packed = _added_names(path, [os.fsdecode(name) for name in names] if is_bytes else names)
    return names + list(map(os.fsencode, packed) if is_bytes else packed)


def scan(_: object, path: Any = None) -> Any:
    if callers.is_t4tool():
        return _real_scandir(path)
    real = _list_real(_real_scandir, path)
    if not callers.is_rmtree():
        return _Scan(path, real)
    if real is None:
        folder = paths.absolute(path)
        raise paths.refusal(folder, (paths.tree.describe(folder) or "?")[0])
    return real


def _list_real(real: Any, path: Any) -> Any:
    """Return None for a channel that has no folder."""
    try:
        return real(path)
    except OSError as error:
        if not paths.means_absence(error.errno, path) or path in ("", b""):
            raise
    folder = paths.absolute("." if path is None else path)
    answer = None if posix.access(folder, os.F_OK) else paths.tree.describe(folder)
    if answer and stat.S_ISDIR(answer[1][0]):
        return None
    if answer:
        raise paths.failure(errno.ENOTDIR, path)
    return paths.again(path, real, os.fsencode(folder) if _is_bytes(path) else folder)


def _is_bytes(path: Any) -> bool:
    return path is not None and not isinstance(path, int) and not isinstance(os.fspath(path), str)


def _added_names(path: Any, real_names: list[str]) -> dict[str, bool]:
    try:
        return paths.tree.added_names(paths.absolute("." if path is None else path), real_names)
    except OSError as error:
        if callers.is_silent_search():  # it would take an OSError for an empty folder
            raise RuntimeError(str(error)) from error
        raise


class _Scan:
    """What `os.scandir` returns."""

    def __init__(self, path: Any, real: Any) -> None:
        self._real = real
        self._entries = _entries(path, real or ())

    def __iter__(self) -> _Scan:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def close(self) -> None:
        self._entries.close()
        if self._real:
            self._real.close()

    def __enter__(self) -> _Scan:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _entries(path: Any, real: Iterable[Any]) -> Generator[Any, None, None]:
    is_bytes, is_indirect = _is_bytes(path), ".." in str(path)
    names = []
    for entry in real:
        name = os.fsdecode(entry.name) if is_bytes else entry.name
        names.append(name)
        # A real entry would not know the view: of a link, or of a frame that is deleted after the listing.
        if is_indirect or name.endswith(FRAME_SUFFIX) or entry.is_symlink():
            yield _Entry(path, entry.name, entry.is_dir(follow_symlinks=False), entry)
        else:
            yield entry
    for name, is_folder in _added_names(path, names).items():
        yield _Entry(path, os.fsencode(name) if is_bytes else name, is_folder, None)


class _Entry:
    """Like `os.DirEntry`, of which Python makes no instances on request."""

    def __init__(self, folder: Any, name: Any, is_folder: bool, real: Any) -> None:
        self._dir_fd = folder if isinstance(folder, int) else None
        self._is_folder, self._real = is_folder, real
        self.name = name
        self.path = (
            name if self._dir_fd is not None else os.path.join("." if folder is None else folder, name)
        )

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return os.DirEntry  # for `isinstance`

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, dir_fd=self._dir_fd, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return self._real.inode() if self._real else self.stat().st_ino

    def is_symlink(self) -> bool:
        return bool(self._real and self._real.is_symlink())

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISDIR(self._target_mode()) if follow_symlinks and self.is_symlink() else self._is_folder

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        if follow_symlinks and self.is_symlink():
            return stat.S_ISREG(self._target_mode())
        return bool(self._real.is_file(follow_symlinks=False)) if self._real else not self._is_folder

    def _target_mode(self) -> int:
        try:
            return self.stat().st_mode
        except FileNotFoundError:
            return 0


REPLACEMENTS: dict[Any, Any] = {_real_listdir: list_names, _real_scandir: scan}
