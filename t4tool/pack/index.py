"""A pack's index: its JSON form, and the checks that make it safe to act on."""

import json
import os
import re
import sys
import zlib
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from t4tool.errors import DamagedPackError, DataError, NewerPackError
from t4tool.native import Bytes
from t4tool.pack.formats import DENSE_2, MAGIC_BYTES, V1_PACK, PackFormat
from t4tool.pack.layout import MAX_COLUMNS, MAX_FRAME_BYTES, point_bytes

FRAME_SUFFIX = ".pcd.bin"
MAX_INDEX_BYTES = 256 << 20
MAX_NAME_BYTES = 255
DEFAULT_PARITY, MIN_PARITY, MAX_PARITY = 1.0, 0.1, 100.0  # in percent
MARK_BYTES, MARKED_BYTES = 4, 16


class Entry(NamedTuple):
    name: str
    offset: int
    size: int
    n_points: int
    dtypes: tuple[str, ...]
    checksum: bool = True
    unvouched: bool = False  # the checksum was added later, with nothing to check the frame against
    codec: str = V1_PACK.codec

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def raw_bytes(self) -> int:
        return self.n_points * len(self.dtypes) * 4

    def as_json(self, pack_format: PackFormat) -> dict[str, Any]:
        return {
            "name": stored_name(self.name),
            "offset": self.offset,
            "size": self.size,
            "n_points": self.n_points,
            "dtypes": list(self.dtypes),
            **({} if pack_format == V1_PACK else {"codec": self.codec}),
            **({} if self.checksum else {"checksum": False}),
            **({"unvouched": True} if self.unvouched else {}),
        }


class Index(NamedTuple):
    format: PackFormat
    fields: tuple[str, ...]
    entries: Mapping[str, Entry]  # by name, in the index's order
    generator: str | None = None  # set only if every name is known to be the frame's own
    encoding: str | None = None  # set only if all blobs come from one encoder
    marks: bytes = b""  # `blob_mark` of each entry, in their order; none in a pack from another writer
    parity: float | None = None  # in percent; set only if the pack has recovery records

    @property
    def width(self) -> int:
        first = next(iter(self.entries.values()), None)
        return len(first.dtypes if first else self.fields)

    @property
    def raw_bytes(self) -> int:
        return sum(entry.raw_bytes for entry in self.entries.values())

    @property
    def version(self) -> int:
        """2 with dense format 2, so that t4tool 0.1 calls the pack newer and not damaged."""
        return 2 if DENSE_2 in {self.encoding, *(entry.codec for entry in self.entries.values())} else 1

    @property
    def may_have_synthetic_names(self) -> bool:
        # t4tool writes marks, and leaves out `generator` if it appends to such names without a witness.
        count = min(len(self.entries), 1) if self.marks else len(self.entries)
        return not self.generator and all(synthetic_name(i) in self.entries for i in range(count))


def blob_mark(start: Bytes, end: Bytes) -> bytes:
    """Tell a blob from others by its first and last `MARKED_BYTES`, where each codec has its checksum."""
    return zlib.crc32(end, zlib.crc32(start)).to_bytes(MARK_BYTES, "big")


def synthetic_name(position: int) -> str:
    return f"{position:05d}{FRAME_SUFFIX}"


def local_name(stored: str) -> str:
    """Spell a name from an index or a table, which stands for UTF-8 bytes, as this process lists it."""
    if not stored.isascii():
        with suppress(UnicodeEncodeError):  # then it is no possible name
            return os.fsdecode(stored.encode(errors="surrogateescape"))
    return stored


def stored_name(local: str) -> str:
    return local if local.isascii() else os.fsencode(local).decode(errors="surrogateescape")


def is_frame_name(name: object) -> bool:
    """Tell whether `name` is a plain file name, which cannot lead out of a channel's folder."""
    if not isinstance(name, str) or not name.endswith(FRAME_SUFFIX) or "/" in name or "\0" in name:
        return False
    try:
        return len(name if name.isascii() else os.fsencode(name)) <= MAX_NAME_BYTES
    except UnicodeEncodeError:
        return False


def dump_index(index: Index) -> bytes:
    document = {
        "format": index.format.index_name,
        "version": index.version,
        "n_frames": len(index.entries),
        "fields": index.fields,
        "frames": [entry.as_json(index.format) for entry in index.entries.values()],
        **({"generator": index.generator} if index.generator else {}),
        **({"encoding": index.encoding} if index.encoding else {}),
        **({"marks": index.marks.hex()} if index.marks else {}),
        **({} if index.parity is None else {"parity": float(index.parity)}),
    }
    return json.dumps(document, separators=(",", ":")).encode()


def newer_version(version: int, highest: int = 1) -> NewerPackError:
    return NewerPackError(f"pack format version {version} is newer than the {highest}")


