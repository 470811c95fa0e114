"""EXT: point clouds, by their sizes, their PCD headers or their packs' indexes."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from t4tool.dataset.headers import read_pcd_header
from t4tool.dataset.kinds import Field, ListOf, Record, Row, integer, shown
from t4tool.dataset.metainfo import Metainfo, Source
from t4tool.dataset.validation import Fault
from t4tool.errors import DataError
from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS
from t4tool.sanity.ext.frames import Frame, frames_with_files, of_sensor
from t4tool.sanity.ext.images import IMAGE_FORMATS, is_image
from t4tool.sanity.metainfos import first_faults, metainfo_documents
from t4tool.sanity.packs import packs_of
from t4tool.sanity.rule import V0, WARNING, Rule
from t4tool.sanity.subject import Subject, once

_FLOAT_BYTES, _EXTENDED_WIDTH = 4, 7
_LEAST_WIDTH = 3  # x, y and z
_POINT_COUNT = Field(integer(0, 2**32 - 1))
_RANGE = Record({"idx_begin": _POINT_COUNT, "length": _POINT_COUNT}, ignores_other_keys=True)
_METAINFO_VALUES = Record(
    {
        "num_pts_feats": Field(integer(_LEAST_WIDTH), DEFAULT_NUM_PTS_FEATS),
        "sources": Field(ListOf(_RANGE), []),
    },
    ignores_other_keys=True,
)
_SIZED_DTYPE = re.compile("(?:float|u?int)(8|16|32|64)")


class Cloud(NamedTuple):
    n_points: int | None = None
    defect: str | None = None  # a reason that starts with the file's name


@once
def _metainfos(subject: Subject) -> dict[str, Metainfo | str]:
    """Each metainfo by its file name, or the reason why its values are of no use."""
    documents = {} if subject.is_v1 else metainfo_documents(subject)
    found = dict[str, Metainfo | str](first_faults(documents, _METAINFO_VALUES))
    for name in documents.keys() - found.keys():
        sources = [
            Source(None, s["idx_begin"], s["length"], None) for s in documents[name].get("sources", ())
        ]
        found[name] = Metainfo(None, sources, documents[name].get("num_pts_feats"))
    return found


def _metainfo_of(subject: Subject, frame: Frame) -> Metainfo | str | None:
    return _metainfos(subject).get(frame.info_filename or "")


def _stated_width(subject: Subject, frame: Frame) -> int | None:
    metainfo = _metainfo_of(subject, frame)
    return metainfo.num_pts_feats if isinstance(metainfo, Metainfo) else None


@once
def _lidar_frames(subject: Subject) -> dict[Frame, str]:
    """The frames that hold points in a file of their own, with its name."""
    return {f: f.filename for f in frames_with_files(subject) if f.filename and not is_image(f)}


def _is_raw(frame: Frame, name: str) -> bool:
    """Tell whether the file holds rows of a known width, which the format gives for LiDARs only."""
    return name.endswith(".bin" if frame.modality == "lidar" else ".pcd.bin") and frame.modality != "radar"


@once
def _unstated_wide_folders(subject: Subject) -> set[str]:
    """The folders whose frames have no stated width, and by their sizes rather seven columns than five."""
    votes = Counter[str]()
    for frame, name in _lidar_frames(subject).items():
        is_unstated = not isinstance(_metainfo_of(subject, frame), str) and not _stated_width(subject, frame)
        if is_unstated and _is_raw(frame, name) and (size := subject.files.size(name)):
            fits_5, fits_7 = (
                size % (_FLOAT_BYTES * n) == 0 for n in (DEFAULT_NUM_PTS_FEATS, _EXTENDED_WIDTH)
            )
            votes[posixpath.dirname(name)] += fits_7 - fits_5
    return set(+votes)


def _point_bytes_in_v1(lidar: Row | None) -> int | None:
    bits = [_SIZED_DTYPE.fullmatch(field["dtype"]) for field in lidar["fields"]] if lidar else []
    return sum(int(match[1]) // 8 for match in bits if match) if bits and all(bits) else None


def _point_bytes_in_v0(subject: Subject, frame: Frame, name: str) -> int | None:
    if isinstance(_metainfo_of(subject, frame), str):
        return None
    is_wide = posixpath.dirname(name) in _unstated_wide_folders(subject)
    return _FLOAT_BYTES * (
        _stated_width(subject, frame) or (_EXTENDED_WIDTH if is_wide else DEFAULT_NUM_PTS_FEATS)
    )


def _raw_cloud(name: str, size: int, point_bytes: int | None) -> Cloud:
    if point_bytes is None:
        return Cloud()
    if size % point_bytes:
        cause = f"{size:,} bytes is no whole number of points of {shown(point_bytes)} bytes"
        return Cloud(defect=f"{name}: {cause}; copy the frame again if it was cut short")
    return Cloud(size // point_bytes)


def _pcd_cloud(subject: Subject, name: str) -> Cloud:
    try:
        header = read_pcd_header(subject.files.root / name)
    except (DataError, OSError) as error:
        return Cloud(defect=subject.files.explain(error))
    least_point_bytes = {"binary": header.point_bytes, "ascii": 2 * len(header.fields) - 1}.get(
        header.encoding, 0
    )
    if header.n_points and header.data_bytes < max(1, header.n_points * least_point_bytes):
        cause = f"{header.data_bytes:,} bytes are too few for its {shown(header.n_points)} points"
        return Cloud(defect=f"{name}: {cause}; copy the frame again")
    return Cloud(header.n_points)


@once
def clouds_of(subject: Subject) -> dict[Frame, Cloud]:
    clouds = {}
    lidars = of_sensor(subject, "lidar") if subject.is_v1 else []
    for frame, name in _lidar_frames(subject).items():
        size = subject.files.size(name)
        if size is not None and name.endswith(".pcd"):
            clouds[frame] = _pcd_cloud(subject, name)
        elif size is not None and _is_raw(frame, name):
            if subject.is_v1:
                clouds[frame] = _raw_cloud(name, size, _point_bytes_in_v1(lidars[frame.position]))
            else:
                clouds[frame] = _raw_cloud(name, size, _point_bytes_in_v0(subject, frame, name))
        elif not subject.files.exists(name) and (entry := packs_of(subject).entry(name)):
            clouds[frame] = Cloud(entry.n_points)
            if entry.n_points and (width := _stated_width(subject, frame)) not in (None, len(entry.dtypes)):
                cause = f"packed with {len(entry.dtypes)} columns, but its num_pts_feats is {shown(width)}"
                clouds[frame] = Cloud(defect=f"{name}: {cause}")
    return clouds


@once
def _empty_frames(subject: Subject) -> dict[Frame, bool]:
    """The frames with no points, and whether the boxes of the sample have counted points there."""
    clouds = clouds_of(subject)
    empty = [frame for frame, cloud in clouds.items() if cloud.n_points == 0 and frame.modality != "radar"]
    if not empty:
        return {}
    boxes = subject.table("sample_annotation")
    with_points = set(compress(boxes["sample_token"], boxes["num_lidar_pts"]))
    with_points -= {
        None,
        *(f.sample_token for f, cloud in clouds.items() if f.is_key_frame and cloud.n_points),
    }
    return {frame: bool(frame.is_key_frame) and frame.sample_token in with_points for frame in empty}


def _wrong_sizes(subject: Subject) -> Iterator[str]:
    yield from (cloud.defect for cloud in clouds_of(subject).values() if cloud.defect)
    for frame, had_points in _empty_frames(subject).items():
        if had_points:
            yield f"{frame.filename}: has no points, but its boxes count some; copy the frame again"


def _without_points(subject: Subject) -> Iterator[str]:
    return (
        f"{f.filename}: has no points" for f, had_points in _empty_frames(subject).items() if not had_points
    )


def _unstated_widths(subject: Subject) -> Iterator[str]:
    for folder in sorted(_unstated_wide_folders(subject)):
        yield (
            f"{folder}: the frames' sizes fit {_EXTENDED_WIDTH} columns, but no metainfo gives "
            f"num_pts_feats, so t4-devkit reads them as {DEFAULT_NUM_PTS_FEATS}"
        )


def _wrong_ranges(subject: Subject) -> Iterator[str]:
    for frame in _lidar_frames(subject):
        metainfo = _metainfo_of(subject, frame)
        if isinstance(metainfo, str):
            document = metainfo_documents(subject)[frame.info_filename or ""]
            if not isinstance(document, DataError):  # which REF301 reports
                yield metainfo
        elif metainfo:
            n_points = clouds_of(subject).get(frame, Cloud()).n_points
            if cause := metainfo.coverage_fault(metainfo.covered_points if n_points is None else n_points):
                yield f"{frame.info_filename}, the metainfo of {frame.filename}: {cause}"


def _wrong_formats(subject: Subject) -> Iterator[Fault]:
    for frame, name in _lidar_frames(subject).items():
        if frame.fileformat in IMAGE_FORMATS:
            cause = f"is {frame.fileformat}, but the sensor is a {frame.modality}"
        elif frame.fileformat and not name.endswith((".pcd", ".bin")):
            cause = f"is {frame.fileformat}, but the name {shown(name)} ends in neither .pcd nor .bin"
        else:
            continue
        yield subject["sample_data"].fault(frame.position, "fileformat", cause)


def _loosely_named_formats(subject: Subject) -> Iterator[Fault]:
    for frame, name in _lidar_frames(subject).items():
        other_suffix = ".bin" if frame.fileformat == "pcd" else ".pcd"
        if frame.fileformat in ("pcd", "bin", "pcd.bin") and name.endswith(other_suffix):
            cause = f"is {frame.fileformat}, but loaders go by the name {shown(name)}"
            yield subject["sample_data"].fault(frame.position, "fileformat", cause)


RULES = [
    Rule("EXT100", "frame-size", "Each point cloud holds whole points, and was not cut short", _wrong_sizes),
    Rule("EXT101", "frame-not-empty", "Each LiDAR frame has points", _without_points, WARNING),
    Rule(
        "EXT102",
        "frame-width-stated",
        "Frames of seven columns have a metainfo that says so",
        _unstated_widths,
        only=V0,
    ),
    Rule("EXT112", "pointcloud-format", "LiDAR and radar frames are point cloud files", _wrong_formats),
    Rule(
        "EXT113",
        "pointcloud-format-name",
        "A point cloud's fileformat fits its file name",
        _loosely_named_formats,
        WARNING,
    ),
    Rule("EXT130", "metainfo-ranges", "A metainfo's sources cover each point once", _wrong_ranges, only=V0),
]
