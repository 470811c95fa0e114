"""How many records a table has."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from t4tool.errors import counted
from t4tool.sanity.fixing import number_categories
from t4tool.sanity.reading.subject import Skip, Subject
from t4tool.sanity.reading.table import Table
from t4tool.sanity.rule import ONLY_0X, ONLY_C, Rule, Schemas, inherited_from_0x
from t4tool.schema.value_types import shown

_NOT_A = *ONLY_0X, *ONLY_C


def _single_scene(subject: Subject) -> Iterator[object]:
    scenes = subject.present("scene")
    if scenes.n_records != 1:
        reason = f"{scenes.file} has {counted(scenes.n_records, 'record')}, but a dataset has one scene"
        in_use = set(subject.table("sample")["scene_token"]) - {None} if subject.schema.manifest else ()
        yield inherited_from_0x(subject, reason) if 1 < scenes.n_records == len(in_use) else reason


def _not_empty(name: str, subject: Subject) -> Iterator[str]:
    table = subject.present(name)
    if not table.n_records:
        yield f"{table.file} has no records"


def _instances_for_labels(subject: Subject) -> Iterator[str]:
    labels = [
        subject[name] for name in ("sample_annotation", "object_ann") if not subject.table(name).absence
    ]
    # In 1.0 a surface is an object_ann row too, but has no instance.
    if not any(any(t["instance_token"]) if subject.schema.manifest else t.n_records for t in labels):
        raise Skip("there are no 3D or 2D boxes")
    return _not_empty("instance", subject)


def partly_indexed(categories: Table) -> str | None:
    n_set = sum(index is not None for index in categories.raw("index"))
    if 0 < n_set < len(categories.rows):
        return f"{categories.file}: index is set on {n_set:,} of {len(categories.rows):,} records, not on all"
    return None


def _category_indices(subject: Subject) -> Iterator[str]:
    categories = subject.present("category")
    indices = [index for index in categories.raw("index") if index is not None]
    if unusable := [index for index in indices if isinstance(index, list | dict)]:
        yield f"{categories.file}: an index is {shown(unusable[0])}, not a number"
    elif reason := partly_indexed(categories):
        yield reason
    elif repeated := [index for index, n in Counter(indices).items() if n > 1]:
        yield f"{categories.file}: several records have the same index: {shown(repeated)}"


def _has_records(rule_id: str, table: str, schemas: Schemas = _NOT_A) -> Rule:
    name = f"{table.replace('_', '-')}-not-empty"
    return Rule(rule_id, name, f"The {table} table has records", partial(_not_empty, table), schemas=schemas)


RULES = [
    Rule("REC001", "scene-single", "There is exactly one scene", _single_scene, schemas=_NOT_A),
    _has_records("REC002", "sample"),
    _has_records("REC003", "sample_data"),
    _has_records("REC004", "ego_pose"),
    _has_records("REC005", "calibrated_sensor", ONLY_0X),
    Rule("REC006", "instance-not-empty", "Boxes come with instances", _instances_for_labels, schemas=_NOT_A),
    Rule(
        "REC007",
        "category-indices-consistent",
        "No category has an index, or each has its own",
        _category_indices,
        schemas=_NOT_A,
        fix=number_categories,
    ),
    _has_records("REC008", "sensor", ONLY_C),
]
