"""Which columns a v1 blob holds, when no index or record says so. A blob states only its number of bytes."""

from collections.abc import Iterator
from functools import cache
from itertools import product

from t4tool.pack.layout import MAX_COLUMNS, MIN_COLUMNS, PackLayout, point_bytes

Dtypes = tuple[str, ...]

_SAMPLED_POINTS = 512
_MIN_PLAUSIBLE_SHARE = 0.9
# The highest byte of a float32 of a size that a sensor gives, of either sign, or of NaN.
_PLAUSIBLE_TOPS = bytes(top for top in range(256) if 0x30 <= top & 0x7F <= 0x5F or top & 0x7F == 0x7F)


def possible_dtypes(planes: memoryview, *, is_fitted: bool) -> list[Dtypes]:
    """Return the dtypes that a writer could have used for this many bytes, with the most common first.

    t4-devkit uses the usual dtypes or only f4s. t4tool `is_fitted`: it widens single columns as needed.
    """
    fitting = (dtypes for dtypes in _written_dtypes(is_fitted) if len(planes) % point_bytes(dtypes) == 0)
    return [_with_signs(planes, dtypes) if is_fitted else dtypes for dtypes in fitting]


def is_plausible(planes: memoryview, dtypes: Dtypes) -> bool:
    """Tell whether the float columns look like measurements. Under wrong dtypes they look like noise."""
    for dtype, column in zip(dtypes, _columns(planes, dtypes), strict=True):
        if dtype == "f4s" and (n_points := len(column) // 4):
            step = n_points // _SAMPLED_POINTS + 1
            below, tops = (bytes(column[i * n_points : (i + 1) * n_points : step]) for i in (2, 3))
            n_zeros = sum(not (low or top & 0x7F) for low, top in zip(below, tops, strict=True))
            if len(tops.translate(None, _PLAUSIBLE_TOPS)) - n_zeros > len(tops) * (1 - _MIN_PLAUSIBLE_SHARE):
                return False
    return True


@cache
def _written_dtypes(is_fitted: bool) -> list[Dtypes]:
    widths = 5, 7, *range(MIN_COLUMNS, MAX_COLUMNS + 1)
    layouts = [PackLayout.from_num_pts_feats(width) for width in widths]
    written = [dtypes for layout in layouts for dtypes in (layout.dtypes, layout.to_lossless().dtypes)]
    if is_fitted:
        for layout in layouts:
            written += product(*(dict.fromkeys((dtype, "f4s")) for dtype in layout.dtypes))
    return list(dict.fromkeys(written))


def _with_signs(planes: memoryview, dtypes: Dtypes) -> Dtypes:
    """The only negative ring is -1, so other bytes from 128 on are the rings of a sensor with many lasers."""
    return tuple(
        "u1" if dtype == "i1" and bytes(column).translate(None, bytes([*range(128), 255])) else dtype
        for dtype, column in zip(dtypes, _columns(planes, dtypes), strict=True)
    )


def _columns(planes: memoryview, dtypes: Dtypes) -> Iterator[memoryview]:
    n_points = len(planes) // point_bytes(dtypes)
    for dtype in dtypes:
        size = n_points * point_bytes((dtype,))
        yield planes[:size]
        planes = planes[size:]
