"""A decoder for dense format 2, written from docs/dense-format.md. It shares no code with t4tool."""

import struct
from collections import Counter, defaultdict
from itertools import accumulate
from types import SimpleNamespace

import numpy as np
import zstandard

F = np.float32
PI = 3.141592653589793
WORD = 0xFFFFFFFF
HEADER = struct.Struct("<4sIIII")

# What the bits are spent on.
PURPOSES = MOVES, NUDGES, RANGES, MISSES, FREE, INTENSITY, COLUMNS, MODEL = (
    "firing, and jolts",
    "azimuth within the firing",
    "range",
    "rounding, and what the model misses",
    "points without a model",
    "intensity",
    "other columns",
    "model, order and tables",
)


def require(condition):
    if not condition:
        raise ValueError("damaged blob")


def signed(n):
    return (n + 2**31) % 2**32 - 2**31


def unfold(n):
    return (n >> 1 ^ -(n & 1)) & WORD


def ordered(n):
    n &= WORD
    return n ^ 0x7FFFFFFF if n >> 31 else n


def bits_of(x):
    return int(F(x).view(np.uint32))


def float_of(n):
    return np.uint32(n & WORD).view(F)


def no_more(x, limit):
    return x if x < limit else limit


def within(x, limit):
    y = no_more(x, limit)
    return y if y > -limit else -limit


def nearest(x):
    return x + 1.5 * 2**52 - 1.5 * 2**52


def sums(values):
    return [total & WORD for total in accumulate(values)]


def checksum(content):
    """zstd ends a frame with the low half of the same hash."""
    return int.from_bytes(zstandard.ZstdCompressor(1, write_checksum=True).compress(content)[-4:], "little")


