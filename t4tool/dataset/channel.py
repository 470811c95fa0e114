"""Where the parts of a LiDAR channel lie."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from t4tool.dataset.probing import is_folder, target_of
from t4tool.dataset.probing import list_names as list_names
from t4tool.pack.index import FRAME_SUFFIX, PACK_SUFFIX

LOCK_SUFFIX = f"{PACK_SUFFIX}.lock"


def is_frame_file(name: str) -> bool:
    return name.endswith(FRAME_SUFFIX) and not name.startswith("._")  # macOS leaves such companions


class Channel(NamedTuple):
    """A folder of loose frames, the pack beside it, or both. Neither has to exist."""

    folder: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "Channel":
        """The channel of this folder or pack. A link keeps its name, since its pack lies beside it."""
        folder = Path(path)
        if folder.name in ("", ".."):
            folder = Path(target_of(folder))
        if _is_pack_name(folder.name) and not is_folder(folder):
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
            data = Path(target_of(data))
        return data.parent if data.name == "data" else None

    def loose_names(self) -> list[str]:
        return sorted(filter(is_frame_file, list_names(self.folder)))


def channels_in(data: Path) -> Iterator[Channel]:
    """Yield the channels directly in a `data` folder, by name."""
    with os.scandir(data) as listing:
        entries = list(listing)
    folders = {e.name for e in entries if e.is_dir(follow_symlinks=False)}
    packed = {
        e.name.removesuffix(PACK_SUFFIX) for e in entries if _is_pack_name(e.name) and e.name not in folders
    }
    for name in sorted(packed.union(folders, (e.name for e in entries if e.is_symlink()))):
        if name in packed or (not name.endswith(LOCK_SUFFIX) and _may_hold_frames(data / name)):
            yield Channel(data / name)


def _is_pack_name(name: str) -> bool:
    stem = name.removesuffix(PACK_SUFFIX)
    return stem not in (name, "", ".", "..") and not name.startswith("._")


def _may_hold_frames(folder: Path) -> bool:
    try:
        return any(map(is_frame_file, list_names(folder)))
    except OSError:
        return True  # then the fault is reported for this folder alone, and the other channels go on
