"""What the metainfo files of a LiDAR's frames say about its columns and its sources."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from itertools import islice, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from t4tool.convert.source import Source
from t4tool.dataset.headers import MAX_PCD_FIELDS
from t4tool.dataset.metainfo import read_metainfo
from t4tool.errors import DataError
from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS
from t4tool.schema.value_types import Row, are, flatten, shown

_USUAL_BYTES = 1 << 14
_FILES_AT_ONCE = 100


class Metainfos(NamedTuple):
    """Widths and sensors are in the order of first mention."""

    widths: list[int]  # empty if no file states one
    frames_with_points: Counter[str]  # by the token of each source's sensor
    frames_without_metainfo: list[Row]


# A file's num_pts_feats, and each source's sensor token with whether it has points.
_Gist = tuple[int | None, tuple[tuple[Any, bool], ...]]


def read_metainfos(source: Source, frames: list[Row]) -> Metainfos:
    named = [frame for frame in frames if frame.get("info_filename")]
    alike: dict[_Gist | None, list[Row]] = {None: [f for f in frames if not f.get("info_filename")]}
    for frame, gist in zip(named, _gists(source, named), strict=True):
        alike.setdefault(gist, []).append(frame)
    widths, frames_with_points = [], Counter[str]()
    for gist in filter(None, alike):
        _check(source, alike[gist][0], gist)
        width, sources = gist
        widths.append(width)
        with_points = {token for token, has_points in sources if has_points}
        frames_with_points.update({token: len(alike[gist]) * (token in with_points) for token, _ in sources})
    stated = [width or DEFAULT_NUM_PTS_FEATS for width in widths] if any(widths) else []
    return Metainfos(list(dict.fromkeys(stated)), frames_with_points, alike[None])


def _check(source: Source, frame: Row, gist: _Gist) -> None:
    width, sources = gist
    if width is not None and not 0 < width <= MAX_PCD_FIELDS and frame["fileformat"] != "pcd":
        cause = f"num_pts_feats is {shown(width)}, not from 1 to {MAX_PCD_FIELDS}"
    elif unknown := [token for token, _ in sources if token not in source.sensors]:
        cause = f"a source's sensor_token is {shown(unknown[0])}, which is no sensor"
    else:
        return
    path = source.root / frame["info_filename"]
    raise DataError(f"{path}: {cause}; mend this metainfo of sample_data {frame['token']:.80}")


def _gists(source: Source, frames: list[Row]) -> Iterator[_Gist | None]:
    for start in range(0, len(frames), _FILES_AT_ONCE):
        batch = frames[start : start + _FILES_AT_ONCE]
        yield from _usual_gists(source, batch) or (_gist(source, frame) for frame in batch)


def _gist(source: Source, frame: Row) -> _Gist | None:
    try:
        metainfo = read_metainfo(source.root / frame["info_filename"])
    except IsADirectoryError:
        raise source.error("sample_data", frame, "info_filename", "names a folder") from None
    if metainfo is None:
        return None
    return metainfo.num_pts_feats, tuple((s.sensor_token, s.length > 0) for s in metainfo.sources)


def _usual_gists(source: Source, frames: list[Row]) -> list[_Gist] | None:
    """Parse the files as one list, several times as fast as `_gist`. Give up if any is at all unusual."""
    root = str(source.root)
    try:
        documents = json.loads(b"[%b]" % b",".join([_head(f"{root}/{f['info_filename']}") for f in frames]))
        widths = list(map(dict.get, documents, repeat("num_pts_feats")))
        lists = list(map(itemgetter("sources"), documents))
        sources = flatten(lists)
        tokens, begins, lengths = (
            list(map(itemgetter(key), sources)) for key in ("sensor_token", "idx_begin", "length")
        )
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None
    counts = [*begins, *lengths, *(width for width in widths if width is not None)]
    if len(documents) != len(frames) or not (are(lists, list) and are(tokens, str) and are(counts, int)):
        return None
    if min(counts, default=0) < 0:
        return None
    pairs = zip(tokens, map(bool, lengths), strict=True)
    return [(width, tuple(islice(pairs, len(own)))) for width, own in zip(widths, lists, strict=True)]


def _head(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return os.read(descriptor, _USUAL_BYTES)
    finally:
        os.close(descriptor)
