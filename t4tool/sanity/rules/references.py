"""REF: tokens lead to records. The fields of the format say in which tables."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import filterfalse
from typing import Any

from t4tool.dataset.fields_v1 import V1_TABLES
from t4tool.dataset.kinds import shown
from t4tool.dataset.validation import Fault, Reference, dangling, references
from t4tool.sanity.rule import V0, V1, Rule, Skip
from t4tool.sanity.subject import Subject

# ID, name, table, field, and the one format that has the rule.
_SINGLE_FIELDS = [
    ("REF001", "scene-to-log", "scene", "log_token", None),
    ("REF002", "scene-to-first-sample", "scene", "first_sample_token", None),
    ("REF003", "scene-to-last-sample", "scene", "last_sample_token", None),
    ("REF004", "sample-to-scene", "sample", "scene_token", None),
    ("REF005", "sample-data-to-sample", "sample_data", "sample_token", None),
    ("REF006", "sample-data-to-ego-pose", "sample_data", "ego_pose_token", None),
    ("REF007", "sample-data-to-calibrated-sensor", "sample_data", "calibrated_sensor_token", V0),
    ("REF008", "calibrated-sensor-to-sensor", "calibrated_sensor", "sensor_token", V0),
    ("REF009", "instance-to-category", "instance", "category_token", None),
    ("REF010", "instance-to-first-sample-annotation", "instance", "first_annotation_token", None),
    ("REF011", "instance-to-last-sample-annotation", "instance", "last_annotation_token", None),
    ("REF012", "lidarset-to-sample-data", "lidarseg", "sample_data_token", V0),  # t4sanity's spelling
    ("REF013", "traffic-light-to-instance", "traffic_light", "instance_token", V0),
    ("REF015", "sample-data-to-sensor", "sample_data", "sensor_token", V1),
    ("REF016", "log-to-vehicle", "log", "vehicle_token", V1),
    ("REF101", "sample-next-to-another", "sample", "next", None),
    ("REF102", "sample-prev-to-another", "sample", "prev", None),
    ("REF103", "sample-annotation-next-to-another", "sample_annotation", "next", None),
    ("REF104", "sample-annotation-prev-to-another", "sample_annotation", "prev", None),
    ("REF105", "sample-data-next-to-another", "sample_data", "next", None),
    ("REF106", "sample-data-prev-to-another", "sample_data", "prev", None),
]
_WHOLE_TABLES = {
    "REF018": "sample_annotation",
    "REF019": "object_ann",
    "REF020": "keypoint",
    "REF021": "traffic_light",
    "REF022": "route",
    "REF023": "scenario",
    "REF024": "caption",
}

V0_FIELDS_WITH_A_RULE = {(table, field) for _, _, table, field, only in _SINGLE_FIELDS if only != V1}


def _tokens_in(subject: Subject, targets: tuple[str, ...]) -> Collection[Any]:
    present = [subject[name].positions for name in targets if not subject.table(name).absence]
    if not present:
        raise Skip(subject.table(targets[0]).absence)
    present = [positions for positions in present if positions]
    return present[0] if len(present) == 1 else set().union(*present)


def _unresolved(name: str, field: str, subject: Subject) -> Iterator[Fault]:
    table = subject.present(name)
    targets, values = table.fields.fields[field].targets, table.raw(field)
    known, no_link = _tokens_in(subject, targets), None if subject.is_v1 else ""
    with suppress(TypeError):  # a list or an object
        if set(filterfalse(known.__contains__, values)) <= {no_link} and not table.faults:
            return
    spares_dropped_frames = (name, field) == ("sample_data", "sample_token")
    for i, (row, value) in enumerate(zip(table.rows, values, strict=True)):
        if spares_dropped_frames and not row.get("is_valid", True):
            continue
        if field not in row:
            yield table.fault(i, field, "is missing")
        elif value != no_link and not (type(value) is str and value in known):
            yield table.fault(i, field, f"names {shown(value)}, which is no {' or '.join(targets)}")


def lost_tokens(subject: Subject, reference: Reference) -> list[Fault]:
    known = subject[reference.targets[0]].positions
    return dangling(reference, subject[reference.table].rows, known)


def _into_other_tables(name: str, subject: Subject) -> Iterator[Fault]:
    for reference in references({name: V1_TABLES[name]}):
        if reference.targets != (name,):
            yield from lost_tokens(subject, reference)


def _logs_and_maps(subject: Subject) -> Iterator[Fault]:
    logs, maps = subject["log"], subject["map"]
    yield from _unresolved("log", "map_token", subject)
    yield from _into_other_tables("map", subject)
    map_of = logs.by_token(logs["map_token"])
    logs_of = maps.by_token(None if tokens is None else set(tokens) for tokens in maps["log_tokens"])
    for i, (log, its_map) in enumerate(zip(logs["token"], logs["map_token"], strict=True)):
        if log and logs_of.get(its_map) is not None and log not in logs_of[its_map]:
            yield logs.fault(i, "map_token", "names a map whose log_tokens lack this log")
    for i, (token, listed) in enumerate(zip(maps["token"], maps["log_tokens"], strict=True)):
        for log in listed or ():
            if map_of.get(log, token) != token:
                yield maps.fault(i, "log_tokens", f"lists {shown(log)}, whose map_token is not this map")


RULES = [
    *(
        Rule(
            rule_id, name, f"{table}.{field} leads to a record", partial(_unresolved, table, field), only=only
        )
        for rule_id, name, table, field, only in _SINGLE_FIELDS
    ),
    Rule("REF017", "log-and-map", "Logs and maps name each other", _logs_and_maps, only=V1),
    *(
        Rule(
            rule_id,
            f"{table.replace('_', '-')}-references",
            f"Each token in {table} leads to a record",
            partial(_into_other_tables, table),
            only=V1,
        )
        for rule_id, table in _WHOLE_TABLES.items()
    ),
]
