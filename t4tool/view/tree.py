"""What a path would be if every frame were loose.

Callers try the real file system first, since a loose file wins, and ask here about what they did not find.
This module decides which paths may stand for a channel or a frame, and leaves all reading of packs to `ask`.
"""

from __future__ import annotations

import errno
import os
import posix  # the same calls as in `os`, where the hook replaces them
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    # Mode, inode, device, owner, group, size, and the times of modification and change in nanoseconds.
    Attributes = tuple[int, ...]
    # Gives a writable buffer of a size. Without one, content comes as `bytes`.
    Allocate = Callable[[int], Any] | None
    # The pack, the attributes and the content; None if the path is not packed.
    Answer = tuple[str, Attributes, Any] | None
    Ask = Callable[[str, str, Allocate], Answer]

FRAME_SUFFIX = ".pcd.bin"
PACK_SUFFIXES = ".pack", ".dpack"
MAGIC_STARTS = b"T4PACK", b"T4DENS"
LOCK_SUFFIX = ".pack.lock"

# What can be asked about a channel's folder, and about a frame.
FOLDER, NAMES, MAKE_FOLDER = "folder", "names", "make folder"
ATTRIBUTES, CONTENT, UNPACK = "attributes", "content", "unpack"

# NFS says ESTALE of a file that another machine has deleted.
ABSENT = errno.ENOENT, errno.ESTALE, errno.ENOTDIR

# A program may use a folder by a short path whose long form it cannot. That must not become an error.
_OUT_OF_REACH = (*ABSENT, errno.ELOOP, errno.ENAMETOOLONG, errno.EACCES)
_MAX_LINKS = 40  # as in Linux
_INODE_PRIME = 2**62 - 57
# A pack that is being replaced may lie in its lock for a moment, and come back as the other kind.
_SUFFIXES_TO_TRY = (*PACK_SUFFIXES, LOCK_SUFFIX, *PACK_SUFFIXES)


