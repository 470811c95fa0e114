"""Every durable write, rename and deletion of t4tool's pack commands.

Data counts as existing only once its file and its folder are synced. Nothing here removes recursively.
"""

import errno
import os
import stat
import threading
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from t4tool.dataset.probing import is_folder, is_taken
from t4tool.errors import BusyError, DataError, naming
from t4tool.workers import Task

# NFS says ESTALE of a file that another machine has deleted or replaced.
VANISHED = errno.ENOENT, errno.ESTALE
TEMPORARY_SUFFIX = ".tmp"

_EARLY_SYNC_BYTES = 8 << 20
# What link() says on a file system without hard links, and about another user's file.
_LINK_REFUSALS = {errno.EPERM, errno.EACCES, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK}
# What chown() and chmod() say to a user outside the group, or where attributes are fixed.
_ACCESS_REFUSALS = {errno.EPERM, errno.EACCES, errno.EINVAL, errno.EOPNOTSUPP, errno.ENOSYS}

stopping = threading.Event()  # set when the process is about to end, for its other threads to see


def require_not_stopping() -> None:
    if stopping.is_set():
        raise BusyError("this run is ending")


def require_writable(folder: Path) -> None:
    """Name the folder that is in the way, which a failed `mkdir` or `rename` in it would not."""
    if not os.access(folder, os.W_OK | os.X_OK):
        code = errno.EROFS if os.statvfs(folder).f_flag & os.ST_RDONLY else errno.EACCES
        raise OSError(code, f"cannot write in this folder: {os.strerror(code)}", str(folder))


class Access(NamedTuple):
    """Who may use a file. An ID of -1 stands for several."""

    mode: int
    uid: int
    gid: int

    @classmethod
    def common_to(cls, files: Collection[os.stat_result]) -> "Access":
        mode = 0o777
        for file in files:
            mode &= file.st_mode
        uids, gids = {file.st_uid for file in files}, {file.st_gid for file in files}
        return cls(mode | stat.S_IRUSR, *(ids.pop() if len(ids) == 1 else -1 for ids in (uids, gids)))

    def grant(self, descriptor: int) -> None:
        mode, now = self.mode, os.fstat(descriptor)
        # Root's files go to the owner of the data, who might otherwise be locked out.
        uid = self.uid if os.geteuid() == 0 else -1
        if now.st_gid != self.gid or uid not in (-1, now.st_uid):
            with _unless_refused():
                os.fchown(descriptor, uid, self.gid)
            if os.fstat(descriptor).st_gid != self.gid:
                mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # another group gets what anyone gets
        if stat.S_IMODE(now.st_mode) != mode:
            with _unless_refused():
                os.fchmod(descriptor, mode)


class _unless_refused:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        return isinstance(error, OSError) and error.errno in _ACCESS_REFUSALS


class _opened:
    """Context that holds a descriptor for reading, and names `path` in errors."""

    def __init__(self, path: Path, flags: int = 0) -> None:
        self._naming = naming(path)
        self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | flags)

    def __enter__(self) -> int:
        return self._descriptor

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._naming.__exit__(kind, error, traceback)
        with self._naming:
            os.close(self._descriptor)


def fresh_status(path: Path, flags: int = 0) -> os.stat_result:
    """Like `os.stat`, which NFS may answer from a cache that `open` refreshes."""
    with _opened(path, flags) as descriptor:
        return os.fstat(descriptor)


