"""How many float32 columns frames have, where only their sizes tell."""

from collections.abc import Collection

from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS

EXTENDED_WIDTH = 7
LIKELY_WIDTHS = DEFAULT_NUM_PTS_FEATS, EXTENDED_WIDTH


def fits(size: int, width: int) -> bool:
    """Tell whether `size` bytes are a whole number of points."""
    return size % (4 * width) == 0


def likeliest_width(sizes: Collection[int]) -> int:
    """Return 5 or 7, whichever more of the sizes fit. If as many fit both, return 5."""
    return max(LIKELY_WIDTHS, key=lambda width: sum(fits(size, width) for size in sizes))
