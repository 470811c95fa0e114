"""Random dense blobs that are valid, though no encoder would make them.

The oracle reads a frame from streams that make up each field as it is asked for, and then write themselves
out. The models are so wild that one rounding done otherwise shows in the points, where it would take
millions of real ones.
"""

import random
import struct
import zlib
from contextlib import suppress

from tests.dense1_oracle import (
    MODEL,
    REPEAT,
    ROUNDING,
    SLOTS,
    STRAY,
    TIME,
    Bits,
    Malformed,
    bits_of,
    float_of,
    read_frame,
    read_table,
    span_of,
)

_SPANS = [span_of(token) for token in range(72)]


class _BitWriter:
    def __init__(self):
        self.value = self.count = 0

    def write(self, value, count):
        self.value, self.count = self.value | value << self.count, self.count + count

    def gamma(self, value):
        k = (value + 1).bit_length() - 1
        self.write(2**k - 1, k + 1)
        self.write(value + 1 - 2**k, k)

    def __bytes__(self):
        return self.value.to_bytes((self.count + 7) // 8, "little")


class _InventedStream:
    def __init__(self, chance, n_points):
        self.chance, self.n_points = chance, n_points
        self.plain, self.records, self.moves = _BitWriter(), [], [STRAY]
        self.n_knots = chance.choice([0, 2, 2, 3, 25])
        self.method, self.n_left = None, n_points

    def bits(self, count, purpose=MODEL):
        value = self.chance.getrandbits(count)
        if purpose == MODEL:
            n_lasers, method = self.chance.choice([1, 2, 9, 256]), self.chance.randrange(3)
            value = {32: self.n_points, 8: n_lasers - 1, 5: self.n_knots, 2: method}.get(count, value)
            self.method = method if count == 2 else None
        self.plain.write(value, count)
        return value

    def real(self):
        size = self.chance.choice([0, 1e-7, 1e-4, 1e-2, 1e-2, 1, 1, 1, 30])
        self.plain.write(bits := bits_of(size * self.chance.uniform(-0.3, 1)), 32)
        return float_of(bits)

    def number(self, purpose, lane, context, activity=None):
        value = self._choose(purpose, lane)
        token = max(token for token, (least, _) in enumerate(_SPANS) if least <= value)
        least, n = _SPANS[token]
        self.records.append((lane, context, token, (value - least) % 2**16, min(n, 16)))
        self.plain.write((value - least) >> 16, max(n - 16, 0))
        if activity:
            activity.note(least)
        return value

    def _choose(self, purpose, lane):
        if (purpose, lane) == (TIME, 1):
            move = self.chance.choice(self.moves)
            self.moves = range(17) if self.n_knots else [REPEAT, STRAY]
            return move
        if (self.method, lane) == (2, 0):
            run = min(self.chance.randrange(9), self.n_left)
            self.n_left -= run + 1
            return run
        is_long = self.chance.random() < (0.02 if purpose == ROUNDING else 0.1)
        return self.chance.getrandbits(self.chance.randint(0, 32 if is_long else 10))

    def _tables(self):
        tables = _BitWriter()
        for context in range(128):
            tokens, before = {record[2] for record in self.records if record[1] == context}, 0
            tables.gamma(n_tokens := max(tokens, default=-1) + 1)
            for token in range(n_tokens):
                code = self.chance.randint(1, self.chance.choice([5, 63])) if token in tokens else 0
                tables.gamma(2 * (code - before) if code >= before else 2 * (before - code) - 1)
                before = code
        return bytes(tables)

    def __bytes__(self):
        tables, states, words = Bits(self._tables()), [2**31] * 4, []
        shares = [{token: share for token, *share in set(read_table(tables))} for _ in range(128)]
        for lane, context, token, tail, t in reversed(self.records):
            state, (first, count) = states[lane], shares[context][token]
            if state >> (52 - t) >= count:
                state, word = divmod(state, 2**32)
                words.append(word)
            quotient, remainder = divmod(state << t | tail, count)
            states[lane] = quotient * SLOTS + first + remainder
        plain, rest = bytes(self.plain), tables.data + struct.pack(f"<4Q{len(words)}I", *states, *words[::-1])
        return struct.pack("<II", len(plain), len(rest)) + plain + rest


def invent(seed, n_sections, section_points, n_columns=5):
    """Return a blob, and the frame that the format says it holds."""
    chance, n_points, streams = random.Random(seed), n_sections * section_points, []

    def next_stream():
        streams.append(_InventedStream(chance, section_points))
        return streams[-1]

    while True:
        streams.clear()
        with suppress(Malformed):  # some coordinate came out as a NaN
            content = read_frame(next_stream, n_points, n_columns)
            header = struct.pack("<III", n_points, n_columns, zlib.crc32(content))
            return header + b"".join(map(bytes, streams)), content
