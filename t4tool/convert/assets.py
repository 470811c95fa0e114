"""Giving an export the source's sensor files, maps and bags: by links or as copies, with their hashes."""

import hashlib
import os
import posixpath
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import BinaryIO, Literal

from t4tool.channel.states import State, compare, conflict_error
from t4tool.channel.survey import is_packed_at
from t4tool.convert.notes import Notes
from t4tool.dataset.channel import LOCK_SUFFIX, Channel, channels_in, is_frame_file
from t4tool.dataset.files import open_regular, read_bytes
from t4tool.dataset.lookup import read_frame
from t4tool.dataset.opening import open_for_names
from t4tool.errors import DataError
from t4tool.pack.file import PackFile, damaged_frames
from t4tool.pack.index import Entry
from t4tool.pack.layout import MAX_FRAME_BYTES
from t4tool.pack.packed import PackedFrames
from t4tool.schema.fields_1_0 import ASSET_FOLDERS
from t4tool.schema.validation import Tables
from t4tool.schema.value_types import Row
from t4tool.storage.moving import sync_folder
from t4tool.storage.probing import is_folder, is_taken, list_names, target_of
from t4tool.storage.reading import VANISHED
from t4tool.storage.writing import NewFile
from t4tool.workers import Workers

Files = Literal["link", "copy", "packed", "none"]
Pieces = Iterable[bytes | memoryview]

_CHUNK_BYTES = 1 << 20
_LARGE_FILE_BYTES = 64 << 20
_RESERVED = "annotation", "manifest.json", "."


def top_names(root: Path, tables: Tables) -> list[str]:
    """Name what the data root holds of the usual folders, and of any others that the tables point into."""
    stored = [row["filename"] for row in (*tables["sample_data"], *tables["map"])]
    others = {posixpath.normpath(path).partition("/")[0] for path in stored}
    return [name for name in sorted(others.union(ASSET_FOLDERS) - {*_RESERVED}) if is_taken(root / name)]


def write_file(path: Path, target: Path, pieces: Pieces) -> tuple[str, int]:
    """Write a new file durably, and return its SHA-256 and size. Errors name `target`."""
    with NewFile(path, target, None) as file:
        return _hash_and_size(pieces, file.write)


def _hash_and_size(pieces: Pieces, write: Callable[[bytes | memoryview], object] = len) -> tuple[str, int]:
    digest, n_bytes = hashlib.sha256(), 0
    for piece in pieces:
        write(piece)
        digest.update(piece)
        n_bytes += len(piece)
    return digest.hexdigest(), n_bytes


def link_assets(root: Path, names: list[str], staging: Path, *, resolve: bool) -> None:
    """With `resolve`, link to where the source's own links lead, so that an old export can be removed."""
    for name in names:
        try:
            os.symlink(
                (target_of(root / name) if resolve else os.path.join(target_of(root), name)), staging / name
            )
        except PermissionError as error:  # it could make the folder, so it is the links that are refused
            raise OSError(
                f"the output's file system refuses links ({error.strerror}); use --files copy"
            ) from None


