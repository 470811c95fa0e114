"""Reading a file either through this machine's caches or afresh, from the storage itself.

A cache can hold what another machine has since replaced, or hide a sector that has gone bad. So whatever
decides that something is destroyed, or is damaged, reads afresh.
"""

import errno
import fcntl
import mmap
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from t4tool import native
from t4tool.errors import naming
from t4tool.scratch import scratch

# NFS says ESTALE of a file that another machine has deleted or replaced.
VANISHED = errno.ENOENT, errno.ESTALE
# What a bad sector gives, and what file systems with checksums of their own say of a bad block.
UNREADABLE = errno.EIO, errno.EBADMSG, errno.ENODATA

_BLOCK_BYTES = 4096  # direct reads are aligned to this, in the file and in memory
_WINDOW_BYTES = 256 << 10
_FINGERPRINTED_BYTES = 64 << 10
_NO_STATX = errno.ENOSYS, errno.EPERM, errno.EINVAL  # a kernel before 4.11, or a container's filter
_SMB = 0xFF534D42, 0xFE534D42
SMB_KEEPS_HANDLES_SECONDS = 2.5
_LUSTRE = 0x0BD00BD0
_LOCAL = {
    0xEF53: "ext4",
    0x58465342: "XFS",
    0x9123683E: "Btrfs",
    0x2FC12FC1: "ZFS",
    0x01021994: "tmpfs",
    0x794C7630: "overlayfs",
}


def is_coherent(folder: Path) -> bool:
    """Tell whether this file system is known to keep its caches current and to rename in one step."""
    return native.file_system_type(os.fsencode(folder)) in (*_LOCAL, _LUSTRE)


def is_local(folder: Path) -> bool:
    """Tell whether this file system is known to answer without asking another machine."""
    return native.file_system_type(os.fsencode(folder)) in _LOCAL


def is_smb(folder: Path) -> bool:
    return native.file_system_type(os.fsencode(folder)) in _SMB


def signature(status: os.stat_result) -> tuple[int, int, int, int]:
    """What tells a file from another, or from an earlier state of itself. A move changes only the last."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _Window(threading.local):
    """The part of a file that this thread last read directly. It stands in for the kernel's read-ahead."""

    start = 0
    content = memoryview(b"")
    memory: memoryview | None = None


