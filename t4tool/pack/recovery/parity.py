"""Making, finding and using a pack's parity. Memory stays the same however large the pack is."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from t4tool.native import Bytes, ParitySums, add_multiple, xxh64
from t4tool.pack.index import is_parity
from t4tool.pack.recovery.geometry import BLOCK_CHECKSUM_BYTES, PACKET_HEADER_BYTES, Geometry
from t4tool.pack.recovery.records import HEAD, PACKET_MAGIC, framed, payload_of
from t4tool.pack.recovery.remains import CHUNK_BYTES, Remains, chunks
from t4tool.storage.writing import NewFile

Read = Callable[[int, int], memoryview]  # takes an offset and a size

_HEADER = struct.Struct(
    "<QQIHI"
)  # the summary's hash, the three numbers of the geometry, the packet's number
assert _HEADER.size == PACKET_HEADER_BYTES
_BLOCKS_AT_ONCE = 256
# The groups that are worked on together, at about 9 kB each. A pack that has no more is read in order.
_MENDED_GROUPS, _WRITTEN_GROUPS = 256, 2048

_FIELD_ORDER = 0xFFFF  # the number of elements other than zero


class Parity(NamedTuple):
    """The parity of one particular pack."""

    geometry: Geometry
    summary_hash: int  # which tells this pack from any other

    def header(self, number: int) -> bytes:
        return _HEADER.pack(self.summary_hash, *self.geometry.numbers, number)

    def content_of(self, packet: Bytes, number: int) -> memoryview | None:
        """Return the checksums and the parity block in `packet`, if it is intact and has that number."""
        payload = payload_of(PACKET_MAGIC, packet)
        size = _HEADER.size + self.geometry.checksums_bytes + self.geometry.block_bytes
        if payload is None or len(payload) != size or payload[: _HEADER.size] != self.header(number):
            return None
        return payload[_HEADER.size :]

    def has_intact_packets(self, read: Read) -> bool:
        size = self.geometry.packet_bytes
        for first, count in chunks(0, self.geometry.n_packets, CHUNK_BYTES // size):
            packets = read(self.geometry.packet_offset(first), count * size)
            if not all(self.content_of(packets[i * size :][:size], first + i) for i in range(count)):
                return False
        return True


def write_parity(output: NewFile, parity: Parity, read: Read) -> None:
    """Write the packets of a file whose other bytes are all in place."""
    geometry = parity.geometry
    for band in _bands(parity, read, _WRITTEN_GROUPS):
        groups = {number: group for group in band for number in geometry.packets_of(group.number)}
        run: list[bytes] = []  # of packets that follow each other in the file
        for number in sorted(groups):
            run.append(groups[number].packet(number))
            if number + 1 not in groups or len(run) == _BLOCKS_AT_ONCE:
                output.write_at(geometry.packet_offset(number + 1 - len(run)), b"".join(run))
                run = []


def find_parity(remains: Remains) -> Parity | None:
    """Search from the end for an intact packet that lies where it says that it does."""
    header_bytes = HEAD.size + _HEADER.size
    for start in reversed(range(0, remains.size, CHUNK_BYTES)):
        window = bytes(remains.read(start, CHUNK_BYTES + header_bytes))
        at = CHUNK_BYTES
        while (at := window.rfind(PACKET_MAGIC, 0, at + len(PACKET_MAGIC) - 1)) >= 0:
            summary_hash, summary_end, index_bytes, hundredths, number = _HEADER.unpack_from(
                window, at + HEAD.size
            )
            # The summary holds a copy of the index, so no size that passes is far above the file's.
            if hundredths and is_parity(hundredths / 100) and index_bytes < summary_end <= start + at:
                geometry = Geometry(summary_end, index_bytes, hundredths)
                parity = Parity(geometry, summary_hash)
                is_in_place = number < geometry.n_packets and geometry.packet_offset(number) == start + at
                if is_in_place and parity.content_of(remains.read(start + at, geometry.packet_bytes), number):
                    return parity
    return None


def can_mend(remains: Remains, parity: Parity) -> bool:
    """Tell whether the parity is enough to give back the original file. This writes nothing."""
    groups = (group for band in _bands(parity, remains.read, _MENDED_GROUPS) for group in band)
    return all(group.mend([remains]) for group in groups)


def mend(output: NewFile, written: Remains, parity: Parity, copies: Sequence[Remains]) -> bool:
    """Mend every block and packet of `output` that can be, and tell whether that is all of them.

    `written` reads `output`, and learns which blocks stay bad. `copies` may be any files at all.
    """
    geometry, is_whole = parity.geometry, True
    output.resize(geometry.file_bytes)
    for band in _bands(parity, written.read, _MENDED_GROUPS):
        for group in band:
            is_mended = group.mend([written, *copies])
            is_whole &= is_mended
            for row, block in group.mended.items():
                for offset, size in geometry.places(row * geometry.n_groups + group.number):
                    output.write_at(offset, block[:size])
            for row in group.bad_rows:
                for offset, size in geometry.places(row * geometry.n_groups + group.number):
                    written.distrust(offset, size)
            if is_mended and group.lacks_packets:
                for number in geometry.packets_of(group.number):
                    output.write_at(geometry.packet_offset(number), group.packet(number))
    return is_whole


class _Group:
    """One group, with P, Q and checksums as they follow from the blocks that the file has now."""

    def __init__(self, parity: Parity, number: int, sums: ParitySums, place_in_sums: int) -> None:
        self._parity, self._geometry, self.number = parity, parity.geometry, number
        self._p = _nth(sums.p, place_in_sums, self._geometry.block_bytes)
        self._q = _nth(sums.q, place_in_sums, self._geometry.block_bytes)
        self._checksums = _nth(sums.checksums, place_in_sums, self._geometry.checksums_bytes)
        self.mended: dict[int, memoryview] = {}  # by row
        self.bad_rows: list[int] = []
        self.lacks_packets = False

    def packet(self, number: int) -> bytes:
        block = self._p if number < self._geometry.n_groups else self._q
        return framed(PACKET_MAGIC, self._parity.header(number), self._checksums, block)

    def mend(self, sources: Sequence[Remains]) -> bool:
        """Work out the bad blocks of the first source, and tell whether every block is then known."""
        geometry, (own, *copies) = self._geometry, sources
        p_packet, q_packet = (
            self._stored_packet(number, sources) for number in geometry.packets_of(self.number)
        )
        packet = p_packet or q_packet
        if not packet:
            return False
        checksums = packet[: geometry.checksums_bytes]
        if checksums == bytes(self._checksums):
            return True
        for row in _differing(checksums, self._checksums):
            offers = (self._block(copy, row) for copy in copies)
            if not any(self._replace(own, row, block, checksums) for block in offers):
                self.bad_rows.append(row)
        p, q = (packet and packet[geometry.checksums_bytes :] for packet in (p_packet, q_packet))
        for row, error in self._errors(p, q).items():
            add_multiple(error, self._block(own, row))
            if self._replace(own, row, error, checksums):
                self.bad_rows.remove(row)
        return not self.bad_rows

    def _stored_packet(self, number: int, sources: Sequence[Remains]) -> bytes | None:
        for source in sources:
            packet = source.read(self._geometry.packet_offset(number), self._geometry.packet_bytes)
            if content := self._parity.content_of(packet, number):
                return bytes(content)
            self.lacks_packets = True
        return None

    def _block(self, source: Remains, row: int) -> memoryview:
        number = row * self._geometry.n_groups + self.number
        return memoryview(bytearray(_read_blocks(source.read, self._geometry, number, 1)))

    def _replace(self, own: Remains, row: int, block: memoryview, checksums: bytes) -> bool:
        """Take `block` for that row if it has the right checksum, and bring the sums up to date."""
        checksum = _nth(memoryview(checksums), row, BLOCK_CHECKSUM_BYTES)
        if xxh64(block) & 0xFFFFFFFF != int.from_bytes(checksum, "little"):
            return False
        error = self._block(own, row)
        add_multiple(error, block)
        add_multiple(self._p, error)
        add_multiple(self._q, error, self._weight(row))
        _nth(self._checksums, row, BLOCK_CHECKSUM_BYTES)[:] = checksum
        self.mended[row] = block
        return True

    def _errors(self, p: bytes | None, q: bytes | None) -> dict[int, memoryview]:
        """Return what was added to each bad block, if the stored P and Q are enough to tell.

        The stored P differs from ours by the sum of the errors, and Q by the sum with each row's weight.
        """
        match self.bad_rows:
            case [row] if p:
                return {row: _sum((p, 1), (self._p, 1))}
            case [row] if q:
                factor = _inverse(self._weight(row))
                return {row: _sum((q, factor), (self._q, factor))}
            case [first, second] if p and q:
                both = _sum((p, 1), (self._p, 1))
                scaled_first = _sum((q, 1), (self._q, 1), (both, self._weight(second)))
                error = _sum((scaled_first, _inverse(self._weight(first) ^ self._weight(second))))
                return {first: error, second: _sum((both, 1), (error, 1))}
        return {}

    def _weight(self, row: int) -> int:
        return _power(2, self._geometry.n_rows - 1 - row)


def _bands(parity: Parity, read: Read, most_groups: int) -> Iterator[list[_Group]]:
    """Read the file once, a band of groups at a time."""
    geometry, width = parity.geometry, parity.geometry.n_groups
    for first, count in chunks(0, width, most_groups):
        sums = ParitySums(geometry.block_bytes, count, geometry.n_rows)
        rows = [(row * width + first, count) for row in range(geometry.n_rows)]
        for start, n_blocks in [(0, width * geometry.n_rows)] if count == width else rows:
            for piece in chunks(start, start + n_blocks, _BLOCKS_AT_ONCE):
                sums.add(_read_blocks(read, geometry, *piece))
        yield [_Group(parity, first + place, sums, place) for place in range(count)]


def _read_blocks(read: Read, geometry: Geometry, first: int, count: int) -> Bytes:
    places, size = list(geometry.places(first, count)), count * geometry.block_bytes
    if places and places[0][1] == size:
        return read(*places[0])
    return b"".join([bytes(read(*place)) for place in places]).ljust(size, b"\0")


def _differing(first: Bytes, second: Bytes) -> list[int]:
    pairs = zip(memoryview(first).cast("I"), memoryview(second).cast("I"), strict=True)
    return [row for row, (one, other) in enumerate(pairs) if one != other]


def _nth(parts: memoryview, number: int, size: int) -> memoryview:
    return parts[number * size : (number + 1) * size]


def _sum(*terms: tuple[Bytes, int]) -> memoryview:
    total = memoryview(bytearray(len(terms[0][0])))
    for block, factor in terms:
        add_multiple(total, block, factor)
    return total


def _inverse(element: int) -> int:
    return _power(element, _FIELD_ORDER - 1)


@cache
def _power(base: int, exponent: int) -> int:
    result = 1
    for bit in f"{exponent:b}":
        result = _product(result, result)
        if bit == "1":
            result = _product(result, base)
    return result


def _product(first: int, second: int) -> int:
    return int.from_bytes(_sum((first.to_bytes(2, "little"), second)), "little")
