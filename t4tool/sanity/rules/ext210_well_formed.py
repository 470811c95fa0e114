"""Tables, the map and status.json are well-formed, and folders are folders."""

from collections.abc import Iterator

from t4tool.dataset.paths import DEFAULT_MAP_FILE
from t4tool.sanity.reading.files import Files
from t4tool.sanity.reading.keys import keys_given_twice
from t4tool.sanity.reading.lanelet import parse_map
from t4tool.sanity.reading.subject import Skip, Subject
from t4tool.sanity.rule import ONLY_0X, WARNING, Rule
from t4tool.schema.validation import Fault


def _keys_given_twice(subject: Subject) -> Iterator[Fault]:
    return (fault for table in subject.tables() for fault in keys_given_twice(subject, table))


def _require(files: Files, stored: str) -> None:
    if cause := files.absence(stored):
        raise Skip(f"{stored} {cause}")


def _map_is_xml(subject: Subject) -> list[str]:
    _require(subject.files, DEFAULT_MAP_FILE)
    parse_map(subject.files)  # its error is the reason
    return []


def _status_is_json(subject: Subject) -> list[str]:
    _require(subject.files, "status.json")
    subject.files.read_json("status.json")  # its error is the reason
    return []


def _files_for_folders(subject: Subject) -> Iterator[str]:
    for name in "annotation", "data", "map", "input_bag":
        if subject.files.exists(name) and not subject.files.is_folder(name):
            yield f"{name} is a file, not a folder"


RULES = [
    Rule("EXT210", "keys-unique", "No record has a key twice", _keys_given_twice),
    Rule("EXT211", "lanelet-xml", "The lanelet2 map is well-formed XML", _map_is_xml),
    Rule("EXT212", "status-json-content", "status.json is JSON", _status_is_json, WARNING, ONLY_0X),
    Rule("EXT213", "dirs-are-dirs", "No file stands where a folder belongs", _files_for_folders, WARNING),
]
