"""Reading a frame by its path, whether it is loose or packed."""

import errno
import operator
import os
from functools import lru_cache
from pathlib import Path

from t4tool.dataset.channel import Channel
from t4tool.dataset.frames import require_real_names
from t4tool.errors import DataError, SuspectPackError, naming
from t4tool.pack.file import PackFile
from t4tool.pack.index import Index
from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS
from t4tool.pack.packs import Packs
from t4tool.pack.reader import Points, array_on, new_rows, read_array
from t4tool.storage.reading import signature

_KEPT_INDEXES = 8192


def find_pack(filepath: str | os.PathLike[str]) -> str | None:
    """Return the pack that stands in for the folder of the frame `filepath`, if there is one."""
    path = Path(filepath)
    packs = list(Channel.at(path.parent).packs_found_by(os.path.isfile))
    if len(packs) > 1 and (both := Packs.open(packs, _open)):
        with both:
            if entry := both.index.entries.get(path.name):
                return str(both.holder(entry).path)
    return str(packs[0]) if packs else None


def read_points(filepath: str | os.PathLike[str], num_pts_feats: int | None = None) -> Points:
    """Return a frame as a writable (N, width) array: from its file if that exists, else from its pack.

    The width is `num_pts_feats` if given; else the pack's for a packed frame, and 5 for a file.
    """
    if num_pts_feats is not None:
        num_pts_feats = operator.index(num_pts_feats)  # a NumPy integer may be too narrow for a size
        if num_pts_feats < 1:
            raise ValueError(f"num_pts_feats is {num_pts_feats}, not a number of columns")
    path = Path(filepath)
    try:
        return _read_once(path, num_pts_feats)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
    return _read_once(path, num_pts_feats)  # it may have been on its way between folder and pack


def _read_once(path: Path, width: int | None) -> Points:
    try:
        return _read_loose(path, width or DEFAULT_NUM_PTS_FEATS)
    except FileNotFoundError:
        points = _read_packed(path)
    if width in (None, points.shape[1]):
        return points
    _require_whole_points(path, points.nbytes, width)
    return points.reshape(-1, width)


def _read_loose(path: Path, width: int) -> Points:
    with naming(path), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        _require_whole_points(path, size, width)
        if file.readinto(rows := new_rows(size)) != size:
            raise DataError(f"{path}: shrank while it was read; read it again once it is complete")
    return array_on(rows, width)


def _require_whole_points(path: Path, size: int, width: int) -> None:
    if size % (4 * width):
        raise DataError(
            f"{path}: {size:,} bytes is no whole number of points of {width} columns; give the right "
            "num_pts_feats or metainfo"
        )


def _read_packed(path: Path) -> Points:
    channel = Channel.at(path.parent)
    # Opening costs little beside decoding. It notices a replaced pack, also on NFS, and leaves no
    # descriptor to run out of or to share across a fork.
    where = "nor is its folder packed"
    if pack := Packs.open(_packs_of(channel), _open):
        with pack:
            for file in pack.files:
                _require_real_names_once(file, channel)
            if entry := pack.index.entries.get(path.name):
                return read_array(pack.holder(entry), entry)
        where = f"nor is it in {pack.place}"
    raise FileNotFoundError(errno.ENOENT, f"No such file, {where}", str(path))


@lru_cache(_KEPT_INDEXES)
def _packs_of(channel: Channel) -> list[Path]:
    return channel.packs  # making and spelling these paths takes longer than decoding a small frame


def _open(path: Path) -> PackFile:
    return PackFile(path, _index_of)


class _PackState:
    index: Index | None = None
    suspicion: str | None = None  # empty once the names have passed


@lru_cache(_KEPT_INDEXES)
def _state_for(path: Path, device: int, file_signature: tuple[int, ...]) -> _PackState:
    return _PackState()


def _state_of(pack: PackFile) -> _PackState:
    return _state_for(pack.path, pack.status.st_dev, signature(pack.status))


def _require_real_names_once(pack: PackFile, channel: Channel) -> None:
    state = _state_of(pack)
    if state.suspicion is None:
        try:
            require_real_names([pack], channel)
            state.suspicion = ""
        except SuspectPackError as error:
            state.suspicion = str(error)
    if state.suspicion:
        raise SuspectPackError(state.suspicion)


def _index_of(pack: PackFile) -> Index:
    state = _state_of(pack)
    if state.index is None:
        state.index = pack.read_index()
    return state.index
