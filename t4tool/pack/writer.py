"""The bytes of a pack, in order. Where they go, and making them durable, is the caller's business."""

from collections.abc import Callable, Mapping

from t4tool.errors import DataError
from t4tool.pack import zstd
from t4tool.pack.codecs import Encoded
from t4tool.pack.file import TRAILER, PackFile
from t4tool.pack.formats import MAGIC_BYTES, PackFormat
from t4tool.pack.index import MARKED_BYTES, MAX_INDEX_BYTES, Entry, Index, blob_mark, dump_index
from t4tool.version import __version__

_COPY_BYTES = 4 << 20
_INDEX_LEVEL = 3


class PackWriter:
    def __init__(self, write: Callable[[bytes | memoryview], None], pack_format: PackFormat) -> None:
        self._write, self._format = write, pack_format
        self._entries: dict[str, Entry] = {}
        self._marks: dict[str, bytes] = {}
        self.size = 0
        self._append(pack_format.magic)

    def _append(self, data: bytes | memoryview) -> int:
        offset = self.size
        self._write(data)
        self.size += len(data)
        return offset

    def keep(self, pack: PackFile, entries: Mapping[str, Entry]) -> None:
        """Start with blobs of `pack`, under the names in `entries`. Other tools store their offsets."""
        assert self.size == MAGIC_BYTES
        end = max((entry.offset + entry.size for entry in entries.values()), default=0)
        while self.size < end:
            self._append(pack.stored(self.size, min(_COPY_BYTES, end - self.size)))
        for name, entry in entries.items():
            self._entries[name] = entry._replace(name=name, checksum=pack.has_checksum(entry))
            self._marks[name] = pack.mark(entry)

    def add(self, name: str, frame: Encoded, *, unvouched: bool = False) -> None:
        data, n_points, dtypes = frame.blob
        self._marks[name] = blob_mark(data[:MARKED_BYTES], data[-MARKED_BYTES:])
        self._entries[name] = Entry(
            name, self._append(data), len(data), n_points, dtypes, True, unvouched, frame.codec
        )

    def finish(self, fields: tuple[str, ...], encoding: str | None, *, real_names: bool) -> Index:
        generator = f"t4tool {__version__}" if real_names else None
        entries = dict(sorted(self._entries.items()))
        index = Index(
            self._format,
            fields,
            entries,
            generator,
            encoding,
            b"".join(map(self._marks.__getitem__, entries)),
        )
        content = dump_index(index)
        if len(content) > MAX_INDEX_BYTES:
            raise DataError(
                f"the index of {len(index.entries):,} frames is over the limit of {MAX_INDEX_BYTES:,} "
                "bytes; split the channel"
            )
        stored = zstd.compress(content, _INDEX_LEVEL)
        self._append(TRAILER.pack(self._append(stored), len(stored), self._format.magic))
        return index
