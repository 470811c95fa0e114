"""The one state that each frame of a channel is in. Every command decides from these."""

from collections.abc import Collection
from enum import Enum, auto

from t4tool import native
from t4tool.channel.survey import Survey
from t4tool.dataset.channel import Channel
from t4tool.dataset.names import find_suspicion
from t4tool.errors import Code, DamagedPackError, DataError, SuspectPackError, some
from t4tool.pack.file import damaged_frames
from t4tool.pack.index import Entry
from t4tool.pack.packed import PackedFrames
from t4tool.workers import Workers

_SECTOR_BYTES = 512
_POINT_BYTES = 20  # of a usual frame


class State(Enum):
    ONLY_LOOSE = auto()
    ONLY_PACKED = auto()
    SAME = auto()
    GROWN = auto()  # the packed frame is only what had been copied of the loose one
    CUT = auto()  # the loose frame is only what has been copied of the packed one
    DIFFERENT = auto()
    UNFINISHED = auto()  # the loose frame is known not to be complete yet
    DAMAGED = auto()  # the packed frame does not decode


def compare(pack: PackedFrames, entry: Entry, loose: memoryview) -> State:
    """Return the state of a frame that is both packed and loose."""
    try:
        if len(loose) == entry.raw_bytes and pack.matches(entry, loose):
            return State.SAME
        packed = pack.read(entry)
    except DamagedPackError:
        return State.DAMAGED
    if _is_partial_copy(packed, loose):
        return State.GROWN
    return State.CUT if _is_partial_copy(loose, packed) else State.DIFFERENT


def looks_preallocated(rows: memoryview) -> bool:
    """Tell whether a frame has zeros where a writer that set its size first may not have been yet."""
    ends_in_zeros = bool(rows) and not any(rows[-_POINT_BYTES:])
    return ends_in_zeros or native.has_zero_block(rows, _SECTOR_BYTES)


def _is_partial_copy(part: memoryview, whole: memoryview) -> bool:
    if len(part) != len(whole):
        return len(part) < len(whole) and native.are_equal(part, whole[: len(part)])
    sectors = (slice(start, start + _SECTOR_BYTES) for start in range(0, len(part), _SECTOR_BYTES))
    return (
        len(part) > _POINT_BYTES
        and looks_preallocated(part)
        and all(bytes(whole[sector]).startswith(bytes(part[sector]).rstrip(b"\0")) for sector in sectors)
    )


class FrameStates:
    """Compares every frame that is both loose and packed, byte for byte.

    With `decode_all`, the frames that are only packed are decoded too. The frames in `unfinished` get that
    state, unless they conflict with the pack.
    """

    def __init__(
        self, survey: Survey, workers: Workers, *, decode_all: bool = False, unfinished: Collection[str] = ()
    ) -> None:
        self.survey = survey
        self._preallocated: dict[str, bool] = {}
        self._states = dict.fromkeys(survey.packed, State.ONLY_PACKED)
        self._states |= dict.fromkeys(survey.not_in_pack, State.ONLY_LOOSE)
        entries = [entry for entry in survey.packed.values() if decode_all or entry.name in survey.loose]
        entries.sort(key=lambda entry: entry.offset)  # so that the pack is read from start to end
        workers.feed(self._examine, entries, lambda entry: entry.raw_bytes, self._record)
        for name in unfinished:
            if self._states[name] in (State.ONLY_LOOSE, State.SAME, State.GROWN):
                self._states[name] = State.UNFINISHED

    def _examine(self, entry: Entry) -> State:
        pack = self.survey.pack
        assert pack
        if entry.name in self.survey.loose:
            rows = self.survey.read_loose(entry.name)
            self._preallocated[entry.name] = looks_preallocated(rows)
            return compare(pack, entry, rows)
        try:
            pack.check(entry)
        except DamagedPackError:
            return State.DAMAGED
        return State.ONLY_PACKED

    def _record(self, entry: Entry, state: State) -> None:
        self._states[entry.name] = state

    def named(self, *states: State) -> list[str]:
        """Return the sorted names of the frames that are in one of `states`."""
        return sorted(name for name, state in self._states.items() if state in states)

    def looks_preallocated(self, name: str) -> bool:
        """A frame that is not packed yet, as in a dry run, has not been read and is taken not to."""
        return self._states[name] is not State.ONLY_LOOSE and self._preallocated[name]

    def suspicion(self) -> SuspectPackError | None:
        """Return the error to raise if the pack's names are wrong."""
        matching = self.named(State.SAME)
        errors = (find_suspicion(file, self.survey.listing, matching) for file in self.survey.files)
        return next(filter(None, errors), None)

    def errors(self, *states: State) -> list[DataError]:
        """Return one error for each of `states` that a frame is in."""
        return [_error_for(state, self.survey, names) for state in states if (names := self.named(state))]

    def require_none(self, *states: State) -> None:
        _raise_first(self.errors(*states))

    def require_agreement(self, also: Collection[State] = ()) -> None:
        """Raise unless the pack is sound, has real names, and conflicts with no loose frame.

        The error's `others` then name the frames in the states `also`.
        """
        suspicion = self.suspicion()  # the conflicts would only follow from that
        errors = self.errors(State.DAMAGED) + (
            [suspicion] if suspicion else self.errors(State.CUT, State.DIFFERENT)
        )
        if errors:
            _raise_first(errors if suspicion else errors + self.errors(*also))


def _raise_first(errors: list[DataError]) -> None:
    if errors:
        errors[0].others = errors[1:]
        raise errors[0]


_NOT_PACKED = "not in the pack, or only in part; run `t4tool pack` first"
_CODES: dict[State, Code] = {
    State.ONLY_LOOSE: "unpacked_frames",
    State.GROWN: "unpacked_frames",
    State.CUT: "cut_frames",
    State.DIFFERENT: "different_frames",
}
_CAUSES = {
    State.ONLY_LOOSE: _NOT_PACKED,
    State.GROWN: _NOT_PACKED,
    State.CUT: (
        "the loose file is only the start of the packed frame, as after a broken copy; remove the loose "
        "file, since the pack has all of it"
    ),
    State.DIFFERENT: (
        "the loose file differs from the packed frame; if the pack is right, remove the loose file, and if "
        "the loose file is, run `t4tool unpack` and then `t4tool pack --overwrite`"
    ),
}


def _error_for(state: State, survey: Survey, names: Collection[str]) -> DataError:
    if state is State.DAMAGED:
        assert survey.pack
        return damaged_frames(survey.pack.place, names)
    return conflict_error(state, survey.channel, names)


def conflict_error(state: State, channel: Channel, names: Collection[str]) -> DataError:
    return DataError(f"{channel.folder}: {some(names)}: {_CAUSES[state]}", code=_CODES[state], frames=names)
