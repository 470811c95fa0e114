"""Timestamps are in order, in microseconds, and in step with each other."""

from collections.abc import Iterator
from functools import partial

from t4tool.sanity.reading.frames import all_frames, dropped_rows, radar_samples
from t4tool.sanity.reading.subject import Subject, once
from t4tool.sanity.reading.table import Table, where
from t4tool.sanity.reading.times import box_times, key_sample_times, usual_sample_interval
from t4tool.sanity.rule import WARNING, Rule
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import Column, shown

_YEAR_2000, _YEAR_2100 = 946_684_800 * 10**6, 4_102_444_800 * 10**6
_MICROSECONDS_IN = {"seconds": 10**6, "milliseconds": 10**3}
_SECOND = 10**6
_HOUR = 3600 * _SECOND
_SHORTEST_SAMPLE_INTERVAL = _SECOND // 100
_USUAL_CAMERA_DELAY = _SECOND // 5  # a camera fires during its LiDAR's scan, and is stamped later still
_MAX_POSE_OFFSET = _SECOND // 2


def _stalls(table: Table, times: Column) -> list[tuple[int, int]]:
    """Return the positions of each row and its next, where that is no later."""
    return [
        (i, j)
        for i, j in enumerate(table.links("next"))
        if j is not None and (now := times[i]) is not None and (then := times[j]) is not None and then <= now
    ]


@once
def _box_stalls(subject: Subject) -> list[tuple[int, int]]:
    return _stalls(subject.table("sample_annotation"), box_times(subject))


def _falls(table: Table, times: Column, stalls: list[tuple[int, int]], exempt: set[int]) -> Iterator[Fault]:
    for i, j in stalls:
        if times[j] < times[i] and exempt.isdisjoint((i, j)):
            yield table.fault(i, "next", f"leads back in time, from {shown(times[i])} to {shown(times[j])}")


def _time_running_back(subject: Subject) -> Iterator[Fault]:
    frames, samples = subject["sample_data"], subject["sample"]
    yield from _falls(frames, frames["timestamp"], _stalls(frames, frames["timestamp"]), dropped_rows(frames))
    # Camera-only data has a sample for each image, camera after camera.
    sensors = {(frame.channel, frame.modality) for frame in all_frames(subject)}
    if len(sensors) > 1 and all(modality == "camera" for _, modality in sensors):
        return
    appended = set(where(map(radar_samples(subject).__contains__, samples["token"])))
    yield from _falls(samples, samples["timestamp"], _stalls(samples, samples["timestamp"]), appended)
    yield from _falls(subject.table("sample_annotation"), box_times(subject), _box_stalls(subject), set())


def _mistake_in(timestamp: int) -> str | None:
    if timestamp < 0:
        return "which is negative"
    readings = {unit: timestamp * factor for unit, factor in _MICROSECONDS_IN.items()}
    for unit, microseconds in (readings | {"nanoseconds": timestamp // 1000}).items():
        if _YEAR_2000 <= microseconds < _YEAR_2100:
            return f"which looks like {unit}, not microseconds"
    return None


def _is_simulation_time(subject: Subject, time: int) -> bool:
    """Tell microseconds since a simulator's start from a date in a larger unit, by the samples' spacing."""
    times = key_sample_times(subject)
    is_near_samples = bool(times) and max(0, times[0] - _HOUR) <= time <= min(times[-1] + _HOUR, _YEAR_2000)
    return is_near_samples and (usual_sample_interval(subject) or 0) >= _SHORTEST_SAMPLE_INTERVAL


def _odd_times(mistaken: bool, subject: Subject) -> Iterator[Fault]:
    for table in subject.tables("timestamp"):
        for i, time in enumerate(table["timestamp"]):
            if time is None or _YEAR_2000 <= time < _YEAR_2100:
                continue
            mistake = None if _is_simulation_time(subject, time) else _mistake_in(time)
            if bool(mistake) is mistaken:
                cause = mistake or "which is not in the years 2000 to 2099"
                yield table.fault(i, "timestamp", f"is {shown(time)}, {cause}")


def _shared_times(subject: Subject) -> Iterator[Fault]:
    samples, boxes = subject["sample"], subject["sample_annotation"]
    tokens, times, sample_of = samples["token"], samples["timestamp"], boxes["sample_token"]
    if len(set(times)) == len(times):
        return
    with_boxes = set(sample_of) - {None}
    pairs = {(i, j) for i, j in _stalls(samples, times) if {tokens[i], tokens[j]} <= with_boxes}
    pairs |= {
        (samples.positions[sample_of[i]], samples.positions[sample_of[j]]) for i, j in _box_stalls(subject)
    }
    for i, j in sorted(pairs):
        if i != j and times[i] == times[j]:
            cause = (
                f"is that of the later sample {shown(tokens[j])} too, so their boxes have no finite velocity"
            )
            yield samples.fault(i, "timestamp", cause)


def _offset_text(microseconds: int) -> str:
    seconds, fraction = divmod(abs(microseconds), _SECOND)
    return f"{shown(seconds)}.{fraction // 1000:03} s {'after' if microseconds > 0 else 'before'}"


def _offsets(subject: Subject, target: str, limit: int) -> list[tuple[int, int]]:
    """Return each valid frame that is at least `limit` from its sample or pose, with that offset."""
    frames, others = subject["sample_data"], subject[target]
    due = frames.through(f"{target}_token", others, others["timestamp"])
    return [
        (i, time - other)
        for i, (time, other) in enumerate(zip(frames["timestamp"], due, strict=True))
        if time is not None and other is not None and abs(time - other) >= limit and frames["is_valid"][i]
    ]


def _frames_out_of_step(subject: Subject) -> Iterator[Fault]:
    frames, interval = subject["sample_data"], usual_sample_interval(subject) or _SECOND
    # Past half of the interval another sample is nearer. At 10 Hz a camera's delay alone goes that far.
    limit = min(max(interval // 2, _USUAL_CAMERA_DELAY), interval, _SECOND)
    for i, offset in _offsets(subject, "sample", limit):
        if frames["is_key_frame"][i]:
            channel = shown(all_frames(subject)[i].channel)
            yield frames.fault(
                i, "timestamp", f"puts this key frame of {channel} {_offset_text(offset)} its sample"
            )


def _poses_out_of_step(subject: Subject) -> Iterator[Fault]:
    for i, offset in _offsets(subject, "ego_pose", _MAX_POSE_OFFSET):
        yield subject["sample_data"].fault(i, "timestamp", f"is {_offset_text(offset)} that of its ego pose")


RULES = [
    Rule("EXT080", "timestamps-ordered", "Time does not fall along a chain", _time_running_back),
    Rule(
        "EXT081",
        "timestamps-microseconds",
        "No timestamp is negative or in another unit",
        partial(_odd_times, True),
    ),
    Rule(
        "EXT082",
        "timestamps-plausible",
        "Timestamps lie in the years 2000 to 2099",
        partial(_odd_times, False),
        WARNING,
    ),
    Rule("EXT083", "timestamps-distinct", "Linked samples with 3D boxes differ in time", _shared_times),
    Rule("EXT084", "frames-in-step", "A key frame is near its sample in time", _frames_out_of_step, WARNING),
    Rule("EXT085", "poses-in-step", "A frame is near its ego pose in time", _poses_out_of_step, WARNING),
]
