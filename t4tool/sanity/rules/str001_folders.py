"""The usual folders and files exist."""

from collections.abc import Iterator

from t4tool.dataset.paths import DEFAULT_MAP_FILE
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import BOTH, ONLY_0X, WARNING, Rule, Schemas, Severity
from t4tool.schema.fields_0x import REQUIRED_TABLES_0X

_POINT_MAP = "map/pointcloud_map.pcd"


def _version_folder(subject: Subject) -> Iterator[str]:
    if subject.dataset.version is None:
        yield "the data is not in a version folder, such as 0/"


def _required_tables(subject: Subject) -> Iterator[str]:
    for name in REQUIRED_TABLES_0X:
        if cause := subject.files.absence(file := f"annotation/{name}.json"):
            yield f"{file} {cause}"


def _exists(rule_id: str, name: str, path: str, severity: Severity, only: Schemas = BOTH) -> Rule:
    def check(subject: Subject) -> Iterator[str]:
        if cause := subject.files.absence(path):
            yield f"{path} {cause}" if subject.files.exists("") else f"{subject.files.root} {cause}"
        elif subject.schema.manifest and path == _POINT_MAP and not subject.files.is_folder(path):
            yield f"{path} is not a folder"

    return Rule(rule_id, name, f"{path} exists", check, severity, only)


RULES = [
    Rule("STR001", "version-dir-presence", "The data is in a version folder", _version_folder, WARNING),
    _exists("STR002", "annotation-dir-presence", "annotation", Severity.ERROR),
    _exists("STR003", "data-dir-presence", "data", Severity.ERROR),
    _exists("STR004", "map-dir-presence", "map", WARNING),
    _exists("STR005", "bag-dir-presence", "input_bag", WARNING),
    _exists("STR006", "status-json-presence", "status.json", WARNING, ONLY_0X),
    Rule("STR007", "schema-file-presence", "The 13 required tables exist", _required_tables, schemas=ONLY_0X),
    _exists("STR008", "lanelet-file-presence", DEFAULT_MAP_FILE, WARNING),
    _exists("STR009", "pointcloud-map-dir-presence", _POINT_MAP, WARNING),
]
