"""Point clouds with the names and arguments of t4-devkit's."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from t4tool.dataset.metainfo import Metainfo, read_metainfo
from t4tool.errors import DataError
from t4tool.library.pcd import is_pcd
from t4tool.library.points import read_points
from t4tool.library.rows import Points
from t4tool.pack.layout import MIN_COLUMNS

FilePath = str | os.PathLike[str]


@dataclass(eq=False)
class LidarPointCloud:
    points: Points  # (4, N): x, y, z, intensity
    metainfo: Metainfo | None = None

    @classmethod
    def from_file(cls, filepath: FilePath, metainfo_filepath: FilePath | None = None) -> "LidarPointCloud":
        """Read a `.pcd` or `.bin` frame, loose or packed. An absent metainfo file counts as none."""
        return cls(*_read_cloud(filepath, metainfo_filepath))

    def num_points(self) -> int:
        return int(self.points.shape[1])


@dataclass(eq=False)
class SegmentationPointCloud:
    points: Points  # (4, N): x, y, z, intensity
    labels: NDArray[np.uint8]  # (N,)
    metainfo: Metainfo | None = None

    @classmethod
    def from_file(
        cls, point_filepath: FilePath, label_filepath: FilePath, metainfo_filepath: FilePath | None = None
    ) -> "SegmentationPointCloud":
        points, metainfo = _read_cloud(point_filepath, metainfo_filepath)
        labels = np.fromfile(label_filepath, np.uint8)
        if len(labels) != points.shape[1]:
            raise DataError(
                f"{label_filepath}: {len(labels):,} labels for the {points.shape[1]:,} points of "
                f"{point_filepath}; check that the two belong together, and the frame's width"
            )
        return cls(points, labels, metainfo)

    def num_points(self) -> int:
        return int(self.points.shape[1])


def _read_cloud(filepath: FilePath, metainfo_filepath: FilePath | None) -> tuple[Points, Metainfo | None]:
    has_header = is_pcd(Path(filepath))
    if not has_header and not os.fspath(filepath).endswith(".bin"):
        raise DataError(f"{filepath}: neither a .bin nor a .pcd frame; check the path")
    metainfo = read_metainfo(Path(metainfo_filepath)) if metainfo_filepath else None
    stated_width = metainfo.num_pts_feats if metainfo else None
    rows = read_points(filepath, MIN_COLUMNS if has_header else stated_width)
    n_points, width = rows.shape
    if width < MIN_COLUMNS:
        raise DataError(f"{filepath}: {width} columns cannot hold x, y, z and intensity; mend the metainfo")
    if metainfo:
        if fault := metainfo.coverage_fault(n_points):
            raise DataError(f"{metainfo_filepath}: {fault}; check that it belongs to {filepath}")
        metainfo = metainfo._replace(num_pts_feats=stated_width or width)
    return rows.T[:MIN_COLUMNS], metainfo
