"""One open pack file. It keeps reading the file that it opened, from any thread or forked process."""

import stat
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from t4tool.errors import DamagedPackError, DataError, NewerPackError, some
from t4tool.native import Bytes
from t4tool.pack import zstd
from t4tool.pack.codecs import CODECS, Codec
from t4tool.pack.formats import MAGIC_BYTES, PACK_FORMATS, TRAILER, PackFormat
from t4tool.pack.index import (
    MARKED_BYTES,
    MAX_INDEX_BYTES,
    Entry,
    Index,
    blob_mark,
    newer_version,
    parse_index,
)
from t4tool.pack.planar import Blob
from t4tool.scratch import scratch
from t4tool.storage.reading import UNREADABLE, OpenFile

if TYPE_CHECKING:
    from t4tool.pack.recovery.blueprint import Blueprint

T = TypeVar("T")

_ZSTD_HEADER_BYTES = 5  # up to the flag that announces a checksum
DAMAGE_CURE = "run `t4tool repair` or, if all its frames are still loose, move it aside and pack again"


class PackFile:
    """A pack's open file and checked index. With `afresh`, all is read from the storage and not a cache.

    `load_index` lets a caller supply an index that it has parsed before, or choose how it is read.
    """

    def __init__(
        self, path: Path, load_index: Callable[["PackFile"], Index] | None = None, *, afresh: bool = False
    ) -> None:
        self.path = path
        try:
            self._open(load_index, afresh)
        except DamagedPackError:
            if afresh:
                raise
            self._open(load_index, True)  # a cache may have mixed this pack with the one that it replaced

    def _open(self, load_index: Callable[["PackFile"], Index] | None, afresh: bool) -> None:
        self.file = OpenFile(self.path, afresh=afresh)
        self.status = self.file.status
        try:
            if not stat.S_ISREG(self.status.st_mode):
                raise DataError(
                    f"{self.path}: not a regular file, so not a pack; move it aside", code="in_the_way"
                )
            self.index = (load_index or PackFile.read_index)(self)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "PackFile":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.file.close()

    def read_index(self, *, salvage: bool = False) -> Index:
        """Read and check the index. With `salvage`, damage to the start of the file is no obstacle."""
        try:
            pack_format, offset, size = self._locate_index(salvage)
            return checked_index(self.path, self.stored(offset, size), pack_format, offset)
        except DamagedPackError as cause:
            raise DamagedPackError(f"{self.path}: damaged pack: {cause}; {DAMAGE_CURE}") from None

    @cached_property
    def blueprint(self) -> "Blueprint | None":
        """What the pack's recovery records say, if it has any. Plain reading never asks for this."""
        from t4tool.pack.recovery.blueprint import Blueprint

        if self.index.parity is None:
            return None
        _, offset, size = self._locate_index(salvage=True)
        blueprint = Blueprint(self.index, bytes(self.stored(offset, size)))
        blueprint.read_hashes(self.stored_or_less)
        return blueprint

    def _locate_index(self, salvage: bool) -> tuple[PackFormat, int, int]:
        trailer_offset = self.status.st_size - TRAILER.size
        if trailer_offset < MAGIC_BYTES:
            raise DamagedPackError(f"it is only {self.status.st_size} bytes long")
        offset, size, tail = TRAILER.unpack(self.stored(trailer_offset, TRAILER.size))
        head = bytes(self.stored(0, MAGIC_BYTES))
        pack_format = next((pack_format for pack_format in PACK_FORMATS if pack_format.magic == tail), None)
        # A flipped bit changes one magic; a newer format changes both, or drops the second.
        if not pack_format and any(
            head[:-2] == known.magic[:-2] and head > known.magic for known in PACK_FORMATS
        ):
            raise _newer(self.path, newer_version(int.from_bytes(head[-2:], "big")))
        if not salvage and all(
            head != known.magic for known in ([pack_format] if pack_format else PACK_FORMATS)
        ):
            raise DamagedPackError("it does not start like a pack")
        if not pack_format:
            raise DamagedPackError("its end is missing or overwritten, as after a broken copy")
        if offset < MAGIC_BYTES or offset + size > trailer_offset or size > MAX_INDEX_BYTES:
            raise DamagedPackError("its trailer does not point at an index")
        if any(self.path.suffix == other.suffix for other in PACK_FORMATS if other is not pack_format):
            raise DataError(
                f"{self.path}: a {pack_format.codec} pack under another kind's name; rename it to "
                f"{pack_format.suffix}"
            )
        return pack_format, offset, size

    def stored(self, offset: int, size: int) -> memoryview:
        """Return bytes of the file, valid until this thread's next read of a pack."""
        content = self.stored_or_less(offset, size)
        if len(content) < size:
            raise DamagedPackError("the file has shrunk since it was opened")
        return content

    def stored_or_less(self, offset: int, size: int) -> memoryview:
        try:
            return self.file.read(offset, size, "stored")
        except OSError as error:
            if error.errno in UNREADABLE:
                error.strerror = f"{error.strerror} (`t4tool repair` can mend a bad sector)"
            raise

    def read_into(self, entry: Entry, allocate: Callable[[], memoryview]) -> memoryview:
        """Decode a frame into what `allocate` gives, which is asked only if the frame's size is right."""

        def decode(codec: Codec, blob: Blob) -> memoryview:
            codec.require_size(blob)
            codec.decode_into(blob, rows := allocate())
            return rows

        return self._decode(entry, decode)

    def read(self, entry: Entry) -> memoryview:
        """Return the bytes of a frame's file, valid until this thread's next `read`."""
        return self.read_into(entry, lambda: scratch("packed frame", entry.raw_bytes))

    def matches(self, entry: Entry, rows: memoryview) -> bool:
        return self._decode(entry, lambda codec, blob: codec.decodes_to(blob, rows))

    def check(self, entry: Entry) -> None:
        self._decode(entry, lambda codec, blob: codec.check(blob))

    def checked_blob(self, entry: Entry) -> Bytes:
        """Return a blob that has been seen to decode, valid until this thread's next read of a pack."""

        def check(codec: Codec, blob: Blob) -> Bytes:
            codec.check(blob)
            return blob.data

        return self._decode(entry, check)

    def has_checksum(self, entry: Entry) -> bool:
        """Tell from the blob itself whether it has a checksum. `Entry.checksum` only repeats the index."""
        return CODECS[entry.codec].has_checksum(self.stored(entry.offset, _ZSTD_HEADER_BYTES))

    def mark(self, entry: Entry) -> bytes:
        size = min(MARKED_BYTES, entry.size)
        return blob_mark(
            bytes(self.stored(entry.offset, size)), self.stored(entry.offset + entry.size - size, size)
        )

    def _decode(self, entry: Entry, decode: Callable[[Codec, Blob], T]) -> T:
        # Whoever reads from the storage also wants to know of damage that the codec would not notice.
        blueprint = self.blueprint if self.file.is_afresh else None
        try:
            blob = Blob(self.stored(entry.offset, entry.size), entry.n_points, entry.dtypes)
            if blueprint and not blueprint.allows(entry, blob.data):
                raise DamagedPackError("its hash does not match")
            return decode(CODECS[entry.codec], blob)
        except DamagedPackError as cause:
            raise damaged_frames(self.path, [entry.name], cause=f" ({cause})") from None


