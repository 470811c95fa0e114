"""Frames of a pack as arrays."""

import errno
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from t4tool.errors import DataError
from t4tool.pack.file import PackFile
from t4tool.pack.index import Entry, Index
from t4tool.scratch import borrow

Points = NDArray[np.float32]


def read_array(pack: PackFile, entry: Entry) -> Points:
    return array_on(pack.read_into(entry, lambda: new_rows(entry.raw_bytes)), len(entry.dtypes))


def new_rows(size: int) -> memoryview:
    """Memory for a caller's array. With a few frames alive, malloc would map fresh pages for each."""
    return borrow(size) or np.empty(size, np.uint8).data


def array_on(rows: memoryview, width: int) -> Points:
    return np.frombuffer(rows, np.float32).reshape(len(rows) // (4 * width), width)


def bytes_of(points: Points) -> memoryview:
    """View a contiguous array as bytes, which `memoryview.cast` refuses to do for an empty one."""
    return points.reshape(-1).view(np.uint8).data


class PackReader:
    """An open pack, which threads, forked processes and pickled copies can all read at once.

    It keeps the frames and positions that it had when it was opened, also if the pack is replaced.
    """

    def __init__(self, filepath: str | os.PathLike[str]) -> None:
        self.filepath = os.fspath(filepath)
        self._path = Path(filepath).absolute()  # a copy may be opened in another working directory
        self._file: PackFile | None = PackFile(self._path)
        self._index = self._file.index
        self._names = list(self._index.entries)
        self._is_closed = False

    @property
    def names(self) -> list[str]:
        return self._names.copy()

    @property
    def fields(self) -> tuple[str, ...]:
        return self._index.fields

    @property
    def frames(self) -> list[dict[str, Any]]:
        """The entries of the index."""
        return [entry.as_json(self._index.kind) for entry in self._index.entries.values()]

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._index.entries

    def read_frame(self, index: int) -> Points:
        """Return the frame at a position from 0, as a writable (N, width) array."""
        if not 0 <= index < len(self):
            raise IndexError(f"{self.filepath}: no frame at position {index}; it holds {len(self)}")
        return self.read_frame_by_name(self._names[index])

    def read_frame_by_name(self, name: str) -> Points:
        """Return the frame that was the file `name`, as a writable (N, width) array."""
        if self._is_closed:
            raise ValueError(f"{self.filepath}: this reader is closed")
        try:
            return self._read(self._file or self._reopen(), name)
        except OSError as error:
            if error.errno != errno.ESTALE:  # NFS, after another machine replaced the pack
                raise
        return self._read(self._reopen(), name)

    def _read(self, file: PackFile, name: str) -> Points:
        if name not in self or name not in file.index.entries:
            raise KeyError(f"{self.filepath}: holds no frame {name}")
        return read_array(file, file.index.entries[name])

    def _reopen(self) -> PackFile:
        file = PackFile(self._path)
        if self._index.may_have_synthetic_names and _was_renamed(self._index, file.index):
            raise DataError(f"{self.filepath}: its frames were renamed since it was opened; open it anew")
        self._file = file
        return file

    def close(self) -> None:
        # The descriptor goes with the last reference, so that a read on another thread can finish.
        self._is_closed, self._file = True, None

    def __enter__(self) -> "PackReader":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_file": None}


def _was_renamed(old: Index, new: Index) -> bool:
    """Mending a suspect pack always drops one of its names, and gives others to different frames."""
    return not old.entries.keys() <= new.entries.keys()
