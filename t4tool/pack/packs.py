"""All the packed frames of a channel, which has a pack of either kind or, until `repack`, of both."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from t4tool.errors import DataError
from t4tool.pack.file import PackFile
from t4tool.pack.index import Entry, Index


class Packs:
    """Reads like one `PackFile`. A frame that is in both has to be the same in both, or cut short in one."""

    def __init__(self, files: Sequence[PackFile]) -> None:
        self.files = files
        self.path = files[0].path
        self.index = files[0].index if len(files) == 1 else _merged(*files)

    @classmethod
    def open(cls, paths: Sequence[Path], open_file: Callable[[Path], PackFile] = PackFile) -> "Packs | None":
        with ExitStack() as stack:
            files: list[PackFile] = []
            # The first once more, since `repack` may have turned the last into it meanwhile.
            for attempt in paths, paths[:1]:
                for path in attempt:
                    try:
                        files.append(stack.enter_context(open_file(path)))
                    except (FileNotFoundError, NotADirectoryError):
                        continue
                if files:
                    packs = cls(files)
                    stack.pop_all()
                    return packs
        return None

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
            if twin and not other.matches(twin, holder.read(entry)[: twin.raw_bytes]):
                raise DataError(
                    f"{holder.path}: {name} differs from the {name} in {other.path.name}; move the wrong "
                    "pack aside, after saving any frames that only it has with `t4tool unpack --out`"
                )
        return holder

    def read(self, entry: Entry) -> memoryview:
        return self.holder(entry).read(entry)

    def matches(self, entry: Entry, rows: memoryview) -> bool:
        return self.holder(entry).matches(entry, rows)

    def check(self, entry: Entry) -> None:
        self.holder(entry).check(entry)

    def has_checksum(self, entry: Entry) -> bool:
        return self.holder(entry).has_checksum(entry)


def _merged(first: PackFile, second: PackFile) -> Index:
    if first.index.entries and second.index.entries and first.index.width != second.index.width:
        raise DataError(
            f"{first.path}: holds {first.index.width} columns but {second.path.name} holds "
            f"{second.index.width}; move the wrong pack aside"
        )
    entries = dict(first.index.entries)
    for name, entry in second.index.entries.items():
        if name not in entries or entry.n_points > entries[name].n_points:
            entries[name] = entry
    generator = second.index.generator and first.index.generator
    return first.index._replace(entries=dict(sorted(entries.items())), generator=generator, encoding=None)