class Assets:
    """Hashes the files in `root` and, unless `files` is "link", copies them to `staging`.

    That folder is to become `target`. A packed frame is listed as the loose file that it stands for.
    """

    def __init__(
        self, root: Path, staging: Path, target: Path, files: Files, workers: Workers, notes: Notes
    ) -> None:
        self._root, self._staging, self._target = root, staging, target
        self._files, self._workers, self._notes = files, workers, notes
        self._assets: dict[str, Row] = {}
        self._folders: set[Path] = set()
        self._is_stopping = False

    def gather(self, names: list[str], listed_channels: Iterable[Channel]) -> list[Row]:
        """Do so for these entries of the data root, and return the manifest's `assets`."""
        data = self._root / "data"
        channels = {*listed_channels, *(channels_in(data) if is_folder(data) else ())}
        packs = [path for channel in channels for path in (*channel.packs, channel.beside(LOCK_SUFFIX))]
        left_behind = {str(path.relative_to(self._root)) for path in packs}
        sizes = dict(file for name in names for file in self._walk(name, (), left_behind))
        packed = {str(c.folder.relative_to(self._root)) for c in channels if c.leads_to_pack()}
        # These are read together with their packed frames, to compare the two.
        beside_packs = {path for path in sizes if posixpath.dirname(path) in packed and _is_frame(path)}
        self._add_files({path: size for path, size in sizes.items() if path not in beside_packs})
        # After the loose files, so that a frame which is packed and deleted meanwhile is not missed.
        for channel in sorted(channels):
            if pack := open_for_names(channel):
                with pack:
                    self._add_pack(channel, pack)
        self._workers.map(self._add_frame, sorted(beside_packs.difference(self._assets)), sizes.__getitem__)
        for folder in self._folders:
            sync_folder(folder)
        return [self._assets[path] for path in sorted(self._assets)]

    def _walk(self, path: str, above: tuple[str, ...], skipped: set[str]) -> Iterator[tuple[str, int]]:
        """Make the folders at and below `path`, and yield the files with their sizes. Links are followed."""
        with suppress(OSError):  # one call settles nearly all paths; the steps below explain a failure
            if stat.S_ISREG((status := os.stat(f"{self._root}/{path}")).st_mode):
                yield path, status.st_size
                return
        source = self._root / path
        if not is_folder(source):
            if source.is_symlink() and not source.exists():
                if is_frame_file(source.name) and is_packed_at(source):
                    self._add_frame(path)
                elif not Channel(source).leads_to_pack():  # else its frames come with the other packed ones
                    self._refuse(path, "a link that leads nowhere", "mend or remove it")
                return
            with self._unless_deleted(path):
                if stat.S_ISREG((status := source.stat()).st_mode):
                    yield path, status.st_size
                else:
                    self._refuse(path, "not a regular file", "put the real file in its place")
            return
        real = target_of(source)
        if real in above or self._staging.is_relative_to(real):
            self._refuse(path, "links to a folder that holds it or the export", "remove the link")
            return
        self._make_folder(path)
        for child in sorted(f"{path}/{name}" for name in list_names(source)):
            if child not in skipped and "/.t4tool-" not in child:
                yield from self._walk(child, (*above, real), skipped)

    def _refuse(self, path: str, cause: str, cure: str) -> None:
        """What cannot be read stops a copy. A linked export does not lose it, and only does not list it."""
        if self._files != "link":
            raise DataError(f"{self._root / path}: {cause}; {cure}, or use --files link")
        self._notes.add(f"The manifest does not list {path}: {cause}.")

    @contextmanager
    def _unless_deleted(self, path: str) -> Iterator[None]:
        """`t4tool delete` may be at work on a packed channel."""
        try:
            yield
        except OSError as error:
            source = self._root / path
            is_gone = error.errno in VANISHED and error.filename == str(source)
            channel = Channel(source.parent if is_frame_file(source.name) else source)
            if not is_gone or not channel.leads_to_pack():
                raise

    def _make_folder(self, path: str) -> None:
        if self._files != "link":
            (self._staging / path).mkdir(parents=True, exist_ok=True)
            self._folders.add(self._staging / path)

    def _add_files(self, sizes: dict[str, int]) -> None:
        """Work on other threads only, so that this one can stop them within a file when it is interrupted."""

        def add_all(paths: list[str], ended: Event) -> None:
            try:
                self._workers.map(self._add_file, paths, sizes.__getitem__)
            finally:
                ended.set()

        # Results come in order, so small files would wait behind a large one if they were in one list.
        large = sorted((path for path in sizes if sizes[path] >= _LARGE_FILE_BYTES), key=sizes.__getitem__)
        small = [path for path in sizes if sizes[path] < _LARGE_FILE_BYTES]
        running = []
        try:
            for paths in filter(None, (small, large[::-1])):
                running.append((self._workers.submit(partial(add_all, paths, ended := Event())), ended))
            for task, _ in running:
                task.result()
        except BaseException:
            self._is_stopping = True
            for _, ended in running:
                ended.wait()
            raise

    def _add_file(self, path: str) -> None:
        with self._unless_deleted(path), open_regular(self._root / path) as file:
            self._add(path, self._pieces(file))

    def _pieces(self, file: BinaryIO) -> Iterator[bytes]:
        while piece := file.read(_CHUNK_BYTES):
            if self._is_stopping:
                raise InterruptedError
            yield piece

    def _add_frame(self, path: str) -> None:
        """Add a frame as a loose file, wherever it is by now."""
        read_file = partial(read_bytes, max_bytes=MAX_FRAME_BYTES)
        self._add(
            path, [read_frame(self._root / path, lambda file: memoryview(read_file(file)), PackFile.read)]
        )

    def _add(self, path: str, pieces: Pieces, *, stays_packed: bool = False) -> None:
        if self._files == "link" or stays_packed:
            sha256, n_bytes = _hash_and_size(pieces)
        else:
            sha256, n_bytes = write_file(self._staging / path, self._target / path, pieces)
        self._assets[path] = {"path": path, "sha256": sha256, "bytes": n_bytes}

    def _add_pack(self, channel: Channel, pack: PackedFrames) -> None:
        folder, keeps_pack = channel.folder.relative_to(self._root), self._files == "packed"

        def add(entry: Entry) -> State:
            path, loose = f"{folder}/{entry.name}", None
            with self._unless_deleted(path), suppress(NotADirectoryError):
                loose = memoryview(read_bytes(self._root / path, MAX_FRAME_BYTES))
            state = State.ONLY_PACKED if loose is None else compare(pack, entry, loose)
            if path not in self._assets:  # else it was copied before its channel was packed
                stays_packed = keeps_pack and state in (State.ONLY_PACKED, State.SAME)
                self._add(path, [pack.read(entry) if loose is None else loose], stays_packed=stays_packed)
            return state

        self._make_folder(str(folder))
        entries = sorted(pack.index.entries.values(), key=lambda entry: entry.offset)
        names = defaultdict(list)
        for entry, state in zip(
            entries, self._workers.map(add, entries, lambda entry: entry.raw_bytes), strict=True
        ):
            names[state].append(entry.name)
        for state in State.CUT, State.DIFFERENT:
            if names[state]:
                raise conflict_error(state, channel, names[state])
        if keeps_pack and names[State.DAMAGED]:
            raise damaged_frames(pack.place, names[State.DAMAGED])
        for file in pack.files if keeps_pack else ():
            path, size = Channel(folder).pack(file.index.format), file.status.st_size
            pieces = (
                file.stored(start, min(_CHUNK_BYTES, size - start)) for start in range(0, size, _CHUNK_BYTES)
            )
            write_file(self._staging / path, self._target / path, pieces)


def _is_frame(path: str) -> bool:
    return is_frame_file(posixpath.basename(path))
