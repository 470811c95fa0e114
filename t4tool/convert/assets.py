"""Giving an export the source's sensor files, maps and bags: by links, or as copies."""

import hashlib
import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from t4tool.channel.states import State, compare, conflict_error
from t4tool.channel.survey import is_packed_at
from t4tool.convert.source import Notes
from t4tool.dataset.channel import LOCK_SUFFIX, Channel, channels_in, is_frame_file
from t4tool.dataset.files import open_regular, read_bytes
from t4tool.dataset.lookup import read_packed
from t4tool.dataset.opening import open_for_names
from t4tool.errors import DataError
from t4tool.pack.index import Entry
from t4tool.pack.layout import MAX_FRAME_BYTES
from t4tool.schema.fields_1_0 import ASSET_FOLDERS
from t4tool.schema.validation import Tables
from t4tool.schema.value_types import Row
from t4tool.storage.moving import sync_folder
from t4tool.storage.probing import is_folder, is_taken, list_names, target_of
from t4tool.storage.reading import VANISHED
from t4tool.storage.writing import NewFile
from t4tool.workers import Workers

_CHUNK_BYTES = 1 << 20
_LARGE_FILE_BYTES = 64 << 20
_RESERVED = "annotation", "manifest.json", "."


def top_names(root: Path, tables: Tables) -> list[str]:
    """Name what the data root holds of the usual folders, and of any others that the tables point into."""
    stored = [row["filename"] for row in (*tables["sample_data"], *tables["map"])]
    others = {posixpath.normpath(path).partition("/")[0] for path in stored}
    return [name for name in sorted(others.union(ASSET_FOLDERS) - {*_RESERVED}) if is_taken(root / name)]


def write_file(path: Path, target: Path, pieces: Iterable[bytes | memoryview]) -> tuple[str, int]:
    """Write a new file durably, and return its SHA-256 and size. Errors name `target`."""
    digest, n_bytes = hashlib.sha256(), 0
    with NewFile(path, target, None) as file:
        for piece in pieces:
            file.write(piece)
            digest.update(piece)
            n_bytes += len(piece)
    return digest.hexdigest(), n_bytes


def link_assets(root: Path, names: list[str], staging: Path) -> None:
    for name in names:
        try:
            os.symlink(os.path.join(target_of(root), name), staging / name)
        except PermissionError as error:  # it could make the folder, so it is the links that are refused
            raise OSError(
                f"the output's file system refuses links ({error.strerror}); use --files copy"
            ) from None


class Copier:
    """Copies files from `root` to `staging`, which is to become `target`, with packed frames loose."""

    def __init__(self, root: Path, staging: Path, target: Path, workers: Workers, notes: Notes) -> None:
        self._root, self._staging, self._target = root, staging, target
        self._workers, self._notes = workers, notes
        self._assets: dict[str, Row] = {}
        self._folders: set[Path] = set()

    def copy(self, names: list[str], listed_channels: Iterable[Channel]) -> list[Row]:
        """Copy these entries of the data root, and return the manifest's `assets`."""
        data = self._root / "data"
        channels = {*listed_channels, *(channels_in(data) if is_folder(data) else ())}
        packs = [path for channel in channels for path in (*channel.packs, channel.beside(LOCK_SUFFIX))]
        left_behind = {str(path.relative_to(self._root)) for path in packs}
        sizes = dict(file for name in names for file in self._walk(name, (), left_behind))
        # Only the main thread can be interrupted within a file.
        for path in (path for path, size in sizes.items() if size >= _LARGE_FILE_BYTES):
            self._copy_file(path)
        small = [path for path, size in sizes.items() if size < _LARGE_FILE_BYTES]
        self._workers.map(self._copy_file, small, sizes.__getitem__)
        # After the loose files, so that a frame which is packed and deleted meanwhile is not missed.
        for channel in sorted(channels):
            self._unpack(channel)
        for folder in self._folders:
            sync_folder(folder)
        return [self._assets[path] for path in sorted(self._assets)]

    def _walk(self, path: str, above: tuple[str, ...], skipped: set[str]) -> Iterator[tuple[str, int]]:
        """Make the folders at and below `path`, and yield the files with their sizes. Links are followed."""
        source = self._root / path
        if not is_folder(source):
            if source.is_symlink() and not source.exists():
                if is_frame_file(source.name) and is_packed_at(source):
                    read_packed(source, lambda pack, entry: self._write(path, [pack.read(entry)]))
                    return
                if Channel(source).leads_to_pack():
                    return  # its frames are written with the other packed ones
                raise DataError(
                    f"{source}: a link that leads nowhere; mend or remove it, or use --files link"
                )
            with self._unless_deleted(path):
                yield path, source.stat().st_size
            return
        real = target_of(source)
        if real in above or self._staging.is_relative_to(real):
            raise DataError(f"{source}: links to a folder that holds it or the export; remove the link")
        self._make_folder(path)
        for child in sorted(f"{path}/{name}" for name in list_names(source)):
            if child not in skipped and "/.t4tool-" not in child:
                yield from self._walk(child, (*above, real), skipped)

    @contextmanager
    def _unless_deleted(self, path: str) -> Iterator[None]:
        """`t4tool delete` may be at work on a packed channel."""
        source = self._root / path
        try:
            yield
        except OSError as error:
            is_gone = error.errno in VANISHED and error.filename == str(source)
            channel = Channel(source.parent if is_frame_file(source.name) else source)
            if not is_gone or not channel.leads_to_pack():
                raise

    def _make_folder(self, path: str) -> None:
        (self._staging / path).mkdir(parents=True, exist_ok=True)
        self._folders.add(self._staging / path)

    def _copy_file(self, path: str) -> None:
        with self._unless_deleted(path), open_regular(self._root / path) as file:
            self._write(path, iter(partial(file.read, _CHUNK_BYTES), b""))

    def _write(self, path: str, pieces: Iterable[bytes | memoryview]) -> None:
        sha256, n_bytes = write_file(self._staging / path, self._target / path, pieces)
        self._assets[path] = {"path": path, "sha256": sha256, "bytes": n_bytes}

    def _unpack(self, channel: Channel) -> None:
        if not (pack := open_for_names(channel)):
            return
        folder = channel.folder.relative_to(self._root)

        def write(entry: Entry) -> None:
            self._write(f"{folder}/{entry.name}", [pack.read(entry)])

        def state_of(path: str) -> State:
            return compare(pack, entries[path], memoryview(read_bytes(self._staging / path, MAX_FRAME_BYTES)))

        with pack:
            entries = {f"{folder}/{name}": entry for name, entry in pack.index.entries.items()}
            loose = [path for path in entries if path in self._assets]
            states = self._workers.map(state_of, loose, lambda path: entries[path].raw_bytes)
            for state in State.CUT, State.DIFFERENT:
                if names := [
                    entries[path].name for path, its in zip(loose, states, strict=True) if its is state
                ]:
                    raise conflict_error(state, channel, names)
            self._make_folder(str(folder))
            packed_only = [entry for path, entry in entries.items() if path not in self._assets]
            self._workers.map(write, packed_only, lambda entry: entry.raw_bytes)