class NewFile:
    """Context that writes a temporary file, which is durable if the context ends without an error.

    Errors name `target`, the file that it is to become. With no `access`, the umask decides.
    """

    def __init__(self, path: Path, target: Path, access: Access | None) -> None:
        self._naming, self._access = naming(target), access
        self._unsynced_bytes = 0
        self._syncing: Task[None] | None = None
        try:
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if access else 0o666)
        except OSError as error:
            error.filename = str(target)
            raise

    def __enter__(self) -> "NewFile":
        return self

    def write(self, data: bytes | memoryview) -> None:
        require_not_stopping()  # NFS cannot remove a file while it is open
        with self._naming:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
            is_one_of_many = self._unsynced_bytes > 0
            self._unsynced_bytes += len(data)
            if is_one_of_many and self._unsynced_bytes >= _EARLY_SYNC_BYTES:
                self._sync_early()

    def _sync_early(self) -> None:
        """Let the storage catch up while more is being made, so that the last sync has little to wait for."""
        if not self._syncing or self._syncing.is_done:
            self._await_early_sync()
            self._syncing, self._unsynced_bytes = Task(partial(os.fdatasync, self._descriptor)), 0
            threading.Thread(target=self._syncing.attempt, daemon=True).start()

    def _await_early_sync(self) -> None:
        """Raise its error, since Linux reports a failed write to one sync only."""
        syncing, self._syncing = self._syncing, None
        if syncing:
            syncing.result()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._naming:
            try:
                if error is None:
                    if self._access:
                        self._access.grant(self._descriptor)
                    os.fsync(self._descriptor)  # need not wait for an early one to end
                    self._await_early_sync()
            finally:
                if self._syncing:
                    self._syncing.cancel()
                os.close(self._descriptor)  # NFS can report a failed write as late as this


def forget_cached(path: Path) -> None:
    """Have the next read of a synced file come from the storage, not from what was handed to it."""
    with _opened(path) as descriptor, suppress(OSError):  # only advice
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def sync_existing(path: Path, descriptor: int) -> None:
    """Make a file durable that another program, or a run that was killed, may have written."""
    with naming(path):
        os.fsync(descriptor)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    with _opened(folder, os.O_DIRECTORY) as descriptor:
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # this file system has no such thing
                raise


def make_folder(folder: Path) -> bool:
    """Make `folder` if it is absent, open to those who can use its parent. Tell whether it was made."""
    try:
        os.mkdir(folder)
    except FileExistsError:
        return False
    parent = os.stat(folder.parent)
    # Without the sticky bit, so that a colleague can clear up in it.
    mode = stat.S_IMODE(parent.st_mode) & ~stat.S_ISVTX | stat.S_IRWXU
    with _opened(folder, os.O_DIRECTORY | os.O_NOFOLLOW) as descriptor:
        Access(mode, parent.st_uid, parent.st_gid).grant(descriptor)
    return True


def make_parents(path: Path) -> None:
    """Make the folders above `path` durably, as the umask says."""
    for folder in reversed(path.parents):
        if not is_folder(folder):
            folder.mkdir(exist_ok=True)
            sync_folder(folder.parent)


def remove_if_empty(folder: Path) -> bool:
    """Tell whether `folder` is gone afterwards."""
    try:
        os.rmdir(folder)
    except FileNotFoundError:
        pass
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    return True


def unlink(path: Path, *, missing_ok: bool = True) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        if not missing_ok:
            raise


def move(source: Path, target: Path) -> None:
    """Rename `source`, replacing `target` if there is one."""
    file = os.lstat(source)
    try:
        os.rename(source, target)
    except OSError as error:
        if not _is_at(target, file) or is_taken(source):  # NFS may have done it all the same
            raise _explained(error, source, target) from None


def move_to_free_name(source: Path, target: Path, *, durably: bool = False) -> bool:
    """Move `source` to `target`, unless that name is taken; then leave both and return False.

    With `durably`, the new name is synced before the old one goes.
    """
    file = os.lstat(source)
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError as error:
        if not _is_at(target, file):  # NFS may have done it all the same
            if error.errno == errno.EEXIST:
                return False
            if error.errno not in _LINK_REFUSALS:
                raise _explained(error, source, target) from None
            if is_taken(target):
                return False
            move(source, target)
    if durably:
        sync_folder(target.parent)
    unlink(source)
    return True


def _is_at(path: Path, file: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.lstat(path), file)
    except OSError:
        return False


def _explained(error: OSError, source: Path, target: Path) -> Exception:
    """Tell a failed move in terms of the file that the user knows."""
    known = target if source.suffix == TEMPORARY_SUFFIX else source
    if error.errno == errno.EXDEV:
        return other_file_system(known)
    error.filename = str(known)
    if error.errno == errno.EPERM and os.stat(known.parent).st_mode & stat.S_ISVTX:
        error.strerror = (
            f"{error.strerror} (in a sticky folder, only a file's owner may replace or delete it)"
        )
    return error


def other_file_system(path: Path) -> DataError:
    return DataError(
        f"{path}: the channel folder and its pack are on different file systems, so frames cannot be "
        "moved safely; put both on one, or unpack with --out"
    )
