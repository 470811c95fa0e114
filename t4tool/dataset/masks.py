"""Checking RLE masks and finding their boxes. pycocotools trusts a mask, so the check comes first."""

import binascii
from typing import Any, NamedTuple

from t4tool.native import MAX_MASK_PIXELS, count_mask
from t4tool.schema.value_types import Row, shown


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


def read_mask(mask: Row) -> MaskReading:
    """Check a mask's `size` and `counts`, which may be any JSON values, and decode the base64."""
    size, counts = mask.get("size"), mask.get("counts")
    height, width = size if type(size) is list and len(size) == 2 else (None, None)
    if type(height) is not int or type(width) is not int or height < 0 or width < 0:
        return MaskReading(f"has the size {shown(size)}, not [height, width]")
    if height * width > MAX_MASK_PIXELS:
        return MaskReading(
            f"has the size {shown(size)}, which is over the limit of {MAX_MASK_PIXELS:,} pixels"
        )
    if (string := _from_base64(counts)) is None:
        return MaskReading(f"has the counts {shown(counts)}, which are not base64")
    try:
        pixels = count_mask(string)
    except ValueError:
        return MaskReading(f"has the counts {shown(counts)}, which hold no COCO run-length string")
    if pixels and pixels[0] == height * width:
        return MaskReading(None, {"size": size, "counts": string} if pixels[1] else None)
    found = f"runs of {pixels[0]:,} pixels in all" if pixels else "a run of impossible length"
    return MaskReading(f"has {found}, but its size is {height} by {width}")


def _from_base64(counts: Any) -> bytes | None:
    try:
        text = clean_counts(counts)
        string = binascii.a2b_base64(text)
    except (AttributeError, ValueError):
        return None
    # a2b_base64 passes over foreign characters.
    return string if len(text.rstrip("=")) == (4 * len(string) + 2) // 3 else None
