"""Checking the bytes of a pack with records against its blueprint. This decodes nothing."""

from heapq import merge

from t4tool.native import xxh64
from t4tool.pack.recovery.blueprint import Blueprint
from t4tool.pack.recovery.parity import Read
from t4tool.pack.recovery.remains import chunks


class Checker:
    """Compares all that lies before the parity with its hash, which the blueprint has to know.

    Whoever needs those bytes in order anyway can take them from `read`, and so saves reading them twice.
    """

    def __init__(self, blueprint: Blueprint, read: Read) -> None:
        assert blueprint.geometry
        self._read, self._end = read, blueprint.geometry.body_bytes
        parts = ((offset, len(part), xxh64(part)) for offset, part in blueprint.parts() if offset < self._end)
        entries = blueprint.index.entries.values()
        blobs = sorted((entry.offset, entry.size, blueprint.hashes[entry.name]) for entry in entries)
        self._pieces = merge(parts, blobs)  # which follow each other without a gap
        _, self._piece_bytes, self._piece_hash = next(self._pieces)
        self._start_of_piece = bytearray()
        self._position, self._is_intact = 0, True

    def read(self, offset: int, size: int) -> memoryview:
        content = self._read(offset, size)
        if offset == self._position and offset < self._end:
            self._take(content[: self._end - offset])
        return content

    def finish(self) -> bool:
        """Read what nobody has, and tell whether all was as it should be."""
        pieces = chunks(self._position, self._end)
        while self._is_intact and (piece := next(pieces, None)):
            self.read(*piece)
        return self._is_intact and self._position == self._end

    def _take(self, content: memoryview) -> None:
        self._position += len(content)
        while len(content) >= (missing := self._piece_bytes - len(self._start_of_piece)) > 0:
            piece, content = content[:missing], content[missing:]
            if self._start_of_piece:
                self._start_of_piece += piece
                piece, self._start_of_piece = memoryview(self._start_of_piece), bytearray()
            self._is_intact &= xxh64(piece) == self._piece_hash
            _, self._piece_bytes, self._piece_hash = next(self._pieces, (0, 0, 0))
        self._start_of_piece += content


def has_intact_end(blueprint: Blueprint, read: Read, file_bytes: int) -> bool:
    """Check the packets, the index and the trailer. The other checks need this one to pass first."""
    if file_bytes != blueprint.file_bytes or not blueprint.knows_all_hashes:
        return False
    *_, (offset, tail) = blueprint.last_parts()
    parity = blueprint.parity
    return (not parity or parity.has_intact_packets(read)) and bytes(read(offset, len(tail))) == tail


def has_intact_records(blueprint: Blueprint, read: Read) -> bool:
    """Check all that is neither a blob nor a packet, without reading the blobs."""
    return all(bytes(read(offset, len(part))) == part for offset, part in blueprint.parts())
