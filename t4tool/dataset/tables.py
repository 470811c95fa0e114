"""Reading table files and the 1.0 manifest, and checking the links between 1.0 tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from t4tool.dataset.jsonfile import read_json
from t4tool.dataset.paths import stored_path_fault
from t4tool.errors import DataError, counted
from t4tool.schema.fields_1_0 import MANIFEST, REQUIRED_TABLES_1_0, is_supported_version
from t4tool.schema.schemas import T4_1_0, Schema, schema_of
from t4tool.schema.validation import (
    Fault,
    Reference,
    Tables,
    dangling,
    object_faults,
    repeats,
    table_faults,
    tokens_of,
)
from t4tool.schema.value_types import Row, shown


def table_path(root: Path, table: str) -> Path:
    return root / "annotation" / f"{table}.json"


def read_table(path: Path) -> Any:
    """Parse a table that the dataset must have. A missing file raises `DataError`."""
    try:
        return read_json(path)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        raise DataError(f"{path}: no such file, but the dataset has this table; restore it") from None


def fault_error(path: Path, faults: Sequence[Fault], cure: str = "mend or restore the file") -> DataError:
    others = f" (and {counted(len(faults) - 1, 'more fault')})" if len(faults) > 1 else ""
    return DataError(f"{path}: {faults[0]}{others}; {cure}")


def repeated_tokens(table: str, rows: list[Row]) -> list[Fault]:
    tokens = [row["token"] for row in rows]
    return [Fault.at(table, i, rows[i], "token", "is that of an earlier row too") for i, _ in repeats(tokens)]


def link_faults(tables: Tables, schema: Schema = T4_1_0) -> list[Fault]:
    """Return the repeated tokens, and the tokens that a loader follows but that name no record.

    The fields of the 1.0 `tables` must have been validated.
    """
    tokens = {table: tokens_of(rows) for table, rows in tables.items()}
    frames, boxes, labels = (tables.get(t, []) for t in ("sample_data", "sample_annotation", "object_ann"))

    def lost(table: str, field: str) -> list[Fault]:
        reference = Reference(table, field, schema.tables[table].fields[field].targets)
        return dangling(reference, tables.get(table, []), tokens.get(reference.targets[0], ()))

    faults = [f for t, rows in tables.items() if len(tokens[t]) < len(rows) for f in repeated_tokens(t, rows)]
    faults += lost("sample_annotation", "sample_token") + lost("sample_annotation", "instance_token")
    faults += lost("object_ann", "category_token") + lost("object_ann", "sample_data_token")
    faults += lost("sample_data", "sensor_token")
    if without_category := lost("instance", "category_token"):
        reached = {box["instance_token"] for box in boxes}
        faults += (fault for fault in without_category if fault.token in reached)
    without_sample = lost("sample_data", "sample_token")
    if schema is T4_1_0:
        return faults + without_sample
    labelled = {label["sample_data_token"] for label in labels}
    faults += (fault for fault in without_sample if fault.token in labelled)
    return faults + key_frames_without_sample(frames, tokens.get("sample", set()))


def key_frames_without_sample(frames: list[Row], samples: set[str]) -> list[Fault]:
    """Check frames of 0.x or of revision A, in which only a key frame needs a sample."""
    if samples.issuperset(frame["sample_token"] for frame in frames if frame["is_key_frame"]):
        return []
    faults = []
    for i, frame in enumerate(frames):
        if frame["is_key_frame"] and (token := frame["sample_token"]) not in samples:
            cause = f"names {shown(token)}, which is no sample" if token else "is empty on a key frame"
            faults.append(Fault.at("sample_data", i, frame, "sample_token", cause))
    return faults


def read_manifest(root: Path) -> tuple[Row, Schema]:
    """Return the checked manifest of a 1.0 dataset, and the revision that the dataset has."""
    path = root / "manifest.json"
    manifest: Row = read_json(path)
    version: Any = manifest.get("schema_version", "1") if isinstance(manifest, dict) else "1"
    if not is_supported_version(version):
        raise DataError(f"{path}: schema_version is {shown(version)}, but t4tool reads only 1.x; upgrade it")
    faults = object_faults(manifest, MANIFEST)
    if others := [fault for fault in faults if fault.field != "history" or "history" in manifest]:
        raise fault_error(path, others)
    if lacking := [table for table in REQUIRED_TABLES_1_0 if table not in manifest["tables"]]:
        raise DataError(f"{path}: tables does not list {', '.join(lacking)}; mend or restore the file")
    for table, entry in manifest["tables"].items():
        if cause := stored_path_fault(entry["path"]):
            raise DataError(f"{path}: tables.{table}.path {cause}; make it relative to the data root")
    schema = schema_of(manifest, lambda: read_table(root / manifest["tables"]["sample"]["path"]))
    if faults and schema is T4_1_0:
        raise fault_error(
            path, faults, "t4tool reads revisions A and C of 1.0, and not the drafts in between"
        )
    return manifest, schema


def read_listed_tables(root: Path, manifest: Row, schema: Schema) -> Tables:
    """Read and check the tables that the manifest lists. One that 1.0 does not know is not opened."""
    paths = {name: root / entry["path"] for name, entry in manifest["tables"].items() if schema.has(name)}
    tables = {}
    for table, path in paths.items():
        tables[table] = read_table(path)
        if faults := table_faults(table, tables[table], schema.tables[table]):
            raise fault_error(path, faults)
    if faults := link_faults(tables, schema):
        raise fault_error(paths[faults[0].table], faults)
    return tables
