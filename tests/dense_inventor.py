"""Blobs of dense format 2 with random models and numbers, for the paths that the encoder does not take.

The oracle reads from an `Inventor`, which makes up each field that it is asked for and writes it down.
"""

import random
from itertools import pairwise

import numpy as np

from tests import dense_oracle as oracle
from tests.dense_oracle import WORD, signed

USUAL_REALS = {
    "range_unit": 4e-3,
    "tick": 1 / 36000,
    "metre_step": 1e-6,
    "angle_step": 1e-7,
    "time_step": 1e-3,
    "jolt": 2e-5,
    "jolt_rate": 1e-2,
    "acceleration": 1e-9,
    "turn": 1e-2,
}
MOST = {"knots": 5, "firings": 40, "patches": 3, "palette": 9}


def fold(value):
    return (signed(value) << 1 ^ signed(value) >> 31) & WORD


class Inventor(oracle.Reader):
    def __init__(self, seed, section_points):
        super().__init__(b"")
        self.random, self.written, self.section_points = random.Random(seed), 0, section_points
        self.is_wild = seed % 4 == 3  # then reals and lists may have any size
        self.planned = {}

    def put(self, value, n):
        self.written |= value << self.position
        self.position += n
        return value

    def put_golomb(self, value, k):
        rest = value
        while k < 32 and self.put(int(rest >> k > 0), 1):
            rest, k = rest - 2**k, k + 1
        self.put(rest, k)
        return value

    def bits(self, n, name=None):
        choose = self.random
        if name == "floor":
            return self.put(choose.choice([1, 100, 120, 127, 150, 200 if self.is_wild else 110]), n)
        if name == "lanes":
            return self.put(choose.choice([0, 2, 16, 37, 63]), n)
        if name == "shared":
            return self.put(choose.random() < 0.5, n)
        if name == "is_free":
            return self.put(choose.random() < 0.3, n)
        return self.put(choose.randrange(3 * self.n if name == "cell" else 2**n), n)

    def golomb(self, k, name=None):
        return self.put_golomb(fold(self.random.randrange(-1, 60) if name in ("time", "ticks") else 0), k)

    def count(self, least, most, name):
        value = self.random.randint(least, min(most, MOST.get(name, most)))
        if name == "points":
            value = self.n = min(most, self.section_points)
        elif name == "palette" and not least and self.random.random() < 0.4:
            value = 0
        elif name in ("lasers", "runs"):
            value = self.plan(name)
        self.put_golomb(value - least, 0)
        return value

    def plan(self, name):
        """Cut the points into lasers or runs, and return how many."""
        cuts = sorted(self.random.sample(range(1, self.n), min(self.n - 1, self.random.randrange(7))))
        pieces = list(pairwise([0, *cuts, self.n]))
        if name == "lasers":
            self.planned["laser sizes"] = np.diff([0] + [end - begin for begin, end in pieces]).tolist()
        else:
            self.random.shuffle(pieces)
            ends = [place for begin, end in pieces for place in self.random.sample([begin, end - 1], 2)]
            steps = np.diff([0, *ends]).tolist()
            self.planned["jumps"], self.planned["spans"] = steps[::2], steps[1::2]
        return len(pieces)

    def real(self, name):
        value = self.random.uniform(-1, 1) * USUAL_REALS.get(name, 2)
        if name == "noise":
            value = 10 ** self.random.uniform(-9, 0)
        elif name == "jolt" and self.random.random() < 0.3:
            value = 0
        elif self.is_wild and self.random.random() < 0.15:
            value = self.random.uniform(-1, 1) * 10 ** self.random.uniform(-44, 38)
        return np.float64(oracle.float_of(self.put(oracle.bits_of(value), 32)))

    def list(self, n, name):
        choose = self.random
        size = (
            2**31
            if self.is_wild and choose.random() < 0.3
            else 10**6
            if name == "laser"
            else choose.choice([1, 3, 99])
        )
        values = [choose.randrange(-size, size) * (choose.random() < 0.6) for _ in range(n)]
        if name == "knot times":
            values = [choose.randrange(1, 500) for _ in range(n)]
        values = [value & WORD for value in self.planned.pop(name, values)]
        sparse, k = self.bits(1), self.put(choose.choice([0, 1, 5, 31]), 5)
        r, zeros = self.put(choose.randrange(3), 5) if sparse else 0, 0
        for value in values:
            if sparse and not value:
                zeros += 1
                continue
            if sparse:
                self.put_golomb(zeros, r)
            self.put_golomb(fold(value) - sparse, k)
            zeros = 0
        if zeros:
            self.put_golomb(zeros, r)
        return values

    def codes(self):
        n_tokens = self.random.choice([0, 1, 8, 14, 14, 20, 20, 30, 72 if self.is_wild else 40])
        codes = [self.random.choice([0, 12, 14, 15, 47 - token // 2]) for token in range(n_tokens)]
        self.put_golomb(n_tokens, 0)
        for token, (before, code) in enumerate(pairwise([0, *codes])):
            self.put_golomb(fold(code - before), 1 if token else 4)
        return codes

    def stream(self, n_contexts, lanes):
        return InventedStream(self, n_contexts, lanes)


class InventedStream(oracle.Stream):
    """Each step is kept as its lane and its share of `2^n_bits` slots, and encoded at the end."""

    def start(self, lanes):
        self.steps, self.states = [], [2**16] * lanes

    def slot(self, lane, context):
        _, first, count = entry = self.reader.random.choice(self.tables[context])
        self.steps.append((lane, first, count, 10))
        return entry

    def plain(self, lane, k):
        self.steps.append((lane, value := self.reader.random.randrange(2**k), 1, k))
        return value

    def finish(self):
        words = []
        for lane, first, count, n_bits in reversed(self.steps):
            state = self.states[lane]
            if state >> 32 - n_bits >= count:
                words.append(state & 0xFFFF)
                state >>= 16
            self.states[lane] = (state // count << n_bits) + state % count + first
        self.reader.position += -self.reader.position % 8
        data = np.array(self.states, "<u4").tobytes() + np.array(words[::-1], "<u2").tobytes()
        self.reader.put(int.from_bytes(data, "little"), 8 * len(data))


def invent(seed, n_sections, section_points, n_columns):
    """Return a blob, and the frame's file that the oracle reads from it."""
    inventor, n_points = Inventor(seed, section_points), n_sections * section_points
    content = oracle.read_sections(inventor, n_points, n_columns)
    data = inventor.written.to_bytes((inventor.position + 7) // 8, "little")
    size = oracle.HEADER.size + len(data)
    return oracle.HEADER.pack(b"T4D2", oracle.checksum(content), size, n_points, n_columns) + data, content
