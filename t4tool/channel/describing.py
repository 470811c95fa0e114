"""The state of a channel, from its index and file sizes alone."""

from typing import Literal, NamedTuple

from t4tool.channel.deleting import freeable_bytes
from t4tool.channel.lock import is_locked
from t4tool.channel.survey import Survey, open_from_cache
from t4tool.dataset.channel import Channel
from t4tool.storage.probing import is_link

ChannelState = Literal["empty", "loose", "packed", "both", "partial", "conflict"]


class Info(NamedTuple):
    state: ChannelState
    frames: int  # loose or packed
    loose_frames: int
    loose_bytes: int
    packed_frames: int
    raw_bytes: int  # of the packed frames
    packed_bytes: int
    checksummed_frames: int
    unvouched_frames: int
    freeable_bytes: int  # by `delete`, if the frames turn out to match
    packs: list[str]  # their file names
    num_pts_feats: int | None
    encoding: str | None
    generator: str | None
    parity: float | None  # in percent; None without recovery records
    locked: bool
    kept_by: str | None  # the file that has the loose frames kept


def describe_channel(channel: Channel) -> Info:
    with Survey(channel, open_from_cache, only_reading=True) as survey:
        pack, entries, state = survey.pack, survey.packed.values(), _state(survey)
        keep_file = survey.keep_file if survey.loose else None
        can_delete = state == "both" and not (
            keep_file
            or survey.links
            or any(map(is_link, [channel.folder, *(file.path for file in survey.files)]))
        )
        return Info(
            state=state,
            frames=len(survey.loose.keys() | survey.packed.keys()),
            loose_frames=len(survey.loose),
            loose_bytes=sum(map(survey.loose_size, survey.loose)),
            packed_frames=len(entries),
            raw_bytes=pack.index.raw_bytes if pack else 0,
            packed_bytes=pack.size if pack else 0,
            checksummed_frames=sum(entry.checksum for entry in entries),
            unvouched_frames=sum(entry.unvouched for entry in entries),
            freeable_bytes=freeable_bytes(survey) if can_delete else 0,
            packs=[file.path.name for file in survey.files],
            num_pts_feats=pack.index.width if pack else None,
            encoding=pack.index.encoding if pack else None,
            generator=pack.index.generator if pack else None,
            parity=pack.index.parity if pack else None,
            locked=is_locked(channel),
            kept_by=str(keep_file) if keep_file else None,
        )


def _state(survey: Survey) -> ChannelState:
    if not survey.pack:
        return "loose" if survey.loose else "empty"
    if not survey.loose:
        return "packed"
    other_size = survey.of_other_size
    if any(survey.loose_size(name) < survey.packed[name].raw_bytes for name in other_size):
        return "conflict"
    return "partial" if other_size or survey.not_in_pack else "both"
