"""EXT: stored paths, and the files that no other rule reads."""

import posixpath
from collections.abc import Iterator

from t4tool.dataset.kinds import Column, shown
from t4tool.dataset.paths import DEFAULT_MAP_FILE, stored_path_fault
from t4tool.dataset.validation import Fault, repeats
from t4tool.sanity.files import Files, named
from t4tool.sanity.lanelet import parse_map
from t4tool.sanity.rule import V0, WARNING, Rule, Skip
from t4tool.sanity.subject import Subject
from t4tool.sanity.table import Table


def _of_valid_frames(frames: Table, key: str) -> Column:
    return [
        value if is_valid else None for value, is_valid in zip(frames[key], frames["is_valid"], strict=True)
    ]


def _unfitness(files: Files, stored: str) -> str | None:
    if not stored:
        return "is empty"
    if cause := stored_path_fault(stored) or (".." in stored.split("/") and "has .. in it"):
        return f"{named(stored)} {cause}"
    if files.exists(stored) and files.size(stored) is None:
        return f"{named(stored)} is {'a folder' if files.is_folder(stored) else 'no regular file'}"
    return None


def _unfit_paths(subject: Subject) -> Iterator[Fault]:
    frames = subject["sample_data"]
    columns = [(frames, "filename", _of_valid_frames(frames, "filename"))]
    if not subject.is_v1:
        lidarseg, maps = subject.table("lidarseg"), subject.table("map")
        columns += [
            (frames, "info_filename", [name or None for name in _of_valid_frames(frames, "info_filename")]),
            (lidarseg, "filename", lidarseg["filename"]),
            (maps, "filename", [name or None for name in maps["filename"]]),
        ]
    for table, key, paths in columns:
        for i, stored in enumerate(paths):
            if stored is not None and (cause := _unfitness(subject.files, stored)):
                yield table.fault(i, key, cause)


def _shared_files(subject: Subject) -> Iterator[Fault]:
    frames = subject["sample_data"]
    for table in [frames] if subject.is_v1 else [frames, subject.table("lidarseg")]:
        names = _of_valid_frames(table, "filename") if table is frames else table["filename"]
        slots = [posixpath.normpath(name) if name else None for name in names]
        if subject.is_v1:  # the frames of a video differ in their index
            slots = [slot and (slot, index) for slot, index in zip(slots, table["frame_index"], strict=True)]
        for i, first in repeats(slots):
            yield table.fault(
                i, "filename", f"{named(names[i])} is that of {shown(table['token'][first])} too"
            )


def _absent_maps(subject: Subject) -> Iterator[Fault]:
    maps = subject["map"]
    for i, stored in enumerate(maps["filename"]):
        if stored and (cause := subject.files.absence(stored)):
            yield maps.fault(i, "filename", f"{named(stored)} {cause}")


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
    Rule("EXT120", "filename-portable", "Each stored path names a file inside the dataset", _unfit_paths),
    Rule("EXT121", "filename-unique", "No two records have one file", _shared_files),
    Rule("EXT122", "map-file-presence", "The file that a map record names exists", _absent_maps, only=V0),
    Rule("EXT211", "lanelet-xml", "The lanelet2 map is well-formed XML", _map_is_xml),
    Rule("EXT212", "status-json-content", "status.json is JSON", _status_is_json, WARNING, V0),
    Rule("EXT213", "dirs-are-dirs", "No file stands where a folder belongs", _files_for_folders, WARNING),
]
