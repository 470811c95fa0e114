"""`pack`, `verify` and `delete` for one channel folder, as functions. They print nothing and never wait."""

import errno
import operator
import os
from typing import NamedTuple

from t4tool.channel.deleting import delete_channel
from t4tool.channel.packing import PackOptions, pack_channel
from t4tool.channel.verifying import verify_channel
from t4tool.dataset.channel import Channel
from t4tool.dataset.search import dataset_at
from t4tool.errors import DataError
from t4tool.pack.codecs import Encoding
from t4tool.storage.probing import is_folder
from t4tool.workers import Workers, default_jobs


class PackStats(NamedTuple):
    """The totals of a whole pack."""

    num_frames: int
    raw_bytes: int
    packed_bytes: int

    @property
    def ratio(self) -> float:
        return self.raw_bytes / self.packed_bytes if self.packed_bytes else 0.0


def pack_directory(
    directory: str | os.PathLike[str],
    num_pts_feats: int | None = None,
    level: int | None = None,
    overwrite: bool = False,
) -> PackStats | None:
    """Pack a channel's frames, or append the new ones. Return None if there was nothing to add."""
    width = None if num_pts_feats is None else operator.index(num_pts_feats)
    with _workers() as workers:
        *_, result = pack_channel(
            _changeable(directory),
            PackOptions(Encoding.chosen(None, level), width, overwrite),
            workers,
        )
    return (
        None if result.status == "skip" else PackStats(result.frames, result.raw_bytes, result.packed_bytes)
    )


def verify_pack(directory: str | os.PathLike[str], num_pts_feats: int | None = None) -> list[str]:
    """Return the names of the frames that are missing from the pack, differ from it or are broken in it.

    Frames are compared as bytes, so `num_pts_feats` makes no difference.
    """
    channel = _existing(directory)
    if not channel.leads_to_pack():  # an empty list would say that all is well
        raise FileNotFoundError(errno.ENOENT, "No pack for this channel", os.fspath(directory))
    with _workers() as workers:
        return verify_channel(channel, workers).bad_names


def delete_loose_frames(
    directory: str | os.PathLike[str], num_pts_feats: int | None = None, min_age: float | None = None
) -> int:
    """Delete a channel's loose frames if all of them match its pack, and return their number.

    Without `min_age`, frames that their metainfo does not prove whole have to be a day old. Frames are
    compared as bytes, so `num_pts_feats` makes no difference.
    """
    if min_age is not None and not min_age >= 0:  # NaN too, which no frame would be younger than
        raise ValueError(f"min_age is {min_age}, not a number of seconds")
    with _workers() as workers:
        *_, result = delete_channel(_changeable(directory), workers, min_age=min_age)
    return result.frames


def _workers() -> Workers:
    return Workers(default_jobs(), caller_works=True)


def _existing(directory: str | os.PathLike[str]) -> Channel:
    channel = Channel.at(directory)
    if not os.fspath(directory) or not (is_folder(channel.folder) or channel.leads_to_pack()):
        raise FileNotFoundError(errno.ENOENT, "No such channel folder or pack", os.fspath(directory))
    return channel


def _changeable(directory: str | os.PathLike[str]) -> Channel:
    channel = _existing(directory)
    if channel.data_root and dataset_at(channel.data_root).has_manifest:
        raise DataError(
            f"{directory}: part of a T4 1.0 dataset, whose manifest lists each file; leave it loose"
        )
    return channel
