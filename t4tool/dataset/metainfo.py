"""A LiDAR frame's metainfo: its width, and which points came from which sensor."""

from pathlib import Path
from typing import Any, NamedTuple

from t4tool.dataset.jsonfile import read_json
from t4tool.errors import DataError

MAX_METAINFO_BYTES = 16 << 20

_new = tuple.__new__  # makes a NamedTuple in a third of the time that its class takes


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


def read_metainfo(path: Path | str) -> Metainfo | None:
    """Read a metainfo file, or return None if there is no such file."""
    try:
        document = read_json(path, MAX_METAINFO_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except DataError as error:
        error.code = "bad_metainfo"
        raise
    try:
        metainfo = parse_metainfo(document)
        for source in metainfo.sources:
            if type(source.sensor_token) is not str and source.sensor_token is not None:
                raise DataError("sensor_token is not text")
    except DataError as cause:
        raise DataError(f"{path}: {cause}; mend or restore this metainfo file", code="bad_metainfo") from None
    return metainfo


def parse_metainfo(document: Any) -> Metainfo:
    """Turn the JSON value of a metainfo file into a `Metainfo`. Sensor tokens are taken as they are."""
    if type(document) is not dict:
        raise DataError("the content is not an object")
    if type(sources := document.get("sources") or []) is not list:
        raise DataError("sources is not a list")
    width = None if document.get("num_pts_feats") is None else _count(document, "num_pts_feats")
    return Metainfo(_stamp(document), list(map(_source, sources)), width)


def _source(source: Any) -> Source:
    if type(source) is not dict:
        raise DataError("a source is not an object")
    begin, length = source.get("idx_begin"), source.get("length")
    if not (type(begin) is type(length) is int and begin >= 0 <= length):
        begin, length = _count(source, "idx_begin"), _count(source, "length")
    return _new(Source, (source.get("sensor_token"), begin, length, _stamp(source)))


def _stamp(parent: dict[str, Any]) -> Stamp | None:
    stamp = parent.get("stamp")
    if type(stamp) is dict and type(sec := stamp.get("sec")) is type(nanosec := stamp.get("nanosec")) is int:
        return _new(Stamp, (sec, nanosec))
    return None


def _count(parent: dict[str, Any], key: str) -> int:
    value = parent.get(key)
    if type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is not int or value < 0:
        raise DataError(f"{key} is {value!r:.40}, not a whole number from 0")
    return value
