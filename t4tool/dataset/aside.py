"""Packs that are set aside in a channel's lock while their successor is put in place.

Such a pack is named `<its fingerprint>-<its successor's>.pack`, or `.dpack`. So anyone can tell, also
after the worker has died, whether it is still needed. `-keep` before the suffix marks a damaged pack that
has to stay, under another name, even once it is replaced.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from t4tool.dataset.channel import Channel
from t4tool.pack.formats import PACK_FORMATS
from t4tool.storage.probing import is_taken, list_names
from t4tool.storage.reading import fingerprint_of, forget_names, fresh_status

UNREADABLE_END = "0"  # stands for the fingerprint of a pack that has a bad sector there
_NAME = re.compile(r"([0-9a-f]+)-([0-9a-f]+)(-keep)?(\.\w+)")


class AsidePack(NamedTuple):
    path: Path
    home: Path  # where it came from
    fingerprint: str  # as it was when its frames were carried over
    successor: str  # the fingerprint of the pack that was seen to hold them
    must_stay: bool

    @classmethod
    def named(cls, owner: Path, home: Path, fingerprint: str, successor: str, must_stay: bool) -> "AsidePack":
        name = f"{fingerprint}-{successor}{'-keep' * must_stay}{home.suffix}"
        return cls(owner / name, home, fingerprint, successor, must_stay)

    @classmethod
    def at(cls, path: Path, channel: Channel) -> "AsidePack | None":
        match = _NAME.fullmatch(path.name)
        if not match or all(match[4] != pack_format.suffix for pack_format in PACK_FORMATS):
            return None
        return cls(path, channel.beside(match[4]), match[1], match[2], bool(match[3]))

    def is_needed(self, channel: Channel) -> bool:
        """Tell from the storage whether this may hold frames that the packs in place lack."""
        forget_names(self.home.parent)
        names = os.listdir(self.home.parent)  # SMB may still open a name that is gone, but lists truly
        if self.fingerprint == UNREADABLE_END:
            return self._is_needed_unread(self.home.name in names)
        in_place = {path: fingerprint_of(path) for path in channel.packs if path.name in names}
        own = fingerprint_of(self.path)
        is_replaced = own == self.fingerprint and self.successor in in_place.values()
        return own is not None and not is_replaced and own != in_place.get(self.home)

    def _is_needed_unread(self, is_home_taken: bool) -> bool:
        if not is_taken(self.path):
            return False
        return not is_home_taken or not (self.is_still_home() or fingerprint_of(self.home) == self.successor)

    def is_still_home(self) -> bool:
        """Tell whether this is only a second name for the pack in place."""
        status = fresh_status(self.path)
        # SMB may still find this file under the name that it has lost, but then it has no second link.
        return status.st_nlink > 1 and os.path.samestat(status, os.lstat(self.home))


def packs_set_aside(channel: Channel) -> list[AsidePack]:
    found = []
    with suppress(PermissionError):  # its maker has not opened the lock up yet, so it is empty
        for owner in (channel.lock_folder / name for name in list_names(channel.lock_folder)):
            found += [AsidePack.at(owner / name, channel) for name in list_names(owner)]
    return [pack for pack in found if pack]
