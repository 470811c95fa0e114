"""Converting one dataset and writing it out as a 1.0 data root."""

import posixpath
from collections import defaultdict
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from t4tool.convert import assets, jsontext
from t4tool.convert.assets import Files
from t4tool.convert.converter import V0Converter
from t4tool.convert.lidars import channels_of, pack_notes
from t4tool.convert.manifest import Identity, new_manifest, upgraded_manifest
from t4tool.convert.notes import Notes
from t4tool.convert.origin import origin_note
from t4tool.convert.rows import chain
from t4tool.convert.source import path_faults
from t4tool.convert.staging import require_free, require_outside, staged
from t4tool.convert.upgrade import upgraded
from t4tool.dataset.files import file_sha256
from t4tool.dataset.search import Dataset, is_version_name
from t4tool.dataset.tables import fault_error, read_listed_tables, read_manifest, table_path
from t4tool.errors import DataError, counted
from t4tool.schema.fields_1_0 import REQUIRED_TABLES_1_0, TABLES_1_0
from t4tool.schema.schemas import T4_1_0
from t4tool.schema.validation import Tables, collector_paused, table_faults
from t4tool.schema.value_types import Row
from t4tool.storage.moving import sync_folder
from t4tool.storage.probing import is_taken, list_names
from t4tool.workers import Workers


class Summary(NamedTuple):
    rows: dict[str, int]
    placeholders: dict[str, Any]
    notes: list[str]


class _Converted(NamedTuple):
    tables: Tables
    manifest: Row  # whose `assets` are those that the source lists, if any
    placeholders: dict[str, Any]


def is_old_export(dataset: Dataset) -> bool:
    """Tell whether `dataset` has a revision of 1.0 that can be upgraded."""
    return dataset.has_manifest and read_manifest(dataset.root)[1] is not T4_1_0


def identity_of(dataset: Dataset, dataset_id: str | None = None, version: int | None = None) -> Identity:
    if dataset.has_manifest:
        manifest, _ = read_manifest(dataset.root)
        return Identity(
            dataset_id or manifest["dataset_id"], manifest["version"] if version is None else version
        )
    if version is None and not is_version_name(dataset.version or "0"):
        raise DataError(
            f"{dataset.root}: a 1.0 version is a number, not {dataset.version}; give --dataset-version"
        )
    return Identity(
        dataset_id or dataset.dataset_id, int(dataset.version or 0) if version is None else version
    )


def export_dataset(
    dataset: Dataset, identity: Identity, target: Path | None, files: Files = "link", jobs: int = 1
) -> Summary:
    """Convert or upgrade `dataset`, validate the result, and write it to `target` if there is one."""
    root, notes = dataset.root, Notes()
    if target:
        require_outside(target, root)
        require_free(target)
    # Before the tables are read, so that an export is never taken for that of a later state.
    origin = origin_note(root, files) if target else ""
    with collector_paused():
        convert = _upgrade if dataset.has_manifest else _convert
        tables, manifest, placeholders = convert(dataset, identity, notes)
        if not (target and files == "copy"):
            notes.add(*pack_notes(root, tables["sample_data"]))
        if n_changed := _rechain_frames(tables):
            notes.add(
                f"Each channel's next and prev follow time, which changed {counted(n_changed, 'frame')}."
            )
        listed = {table: rows for table, rows in tables.items() if rows or table in REQUIRED_TABLES_1_0}
        if target:
            with staged(target) as staging:
                entries = _write_tables(listed, staging, target)
                found = _add_files(root, tables, staging, target, files, jobs, notes)
                _require_unchanged(root, manifest["assets"], found)
                all_notes = dict.fromkeys([*manifest["migration_notes"], origin, *notes.sentences])
                manifest |= {"tables": entries, "assets": found, "migration_notes": list(all_notes)}
                content = jsontext.encode(manifest)
                assets.write_file(staging / "manifest.json", target / "manifest.json", content)
        n_rows = {table: len(listed[table]) for table in listed}
        del tables, listed  # or the collector's first run would go through them all
    return Summary(n_rows, placeholders, list(notes.sentences))


