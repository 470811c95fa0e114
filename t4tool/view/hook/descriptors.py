"""Real descriptors for packed frames, and for the folders of channels that have none.

Each is a file in memory whose name holds its attributes, so nothing has to be remembered or cleared up, and
the memory goes when the last descriptor or mapping does. A folder's file holds its path.
"""

from __future__ import annotations

import io
import os
import posix
import stat

from ..messages import file_in_memory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..tree import Attributes

_NAME = "t4tool view "
_DELETED = " (deleted)"


def unfilled(attributes: Attributes, size: int, flags: int = os.O_RDONLY) -> int:
    """Return a descriptor for reading `size` bytes, which are zeros until `fill`."""
    writable = file_in_memory(_NAME + " ".join(map(str, attributes)))
    try:
        posix.ftruncate(writable, size)
        return posix.open(f"/proc/self/fd/{writable}", flags)
    finally:
        posix.close(writable)


def fill(descriptor: int, content: bytes) -> None:
    writable = posix.open(f"/proc/self/fd/{descriptor}", os.O_WRONLY)
    try:
        rest = memoryview(content)
        while rest:
            rest = rest[posix.write(writable, rest) :]
    finally:
        posix.close(writable)


def holding(attributes: Attributes, content: bytes) -> int:
    # Nobody may take a folder's path for the content of a file.
    descriptor = unfilled(attributes, len(content), os.O_PATH if stat.S_ISDIR(attributes[0]) else os.O_RDONLY)
    try:
        fill(descriptor, content)
    except BaseException:
        posix.close(descriptor)
        raise
    return descriptor


def attributes_of(descriptor: int) -> Attributes | None:
    """Return None unless the descriptor is one of ours."""
    try:
        name = posix.readlink(f"/proc/self/fd/{descriptor}")
    except OSError:
        return None
    start = f"/memfd:{_NAME}"
    return tuple(map(int, name[len(start) :].split()[:-1])) if name.startswith(start) else None


def folder_of(descriptor: int | None) -> str:
    """Return the path of an open folder or of the working directory, also if `delete` has removed it."""
    link = "/proc/self/cwd" if descriptor is None else f"/proc/self/fd/{descriptor}"
    try:
        path = posix.readlink(link)
    except OSError:  # the path is too long to spell, or /proc is not mounted
        return link
    if not path.endswith(_DELETED) or posix.stat(link).st_nlink:
        return path
    if descriptor is not None and stat.S_ISDIR((attributes_of(descriptor) or (0,))[0]):
        with io.FileIO(link) as file:
            return os.fsdecode(file.readall())
    return path[: -len(_DELETED)]
