"""Finding the files that processes on this machine have open for writing."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress


def files_being_written(suffix: str) -> dict[int, int]:
    """Return the process ID of a writer for the inode number of each such file whose name has `suffix`.

    Only root sees other users' processes. The device is left out, since one file can be reached through
    several mounts. Other names are not looked at, since a dead network mount would make that hang.
    """
    try:
        processes = list(filter(str.isdecimal, os.listdir("/proc")))
    except FileNotFoundError:
        return {}
    writers = {}
    for process in processes:
        with suppress(OSError):  # it has ended, or is someone else's
            for inode in _inodes_written_by(f"/proc/{process}", suffix):
                writers[inode] = int(process)
    return writers


def _inodes_written_by(process: str, suffix: str) -> Iterator[int]:
    for number in os.listdir(f"{process}/fd"):
        link = f"{process}/fd/{number}"
        with suppress(OSError):  # closed meanwhile
            # The mode of the link tells how the file was opened.
            if os.readlink(link).endswith(suffix) and os.lstat(link).st_mode & stat.S_IWUSR:
                yield os.stat(link).st_ino
    with open(f"{process}/maps", "rb") as file:  # a mapping outlives its descriptor
        mappings, ending = file.read(), os.fsencode(suffix)
    for line in mappings.splitlines() if ending in mappings else ():
        _, permissions, _, _, inode, *_ = line.split()
        if line.endswith(ending) and b"w" in permissions and permissions.endswith(b"s"):
            yield int(inode)
