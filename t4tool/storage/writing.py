"""Writing files durably. Data counts as existing only once its file and its folder are synced."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from t4tool.errors import BusyError, naming
from t4tool.storage.access import Access
from t4tool.storage.moving import TEMPORARY_SUFFIX, move, move_to_free_name, sync_folder, unlink
from t4tool.storage.reading import OpenFile, exists_afresh
from t4tool.workers import Task, start_thread

_EARLY_SYNC_BYTES = _COPY_BYTES = 8 << 20

stopping = threading.Event()  # set when the process is about to end, for its other threads to see


def require_not_stopping() -> None:
    if stopping.is_set():
        raise BusyError("this run is ending")


class NewFile:
    """Context that writes a temporary file, which is durable if the context ends without an error.

    Errors name `target`, the file that it is to become. With no `access`, the umask decides.
    """

    def __init__(self, path: Path, target: Path, access: Access | None, mtime: int | None = None) -> None:
        self._path, self._target = path, target
        self._naming, self._access, self._mtime = naming(target), access, mtime
        self._position = self._unsynced_bytes = 0
        self._readers = ExitStack()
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
        self._position += len(data)
        self._count_unsynced(len(data))

    def write_at(self, offset: int, data: bytes | memoryview) -> None:
        if offset != self._position:
            self._position = os.lseek(self._descriptor, offset, os.SEEK_SET)
        self.write(data)

    def write_parts(self, parts: Iterable[tuple[int, bytes]]) -> None:
        for offset, data in parts:
            self.write_at(offset, data)

    def resize(self, size: int) -> None:
        with self._naming:
            os.ftruncate(self._descriptor, size)

    def copy_from(self, source: OpenFile, size: int) -> None:
        """Take the start of `source`. The file system may share those bytes, or its server copy them."""
        done = 0
        with source.buffered() as descriptor:
            while done < size and (count := self._copy_some(descriptor, done, min(size - done, _COPY_BYTES))):
                done += count
                self._count_unsynced(count)
        for offset in range(done, size, _COPY_BYTES):
            self.write_at(offset, source.read_all(offset, min(size - offset, _COPY_BYTES), "copied"))

    def _copy_some(self, source: int, offset: int, size: int) -> int:
        require_not_stopping()
        try:
            return os.copy_file_range(source, self._descriptor, size, offset, offset)
        except OSError:
            return 0  # plain reads and writes take over, and their errors say which file is at fault

    def open_to_read(self, *, afresh: bool = False) -> OpenFile:
        """Open this file until the context ends. With `afresh`, sync it and read from the storage."""
        with self._naming:
            if afresh:
                os.fsync(self._descriptor)
        file = self._readers.enter_context(OpenFile(self._path, afresh=afresh))
        file.path = self._target
        return file

    def _count_unsynced(self, n_bytes: int) -> None:
        is_one_of_many = self._unsynced_bytes > 0
        self._unsynced_bytes += n_bytes
        if is_one_of_many and self._unsynced_bytes >= _EARLY_SYNC_BYTES:
            with self._naming:
                self._sync_early()

    def _sync_early(self) -> None:
        """Let the storage catch up while more is being made, so that the last sync has little to wait for."""
        if not self._syncing or self._syncing.is_done:
            self._await_early_sync()
            self._syncing, self._unsynced_bytes = Task(partial(os.fdatasync, self._descriptor)), 0
            start_thread(self._syncing.attempt)

    def _await_early_sync(self) -> None:
        """Raise its error, since Linux reports a failed write to one sync only."""
        syncing, self._syncing = self._syncing, None
        if syncing:
            syncing.result()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._naming, self._readers:
            try:
                if error is None:
                    if self._mtime is not None:
                        os.utime(self._descriptor, (time.time(), self._mtime))
                    if self._access:
                        self._access.grant(self._descriptor)
                    os.fsync(self._descriptor)  # need not wait for an early one to end
                    self._await_early_sync()
            finally:
                if self._syncing:
                    self._syncing.cancel()
                os.close(self._descriptor)  # NFS can report a failed write as late as this


@contextmanager
def replacing(path: Path) -> Iterator[NewFile]:
    """Yield a new file that takes the place and the access of `path` if the context ends without an error."""
    try:
        access = Access.common_to([Access.of(path, os.stat(path))])
    except FileNotFoundError:
        access = None
    temporary = _temporary_beside(path)
    file = NewFile(temporary, path, access)
    try:
        with file:
            yield file
    except BaseException:
        with suppress(OSError):
            unlink(temporary)
        raise
    try:
        move(temporary, path)
    except OSError as error:
        if access and not exists_afresh(path):  # SMB removes a target that is open, and then fails
            error.strerror = f"{error.strerror} (the old file is gone; rename the new {temporary.name} to it)"
        else:
            unlink(temporary)
        raise
    sync_folder(path.parent)


def sync_existing(file: OpenFile) -> None:
    """Make a file durable that another program, or a run that was killed, may have written."""
    with naming(file.path):
        os.fsync(file.descriptor)
    sync_folder(Path(file.path).parent)


def create_unless_taken(path: Path, content: memoryview, access: Access, mtime: int | None) -> None:
    """Give `path` this content, whole or not at all. A file that has the name already is left as it is."""
    temporary = _temporary_beside(path)
    try:
        with NewFile(temporary, path, access, mtime) as file:
            file.write(content)
        move_to_free_name(temporary, path)
    finally:
        unlink(temporary)


def _temporary_beside(path: Path) -> Path:
    return path.with_name(f".t4tool-{os.urandom(8).hex()}{TEMPORARY_SUFFIX}")