class OpenFile:
    """A file that is open for reading. It can be read from any thread or forked process.

    With `afresh`, attributes and bytes come from the storage. That leaves the page cache alone, unless
    the file system has no direct reads: then the file's cached pages are dropped instead. A name that
    another machine may have changed also needs `forget_names` first.
    """

    descriptor = -1
    _window: _Window | None = None  # set while reads are direct

    def __init__(self, path: Path | str, *, afresh: bool = False, flags: int = 0) -> None:
        self.path, self.is_afresh = path, afresh
        if afresh:
            try:
                self.descriptor, self._window = _open(path, flags | os.O_DIRECT), _Window()
            except OSError as error:
                if error.errno != errno.EINVAL:
                    raise
        if not self._window:
            self.descriptor = _open(path, flags)
        try:
            with naming(path):
                self.status = _refreshed(self.descriptor) if afresh else os.fstat(self.descriptor)
            if afresh and not self._window:
                self._drop_cached_pages()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "OpenFile":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            with naming(self.path):
                os.close(descriptor)

    def __del__(self, _close: Callable[[int], None] = os.close) -> None:  # `os` may be gone at exit
        if self.descriptor >= 0:
            _close(self.descriptor)

    def read(self, offset: int, size: int, purpose: str) -> memoryview:
        """Return bytes of the file, or fewer at its end.

        They are valid until this thread next reads from this file, or from any for the same `purpose`.
        """
        with naming(self.path):
            if window := self._window:
                try:
                    return self._read_directly(window, offset, size, purpose)
                except OSError as error:
                    if error.errno != errno.EINVAL:  # as on a disk with larger blocks
                        raise
                fcntl.fcntl(self.descriptor, fcntl.F_SETFL, os.O_NONBLOCK)
                self._drop_cached_pages()
                self._window = None
            return self._fill(scratch(purpose, size), offset, offset + size)

    def read_all(self, offset: int, size: int, purpose: str) -> memoryview:
        """Like `read`, for bytes that have to be there."""
        if len(content := self.read(offset, size, purpose)) < size:
            raise OSError(errno.EIO, "shorter than it has just been", str(self.path))
        return content

    @contextmanager
    def buffered(self) -> Iterator[int]:
        """Yield the descriptor for a call that direct reads would slow down. It still reads the storage."""
        self._drop_cached_pages()
        flags = fcntl.fcntl(self.descriptor, fcntl.F_GETFL)
        fcntl.fcntl(self.descriptor, fcntl.F_SETFL, flags & ~os.O_DIRECT)
        try:
            yield self.descriptor
        finally:
            fcntl.fcntl(self.descriptor, fcntl.F_SETFL, flags)

    def fingerprint(self) -> str:
        """Tell one pack from another by its size and its end, where the index lies. It may be damaged."""
        from hashlib import blake2b  # loading OpenSSL would slow every start

        size = self.status.st_size
        start = max(0, size - _FINGERPRINTED_BYTES)
        end_of_file = self.read(start, size - start, "fingerprint")
        return blake2b(end_of_file, digest_size=12, salt=size.to_bytes(8, "little")).hexdigest()

    def _read_directly(self, window: _Window, offset: int, size: int, purpose: str) -> memoryview:
        start, end = offset - offset % _BLOCK_BYTES, offset + size
        if size >= min(_WINDOW_BYTES // 4, self.status.st_size):
            out = scratch(purpose, end - start + -end % _BLOCK_BYTES)
            return self._fill(out, start, end)[offset - start : end - start]
        if offset < window.start or end > window.start + len(window.content):
            window.memory = window.memory or memoryview(mmap.mmap(-1, _WINDOW_BYTES, mmap.MAP_PRIVATE))
            # Only a reader that goes on from where it was is likely to want what follows.
            goes_on = window.content and 0 <= offset - window.start < len(window.content) + _WINDOW_BYTES
            out = window.memory if goes_on else window.memory[: end - start + -end % _BLOCK_BYTES]
            window.start, window.content = start, out[:0]
            window.content = self._fill(out, start, end)
        return window.content[offset - window.start : end - window.start]

    def _fill(self, out: memoryview, start: int, end: int) -> memoryview:
        """Read into `out` from `start`, until `end` or the file's end is reached."""
        filled = 0
        while start + filled < end and (count := os.preadv(self.descriptor, [out[filled:]], start + filled)):
            filled += count
        return out[:filled]

    def _drop_cached_pages(self) -> None:
        with suppress(OSError):  # this is only advice, and a pipe takes none
            os.posix_fadvise(self.descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def fresh_status(path: Path, flags: int = 0) -> os.stat_result:
    """Like `os.stat`, but with attributes from the storage."""
    descriptor = _open(path, flags)
    with naming(path):
        try:
            return _refreshed(descriptor)
        finally:
            os.close(descriptor)


def forget_names(folder: Path) -> None:
    """Have NFS look up the names in `folder` anew. It remembers for a minute which file each one meant."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        fresh_status(folder, os.O_DIRECTORY)


def exists_afresh(path: Path) -> bool:
    """Tell whether the name is taken, without trusting what this machine remembers of it."""
    try:
        forget_names(path.parent)
        fresh_status(path, os.O_NOFOLLOW)
    except OSError as error:
        if error.errno in VANISHED:
            return False
        if error.errno not in (errno.ELOOP, errno.EACCES):  # a link, or a file that is closed to this user
            raise
    return True


def fingerprint_of(path: Path) -> str | None:
    """Read a file's fingerprint afresh. Return None if there is no such file."""
    try:
        with OpenFile(path, afresh=True) as file:
            return file.fingerprint()
    except FileNotFoundError:
        return None


def _open(path: Path | str, flags: int) -> int:
    flags |= os.O_RDONLY | os.O_NONBLOCK  # a named pipe must not make this wait
    try:
        return os.open(path, flags)
    except OSError as error:
        if error.errno != errno.EINVAL or not is_smb(Path(path).parent):
            raise
    # That is how Linux refuses a replaced file while it still keeps a handle of the old one.
    time.sleep(SMB_KEEPS_HANDLES_SECONDS)
    try:
        return os.open(path, flags)
    except OSError as error:
        if error.errno == errno.EINVAL:
            cause = (
                "another machine has replaced it, and SMB shows that only once no program here has it open"
            )
            raise OSError(errno.ESTALE, cause, str(path)) from None
        raise


def _refreshed(descriptor: int) -> os.stat_result:
    """Opening a file is enough to refresh its attributes on NFS, but not on FUSE or SMB."""
    if (code := native.refresh_attributes(descriptor)) and code not in _NO_STATX:
        raise OSError(code, os.strerror(code))
    return os.fstat(descriptor)
