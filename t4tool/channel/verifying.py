"""Verifying a channel. This writes nothing and takes no lock, so it may see others at work."""

from collections import defaultdict
from typing import NamedTuple

from t4tool.channel.comparing import (
    Match,
    compare_frame,
    conflict_error,
    cut_error,
    suspicion,
    unpacked_error,
)
from t4tool.channel.lock import is_locked
from t4tool.channel.survey import Survey
from t4tool.channel.work import Result, Work, vanishing_is_busy
from t4tool.dataset.channel import Channel
from t4tool.dataset.frames import Rows, is_valid
from t4tool.errors import BusyError, DamagedPackError, DataError, counted, some
from t4tool.pack.file import damaged_frames
from t4tool.workers import Workers


class Findings(NamedTuple):
    result: Result
    faults: list[DataError]
    bad_names: list[str]  # missing, different or broken


def verify_channel(channel: Channel, workers: Workers, rows: Rows | None = None) -> Findings:
    """Look, and look once more before giving bad news, which may have been another worker's progress.

    Pass `rows` if the table has just been read.
    """
    try:
        findings = _look(channel, workers, rows)
        if not findings.faults:
            return findings
    except BusyError:
        pass
    findings = _look(channel, workers)
    if findings.faults and is_locked(channel):
        raise BusyError(
            f"{channel.lock_folder}: a worker is changing this channel, or died and left this lock for "
            f"`t4tool pack` to clear; meanwhile {some(findings.bad_names)} could not be verified"
        )
    return findings


def _look(channel: Channel, workers: Workers, rows: Rows | None = None) -> Findings:
    with vanishing_is_busy(), Survey(channel) as survey:
        work, pack = Work(survey, workers), survey.pack
        if rows is not None:
            work.rows = rows
        if not pack:
            if not survey.loose and (missing := _missing(work)):
                fault = _missing_error(channel, missing, "restore the channel's pack or its frames")
                return Findings(Result("skip"), [fault], sorted(missing))
            detail = f"no pack yet ({counted(len(survey.loose), 'loose frame')})"
            return Findings(Result("skip", detail=detail), [], [])

        def look_at(name: str) -> Match | None:
            try:
                if name in survey.loose:
                    return compare_frame(survey, name)
                pack.check(survey.packed[name])
            except DamagedPackError:
                return None
            return Match.SAME

        names: dict[Match | None, list[str]] = defaultdict(list)
        workers.feed(
            look_at,
            survey.packed,
            lambda name: survey.packed[name].raw_bytes,
            lambda name, match: names[match].append(name),
        )
        faults, bad_names = _faults(work, names)
        unvouched = [
            name
            for name, entry in survey.packed.items()
            if entry.unvouched or not (name in survey.loose or pack.has_checksum(entry))
        ]
        note = "decoded but cannot be vouched for, for want of an original checksum or a loose file"
        result = Result(
            "verified",
            len(survey.packed),
            pack.index.raw_bytes,
            pack.size,
            detail=f"{len(survey.loose):,} compared with loose files" if survey.loose else "",
            notes=(f"{counted(len(unvouched), 'frame')} {note}",) if unvouched else (),
        )
        return Findings(result, faults, bad_names)


def _faults(work: Work, names: dict[Match | None, list[str]]) -> tuple[list[DataError], list[str]]:
    survey, pack = work.survey, work.survey.pack
    assert pack
    damaged, cut, different = names[None], names[Match.CUT], names[Match.DIFFERENT]
    unpacked = survey.not_in_pack + names[Match.GROWN]
    missing = _missing(work)
    bad_names = {*damaged, *cut, *different, *unpacked, *missing}

    faults: list[DataError] = [damaged_frames(pack.place, damaged)] if damaged else []
    if suspect := suspicion(work, names[Match.SAME]):
        # The other findings would only follow from this one.
        return [*faults, suspect], sorted(bad_names.union(survey.packed))
    for error, concerned in (cut_error, cut), (conflict_error, different), (unpacked_error, unpacked):
        if concerned:
            faults.append(error(survey, concerned))
    if missing:
        faults.append(_missing_error(work.channel, missing, "restore the file and run `t4tool pack`"))
    return faults, sorted(bad_names)


def _missing(work: Work) -> set[str]:
    listed = {name for name, row in work.rows.items() if is_valid(row)}
    return listed.difference(work.survey.loose, work.survey.packed)


def _missing_error(channel: Channel, names: set[str], cure: str) -> DataError:
    return DataError(
        f"{channel.folder}: {some(names)}: in sample_data.json, but neither loose nor packed; {cure}"
    )
