"""The channels that a dataset should have. One that has lost its pack leaves no trace but in the table."""

from t4tool.dataset.channel import Channel
from t4tool.dataset.listing import Rows, listed_channels
from t4tool.dataset.search import Dataset
from t4tool.errors import DataError


def expected_channels(dataset: Dataset) -> tuple[list[Channel], dict[Channel, Rows]]:
    """Return the channels that exist or that sample_data.json lists, and the rows that were read."""
    channels = dataset.channels()
    if dataset.named_channel:
        return channels, {}
    try:
        listed = listed_channels(dataset.root)
    except (OSError, DataError):
        if not channels:
            raise
        return channels, {}  # each one that has a pack reports the table's fault
    return sorted({*listed, *channels}, key=lambda channel: channel.folder.name), listed
