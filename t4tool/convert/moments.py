"""Sorting a scene's frames into moments, each of which becomes a sample: at most one frame of a channel.

Writers give the files of one moment the same number, so the numbers decide if they agree with the rest of the
tables. Otherwise the key frames of a 0.x sample stay together, and other frames join the nearest in time.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

SAME_MOMENT_US = 50_000  # half a scan

_USUAL_PERIOD_US, _LONGEST_PERIOD_US = 100_000, 1_000_000
_PERIODS_PER_MOMENT = 1.5  # a camera may fire at the very end of a scan, and late
_SLIP_PERIODS = 0.8  # more than any camera's jitter
_MOST_DIGITS = 30

Moment = list[int]  # positions of frames


class Frames(NamedTuple):
    """The columns of one scene's frames."""

    names: list[str]  # of the file, up to the first dot
    channels: list[str]
    times: list[int]
    is_valid: list[bool]
    key_of: list[str | None]  # the 0.x sample of which it is a key frame
    lidars: Collection[str]  # channels

    def leader(self, moment: Iterable[int]) -> int:
        """Return the frame that gives a moment its time: the earliest of a LiDAR, or else of any sensor."""
        scans = [i for i in moment if self.channels[i] in self.lidars] or list(moment)
        return scans[0] if len(scans) == 1 else min(scans, key=self.times.__getitem__)


class Grouping(NamedTuple):
    moments: list[Moment]
    homes: dict[str, int]  # for each 0.x sample with key frames, the position of its moment
    by_time: list[int]  # the frames that their file's number did not place


def group_frames(frames: Frames, sample_times: Mapping[str, int], with_boxes: Collection[str]) -> Grouping:
    """Group the frames. `sample_times` has the times of the 0.x samples, some of which are `with_boxes`."""
    grouping = _by_number(frames) or Grouping([], {}, list(range(len(frames.times))))
    if not grouping.by_time:
        return grouping
    moments = [{frames.channels[i]: i for i in moment} for moment in grouping.moments]
    homes, keys, others = grouping.homes, defaultdict[str, list[int]](list), list[int]()
    for i in grouping.by_time:
        (keys[sample] if (sample := frames.key_of[i]) else others).append(i)
    for sample, own in keys.items():
        own.sort(key=lambda i: (not frames.is_valid[i], abs(frames.times[i] - sample_times[sample])))
        # A lone image may still join others, since camera-only data has a 0.x sample for each image.
        if sample not in homes and (sample in with_boxes or len({frames.channels[i] for i in own}) > 1):
            homes[sample] = len(moments)
            moments.append({})
        for i in own:
            if sample not in homes or moments[homes[sample]].setdefault(frames.channels[i], i) != i:
                others.append(i)
    _place_by_time(frames, others, moments)
    place = {i: position for position, moment in enumerate(moments) for i in moment.values()}
    homes = {sample: place[own[0]] for sample, own in keys.items()} | homes
    return Grouping([list(moment.values()) for moment in moments], homes, grouping.by_time)


def _by_number(frames: Frames) -> Grouping | None:
    """Group the numbered frames, or return None if frames with one number are not of one moment."""
    by_name: dict[str, Moment] = defaultdict(list)
    for i, name in enumerate(frames.names):
        by_name[name].append(i)
    by_number: dict[int, Moment] = defaultdict(list)
    unnumbered: list[int] = []
    for name, named in by_name.items():
        is_number = name.isascii() and name.isdigit() and len(name) <= _MOST_DIGITS
        (by_number[int(name)] if is_number else unnumbered).extend(named)

    _, channels, times, _, key_of, lidars = frames
    counts = Counter(channels)
    main = max(counts, key=lambda channel: (channel in lidars, counts[channel]))
    moments, homes, starts, longest = [], dict[str, int](), [], 0
    for moment in by_number.values():
        if main in map(channels.__getitem__, moment):
            moments.append(moment)
        else:  # nothing confirms such a number, which may be a timestamp
            unnumbered += moment
    for position, moment in enumerate(moments):
        seen, first = set(), times[moment[0]]
        last = first
        for i in moment:
            seen.add(channels[i])
            if (time := times[i]) > last:
                last = time
            elif time < first:
                first = time
            if (sample := key_of[i]) and homes.setdefault(sample, position) != position:
                return None
        if len(seen) < len(moment):
            return None
        starts.append(first)
        longest = max(longest, last - first)
    period = _period(starts)
    slip = _SLIP_PERIODS * period
    if longest > _PERIODS_PER_MOMENT * period or (
        2 * longest > slip and _widest_drift(frames, moments, main) > slip
    ):
        return None
    return Grouping(moments, homes, sorted(unnumbered))


def _widest_drift(frames: Frames, moments: list[Moment], main: str) -> int:
    """Return by how much a channel's delay after `main` varies. It jumps by a period if a number slips."""
    channels, times, delays = frames.channels, frames.times, defaultdict(list)
    for moment in moments:
        for now in [times[i] for i in moment if channels[i] == main]:
            for i in moment:
                delays[channels[i]].append(times[i] - now)
    return max((max(own) - min(own) for own in delays.values()), default=0)


def _place_by_time(frames: Frames, unplaced: list[int], moments: list[dict[str, int]]) -> None:
    """Add each frame to the nearest moment that lacks its channel, or else to a new one."""
    clocks = [frames.times[frames.leader(moment.values())] for moment in moments]
    # The moments so far show how long after a scan each camera fires, which may be over half a period.
    delays, pending, counts = defaultdict(list), defaultdict(list), Counter(frames.channels)
    for clock, moment in zip(clocks, moments, strict=True):
        for channel, i in moment.items():
            delays[channel].append(frames.times[i] - clock)
    for i in sorted(unplaced):
        pending[frames.channels[i]].append(i)

    for channel in sorted(pending, key=lambda name: (name not in frames.lidars, -counts[name], name)):
        delay = _median(delays[channel] or [0])
        free = sorted((clocks[m], m) for m, moment in enumerate(moments) if channel not in moment)
        free_clocks, offers = [clock for clock, _ in free], []
        for i in pending[channel]:
            time = frames.times[i] - delay
            clock, m = free[nearest(free_clocks, time)] if free else (time, None)
            offers.append((abs(clock - time), i, m))
        for distance, i, m in sorted(offers):
            if m is None or distance > SAME_MOMENT_US or moments[m].setdefault(channel, i) != i:
                moments.append({channel: i})
                clocks.append(frames.times[i] - delay)


def nearest(sorted_times: list[int], time: int) -> int:
    """Return the position of the time that is nearest, or the earlier of two."""
    after = min(bisect_left(sorted_times, time), len(sorted_times) - 1)
    return min(max(after - 1, 0), after, key=lambda i: abs(sorted_times[i] - time))


def _period(times: list[int]) -> int:
    """Return the usual time from one frame to the next."""
    gaps = [later - earlier for earlier, later in pairwise(sorted(set(times)))]
    return min(_median(gaps or [_USUAL_PERIOD_US]), _LONGEST_PERIOD_US)


def _median(values: list[int]) -> int:
    return sorted(values)[(len(values) - 1) // 2]
