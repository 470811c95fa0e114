"""Converting one dataset and writing it out as a 1.0 data root."""

import posixpath
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple

from t4tool.convert import assets, jsontext
from t4tool.convert.converter import V0Converter
from t4tool.convert.manifest import Identity, new_manifest
from t4tool.convert.source import Notes
from t4tool.convert.staging import require_free, require_outside, staged
from t4tool.dataset.jsonfile import read_json
from t4tool.dataset.search import Dataset, is_version_name
from t4tool.dataset.tables import read_manifest, table_path
from t4tool.errors import DataError, counted
from t4tool.schema.fields_1_0 import REQUIRED_TABLES_1_0
from t4tool.schema.validation import Tables, collector_paused
from t4tool.schema.value_types import Row
from t4tool.storage.moving import sync_folder
from t4tool.workers import Workers

Files = Literal["link", "copy", "none"]


class Summary(NamedTuple):
    rows: dict[str, int]
    placeholders: dict[str, Any]
    notes: list[str]


def identity_of(dataset: Dataset, dataset_id: str | None = None, version: int | None = None) -> Identity:
    if version is None and not is_version_name(dataset.version or "0"):
        raise DataError(
            f"{dataset.root}: a 1.0 version is a number, not {dataset.version}; give --dataset-version"
        )
    return Identity(
        dataset_id or dataset.dataset_id, int(dataset.version or 0) if version is None else version
    )


def is_finished(dataset: Dataset, target: Path) -> bool:
    """Tell whether `target` is a whole export of `dataset`, rather than of another with the same name."""
    try:
        tables = read_manifest(target)["tables"]
        scenes = [read_json(table_path(root, "scene")) for root in (dataset.root, target)]
        ours, theirs = ([scene["token"] for scene in table] for table in scenes)
    except (DataError, FileNotFoundError, NotADirectoryError, KeyError, TypeError):
        return False
    return ours == theirs and all((target / table["path"]).is_file() for table in tables.values())


def export_dataset(
    dataset: Dataset, identity: Identity, target: Path | None, files: Files = "link", jobs: int = 1
) -> Summary:
    """Convert and validate `dataset`, and write the result to `target` if there is one."""
    converter, notes = V0Converter(dataset), Notes()
    if target:
        require_outside(target, dataset.root)
        require_free(target)
    with collector_paused():
        tables = converter.convert_and_validate()
        manifest = new_manifest(dataset.root, identity, tables)
        for sentence in converter.table_notes if target and files == "copy" else converter.notes:
            notes.add(sentence)
        if n_changed := _rechain_frames(tables):
            notes.add(
                f"Each channel's next and prev follow time, which changed {counted(n_changed, 'frame')}."
            )
        listed = {table: rows for table, rows in tables.items() if rows or table in REQUIRED_TABLES_1_0}
        if target:
            with staged(target) as staging:
                manifest["tables"] = _write_tables(listed, staging, target)
                manifest["assets"] = _add_files(converter, tables, staging, target, files, jobs, notes)
                manifest["migration_notes"] += notes.sentences
                assets.write_file(
                    staging / "manifest.json", target / "manifest.json", jsontext.encode(manifest)
                )
        rows = {table: len(listed[table]) for table in listed}
        summary = Summary(rows, converter.placeholders(tables), list(notes.sentences))
        del converter, tables, listed  # or the collector's first run would go through them all
    return summary


def _rechain_frames(tables: Tables) -> int:
    """Link each channel's frames in time, since 0.x chains skip dropped images. Count the changed rows."""
    if len(tables["scene"]) > 1:
        return 0  # a chain ends with its scene, and not every frame says which that is
    channel_of = {sensor["token"]: sensor["channel"] for sensor in tables["sensor"]}
    chains: dict[str, list[Row]] = {channel: [] for channel in channel_of.values()}
    for frame in sorted(tables["sample_data"], key=itemgetter("timestamp")):
        chains[channel_of[frame["sensor_token"]]].append(frame)
    n_changed = 0
    for frames in chains.values():
        tokens = [None, *map(itemgetter("token"), frames), None]
        for frame, before, after in zip(frames, tokens, tokens[2:], strict=False):
            n_changed += (frame["prev"], frame["next"]) != (before, after)
            frame["prev"], frame["next"] = before, after
    return n_changed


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
    converter: V0Converter, tables: Tables, staging: Path, target: Path, files: Files, jobs: int, notes: Notes
) -> list[Row]:
    """Make the source's files reachable as `files` says, and return the manifest's `assets`."""
    root = converter.data_root
    if files == "none":
        notes.add("The export holds tables only: the files that they name stay in the source.")
        return []
    names = assets.top_names(root, tables)
    if files == "link":
        assets.link_assets(root, names, staging)
        notes.about(
            names,
            "The export links to the source's {}, so it stops working if the source moves, and for other "
            "readers once loose frames are deleted there; --files copy is self-contained.",
        )
        return []
    with Workers(jobs, caller_works=True) as workers:
        copied = assets.Copier(root, staging, target, workers, notes).copy(names, converter.channels)
    named = {posixpath.normpath(frame["filename"]) for frame in tables["sample_data"] if frame["is_valid"]}
    notes.about(
        named.difference(map(itemgetter("path"), copied)), "The source lacks {}, and so does the export."
    )
    return copied
