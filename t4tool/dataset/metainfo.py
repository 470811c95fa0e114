"""A LiDAR frame's metainfo: its width, and which points came from which sensor."""

from pathlib import Path
from typing import Any, NamedTuple

from t4tool.dataset.jsonfile import read_json
from t4tool.errors import DataError

MAX_METAINFO_BYTES = 16 << 20


class Stamp(NamedTuple):
    sec: int
    nanosec: int

    @property
    def in_seconds(self) -> float:
        return self.sec + self.nanosec * 1e-9


class Source(NamedTuple):
    sensor_token: str | None
    idx_begin: int
    length: int
    stamp: Stamp | None


class Metainfo(NamedTuple):
    stamp: Stamp | None
    sources: list[Source]
    num_pts_feats: int | None  # None if the file does not say

    @property
    def covered_points(self) -> int:
        return max((source.idx_begin + source.length for source in self.sources if source.length), default=0)

    def coverage_fault(self, n_points: int) -> str | None:
        """Say how the sources fail to cover a frame of `n_points` exactly once, if they do."""
        end = 0
        for begin, length in sorted((s.idx_begin, s.length) for s in self.sources if s.length):
            if begin != end:
                return f"its sources {'leave a gap' if begin > end else 'overlap'} at point {min(begin, end)}"
            end += length
        if self.sources and end != n_points:
            return f"its sources cover {end:,} points, but the frame has {n_points:,}"
        return None


def read_metainfo(path: Path) -> Metainfo | None:
    """Read a metainfo file. One that is absent counts as none."""
    try:
        document = read_json(path, MAX_METAINFO_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        document = _of_type(dict, "an object", document, "the content")
        width = document.get("num_pts_feats")
        sources = _of_type(list, "a list", document.get("sources") or [], "sources")
        return Metainfo(
            _stamp(document),
            [_source(_of_type(dict, "an object", source, "a source")) for source in sources],
            None if width is None else _count(document, "num_pts_feats"),
        )
    except DataError as cause:
        raise DataError(f"{path}: {cause}; mend or restore this metainfo file") from None


def _source(source: dict[str, Any]) -> Source:
    token = source.get("sensor_token")
    if token is not None:
        _of_type(str, "text", token, "sensor_token")
    return Source(token, _count(source, "idx_begin"), _count(source, "length"), _stamp(source))


def _stamp(parent: dict[str, Any]) -> Stamp | None:
    stamp = parent.get("stamp")
    if isinstance(stamp, dict) and type(stamp.get("sec")) is int and type(stamp.get("nanosec")) is int:
        return Stamp(stamp["sec"], stamp["nanosec"])
    return None


def _count(parent: dict[str, Any], key: str) -> int:
    value = parent.get(key)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not int or value < 0:
        raise DataError(f"{key} is {value!r:.40}, not a whole number from 0")
    return value


def _of_type(kind: type, kind_name: str, value: object, what: str) -> Any:
    if not isinstance(value, kind):
        raise DataError(f"{what} is not {kind_name}")
    return value
