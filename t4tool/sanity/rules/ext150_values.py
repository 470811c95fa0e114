"""Values that are wrong in whichever table they stand."""

from collections.abc import Iterator
from functools import partial
from itertools import starmap
from math import hypot

from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.reading.table import where
from t4tool.sanity.rule import WARNING, Rule
from t4tool.schema.fields_0x import MAX_INDEX
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import flatten, shown

_NORM_TOLERANCE = 0.01  # which admits a quaternion that was rounded to two decimals
_ESTIMATES = "velocity", "acceleration", "twist", "geocoordinate"  # where writers put NaN for unknown
_COUNTS = "num_lidar_pts", "num_radar_pts", "num_keypoints", "width", "height"


def _tolerated(subject: Subject) -> Iterator[Fault]:
    """Yield the faults in fields that t4-devkit's loader does not reject."""
    return (fault for table in subject.tables() for fault in table.faults if fault.tolerated)


def _non_finite(estimates: bool, subject: Subject) -> Iterator[Fault]:
    return (f for f in _tolerated(subject) if f.non_finite and (f.key in _ESTIMATES) is estimates)


def _wrong_types(subject: Subject) -> Iterator[Fault]:
    return (fault for fault in _tolerated(subject) if not fault.non_finite and fault.key != "rotation")


def _bad_rotations(subject: Subject) -> Iterator[Fault]:
    yield from (fault for fault in _tolerated(subject) if not fault.non_finite and fault.key == "rotation")
    for table in subject.tables("rotation"):
        rotations = table["rotation"]
        norms = list(starmap(hypot, filter(None, rotations)))
        if norms and not 1 - _NORM_TOLERANCE <= min(norms) <= max(norms) <= 1 + _NORM_TOLERANCE:
            for i, norm in zip(where(rotations), norms, strict=True):
                if abs(norm - 1) > _NORM_TOLERANCE:
                    yield table.fault(i, "rotation", f"is {shown(rotations[i])}, of norm {norm:.4g}, not 1")


def _out_of_range(subject: Subject) -> Iterator[Fault]:
    boxes = subject.table("sample_annotation")
    if min(flatten(filter(None, boxes["size"])), default=1) <= 0:
        for i in where(size and min(size) <= 0 for size in boxes["size"]):
            yield boxes.fault(i, "size", f"is {shown(boxes['size'][i])}, but each side has to be above 0")
    for key in _COUNTS:
        for table in subject.tables(key):
            if min(filter(None, table[key]), default=0) < 0:
                for i in where(value and value < 0 for value in table[key]):
                    yield table.fault(i, key, f"is {shown(table[key][i])}, which is negative")
    categories = subject.table("category")
    for i, index in enumerate(categories["index"]):
        if index and not 0 <= index <= MAX_INDEX:
            yield categories.fault(i, "index", f"is {shown(index)}, not from 0 to {MAX_INDEX}")


RULES = [
    Rule("EXT150", "unit-quaternions", "Each rotation is four numbers with a norm of 1", _bad_rotations),
    Rule("EXT160", "numbers-finite", "No number is NaN or infinite", partial(_non_finite, False)),
    Rule(
        "EXT161",
        "estimates-finite",
        "No velocity, acceleration, twist or geocoordinate is NaN or infinite",
        partial(_non_finite, True),
        WARNING,
    ),
    Rule("EXT170", "value-types", "Values have their types also where a loader does not look", _wrong_types),
    Rule("EXT180", "value-ranges", "Box sizes, counts and category indices are in range", _out_of_range),
]