def checked_index(path: Path | str, stored: Bytes, pack_format: PackFormat, blobs_end: int) -> Index:
    """Decode and check a stored index. Only the error for a newer format names `path`."""
    try:
        index = parse_index(_decompressed(stored), pack_format, blobs_end, zstd.has_checksum(stored))
        for unknown in {entry.codec for entry in index.entries.values()} - CODECS.keys():
            raise NewerPackError(f"the codec {unknown!r:.40} is newer than those")
    except NewerPackError as cause:
        raise _newer(path, cause) from None
    return index


def _newer(path: Path | str, cause: NewerPackError) -> NewerPackError:
    return NewerPackError(
        f"{path}: {cause} that this t4tool reads; upgrade t4tool, or move it aside to pack the loose frames "
        "again"
    )


def _decompressed(stored_index: Bytes) -> bytes:
    try:
        if (size := zstd.content_size(stored_index)) > MAX_INDEX_BYTES:
            raise DamagedPackError(f"over the limit of {MAX_INDEX_BYTES:,} bytes")
        zstd.decompress_into(stored_index, content := scratch("planes", size))
    except DamagedPackError as cause:
        raise DamagedPackError(f"its index does not decode ({cause})") from None
    return bytes(content)


def damaged_frames(
    path: Path | str, names: Collection[str], cure: str = DAMAGE_CURE, *, cause: str = ""
) -> DamagedPackError:
    return DamagedPackError(
        f"{path}: damaged pack: cannot decode {some(names, len(names))}{cause}; {cure}",
        code="damaged_frames",
        frames=names,
    )
