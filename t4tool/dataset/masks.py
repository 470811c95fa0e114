"""Checking RLE masks and finding their boxes. Import this module only if there are masks: it needs NumPy.

pycocotools trusts a mask's runs, so they are decoded and checked here first, many masks at a time.
"""

import binascii
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco  # type: ignore[import-untyped]

from t4tool.dataset.kinds import Row, are, shown

# pycocotools decodes a number in a C int, which holds six groups of five bits.
MAX_MASK_PIXELS = 1 << 28
_MAX_GROUPS = 6
_BATCH_BYTES = 1 << 16
_ZERO, _MORE, _SIGN, _BITS = 48, 0x20, 0x10, 0x1F
_DIGITS = bytes(range(_ZERO, _ZERO + 64))
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


class MaskReading(NamedTuple):
    fault: str | None = None  # continues a sentence about the mask: "has ..."
    box: list[float] | None = None  # xmin, ymin, xmax, ymax on pixel edges; None if it has no pixels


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
    if type(size) is not list or len(size) != 2 or not are(size, int) or min(size) < 0:
        return f"has the size {shown(size)}, not [height, width]"
    if size[0] * size[1] > MAX_MASK_PIXELS:
        return f"has the size {shown(size)}, which is over the limit of {MAX_MASK_PIXELS:,} pixels"
    try:
        text = clean_counts(counts).encode()
        if text.rstrip(b"=").translate(None, _BASE64):  # a2b_base64 would pass over such characters
            raise ValueError
        string = binascii.a2b_base64(text)
    except (AttributeError, ValueError):
        return f"has the counts {shown(counts)}, which are not base64"
    if not string or string.translate(None, _DIGITS) or (string[-1] - _ZERO) & _MORE:
        return f"has the counts {shown(counts)}, which hold no COCO run-length string"
    return {"size": size, "counts": string}


def _read_batch(batch: list[Row | str]) -> list[MaskReading]:
    readings = [MaskReading(mask if isinstance(mask, str) else None) for mask in batch]
    masks = {i: mask for i, mask in enumerate(batch) if not isinstance(mask, str)}
    if not masks:
        return readings
    totals, areas = _count_pixels([mask["counts"] for mask in masks.values()])
    filled = {}
    for (i, mask), total, area in zip(masks.items(), totals.tolist(), areas.tolist(), strict=True):
        height, width = mask["size"]
        if total != height * width:
            found = "a run of impossible length" if total < 0 else f"runs of {total:,} pixels in all"
            readings[i] = MaskReading(f"has {found}, but its size is {height} by {width}")
        elif area:
            filled[i] = mask
    boxes = coco.toBbox(list(filled.values())).tolist() if filled else []
    for i, (x, y, width, height) in zip(filled, boxes, strict=True):
        readings[i] = MaskReading(None, [x, y, x + width, y + height])
    return readings


def _count_pixels(strings: list[bytes]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the sum of each string's runs, or -1 if one is out of range, and that of its foreground runs."""
    groups = np.frombuffer(b"".join(strings), np.uint8) - np.uint8(_ZERO)
    ends = np.flatnonzero(groups < _MORE)
    n_groups = np.diff(ends, prepend=-1)
    numbers = (groups[ends] ^ _SIGN).astype(np.int64) - _SIGN  # the last group is the highest, and signed
    longer = np.flatnonzero(n_groups > 1)
    for back in range(1, _MAX_GROUPS):
        numbers[longer] = numbers[longer] << 5 | groups[ends[longer] - back] & _BITS
        longer = longer[n_groups[longer] > back + 1]

    firsts = np.searchsorted(ends, np.cumsum([0, *map(len, strings[:-1])]))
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
    return np.where(is_sound, totals, -1), np.where(firsts % 2, totals - at_odd_places, at_odd_places)
