"""Checking masks, against known strings, bitmaps and a plain decoder."""

import base64

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from t4tool.dataset.masks import read_mask
from tests.convert.v0_dataset import box_mask, encode_mask


def mask_of(string, size):
    return {"size": list(size), "counts": base64.b64encode(string).decode()}


def box_of(pixels):
    ys, xs = np.nonzero(pixels)
    return [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1] if len(xs) else None


def read(masks):
    return [(reading.fault, reading.box()) for reading in map(read_mask, masks)]


def runs_in(string):
    runs, number, shift = [], 0, 0
    for group in (byte - 48 for byte in string):
        number, shift = number | (group & 31) << shift, shift + 5
        if not group & 32:
            runs.append(number - (group >> 4 << shift) + (runs[-2] if len(runs) > 2 else 0))
            number = shift = 0
    return None if shift else runs


def test_known_strings():
    strings = b"5220003", b"0d0", b"72;", b"d0", b"d00", b"50?"
    masks = [*(mask_of(string, (4, 5)) for string in strings), mask_of(b"143M61K", (6, 4))]
    boxes = [[1, 1, 4, 3], [0, 0, 5, 4], [1, 0, 3, 4], None, None, None, [0, 0, 4, 5]]
    assert read(masks) == [(None, box) for box in boxes]


@given(st.lists(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40)), max_size=5))
def test_a_box_is_that_of_the_bitmap(bitmaps):
    assert read(map(encode_mask, bitmaps)) == [(None, box_of(pixels)) for pixels in bitmaps]


def test_any_string_is_judged_as_a_plain_decoder_judges_it():
    rng, masks, expected = np.random.default_rng(0), [], []
    for _ in range(20_000):
        string = bytes(rng.choice(list(b"0001239OPQo"), rng.integers(1, 7)).tolist())
        runs = runs_in(string)
        total = sum(runs) if runs and 0 < sum(runs) < 9999 else 12
        size = next((h, total // h) for h in (4, 3, 2, 1) if total % h == 0)
        masks.append(mask_of(string, size))
        is_sound = bool(runs) and min(runs) >= 0 and sum(runs) == total
        pixels = np.repeat(np.arange(len(runs)) % 2, runs).reshape(size, order="F") if is_sound else None
        expected.append((is_sound, box_of(pixels) if is_sound else None))
    assert [(fault is None, box) for fault, box in read(masks)] == expected
    assert 0.1 < np.mean([is_sound for is_sound, _ in expected]) < 0.9


def test_large_masks_and_the_limits():
    large = read_mask(box_mask(3000, 2000, 3840, 2100, size=(2160, 3840)))
    assert large.box() == [3000, 2000, 3840, 2100]
    assert read([mask_of(b"dPPPP0", (4, 5))]) == [(None, None)]
    refused = [
        mask_of(b"0", (10**5, 10**5)),
        mask_of(b"dPPPPPPPPPPPPPPP0", (4, 5)),
        mask_of(b"dPPPPP0", (4, 5)),  # 20, in one group more than pycocotools can take
        mask_of(b"d0~", (4, 5)),
        mask_of(b"d0/", (4, 5)),
        mask_of(b"d0P", (4, 5)),
        mask_of(b"", (0, 0)),
        mask_of(b"d0", (20,)),
        mask_of(b"d0", (-4, -5)),
        {"size": [4, 5], "counts": "\ud800"},
        *({"size": [4, 5], "counts": counts} for counts in ("MG Qw", "MGQw!", "ZD*A=", "ZDA=ZDA=", "ZDA")),
        {},
    ]
    assert all(read_mask(mask).fault for mask in refused)
