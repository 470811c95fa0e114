"""EXT: the chains that `next` and `prev` form, and the times along them."""

from collections.abc import Iterator
from functools import partial

from t4tool.dataset.kinds import Column, shown
from t4tool.dataset.validation import Fault
from t4tool.sanity.ext.frames import all_frames, of_sensor
from t4tool.sanity.rule import WARNING, Rule
from t4tool.sanity.subject import Subject
from t4tool.sanity.table import Table, where

_CHAINED = "sample", "sample_data", "sample_annotation"
_YEAR_2000, _YEAR_2100 = 946_684_800 * 10**6, 4_102_444_800 * 10**6
_MICROSECONDS_IN = {"seconds": 10**6, "milliseconds": 10**3}


def _dropped(table: Table) -> set[int]:
    """The frames that are not valid. Writers link the others around them, and leave their own links."""
    return set(where(valid is False for valid in table["is_valid"])) if table.name == "sample_data" else set()


def _one_sided_links(subject: Subject) -> Iterator[Fault]:
    for table in map(subject.table, _CHAINED):
        dropped = _dropped(table)
        for key, opposite in ("next", "prev"), ("prev", "next"):
            back = table.links(opposite)
            for i, j in [(i, j) for i, j in enumerate(table.links(key)) if j is not None and back[j] != i]:
                answer = table.raw(opposite)[j]
                if dropped.isdisjoint((i, j, back[j])) and answer != table.raw("token")[i]:
                    cause = f"names {shown(table[key][i])}, whose {opposite} is {shown(answer)}"
                    yield table.fault(i, key, cause)


def _cycle_starts(links: Column) -> Iterator[int]:
    reached_from: list[int | None] = [None] * len(links)
    for start in range(len(links)):
        if reached_from[start] is None:
            i: int | None = start
            while i is not None and reached_from[i] is None:
                reached_from[i] = start
                i = links[i]
            if i is not None and reached_from[i] == start:
                yield i


def _cycles(subject: Subject) -> Iterator[Fault]:
    for table in map(subject.table, _CHAINED):
        for key in "next", "prev":
            for i in _cycle_starts(table.links(key)):
                yield table.fault(i, key, "leads back to this record, so a walk along it never ends")


def _changes_of_owner(subject: Subject) -> Iterator[Fault]:
    for name, owner in ("sample", "scene"), ("sample_annotation", "instance"), ("sample_data", "channel"):
        table = subject[name] if name == "sample_data" else subject.table(name)
        owners = of_sensor(subject, owner) if name == "sample_data" else table[f"{owner}_token"]
        for key in "next", "prev":
            for i, j in enumerate(table.links(key)):
                if j is None or owners[i] == owners[j] or not (owners[i] and owners[j]):
                    continue
                if key == "next" or table.links("next")[j] != i:  # a mutual link is reported once
                    cause = f"leads from the {owner} {shown(owners[i])} to {shown(owners[j])}"
                    yield table.fault(i, key, cause)


def _falls(table: Table, times: Column) -> Iterator[Fault]:
    dropped = _dropped(table)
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
    Rule("EXT030", "links-mutual", "next and prev agree", _one_sided_links),
    Rule("EXT040", "links-acyclic", "Each chain has an end", _cycles),
    Rule("EXT050", "links-same-owner", "A chain stays in its scene, channel or instance", _changes_of_owner),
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
