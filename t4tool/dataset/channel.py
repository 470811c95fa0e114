"""Where the parts of a LiDAR channel lie."""

import os
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from t4tool.pack.formats import DAMAGED_SUFFIX, PACK_FORMATS, PACK_SUFFIX, PackFormat, without_damaged_suffix
from t4tool.pack.index import FRAME_SUFFIX
from t4tool.storage.probing import is_folder, is_link, is_taken, list_names, target_of

LOCK_SUFFIX = f"{PACK_SUFFIX}.lock"


def is_frame_file(name: str) -> bool:
    """Tell whether this is a frame's name. Hidden files are copiers' temporaries, or macOS's companions."""
    return name.endswith(FRAME_SUFFIX) and not name.startswith(".")


class Channel(NamedTuple):
    """A folder of loose frames, the pack beside it, or both. Neither has to exist."""

    folder: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "Channel":
        """Return the channel of this folder or pack. A link is not followed: its pack lies beside it."""
        folder = path if isinstance(path, Path) else Path(path)
        if folder.name in ("", ".."):
            folder = Path(target_of(folder))
        if (name := _channel_packed_in(without_damaged_suffix(folder).name)) and not is_folder(folder):
            folder = folder.with_name(name)
        return cls(folder)

    def pack(self, pack_format: PackFormat) -> Path:
        return self.beside(pack_format.suffix)

    @property
    def packs(self) -> tuple[Path, ...]:
        return _packs_of(self)

    def link_target(self) -> "Channel | None":
        """If the folder is a link, return the channel that it leads to."""
        return Channel(Path(target_of(self.folder))) if is_link(self.folder) else None

    def has_pack(self) -> bool:
        """Tell whether there is a pack, or a lock in which a writer may have set it aside."""
        # The packs twice, since a writer may finish between the looks.
        return any(map(is_taken, (*self.packs, self.lock_folder, *self.packs)))

    def leads_to_pack(self) -> bool:
        """Tell whether this channel has a pack, or is a link to one that has."""
        return self.has_pack() or bool((target := self.link_target()) and target.has_pack())

    @property
    def lock_folder(self) -> Path:
        return self.beside(LOCK_SUFFIX)

    @property
    def metainfo_folder(self) -> Path:
        return self.beside("_INFO")

    def usual_metainfo(self, name: str) -> Path:
        return self.metainfo_folder / f"{name.removesuffix(FRAME_SUFFIX)}.json"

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


@lru_cache(8192)  # making and spelling these paths takes longer than decoding a small frame
def _packs_of(channel: Channel) -> tuple[Path, ...]:
    return tuple(channel.pack(pack_format) for pack_format in PACK_FORMATS)


def names_for_damaged(pack: Path) -> Iterator[Path]:
    """Yield the names under which a damaged pack can be kept, without end."""
    yield pack.with_name(f"{pack.name}{DAMAGED_SUFFIX}")
    yield from (pack.with_name(f"{pack.name}{DAMAGED_SUFFIX}-{number}") for number in count(2))


def channels_in(data: Path) -> Iterator[Channel]:
    """Yield the channels directly in a `data` folder, by name."""
    with os.scandir(data) as listing:
        entries = list(listing)
    folders = {e.name for e in entries if e.is_dir(follow_symlinks=False)}
    packed = {name for e in entries if e.name not in folders and (name := _channel_packed_in(e.name))}
    # A channel's only pack may be set aside in its lock.
    packed |= {name.removesuffix(LOCK_SUFFIX) for name in folders if name[1:].endswith(LOCK_SUFFIX)}
    for name in sorted(packed.union(folders, (e.name for e in entries if e.is_symlink()))):
        if name in packed or (not name.endswith(LOCK_SUFFIX) and _may_hold_frames(data / name)):
            yield Channel(data / name)


def _channel_packed_in(file_name: str) -> str | None:
    name, suffix = os.path.splitext(file_name)
    return (
        name
        if any(suffix == pack_format.suffix for pack_format in PACK_FORMATS) and not name.startswith("._")
        else None
    )


def _may_hold_frames(folder: Path) -> bool:
    try:
        if names := list_names(folder):
            return any(map(is_frame_file, names))
        return Channel(folder).leads_to_pack()
    except OSError:
        return True  # then the fault is reported for this folder alone, and the other channels go on
