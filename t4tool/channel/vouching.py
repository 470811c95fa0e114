"""What vouches for a packed frame: its original checksum, or the loose file that it was packed from.

t4-devkit writes no checksums, so its packs can decode to wrong points unnoticed. A file that was unpacked
from such a pack repeats the damage, and must not pass for the original.
"""

import os

from t4tool.channel.states import FrameStates, State
from t4tool.channel.survey import Survey
from t4tool.dataset.names import doubtful_names
from t4tool.pack.file import PackFile
from t4tool.pack.index import Entry
from t4tool.pack.packed import PackedFrames

# `unpack` gives such files this mtime, 2001-02-03 04:05:06 UTC. Every file system keeps it, as do `mv`,
# `tar` and `rsync -a`.
UNCHECKED_MTIME = 981_173_106
_COPYING_SECONDS = 3600  # a copy of a whole dataset may write the pack before the frames


def is_unchecked(pack: PackedFrames | PackFile, entry: Entry) -> bool:
    return entry.unvouched or not pack.has_checksum(entry)


def came_from_unchecked_pack(status: os.stat_result) -> bool:
    return int(status.st_mtime) == UNCHECKED_MTIME


def witnessed_frames(states: FrameStates) -> set[str]:
    """Name the packed frames that agree with a loose file which can be their original."""
    survey = states.survey
    return {name for name in states.named(State.SAME, State.GROWN) if _can_be_original(survey, name)}


def unvouched_frames(states: FrameStates, names: list[str]) -> set[str]:
    """Return those of the packed frames `names` that nothing vouches for."""
    pack, entries, witnessed = states.survey.pack, states.survey.packed, witnessed_frames(states)
    return {
        name
        for name in names
        if pack and (entries[name].unvouched or (name not in witnessed and is_unchecked(pack, entries[name])))
    }


def unvouched_names(states: FrameStates) -> set[str]:
    """Return the names that may only be numbers by position, in a pack that is not suspect."""
    survey, witnessed = states.survey, witnessed_frames(states)
    return {name for file in survey.files for name in doubtful_names(file, survey.listing, witnessed)}


def _can_be_original(survey: Survey, name: str) -> bool:
    """Tell whether a loose file can be what was packed. One that is much newer may have been unpacked."""
    status, packed_at = survey.loose[name], min(file.status.st_mtime for file in survey.files)
    return not came_from_unchecked_pack(status) and status.st_mtime <= packed_at + _COPYING_SECONDS
