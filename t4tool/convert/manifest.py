"""The manifest of an export."""

import re
from datetime import datetime, timezone
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from t4tool.convert.source import time_of
from t4tool.schema.fields_1_0 import SCHEMA_VERSION
from t4tool.schema.summaries import capabilities
from t4tool.schema.validation import Tables
from t4tool.schema.value_types import Row
from t4tool.version import __version__

_TIMES_NOTE = "record_start and record_end are the times of the first and last sample, not those of the bag."
_GENERATOR = {"name": "t4tool", "version": __version__}
# The notes of t4tool 0.1 that depend on --files, and so do not hold for an upgrade.
_ABOUT_THE_FILES = re.compile(
    "The export |The source lacks |Copied the loose |.* is packed, but the tables name"
)


class Identity(NamedTuple):
    dataset_id: str
    version: int


def new_manifest(source_root: Path, identity: Identity, tables: Tables) -> Row:
    """Return the manifest for `tables`. The caller still has to add the files and the conversion's notes."""
    ends = [end(tables["sample"], key=itemgetter("timestamp")) for end in (min, max) if tables["sample"]]
    record_start, record_end = [_recording_time(source_root, tables, sample) for sample in ends] or ["", ""]
    return {
        "schema_version": SCHEMA_VERSION,
        "dataset_id": identity.dataset_id,
        "version": identity.version,
        "created_at": _time_text(datetime.now(timezone.utc)),
        "generators": [_GENERATOR],
        "capabilities": capabilities(tables),
        "annotation_specifications": {},
        "tables": {},
        "assets": [],
        "provenance": {
            "rosbag": {
                "log_file_ids": [],
                "storage": None,
                "record_start": record_start,
                "record_end": record_end,
            },
            "topics": {},
            "process_config_id": None,
            "process_config_version_id": None,
        },
        "project_id": None,
        "source_project_id": None,
        "is_synthetic": False,
        "is_discontinuous": None,
        "migrated_from_schema_version": "0.x",
        "migration_notes": [_TIMES_NOTE],
        "history": None,
    }


def _time_text(time: datetime) -> str:
    return f"{time.replace(tzinfo=None).isoformat(timespec='seconds')}Z"


def upgraded_manifest(old: Row, identity: Identity, tables: Tables) -> Row:
    """Return the manifest for the upgraded `tables` of revision A, keeping what the old one says."""
    notes = [note for note in old["migration_notes"] or () if not _ABOUT_THE_FILES.match(note)]
    return old | {
        **identity._asdict(),
        "created_at": _time_text(datetime.now(timezone.utc)),
        "generators": [*old["generators"], _GENERATOR],
        "capabilities": capabilities(tables),
        "migration_notes": notes,
        "history": None,
    }


def _recording_time(root: Path, tables: Tables, sample: Row) -> str:
    """A sample has its time from a frame, so it is the frame that an error has to name."""
    for frame in tables["sample_data"]:
        if frame["timestamp"] == sample["timestamp"]:
            return _time_text(time_of(root, "sample_data", frame))
    return _time_text(time_of(root, "sample", sample))
