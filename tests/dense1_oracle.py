"""A slow, plain decoder of dense blobs, written from docs/dense-format-1.md and not from the C code.

It shows that the page is enough and that the core keeps to it. It also counts what the bits are spent on.
"""

import math
import struct
import zlib
from array import array
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from typing import NamedTuple

WRAP = 2**32
SLOTS = 2048
TURN = 36_000
TICK = 2 * 3.141592653589793 / TURN
BIAS = 1.5 * 2**52
ODD_STRIDE, REPEAT, RESTART, STRAY = 12, 13, 14, 15

PURPOSES = RANGE, TIME, JOLTS, ROUNDING, STRAYS, INTENSITY, OTHERS, ORDER, MODEL = (
    "range",
    "azimuth and time",
    "jolts",
    "rounding misses",
    "points off the model",
    "intensity",
    "other columns",
    "laser order",
    "model and tables",
)


class Malformed(Exception):
    pass


def require(condition, otherwise):
    if not condition:
        raise Malformed(otherwise)


def signed(n):
    return (n + 2**31) % WRAP - 2**31


def unfold(n):
    return (~(n >> 1) if n % 2 else n >> 1) % WRAP


def ordered(n):
    return n ^ 0x7FFFFFFF if n >> 31 else n


def capped(n, count):
    return min(n, count - 1)


def within(x, limit):
    y = x if x < limit else limit
    return y if y > -limit else -limit


def nearest(x):
    return x + BIAS - BIAS


def divide(a, b):
    """As IEEE 754 has it, where Python would raise."""
    return a / b if b else a * math.copysign(math.inf, b)


def float_of(bits):
    return struct.unpack("<f", struct.pack("<I", bits))[0]


def bits_of(x):
    return int.from_bytes(array("f", [x]).tobytes(), "little")


