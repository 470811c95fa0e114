"""What sample_data.json and the metainfo files say about a channel's frames."""

import posixpath
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

from t4tool.dataset.channel import Channel
from t4tool.dataset.jsonfile import read_json
from t4tool.dataset.metainfo import read_metainfo
from t4tool.dataset.paths import stored_path_fault
from t4tool.errors import DataError
from t4tool.pack.index import FRAME_SUFFIX, local_name
from t4tool.storage.probing import list_names

Rows = dict[str, dict[str, Any]]  # of sample_data.json, by frame name


class ChannelListing:
    """Reads each file when it is first needed. Pass `sample_data` if that table is parsed already."""

    def __init__(self, channel: Channel, sample_data: list[Any] | None = None) -> None:
        self.channel = channel
        self._sample_data = sample_data
        self._shapes: dict[str, tuple[int | None, int | None]] = {}

    @cached_property
    def rows(self) -> Rows:
        """The channel's rows; none if there is no table."""
        table, root = self._sample_data, self.channel.data_root
        if table is None:
            table = _read_sample_data(root) if root else []
        return _rows_by_channel(table).get(self.channel.folder.name, {})

    @cached_property
    def valid_names(self) -> set[str]:
        return {name for name, row in self.rows.items() if _is_valid(row)}

    @cached_property
    def metainfo_files(self) -> dict[str, str]:
        """The metainfo files in their usual folder, by the name of their frame."""
        folder = self.channel.metainfo_folder
        names = (name for name in sorted(list_names(folder)) if name.lower().endswith(".json"))
        return {name[: -len(".json")] + FRAME_SUFFIX: f"{folder}/{name}" for name in names if name[0] != "."}

    def stated_shape(self, name: str) -> tuple[int | None, int | None]:
        """Return the points and the width of a frame, as far as its metainfo gives them."""
        path = self.metainfo_files.get(name) or self._metainfo_in_table(name)
        return self._shape_in(path) if path else (None, None)

    def stated_bytes(self, name: str, width: int) -> int | None:
        """Return the size of a frame by its metainfo, if it has any. `width` stands in if that gives none."""
        n_points, stated_width = self.stated_shape(name)
        return None if n_points is None else 4 * n_points * (stated_width or width)

    def stated_width(self) -> int | None:
        """Return the width that the metainfo files give, if any does. They have to agree."""
        first_with = {self._shape_in(path)[1]: path for path in reversed(self.metainfo_files.values())}
        widths = sorted((width, path) for width, path in first_with.items() if width is not None)
        if len(widths) > 1:
            claims = " but ".join(f"{width} in {Path(path).name}" for width, path in widths[:2])
            raise DataError(
                f"{self.channel.metainfo_folder}: num_pts_feats is {claims}, and a pack has one width; "
                "mend the metainfo",
                code="bad_metainfo",
            )
        return widths[0][0] if widths else None

    def _metainfo_in_table(self, name: str) -> str | None:
        stored, root = self.rows.get(name, {}).get("info_filename"), self.channel.data_root
        return (
            str(root / stored)
            if root and stored and type(stored) is str and not stored_path_fault(stored)
            else None
        )

    def _shape_in(self, path: str) -> tuple[int | None, int | None]:
        """Return the points and the width that a metainfo file states."""
        if path not in self._shapes:
            metainfo = read_metainfo(path)
            n_points = metainfo.covered_points if metainfo and metainfo.sources else None
            self._shapes[path] = n_points, metainfo.num_pts_feats if metainfo else None
        return self._shapes[path]


def listed_channels(root: Path) -> dict[Channel, Rows]:
    """Return the rows of each channel, present or not, in which sample_data.json has a valid frame."""
    return {
        Channel(root / "data" / name): rows
        for name, rows in _rows_by_channel(_read_sample_data(root)).items()
        if name.isprintable() and any(map(_is_valid, rows.values()))
    }


def _is_valid(row: dict[str, Any]) -> bool:
    return row.get("is_valid") is not False


def _read_sample_data(root: Path) -> list[Any]:
    path = root / "annotation" / "sample_data.json"
    try:
        table = read_json(path)
    except (FileNotFoundError, NotADirectoryError):
        return []
    if not isinstance(table, list):
        raise DataError(f"{path}: not a list of records; mend or restore the file", code="bad_table")
    return table


def _rows_by_channel(sample_data: list[Any]) -> dict[str, Rows]:
    """Group the rows whose file is a `data/<CHANNEL>/*.pcd.bin`."""
    rows: dict[str, Rows] = defaultdict(dict)
    for row in sample_data:
        filename = row.get("filename") if isinstance(row, dict) else None
        if isinstance(filename, str) and filename.endswith(FRAME_SUFFIX):
            match posixpath.normpath(local_name(filename)).split("/"):
                case ["data", channel, name]:
                    rows[channel][name] = row
    return rows
