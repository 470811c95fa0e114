"""The columns of a frame, and how each one is stored."""

from typing import NamedTuple

from t4tool import native
from t4tool.errors import DataError

DEFAULT_NUM_PTS_FEATS = 5
MAX_FRAME_BYTES = native.MAX_PLANES_BYTES
MIN_COLUMNS = 4
MAX_COLUMNS = native.MAX_COLUMNS

_POSITION = {"x": "f4s", "y": "f4s", "z": "f4s"}
_USUAL = {
    5: {**_POSITION, "intensity": "u1", "ring": "i1"},
    7: {**_POSITION, "intensity": "u1", "channel": "i1", "return_type": "u1", "timestamp": "f4s"},
}


class PackLayout(NamedTuple):
    """Each column's dtype (`f4s`, `u1` or `i1`) and name."""

    dtypes: tuple[str, ...]
    fields: tuple[str, ...]

    @classmethod
    def from_num_pts_feats(cls, num_pts_feats: int) -> "PackLayout":
        """Return the usual layout for frames of that many columns."""
        if not MIN_COLUMNS <= num_pts_feats <= MAX_COLUMNS:
            raise DataError(f"num_pts_feats is {num_pts_feats}, not from {MIN_COLUMNS} to {MAX_COLUMNS}")
        others = (f"feature{column}" for column in range(MIN_COLUMNS, num_pts_feats))
        columns = _USUAL.get(num_pts_feats) or dict.fromkeys((*_POSITION, "intensity", *others), "f4s")
        return cls(tuple(columns.values()), tuple(columns))

    def to_lossless(self) -> "PackLayout":
        """Return the layout with dtypes that hold any value."""
        return self._replace(dtypes=("f4s",) * len(self.dtypes))


def point_bytes(dtypes: tuple[str, ...]) -> int:
    """Return the bytes that a point takes before compression, which is the number of planes."""
    try:
        return native.planes_per_point(dtypes)
    except KeyError as unknown:
        raise DataError(f"the dtype {unknown} is not one of {', '.join(native.PLANES_OF_DTYPE)}") from None
