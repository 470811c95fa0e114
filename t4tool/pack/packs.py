"""All the packed frames of a channel, which has a pack of either kind or, until `repack`, of both."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from t4tool.errors import DamagedPackError, DataError, naming
from t4tool.pack.file import PackFile
from t4tool.pack.index import Entry, Index

_ATTEMPTS = 3  # not without end, since some file systems give a file another inode number each time


class Packs:
    """Reads like one `PackFile`. A frame that is in both has to be the same in both, or cut short in one."""

    def __init__(self, files: Sequence[PackFile]) -> None:
        self.files = files
        self.path = files[0].path
        self.index = files[0].index if len(files) == 1 else _merged(*files)

    @classmethod
    def open(cls, paths: Sequence[Path], open_file: Callable[[Path], PackFile] = PackFile) -> "Packs | None":
        attempts_left = _ATTEMPTS
        while True:
            attempts_left -= 1
            with ExitStack() as stack:
                files: dict[Path, PackFile] = {}
                for path in reversed(paths):
                    with suppress(FileNotFoundError, NotADirectoryError):
                        files[path] = stack.enter_context(open_file(path))
                # `repack` may just have merged the first into the last, and `pack` made a new first.
                if not attempts_left or _is_current(paths[-1], files.get(paths[-1])):
                    packs = cls(list(reversed(files.values()))) if files else None
                    stack.pop_all()
                    return packs

    def __enter__(self) -> "Packs":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        for file in self.files:
            file.close()

    @property
    def place(self) -> str:
        return " or ".join(str(file.path) for file in self.files)

    @property
    def size(self) -> int:
        return sum(file.status.st_size for file in self.files)

    def holder(self, entry: Entry) -> PackFile:
        """Return the file that `entry` belongs to."""
        name = entry.name
        holder, *others = sorted(self.files, key=lambda file: file.index.entries.get(name) is not entry)
        for other in others:
            twin = other.index.entries.get(name)
            if twin and not _starts_alike((other, twin), (holder, entry)):
                raise DataError(
                    f"{holder.path}: {name} differs from the {name} in {other.path.name}; move the wrong "
                    "pack aside, after saving any frames that only it has with `t4tool unpack --out`"
                )
        return holder

    def read(self, entry: Entry) -> memoryview:
        return self.holder(entry).read(entry)

    def salvage(self, entry: Entry) -> memoryview:
        """Like `read`, but where one of two copies is damaged, the other will do if it is as long."""
        try:
            return self.read(entry)
        except DamagedPackError:
            for file in self.files:
                copy = file.index.entries.get(entry.name)
                if copy and copy.n_points == entry.n_points:
                    with suppress(DamagedPackError):
                        return file.read(copy)
            raise

    def matches(self, entry: Entry, rows: memoryview) -> bool:
        return self.holder(entry).matches(entry, rows)

    def check(self, entry: Entry) -> None:
        self.holder(entry).check(entry)

    def has_checksum(self, entry: Entry) -> bool:
        return self.holder(entry).has_checksum(entry)


def _is_current(path: Path, file: PackFile | None) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # NFS may answer a stat from its cache
    except (FileNotFoundError, NotADirectoryError):
        return file is None
    with naming(path):
        try:
            return file is not None and os.path.samestat(os.fstat(descriptor), file.status)
        finally:
            os.close(descriptor)


def _starts_alike(*versions: tuple[PackFile, Entry]) -> bool:
    (short_file, short), (long_file, long) = sorted(versions, key=lambda version: version[1].raw_bytes)
    return short_file.matches(short, long_file.read(long)[: short.raw_bytes])


def _merged(first: PackFile, second: PackFile) -> Index:
    if first.index.entries and second.index.entries and first.index.width != second.index.width:
        older = min(first, second, key=lambda file: file.status.st_mtime_ns)
        raise DataError(
            f"{first.path}: holds {first.index.width} columns but {second.path.name} holds "
            f"{second.index.width}; move the wrong pack aside: after an interrupted "
            f"`t4tool pack --overwrite`, that is the older one, {older.path.name}"
        )
    entries = dict(first.index.entries)
    for name, entry in second.index.entries.items():
        if name not in entries or entry.n_points > entries[name].n_points:
            entries[name] = entry
    generator = second.index.generator and first.index.generator
    return first.index._replace(entries=dict(sorted(entries.items())), generator=generator, encoding=None)
