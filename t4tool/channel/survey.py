"""What a channel holds at one moment, and reading its loose frames as they were then."""

import os
import stat
from collections.abc import Callable, Sequence
from pathlib import Path

from t4tool.dataset.channel import Channel, is_frame_file
from t4tool.errors import BusyError, DataError, naming
from t4tool.pack.file import PackFile
from t4tool.pack.index import Entry, Index
from t4tool.pack.kinds import Kind
from t4tool.pack.layout import MAX_FRAME_BYTES
from t4tool.pack.packs import Packs
from t4tool.storage.probing import is_link
from t4tool.storage.reading import OpenFile, forget_names, signature

PackOpener = Callable[[Path], PackFile]


def open_pack_file(path: Path, load_index: Callable[[PackFile], Index] | None = None) -> PackFile:
    forget_names(path.parent)
    try:
        return PackFile(path, load_index, afresh=True)
    except FileNotFoundError:
        if is_link(path):
            raise DataError(f"{path}: a link to nothing; mend it or move it aside") from None
        raise
    except PermissionError as error:
        error.strerror = f"{error.strerror} (a pack is never replaced unread; to pack anew, move it aside)"
        raise


class Survey:
    """Context with a channel's loose frames and its open pack. Making it reads no frame data."""

    def __init__(
        self, channel: Channel, open_pack: PackOpener | None = open_pack_file, *, strict: bool = True
    ) -> None:
        """Unless `strict`, what only has a frame's name is passed over."""
        self.channel = channel
        self.loose: dict[str, os.stat_result] = {}  # sorted by name
        self.links: list[str] = []
        self.has_empty_folder = False
        # Frames come first: one that is packed and deleted in between then still shows in the pack.
        self._list_loose(strict)
        self.pack = Packs.open(channel.packs, open_pack) if open_pack else None
        self.packed: dict[str, Entry] = self.pack.index.entries if self.pack else {}

    def __enter__(self) -> "Survey":
        return self

    def __exit__(self, *error: object) -> None:
        if self.pack:
            self.pack.close()

    @property
    def files(self) -> Sequence[PackFile]:
        return self.pack.files if self.pack else ()

    def pack_of_kind(self, kind: Kind) -> PackFile | None:
        return next((file for file in self.files if file.index.kind == kind), None)

    def with_only(self, file: PackFile) -> "Survey":
        """This survey as if the channel had no other pack."""
        from copy import copy

        survey = copy(self)
        survey.pack, survey.packed = Packs([file]), file.index.entries
        return survey

    def _list_loose(self, strict: bool) -> None:
        try:
            with os.scandir(self.channel.folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except FileNotFoundError:
            return
        self.has_empty_folder = not entries
        for name in sorted(filter(is_frame_file, entries)):
            entry = entries[name]
            try:
                status = entry.stat()
            except FileNotFoundError:
                if strict and entry.is_symlink():
                    raise DataError(f"{entry.path}: a link to nothing; mend or remove it") from None
                continue
            if not stat.S_ISREG(status.st_mode):
                if strict:
                    raise DataError(f"{entry.path}: named like a frame but not a regular file; move it away")
                continue
            self.loose[name] = status
            if entry.is_symlink():
                self.links.append(name)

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
        return read_frame_file(self.channel.folder / name, self.loose[name])


def read_frame_file(path: Path, expected: os.stat_result) -> memoryview:
    """Read a file that has to be, from first byte to last, the one that `expected` describes."""
    if expected.st_size > MAX_FRAME_BYTES:
        raise too_large(path)
    with OpenFile(path) as file, naming(path):
        rows = file.read(0, expected.st_size, "loose frame")
        status = os.fstat(file.descriptor)
    if len(rows) < expected.st_size or signature(status) != signature(expected):
        raise changed(path)
    return rows


def too_large(path: Path) -> DataError:
    return DataError(f"{path}: over the limit of {MAX_FRAME_BYTES:,} bytes a frame; move it away")


def changed(path: object) -> BusyError:
    return BusyError(f"{path}: changed or vanished during the run, so someone else is at work here")
