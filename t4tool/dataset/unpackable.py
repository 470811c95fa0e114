"""Finding the LiDAR channels whose frames are not `*.pcd.bin` files, and so cannot be packed."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from t4tool.dataset.channel import LOCK_SUFFIX, Channel
from t4tool.dataset.jsonfile import read_json
from t4tool.errors import DataError
from t4tool.storage.probing import list_names

_POINT_CLOUD_SUFFIXES = ".pcd", ".bin", ".ply", ".las", ".laz"


class Unpackable(NamedTuple):
    folder: Path
    suffix: str  # of most of its files
    n_files: int  # with that suffix


def unpackable_channels(root: Path, channels: Collection[Channel]) -> Iterator[Unpackable]:
    """Yield those of the data root `root`, whose packable ones are `channels`."""
    taken = {channel.folder.name for channel in channels}
    for name in sorted(list_names(root / "data")):
        # Camera and metainfo folders are the largest, and not worth a second listing.
        if name in taken or name.startswith((".", "CAM_")) or name.endswith(("_INFO", "pack", LOCK_SUFFIX)):
            continue
        files = list_names(root / "data" / name)
        if suffixes := Counter(_suffix_of(file) for file in sorted(files) if file[0] != "."):
            ((suffix, n_files),) = suffixes.most_common(1)
            if _is_lidar(root, name, suffix.lower()):
                yield Unpackable(root / "data" / name, suffix, n_files)


def _suffix_of(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem[-len(".pcd") :] + suffix if stem.lower().endswith(".pcd") else suffix


def _is_lidar(root: Path, channel: str, suffix: str) -> bool:
    """Go by sensor.json, and else by the names. Radars have `.pcd` files too."""
    with suppress(OSError, DataError):
        sensors = read_json(root / "annotation" / "sensor.json")
        for sensor in sensors if isinstance(sensors, list) else ():
            if isinstance(sensor, dict) and sensor.get("channel") == channel:
                return str(sensor.get("modality")).lower() == "lidar"
    return suffix.endswith(_POINT_CLOUD_SUFFIXES) and "radar" not in channel.lower()
