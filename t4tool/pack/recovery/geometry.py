"""Where a pack's parity lies, and which bytes each part of it covers. This is frozen with the format."""

from collections.abc import Iterator

from t4tool.pack.formats import TRAILER
from t4tool.pack.recovery.records import FRAMING_BYTES

PACKET_HEADER_BYTES = 26
BLOCK_CHECKSUM_BYTES = 4

_SECTOR_BYTES = 4096
_MIN_BLOCK_BYTES, _BLOCK_STEP = 512, 64
_MIN_GROUPS_OF_SECTORS = 16  # with fewer, rounding their number down would lose too much of the parity


class Geometry:
    """The parity covers the *body*, up to the end of the summary and padded to whole blocks, and then the
    *tail*, which is the index and the trailer. In the file, its packets lie between the two.

    Blocks are dealt out to the groups in turn, so that a long run of damage is spread over all of them.
    """

    def __init__(self, summary_end: int, index_bytes: int, hundredths: int) -> None:
        self.numbers = summary_end, index_bytes, hundredths
        self.summary_end, self.tail_bytes = summary_end, index_bytes + TRAILER.size
        row_bytes = _divide_up((summary_end + self.tail_bytes) * hundredths, 2 * 100 * 100)
        self.n_groups = max(1, row_bytes // _SECTOR_BYTES)
        self.block_bytes = _SECTOR_BYTES
        if self.n_groups < _MIN_GROUPS_OF_SECTORS:
            steps = _divide_up(row_bytes, self.n_groups * _BLOCK_STEP)
            self.block_bytes = max(_MIN_BLOCK_BYTES, steps * _BLOCK_STEP)
        self._n_body_blocks = _divide_up(summary_end, self.block_bytes)
        self.body_bytes = self._n_body_blocks * self.block_bytes if hundredths else summary_end
        self.n_rows = _divide_up(self.body_bytes + self.tail_bytes, self.n_groups * self.block_bytes)
        self.checksums_bytes = BLOCK_CHECKSUM_BYTES * self.n_rows
        self.packet_bytes = FRAMING_BYTES + PACKET_HEADER_BYTES + self.checksums_bytes + self.block_bytes
        self.n_packets = 2 * self.n_groups if hundredths else 0
        self.index_offset = self.packet_offset(self.n_packets)
        self.file_bytes = self.index_offset + self.tail_bytes

    def packet_offset(self, number: int) -> int:
        return self.body_bytes + number * self.packet_bytes

    def packets_of(self, group: int) -> tuple[int, int]:
        """Return the numbers of a group's P and Q packets. They go on with the turns of the body's blocks."""
        first = (group - self._n_body_blocks) % self.n_groups
        return first, first + self.n_groups

    def places(self, first_block: int, n_blocks: int = 1) -> Iterator[tuple[int, int]]:
        """Yield the offsets and sizes in the file of consecutive blocks. What these leave out is zeros."""
        start = first_block * self.block_bytes
        end = min(start + n_blocks * self.block_bytes, self.body_bytes + self.tail_bytes)
        if start < self.body_bytes:
            yield start, min(end, self.body_bytes) - start
        if (start := max(start, self.body_bytes)) < end:
            yield start - self.body_bytes + self.index_offset, end - start


def hundredths_of(percent: float) -> int:
    return round(percent * 100)


def _divide_up(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
