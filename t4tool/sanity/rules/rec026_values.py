"""Further rules on the values of 1.0: routes, rotations, key frames and point labels."""

from collections.abc import Iterator
from math import hypot, inf

from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.reading.table import where
from t4tool.sanity.rule import ONLY_C, WARNING, Rule
from t4tool.sanity.rules.rec009_indices import has_point_labels
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import shown

_NORM_TOLERANCE = 0.001


def _impossible_routes(subject: Subject) -> Iterator[Fault]:
    routes, busy_until = subject.valid("route"), dict[str, float]()
    for i, route in sorted(enumerate(routes.rows), key=lambda item: item[1]["valid_from"]):
        log, start = route["log_token"], route["valid_from"]
        end = inf if route["valid_until"] is None else route["valid_until"]
        if end <= start:
            yield routes.fault(i, "valid_until", "is not after valid_from")
        if start < busy_until.get(log, start):
            yield routes.fault(i, "valid_from", "lies within another route of the same log")
        busy_until[log] = max(end, busy_until.get(log, end))


def _unnormalised_rotations(subject: Subject) -> Iterator[Fault]:
    columns = [(table, "rotation", table["rotation"]) for table in subject.tables("rotation")]
    routes = subject.table("route")
    for key in "start_pose", "goal_pose":
        columns.append((routes, f"{key}.rotation", [pose and pose["rotation"] for pose in routes[key]]))
    for table, field, rotations in columns:
        for i in [i for i, q in enumerate(rotations) if q and abs(hypot(*q) - 1) > _NORM_TOLERANCE]:
            yield table.fault(
                i, field, f"is {shown(rotations[i])}, of norm {hypot(*rotations[i]):.5g}, not 1"
            )


def _labels_off_key_frames(subject: Subject) -> Iterator[Fault]:
    for name, target, flag in (
        ("sample_annotation", "sample", "has_key_frame"),
        ("object_ann", "sample_data", "is_key_frame"),
        ("keypoint", "sample_data", "is_key_frame"),
    ):
        labels, key = subject[name], f"{target}_token"
        flags = labels.through(key, subject[target], subject[target][flag]) if labels.rows else []
        for i in where(value is False for value in flags) if False in flags else ():
            yield labels.fault(i, key, f"names a {target} whose {flag} is false")


def _unreserved_label(subject: Subject) -> Iterator[str]:
    if has_point_labels(subject):
        categories = subject.valid("category")
        if (0, "unpainted") not in zip(categories["index"], categories["name"], strict=True):
            yield 'points have labels, but no category with the index 0 is named "unpainted"'


RULES = [
    Rule(
        "REC026",
        "route-validity",
        "A route ends after it starts, and overlaps no other",
        _impossible_routes,
        schemas=ONLY_C,
    ),
    Rule(
        "REC027",
        "unit-quaternions",
        "Each rotation has a norm within 0.001 of 1",
        _unnormalised_rotations,
        WARNING,
        ONLY_C,
    ),
    Rule(
        "REC028", "labels-on-key-frames", "Labels are on key frames", _labels_off_key_frames, schemas=ONLY_C
    ),
    Rule(
        "REC029",
        "point-labels-reserved",
        "With point labels, category 0 is unpainted",
        _unreserved_label,
        schemas=ONLY_C,
    ),
]
