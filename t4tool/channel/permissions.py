"""Keeping a pack readable by the same people as its frames, and never by more."""

import os
from collections.abc import Collection

from t4tool.channel.link_counts import changed_at_ns
from t4tool.channel.survey import Survey
from t4tool.errors import DataError, naming
from t4tool.storage.access import Access


def access_of_packs(survey: Survey) -> Access:
    return Access.common_to([Access.of(file.path, file.status) for file in survey.files])


def access_for_pack(survey: Survey, joining: Collection[str]) -> Access:
    """Return the access for a pack that takes in the loose frames `joining`.

    A pack keeps its own, unless frames that are new, or were changed after it, admit fewer people.
    """
    if not survey.pack:
        return _access_of_frames(survey, joining)
    current, set_at = access_of_packs(survey), max(file.status.st_ctime_ns for file in survey.files)
    later = [
        name
        for name, status in survey.loose.items()
        if (changed_at_ns(status) > set_at if name in survey.packed else name in joining)
    ]
    if not later or _access_of_frames(survey, later).admits_readers_of(current):
        return current
    if survey.only_packed:
        name = next(
            (n for n in later if not _access_of_frames(survey, [n]).admits_readers_of(current)), later[0]
        )
        raise DataError(
            f"{survey.channel.folder / name}: closed to people who can read {survey.files[0].path.name}; "
            "give the frames and the pack the same group and mode"
        )
    return _access_of_frames(survey, {*joining, *survey.packed})


def take_over_access(survey: Survey) -> None:
    """Before the loose frames go, give the pack the access that they have by now.

    A copier such as `tar` sets a file's owner and mode only after writing it.
    """
    (pack,) = survey.files
    current, wanted = access_of_packs(survey), access_for_pack(survey, ())
    if not survey.only_packed and not wanted.admits_readers_of(
        frames := _access_of_frames(survey, survey.loose)
    ):
        wanted = frames
    if wanted != current:
        with naming(pack.path):
            wanted.grant(pack.file.descriptor)
            granted = Access.of(pack.path, os.fstat(pack.file.descriptor))
        if not (granted.admits_readers_of(wanted) and wanted.admits_readers_of(granted)):
            raise DataError(
                f"{pack.path}: not readable by the same people as the loose frames; give it their group "
                "and mode, or run this as its owner"
            )


def _access_of_frames(survey: Survey, names: Collection[str]) -> Access:
    folder = survey.channel.folder
    frames = Access.common_to([Access.of(folder / name, survey.loose[name]) for name in names])
    inner, outer = (Access.of(path, os.stat(path)) for path in (folder, folder.parent))
    # The pack lies outside the channel folder, which may have been what kept people out.
    return frames if inner.as_gate().admits_readers_of(outer.as_gate()) else frames.behind(inner)
