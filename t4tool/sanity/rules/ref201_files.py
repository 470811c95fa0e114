"""Records lead to files, and to things in those files."""

from collections.abc import Iterator
from functools import partial

from t4tool.dataset.files import file_sha256
from t4tool.sanity.reading.files import named
from t4tool.sanity.reading.frames import channel_files
from t4tool.sanity.reading.metainfos import first_faults, metainfo_documents
from t4tool.sanity.reading.packs import packs_of
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import ONLY_0X, ONLY_1_0, ONLY_C, Rule
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import ANYTHING, Field, ListOf, Nullable, Plain, Record, record, shown

# t4-devkit insists on a metainfo's keys, but looks at no value.
_STAMP = record(sec=ANYTHING, nanosec=ANYTHING)
_SOURCE_STAMP = Plain(
    "an object with just sec and nanosec",
    lambda values: all(type(value) is not dict or value.keys() == _STAMP.fields.keys() for value in values),
)
_SOURCE = record(sensor_token=ANYTHING, idx_begin=ANYTHING, length=ANYTHING, stamp=_SOURCE_STAMP)
_METAINFO_KEYS = Record(
    {"stamp": Field(_STAMP), "sources": Field(ListOf(_SOURCE), [])}, ignores_other_keys=True
)


def _absent_files(name: str, field: str, subject: Subject) -> Iterator[Fault]:
    table = subject.present(name)
    may_be_null = isinstance(table.fields.fields[field].value_type, Nullable)
    may_be_packed = (name, field) == ("sample_data", "filename")
    for i, (row, stored) in enumerate(zip(table.rows, table.raw(field), strict=True)):
        if (name == "sample_data" and not row.get("is_valid", True)) or (stored is None and may_be_null):
            continue
        if type(stored) is not str:
            yield table.fault(i, field, f"is {shown(stored)}, not a path" if field in row else "is missing")
        elif cause := subject.files.absence(stored):
            if not may_be_packed:
                yield table.fault(i, field, f"{named(stored)} {cause}")
            elif not packs_of(subject).entry(stored):
                yield table.fault(i, field, f"{named(stored)} {cause}{packs_of(subject).remark(stored)}")


def _map_files(subject: Subject) -> Iterator[Fault]:
    maps, files = subject["map"], subject.files
    for i, (stored, sha256) in enumerate(zip(maps["filename"], maps["sha256"], strict=True)):
        if stored is None:
            continue
        if files.size(stored) is None:
            cause = files.absence(stored) or "is no file in the data root"
            yield maps.fault(i, "filename", f"{named(stored)} {cause}")
        elif sha256 and file_sha256(files.root / stored) != sha256:
            yield maps.fault(i, "sha256", f"is not that of {named(stored)}, so the map has changed")


def _metainfo_sources(subject: Subject) -> Iterator[Fault | str]:
    frames, sensors = subject.present("sample_data"), subject.present("sensor").positions
    existing, documents = metainfo_documents(subject), {}
    for i, (fileformat, name) in enumerate(
        zip(frames["fileformat"], frames.raw("info_filename"), strict=True)
    ):
        if name and fileformat in ("pcd", "pcd.bin"):
            if type(name) is not str:
                yield frames.fault(i, "info_filename", f"is {shown(name)}, not a path")
            elif name in existing:
                documents[name] = existing[name]
    faults = first_faults(documents, _METAINFO_KEYS)
    for name, document in documents.items():
        if name in faults:
            yield faults[name]
            continue
        for i, source in enumerate(document.get("sources", ())):
            if type(token := source["sensor_token"]) is not str or token not in sensors:
                yield f"{named(name)}: sources[{i}].sensor_token names {shown(token)}, which is no sensor"


def _frames_outside_channel_files(subject: Subject) -> Iterator[Fault]:
    frames = subject["sample_data"]
    for i, file in enumerate(frames.through("sensor_token", subject["sensor"], channel_files(subject))):
        if file and (stored := frames["filename"][i]) not in (None, file["path"]):
            yield frames.fault(
                i, "filename", f"is {named(stored)}, but its sensor's file is {named(file['path'])}"
            )


RULES = [
    Rule(
        "REF201",
        "sample-data-filename-presence",
        "Each valid frame is a file, or is in its channel's pack",
        partial(_absent_files, "sample_data", "filename"),
    ),
    Rule(
        "REF202",
        "sample-data-filename-presence",  # t4sanity gives it the name of REF201
        "Each valid frame's metainfo file exists",
        partial(_absent_files, "sample_data", "info_filename"),
        schemas=ONLY_0X,
    ),
    Rule(
        "REF203",
        "lidarseg-filename-presence",
        "Each lidarseg file exists",
        partial(_absent_files, "lidarseg", "filename"),
        schemas=ONLY_0X,
    ),
    Rule(
        "REF204",
        "sample-data-file-of-sensor",
        "The frames of a channel's file name that file",
        _frames_outside_channel_files,
        schemas=ONLY_C,
    ),
    Rule("REF207", "map-file", "Each map's file exists and has its hash", _map_files, schemas=ONLY_1_0),
    Rule(
        "REF301",
        "pointcloud-metainfo-token-check",
        "Each metainfo file has the right keys, and its sources name sensors",
        _metainfo_sources,
        schemas=ONLY_0X,
    ),
]
