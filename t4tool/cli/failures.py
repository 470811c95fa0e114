"""Reporting a channel that failed or stayed busy, as text and as data."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from t4tool.cli.output import Console, failure_record
from t4tool.dataset.channel import Channel, is_frame_file
from t4tool.dataset.listing import ChannelListing
from t4tool.dataset.opening import open_packs_through_link
from t4tool.errors import CodedError, DataError


def report_failure(console: Console, errors: Sequence[Exception], channel: Channel) -> dict[str, Any]:
    """Print the errors, and return what the channel's JSON record has to say of them."""
    messages = [console.failure(error, channel.folder) for error in errors]
    if not console.as_json:
        return {}
    failures = []
    for error in errors:
        found = [error, *error.others] if isinstance(error, CodedError) else [error]
        failures += [failure_record(each, channel.folder) for each in found]
        if isinstance(error, OSError):
            failures[-1]["frames"] = _frames_behind(error, channel)
    return {**_what_it_holds(channel), "errors": messages, "failures": failures}


def _frames_behind(error: OSError, channel: Channel) -> list[str]:
    """Name the frame that the error is about. If it is closed to this user, name all that are."""
    path = Path(error.filename) if isinstance(error.filename, str | Path) else None
    if not path or path.parent != channel.folder or not is_frame_file(path.name):
        return []
    names = {path.name}
    if isinstance(error, PermissionError):
        with suppress(OSError):
            names.update(n for n in channel.loose_names() if not os.access(channel.folder / n, os.R_OK))
    return sorted(names)


def _what_it_holds(channel: Channel) -> dict[str, int | None]:
    """Count the frames that are loose or packed. Without a readable pack, the table's count too."""
    names: set[str] = set()
    sizes = {}
    with suppress(OSError):
        names.update(channel.loose_names())
    with suppress(OSError, DataError):
        if pack := open_packs_through_link(channel):
            with pack:
                names.update(pack.index.entries)
                sizes = {"raw_bytes": pack.index.raw_bytes, "packed_bytes": pack.size}
    if not sizes:
        with suppress(OSError, DataError):
            names.update(ChannelListing(channel).valid_names)
    return {"frames": len(names) or None, **sizes}