class Reader:
    """The names of the fields are for the inventor, which makes up their values."""

    def __init__(self, data):
        self.data, self.position, self.spent = data, 0, Counter()

    def bits(self, n, name=None):
        start, self.position = self.position, self.position + n
        require(self.position <= 8 * len(self.data))
        return int.from_bytes(self.data[start // 8 : start // 8 + 5], "little") >> start % 8 & (1 << n) - 1

    def golomb(self, k, name=None):
        least = 0
        while k < 32 and self.bits(1):
            least, k = least + 2**k, k + 1
        return least + self.bits(k) & WORD

    def count(self, least, most, name):
        value = least + self.golomb(0)
        require(value <= most)
        return value

    def real(self, name):
        value = np.float64(float_of(self.bits(32)))
        require(np.isfinite(value))
        return value

    def vector(self, name):
        return np.array([self.real(name) for _ in range(3)])

    def floor(self):
        exponent = self.bits(8, "floor")
        require(1 <= exponent <= 200)
        return exponent << 23

    def list(self, n, name):
        sparse, k = self.bits(1), self.bits(5)
        if not sparse:
            return [unfold(self.golomb(k)) for _ in range(n)]
        r, values = self.bits(5), []
        while len(values) < n:
            zeros = self.golomb(r)
            require(zeros <= n - len(values))
            values += [0] * zeros
            if len(values) < n:
                values.append(unfold(self.golomb(k) + 1 & WORD))
        return values

    def codes(self):
        """Those of one table."""
        codes = sums(unfold(self.golomb(1 if i else 4)) for i in range(self.count(0, 72, "tokens")))
        require(all(code <= 47 for code in codes))
        return codes

    def stream(self, n_contexts, lanes):
        return Stream(self, n_contexts, lanes)


def table_of(codes):
    """For each slot: its token, that token's first slot, and its number of slots."""
    weights = [c if c < 4 else (2 + c % 2) << (c // 2 - 1) for c in codes] or [0]
    spare = 1024 - sum(weight > 0 for weight in weights)
    counts = [weight and 1 + weight * spare // sum(weights) for weight in weights]
    counts[weights.index(max(weights))] += 1024 - sum(counts)
    table = []
    for token, count in enumerate(counts):
        table += [(token, len(table), count)] * count
    return table


class Stream:
    def __init__(self, reader, n_contexts, lanes):
        self.reader, self.tables = reader, [table_of([])]
        for _ in range(1, n_contexts):
            self.tables.append(self.tables[-1] if reader.bits(1, "shared") else table_of(reader.codes()))
        self.start(lanes)

    def start(self, lanes):
        self.reader.position += -self.reader.position % 8
        self.states = [self.reader.bits(32) for _ in range(lanes)]
        require(min(self.states) >= 2**16)

    def finish(self):
        require(set(self.states) == {2**16})

    def _set(self, lane, state):
        self.states[lane] = state if state >= 2**16 else state << 16 | self.reader.bits(16)

    def slot(self, lane, context):
        state = self.states[lane]
        _, first, count = entry = self.tables[context][state % 1024]
        self._set(lane, count * (state >> 10) + state % 1024 - first)
        return entry

    def plain(self, lane, k):
        state = self.states[lane]
        self._set(lane, state >> k)
        return state % 2**k

    def tokens(self, purpose, asked):
        """`asked` has a context and a shift for each lane that takes part."""
        found = {}
        for lane, (context, shift) in asked.items():
            t, _, count = self.slot(lane, context)
            found[lane] = (t, shift) if t < 16 else (2 + t % 2, t // 2 - 5 + shift)
            self.reader.spent[purpose] += 10 - np.log2(count) + found[lane][1]
        return found

    def rests(self, *steps):
        totals = {lane: sum(step[lane][1] for step in steps) for lane in steps[0]}
        numbers = [{} for _ in steps]
        if all(total <= 16 for total in totals.values()):
            for lane, total in totals.items():
                rest = self.plain(lane, total)
                for step, out in zip(steps, numbers, strict=True):
                    top, size = step[lane]
                    out[lane], rest = top << size | rest % 2**size, rest >> size
            return numbers
        for step, out in zip(steps, numbers, strict=True):
            sizes = {lane: min(size, 31) for lane, (_, size) in step.items()}
            for lane, size in sizes.items():
                out[lane] = (step[lane][0] << size | self.plain(lane, min(size, 16))) & WORD
            for lane, size in sizes.items():
                out[lane] |= self.plain(lane, max(size - 16, 0)) << 16
        return numbers

    def numbers(self, purpose, asked):
        return self.rests(self.tokens(purpose, asked))[0]


def levelled(first, count, level):
    v = min(max(level, 0), count + 50)
    shift = max(v - count + 2, 0) // 2
    return first + v - 2 * shift, shift


def rougher(r, miss):
    g = (bits_of(abs(F(signed(miss))) + F(1)) >> 15) - 127 * 256
    return r + (5 * (g - r) >> 4)


def place(x, floor):
    a = abs(x)
    p = bits_of(a + float_of(floor)) - floor if bits_of(a) < floor else bits_of(a) + 2**23 - floor
    return (~p if x < 0 else p) & WORD


def value_bits(p, floor):
    m = p ^ WORD if p >> 31 else p
    size = bits_of(float_of(m + floor) - float_of(floor)) if m < 2**23 else m + floor - 2**23
    return (size ^ p & 2**31) & WORD


def guess(x, spread, floor, first):
    a = no_more(abs(x), F(2**100))
    e = max(bits_of(a), floor) & 0x7F800000
    return place(-a if x < 0 else a, floor), levelled(first, 12, (bits_of(spread) - e >> 22) + 51)


def dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a, b):
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def angle(t):
    r = (t - nearest(t)) * (PI / 2)
    q, c, s = r * r, 1, 1
    for k in range(12, 0, -2):
        c = 1 - c * (q * (1 / (k * (k - 1))))
        s = 1 - s * (q * (1 / (k * (k + 1))))
    s = s * r
    hc, hs = 1 - 2 * s * s, 2 * s * c
    return 1 - 2 * hs * hs, 2 * hs * hc


class Sensor:
    def __init__(self, reader, n):
        steps = ["metre_step", "angle_step", "time_step"]
        for name in ["range_unit", "tick", *steps, "reach", "jolt", "jolt_rate", "w"]:
            setattr(self, name, reader.real(name))
        self.v, self.lever, self.acceleration = map(reader.vector, ["v", "lever", "acceleration"])
        self.has_nudges, self.time_per_tick = reader.bits(1), reader.bits(1)
        self._read_knots(reader)
        self._read_lasers(reader, n)
        self._read_firings(reader, n)

    def _read_knots(self, reader):
        gaps = list(map(signed, reader.list(reader.count(2, 512, "knots"), "knot times")))
        require(min(gaps[1:]) > 0)
        tracks = []
        for name, step in [("origin", self.metre_step)] * 3 + [("turn", 4 * self.angle_step)] * 3:
            first, last, slope, track = reader.real(name), np.float64(0), 0, []
            for i, value in enumerate(reader.list(len(gaps), "track")):
                span = gaps[i] if i else 1
                u = last + nearest(slope * span) + signed(value)
                last, slope = u, (u - last) / span if i else 0
                track.append(first + u * step)
            tracks.append(track)
        self.knots = [
            SimpleNamespace(time=time, origin=values[:3], turn=values[3:])
            for time, values in zip(accumulate(map(float, gaps)), np.array(tracks).T, strict=True)
        ]

    def _read_lasers(self, reader, n):
        self.sizes = sums(reader.list(reader.count(1, 512, "lasers"), "laser sizes"))
        require(min(self.sizes) > 0 and sum(self.sizes) == n)
        steps = [self.angle_step] * 2 + [self.time_step] + [self.metre_step] * 3
        fields = [[signed(v) * step for v in reader.list(len(self.sizes), "laser")] for step in steps]
        self.beams = []
        for elevation, azimuth, lag, *start in zip(*fields, strict=True):
            (ca, sa), (ce, se) = angle(azimuth), angle(elevation)
            out, side, up = np.array([[ce * ca, ce * sa, se], [-sa, ca, 0], [-se * ca, -se * sa, ce]])
            self.beams.append((start[0] * out + start[1] * side + start[2] * up, self.range_unit * out, lag))

    def _read_firings(self, reader, n):
        count, fields = reader.count(1, min(16384, 8 * n), "firings"), {}
        for name in ["time", "ticks", "jolts", "style", "fine_time", "fine_azimuth"]:
            usual = unfold(reader.golomb(0, name))
            values = [value + usual for value in reader.list(count, name)]
            fields[name] = values if name in ("style", "fine_time") else sums(values)
        self.firings, span = [], 0
        for values in zip(*fields.values(), strict=True):
            firing = SimpleNamespace(**dict(zip(fields, map(signed, values), strict=True)), head=None)
            firing.time = signed(firing.time + self.time_per_tick * firing.ticks)
            firing.style %= 4
            while span + 2 < len(self.knots) and firing.time >= self.knots[span + 1].time:
                span += 1
            firing.span = span
            self.firings.append(firing)
        jolts = [firing.jolts for firing in self.firings]
        before, after = [jolts[0], *jolts[:-1]], [*jolts[1:], jolts[-1]]
        self.near = [(a != b) + 2 * (c != b) for a, b, c in zip(before, jolts, after, strict=True)] + [0]

    def head(self, firing):
        a_knot, b_knot = self.knots[firing.span : firing.span + 2]
        t = firing.time + firing.fine_time * self.time_step
        since, until, p = t - a_knot.time, t - b_knot.time, 1 / (b_knot.time - a_knot.time)
        slope = p * (b_knot.origin - a_knot.origin)
        g = a_knot.turn + since * (p * (b_knot.turn - a_knot.turn))
        origin = a_knot.origin + since * slope + 0.5 * since * until * self.acceleration
        velocity = slope + 0.5 * (since + until) * self.acceleration
        a, (x, y, z) = self.w - dot(g, self.v), self.v + self.w * g + cross(g, self.v)
        k, centre = 2 / (a * a + (x * x + y * y + z * z)), None
        axes = np.array(
            [
                [1 - k * (y * y + z * z), k * (x * y + a * z), k * (x * z - a * y)],
                [k * (x * y - a * z), 1 - k * (x * x + z * z), k * (y * z + a * x)],
                [k * (x * z + a * y), k * (y * z - a * x), 1 - k * (x * x + y * y)],
            ]
        )
        if self.jolt != 0:
            j = 2 * PI * self.jolt
            s = (firing.jolts - self.jolt_rate * t) * j
            c, lever = 1 - 0.5 * s * s, dot(self.lever, axes)
            turned, *axes = (
                np.array([c * u[0] - s * u[1], s * u[0] + c * u[1], u[2]]) for u in (lever, *axes)
            )
            centre = origin - lever
            origin, velocity = (
                centre + turned,
                velocity + self.jolt_rate * j * np.array([lever[1], -lever[0], 0]),
            )
        c, s = angle(firing.ticks * self.tick + firing.fine_azimuth * self.angle_step)
        return origin, velocity, (c * axes[0] + s * axes[1], c * axes[1] + -s * axes[0], axes[2]), centre

    def predict(self, laser, lane):
        firing = self.firings[lane.firing]
        origin, velocity, axes, centre = firing.head = firing.head or self.head(firing)
        base, per_unit, delay = self.beams[laser]
        q = base + signed(lane.range) * per_unit
        if lane.nudge:
            s = signed(lane.nudge) * (2 * PI * self.tick)
            c = 1 - 0.5 * s * s
            q = c * q[0] - s * q[1], s * q[0] + c * q[1], q[2]
            delay = delay + signed(lane.nudge) * self.time_per_tick
        point = origin + delay * velocity + dot(q, axes)
        h = (point.view(np.uint64) >> np.uint64(29) << np.uint64(29)).view(np.float64)
        coarse, fine = h.astype(F), (point - h).astype(F)
        if lane.kind in (1, 2) and self.jolt != 0:
            r = F(2 * PI * self.jolt) * F(1 if lane.kind == 1 else -1)
            fine[0] = fine[0] - r * (coarse[1] - F(centre[1]))
            fine[1] = fine[1] + r * (coarse[0] - F(centre[0]))
        return coarse, fine


class Section:
    def __init__(self, reader, n_missing, n_columns):
        self.reader, self.n = reader, reader.count(1, min(2**19, n_missing), "points")
        self.lanes = reader.bits(6, "lanes") + 1
        self.rounds = -(-self.n // self.lanes)
        require(self.rounds <= 8192)
        self.floors = [reader.floor() for _ in range(3)]
        self.rows = [[0] * n_columns for _ in range(self.n)]
        self.moods, self.links, self.kinds = ([0] * self.n for _ in range(3))
        self.is_free, self.order = reader.bits(1, "is_free"), 0
        if self.is_free:
            self.lasers, self.n_lasers = [0] * self.n, 1
            self.free_points(reader.vector("centre").astype(F), F(reader.real("agility")))
        else:
            self.sensor, noise = Sensor(reader, self.n), reader.vector("noise")
            require(min(noise) > 0 and noise[0] + noise[1] + noise[2] < 4)
            self.lasers = [laser for laser, size in enumerate(self.sensor.sizes) for _ in range(size)]
            self.n_lasers = len(self.sensor.sizes)
            self.read_order()
            self.spun_points(noise.astype(F))
        for _ in range(reader.count(0, 16384, "patches")):
            cell = reader.bits(21, "cell")
            require(cell < 3 * self.n)
            self.rows[cell // 3][cell % 3] = reader.bits(32)
        for column in range(3, n_columns):
            self.other_column(column)
        if self.order:
            self.reorder()

    def each_round(self):
        """Yield the point of each live lane."""
        for number in range(self.rounds):
            yield dict(enumerate(range(number, self.n, self.rounds)))

    def spun_points(self, noise):
        stream = self.reader.stream(105, self.lanes)
        zeros = ["firing", "past", "was_unusual", "jumped", "last_jolt", "units", "other", "slope", "strayed"]
        lanes = [
            SimpleNamespace(
                **dict.fromkeys(zeros, 0),
                roughness=512,
                usual=defaultdict(F),
                spread=noise.copy(),
                drift=np.zeros(3, F),
                places=[0] * 3,
                strays=[0] * 3,
            )
            for _ in range(self.lanes)
        ]
        for points in self.each_round():
            live = dict(zip(points, lanes, strict=False))
            self.moves(stream, live)
            self.nudges(stream, live)
            self.ranges(stream, live)
            self.coordinates(stream, live, points, noise)
            for i, lane in live.items():
                self.rows[points[i]][:3] = map(value_bits, lane.places, self.floors)
                self.moods[points[i]], self.links[points[i]], self.kinds[points[i]] = (
                    lane.mood,
                    lane.firing,
                    lane.kind,
                )
        stream.finish()

    def moves(self, stream, live):
        asked, count = {}, len(self.sensor.firings)
        for i, lane in live.items():
            near = self.sensor.jolt != 0 and self.sensor.near[lane.firing + 1]
            usual = 1 + 4 * lane.past + 2 * lane.was_unusual + lane.jumped
            asked[i] = 14 + 3 * near + lane.last_jolt if near else usual, 0
        moves = stream.numbers(MOVES, asked)
        rare = stream.numbers(MOVES, {i: (26, 3) for i, move in moves.items() if move == 11})
        for i, lane in live.items():
            move = min(moves[i], 2**20)
            if move == 11:
                lane.step, lane.kind = divmod(rare[i], 8)
            else:
                lane.step, lane.kind = (
                    (1, move) if move < 8 else (0, 3 * (move - 8)) if move < 11 else (move - 10, 0)
                )
            lane.firing = (lane.firing + min(lane.step, count)) % count
            lane.was_unusual = lane.past != 0
            lane.past = 2 if lane.step == 0 else 3 if lane.kind > 3 else int(lane.step > 1)
            if lane.kind in (1, 2):
                lane.last_jolt = lane.kind

    def nudges(self, stream, live):
        asked = {}
        for i, lane in live.items():
            lane.nudge, lane.style = 0, self.sensor.firings[lane.firing].style
            if self.sensor.has_nudges and lane.kind < 4 and lane.style:
                lane.due = np.rint(within(lane.usual[lane.style], F(2**21)))
                asked[i] = 25 + 2 * lane.style + int(abs(lane.usual[lane.style] - lane.due) > 0.1875), 0
        for i, number in stream.numbers(NUDGES, asked).items():
            lane = live[i]
            u = lane.usual[lane.style]
            lane.nudge = int(lane.due) + (-1 if u - lane.due > 0 else 1) * unfold(number) & WORD
            lane.usual[lane.style] = u + F(0.125) * (F(signed(lane.nudge)) - u) + F(2**-20)

    def ranges(self, stream, live):
        asked, expected = {}, {}
        for i, lane in live.items():
            lane.jumped, lane.range, lane.mood, level = 0, 0, 2 + (lane.kind == 6), lane.roughness >> 7
            if lane.kind == 3:
                expected[i], asked[i] = lane.other, (61 + min(level // 2, 5), 0)
            elif lane.kind < 3 and lane.step in (1, 2):
                expected[i], asked[i] = lane.units + (signed(lane.slope) >> 3), levelled(33, 16, level)
            elif lane.kind < 3:
                expected[i], asked[i] = lane.units, (49 + 6 * (lane.step == 0) + min(level // 2, 5), 0)
        for i, m in stream.numbers(RANGES, asked).items():
            lane = live[i]
            change = expected[i] + unfold(m) - lane.units
            lane.jumped = max(signed(change), signed(-change)) > (lane.units >> 4) + 4
            if lane.jumped:
                lane.other, lane.slope = lane.units, 0
            elif lane.step in (1, 2):
                lane.slope = lane.slope + change - (signed(lane.slope) >> 3) & WORD
            lane.range = lane.units = lane.units + change & WORD
            lane.roughness = rougher(lane.roughness, unfold(m))
            lane.mood = 2 if lane.jumped else int(m >= 16)

    def coordinates(self, stream, live, points, noise):
        sensor, asked = self.sensor, [{}, {}, {}]
        for i, lane in live.items():
            if lane.kind < 5:
                lane.coarse, fine = sensor.predict(self.lasers[points[i]], lane)
                scale = no_more(F(signed(lane.range)) * F(sensor.range_unit) + F(sensor.reach), F(2**20))
                lane.scale = max(scale, F(2**-10))
                lane.fine = fine + lane.drift * lane.scale
                total, spread = lane.coarse + lane.fine, lane.spread * lane.scale
                lane.flips = total - lane.coarse < lane.fine
                for axis, floor in enumerate(self.floors):
                    lane.places[axis], asked[axis][i] = guess(
                        total[axis], spread[axis], floor, 67 + 12 * axis
                    )
            elif lane.kind == 7:
                lane.places, lane.flips = list(lane.strays), [False] * 3
                for step in asked:
                    step[i] = 103 + lane.strayed, 0
        for axis, numbers in enumerate(stream.rests(*[stream.tokens(MISSES, step) for step in asked])):
            for i, number in numbers.items():
                lane = live[i]
                lane.places[axis] = (
                    lane.places[axis] + (-1 if lane.flips[axis] else 1) * unfold(number) & WORD
                )
                if lane.kind == 7:
                    continue
                found, spread = float_of(value_bits(lane.places[axis], self.floors[axis])), lane.spread[axis]
                error = (found - lane.coarse[axis] - lane.fine[axis]) * (F(1) / lane.scale)
                error = within(error, no_more(spread * F(16), F(1)))
                lane.drift[axis] += error - F(0.75) * within(error, noise[axis])
                lane.spread[axis] = spread + F(0.125) * (abs(error) + F(2**-40) - spread)
        for lane in live.values():
            if lane.kind == 7:
                lane.strayed, lane.strays = lane.places != lane.strays, list(lane.places)

    def read_order(self):
        self.order, self.runs, last = self.reader.count(0, 2, "order"), [], 0
        if self.order:
            count = self.reader.count(1, self.n, "runs")
            for span, jump in zip(
                self.reader.list(count, "spans"), self.reader.list(count, "jumps"), strict=True
            ):
                first = last + jump & WORD
                last = first + span & WORD
                require(first < self.n and last < self.n)
                self.runs.append(range(first, last + 1) if first <= last else range(first, last - 1, -1))
            require(sum(map(len, self.runs)) == self.n)

    def reorder(self):
        def key(p):
            is_echo = p > 0 and self.lasers[p - 1] == self.lasers[p] and self.links[p - 1] == self.links[p]
            return self.links[p], self.order == 2 and is_echo

        in_order, rows, home = sorted(range(self.n), key=key), [], None
        for point in (in_order[i] for run in self.runs for i in run):
            row = self.rows[point]
            home = row if self.kinds[point] == 4 else home
            rows.append(home[:3] + row[3:] if self.kinds[point] == 5 and home else row)
        self.rows = rows

    def free_points(self, centre, agility):
        stream, zeros = self.reader.stream(40, self.lanes), np.zeros(3, F)
        blank = SimpleNamespace(way=zeros, turning=zeros, misses=zeros, distance=F(0))
        lanes = [
            SimpleNamespace(code=0, back=0, places=[0] * 3, memories=[blank] * 255) for _ in range(self.lanes)
        ]
        for points in self.each_round():
            new = {}
            for i, code in stream.numbers(FREE, {i: (1 + min(lanes[i].code, 2), 0) for i in points}).items():
                lane = lanes[i]
                lane.code, lane.back = code, min(code - 2, 254) if code >= 2 else lane.back
                self.links[points[i]], self.moods[points[i]] = 1 if code == 1 else lane.back + 1, 3
                lane.memories.append(memory := lane.memories[-self.links[points[i]]])
                if code != 1:
                    new[i], lane.ahead, lane.d, lane.off = (
                        lane,
                        memory.way + memory.turning,
                        memory.distance,
                        [],
                    )
                    x, y, z = abs(lane.ahead)
                    lane.first = 2 if z > x and z > y else int(y > x)
            for rank in range(3):
                self.free_rank(stream, new, centre, rank)
            for i, point in points.items():
                self.rows[point][:3] = map(value_bits, lanes[i].places, self.floors)
                if i in new:
                    self.moods[point] = remember(
                        lanes[i], np.array(self.rows[point][:3], "u4").view(F) - centre, agility
                    )
        stream.finish()

    def free_rank(self, stream, new, centre, rank):
        asked = {}
        for i, lane in new.items():
            axis, misses = (lane.first + rank) % 3, lane.memories[-1].misses
            lane.sum = centre[axis] + lane.ahead[axis] * lane.d
            spread = misses[rank] * abs(lane.d) if rank else misses[0]
            lane.places[axis], asked[i] = guess(lane.sum, spread, self.floors[axis], 4 + 12 * rank)
        for i, number in stream.numbers(FREE, asked).items():
            lane = new[i]
            axis = (lane.first + rank) % 3
            lane.places[axis] = lane.places[axis] + unfold(number) & WORD
            found = float_of(value_bits(lane.places[axis], self.floors[axis]))
            lane.off.append(abs(found - lane.sum))
            if rank == 0 and abs(lane.ahead[axis]) > 0.25:
                lane.d = within((found - centre[axis]) / lane.ahead[axis], F(2**40))

    def other_column(self, column):
        reader = self.reader
        method = reader.count(0, 2 if self.is_free else 3, "method")
        palette = read_palette(reader, reader.count(int(method == 0), 4096, "palette"))
        floor = 2**23 if palette else reader.floor()
        of_laser = sums(reader.list(self.n_lasers, "of laser")) if method in (0, 3) else []
        of_firing = sums(sums(reader.list(len(self.sensor.firings), "of firing"))) if method == 3 else []
        if method == 0:
            numbers = [of_laser[laser] for laser in self.lasers]
        else:
            numbers = self.column_numbers(
                method, floor, of_laser, of_firing, INTENSITY if column == 3 else COLUMNS
            )
        for row, v in zip(self.rows, numbers, strict=True):
            row[column] = palette[min(v, len(palette) - 1)] if palette else value_bits(v, floor)

    def column_numbers(self, method, floor, of_laser, of_firing, purpose):
        stream, left = self.reader.stream(38, self.lanes), [None] * self.n
        for points in self.each_round():
            asked = {}
            for i, p in points.items():
                back = self.links[p] if self.is_free else 1
                left[p] = left[p - back] if back <= p % self.rounds else (0, 0, 0)
                asked[i] = (
                    (37, 0) if self.moods[p] == 3 else levelled(1 + 12 * self.moods[p], 12, left[p][2] >> 7)
                )
            for i, number in stream.numbers(purpose, asked).items():
                p = points[i]
                (last, change, roughness), is_new = left[p], self.moods[p] != 3
                expected = last + (change if method == 2 and is_new else 0)
                if method == 3:
                    expected = place(F(signed(of_firing[self.links[p]] + of_laser[self.lasers[p]])), floor)
                v = expected + unfold(number) & WORD
                left[p] = v, v - last or change, rougher(roughness, unfold(number)) if is_new else roughness
        stream.finish()
        return [v for v, _, _ in left]


def blend(m, x):
    b = bits_of(no_more(x + F(2**-40), F(2**40)))
    return float_of(bits_of(m) + (b - bits_of(m) >> 2) if m != 0 else b)


def remember(lane, arm, agility):
    """Replace the memory that a free point has recalled with its own, and return its mood."""
    old, off = lane.memories[-1], lane.off
    arm = np.array([within(part, F(2**40)) for part in arm])
    distance = np.sqrt(F(2**-40) + arm[0] * arm[0] + arm[1] * arm[1] + arm[2] * arm[2])
    swerve = arm / distance - lane.ahead
    misses = list(map(blend, old.misses, [off[0], off[1] / distance, off[2] / distance]))
    is_steady = abs(swerve[0]) + abs(swerve[1]) + abs(swerve[2]) < (misses[1] + misses[2]) * F(16)
    turning = np.array(
        [within(part, F(1)) for part in old.turning + (agility if is_steady else F(0)) * swerve]
    )
    lane.memories[-1] = SimpleNamespace(way=arm / distance, turning=turning, misses=misses, distance=distance)
    return 2 if off[0] > distance * F(2**-5) else int(off[0] > 2**-5)


def read_palette(reader, size):
    palette = []
    if size:
        step = reader.real("palette step")
        for gap, miss in zip(reader.list(size, "gaps"), reader.list(size, "palette misses"), strict=True):
            last = np.float64(float_of(palette[-1] if palette else 0))
            palette.append(ordered(ordered(bits_of(within(last + signed(gap + 1) * step, 2.0**100))) + miss))
    return palette


def read_sections(reader, n_points, n_columns):
    rows = []
    with np.errstate(all="ignore"):
        while len(rows) < n_points:
            rows += Section(reader, n_points - len(rows), n_columns).rows
    return np.array(rows, "<u4").tobytes()


def decode(blob):
    """Return the frame's file, and the bits that each of `PURPOSES` takes."""
    magic, stated_checksum, size, n_points, n_columns = HEADER.unpack_from(blob)
    require(magic == b"T4D2" and size == len(blob) and 1 <= n_points <= 2**23 and 4 <= n_columns <= 64)
    reader = Reader(blob[HEADER.size :])
    content = read_sections(reader, n_points, n_columns)
    require((reader.position + 7) // 8 == len(reader.data) and checksum(content) == stated_checksum)
    reader.spent[MODEL] = 8 * len(blob) - reader.spent.total()
    return content, reader.spent
