"""`PackReader`: one pack, read by position or by name."""

import errno
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from t4tool.dataset.aside import packs_set_aside
from t4tool.dataset.channel import Channel
from t4tool.errors import DamagedPackError, DataError
from t4tool.library.rows import Points, read_array
from t4tool.pack.file import PackFile
from t4tool.pack.index import MARK_BYTES, Entry, local_name, stored_name
from t4tool.storage.reading import forget_names, signature


class PackReader:
    """An open pack, which threads, forked processes and pickled copies can all read at once.

    It keeps the frames and positions that it had when it was opened. If the pack is replaced, a reader
    that has to open it again gives the same points as before, or an error.
    """

    def __init__(self, filepath: str | os.PathLike[str]) -> None:
        self.filepath = os.fspath(filepath)
        self._path = Path(filepath).absolute()  # a copy may be opened in another working directory
        self._file: PackFile | None = _open(self._path)
        self._index, self._status = self._file.index, self._file.status
        self._names = list(map(stored_name, self._index.entries))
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
        return [entry.as_json(self._index.format) for entry in self._index.entries.values()]

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and local_name(name) in self._index.entries

    def read_frame(self, index: int) -> Points:
        """Return the frame at a position from 0, as a writable (N, width) array."""
        if not 0 <= index < len(self):
            raise IndexError(f"{self.filepath}: no frame at position {index}; it holds {len(self)}")
        return self.read_frame_by_name(self._names[index])

    def read_frame_by_name(self, name: str) -> Points:
        """Return the frame that was the file `name`, as a writable (N, width) array."""
        if self._is_closed:
            raise ValueError(f"{self.filepath}: this reader is closed")
        if name not in self:
            raise KeyError(f"{self.filepath}: holds no frame {name}")
        entry = self._index.entries[local_name(name)]
        try:
            return self._read(self._file or self._reopen(), entry)
        except DamagedPackError:  # FUSE lets the cached pages of a pack and of its successor mix
            pass
        except OSError as error:
            if error.errno != errno.ESTALE:  # NFS, after another machine replaced the pack
                raise
        forget_names(self._path.parent)
        return self._read(self._reopen(afresh=True), entry)

    def _read(self, file: PackFile, entry: Entry) -> Points:
        if not (twin := file.index.entries.get(entry.name)):
            raise self._replaced()
        points = read_array(file, twin)
        if signature(file.status)[:3] != signature(self._status)[:3] and not self._is_same(entry, twin, file):
            raise self._replaced()
        if not self._is_closed:
            self._file = file
        return points

    def _is_same(self, entry: Entry, twin: Entry, file: PackFile) -> bool:
        """Tell whether the `twin` in another file is the frame that `entry` was."""
        if marks := self._index.marks:
            position = self._positions[entry.name] * MARK_BYTES
            return (
                twin.raw_bytes == entry.raw_bytes
                and file.mark(twin) == marks[position : position + MARK_BYTES]
            )
        # A pack from another writer has no marks. Its frames are known only while their blobs stay in place.
        now, then = file.status, self._status
        is_untouched = (now.st_size, now.st_mtime_ns) == (then.st_size, then.st_mtime_ns)
        is_in_place = (twin.offset, twin.size, twin.n_points) == (entry.offset, entry.size, entry.n_points)
        return is_in_place and (is_untouched or now.st_size > then.st_size)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self._index.entries)}

    def _reopen(self, *, afresh: bool = False) -> PackFile:
        try:
            return _open(self._path, afresh=afresh)
        except FileNotFoundError:
            if Channel.at(self._path).has_pack():  # in the other codec
                raise self._replaced() from None
            raise

    def _replaced(self) -> DataError:
        return DataError(
            f"{self.filepath}: the pack was replaced or its frames renamed since this reader opened it; "
            "open it anew"
        )

    def close(self) -> None:
        # The descriptor goes with the last reference, so that a read on another thread can finish.
        self._is_closed, self._file = True, None

    def __enter__(self) -> "PackReader":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_file": None}


def _open(path: Path, *, afresh: bool = False) -> PackFile:
    """Open a pack, also while a writer has set it aside to put its successor in place."""
    with suppress(FileNotFoundError):
        return PackFile(path, afresh=afresh)
    channel = Channel.at(path)
    for aside in packs_set_aside(channel):
        with suppress(FileNotFoundError):
            if aside.home == path and aside.is_needed(channel):
                return PackFile(aside.path, afresh=afresh)
    forget_names(path.parent)
    return PackFile(path, afresh=afresh)
