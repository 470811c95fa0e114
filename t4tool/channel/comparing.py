"""Comparing loose frames with the pack, byte for byte, and what to tell the user when they disagree."""

from collections.abc import Collection
from enum import Enum, auto

from t4tool.channel.survey import Survey
from t4tool.channel.work import Work
from t4tool.dataset.frames import find_suspicion
from t4tool.errors import DataError, SuspectPackError, some
from t4tool.pack.file import PackFile


class Match(Enum):
    SAME = auto()
    GROWN = auto()  # the packed frame is only the start of the loose one
    CUT = auto()  # the loose frame is only the start of the packed one
    DIFFERENT = auto()


def compare_frame(survey: Survey, name: str) -> Match:
    assert survey.pack
    entry, rows = survey.packed[name], survey.read_loose(name)
    if len(rows) >= entry.raw_bytes:
        if not survey.pack.matches(entry, rows[: entry.raw_bytes]):
            return Match.DIFFERENT
        return Match.SAME if len(rows) == entry.raw_bytes else Match.GROWN
    return Match.CUT if bytes(survey.pack.read(entry)[: len(rows)]) == bytes(rows) else Match.DIFFERENT


class Comparison:
    """How each loose frame that the pack also names compares with it. Damage is an error."""

    def __init__(self, work: Work) -> None:
        self._work = work
        survey = work.survey
        names = [name for name in survey.loose if name in survey.packed]
        matches = work.workers.map(lambda name: compare_frame(survey, name), names, survey.loose_size)
        self._matches = dict(zip(names, matches, strict=True))

    def those(self, *kinds: Match) -> list[str]:
        return [name for name, match in self._matches.items() if match in kinds]

    def suspicion(self) -> SuspectPackError | None:
        return suspicion(self._work, self.those(Match.SAME))

    def require_real_names(self) -> None:
        if error := self.suspicion():
            raise error

    def require_no_conflict(self) -> None:
        if cut := self.those(Match.CUT):
            raise cut_error(self._work.survey, cut)
        if different := self.those(Match.DIFFERENT):
            raise conflict_error(self._work.survey, different)

    def vouches_for_names(self) -> bool:
        """Tell whether each name in the pack, which is not suspect, is known to be right."""
        work = self._work
        doubtful = {name for file in _maybe_synthetic(work.survey) for name in file.index.entries}
        return not doubtful or not doubtful.difference(self.those(Match.SAME, Match.GROWN), work.rows)


def suspicion(work: Work, matching: Collection[str] = ()) -> SuspectPackError | None:
    """Return the error to raise if a pack is suspect. The loose frames in `matching` are known to match."""
    for file in _maybe_synthetic(work.survey):
        if error := find_suspicion(
            file, work.channel, work.rows, sorted(work.survey.loose.keys() - matching)
        ):
            return error
    return None


def _maybe_synthetic(survey: Survey) -> list[PackFile]:
    return [file for file in survey.files if file.index.may_have_synthetic_names]


def cut_error(survey: Survey, names: Collection[str]) -> DataError:
    return DataError(
        f"{survey.channel.folder}: {some(names)}: the loose file is only the start of the packed frame, as "
        "after a broken copy; remove the loose file, since the pack has all of it"
    )


def conflict_error(survey: Survey, names: Collection[str]) -> DataError:
    return DataError(
        f"{survey.channel.folder}: {some(names)}: the loose file differs from the packed frame; if the pack "
        "is right, remove the loose file, and if the loose file is, run `t4tool pack --overwrite`"
    )


def unpacked_error(survey: Survey, names: Collection[str]) -> DataError:
    return DataError(
        f"{survey.channel.folder}: {some(names)}: not in the pack, or only in part; run `t4tool pack` first"
    )
