"""The lock of a channel, made of folders because `flock` is absent or node-local on some clusters.

It stays safe when its holder is only stalled: all that a holder publishes or deletes passes through its
own folder inside the lock, and whoever breaks the lock removes that folder. So that folder is never
removed recursively and never made twice. docs/safety.md has the steps.
"""

import errno
import os
import stat
import threading
import time
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from t4tool.dataset.aside import AsidePack
from t4tool.dataset.channel import Channel, names_for_damaged
from t4tool.errors import BusyError, DataError, some
from t4tool.pack.index import FRAME_SUFFIX
from t4tool.storage.moving import (
    TEMPORARY_SUFFIX,
    make_folder,
    move,
    move_to_free_name,
    remove_if_empty,
    sync_folder,
    unlink,
)
from t4tool.storage.probing import is_taken, list_names
from t4tool.storage.reading import VANISHED, forget_names, fresh_status, is_coherent
from t4tool.storage.writing import require_not_stopping, stopping
from t4tool.workers import start_thread

STALE_SECONDS = 120
_BEAT_SECONDS = 5
_ATTEMPTS = 6
# NFS, FUSE and SMB keep a deleted file under such a name for as long as it is open.
_STILL_OPEN = ".nfs", ".fuse_hidden", ".__smb"

_open_locks: set["Lock"] = set()
os.register_at_fork(after_in_child=_open_locks.clear)


def is_locked(channel: Channel) -> bool:
    try:
        mode = os.lstat(channel.lock_folder).st_mode
    except FileNotFoundError:
        return False
    if not stat.S_ISDIR(mode):
        raise DataError(
            f"{channel.lock_folder}: not a folder, so not t4tool's lock; move it aside", code="in_the_way"
        )
    return True


def require_no_live_holder(channel: Channel) -> None:
    """Be busy if a live worker holds the lock. This writes nothing, so it goes by this machine's clock."""
    for name in list_names(channel.lock_folder):
        _require_stale(channel.lock_folder / name, time.time())


class Lock:
    """Context that holds a channel's lock, or raises `BusyError`."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._folder = channel.lock_folder
        self.owner = self._folder / _new_owner_name()  # the holder's folder
        self._numbers = count()
        self._released = threading.Event()
        self.is_held = False

    def __enter__(self) -> "Lock":
        _open_locks.add(self)
        try:
            start_thread(self._beat)
            self._take()
        except BaseException:
            self._released.set()
            _open_locks.discard(self)
            raise
        self.is_held = True
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._released.set()
        was_broken = isinstance(error, Exception) and self._was_broken()
        try:
            self.release()
        except (OSError, DataError):
            if error is None:  # else the first error says more, and the next run clears up
                raise
        finally:
            if not stopping.is_set():  # else `release_all` sees it through
                _open_locks.discard(self)
        if was_broken:
            raise BusyError(f"{self._folder}: another worker took over while this one was stalled") from None

    def release(self) -> bool:
        return _clear(self.owner, self._channel)

    def settle(self, pack: AsidePack) -> bool:
        return _settle(pack, self._channel)

    def temporary(self) -> Path:
        return self.place_for(f"{next(self._numbers)}{TEMPORARY_SUFFIX}")

    def place_for(self, name: str) -> Path:
        """Return a path in the holder's folder. Once the process is ending and clears that folder, refuse."""
        require_not_stopping()
        return self.owner / name

    def now(self) -> float:
        """Return the time by the file system's clock, which need not agree with this machine's."""
        os.utime(self.owner)
        return fresh_status(self.owner).st_mtime

    def _beat(self) -> None:
        while not self._released.wait(_BEAT_SECONDS):
            with suppress(OSError):
                os.utime(self.owner)

    def _was_broken(self) -> bool:
        try:
            fresh_status(self.owner)
        except OSError as error:
            return error.errno in VANISHED
        return False

    def _take(self) -> None:
        for attempt in range(1, _ATTEMPTS + 1):
            require_not_stopping()
            try:
                if self._try_to_take():
                    return
            except (BusyError, PermissionError):
                if attempt == _ATTEMPTS:  # until then, another taker may be backing off or opening up
                    raise
            except OSError as error:
                if error.errno not in VANISHED:  # as when the last holder removes the lock folder
                    raise
                os.stat(self._folder.parent)
            time.sleep(os.urandom(1)[0] / 255 * 0.01 * attempt)
        raise BusyError(f"{self._folder}: other workers keep taking this lock")

    def _try_to_take(self) -> bool:
        self.owner = self._folder / _new_owner_name()
        is_alone = False
        try:
            if not make_folder(self._folder):
                is_locked(self._channel)  # refuses a link
            try:
                make_folder(self.owner)
            except PermissionError:
                _remove_closed_lock(self._channel)
                return False
            forget_names(self._folder)
            names = os.listdir(self._folder)
            is_alone = names == [self.owner.name]
            if not is_alone:
                now = self.now()
        finally:
            if not is_alone:
                with suppress(OSError):
                    remove_if_empty(self.owner)
                    remove_if_empty(self._folder)
        for other in (self._folder / name for name in names if name != self.owner.name):
            _require_stale(other, now)
            if not _clear(other, self._channel):
                raise BusyError(f"{other}: a stalled worker still has files open here")
        return is_alone


