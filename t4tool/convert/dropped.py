"""Notes on the values of a 0.x dataset for which 1.0 has no place."""

from itertools import compress, repeat

from t4tool.convert.source import Source
from t4tool.errors import counted
from t4tool.schema.value_types import Row
from t4tool.storage.probing import is_taken

_FIELDS = [
    ("map", "category"),
    ("sample_data", "info_filename"),
    ("sample_data", "autolabel_metadata"),
    ("vehicle_state", "additional_info"),
]
_LABEL_TABLES = "sample_annotation", "object_ann", "surface_ann", "keypoint"


def note_dropped_values(source: Source) -> None:
    notes = source.notes
    for table, field in _FIELDS:
        notes.about_rows(table, _with_value(source[table], field), f"Left out the {field} of {{}}.")
    for table in _LABEL_TABLES:
        labels = [row for row in _with_value(source[table], "autolabel_metadata") if _loses_models(row)]
        notes.about_rows(
            table,
            labels,
            "Left out part of the autolabel_metadata of {}: 1.0 has no place for an uncertainty, for the "
            "scores of several models, or for a model on a manual label.",
        )
    calibrated = {calibration["sensor_token"] for calibration in source["calibrated_sensor"]}
    notes.about(
        [sensor["channel"] for sensor in source["sensor"] if sensor["token"] not in calibrated],
        "Left out the sensors that have no calibration: {}.",
    )
    if rows := source["lidarseg"]:
        notes.add(f"lidarseg ({counted(len(rows), 'row')}) is not converted: 1.0 has no such table.")
    if is_taken(source.root / "status.json"):
        notes.add("status.json is not converted: 1.0 has no such file.")


def _with_value(rows: list[Row], field: str) -> list[Row]:
    return list(compress(rows, map(dict.get, rows, repeat(field))))


def _loses_models(label: Row) -> bool:
    first, *others = label["autolabel_metadata"]
    return bool(others) or first.get("uncertainty") is not None or not label.get("automatic_annotation")
