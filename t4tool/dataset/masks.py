"""Checking RLE masks and finding their boxes. Import this module only if there are masks: it needs NumPy.

pycocotools trusts a mask's runs, so they are decoded and checked here first, many masks at a time.
"""

import binascii
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from t4tool.dataset.kinds import Row, shown

# pycocotools decodes a number in a C int, which holds six groups of five bits.
MAX_MASK_PIXELS = 1 << 28
_MAX_GROUPS = 6
_BATCH_BYTES = 1 << 16
_ZERO, _MORE, _SIGN, _BITS = 48, 0x20, 0x10, 0x1F
_DIGITS = bytes(range(_ZERO, _ZERO + 64))


class MaskReading(NamedTuple):
    fault: str | None = None  # continues a sentence about the mask: "has ..."
    pixels: Row | None = None  # the checked mask as pycocotools takes it; None if it has no pixels

    def box(self) -> list[float] | None:
        """Return xmin, ymin, xmax, ymax on pixel edges."""
        if self.pixels is None:
            return None
        from pycocotools import mask as coco  # type: ignore[import-untyped]

        x, y, width, height = coco.toBbox([self.pixels])[0].tolist()
        return [x, y, x + width, y + height]


def clean_counts(counts: str) -> str:
    return counts.removesuffix("'")  # older writers cut up the repr of a bytes object


def read_masks(masks: Iterable[Row]) -> Iterator[MaskReading]:
    """Yield a reading for each mask, an object whose `size` and `counts` may hold anything."""
    batch: list[Row | str] = []
    n_bytes = 0
    for mask in masks:
        batch.append(unwrapped := _unwrap(mask.get("size"), mask.get("counts")))
        n_bytes += len(unwrapped if isinstance(unwrapped, str) else unwrapped["counts"])
        if n_bytes >= _BATCH_BYTES:
            yield from _read_batch(batch)
            batch, n_bytes = [], 0
    yield from _read_batch(batch)


def _unwrap(size: Any, counts: Any) -> Row | str:
    """Return the mask as pycocotools takes it, or its fault."""
    height, width = size if type(size) is list and len(size) == 2 else (None, None)
    if type(height) is not int or type(width) is not int or height < 0 or width < 0:
        return f"has the size {shown(size)}, not [height, width]"
    if height * width > MAX_MASK_PIXELS:
        return f"has the size {shown(size)}, which is over the limit of {MAX_MASK_PIXELS:,} pixels"
    try:
        text = clean_counts(counts)
        string, n_digits = binascii.a2b_base64(text), len(text.rstrip("="))
        if n_digits != (4 * len(string) + 2) // 3:  # a2b_base64 passes over foreign characters
            raise ValueError
    except (AttributeError, ValueError):
        return f"has the counts {shown(counts)}, which are not base64"
    if not string or string.translate(None, _DIGITS) or (string[-1] - _ZERO) & _MORE:
        return f"has the counts {shown(counts)}, which hold no COCO run-length string"
    return {"size": size, "counts": string}


def _read_batch(batch: list[Row | str]) -> Iterator[MaskReading]:
    strings = [mask["counts"] for mask in batch if not isinstance(mask, str)]
    totals, areas = _count_pixels(strings) if strings else ([], [])
    counts = zip(totals, areas, strict=True)
    for mask in batch:
        if isinstance(mask, str):
            yield MaskReading(mask)
            continue
        (total, area), (height, width) = next(counts), mask["size"]
        if total == height * width:
            yield MaskReading(None, mask if area else None)
        else:
            found = "a run of impossible length" if total < 0 else f"runs of {total:,} pixels in all"
            yield MaskReading(f"has {found}, but its size is {height} by {width}")


def _count_pixels(strings: list[bytes]) -> tuple[list[int], list[int]]:
    """Return the sum of each string's runs, or -1 if one is out of range, and that of its foreground runs."""
    groups = np.frombuffer(b"".join(strings), np.uint8) - np.uint8(_ZERO)
    is_last = groups < _MORE
    # A number's last group is its highest, and signed. Most numbers have no other.
    numbers = ((groups[is_last] ^ _SIGN).view(np.int8) - _SIGN).astype(np.int64)
    lower = np.flatnonzero(~is_last)
    nearest = np.flatnonzero(is_last[lower + 1])
    places = lower[nearest]
    longer = places - nearest  # the numbers that the groups at `places` belong to
    for _ in range(1, _MAX_GROUPS):
        numbers[longer] = numbers[longer] << 5 | groups[places] & _BITS
        goes_on = ~is_last[places - 1]
        places, longer = places[goes_on] - 1, longer[goes_on]

    starts = np.cumsum([0, *map(len, strings[:-1])])
    firsts = starts - np.searchsorted(lower, starts)
    # A run is its number plus the run two places before, except for a mask's first three.
    is_absolute = np.zeros(len(numbers) + 2, bool)
    is_absolute[firsts] = is_absolute[firsts + 1] = is_absolute[firsts + 2] = True
    runs = np.empty_like(numbers)
    for parity in range(min(2, len(numbers))):
        steps, restarts = numbers[parity::2], np.flatnonzero(is_absolute[parity:-2:2])
        steps[restarts[1:]] -= np.add.reduceat(steps, restarts)[:-1]
        np.cumsum(steps, out=runs[parity::2])
    runs[longer] = -1
    is_sound = np.maximum.reduceat(runs.view(np.uint64), firsts) <= MAX_MASK_PIXELS
    totals = np.add.reduceat(runs, firsts)
    runs[::2] = 0
    at_odd_places = np.add.reduceat(runs, firsts)
    areas = np.where(firsts % 2, totals - at_odd_places, at_odd_places)
    return np.where(is_sound, totals, -1).tolist(), areas.tolist()
