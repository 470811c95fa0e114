"""Verifying a channel. This writes nothing and takes no lock, so it may see others at work."""

from contextlib import suppress
from typing import NamedTuple

from t4tool.channel.damage import damage_to_records
from t4tool.channel.lock import is_locked
from t4tool.channel.states import FrameStates, State
from t4tool.channel.survey import Survey
from t4tool.channel.vouching import unvouched_frames, unvouched_names
from t4tool.channel.width import width_conflict
from t4tool.channel.work import Result, vanishing_is_busy
from t4tool.dataset.channel import Channel
from t4tool.dataset.listing import Rows
from t4tool.dataset.lookup import read_packed
from t4tool.errors import BusyError, DamagedPackError, DataError, counted, some
from t4tool.pack.file import PackFile
from t4tool.pack.index import Entry
from t4tool.pack.packed import PackedFrames
from t4tool.workers import Workers

_FAULTY = State.DAMAGED, State.CUT, State.DIFFERENT, State.ONLY_LOOSE, State.GROWN


class Findings(NamedTuple):
    result: Result
    faults: list[DataError]
    bad_names: list[str]  # missing, different or broken


def verify_channel(channel: Channel, workers: Workers, rows: Rows | None = None) -> Findings:
    """Look, and look once more before giving bad news, which may have been another worker's progress.

    Pass `rows` if the table has just been read.
    """
    with suppress(BusyError, DamagedPackError):
        findings = _look(channel, workers, rows)
        if not findings.faults:
            return findings
    try:
        findings = _look(channel, workers)
    except DamagedPackError as error:
        raise _with_outlook(error, channel) from None
    if findings.faults and is_locked(channel):
        raise BusyError(
            f"{channel.lock_folder}: a worker is changing this channel, or died and left this lock for "
            f"`t4tool pack` to clear; meanwhile {some(findings.bad_names) or 'it'} could not be verified"
        )
    faults = [_with_outlook(f, channel) if isinstance(f, DamagedPackError) else f for f in findings.faults]
    return findings._replace(faults=faults)


def _with_outlook(error: DamagedPackError, channel: Channel) -> DamagedPackError:
    from t4tool.channel.outlook import with_outlook  # only damage needs the search for frames

    return with_outlook(error, channel)


def _look(channel: Channel, workers: Workers, rows: Rows | None = None) -> Findings:
    with vanishing_is_busy(), Survey(channel, only_reading=True) as survey:
        if rows is not None:
            survey.listing.rows = rows
        if survey.pack:
            return _check_pack(survey.pack, FrameStates(survey, workers, decode_all=True))
        if survey.loose:
            return Findings(
                Result("skip", detail=f"no pack yet ({counted(len(survey.loose), 'loose frame')})"), [], []
            )
        linked, missing = _check_absent_frames(survey)
        if missing:
            return Findings(Result("skip"), [_missing_error(survey, missing)], sorted(missing))
        if linked:
            return Findings(
                Result("verified", len(linked), sum(linked), detail="in the packs that they link to"), [], []
            )
        return Findings(Result("skip", detail="no pack yet (0 loose frames)"), [], [])


def _check_pack(pack: PackedFrames, states: FrameStates) -> Findings:
    survey = states.survey
    detail = f"{len(survey.loose):,} compared with loose files" if survey.loose else ""
    result = Result("verified", len(survey.packed), pack.index.raw_bytes, pack.size, detail=detail)
    _, missing = _check_absent_frames(survey)
    bad_names = {*states.named(*_FAULTY), *missing}
    if suspect := states.suspicion():  # the other findings would only follow from this one
        return Findings(
            result, [*states.errors(State.DAMAGED), suspect], sorted(bad_names.union(survey.packed))
        )

    faults, notes = states.errors(*_FAULTY), []
    if not states.named(State.DAMAGED):
        faults += filter(None, map(damage_to_records, pack.files))
    if missing:
        faults.append(_missing_error(survey, missing))
    with suppress(DataError):  # a broken metainfo file gets a note below
        if conflict := width_conflict(survey):
            faults.append(conflict)
            bad_names.update(survey.packed)
    misfits = {}
    for name in states.named(State.SAME, State.ONLY_PACKED):
        try:
            if (stated := survey.listing.stated_bytes(name, pack.index.width)) not in (
                None,
                survey.packed[name].raw_bytes,
            ):
                misfits[name] = stated
        except DataError as error:
            notes = [f"not every frame could be compared with its metainfo: {error}"]
    if misfits:
        first = min(misfits)
        faults.append(
            DataError(
                f"{pack.place}: {some(misfits)}: not of the size that the metainfo lists, such as "
                f"{survey.packed[first].raw_bytes:,} bytes instead of {misfits[first]:,}; copy such a frame "
                "again and run `t4tool pack`, or restore the right pack or metainfo",
                code="wrong_size",
                frames=misfits,
            )
        )
    if unvouched := unvouched_frames(states, list(survey.packed)):
        notes.append(
            f"{counted(len(unvouched), 'frame')} decoded but cannot be vouched for, for want of an original "
            "checksum or a loose file"
        )
    if unvouched_names(states):
        notes.append(
            "the names are not vouched for: they may be numbers by position, and neither the table, the "
            "metainfo nor a loose file confirms them all"
        )
    return Findings(result._replace(notes=notes), faults, sorted(bad_names.union(misfits)))


def _check_absent_frames(survey: Survey) -> tuple[list[int], set[str]]:
    """Decode the frames that links lead to. Return their sizes, and the frames that are nowhere."""

    def check(pack: PackFile, entry: Entry) -> int:
        pack.check(entry)
        return entry.raw_bytes

    sizes, missing = [], set()
    linked = set(survey.packed_elsewhere)
    absent = (survey.listing.valid_names | linked).difference(survey.loose, survey.packed)
    for name in absent if survey.channel.link_target() else absent & linked:
        try:
            sizes.append(read_packed(survey.channel.folder / name, check))
        except FileNotFoundError:
            missing.add(name)
    return sizes, missing if survey.channel.link_target() else missing | (absent - linked)


def missing_frames_error(survey: Survey) -> DataError | None:
    missing = _check_absent_frames(survey)[1]
    return _missing_error(survey, missing) if missing else None


def _missing_error(survey: Survey, names: set[str]) -> DataError:
    cure = (
        "restore the file and run `t4tool pack`, or give `t4tool repair --from` a copy of the pack"
        if survey.pack
        else "restore the channel's pack or its frames"
    )
    return DataError(
        f"{survey.channel.folder}: {some(names)}: in sample_data.json, but neither loose nor packed; {cure}",
        code="missing_frames",
        frames=names,
    )
