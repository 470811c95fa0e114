"""Finding a frame by its path, whether it is loose or packed.

Each lookup opens the pack again. That costs little beside decoding, notices a replaced pack, and leaves no
descriptor to run out of or to share across a fork. Only the parsed indexes are kept.
"""

import errno
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar

from t4tool.dataset.channel import Channel
from t4tool.dataset.listing import ChannelListing
from t4tool.dataset.names import find_suspicion
from t4tool.dataset.opening import open_packs
from t4tool.errors import DamagedPackError, SuspectPackError
from t4tool.pack.compact import compacted
from t4tool.pack.file import PackFile
from t4tool.pack.index import Entry, Index
from t4tool.pack.packed import PackedFrames
from t4tool.storage.probing import target_of
from t4tool.storage.reading import VANISHED, forget_names, signature

T = TypeVar("T")

_KEPT_INDEXES = 8192


def read_frame(path: Path, from_file: Callable[[Path], T], from_pack: Callable[[PackFile, Entry], T]) -> T:
    """Return what `from_file` makes of the frame's file or, if there is none, `from_pack` of its entry."""

    def attempt(afresh: bool) -> T:
        try:
            return from_file(path)
        except FileNotFoundError:
            return read_packed(path, from_pack, afresh=afresh)

    try:
        return attempt(afresh=False)
    except DamagedPackError:
        pass
    except OSError as error:
        if error.errno not in VANISHED:
            raise
    # The frame may have been on its way between folder and pack, or this machine's caches may be stale.
    forget_names(path.parent.parent)
    forget_names(path.parent)
    return attempt(afresh=True)


def read_packed(path: Path, from_pack: Callable[[PackFile, Entry], T], *, afresh: bool = False) -> T:
    """Look in the pack beside the frame's folder, and then in the one that any links in `path` lead to."""
    try:
        return _read_beside(path, from_pack, afresh)
    except FileNotFoundError:
        target = Path(target_of(path))
        if target.parts[-2:] == path.parts[-2:] and str(target.parent.parent) == target_of(
            path.parent.parent
        ):
            raise
        if afresh:
            forget_names(target.parent.parent)
        try:
            return _read_beside(target, from_pack, afresh)
        except FileNotFoundError:
            pass
        raise


def _read_beside(path: Path, from_pack: Callable[[PackFile, Entry], T], afresh: bool) -> T:
    channel, where = Channel.at(path.parent), "nor is its folder packed"
    if packs := open_with_real_names(channel, afresh=afresh):
        with packs:
            if entry := packs.find(path.name):
                return from_pack(packs.holder(entry), entry)
        where = f"nor is it in {packs.place}"
    raise FileNotFoundError(errno.ENOENT, f"No such file, {where}", str(path))


def open_with_real_names(channel: Channel, *, afresh: bool = False) -> PackedFrames | None:
    """Open the channel's packs for lookups by name, so that a suspect pack is an error."""
    if packs := open_with_kept_index(channel, afresh=afresh):
        try:
            for file in packs.files:
                _require_real_names_once(file, channel)
        except BaseException:
            packs.close()
            raise
    return packs


def open_with_kept_index(channel: Channel, *, afresh: bool = False) -> PackedFrames | None:
    return open_packs(channel, partial(PackFile, load_index=_index_of, afresh=afresh))


class _Known:
    """What this process has learned about one state of a pack."""

    index: Index | None = None
    suspicion: str | None = None  # empty once the names have passed


@lru_cache(_KEPT_INDEXES)
def _known_for(path: Path, device: int, file_signature: tuple[int, ...]) -> _Known:
    return _Known()


def _known_about(pack: PackFile) -> _Known:
    return _known_for(pack.path, pack.status.st_dev, signature(pack.status))


def _require_real_names_once(pack: PackFile, channel: Channel) -> None:
    known = _known_about(pack)
    if known.suspicion is None:
        known.suspicion = str(find_suspicion(pack, ChannelListing(channel)) or "")
    if known.suspicion:
        raise SuspectPackError(known.suspicion)


def _index_of(pack: PackFile) -> Index:
    known = _known_about(pack)
    if known.index is None or pack.file.is_afresh:
        known.index = compacted(pack.read_index())
    return known.index
