"""Revision A of T4 1.0, which t4tool 0.1 exported, as its differences from `fields_1_0`. It is only read."""

from dataclasses import replace

from t4tool.schema.fields_1_0 import MANIFEST, TABLES_1_0
from t4tool.schema.value_types import TEXT, TOKEN, Field, Nullable, Record, integer

# None stands for a key that revision A does not have.
_DIFFERENCES: dict[str, dict[str, Field | None]] = {
    "sample": {"has_key_frame": None},
    "sample_data": {
        "sample_token": Field(Nullable(TOKEN), targets=("sample",)),
        "filename": Field(Nullable(TEXT)),
    },
    "ego_pose": {"imu": None, "frame": Field(TEXT)},
    "map": dict.fromkeys(("filename", "map_id", "version_id"), Field(TEXT)),
    "category": {"name": Field(TEXT)},
    "instance": {"index": Field(Nullable(integer()))},
}


def _changed(record: Record, differences: dict[str, Field | None]) -> Record:
    fields = {**record.fields, **differences}
    return replace(record, fields={key: field for key, field in fields.items() if field})


TABLES_1_0_A = {name: _changed(table, _DIFFERENCES.get(name, {})) for name, table in TABLES_1_0.items()}
MANIFEST_A = _changed(MANIFEST, {"history": None})
