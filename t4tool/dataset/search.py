"""Finding datasets and their LiDAR channels below the paths that a user names."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from t4tool.dataset.channel import Channel, channels_in
from t4tool.errors import DataError
from t4tool.storage.probing import is_folder, is_taken, target_of
from t4tool.storage.reading import is_local
from t4tool.workers import walk


class Dataset(NamedTuple):
    """One version of a dataset."""

    root: Path  # holds annotation/ and data/
    dataset_id: str
    version: str | None
    has_manifest: bool
    passed_over: int = 0  # other versions that were not taken
    unsearched: tuple[str, ...] = ()  # folders beside the versions, where the search stopped
    named_channel: Channel | None = None  # set if the user named just this channel
    channels_found: tuple[Channel, ...] | None = None  # set if the search has listed them already

    def channels(self) -> list[Channel]:
        if self.named_channel:
            return [self.named_channel]
        if self.channels_found is not None:
            return list(self.channels_found)
        try:
            return list(channels_in(self.root / "data"))
        except (FileNotFoundError, NotADirectoryError):
            return []


class Problem(NamedTuple):
    """A path that could not be searched, or that led to nothing."""

    path: Path
    error: Exception


class NoDatasetError(DataError):
    """There is no dataset at or below a path that exists."""

    code = "no_dataset"


class Shard(NamedTuple):
    number: int
    total: int

    def holds(self, dataset_id: str) -> bool:
        import hashlib

        digest = hashlib.sha256(os.fsencode(dataset_id)).digest()
        return int.from_bytes(digest[:8], "big") % self.total == self.number


def find_datasets(
    paths: Sequence[str | os.PathLike[str]],
    revision: str | None = None,
    all_versions: bool = False,
    shard: Shard | None = None,
    *,
    accept_channels: bool = False,
) -> Iterator[Dataset | Problem]:
    """Yield each dataset at or below `paths` once, as it is found.

    With `accept_channels`, a path may also be a channel's folder or pack.
    """
    search = _Search(revision, all_versions, shard)
    seen: set[tuple[str, str | None]] = set()
    for path in map(Path, paths):
        for found in search.named(path, accept_channels):
            if isinstance(found, Dataset) and len(paths) > 1:
                key = os.path.realpath(found.root), found.named_channel and found.named_channel.folder.name
                if key in seen or (key[0], None) in seen:
                    continue
                seen.add(key)
            yield found


def locate_dataset(path: str | os.PathLike[str], revision: str | None = None) -> Dataset:
    """Return the one dataset that `path` names, as a dataset folder or a data root."""
    path = Path(path)
    found = _Search(revision).versions(path, _Folder(path), target_of(path))
    if not found:
        raise NoDatasetError(f"{path}: not a T4 dataset; {_WHAT_TO_NAME}")
    if isinstance(found[0], Problem):
        raise found[0].error
    return found[0]


def dataset_at(root: Path) -> Dataset:
    """Describe `root` as a data root, whatever it holds."""
    return Dataset(root, *_identify(target_of(root)), is_taken(root / "manifest.json"))


def is_version_name(name: str) -> bool:
    return name.isascii() and name.isdigit()


_WHAT_TO_NAME = "name a folder that holds annotation/ or data/<CHANNEL>/, or one above it"


def _identify(real_root: str) -> tuple[str, str | None]:
    """Return the dataset ID and version that a data root's own path gives."""
    parent, name = os.path.split(real_root)
    return (os.path.basename(parent), name) if is_version_name(name) else (name, None)


