"""The paths that tables store."""

import posixpath
from collections.abc import Iterator

from t4tool.dataset.paths import stored_path_fault
from t4tool.sanity.reading.files import Files, named
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.reading.table import Table
from t4tool.sanity.rule import ONLY_0X, Rule
from t4tool.schema.schemas import T4_0X
from t4tool.schema.validation import Fault, repeats
from t4tool.schema.value_types import Column, shown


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
    if subject.schema is T4_0X:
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
    for table in [frames, subject.table("lidarseg")] if subject.schema.has("lidarseg") else [frames]:
        names = _of_valid_frames(table, "filename") if table is frames else table["filename"]
        slots = [posixpath.normpath(name) if name else None for name in names]
        if subject.schema.has(table.name, "frame_index"):  # the frames of a video differ in their index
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


RULES = [
    Rule("EXT120", "filename-portable", "Each stored path names a file inside the dataset", _unfit_paths),
    Rule("EXT121", "filename-unique", "No two records have one file", _shared_files),
    Rule(
        "EXT122",
        "map-file-presence",
        "The file that a map record names exists",
        _absent_maps,
        schemas=ONLY_0X,
    ),
]
