"""Estimating the size of the packs that a dry run would write, by encoding a sample of their frames.

The frames of the whole run are laid end to end, with like channels side by side, and that line is cut into
stretches of equal size. One frame from each stretch is encoded, and stands for all of it. So the work is
bounded however large the tree is, and each byte has the same chance to be sampled.
"""

import math
import sys
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from t4tool.dataset.channel import Channel
from t4tool.dataset.files import read_bytes
from t4tool.dataset.lookup import read_frame
from t4tool.dataset.width import fits
from t4tool.errors import DataError
from t4tool.pack.codecs import Encoding
from t4tool.pack.layout import MAX_FRAME_BYTES
from t4tool.workers import Workers

_MIN_SAMPLES, _SAMPLES_PER_CHANNEL, _MAX_SAMPLES = 12, 4, 1000
_MAX_SAMPLED_BYTES = 500_000_000
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_SLOW_LEVEL, _SLOW_LEVEL_SHARE = 13, 0.2  # from this level on, zstd is slower than the dense codec


class Forecast:
    """What a dry run knows of a pack that it would write. A run holds thousands, so this is compact."""

    def __init__(
        self,
        channel: Channel,
        encoding: Encoding,
        dtypes: tuple[str, ...],
        to_encode: Mapping[str, int],
        size_with: Callable[[int], int],
    ) -> None:
        """`to_encode` has the frames' sizes. `size_with` gives the pack's size from that of their blobs."""
        self.channel, self.encoding, self.dtypes, self._size_with = channel, encoding, dtypes, size_with
        self.names = [sys.intern(name) for name, size in to_encode.items() if size]
        self.ends = array("q", accumulate(filter(None, to_encode.values())))
        self.raw_bytes = self.ends[-1] if self.ends else 0
        self.blob_bytes = 0.0  # until `estimate` has run

    @property
    def packed_bytes(self) -> int:
        return self._size_with(round(self.blob_bytes))


class _Sample(NamedTuple):
    forecast: Forecast
    name: str


def estimate(forecasts: Sequence[Forecast], workers: Workers) -> int:
    """Complete each forecast, and return the number of frames that were encoded for that."""
    alike: dict[tuple[Encoding, int], list[Forecast]] = defaultdict(list)
    for forecast in forecasts:
        if forecast.raw_bytes:
            alike[forecast.encoding, len(forecast.dtypes)].append(forecast)
    all_bytes = sum(forecast.raw_bytes for forecast in forecasts)
    return sum(_estimate_alike(group, all_bytes, workers) for group in alike.values())


def _estimate_alike(forecasts: list[Forecast], all_bytes: int, workers: Workers) -> int:
    # Channels with frames of about one size are likely to have the same sensors.
    forecasts.sort(
        key=lambda each: (each.channel.folder.name, round(8 * math.log(each.raw_bytes / len(each.names))))
    )
    starts = [0, *accumulate(forecast.raw_bytes for forecast in forecasts)]
    n_stretches = _number_of_stretches(forecasts, starts[-1] / all_bytes)
    stretch_bytes = starts[-1] / n_stretches

    samples = []
    for number in range(n_stretches):
        # A fixed place in each stretch could fall in step with channels of one size.
        place = min(int((number + (0.5 + number * _GOLDEN_RATIO) % 1) * stretch_bytes), starts[-1] - 1)
        position = bisect_right(starts, place) - 1
        forecast = forecasts[position]
        samples.append(
            _Sample(forecast, forecast.names[bisect_right(forecast.ends, place - starts[position])])
        )
    distinct = list(dict.fromkeys(samples))
    shares = workers.map(_packed_share, distinct, lambda sample: sample.forecast.ends[0])
    known = {sample: share for sample, share in zip(distinct, shares, strict=True) if share}
    usual_share = sum(known.values()) / len(known) if known else 1.0

    for forecast, start in zip(forecasts, starts, strict=False):
        end = start + forecast.raw_bytes
        for number in range(int(start / stretch_bytes), min(math.ceil(end / stretch_bytes), n_stretches)):
            overlap = min(end, (number + 1) * stretch_bytes) - max(start, number * stretch_bytes)
            forecast.blob_bytes += overlap * known.get(samples[number], usual_share)
    return len(known)


def _number_of_stretches(forecasts: list[Forecast], share_of_run: float) -> int:
    n_frames = sum(len(forecast.names) for forecast in forecasts)
    if (forecasts[0].encoding.level or 0) >= _SLOW_LEVEL:
        share_of_run *= _SLOW_LEVEL_SHARE
    # Larger frames are more likely to be sampled, so this mean is weighted by size.
    raw_bytes = sum(forecast.raw_bytes for forecast in forecasts)
    frame_bytes = sum(forecast.raw_bytes**2 / len(forecast.names) for forecast in forecasts) / raw_bytes
    affordable = math.ceil(share_of_run * min(_MAX_SAMPLES, _MAX_SAMPLED_BYTES / frame_bytes))
    wanted = min(_MIN_SAMPLES + _SAMPLES_PER_CHANNEL * len(forecasts), affordable)
    # With so few frames, all are encoded, and finer stretches then give each its exact weight.
    return _MAX_SAMPLES if n_frames <= wanted else wanted


def _packed_share(sample: _Sample) -> float | None:
    """Return the size of a frame's blob divided by its own, or None if it has gone or changed since."""
    forecast = sample.forecast

    def from_file(path: Path) -> bytes:
        return read_bytes(path, MAX_FRAME_BYTES)

    try:
        rows = read_frame(
            forecast.channel.folder / sample.name, from_file, lambda pack, entry: bytes(pack.read(entry))
        )
        if rows and fits(len(rows), len(forecast.dtypes)):
            return len(forecast.encoding.encode(rows, forecast.dtypes).blob.data) / len(rows)
    except (FileNotFoundError, DataError):
        pass
    return None
