"""How many points each LiDAR frame has, going by its size, its PCD header or its pack's index."""

import posixpath
import re
from collections import defaultdict
from typing import NamedTuple

from t4tool.dataset.headers import read_pcd_header
from t4tool.dataset.metainfo import Metainfo, parse_metainfo
from t4tool.dataset.width import EXTENDED_WIDTH, likeliest_width
from t4tool.errors import DataError
from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS
from t4tool.sanity.reading.frames import Frame, frames_with_files, is_image, of_sensor
from t4tool.sanity.reading.metainfos import first_faults, metainfo_documents
from t4tool.sanity.reading.packs import packs_of
from t4tool.sanity.reading.subject import Subject, once
from t4tool.schema.value_types import Field, ListOf, Record, Row, integer, shown

_FLOAT_BYTES = 4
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
    point_bytes: int = 0  # known only if the frame is bare rows, without a header
    is_float32: bool = False


@once
def _metainfos(subject: Subject) -> dict[str, Metainfo | str]:
    """Each metainfo by its file name, or the reason why its values are of no use."""
    documents = metainfo_documents(subject) if subject.schema.has("sample_data", "info_filename") else {}
    found = dict[str, Metainfo | str](first_faults(documents, _METAINFO_VALUES))
    for name in documents.keys() - found.keys():
        found[name] = parse_metainfo(documents[name])
    return found


def metainfo_of(subject: Subject, frame: Frame) -> Metainfo | str | None:
    return _metainfos(subject).get(frame.info_filename or "")


def _stated_width(subject: Subject, frame: Frame) -> int | None:
    metainfo = metainfo_of(subject, frame)
    return metainfo.num_pts_feats if isinstance(metainfo, Metainfo) else None


@once
def lidar_frames(subject: Subject) -> dict[Frame, str]:
    """The frames that hold points in a file of their own, with its name."""
    return {f: f.filename for f in frames_with_files(subject) if f.filename and not is_image(f)}


def _is_raw(frame: Frame, name: str) -> bool:
    """Tell whether the file holds rows of a known width, which the format gives for LiDARs only."""
    return name.endswith(".bin" if frame.modality == "lidar" else ".pcd.bin") and frame.modality != "radar"


@once
def unstated_wide_folders(subject: Subject) -> set[str]:
    """The folders whose frames have no stated width, and by their sizes rather seven columns than five."""
    sizes = defaultdict[str, list[int]](list)
    for frame, name in lidar_frames(subject).items():
        is_unstated = not isinstance(metainfo_of(subject, frame), str) and not _stated_width(subject, frame)
        if is_unstated and _is_raw(frame, name) and (size := subject.files.size(name)):
            sizes[posixpath.dirname(name)].append(size)
    return {folder for folder in sizes if likeliest_width(sizes[folder]) == EXTENDED_WIDTH}


def _point_bytes_in_1_0(lidar: Row | None) -> int | None:
    bits = [_SIZED_DTYPE.fullmatch(field["dtype"]) for field in lidar["fields"]] if lidar else []
    return sum(int(match[1]) // 8 for match in bits if match) if bits and all(bits) else None


def _point_bytes_in_0x(subject: Subject, frame: Frame, name: str) -> int | None:
    if isinstance(metainfo_of(subject, frame), str):
        return None
    is_wide = posixpath.dirname(name) in unstated_wide_folders(subject)
    return _FLOAT_BYTES * (
        _stated_width(subject, frame) or (EXTENDED_WIDTH if is_wide else DEFAULT_NUM_PTS_FEATS)
    )


def _raw_cloud(name: str, size: int, point_bytes: int | None, *, is_float32: bool) -> Cloud:
    if point_bytes is None:
        return Cloud()
    if size % point_bytes:
        cause = f"{size:,} bytes is no whole number of points of {shown(point_bytes)} bytes"
        return Cloud(defect=f"{name}: {cause}; copy the frame again if it was cut short")
    return Cloud(size // point_bytes, None, point_bytes, is_float32)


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
    lidars = of_sensor(subject, "lidar") if subject.schema.has("sensor", "lidar") else []
    for frame, name in lidar_frames(subject).items():
        size = subject.files.size(name)
        if size is not None and name.endswith(".pcd"):
            clouds[frame] = _pcd_cloud(subject, name)
        elif size is not None and _is_raw(frame, name):
            if lidars:
                lidar = lidars[frame.position]
                is_float32 = bool(lidar) and all(field["dtype"] == "float32" for field in lidar["fields"])
                clouds[frame] = _raw_cloud(name, size, _point_bytes_in_1_0(lidar), is_float32=is_float32)
            else:
                clouds[frame] = _raw_cloud(
                    name, size, _point_bytes_in_0x(subject, frame, name), is_float32=True
                )
        elif not subject.files.exists(name) and (entry := packs_of(subject).entry(name)):
            clouds[frame] = Cloud(
                entry.n_points, None, _FLOAT_BYTES * len(entry.dtypes), _is_raw(frame, name)
            )
            if entry.n_points and (width := _stated_width(subject, frame)) not in (None, len(entry.dtypes)):
                cause = f"packed with {len(entry.dtypes)} columns, but its num_pts_feats is {shown(width)}"
                clouds[frame] = Cloud(defect=f"{name}: {cause}")
    return clouds
