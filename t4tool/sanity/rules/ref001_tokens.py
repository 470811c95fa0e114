"""Tokens lead to records. The fields of the format say in which tables."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import filterfalse
from typing import Any

from t4tool.dataset.paths import DEFAULT_MAP_FILE
from t4tool.sanity.reading.lanelet import traffic_light_ways
from t4tool.sanity.reading.subject import Skip, Subject
from t4tool.sanity.rule import BOTH, ONLY_0X, ONLY_1_0, ONLY_C, Rule
from t4tool.schema.validation import Fault, Reference, dangling, references
from t4tool.schema.value_types import shown

# ID, name, table, field, and the schemas that have the rule.
_SINGLE_FIELDS = [
    ("REF001", "scene-to-log", "scene", "log_token", BOTH),
    ("REF002", "scene-to-first-sample", "scene", "first_sample_token", BOTH),
    ("REF003", "scene-to-last-sample", "scene", "last_sample_token", BOTH),
    ("REF004", "sample-to-scene", "sample", "scene_token", BOTH),
    ("REF005", "sample-data-to-sample", "sample_data", "sample_token", BOTH),
    ("REF006", "sample-data-to-ego-pose", "sample_data", "ego_pose_token", BOTH),
    ("REF007", "sample-data-to-calibrated-sensor", "sample_data", "calibrated_sensor_token", ONLY_0X),
    ("REF008", "calibrated-sensor-to-sensor", "calibrated_sensor", "sensor_token", ONLY_0X),
    ("REF009", "instance-to-category", "instance", "category_token", BOTH),
    ("REF010", "instance-to-first-sample-annotation", "instance", "first_annotation_token", BOTH),
    ("REF011", "instance-to-last-sample-annotation", "instance", "last_annotation_token", BOTH),
    ("REF012", "lidarset-to-sample-data", "lidarseg", "sample_data_token", ONLY_0X),  # t4sanity's spelling
    ("REF013", "traffic-light-to-instance", "traffic_light", "instance_token", ONLY_0X),
    ("REF015", "sample-data-to-sensor", "sample_data", "sensor_token", ONLY_1_0),
    ("REF016", "log-to-vehicle", "log", "vehicle_token", ONLY_1_0),
    ("REF101", "sample-next-to-another", "sample", "next", BOTH),
    ("REF102", "sample-prev-to-another", "sample", "prev", BOTH),
    ("REF103", "sample-annotation-next-to-another", "sample_annotation", "next", BOTH),
    ("REF104", "sample-annotation-prev-to-another", "sample_annotation", "prev", BOTH),
    ("REF105", "sample-data-next-to-another", "sample_data", "next", BOTH),
    ("REF106", "sample-data-prev-to-another", "sample_data", "prev", BOTH),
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

FIELDS_0X_WITH_A_RULE = {(table, field) for _, _, table, field, only in _SINGLE_FIELDS if only != ONLY_1_0}


def _tokens_in(subject: Subject, targets: tuple[str, ...]) -> Collection[Any]:
    present = [subject[name].positions for name in targets if not subject.table(name).absence]
    if not present:
        raise Skip(subject.table(targets[0]).absence)
    present = [positions for positions in present if positions]
    return present[0] if len(present) == 1 else set().union(*present)


def _unresolved(name: str, field: str, subject: Subject) -> Iterator[Fault]:
    table = subject.present(name)
    targets, values = table.fields.fields[field].targets, table.raw(field)
    known, no_link = _tokens_in(subject, targets), subject.schema.no_link
    with suppress(TypeError):  # a list or an object
        if set(filterfalse(known.__contains__, values)) <= {no_link} and not table.faults:
            return
    spares_dropped_frames = (name, field) == ("sample_data", "sample_token") and subject.schema not in ONLY_C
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
    for reference in references({name: subject.schema.tables[name]}):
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


def _lamps_in_map(subject: Subject) -> Iterator[Fault | str]:
    lamps = subject.present("traffic_light")
    if cause := subject.files.absence(DEFAULT_MAP_FILE):
        yield f"{DEFAULT_MAP_FILE} {cause}, but there is a traffic_light table"
        return
    ways = traffic_light_ways(subject.files)
    for i, way in enumerate(lamps.raw("primitive_id")):
        if type(way) is not str:
            yield lamps.fault(i, "primitive_id", f"is {shown(way)}, not the ID of a way as text")
        elif way not in ways:
            yield lamps.fault(
                i, "primitive_id", f"is {shown(way)}, but the map has no such traffic_light way"
            )


def _unfit_source_channels(subject: Subject) -> Iterator[Fault]:
    sensors, with_frames = subject.valid("sensor"), set(subject["sample_data"]["sensor_token"])
    sources = {row["channel"] for row in sensors.rows if row["lidar"] and row["token"] not in with_frames}
    for i, lidar in enumerate(sensors["lidar"]):
        for channel in filterfalse(sources.__contains__, lidar["source_channels"] if lidar else ()):
            yield sensors.fault(
                i, "lidar.source_channels", f"has {shown(channel)}, which is no LiDAR without frames"
            )


RULES = [
    *(
        Rule(
            rule_id,
            name,
            f"{table}.{field} leads to a record",
            partial(_unresolved, table, field),
            schemas=only,
        )
        for rule_id, name, table, field, only in _SINGLE_FIELDS
    ),
    Rule(
        "REF014",
        "traffic-light-to-lanelet",
        "Each traffic_light record names a traffic light's way in the map",
        _lamps_in_map,
        schemas=ONLY_0X,
    ),
    Rule(
        "REF025",
        "lidar-source-channels",
        "Source channels are LiDARs without frames",
        _unfit_source_channels,
        schemas=ONLY_C,
    ),
    Rule("REF017", "log-and-map", "Logs and maps name each other", _logs_and_maps, schemas=ONLY_1_0),
    *(
        Rule(
            rule_id,
            f"{table.replace('_', '-')}-references",
            f"Each token in {table} leads to a record",
            partial(_into_other_tables, table),
            schemas=ONLY_1_0,
        )
        for rule_id, table in _WHOLE_TABLES.items()
    ),
]
