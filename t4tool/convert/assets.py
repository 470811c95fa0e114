"""Giving an export the source's sensor files, maps and bags: by links, or as copies."""

import hashlib
import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path

from t4tool.channel import storage
from t4tool.convert.source import Notes
from t4tool.dataset.channel import LOCK_SUFFIX, Channel, channels_in, is_frame_file
from t4tool.dataset.files import open_regular
from t4tool.dataset.frames import open_pack
from t4tool.dataset.probing import is_folder, is_taken, target_of
from t4tool.errors import DataError
from t4tool.pack.index import Entry
from t4tool.schema.fields_1_0 import ASSET_FOLDERS
from t4tool.schema.validation import Tables
from t4tool.schema.value_types import Row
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
    with storage.NewFile(path, target, None) as file:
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
            storage.sync_folder(folder)
        return [self._assets[path] for path in sorted(self._assets)]

    def _walk(self, path: str, above: tuple[str, ...], skipped: set[str]) -> Iterator[tuple[str, int]]:
        """Make the folders at and below `path`, and yield the files with their sizes. Links are followed."""
        source = self._root / path
        if not is_folder(source):
            if source.is_symlink() and not source.exists():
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
        for child in sorted(f"{path}/{name}" for name in os.listdir(source)):
            if child not in skipped:
                yield from self._walk(child, (*above, real), skipped)

    def _unless_deleted(self, path: str) -> AbstractContextManager[None]:
        """`t4tool delete` may be at work on a packed channel."""
        source = self._root / path
        is_packed = is_frame_file(source.name) and Channel(source.parent).has_pack()
        return suppress(FileNotFoundError) if is_packed else nullcontext()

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
        if not (pack := open_pack(channel)):
            return
        folder = channel.folder.relative_to(self._root)

        def write(entry: Entry) -> None:
            self._write(f"{folder}/{entry.name}", [pack.read(entry)])

        with pack:
            entries = {f"{folder}/{name}": entry for name, entry in pack.index.entries.items()}
            loose = {path: self._assets[path]["bytes"] for path in entries if path in self._assets}
            self._notes.about(
                [path for path, n_bytes in loose.items() if n_bytes != entries[path].raw_bytes],
                "Copied the loose {}, which differs in size from its packed frame; see `t4tool verify`.",
            )
            self._make_folder(str(folder))
            packed_only = [entry for path, entry in entries.items() if path not in loose]
            self._workers.map(write, packed_only, lambda entry: entry.raw_bytes)
