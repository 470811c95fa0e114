"""Timestamps are in order and in microseconds."""

from collections.abc import Iterator
from functools import partial

from t4tool.sanity.reading.frames import all_frames, dropped_rows
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.reading.table import Table
from t4tool.sanity.rule import WARNING, Rule
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import Column, shown

_YEAR_2000, _YEAR_2100 = 946_684_800 * 10**6, 4_102_444_800 * 10**6
_MICROSECONDS_IN = {"seconds": 10**6, "milliseconds": 10**3}


def _falls(table: Table, times: Column) -> Iterator[Fault]:
    dropped = dropped_rows(table)
    for i, j in enumerate(table.links("next")):
        if j is None or (now := times[i]) is None or (then := times[j]) is None:
            continue
        if then < now and dropped.isdisjoint((i, j)):
            yield table.fault(i, "next", f"leads back in time, from {shown(now)} to {shown(then)}")


def _time_running_back(subject: Subject) -> Iterator[Fault]:
    frames, samples = subject["sample_data"], subject["sample"]
    yield from _falls(frames, frames["timestamp"])
    # Camera-only data has a sample for each image, camera after camera.
    sensors = {(frame.channel, frame.modality) for frame in all_frames(subject)}
    if len(sensors) > 1 and all(modality == "camera" for _, modality in sensors):
        return
    yield from _falls(samples, samples["timestamp"])
    boxes = subject.table("sample_annotation")
    yield from _falls(boxes, boxes.through("sample_token", samples, samples["timestamp"]))


def _mistake_in(timestamp: int) -> str | None:
    if timestamp < 0:
        return "which is negative"
    readings = {unit: timestamp * factor for unit, factor in _MICROSECONDS_IN.items()}
    for unit, microseconds in (readings | {"nanoseconds": timestamp // 1000}).items():
        if _YEAR_2000 <= microseconds < _YEAR_2100:
            return f"which looks like {unit}, not microseconds"
    return None


def _odd_times(mistaken: bool, subject: Subject) -> Iterator[Fault]:
    for table in subject.tables("timestamp"):
        for i, time in enumerate(table["timestamp"]):
            if time is None or _YEAR_2000 <= time < _YEAR_2100:
                continue
            if bool(mistake := _mistake_in(time)) is mistaken:
                cause = mistake or "which is not in the years 2000 to 2099"
                yield table.fault(i, "timestamp", f"is {shown(time)}, {cause}")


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
]
