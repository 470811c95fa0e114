"""What the metainfo files of a LiDAR's frames say about its columns and its sources."""

import os
from collections import Counter
from typing import Any, NamedTuple

from t4tool.convert.source import Source
from t4tool.dataset.headers import MAX_PCD_FIELDS
from t4tool.dataset.metainfo import read_metainfo
from t4tool.errors import DataError
from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS
from t4tool.schema.value_types import Row, shown


class Metainfos(NamedTuple):
    """What the metainfo files of one channel say. Widths and sensors are in the order of first mention."""

    widths: list[int]  # empty if no file states one
    frames_with_points: Counter[str]  # by the token of each source's sensor
    frames_without_metainfo: list[Row]


# A file's num_pts_feats, and each source's sensor token with whether it has points.
_Summary = tuple[int | None, tuple[tuple[Any, bool], ...]]


def read_metainfos(source: Source, frames: list[Row]) -> Metainfos:
    groups: dict[_Summary | None, list[Row]] = {None: []}
    root = os.path.join(source.root, "")
    for frame in frames:
        groups.setdefault(_summary(source, root, frame) if frame.get("info_filename") else None, []).append(
            frame
        )
    widths, frames_with_points = [], Counter[str]()
    for summary in filter(None, groups):
        _check(source, groups[summary][0], summary)
        width, sources = summary
        widths.append(width)
        with_points = {token for token, has_points in sources if has_points}
        frames_with_points.update(
            {token: len(groups[summary]) * (token in with_points) for token, _ in sources}
        )
    stated = [width or DEFAULT_NUM_PTS_FEATS for width in widths] if any(widths) else []
    return Metainfos(list(dict.fromkeys(stated)), frames_with_points, groups[None])


def _check(source: Source, frame: Row, summary: _Summary) -> None:
    width, sources = summary
    if width is not None and not 0 < width <= MAX_PCD_FIELDS and frame["fileformat"] != "pcd":
        cause = f"num_pts_feats is {shown(width)}, not from 1 to {MAX_PCD_FIELDS}"
    elif unknown := [token for token, _ in sources if token not in source.sensors]:
        cause = f"a source's sensor_token is {shown(unknown[0])}, which is no sensor"
    else:
        return
    path = source.root / frame["info_filename"]
    raise DataError(f"{path}: {cause}; mend this metainfo of sample_data {frame['token']:.80}")


def _summary(source: Source, root: str, frame: Row) -> _Summary | None:
    try:
        metainfo = read_metainfo(root + frame["info_filename"])
    except IsADirectoryError:
        raise source.error("sample_data", frame, "info_filename", "names a folder") from None
    if metainfo is None:
        return None
    return metainfo.num_pts_feats, tuple([(s.sensor_token, s.length > 0) for s in metainfo.sources])
