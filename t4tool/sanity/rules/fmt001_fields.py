"""Each record has the fields of its table, as far as t4-devkit's loader insists."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from operator import attrgetter

from t4tool.errors import DataError
from t4tool.sanity.reading.subject import MANIFEST_FILE, Skip, Subject
from t4tool.sanity.rule import ONLY_0X, ONLY_1_0, Rule
from t4tool.schema.fields_1_0 import MANIFEST
from t4tool.schema.validation import object_faults

_FAULTS_PER_RECORD = 10

_RULES_0X = {
    "FMT001": "attribute",
    "FMT002": "calibrated_sensor",
    "FMT003": "category",
    "FMT004": "ego_pose",
    "FMT005": "instance",
    "FMT006": "log",
    "FMT007": "map",
    "FMT008": "sample",
    "FMT009": "sample_annotation",
    "FMT010": "sample_data",
    "FMT011": "scene",
    "FMT012": "sensor",
    "FMT013": "visibility",
    "FMT014": "lidarseg",
    "FMT015": "object_ann",
    "FMT016": "surface_ann",
    "FMT017": "keypoint",
    "FMT018": "vehicle_state",
    "FMT019": "traffic_light",
}
_RULES_1_0 = {
    "FMT021": "sample",
    "FMT022": "sample_data",
    "FMT023": "ego_pose",
    "FMT024": "sensor",
    "FMT025": "scene",
    "FMT026": "log",
    "FMT027": "vehicle",
    "FMT028": "map",
    "FMT029": "vehicle_state",
    "FMT030": "category",
    "FMT031": "attribute",
    "FMT032": "visibility",
    "FMT033": "instance",
    "FMT034": "sample_annotation",
    "FMT035": "object_ann",
    "FMT036": "keypoint",
    "FMT037": "traffic_light",
    "FMT038": "route",
    "FMT039": "scenario",
    "FMT040": "caption",
}


def rejected_records(name: str, subject: Subject) -> Iterator[str]:
    table = subject.table(name)
    if table.absence and table.is_required:
        raise Skip(table.absence)
    if table.damage:
        yield table.damage
        return
    for _, (first, *others) in groupby(table.rejections, attrgetter("row")):
        clauses = [str(first), *(f"{fault.field} {fault.cause}" for fault in others)]
        if len(clauses) > _FAULTS_PER_RECORD:
            clauses[_FAULTS_PER_RECORD:] = [f"and {len(clauses) - _FAULTS_PER_RECORD:,} more"]
        yield "; ".join(clauses)


def manifest_faults(subject: Subject) -> list[str]:
    document = subject.manifest_document
    if isinstance(document, DataError):
        return [str(document)]
    return [str(fault) for fault in object_faults(document, MANIFEST, MANIFEST_FILE) if not fault.tolerated]


RULES = [
    Rule(
        rule_id,
        f"{table.replace('_', '-')}-field",
        f"Each {table} record has the right keys and types",
        partial(rejected_records, table),
        schemas=only,
    )
    for only, tables in ((ONLY_0X, _RULES_0X), (ONLY_1_0, _RULES_1_0))
    for rule_id, table in tables.items()
] + [
    Rule(
        "FMT020",
        "manifest-field",
        "The manifest has the right keys and types",
        manifest_faults,
        schemas=ONLY_1_0,
    )
]
