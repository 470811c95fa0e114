"""Opening a channel's packs, wherever they are at this moment."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from t4tool.dataset.aside import packs_set_aside
from t4tool.dataset.channel import Channel
from t4tool.dataset.listing import ChannelListing
from t4tool.dataset.names import require_real_names
from t4tool.pack.file import PackFile
from t4tool.pack.packed import PackedFrames
from t4tool.storage.probing import is_taken

PackOpener = Callable[[Path], PackFile]

_ATTEMPTS = 2  # a second one finds what a writer moved between two looks of the first


def open_packs(channel: Channel, open_file: PackOpener = PackFile) -> PackedFrames | None:
    """Open the channel's packs, also one that a writer has set aside. Return None if it has none."""
    with ExitStack() as opened:
        files: dict[Path, PackFile] = {}

        def try_to_open(path: Path, home: Path) -> None:
            if home not in files:
                try:
                    files[home] = opened.enter_context(open_file(path))
                except (FileNotFoundError, NotADirectoryError):
                    return

        v1, dense = channel.packs
        for _ in range(_ATTEMPTS):
            # In this order, since a pair is merged into its v1 pack before the dense one goes.
            try_to_open(dense, dense)
            try_to_open(v1, v1)
            if v1 not in files:
                for aside in packs_set_aside(channel):
                    if aside.is_needed(channel):
                        try_to_open(aside.path, aside.home)
                try_to_open(v1, v1)
            if files:
                break
        if len(files) > 1 and not is_taken(files[dense].path):
            files.pop(dense).close()  # it was converted or merged meanwhile
        packs = PackedFrames([files[path] for path in (v1, dense) if path in files]) if files else None
        opened.pop_all()
        return packs


def open_packs_through_link(channel: Channel, open_file: PackOpener = PackFile) -> PackedFrames | None:
    """Like `open_packs`, but if the folder is a link with no pack beside it, open those beside its target."""
    if packs := open_packs(channel, open_file):
        return packs
    target = channel.link_target()
    return target and open_packs(target, open_file)


def open_for_names(channel: Channel, sample_data: list[Any] | None = None) -> PackedFrames | None:
    """Open the channel's packs for lookups by name, so that a suspect pack is an error.

    Pass `sample_data` if that table is parsed already.
    """
    if packs := open_packs_through_link(channel):
        with ExitStack() as opened:
            require_real_names(opened.enter_context(packs).files, ChannelListing(channel, sample_data))
            opened.pop_all()
    return packs