class _Folder:
    """One listing of a folder, since each is a round trip on a network file system."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with os.scandir(path) as listing:
            self.entries = {entry.name: entry for entry in listing}

    def has_folder(self, name: str) -> bool:
        entry = self.entries.get(name)
        return entry is not None and (is_folder(entry) if entry.is_symlink() else entry.is_dir())

    def real_folders(self) -> list[str]:
        return sorted(name for name, entry in self.entries.items() if entry.is_dir(follow_symlinks=False))

    def is_data_root(self) -> bool:
        if self.has_folder("annotation"):
            return True
        return self.has_folder("data") and any(map(_is_channel, channels_in(self.path / "data")))


def _is_channel(channel: Channel) -> bool:
    try:
        return bool(channel.loose_names()) or channel.leads_to_pack()
    except PermissionError:
        return False  # it may as well be a dataset; the search reports it when it gets there


class _Search(NamedTuple):
    revision: str | None
    all_versions: bool = False
    shard: Shard | None = None

    def named(self, path: Path, accept_channels: bool) -> Iterator[Dataset | Problem]:
        try:
            is_empty = True
            for found in self._walk(path, accept_channels) if is_folder(path) else ():
                is_empty = False
                if self._is_in_shard(found):
                    yield found
            if not is_empty:
                return
            if accept_channels and (dataset := _dataset_around(path)):
                yield from filter(self._is_in_shard, [dataset])
            elif stat.S_ISDIR(os.stat(path).st_mode):
                yield Problem(path, NoDatasetError(f"{path}: no T4 dataset here or below; {_WHAT_TO_NAME}"))
            else:
                yield Problem(
                    path, DataError(f"{path}: a file, not a dataset; {_WHAT_TO_NAME}", code="no_dataset")
                )
        except (FileNotFoundError, NotADirectoryError):
            yield Problem(
                path, DataError(f"{path}: no such file or folder; check the path", code="no_dataset")
            )
        except OSError as error:
            yield Problem(path, error)

    def _is_in_shard(self, found: Dataset | Problem) -> bool:
        if self.shard is None:
            return True
        if isinstance(found, Dataset):
            return self.shard.holds(found.dataset_id)
        # An unreadable folder may hide datasets of any shard.
        is_dataset = isinstance(found.error, DataError)
        return not is_dataset or self.shard.holds(os.path.basename(os.path.realpath(found.path)))

    def _walk(self, top: Path, for_channels: bool) -> Iterator[Dataset | Problem]:
        # The other commands fork, and spend far longer on a dataset than on finding it.
        ahead = for_channels and not is_local(top)

        def look(place: tuple[Path, str]) -> tuple[list[Dataset | Problem], list[tuple[Path, str]]]:
            path, real = place
            try:
                folder = _Folder(path)
                if found := self.versions(path, folder, real):
                    return list(map(self._with_channels, found)) if ahead else found, []
                return [], [(path / name, os.path.join(real, name)) for name in folder.real_folders()]
            except FileNotFoundError:
                return [], []  # removed since its parent was listed
            except OSError as error:
                return [Problem(path, error)], []

        return chain.from_iterable(walk(look, (top, target_of(top)), ahead=ahead))

    def _with_channels(self, found: Dataset | Problem) -> Dataset | Problem:
        if isinstance(found, Dataset) and self._is_in_shard(found):
            with suppress(OSError):  # which comes again, and is reported, when the channels are asked for
                return found._replace(channels_found=tuple(found.channels()))
        return found

    def versions(self, path: Path, folder: _Folder, real: str) -> list[Dataset | Problem]:
        """Return the chosen versions if `folder` is a dataset, else nothing."""
        names = [n for n in folder.entries if is_version_name(n) or n == self.revision]
        names = sorted(filter(folder.has_folder, names), key=lambda n: (len(n.lstrip("0")), n.lstrip("0"), n))
        listed: dict[str, _Folder | OSError] = {}

        def is_root(name: str) -> bool:
            try:
                listed[name] = version = _Folder(path / name)
                return version.is_data_root()
            except OSError as error:
                listed[name] = error
                if not isinstance(error, PermissionError | FileNotFoundError):
                    raise
                return False

        if not any(map(is_root, reversed(names))):
            if not folder.is_data_root():
                return []
            dataset_id, version = _identify(real)
            if self.revision not in (None, version):
                return [self._lacks_revision(path, [version] if version else [])]
            return [Dataset(path, dataset_id, version, "manifest.json" in folder.entries)]

        if self.revision is not None and self.revision not in names:
            return [self._lacks_revision(path, names)]
        chosen = names if self.all_versions else [self.revision or names[-1]]
        others = tuple(n for n in folder.real_folders() if n not in names and not n.startswith("."))
        found: list[Dataset | Problem] = []
        for name in chosen:
            if name not in listed:
                is_root(name)
            if isinstance(listing := listed[name], OSError):
                found.append(Problem(path / name, listing))
                continue
            has_manifest, passed_over = "manifest.json" in listing.entries, len(names) - len(chosen)
            found.append(
                Dataset(path / name, os.path.basename(real), name, has_manifest, passed_over, others)
            )
            others = ()
        return found

    def _lacks_revision(self, path: Path, versions: list[str]) -> Problem:
        cure = f"choose from {', '.join(versions)}" if versions else "it has no versions, so leave out -rv"
        return Problem(path, DataError(f"{path}: has no version {self.revision}; {cure}", code="no_dataset"))


def _dataset_around(path: Path) -> Dataset | None:
    """Return the dataset of a channel's folder, of a pack or of a `data` folder, if `path` is one."""
    channel = Channel.at(path)
    if _is_channel(channel):
        return dataset_at(channel.data_root or channel.folder.parent)._replace(named_channel=channel)
    if channel.folder.name == "data" and any(map(_is_channel, channels_in(path))):
        return dataset_at(channel.folder.parent)
    return None
