"""Telling whether `repair` could mend a damaged pack. This writes nothing."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from t4tool.dataset.channel import Channel
from t4tool.errors import DamagedPackError
from t4tool.pack.file import DAMAGE_CURE
from t4tool.pack.formats import format_of
from t4tool.pack.recovery.parity import can_mend, find_parity
from t4tool.pack.recovery.remains import Remains
from t4tool.pack.recovery.stock import Stock
from t4tool.storage.reading import OpenFile


def with_outlook(error: DamagedPackError, channel: Channel) -> DamagedPackError:
    """Say in the error about a channel's damaged pack whether it can be mended."""
    for path in channel.packs:
        if str(error).startswith(f"{path}: "):
            with suppress(FileNotFoundError), OpenFile(path, afresh=True) as file:
                outlook = _outlook(Remains(file), set(channel.loose_names()))
                error.args = (str(error).replace(DAMAGE_CURE, outlook),)
    return error


def _outlook(remains: Remains, loose: Collection[str]) -> str:
    parity = find_parity(remains)
    if not (parity and can_mend(remains, parity)):
        stock = Stock(remains, format_of(Path(remains.file.path)))
        if not stock.blueprint:
            return (
                "without its index, `t4tool repair` cannot restore the original file unless --from gives it "
                "a copy, but it can save the frames that are left"
            )
        if not all(name in loose for name in stock.damaged):
            return (
                "`t4tool repair` cannot mend all of that on its own; give it a copy of the pack with --from, "
                "or let it save the other frames"
            )
    return "`t4tool repair` can mend all of that"