def release_all(seconds: float) -> None:
    """Clear this process's locks from under its threads, just before it ends."""
    stopping.set()
    deadline = time.monotonic() + seconds
    while _open_locks and time.monotonic() < deadline:
        for lock in list(_open_locks):
            with suppress(OSError, DataError):
                if lock.is_held and lock.release():
                    _open_locks.discard(lock)
        time.sleep(0.01)


def _remove_closed_lock(channel: Channel) -> None:
    """Remove a lock that its maker did not live to open up. Else say who is in the way."""
    folder = channel.lock_folder
    with suppress(PermissionError):
        if remove_if_empty(folder):
            return
        require_no_live_holder(channel)
    cause = f"this lock is user {os.lstat(folder).st_uid}'s, and closed to you: {os.strerror(errno.EACCES)}"
    raise PermissionError(errno.EACCES, cause, str(folder))


def _clear(owner: Path, channel: Channel) -> bool:
    """Put back the packs and frames in `owner` and remove it. Tell whether it is gone."""
    try:
        names = list_names(owner)
    except PermissionError:
        if not remove_if_empty(owner):  # empty if its maker died before opening it up
            raise
        names = []
    temporaries = [name for name in names if name.endswith(TEMPORARY_SUFFIX)]
    packs = {name: pack for name in names if (pack := AsidePack.at(owner / name, channel))}
    frames = [name for name in names if name.endswith(FRAME_SUFFIX)]
    for name in temporaries:  # first, so that a holder who wakes up now has nothing left to publish
        unlink(owner / name)
    for pack in packs.values():
        _settle(pack, channel)
    for name in frames:
        make_folder(channel.folder)
        sync_folder(channel.folder.parent)  # whoever made it may have died before syncing
        try:
            if not move_to_free_name(owner / name, channel.folder / name, durably=True):
                unlink(owner / name)
        except FileNotFoundError:
            if is_taken(owner / name):  # so it is the channel folder that went
                return False
    others = {name for name in names if not name.startswith(_STILL_OPEN)}
    if strangers := others.difference(temporaries, packs, frames):
        raise DataError(
            f"{owner}: holds {some(strangers)}, which t4tool did not put there; move that away",
            code="in_the_way",
        )
    if not is_coherent(channel.folder.parent):
        for name in os.listdir(channel.folder.parent):
            if name.startswith(_outgoing_prefix(owner)):
                unlink(channel.folder.parent / name)
    is_gone = remove_if_empty(owner)
    with suppress(PermissionError):  # a colleague's, in a sticky folder; empty, it locks nothing
        remove_if_empty(owner.parent)
    return is_gone


def _settle(pack: AsidePack, channel: Channel) -> bool:
    """Put back a pack that was set aside if it is still needed, and tell whether it was. Else let it go."""
    with suppress(FileNotFoundError):  # another worker is clearing the same lock
        if pack.is_needed(channel):
            if move_to_free_name(pack.path, pack.home, durably=True):
                return True
            if pack.is_needed(channel):
                raise DataError(
                    f"{pack.home}: another program wrote this while t4tool was replacing the channel's pack, "
                    "which is safe in the lock; move this file to another folder and run `t4tool pack`",
                    code="packs_disagree",
                )
        sync_folder(pack.home.parent)  # whoever put the successor there may have died before syncing
        if pack.must_stay and not pack.is_still_home():
            any(move_to_free_name(pack.path, name, durably=True) for name in names_for_damaged(pack.home))
        elif is_coherent(pack.home.parent):
            unlink(pack.path)
        else:  # in the lock, a reader who still has it open would keep the channel busy
            outgoing = pack.home.with_name(f"{_outgoing_prefix(pack.path.parent)}{pack.path.stem}")
            move(pack.path, outgoing)
            unlink(outgoing)
    return False


def _outgoing_prefix(owner: Path) -> str:
    return f".t4tool-{owner.name.rpartition('.')[2]}-"


def _require_stale(owner: Path, now: float) -> None:
    try:
        status = os.lstat(owner)
        if not stat.S_ISDIR(status.st_mode):
            raise DataError(f"{owner}: t4tool did not put this in its lock; move it away", code="in_the_way")
        with suppress(PermissionError):
            status = fresh_status(owner, os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        return
    holder, (host, pid, pid_space) = owner.name, [*owner.name.rsplit(".", 3), "", ""][:3]
    if pid.isdecimal():
        holder = f"process {pid} on {host}"
        if pid_space == _pid_space() and not _is_at_work(int(pid), owner):
            return
    if now - status.st_mtime <= STALE_SECONDS:
        raise BusyError(
            f"{owner.parent}: locked by {holder} (if that has died, the lock lapses within "
            f"{STALE_SECONDS} s; never remove it by hand)"
        )


def _is_at_work(pid: int, owner: Path) -> bool:
    if pid == os.getpid():  # its release may have failed, and containers repeat their process IDs
        return any(lock.owner.name == owner.name for lock in list(_open_locks))
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True


def _new_owner_name() -> str:
    host = os.uname().nodename.replace("/", "_")
    return f"{host}.{os.getpid()}.{_pid_space()}.{os.urandom(6).hex()}"


@cache
def _pid_space() -> str:
    """Name the boot and PID namespace, within which a process ID has meaning."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}-{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return os.urandom(8).hex()  # shared with nobody
