"""Keeping a pack readable by the same people as its frames, and never by more."""

import os
from collections.abc import Collection
from functools import cache

from t4tool.channel.link_counts import changed_at_ns
from t4tool.channel.survey import Survey
from t4tool.errors import DataError, naming
from t4tool.storage.access import Access


class _FrameAccess:
    """Who can read the loose frames. Their folder counts too, since the pack lies outside it."""

    def __init__(self, survey: Survey) -> None:
        folder = survey.channel.folder
        self._of_frame = cache(lambda name: Access.of(folder / name, survey.loose[name]))
        self._closed_folder = None
        if survey.loose:
            inner, outer = (Access.of(path, os.stat(path)) for path in (folder, folder.parent))
            self._closed_folder = None if inner.as_gate().admits_readers_of(outer.as_gate()) else inner

    def common_to(self, names: Collection[str]) -> Access:
        access = Access.common_to(list(map(self._of_frame, names)))
        return access.behind(self._closed_folder) if self._closed_folder else access


def access_of_packs(survey: Survey) -> Access:
    return Access.common_to([Access.of(file.path, file.status) for file in survey.files])


def access_for_pack(survey: Survey, joining: Collection[str]) -> Access:
    """Return the access for a pack that takes in the loose frames `joining`.

    A pack keeps its own, unless frames that are new, or were changed after it, admit fewer people.
    """
    return _access_for_pack(survey, joining, _FrameAccess(survey))


def _access_for_pack(survey: Survey, joining: Collection[str], frames: _FrameAccess) -> Access:
    if not survey.pack:
        return frames.common_to(joining)
    current, set_at = access_of_packs(survey), max(file.status.st_ctime_ns for file in survey.files)
    later = [
        name
        for name, status in survey.loose.items()
        if (changed_at_ns(status) > set_at if name in survey.packed else name in joining)
    ]
    if not later or frames.common_to(later).admits_readers_of(current):
        return current
    if survey.only_packed:
        closed = [name for name in later if not frames.common_to([name]).admits_readers_of(current)] or later
        raise DataError(
            f"{survey.channel.folder / closed[0]}: closed to people who can read "
            f"{survey.files[0].path.name}; give the frames and the pack the same group and mode",
            code="access_differs",
            frames=closed,
        )
    return frames.common_to({*joining, *survey.packed})


def take_over_access(survey: Survey) -> None:
    """Before the loose frames go, give the pack the access that they have by now.

    A copier such as `tar` sets a file's owner and mode only after writing it.
    """
    (pack,) = survey.files
    frames = _FrameAccess(survey)
    current, wanted = access_of_packs(survey), _access_for_pack(survey, (), frames)
    if not wanted.admits_readers_of(frames.common_to(survey.loose)):
        if survey.only_packed:  # opening the pack up would expose those
            raise DataError(
                f"{pack.path}: closed to people who can read the loose frames; give the frames and the "
                "pack the same group and mode",
                code="access_differs",
            )
        wanted = frames.common_to(survey.loose)
    if wanted != current:
        with naming(pack.path):
            wanted.grant(pack.file.descriptor)
            granted = Access.of(pack.path, os.fstat(pack.file.descriptor))
        if not (granted.admits_readers_of(wanted) and wanted.admits_readers_of(granted)):
            raise DataError(
                f"{pack.path}: not readable by the same people as the loose frames; give it their group "
                "and mode, or run this as its owner",
                code="access_differs",
            )
