"""The file by which a user has frames kept loose."""

import os
from pathlib import Path

from t4tool.dataset.channel import Channel
from t4tool.storage.probing import is_taken, target_of

KEEP_FILE = ".t4tool-keep"


def find_keep_file(channel: Channel) -> Path | None:
    """Return the nearest one above the channel's frames, by the path as given or by where they really lie."""
    named, real = Path(os.path.abspath(channel.folder)), Path(target_of(channel.folder))
    folders = dict.fromkeys((named, *named.parents, real, *real.parents))
    return next(filter(is_taken, (folder / KEEP_FILE for folder in folders)), None)
