"""The bytes of the recovery records. Each has a magic, the length of its payload, and a checksum."""

import os
import struct
from collections.abc import Sequence
from typing import NamedTuple

from t4tool.native import PLANES_OF_DTYPE, Bytes, xxh64
from t4tool.pack.codecs import CODECS
from t4tool.pack.formats import PackFormat
from t4tool.pack.index import Entry, parse_entry

FRAME_MAGIC, SUMMARY_MAGIC, PACKET_MAGIC = b"\x89T4F", b"\x89T4S", b"\x89T4P"
MAX_FRAME_RECORD_BYTES = 1024

HEAD = struct.Struct("<4sI")  # the magic and the length of the payload
_CHECKSUM = struct.Struct("<I")
FRAMING_BYTES = HEAD.size + _CHECKSUM.size

_FRAME = struct.Struct("<QIIQB")  # offset, size, n_points, the blob's hash, flags
_NO_CHECKSUM, _UNVOUCHED, _NAME_UNVOUCHED = 1, 2, 4
_DTYPE_OF_LETTER = {dtype[0]: dtype for dtype in PLANES_OF_DTYPE}
_HASH_BYTES = 8


def framed(magic: bytes, *payload: Bytes) -> bytes:
    checked = b"".join([HEAD.pack(magic, sum(map(len, payload))), *payload])
    return checked + _CHECKSUM.pack(xxh64(checked) & 0xFFFFFFFF)


def payload_of(magic: bytes, data: Bytes) -> memoryview | None:
    """Return the payload of the record that `data` starts with, if that is intact and of this kind."""
    if len(data) < FRAMING_BYTES:
        return None
    found, length = HEAD.unpack_from(data)
    if found != magic or length > len(data) - FRAMING_BYTES:
        return None
    checked = memoryview(data)[: HEAD.size + length]
    is_intact = _CHECKSUM.unpack_from(data, len(checked))[0] == xxh64(checked) & 0xFFFFFFFF
    return checked[HEAD.size :] if is_intact else None


class FrameRecord(NamedTuple):
    """What stands in front of a blob, so that the blob can be named and checked without the index."""

    entry: Entry
    blob_hash: int
    is_name_vouched: bool

    def to_bytes(self) -> bytes:
        entry = self.entry
        flags = (
            _NO_CHECKSUM * (not entry.checksum)
            | _UNVOUCHED * entry.unvouched
            | _NAME_UNVOUCHED * (not self.is_name_vouched)
        )
        numbers = _FRAME.pack(entry.offset, entry.size, entry.n_points, self.blob_hash, flags)
        return framed(FRAME_MAGIC, numbers, _frame_text(entry))

    @classmethod
    def parse(cls, data: Bytes, pack_format: PackFormat) -> "FrameRecord | None":
        """Read the record that `data` starts with, if it is intact and within the limits of an index."""
        payload = payload_of(FRAME_MAGIC, data)
        if payload is None:
            return None
        try:
            offset, size, n_points, blob_hash, flags = _FRAME.unpack_from(payload)
            name, codec, letters = str(payload[_FRAME.size :], "utf-8", "surrogateescape").split("/")
            fields = {
                "name": name,
                "offset": offset,
                "size": size,
                "n_points": n_points,
                "dtypes": [_DTYPE_OF_LETTER.get(letter) for letter in letters],
                "codec": codec,
                "unvouched": flags & _UNVOUCHED,
            }
            entry = parse_entry(fields, pack_format, not flags & _NO_CHECKSUM, {})
        except (struct.error, ValueError):
            return None
        return cls(entry, blob_hash, not flags & _NAME_UNVOUCHED) if entry.codec in CODECS else None


def frame_record_bytes(entry: Entry) -> int:
    return FRAMING_BYTES + _FRAME.size + len(_frame_text(entry))


def _frame_text(entry: Entry) -> bytes:
    letters = "".join([dtype[0] for dtype in entry.dtypes])
    return os.fsencode(f"{entry.name}/{entry.codec}/{letters}")


def summary(blob_hashes: Sequence[int], stored_index: bytes) -> bytes:
    """Return the record that follows the last blob: the hash of each blob, and a copy of the index."""
    return framed(SUMMARY_MAGIC, struct.pack(f"<{len(blob_hashes)}Q", *blob_hashes), stored_index)


def summary_bytes(n_frames: int, index_bytes: int) -> int:
    return FRAMING_BYTES + _HASH_BYTES * n_frames + index_bytes


def index_copy_offset(n_frames: int) -> int:
    return HEAD.size + _HASH_BYTES * n_frames


def hashes_in_summary(data: Bytes, n_frames: int, stored_index: bytes) -> tuple[int, ...] | None:
    """Return the hashes, if `data` starts with an intact summary of this very index."""
    payload = payload_of(SUMMARY_MAGIC, data)
    if payload is None or payload[_HASH_BYTES * n_frames :] != stored_index:
        return None
    return struct.unpack_from(f"<{n_frames}Q", payload)
