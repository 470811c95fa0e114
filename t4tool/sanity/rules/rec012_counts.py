"""What scenes and instances state about their samples and labels."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from t4tool.sanity.fixing import update_rows
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import ONLY_C, Rule
from t4tool.schema.summaries import instance_summaries, times_by_token
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import Row, shown

RightValues = Callable[[Subject], list[Row]]  # for each row of a table


def _scene_counts(subject: Subject) -> list[Row]:
    counts = Counter(subject.valid("sample")["scene_token"])
    return [{"nbr_samples": counts[token]} for token in subject.valid("scene")["token"]]


def _instance_counts(subject: Subject) -> list[Row]:
    labels = [
        (rows, f"{target}_token", times_by_token(subject.valid(target).rows))
        for name, target in (("sample_annotation", "sample"), ("object_ann", "sample_data"))
        if (rows := subject.valid(name).rows)
    ]
    return instance_summaries(subject.valid("instance").rows, labels)


def _wrong_values(name: str, right_values: RightValues, subject: Subject) -> Iterator[Fault]:
    table = subject[name]
    for i, right in enumerate(right_values(subject)):
        for key, value in right.items():
            if (stated := table.rows[i][key]) != value:
                yield table.fault(i, key, f"is {shown(stated)}, but the other tables give {shown(value)}")


def _rule(rule_id: str, name: str, description: str, table: str, right_values: RightValues) -> Rule:
    def fix(subject: Subject) -> None:
        update_rows(subject, table, right_values(subject))

    check = partial(_wrong_values, table, right_values)
    return Rule(rule_id, name, description, check, schemas=ONLY_C, fix=fix)


RULES = [
    _rule("REC012", "scene-sample-count", "A scene counts all its samples", "scene", _scene_counts),
    _rule(
        "REC013",
        "instance-annotation-count",
        "An instance's count, first and last cover its 3D and 2D labels",
        "instance",
        _instance_counts,
    ),
]
