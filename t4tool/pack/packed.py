"""The packed frames of a channel, as readers see them.

A channel has one pack. t4tool 0.1 could leave a pair, one of each format, which writers merge first.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from t4tool.errors import DamagedPackError, DataError
from t4tool.pack.file import PackFile
from t4tool.pack.index import Entry, Index


class DisputedFrameError(DataError):
    """The two packs of a pair hold different content under one name."""

    code = "packs_disagree"


class PackedFrames:
    """Reads like one `PackFile`. A frame in both packs of a pair has to be the same, or cut short in one."""

    def __init__(self, files: Sequence[PackFile]) -> None:
        self.files = files  # the v1 pack first
        if len(files) > 1:
            _require_one_width(*files)

    def __enter__(self) -> "PackedFrames":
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

    @cached_property
    def index(self) -> Index:
        """The index of all frames. To look up one frame of a pair, `find` is much quicker."""
        first, last = self.files[0].index, self.files[-1].index
        if first is last:
            return first
        entries = {
            name: entry for name in sorted({*first.entries, *last.entries}) if (entry := self.find(name))
        }
        return first._replace(
            entries=entries,
            generator=last.generator and first.generator,
            encoding=None,
            marks=b"",
            parity=None,
        )

    def find(self, name: str) -> Entry | None:
        """Return the entry of a frame; of two, the longer one."""
        entries = filter(None, (file.index.entries.get(name) for file in self.files))
        return max(entries, key=lambda entry: entry.n_points, default=None)

    def holder(self, entry: Entry) -> PackFile:
        """Return the file that `entry` belongs to."""
        if len(self.files) == 1:
            return self.files[0]
        name = entry.name
        holder, other = sorted(self.files, key=lambda file: file.index.entries.get(name) != entry)
        twin = other.index.entries.get(name)
        if twin and not other.matches(twin, holder.read(entry)[: twin.raw_bytes]):
            raise DisputedFrameError(
                f"{holder.path}: {name} differs from the {name} in {other.path.name}; {_CURE}", frames=[name]
            )
        return holder

    def require_no_dispute(self) -> None:
        disputes = []
        for entry in self.index.entries.values() if len(self.files) > 1 else ():
            try:
                self.holder(entry)
            except DamagedPackError:
                continue  # that is for whoever reads the frame to report
            except DisputedFrameError as error:
                disputes.append(error)
        if disputes:
            raise DisputedFrameError(str(disputes[0]), frames=(error.frames[0] for error in disputes))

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
        return next(f for f in self.files if f.index.entries.get(entry.name) is entry).has_checksum(entry)


_CURE = (
    "save the wrong pack's frames with `t4tool unpack PACK --out DIR`, and move that pack to another folder"
)


def _require_one_width(first: PackFile, second: PackFile) -> None:
    if first.index.entries and second.index.entries and first.index.width != second.index.width:
        older = min(first, second, key=lambda file: file.status.st_mtime_ns)
        raise DataError(
            f"{first.path}: holds {first.index.width} columns but {second.path.name} holds "
            f"{second.index.width}; {_CURE}: after an interrupted `t4tool pack --overwrite`, that is the "
            f"older one, {older.path.name}",
            code="packs_disagree",
        )
