"""What a channel holds at one moment, and reading its loose frames as they were then."""

import os
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path

from t4tool.channel.link_counts import steady_signature
from t4tool.dataset.channel import Channel, is_frame_file
from t4tool.dataset.keep_file import find_keep_file
from t4tool.dataset.listing import ChannelListing
from t4tool.dataset.lookup import read_packed
from t4tool.dataset.opening import PackOpener, open_packs, open_packs_through_link
from t4tool.errors import BusyError, DataError, naming
from t4tool.pack.file import PackFile
from t4tool.pack.index import FRAME_SUFFIX, Entry, Index
from t4tool.pack.layout import MAX_FRAME_BYTES
from t4tool.pack.packed import PackedFrames
from t4tool.storage.probing import is_link
from t4tool.storage.reading import OpenFile, forget_names, is_coherent


def open_from_storage(
    path: Path, load_index: Callable[[PackFile], Index] | None = None, *, afresh: bool = True
) -> PackFile:
    try:
        return PackFile(path, load_index, afresh=afresh)
    except FileNotFoundError:
        if is_link(path):
            raise DataError(f"{path}: a link to nothing; mend it or move it aside", code="link") from None
        raise
    except PermissionError as error:
        way_out = "only if all its frames are still loose can you move it aside and pack again"
        error.strerror = f"{error.strerror} ({way_out})"
        raise


def open_from_cache(path: Path) -> PackFile:
    return open_from_storage(path, afresh=False)


class Survey:
    """Context with a channel's loose frames and its open pack. Making it reads no frame data.

    With `only_reading`, a link is followed to its target's pack. Unless `strict`, what only has a frame's
    name is passed over. `open_if_all_packed` opens the pack where there is no loose frame to compare.
    """

    def __init__(
        self,
        channel: Channel,
        open_pack: PackOpener | None = open_from_storage,
        *,
        open_if_all_packed: PackOpener | None = None,
        only_reading: bool = False,
        strict: bool = True,
    ) -> None:
        self.channel = channel
        self.listing = ChannelListing(channel)
        self.loose: dict[str, os.stat_result] = {}  # sorted by name
        self.links: list[str] = []  # the loose frames that are links
        self.packed_elsewhere: list[str] = []  # links whose target is in another channel's pack
        self._is_coherent = is_coherent(channel.folder.parent)
        if not self._is_coherent and not open_if_all_packed:
            forget_names(channel.folder.parent)

        # Frames come first: one that is packed and deleted in between then still shows in the pack.
        entries = self._list_folder()
        self._add_loose([entry for entry in entries if is_frame_file(entry.name)], strict)
        if open_pack and open_if_all_packed and not self.loose:
            open_pack = open_if_all_packed
        opening = open_packs_through_link if only_reading else open_packs
        self.pack = opening(channel, open_pack) if open_pack else None
        self.packed: Mapping[str, Entry] = self.pack.index.entries if self.pack else {}
        # A hidden file is a copier's temporary. But t4tool 0.1 packed those, so it may be an unpacked frame.
        if hidden := [entry for entry in entries if entry.name in self.packed and entry.name[0] == "."]:
            self._add_loose(hidden, strict)
            self.loose = dict(sorted(self.loose.items()))

    def __enter__(self) -> "Survey":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        if self.pack:
            self.pack.close()

    @property
    def files(self) -> Sequence[PackFile]:
        return self.pack.files if self.pack else ()

    def with_only(self, file: PackFile) -> "Survey":
        """Return this survey as if the channel had no other pack."""
        survey = copy(self)
        survey.pack, survey.packed = PackedFrames([file]), file.index.entries
        return survey

    def _list_folder(self) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self.channel.folder) as listing:
                entries = list(listing)
        except FileNotFoundError:
            self.has_empty_folder = False
            return []
        self.has_empty_folder = not entries
        return sorted((entry for entry in entries if entry.name.endswith(FRAME_SUFFIX)), key=lambda e: e.name)

    def _add_loose(self, entries: list[os.DirEntry[str]], strict: bool) -> None:
        faults: dict[str, str] = {}
        for entry in entries:
            try:
                status = entry.stat()
            except FileNotFoundError:
                if entry.is_symlink() and is_packed_at(Path(entry.path)):
                    self.packed_elsewhere.append(entry.name)
                elif entry.is_symlink():
                    faults[entry.name] = "a link to nothing; mend or remove it"
                continue
            if stat.S_ISREG(status.st_mode):
                self.loose[entry.name] = status
                self.links += [entry.name] * entry.is_symlink()
            else:
                faults[entry.name] = "named like a frame but not a regular file; move it away"
        for name, fault in faults.items() if strict else ():
            raise DataError(f"{self.channel.folder / name}: {fault}", code="not_a_frame", frames=faults)

    @cached_property
    def keep_file(self) -> Path | None:
        """The file, if any, by which a user has this channel's frames kept loose."""
        return find_keep_file(self.channel)

    def loose_size(self, name: str) -> int:
        return self.loose[name].st_size

    @property
    def not_in_pack(self) -> list[str]:
        return [name for name in self.loose if name not in self.packed]

    @property
    def of_other_size(self) -> list[str]:
        both = (name for name in self.loose if name in self.packed)
        return [name for name in both if self.loose_size(name) != self.packed[name].raw_bytes]

    @property
    def only_packed(self) -> list[str]:
        return [name for name in self.packed if name not in self.loose]

    def read_loose(self, name: str) -> memoryview:
        """Return a loose frame's bytes, valid until this thread's next such read."""
        return self.read_file(f"{self.channel.folder}/{name}", self.loose[name])  # a Path is slow to make

    def read_file(self, path: Path | str, expected: os.stat_result) -> memoryview:
        """Read a frame's file, which has to be from first byte to last the one that `expected` describes."""
        if expected.st_size > MAX_FRAME_BYTES:
            raise too_large(Path(path))
        with OpenFile(path, afresh=not self._is_coherent) as file, naming(path):
            rows = file.read(0, expected.st_size, "loose frame")
            status = os.fstat(file.descriptor)
        if len(rows) < expected.st_size or steady_signature(status) != steady_signature(expected):
            raise changed(path)
        return rows


def is_packed_at(path: Path) -> bool:
    """Tell whether a frame's path leads to a packed frame, also through links."""
    try:
        return read_packed(path, lambda pack, entry: True)
    except FileNotFoundError:
        return False


def too_large(path: Path, others: Iterable[str] = ()) -> DataError:
    return DataError(
        f"{path}: over the limit of {MAX_FRAME_BYTES:,} bytes a frame; move it away",
        code="wrong_size",
        frames=[path.name, *others],
    )


def changed(path: object) -> BusyError:
    return BusyError(
        f"{path}: changed or vanished during the run, so someone else is at work here", code="changed"
    )
