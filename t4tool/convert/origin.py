"""Recording what an export was made from, so that a later run can tell whether it is finished.

The manifest may have no keys of ours, so the record is one of its `migration_notes`. Later releases have to
recognise that sentence.
"""

import hashlib
import os
import re
from pathlib import Path

from t4tool.dataset.files import file_sha256
from t4tool.dataset.jsonfile import read_json
from t4tool.dataset.tables import read_manifest, table_path
from t4tool.errors import DataError
from t4tool.schema.schemas import T4_1_0
from t4tool.storage.probing import is_taken, list_names

_NOTE = re.compile(r"Exported with --files (\w+) from tables with the fingerprint ([0-9a-f]{64})\.")


def origin_note(source_root: Path, files: str) -> str:
    return f"Exported with --files {files} from tables with the fingerprint {_fingerprint(source_root)}."


def is_finished(source_root: Path, target: Path, files: str) -> bool:
    """Tell whether `target` is an export already. One that this run would not have written is refused."""
    if not is_taken(target / "manifest.json"):
        return False
    if cause := _difference(source_root, target, files):
        raise DataError(f"{target}: already holds {cause}; remove it or choose another --out")
    return True


def _difference(source_root: Path, target: Path, files: str) -> str | None:
    manifest, schema = read_manifest(target)
    if schema is not T4_1_0:
        return "an export in revision A, as t4tool 0.1 wrote it"
    origin = next(filter(None, map(_NOTE.fullmatch, reversed(manifest["migration_notes"] or ()))), None)
    if origin is None:
        return f"a 1.0 dataset that was not exported from {source_root}"
    tables = [entry["path"] for entry in manifest["tables"].values()]
    for path in tables:
        if not (target / path).is_file():
            return f"an export that has lost {path}"
    if origin[2] != _fingerprint(source_root):
        if _scene_tokens(source_root).isdisjoint(_scene_tokens(target)):
            return f"the export of another dataset with the same ID as {source_root}"
        return f"an export of {source_root}, but the source's tables have changed since"
    if origin[1] != files:
        return f"an export that was made with --files {origin[1]}, not --files {files}"
    for name in list_names(target):
        if not (target / name).exists() and is_taken(source_root / name):
            return f"an export whose link {name} leads nowhere, as when the source has moved"
    return None


def _fingerprint(root: Path) -> str:
    """Return the SHA-256 of what `sha256sum *.json` prints in annotation/, with the names in byte order."""
    folder = root / "annotation"
    names = [name for name in list_names(folder) if name.endswith(".json") and not name.startswith(".")]
    lines = [
        b"%b  %b\n" % (file_sha256(folder / name).encode(), os.fsencode(name))
        for name in sorted(names, key=os.fsencode)
        if (folder / name).is_file() and os.access(folder / name, os.R_OK)  # conversion reports the others
    ]
    return hashlib.sha256(b"".join(lines)).hexdigest()


def _scene_tokens(root: Path) -> set[str]:
    scenes = read_json(table_path(root, "scene"))
    return {str(row.get("token")) for row in scenes if type(row) is dict} if type(scenes) is list else set()