def parse_index(content: bytes, pack_format: PackFormat, blobs_end: int, has_checksum: bool) -> Index:
    """Parse and check an index. Blobs have a checksum if the index has, unless their entry denies it."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise DamagedPackError("its index is not JSON") from None
    if not isinstance(document, dict) or document.get("format") != pack_format.index_name:
        raise DamagedPackError(f"its index is not that of a {pack_format.index_name}")
    version, known = document.get("version"), (1,) if pack_format == V1_PACK else (1, 2)
    if type(version) is int and version > known[-1]:
        raise newer_version(version, known[-1])
    fields, frames = document.get("fields"), document.get("frames")
    if version not in known or not _is_list_of(str, fields) or not _is_list_of(dict, frames):
        raise DamagedPackError("its index lacks a valid version, fields or frames")

    known_dtypes: dict[tuple[str, ...], tuple[str, ...]] = {}
    entries = [parse_entry(frame, pack_format, has_checksum, known_dtypes) for frame in document["frames"]]
    by_name = {entry.name: entry for entry in entries}
    if len(by_name) != len(entries):
        raise DamagedPackError("its index names a frame twice")
    if document.get("n_frames") != len(entries):
        raise DamagedPackError("its index miscounts its frames")
    if len(set(map(len, known_dtypes))) > 1:
        raise DamagedPackError("its frames differ in width")
    spans = sorted((entry.offset, entry.offset + entry.size) for entry in entries)
    if any(end > start for (_, end), (start, _) in pairwise([(0, MAGIC_BYTES), *spans, (blobs_end, 0)])):
        raise DamagedPackError("its index puts frames on top of each other or outside the file")
    generator, encoding = (_text(document.get(key)) for key in ("generator", "encoding"))
    marks = _text(document.get("marks")) or ""
    if not re.fullmatch("[0-9a-f]*", marks) or len(marks) != 2 * MARK_BYTES * len(entries):
        marks = ""
    # An index without a checksum comes from another program, which has not kept the records up to date.
    parity = float(document["parity"]) if has_checksum and is_parity(document.get("parity")) else None
    return Index(
        pack_format, tuple(document["fields"]), by_name, generator, encoding, bytes.fromhex(marks), parity
    )


def is_parity(percent: object) -> bool:
    """Tell whether this is 0, or within the limits and a whole number of hundredths."""
    if type(percent) is not int and type(percent) is not float:
        return False
    return percent == 0 or (MIN_PARITY <= percent <= MAX_PARITY and round(percent, 2) == percent)


def parse_entry(
    frame: dict[str, Any],
    pack_format: PackFormat,
    has_checksum: bool,
    known_dtypes: dict[tuple[str, ...], tuple[str, ...]],
) -> Entry:
    name = frame.get("name", "")
    name = local_name(name) if type(name) is str else name
    if not is_frame_name(name):
        raise DamagedPackError(f"its index holds the name {name!r:.80}, which is no plain frame name")
    offset, size, n_points = frame.get("offset"), frame.get("size"), frame.get("n_points")
    if not (type(offset) is int and type(size) is int and type(n_points) is int) or size < 1 or n_points < 0:
        raise DamagedPackError(f"its index has no valid offset, size or n_points for {name}")
    try:
        dtypes = known_dtypes[tuple(frame["dtypes"])]
    except (KeyError, TypeError):
        dtypes = _parse_dtypes(frame.get("dtypes"), name)
        known_dtypes[dtypes] = dtypes
    if n_points * len(dtypes) * 4 > MAX_FRAME_BYTES or size > 2 * MAX_FRAME_BYTES:
        raise DamagedPackError(f"its index puts {name} over the limit of {MAX_FRAME_BYTES:,} bytes a frame")
    checksum = has_checksum and frame.get("checksum") is not False
    codec = V1_PACK.codec if pack_format == V1_PACK else frame.get("codec")
    if type(codec) is not str:
        raise DamagedPackError(f"its index gives {name} no codec")
    unvouched = bool(frame.get("unvouched"))
    return Entry(name, offset, size, n_points, dtypes, checksum, unvouched, sys.intern(codec))


def _parse_dtypes(dtypes: Any, name: str) -> tuple[str, ...]:
    if not _is_list_of(str, dtypes) or not 0 < len(dtypes) <= MAX_COLUMNS:
        raise DamagedPackError(f"its index does not give {name} 1 to {MAX_COLUMNS} dtypes")
    try:
        point_bytes(tuple(dtypes))
    except DataError:
        raise DamagedPackError(f"its index gives {name} an unknown dtype") from None
    return tuple(dtypes)


def _is_list_of(pack_format: type, value: object) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {pack_format}


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
