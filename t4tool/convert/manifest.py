"""The manifest of an export."""

from datetime import datetime, timezone
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from t4tool.convert.source import sample_time
from t4tool.schema.fields_0x import MODALITIES
from t4tool.schema.fields_1_0 import SCHEMA_VERSION
from t4tool.schema.validation import Tables
from t4tool.schema.value_types import Row
from t4tool.version import __version__

_TIMES_NOTE = "record_start and record_end are the times of the first and last sample, not those of the bag."


class Identity(NamedTuple):
    dataset_id: str
    version: int


def new_manifest(source_root: Path, identity: Identity, tables: Tables) -> Row:
    """Return the manifest for `tables`. The caller still has to add the files and the conversion's notes."""
    ends = [end(tables["sample"], key=itemgetter("timestamp")) for end in (min, max) if tables["sample"]]
    record_start, record_end = [_time_text(sample_time(source_root, sample)) for sample in ends] or ["", ""]
    return {
        "schema_version": SCHEMA_VERSION,
        "dataset_id": identity.dataset_id,
        "version": identity.version,
        "created_at": _time_text(datetime.now(timezone.utc)),
        "generators": [{"name": "t4tool", "version": __version__}],
        "capabilities": {
            "tasks": _tasks(tables),
            "modalities": _channels_with_frames(tables),
            **{
                t: bool(tables.get(t)) for t in ("map", "route", "traffic_light", "vehicle_state", "scenario")
            },
        },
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
    }


def _time_text(time: datetime) -> str:
    return f"{time.replace(tzinfo=None).isoformat(timespec='seconds')}Z"


def _tasks(tables: Tables) -> list[str]:
    things = {category["token"] for category in tables["category"] if category["is_thing"]}
    point_fields = [
        field for sensor in tables["sensor"] if sensor["lidar"] for field in sensor["lidar"]["fields"]
    ]
    applies = {
        "detection3d": bool(tables["sample_annotation"]),
        "detection2d": any(label["category_token"] in things for label in tables["object_ann"]),
        "segmentation2d": any(label["mask"] for label in tables["object_ann"]),
        "segmentation3d": any(field["name"] == "label" for field in point_fields),
        "keypoint": bool(tables["keypoint"]),
        "traffic_light": any(instance["map_element"]["id"] is not None for instance in tables["instance"]),
    }
    return [task for task in applies if applies[task]]


def _channels_with_frames(tables: Tables) -> dict[str, list[str]]:
    used = set(map(itemgetter("sensor_token"), tables["sample_data"]))
    sensors = [sensor for sensor in tables["sensor"] if sensor["token"] in used]
    return {m: list(dict.fromkeys(s["channel"] for s in sensors if s["modality"] == m)) for m in MODALITIES}
