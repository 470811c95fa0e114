"""Where the parts of a LiDAR channel lie."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from t4tool.pack.index import FRAME_SUFFIX, PACK_SUFFIX


def is_frame_file(name: str) -> bool:
    return name.endswith(FRAME_SUFFIX) and not name.startswith("._")  # macOS leaves such companions


def list_names(folder: Path) -> list[str]:
    """List a folder that need not exist."""
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


class Channel(NamedTuple):
    """A folder of loose frames, the pack beside it, or both. Neither has to exist."""

    folder: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "Channel":
        """The channel of this folder or pack. A link keeps its name, since its pack lies beside it."""
        folder = Path(path)
        if folder.name in ("", ".."):
            folder = Path(os.path.realpath(folder))
        if _is_pack_name(folder.name) and not folder.is_dir():
            folder = folder.with_name(folder.name.removesuffix(PACK_SUFFIX))
        return cls(folder)

    @property
    def pack(self) -> Path:
        return self.beside(PACK_SUFFIX)

    @property
    def metainfo_folder(self) -> Path:
        return self.beside("_INFO")

    def beside(self, suffix: str) -> Path:
        return self.folder.parent / (self.folder.name + suffix)

    @property
    def data_root(self) -> Path | None:
        data = self.folder.parent
        if data.name != "data":
            data = Path(os.path.realpath(data))
        return data.parent if data.name == "data" else None

    def loose_names(self) -> list[str]:
        return sorted(filter(is_frame_file, list_names(self.folder)))


def channels_in(data: Path) -> Iterator[Channel]:
    """Yield the channels directly in a `data` folder, by name."""
    with os.scandir(data) as listing:
        entries = list(listing)
    packs = {entry.name for entry in entries if _is_pack_name(entry.name) and not entry.is_dir()}
    packed = {name.removesuffix(PACK_SUFFIX) for name in packs}
    # os.path.isdir, because DirEntry.is_dir raises on a link that loops.
    folders = {e.name for e in entries if (os.path.isdir(e) if e.is_symlink() else e.is_dir())}
    for name in sorted(packed | folders):
        if name in packed or _may_hold_frames(data / name):
            yield Channel(data / name)


def _is_pack_name(name: str) -> bool:
    stem = name.removesuffix(PACK_SUFFIX)
    return stem not in (name, "", ".", "..") and not name.startswith("._")


def _may_hold_frames(folder: Path) -> bool:
    try:
        return any(map(is_frame_file, list_names(folder)))
    except OSError:
        return True  # then the fault is reported for this folder alone, and the other channels go on