class Tree:
    """All paths are absolute, and have been through `without_dots`."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def describe(self, path: str, follow_links: bool = True) -> Answer:
        """Find the packed frame, or the folder of a packed channel, that `path` stands for."""
        paths = link_chain(path)
        if len(paths) > 1 and not follow_links:
            return None
        return self._ask_about_frame(ATTRIBUTES, paths, None) or self._describe_folder(paths)

    def read(self, path: str, allocate: Allocate = None) -> Answer:
        return self._ask_about_frame(CONTENT, link_chain(path), allocate)

    def unpack(self, path: str) -> None:
        """Give a packed frame its loose file."""
        self._ask_about_frame(UNPACK, link_chain(path), None)

    def make_folder(self, folder: str) -> None:
        """If `folder` is that of a packed channel, make it again, so that something can be put in it."""
        if self.is_channel(folder):
            self._ask(MAKE_FOLDER, link_chain(folder)[-1], None)

    def added_names(self, folder: str, real_names: list[str]) -> dict[str, bool]:
        """Return the names that `folder` has only in the view, and for each whether it is a folder's.

        List the real names first: a frame goes only once it is packed, so none is then missed.
        """
        listed, names = "/".join(real_names), {}
        if not real_names or FRAME_SUFFIX in listed:
            _forget_names(os.path.dirname(folder))
        for channel in filter(self.pack_beside, _ends(link_chain(folder))):
            answer = self._ask(NAMES, channel, None)
            if answer and answer[2]:
                names.update(dict.fromkeys(os.fsdecode(answer[2]).split("/"), False))
        if any(suffix in listed for suffix in PACK_SUFFIXES):
            names.update(dict.fromkeys(self._channels_among(folder, real_names), True))
        for name in real_names if names else ():
            names.pop(name, None)
        return names

    def is_channel(self, folder: str) -> bool:
        return bool(self._describe_folder(link_chain(folder)))

    def pack_beside(self, folder: str) -> Answer:
        """Describe `folder` if a pack stands in for it, and not only for what it links to."""
        if os.path.basename(folder).startswith("._"):  # macOS leaves such companions
            return None
        for suffix in _SUFFIXES_TO_TRY:
            path = folder + suffix
            status = _status(path, False)
            if not status:
                continue
            if suffix == LOCK_SUFFIX:
                return self._ask(FOLDER, folder, None)
            if stat.S_ISLNK(status.st_mode):
                status = _status(path, True) or status
            if not stat.S_ISDIR(status.st_mode) and _is_meant_as_pack(path):
                return path, folder_attributes(folder, status), None
        return None

    def _channels_among(self, folder: str, names: Iterable[str]) -> list[str]:
        """Return the names of the channels whose packs are among these names in `folder`."""
        suffixes = *PACK_SUFFIXES, LOCK_SUFFIX
        stems = {name[: -len(suffix)] for name in names for suffix in suffixes if name.endswith(suffix)}
        return sorted(stem for stem in stems if stem.strip(".") and self.pack_beside(f"{folder}/{stem}"))

    def _describe_folder(self, paths: list[str]) -> Answer:
        return next(filter(None, map(self.pack_beside, _ends(paths))), None)

    def _ask_about_frame(self, question: str, paths: list[str], allocate: Allocate) -> Answer:
        is_frame = paths[0].endswith(FRAME_SUFFIX) or paths[-1].endswith(FRAME_SUFFIX)
        return self._ask(question, paths[0], allocate) if is_frame else None


def may_be_packed(path: str) -> bool:
    """Tell quickly, and mostly with a no, whether the view could have anything at an absent path."""
    if path.endswith((FRAME_SUFFIX, "/", ".")) or "../" in path:
        return True
    for suffix in _SUFFIXES_TO_TRY:
        if posix.access(path + suffix, os.F_OK, follow_symlinks=False):
            return True
    return posix.access(path, os.F_OK, follow_symlinks=False)  # a link


def _ends(paths: list[str]) -> list[str]:
    """Of a chain of links, the pack lies beside the first or the last."""
    return paths[:1] + paths[1:][-1:]


def _has_pack_or_lock(folder: str) -> bool:
    return any(_status(folder + suffix, False) for suffix in _SUFFIXES_TO_TRY)


def _is_meant_as_pack(path: str) -> bool:
    """Git and others also end names in .pack. A damaged pack still has to count, so that it is reported."""
    data = os.path.dirname(path)
    is_in_data = os.path.basename(data) == "data"
    if is_in_data and _status(f"{data}/../annotation", True):
        return True
    try:
        descriptor = posix.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            start = posix.pread(descriptor, 8, 0)
            if start.startswith(MAGIC_STARTS) or (is_in_data and not any(start)):
                return True
            return posix.pread(descriptor, 8, max(0, posix.fstat(descriptor).st_size - 8))[:6] in MAGIC_STARTS
        finally:
            posix.close(descriptor)
    except OSError as error:
        return is_in_data or error.errno in (errno.EIO, *ABSENT)  # it was there, and is being replaced


def folder_attributes(folder: str, pack: os.stat_result) -> Attributes:
    """Whoever may read the pack may enter its folder."""
    mode = stat.S_IFDIR | pack.st_mode & 0o666 | (pack.st_mode & 0o444) >> 2
    return _attributes(folder, "", pack, mode, 4096, pack.st_mtime_ns)


def frame_attributes(
    folder: str, name: str, pack: os.stat_result, size: int, mtime: int | None
) -> Attributes:
    modified = pack.st_mtime_ns if mtime is None else mtime * 10**9
    return _attributes(folder, name, pack, stat.S_IFREG | pack.st_mode & 0o777, size, modified)


def _attributes(
    folder: str, name: str, pack: os.stat_result, mode: int, size: int, modified: int
) -> Attributes:
    """The inode number outlasts any one pack file, and is not that of a real file."""
    parent, channel = os.path.split(link_chain(folder)[-1])
    above = _status(parent, True)
    identity = os.fsencode(f"{above.st_ino if above else parent}/{channel}/{name}")
    inode = 2**62 + int.from_bytes(identity, "big") % _INODE_PRIME
    return mode, inode, pack.st_dev, pack.st_uid, pack.st_gid, size, modified, pack.st_ctime_ns


def as_status(attributes: Attributes) -> os.stat_result:
    mode, inode, device, owner, group, size, modified, changed = attributes
    times = {"st_atime": modified, "st_mtime": modified, "st_ctime": changed}
    more: dict[str, float] = {"st_blksize": 4096, "st_blocks": -(-size // 512), "st_rdev": 0}
    for name, nanoseconds in times.items():
        more[name], more[f"{name}_ns"] = nanoseconds // 10**9 + nanoseconds % 10**9 * 1e-9, nanoseconds
    seconds = [nanoseconds // 10**9 for nanoseconds in times.values()]
    return os.stat_result((mode, inode, device, 1, owner, group, size, *seconds), more)


def link_chain(path: str, links_left: int = _MAX_LINKS) -> list[str]:
    """Return `path`, then what it links to, and so on."""
    try:
        target = posix.readlink(path)
    except OSError as error:
        if error.errno in (errno.EINVAL, *_OUT_OF_REACH):
            return [path]
        raise
    if not links_left:
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
    target = without_dots(os.path.join(os.path.dirname(path), target), links_left - 1)
    return [path, *link_chain(target, links_left - 1)]


def without_dots(path: str, links_left: int = _MAX_LINKS) -> str:
    """Resolve `.` and `..` as Linux does, but also through the folder of a channel that has none."""
    if "/." not in path and "//" not in path:
        return path.rstrip("/") or "/"
    done = ""
    for part in path.split("/"):
        if part == ".." and done:
            paths = link_chain(done, links_left)
            status = _status(done, True)
            if stat.S_ISDIR(status.st_mode) if status else any(map(_has_pack_or_lock, paths)):
                done = paths[-1].rpartition("/")[0]
            else:
                done += "/.."  # which leads nowhere, here as for Linux
        elif part not in ("", ".", ".."):
            done += f"/{part}"
    return done or "/"


def _status(path: str, follow_links: bool) -> os.stat_result | None:
    try:
        return posix.stat(path, follow_symlinks=follow_links)
    except OSError as error:
        if error.errno in _OUT_OF_REACH:
            return None
        raise


def _forget_names(folder: str) -> None:
    """NFS remembers for a minute that there was no pack, unless its folder is opened."""
    try:
        posix.close(posix.open(folder, os.O_RDONLY | os.O_DIRECTORY))
    except OSError:
        return