def _convert(dataset: Dataset, identity: Identity, notes: Notes) -> _Converted:
    converter = V0Converter(dataset)
    tables = converter.convert_and_validate()
    notes.add(*converter.table_notes)
    return _Converted(tables, new_manifest(dataset.root, identity, tables), converter.placeholders(tables))


def _upgrade(dataset: Dataset, identity: Identity, notes: Notes) -> _Converted:
    root, (manifest, schema) = dataset.root, read_manifest(dataset.root)
    if schema is T4_1_0:
        raise DataError(f"{root}: a 1.0 dataset of the current revision already; name a 0.x one")
    notes.add("The tables are upgraded from revision A of 1.0 to revision C.")
    tables = upgraded(read_listed_tables(root, manifest, schema), notes)
    for table, rows in tables.items():
        if faults := table_faults(table, rows, TABLES_1_0[table]) or path_faults(table, rows):
            raise fault_error(table_path(root, table), faults)
    entries = manifest["tables"]
    notes.about(
        [
            name
            for name in entries.keys() & tables
            if file_sha256(root / entries[name]["path"]) != entries[name]["sha256"]
        ],
        "The old manifest has another hash for {}; the upgrade takes the table as it is now.",
    )
    notes.about(entries.keys() - tables, "Left out the tables that 1.0 does not have: {}.")
    return _Converted(tables, upgraded_manifest(manifest, identity, tables), {})


def _require_unchanged(root: Path, stated: list[Row], found: list[Row]) -> None:
    """Refuse to give a new hash to a file that no longer has the one in an old export's manifest."""
    hashes = dict(map(itemgetter("path", "sha256"), stated))
    for asset in found:
        if hashes.get(asset["path"], asset["sha256"]) != asset["sha256"]:
            raise DataError(
                f"{root / asset['path']}: does not have the SHA-256 that manifest.json gives; restore the "
                "file, or remove its entry from the manifest's assets if the change is intended"
            )


def _rechain_frames(tables: Tables) -> int:
    """Link each channel's frames in time, since 0.x chains skip dropped images. Count the changed rows."""
    channel_of = dict(map(itemgetter("token", "channel"), tables["sensor"]))
    scene_of = dict(map(itemgetter("token", "scene_token"), tables["sample"]))
    chains = defaultdict(list)
    for frame in sorted(tables["sample_data"], key=itemgetter("timestamp")):
        chains[scene_of[frame["sample_token"]], channel_of[frame["sensor_token"]]].append(frame)
    return sum(map(chain, chains.values()))


def _write_tables(tables: Tables, staging: Path, target: Path) -> dict[str, Row]:
    (staging / "annotation").mkdir()
    entries = {}
    for table, rows in tables.items():
        path = table_path(Path(), table)
        sha256, _ = assets.write_file(staging / path, target / path, jsontext.encode(rows))
        entries[table] = {"path": str(path), "sha256": sha256}
    sync_folder(staging / "annotation")
    return entries


def _add_files(
    root: Path, tables: Tables, staging: Path, target: Path, files: Files, jobs: int, notes: Notes
) -> list[Row]:
    """Make the source's files reachable as `files` says, and return the manifest's `assets`."""
    if files == "none":
        notes.add("The export holds tables only: the files that they name stay in the source.")
        return []
    names, channels = assets.top_names(root, tables), channels_of(root, tables["sample_data"])
    others = set(list_names(root)).difference(names, ("annotation", "manifest.json", "status.json"))
    notes.about(
        [name for name in others if not name.startswith(".")], "The export leaves out the source's {}."
    )
    with Workers(jobs) as workers:
        found = assets.Assets(root, staging, target, files, workers, notes).gather(names, channels)
    named = {posixpath.normpath(frame["filename"]) for frame in tables["sample_data"] if frame["is_valid"]}
    notes.about(
        named.difference(map(itemgetter("path"), found)), "The source lacks {}, and so does the export."
    )
    if files == "link":
        assets.link_assets(root, names, staging, resolve=is_taken(root / "manifest.json"))
        notes.about(
            names,
            "The export links to the source's {}, so it stops working if the source moves, and for other "
            "readers once loose frames are deleted there; --files copy is self-contained.",
        )
    return found
