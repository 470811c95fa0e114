"""Reading a frame by its path, whether it is loose or packed."""

import operator
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from t4tool.dataset.channel import Channel, is_frame_file
from t4tool.dataset.lookup import open_with_kept_index, read_frame, read_packed
from t4tool.dataset.metainfo import read_metainfo
from t4tool.dataset.width import LIKELY_WIDTHS, fits, likeliest_width
from t4tool.errors import DataError, naming
from t4tool.library.pcd import is_pcd, read_pcd
from t4tool.library.rows import Points, array_on, new_rows, read_array
from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS

_PCD_STARTS = b"# .PCD", b"VERSION "
_COMPARED_NEIGHBOURS = 16


def find_pack(filepath: str | os.PathLike[str]) -> str | None:
    """Return the pack that stands in for the folder of the frame `filepath`, if there is one."""
    path = Path(filepath)
    with suppress(FileNotFoundError, DataError):
        return read_packed(path, lambda pack, entry: str(pack.path))
    channel = Channel.at(path.parent)
    packs = (pack for each in (channel, channel.link_target()) if each for pack in each.packs)
    return next((str(pack) for pack in packs if os.path.isfile(pack)), None)


def read_points(filepath: str | os.PathLike[str], num_pts_feats: int | None = None) -> Points:
    """Return a frame as a writable (N, width) array: from its file if that exists, else from its pack.

    The width is `num_pts_feats` if given, and else the one that `t4tool pack` gives the frame.
    A `.pcd` file gives x, y, z, intensity and then its other fields.
    """
    width = None if num_pts_feats is None else operator.index(num_pts_feats)  # a NumPy integer may overflow
    if width is not None and width < 1:
        raise ValueError(f"num_pts_feats is {width}, not a number of columns")
    path = Path(filepath)
    if is_pcd(path):
        return read_pcd(path, width)
    points = read_frame(path, lambda path: _read_loose(path, width), read_array)
    if width in (None, points.shape[1]):
        return points
    _require_whole_points(path, points.nbytes, width)
    return points.reshape(-1, width)


def _read_loose(path: Path, width: int | None) -> Points:
    with naming(path), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if file.readinto(rows := new_rows(size)) != size:
            raise DataError(f"{path}: shrank while it was read; read it again once it is complete")
    if bytes(rows[:8]).startswith(_PCD_STARTS):
        raise DataError(f"{path}: a PCD file under another name; rename it to end in .pcd")
    width = width or _width_of_loose(path, size)
    _require_whole_points(path, size, width)
    return array_on(rows, width)


def _width_of_loose(path: Path, size: int) -> int:
    """Go by the metainfo, the pack and the sizes of the channel's files, in that order."""
    if not is_frame_file(path.name):
        return DEFAULT_NUM_PTS_FEATS
    channel = Channel.at(path.parent)
    if (metainfo := read_metainfo(channel.usual_metainfo(path.name))) and metainfo.num_pts_feats:
        return metainfo.num_pts_feats
    with suppress(OSError, DataError):  # a pack that cannot be read must not hide a loose frame
        if packs := open_with_kept_index(channel):
            with packs:
                index = packs.files[0].index
                if any(entry.n_points for entry in index.entries.values()) and fits(size, index.width):
                    return index.width
    sizes = [size]
    if [width for width in LIKELY_WIDTHS if fits(size, width)] != [DEFAULT_NUM_PTS_FEATS]:
        with suppress(OSError), os.scandir(path.parent) as listing:
            frames = (entry for entry in listing if is_frame_file(entry.name))
            sizes += (entry.stat().st_size for entry in islice(frames, _COMPARED_NEIGHBOURS))
    return likeliest_width(sizes)


def _require_whole_points(path: Path, size: int, width: int) -> None:
    if not fits(size, width):
        raise DataError(
            f"{path}: {size:,} bytes is no whole number of points of {width} columns; give the right "
            "num_pts_feats or metainfo"
        )
