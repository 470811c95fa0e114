"""The manifest of a 1.0 dataset, and the files that it lists."""

import os
import posixpath
from collections.abc import Iterator
from itertools import filterfalse

from t4tool.dataset.files import file_sha256
from t4tool.dataset.paths import stored_path_fault
from t4tool.dataset.search import is_version_name
from t4tool.errors import DataError
from t4tool.pack.formats import DENSE_PACK, V1_PACK
from t4tool.pack.index import FRAME_SUFFIX
from t4tool.sanity.reading.files import named
from t4tool.sanity.reading.packs import packs_of
from t4tool.sanity.reading.subject import MANIFEST_FILE, Skip, Subject
from t4tool.sanity.rule import ONLY_1_0, WARNING, Rule
from t4tool.schema.fields_1_0 import ASSET_FOLDERS, REQUIRED_TABLES_1_0, is_supported_version
from t4tool.schema.value_types import Row, shown
from t4tool.workers import Workers

_PACK_SUFFIXES = V1_PACK.suffix, DENSE_PACK.suffix


def unsupported_version(subject: Subject) -> Iterator[str]:
    if "schema_version" not in subject.manifest():
        raise Skip(f"{MANIFEST_FILE} has no schema_version; see FMT020")
    if not is_supported_version(version := subject.manifest()["schema_version"]):
        yield f'{MANIFEST_FILE}: schema_version is {shown(version)}, but t4tool knows only "1.x"'


def _listed_files(subject: Subject) -> list[Row]:
    tables, assets = map(subject.manifest().get, ("tables", "assets"))
    if type(tables) is not dict or type(assets) is not list:
        raise Skip(f"{MANIFEST_FILE} does not list tables and assets; see FMT020")
    return [
        entry
        for entry in (*tables.values(), *assets)
        if type(entry) is dict and type(entry.get("path")) is str
    ]


def _size(subject: Subject, path: str) -> int | None:
    """Return the size of a listed file, which may be a frame in a pack, or None if it is nowhere."""
    if (
        not subject.files.exists(path)
        and not stored_path_fault(path)
        and (entry := packs_of(subject).entry(path))
    ):
        return entry.raw_bytes
    return subject.files.size(path)


def _absent_files(subject: Subject) -> Iterator[str]:
    for entry in _listed_files(subject):
        if _size(subject, path := entry["path"]) is None:
            absence = subject.files.absence(path)
            cause = stored_path_fault(path) or (
                absence + packs_of(subject).remark(path) if absence else "is not a file"
            )
            yield f"{named(path)} {cause}, but the manifest lists it"


def _changed_files(subject: Subject) -> Iterator[str]:
    files = subject.files
    sizes = {entry["path"]: _size(subject, entry["path"]) for entry in _listed_files(subject)}

    def hash_of(path: str) -> str:
        if not path.endswith(FRAME_SUFFIX):
            return file_sha256(files.root / path)
        from hashlib import sha256  # which loads OpenSSL

        from t4tool.dataset.lookup import read_frame  # which loads zstd

        return read_frame(
            files.root / path, file_sha256, lambda pack, entry: sha256(pack.read(entry)).hexdigest()
        )

    def change(entry: Row) -> str | None:
        path, size = entry["path"], sizes[entry["path"]]
        if entry.get("bytes", size) != size:
            return f"{named(path)} has {size} bytes, but the manifest says {shown(entry['bytes'])}"
        try:
            if hash_of(path) != entry.get("sha256"):
                return f"{named(path)} does not have the SHA-256 that the manifest gives"
        except (DataError, OSError) as error:
            return files.explain(error)
        return None

    present = [entry for entry in _listed_files(subject) if sizes[entry["path"]] is not None]
    with Workers(subject.threads, caller_works=True) as workers:
        yield from filter(None, workers.map(change, present, lambda entry: sizes[entry["path"]] or 0))


def _unlisted_files(subject: Subject) -> Iterator[str]:
    listed, root = {posixpath.normpath(entry["path"]) for entry in _listed_files(subject)}, subject.files.root
    for top in "annotation", *ASSET_FOLDERS:
        for folder, subfolders, names in os.walk(root / top):
            subfolders.sort()
            relative = os.path.relpath(folder, root)
            paths = (f"{relative}/{name}" for name in sorted(names))
            for path in filterfalse(listed.__contains__, paths):
                # A pack is not listed itself. It stands for its frames.
                channel, suffix = posixpath.splitext(path)
                frames = packs_of(subject).names_in(channel) if suffix in _PACK_SUFFIXES else []
                for name in [f"{channel}/{frame}" for frame in frames] or [path]:
                    if name not in listed:
                        yield f"{name} is not in the manifest"


def unlisted_tables(subject: Subject) -> Iterator[str]:
    if type(tables := subject.manifest().get("tables")) is not dict:
        raise Skip(f"{MANIFEST_FILE} lists no tables; see FMT020")
    return (f"{MANIFEST_FILE}: tables lacks {name}" for name in REQUIRED_TABLES_1_0 if name not in tables)


def _identity(subject: Subject) -> Iterator[str]:
    folders: dict[str, object] = {"dataset_id": subject.dataset.dataset_id}
    if (version := subject.dataset.version) is not None:  # else STR001 says so
        folders["version"] = int(version) if is_version_name(version) else version
    for key, folder in folders.items():
        if (stated := subject.manifest().get(key)) != folder:
            yield f"{MANIFEST_FILE}: {key} is {shown(stated)}, but its folder is named {folder}"


SUPPORTED_VERSION = Rule(
    "STR010", "schema-version-supported", "The major version is 1", unsupported_version, schemas=ONLY_1_0
)
CHECKSUMS = Rule(
    "STR012",
    "manifest-files-checksum",
    "Each listed file has its size and hash",
    _changed_files,
    schemas=ONLY_1_0,
)
CHECKSUMS_UNCHECKED = CHECKSUMS._replace(
    check=lambda subject: ["sizes and hashes were not checked; add --checksum"], severity=WARNING
)

RULES = [
    SUPPORTED_VERSION,
    Rule("STR011", "manifest-files-presence", "Each listed file exists", _absent_files, schemas=ONLY_1_0),
    CHECKSUMS,
    Rule("STR013", "manifest-files-complete", "Each file is listed", _unlisted_files, WARNING, ONLY_1_0),
    Rule(
        "STR014",
        "manifest-required-tables",
        "The 7 required tables are listed",
        unlisted_tables,
        schemas=ONLY_1_0,
    ),
    Rule(
        "STR015",
        "manifest-identity-matches-dirs",
        "The manifest's ID and version are the names of its folders",
        _identity,
        WARNING,
        ONLY_1_0,
    ),
]
