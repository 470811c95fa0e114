"""The indices by which the points of 1.0 name their sensors, instances and categories."""

from collections.abc import Iterator
from functools import partial

from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import ONLY_C, Rule
from t4tool.schema.summaries import has_point_field
from t4tool.schema.validation import Fault


def has_point_labels(subject: Subject) -> bool:
    return has_point_field(subject.valid("sensor").rows, "label", "instance")


def _repeated_indices(name: str, subject: Subject) -> Iterator[Fault]:
    return subject[name].repeated("index")


def _lacking_indices(subject: Subject) -> Iterator[Fault]:
    if not has_point_labels(subject):
        return
    categories, instances = subject.valid("category"), subject.valid("instance")
    is_thing = instances.through("category_token", categories, categories["is_thing"])
    for table, needs_index in (categories, [True] * len(categories.rows)), (instances, is_thing):
        for i, index in enumerate(table["index"]):
            if index is None and needs_index[i]:
                yield table.fault(i, "index", "is null, but points have labels")


RULES = [
    Rule(
        "REC009",
        "sensor-index-unique",
        "No two sensors have one index",
        partial(_repeated_indices, "sensor"),
        schemas=ONLY_C,
    ),
    Rule(
        "REC010",
        "instance-index-unique",
        "No two instances have one index",
        partial(_repeated_indices, "instance"),
        schemas=ONLY_C,
    ),
    Rule(
        "REC011",
        "point-label-indices-presence",
        "With point labels, categories and objects have indices",
        _lacking_indices,
        schemas=ONLY_C,
    ),
]
