"""Places, sizes and speeds that are finite, yet that no road has."""

from collections.abc import Iterator
from itertools import starmap
from math import dist, hypot

from t4tool.sanity.reading.frames import dropped_rows, of_sensor
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.reading.table import Table, where
from t4tool.sanity.reading.times import box_times
from t4tool.sanity.rule import WARNING, Rule
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import Column, shown

_MAX_METRES = {
    "translation": 100_000_000,  # above the coordinates of any map projection
    "size": 1000,
}
_MAX_METRES_A_SECOND = 200
_MAX_JITTER_METRES = 10  # a box may be redrawn, or a pose corrected, from one moment to the next


def _beyond(vectors: Column, limit: int) -> Iterator[int]:
    """Yield the position of each vector that is longer than the limit."""
    if max(starmap(hypot, filter(None, vectors)), default=0) > limit:
        yield from where(vector and hypot(*vector) > limit for vector in vectors)


def _vast_values(subject: Subject) -> Iterator[Fault]:
    for key, limit in _MAX_METRES.items():
        for table in subject.tables(key):
            for i in _beyond(table[key], limit):
                yield table.fault(i, key, f"is {shown(table[key][i])}, which is over {limit // 1000:,} km")


def _first_leaps(table: Table, owners: Column, places: Column, times: Column) -> Iterator[tuple[int, str]]:
    """Yield the first row of each owner from whose place that of the next is too far for the time between."""
    links, dropped, reported = table.links("next"), dropped_rows(table), set()
    for i, (owner, j) in enumerate(zip(owners, links, strict=True)):
        if j is None or owner in reported or not (places[i] and places[j]):
            continue
        if (metres := dist(places[i], places[j])) <= _MAX_JITTER_METRES:
            continue
        if times[i] is not None and times[j] is not None and dropped.isdisjoint((i, j)):
            microseconds = times[j] - times[i]  # EXT080 and EXT083 report those that are not above 0
            if 0 < microseconds < min(1e6 * metres / _MAX_METRES_A_SECOND, 1e300):
                reported.add(owner)
                seconds = microseconds / 1e6
                yield i, f"{metres:.4g} m in {seconds:.4g} s, which is {metres / seconds:.4g} m/s"


def _vast_speeds(subject: Subject) -> Iterator[Fault]:
    boxes, frames, poses = map(subject.table, ("sample_annotation", "sample_data", "ego_pose"))
    twists = [twist and twist[:3] for twist in poses["twist"]]
    for table, key, speeds in (boxes, "velocity", boxes["velocity"]), (poses, "twist", twists):
        for i in _beyond(speeds, _MAX_METRES_A_SECOND):
            yield table.fault(i, key, f"is {shown(table[key][i])}, which is over {_MAX_METRES_A_SECOND} m/s")
    for i, leap in _first_leaps(boxes, boxes["instance_token"], boxes["translation"], box_times(subject)):
        yield boxes.fault(i, "next", f"moves the box {leap}")
    places, times = (
        frames.through("ego_pose_token", poses, poses[key]) for key in ("translation", "timestamp")
    )
    for i, leap in _first_leaps(frames, of_sensor(subject, "channel"), places, times):
        yield frames.fault(i, "next", f"moves the ego pose {leap}")


RULES = [
    Rule("EXT230", "places-plausible", "Positions and box sizes fit on Earth", _vast_values, WARNING),
    Rule("EXT231", "speeds-plausible", "No box or ego pose moves faster than 200 m/s", _vast_speeds, WARNING),
]
