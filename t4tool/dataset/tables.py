"""Reading table files and the 1.0 manifest, and checking the links between 1.0 tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from t4tool.dataset.jsonfile import read_json
from t4tool.dataset.paths import stored_path_fault
from t4tool.errors import DataError, counted
from t4tool.schema.fields_1_0 import MANIFEST, REQUIRED_TABLES_1_0, TABLES_1_0, is_supported_version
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


def link_faults(tables: Tables) -> list[Fault]:
    """Return the repeated tokens, and the tokens that a loader follows but that name no record.

    The fields of the 1.0 `tables` must have been validated.
    """
    tokens = {table: tokens_of(rows) for table, rows in tables.items()}
    frames, boxes, labels = (tables.get(t, []) for t in ("sample_data", "sample_annotation", "object_ann"))

    def lost(table: str, field: str) -> list[Fault]:
        reference = Reference(table, field, TABLES_1_0[table].fields[field].targets)
        return dangling(reference, tables.get(table, []), tokens.get(reference.targets[0], ()))

    faults = [f for t, rows in tables.items() if len(tokens[t]) < len(rows) for f in repeated_tokens(t, rows)]
    faults += lost("sample_annotation", "sample_token") + lost("sample_annotation", "instance_token")
    faults += lost("object_ann", "category_token") + lost("object_ann", "sample_data_token")
    faults += lost("sample_data", "sensor_token")
    if without_category := lost("instance", "category_token"):
        reached = {box["instance_token"] for box in boxes}
        faults += (fault for fault in without_category if fault.token in reached)
    if without_sample := lost("sample_data", "sample_token"):
        reached = {label["sample_data_token"] for label in labels}
        reached.update(frame["token"] for frame in frames if frame["is_key_frame"])
        faults += (fault for fault in without_sample if fault.token in reached)
    return [*faults, *_key_frames_without_sample(frames)]


def _key_frames_without_sample(frames: list[Row]) -> Iterator[Fault]:
    for i, frame in enumerate(frames):
        if frame["sample_token"] is None and frame["is_key_frame"]:
            yield Fault.at(
                "sample_data", i, frame, "sample_token", "is empty, but a key frame needs a sample"
            )


def read_manifest(root: Path) -> Row:
    path = root / "manifest.json"
    manifest: Row = read_json(path)
    version: Any = manifest.get("schema_version", "1") if isinstance(manifest, dict) else "1"
    if not is_supported_version(version):
        raise DataError(f"{path}: schema_version is {shown(version)}, but t4tool reads only 1.x; upgrade it")
    if faults := object_faults(manifest, MANIFEST):
        raise fault_error(path, faults, _cure_for(faults))
    if lacking := [table for table in REQUIRED_TABLES_1_0 if table not in manifest["tables"]]:
        raise DataError(f"{path}: tables does not list {', '.join(lacking)}; mend or restore the file")
    for table, entry in manifest["tables"].items():
        if cause := stored_path_fault(entry["path"]):
            raise DataError(f"{path}: tables.{table}.path {cause}; make it relative to the data root")
    return manifest


def read_listed_tables(root: Path, manifest: Row) -> Tables:
    """Read and check the tables that the manifest lists."""
    paths = {table: root / entry["path"] for table, entry in manifest["tables"].items()}
    tables = {}
    for table, path in paths.items():
        tables[table] = read_table(path)
        if faults := table_faults(table, tables[table], TABLES_1_0[table]):
            raise fault_error(path, faults, _cure_for(faults))
    if faults := link_faults(tables):
        raise fault_error(paths[faults[0].table], faults)
    return tables


def _cure_for(faults: list[Fault]) -> str:
    if any(fault.field in ("has_key_frame", "history") for fault in faults):
        return "this is a later draft of 1.0 than t4tool reads, so open it with t4-devkit"
    return "mend or restore the file"
