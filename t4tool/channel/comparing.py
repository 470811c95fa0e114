"""Comparing loose frames with the pack, byte for byte, and what to tell the user when they disagree."""

from collections.abc import Collection, Iterable
from enum import Enum, auto

from t4tool.channel.survey import Survey
from t4tool.channel.work import Work
from t4tool.dataset.frames import find_suspicion, suspect_error
from t4tool.errors import DataError, some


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

    def suspicion(self) -> str | None:
        return suspicion(self._work, self.those(Match.SAME))

    def require_real_names(self) -> None:
        if evidence := self.suspicion():
            assert self._work.survey.pack
            raise suspect_error(self._work.survey.pack, evidence)

    def require_no_conflict(self) -> None:
        if cut := self.those(Match.CUT):
            raise cut_error(self._work.survey, cut)
        if different := self.those(Match.DIFFERENT):
            raise conflict_error(self._work.survey, different)

    def vouches_for_names(self) -> bool:
        """Tell whether each name in the pack, which is not suspect, is known to be right."""
        work, pack = self._work, self._work.survey.pack
        if not pack or not pack.index.may_have_synthetic_names:
            return True
        return not set(pack.index.entries).difference(self.those(Match.SAME, Match.GROWN), work.rows)


def suspicion(work: Work, matching: Iterable[str]) -> str | None:
    """Say why the pack is suspect, if it is. The loose frames in `matching` are known to match it."""
    survey = work.survey
    if not survey.pack or not survey.pack.index.may_have_synthetic_names:
        return None
    return find_suspicion(survey.pack, work.channel, work.rows, sorted(survey.loose.keys() - matching))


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