class Bits:
    def __init__(self, data):
        self.data, self.position = data, 0

    def read(self, count):
        start, self.position = self.position, self.position + count
        require(self.bytes_used <= len(self.data), "too few bits")
        return (int.from_bytes(self.data[start // 8 : self.bytes_used], "little") >> start % 8) % 2**count

    def gamma(self):
        k = 0
        while k < 8 and self.read(1):
            k += 1
        return 2**k + self.read(k) - 1

    @property
    def bytes_used(self):
        return (self.position + 7) // 8


def span_of(token):
    """Return the least number of a token, and how many bits tell its numbers apart."""
    n = token // 2 - 5
    return (token, 0) if token < 16 else ((2 + token % 2) << n, n)


def read_table(bits):
    """Return, for each slot, its token with that token's first slot and slot count."""
    n_tokens, code, codes = bits.gamma(), 0, []
    require(n_tokens <= 72, "too many tokens")
    for _ in range(n_tokens):
        code = (code + unfold(bits.gamma())) % WRAP
        require(code <= 63, "too high a code")
        codes.append(code)
    codes = codes or [0]
    weights = [c if c < 4 else (2 + c % 2) << (c // 2 - 1) for c in codes]
    spare = SLOTS - sum(weight > 0 for weight in weights)
    counts = [weight and 1 + weight * spare // sum(weights) for weight in weights]
    counts[codes.index(max(codes))] += SLOTS - sum(counts)
    slots = []
    for token, (first, count) in enumerate(zip(accumulate([0, *counts]), counts, strict=False)):
        slots += [(token, first, count)] * count
    return slots


@dataclass
class Activity:
    level: int = 0

    def note(self, least):
        self.level = (3 * self.level + 16 * least.bit_length()) // 4


class Stream:
    """Reads the stream at the start of `data`, and adds the cost of each field to `spent`."""

    def __init__(self, data, spent):
        require(len(data) >= 8, "no stream")
        n_plain, n_rest = struct.unpack_from("<II", data)
        end = 8 + n_plain + n_rest
        require(end <= len(data), "a stream that is cut short")
        self.spent, self.after = spent, data[end:]
        self.plain, tables = Bits(data[8 : 8 + n_plain]), Bits(data[8 + n_plain : end])
        self.tables = [read_table(tables) for _ in range(128)]
        self.words = Bits(tables.data[tables.bytes_used :])
        self.states = [self.words.read(64) for _ in range(4)]

    def bits(self, count, purpose=MODEL):
        self.spent[purpose] += count
        return self.plain.read(count)

    def real(self):
        return float_of(self.bits(32))

    def number(self, purpose, lane, context, activity=None):
        state = self.states[lane]
        token, first, count = self.tables[context][state % SLOTS]
        state = count * (state >> 11) + state % SLOTS - first
        least, n = span_of(token)
        t = min(n, 16)
        state, tail = divmod(state, 2**t)
        self.states[lane] = state << 32 | self.words.read(32) if state < 2**31 else state
        self.spent[purpose] += math.log2(SLOTS / count) + t
        if activity:
            activity.note(least)
        return least + tail + (self.bits(n - t, purpose) << 16)

    def finish(self):
        """Return what follows the stream."""
        require(self.states == [2**31] * 4, "a lane that does not end where it began")
        require(all(part.bytes_used == len(part.data) for part in (self.plain, self.words)), "unused bytes")
        return self.after


class Vector(NamedTuple):
    x: float
    y: float
    z: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other):
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __rmul__(self, factor):
        return Vector(factor * self.x, factor * self.y, factor * self.z)

    def dot(self, other):
        return self.x * other.x + self.y * other.y + self.z * other.z


@cache
def series(r):
    c = s = 1.0
    q = r * r
    for k in range(40, 0, -2):
        c, s = 1 - c * q / (k * (k - 1)), 1 - s * q / (k * (k + 1))
    return c, s * r


def angle(n):
    (c, s), (d, t) = series((n - n % 256) * TICK), series(n % 256 * TICK)
    return c * d - s * t, s * d + c * t


def turned(n, by):
    return signed(n + by) % TURN


def carry(v, unit):
    """Return the whole units in `v`, and what is left of it."""
    n = nearest(within(divide(v, unit), 2.0**30))
    return int(n), within(v - n * unit, unit)


def beyond(m, limit):
    return m - within(0.5 * m, limit)


def read_knot(stream):
    origin = Vector(stream.real(), stream.real(), stream.real())
    w, x, y, z = (stream.real() for _ in range(4))
    k = divide(2, w * w + (x * x + y * y + z * z))
    return (
        origin,
        Vector(1 - k * (y * y + z * z), k * (x * y + w * z), k * (x * z - w * y)),
        Vector(k * (x * y - w * z), 1 - k * (x * x + z * z), k * (y * z + w * x)),
        Vector(k * (x * z + w * y), k * (y * z - w * x), 1 - k * (x * x + y * y)),
    )


class Model:
    def __init__(self, stream, n_knots):
        require(2 <= n_knots <= 25, "a wrong number of knots")
        self.knot_bits = stream.bits(4)
        self.knots = [read_knot(stream) for _ in range(n_knots)]
        self.range_unit, self.jolt_radians, self.jolts_per_tick = stream.real(), stream.real(), stream.real()
        self.lever = Vector(stream.real(), stream.real(), 0.0)
        self.near_noise, self.far_noise = stream.real(), stream.real()
        self.floors = [2.0 ** -stream.bits(6) for _ in range(3)]
        self.strides = [unfold(stream.number(MODEL, 0, 24)) for _ in range(12)]

    def pose(self, t):
        i = capped(max(t, 0) >> self.knot_bits, len(self.knots) - 1)
        return [
            here + (t - (i << self.knot_bits)) * (2.0**-self.knot_bits * (there - here))
            for here, there in zip(self.knots[i], self.knots[i + 1], strict=True)
        ]


@dataclass
class Aim:
    time: int = 0
    azimuth: int = 0
    elevation: int = 0
    range: int = 0
    tilt: tuple = (0.0, 0.0)
    drift: Vector = Vector(0.0, 0.0, 0.0)  # noqa: RUF009 (a tuple)

    def locate(self, model, swing, misses):
        """Return the bits of x, y and z, and learn from them. `misses` has (miss, whole value) by rank."""
        origin, x_axis, y_axis, z_axis = model.pose(signed(self.time))
        (ca, sa), (ce, se), drift = angle(self.azimuth), self.tilt, self.drift
        level, side = ca * x_axis + sa * y_axis, ca * y_axis - sa * x_axis
        out, up = ce * level + se * z_axis, ce * z_axis - se * level
        d = signed(self.range) * model.range_unit
        h, arm = d * ce, d * out
        per_h, per_d = 1 / (h if h > 0.05 else 0.05), 1 / (d if d > 0.05 else 0.05)

        def turn(v):
            return (arm.x + model.lever.x) * v.y - (arm.y + model.lever.y) * v.x

        if model.jolt_radians != 0:
            drift = drift + swing * Vector(turn(out), turn(side) * per_h, turn(up) * per_d)
        guess = origin + arm + drift.x * out + (drift.y * h * side + drift.z * d * up)
        noise = model.near_noise + model.far_noise * d
        found, bits = [0.0] * 3, [0] * 3

        def settle(rank, axis, shift):
            miss, whole_value = misses[rank]
            if whole_value is None:
                (pattern,) = struct.unpack("<Q", struct.pack("<d", guess[axis]))
                (power,) = struct.unpack("<d", struct.pack("<Q", pattern & 0x7FF << 52))
                gap = max(2.0**-23 * power, model.floors[axis])
                bias = gap * BIAS
                found[axis] = guess[axis] + shift + bias - bias + signed(unfold(miss)) * gap
                require(not math.isnan(found[axis]), "a result whose bits depend on the CPU")
                bits[axis] = bits_of(found[axis])
            else:
                found[axis], bits[axis] = float_of(whole_value), whole_value

        p, q = (0, 1) if abs(side.x) > abs(side.y) else (1, 0)
        settle(0, p, 0.0)
        m, square = found[p] - guess[p], side[p] * side[p]
        aside = (m - within(m, 0.5 * noise)) * (side[p] / (square if square > 0.1 else 0.1))
        settle(1, q, aside * side[q])
        settle(2, 2, aside * side.z)

        e = Vector(*found) - guess
        self.drift = drift + Vector(
            beyond(e.dot(out), noise),
            beyond(e.dot(side), noise) * per_h,
            beyond(e.dot(up), 0.25 * noise) * per_d,
        )
        self.carry_drift(model)
        return bits

    def carry_drift(self, model):
        x, y, z = self.drift
        if not abs(x) < 2 * model.range_unit:
            n, x = carry(x, model.range_unit)
            self.range += n
        if not abs(y) < TICK:
            n, y = carry(y, TICK)
            self.azimuth = turned(self.azimuth, n)
        if not abs(z) < TICK:
            n, z = carry(z, TICK)
            self.elevation = turned(self.elevation, n)
            self.tilt = angle(self.elevation)
        self.drift = Vector(x, y, z)


def three_activities():
    return [Activity() for _ in range(3)]


@dataclass
class Laser:
    hop: int = 0
    moves: int = 0
    units: int = 0
    stray: list = field(default_factory=lambda: [0, 0, 0])
    ranging: Activity = field(default_factory=Activity)
    missing: list = field(default_factory=three_activities)
    straying: list = field(default_factory=three_activities)
    aim: Aim = field(default_factory=Aim)


class Point(NamedTuple):
    laser: int
    mood: int
    xyz: list


def read_points(stream, max_points):
    n_points, n_lasers, n_knots = stream.bits(32), stream.bits(8) + 1, stream.bits(5)
    require(1 <= n_points <= max_points, "a wrong number of points")
    model = Model(stream, n_knots) if n_knots else None
    lasers, move_after, current, points = [Laser() for _ in range(n_lasers)], [0] * 4096, 0, []
    for _ in range(n_points):
        if n_lasers > 1:
            laser = lasers[current]
            laser.hop = capped(stream.number(ORDER, 3, capped(laser.hop, 8)), n_lasers)
            current = (current + laser.hop) % n_lasers
        laser = lasers[current]
        move = capped(stream.number(TIME, 1, 8 + move_after[laser.moves]), 16)
        move_after[laser.moves] = move
        laser.moves = (laser.moves * 16 + move) % 4096
        if move == REPEAT:
            require(points, "a repeat of nothing")
            mood, xyz = 3, points[-1].xyz
        elif move == STRAY:
            mood, xyz = 2, read_stray(stream, lasers[0] if model else laser)
        else:
            require(model, "a ray without a model")
            mood, xyz = read_ray(stream, model, laser, move)
        points.append(Point(current, mood, xyz))
    return points


def read_stray(stream, laser):
    for axis, activity in enumerate(laser.straying):
        context = 96 + 8 * axis + capped(activity.level // 48, 8)
        step = unfold(stream.number(STRAYS, 1 + axis, context, activity))
        laser.stray[axis] = (laser.stray[axis] + step) % WRAP
    return [ordered(value) for value in laser.stray]


def read_ray(stream, model, laser, move):
    swing, leap = restart(stream, laser) if move == RESTART else follow(stream, model, laser, move)
    misses = []
    for rank, activity in enumerate(laser.missing):
        level = 10 + 2 * leap + (activity.level >= 32) if leap else capped(activity.level // 12, 12)
        miss = stream.number(ROUNDING, 1 + rank, 48 + 16 * rank + level, activity)
        misses.append((miss, stream.bits(32, ROUNDING) if miss >= 2**20 else None))
    mood = 2 if leap else int(laser.ranging.level > 72)
    return mood, laser.aim.locate(model, swing, misses)


def restart(stream, laser):
    ticks, azimuth, elevation = (stream.bits(16, TIME) for _ in range(3))
    laser.units = stream.number(RANGE, 0, 24)
    laser.aim = Aim(ticks, azimuth % TURN, elevation % TURN, laser.units, angle(elevation % TURN))
    return 0.0, 2


def follow(stream, model, laser, move):
    ticks = unfold(stream.number(TIME, 0, 24)) if move == ODD_STRIDE else model.strides[move]
    swing = 0.0
    if model.jolt_radians != 0:
        due = within(model.jolts_per_tick * signed(ticks), 2.0**30)
        whole = nearest(due)
        jolts = int(whole) + unfold(stream.number(JOLTS, 2, 25 + int(4.9 * (due - whole) + 2.5)))
        swing = (signed(jolts) - model.jolts_per_tick * signed(ticks)) * model.jolt_radians
    size = stream.number(RANGE, 0, 30 + capped(laser.ranging.level // 8, 18), laser.ranging)
    laser.units = (laser.units + unfold(size)) % WRAP
    laser.aim.time += ticks
    laser.aim.range += unfold(size)
    laser.aim.azimuth = turned(laser.aim.azimuth, ticks)
    return swing, (size > laser.units // 8) + (size > laser.units)


@dataclass
class Trend:
    """What a laser remembers of a column."""

    value: int = 0
    change: int = 0
    activity: Activity = field(default_factory=Activity)


def read_column(stream, points, purpose):
    is_whole, method = stream.bits(1), stream.bits(2)
    require(method <= 2, "an unknown method")
    trends = [Trend() for _ in range(256)]
    if method == 2:
        values = read_runs(stream, [trends[point.laser] for point in points], purpose)
    else:
        values = [
            read_value(stream, trends[point.laser], i % 2, point.mood, method, purpose)
            for i, point in enumerate(points)
        ]
    return [bits_of(signed(value)) if is_whole else ordered(value) for value in values]


def read_value(stream, trend, lane, mood, method, purpose):
    context = 16 * mood + capped((trend.activity.level + 7) // 8, 16)
    miss = unfold(stream.number(purpose, lane, context, trend.activity if mood != 3 else None))
    change = (miss + (trend.change if method == 1 and mood != 3 else 0)) % WRAP
    trend.value, trend.change = (trend.value + change) % WRAP, change or trend.change
    return trend.value


def read_runs(stream, trend_of_point, purpose):
    values = []
    while True:
        end = len(values) + stream.number(purpose, 0, 0)
        require(end <= len(trend_of_point), "too long a run")
        values += [trend.value for trend in trend_of_point[len(values) : end]]
        if end == len(trend_of_point):
            return values
        trend = trend_of_point[end]
        trend.value = (trend.value + unfold(stream.number(purpose, 1, 1))) % WRAP
        values.append(trend.value)


def read_frame(next_stream, n_points, n_columns):
    rows = []
    while len(rows) < n_points:
        points = read_points(next_stream(), n_points - len(rows))
        purposes = [INTENSITY] + [OTHERS] * (n_columns - 4)
        columns = [read_column(next_stream(), points, purpose) for purpose in purposes]
        rows += [(*point.xyz, *others) for point, *others in zip(points, *columns, strict=True)]
    return b"".join(struct.pack(f"<{n_columns}I", *row) for row in rows)


def decode(blob):
    """Return the frame's file, and the blob's bits by purpose."""
    require(len(blob) >= 12, "no header")
    n_points, n_columns, checksum = struct.unpack_from("<III", blob)
    require(1 <= n_points <= 2**23 and 4 <= n_columns <= 64, "an impossible shape")
    streams, spent = [], Counter(dict.fromkeys(PURPOSES, 0))

    def next_stream():
        streams.append(Stream(streams.pop().finish() if streams else memoryview(blob)[12:], spent))
        return streams[-1]

    content = read_frame(next_stream, n_points, n_columns)
    require(not streams[-1].finish(), "bytes after the last section")
    require(zlib.crc32(content) == checksum, "a wrong checksum")
    spent[MODEL] += 8 * len(blob) - spent.total()  # with the headers and the lanes' states
    return content, spent
