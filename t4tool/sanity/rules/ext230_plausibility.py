"""Places, sizes and speeds that are finite, yet that no road has."""

from collections.abc import Iterator
from math import dist, hypot

from t4tool.sanity.reading.frames import dropped_rows
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.reading.table import Table, where
from t4tool.sanity.reading.times import box_times
from t4tool.sanity.rule import WARNING, Rule
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import Column, flatten, shown

_MAX_METRES = {
    "translation": 100_000_000,  # above the coordinates of any map projection
    "size": 1000,
}
_MAX_METRES_A_SECOND = 200
_MAX_JITTER_METRES = 10  # a box may be redrawn, or a pose corrected, from one moment to the next


def _beyond(vectors: Column, limit: int) -> Iterator[int]:
    """Yield the position of each vector with a component beyond the limit."""
    numbers = flatten(filter(None, vectors))
    if numbers and not -limit <= min(numbers) <= max(numbers) <= limit:
        yield from where(vector and max(map(abs, vector)) > limit for vector in vectors)


def _vast_values(subject: Subject) -> Iterator[Fault]:
    for key, limit in _MAX_METRES.items():
        for table in subject.tables(key):
            for i in _beyond(table[key], limit):
                yield table.fault(i, key, f"is {shown(table[key][i])}, which is over {limit // 1000:,} km")


def _leaps(table: Table, places: Column, times: Column) -> Iterator[tuple[int, str]]:
    """Yield each row from whose place that of the next is too far for the time between them."""
    far = [
        (i, j, metres)
        for i, j in enumerate(table.links("next"))
        if j is not None and (here := places[i]) and (there := places[j])
        if (metres := dist(here, there)) > _MAX_JITTER_METRES
    ]
    dropped = dropped_rows(table)
    for i, j, metres in far:
        if times[i] is not None and times[j] is not None and dropped.isdisjoint((i, j)):
            microseconds = times[j] - times[i]  # EXT080 and EXT083 report those that are not above 0
            if 0 < microseconds < min(1e6 * metres / _MAX_METRES_A_SECOND, 1e300):
                seconds = microseconds / 1e6
                yield i, f"{metres:.4g} m in {seconds:.4g} s, which is {metres / seconds:.4g} m/s"


def _vast_speeds(subject: Subject) -> Iterator[Fault]:
    boxes, frames, poses = map(subject.table, ("sample_annotation", "sample_data", "ego_pose"))
    twists = [twist and twist[:3] for twist in poses["twist"]]
    for table, key, speeds in (boxes, "velocity", boxes["velocity"]), (poses, "twist", twists):
        for i in where(speed and hypot(*speed) > _MAX_METRES_A_SECOND for speed in speeds):
            yield table.fault(i, key, f"is {shown(table[key][i])}, which is over {_MAX_METRES_A_SECOND} m/s")
    for i, leap in _leaps(boxes, boxes["translation"], box_times(subject)):
        yield boxes.fault(i, "next", f"moves the box {leap}")
    places, times = (
        frames.through("ego_pose_token", poses, poses[key]) for key in ("translation", "timestamp")
    )
    for i, leap in _leaps(frames, places, times):
        yield frames.fault(i, "next", f"moves the ego pose {leap}")


RULES = [
    Rule("EXT230", "places-plausible", "Positions and box sizes fit on Earth", _vast_values, WARNING),
    Rule("EXT231", "speeds-plausible", "No box or ego pose moves faster than 200 m/s", _vast_speeds, WARNING),
]
