"""What takes up the space in a folder, by kind of file."""

import os
import stat
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from t4tool.dataset.channel import is_frame_file
from t4tool.pack.formats import PACK_FORMATS
from t4tool.storage.probing import is_folder
from t4tool.storage.reading import VANISHED

FILE_KINDS = "loose_frames", "packs", "images", "rosbags", "maps", "tables", "other"

# All that is in these folders is of one kind, such as the images of a map.
_KIND_OF_FOLDER = {"annotation": "tables", "input_bag": "rosbags", "map": "maps"}
_KIND_OF_SUFFIX = {
    **dict.fromkeys((pack_format.suffix for pack_format in PACK_FORMATS), "packs"),
    **dict.fromkeys((".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"), "images"),
    **dict.fromkeys((".bag", ".db3", ".mcap"), "rosbags"),
    ".osm": "maps",
}


class Usage:
    """The number of files of each kind, and the sum of their sizes."""

    def __init__(self) -> None:
        self.files = dict.fromkeys(FILE_KINDS, 0)
        self.bytes = dict.fromkeys(FILE_KINDS, 0)

    def add_file(self, kind: str, size: int) -> None:
        self.files[kind] += 1
        self.bytes[kind] += size

    def add(self, other: "Usage") -> None:
        for kind in FILE_KINDS:
            self.files[kind] += other.files[kind]
            self.bytes[kind] += other.bytes[kind]


class _LinkedFile(NamedTuple):
    identity: tuple[int, int]
    n_names: int
    kind: str
    size: int


class Contents:
    """The files at and below `paths`, but for the `skipped` ones. No link below a path is followed."""

    def __init__(self, paths: Iterable[Path], skipped: Container[str] = ()) -> None:
        self.unshared = Usage()
        self.linked: list[_LinkedFile] = []
        self.errors: list[OSError] = []
        self._skipped = skipped
        self._folders: list[tuple[str, str | None]] = []  # still to be listed, with the kind of all in them
        for path in paths:
            with self._noting_errors():
                if is_folder(path):
                    self._list(os.fspath(path), _KIND_OF_FOLDER, None)
                else:
                    self._add(os.lstat(path), _kind_of_file("", path.name))
        while self._folders:
            folder, kind = self._folders.pop()
            with self._noting_errors():
                self._list(folder, {}, kind)

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in VANISHED:
                self.errors.append(error)

    def _list(self, folder: str, kinds_of_folders: Mapping[str, str], kind: str | None) -> None:
        with os.scandir(folder) as listing:
            for entry in listing:
                if entry.path in self._skipped:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    self._folders.append((entry.path, kinds_of_folders.get(entry.name, kind)))
                    continue
                try:
                    status = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue  # removed since it was listed
                self._add(status, kind or _kind_of_file(folder, entry.name))

    def _add(self, status: os.stat_result, kind: str) -> None:
        kind = kind if stat.S_ISREG(status.st_mode) else "other"
        if status.st_nlink > 1:
            self.linked.append(
                _LinkedFile((status.st_dev, status.st_ino), status.st_nlink, kind, status.st_size)
            )
        else:
            self.unshared.add_file(kind, status.st_size)


class Tally:
    """Adds up contents. A file with several hard links counts where it is first met."""

    def __init__(self) -> None:
        self.total = Usage()
        self._names_to_come: dict[tuple[int, int], int] = {}

    def count(self, contents: Contents) -> Usage:
        """Return what `contents` adds to the total."""
        usage = Usage()
        usage.add(contents.unshared)
        for file in contents.linked:
            if file.identity not in self._names_to_come:
                usage.add_file(file.kind, file.size)
            if left := self._names_to_come.pop(file.identity, file.n_names) - 1:
                self._names_to_come[file.identity] = left
        self.total.add(usage)
        return usage


def _kind_of_file(folder: str, name: str) -> str:
    if is_frame_file(name):
        return "loose_frames"
    suffix = os.path.splitext(name.lower().removesuffix(".zstd"))[1]  # rosbag2 compresses whole files
    if name == "manifest.json" or (suffix == ".json" and folder.endswith("_INFO")):
        return "tables"
    return _KIND_OF_SUFFIX.get(suffix, "other")
