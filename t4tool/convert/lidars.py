"""What the 0.x tables, the metainfo and the frames' files say about each LiDAR calibration."""

import os
import posixpath
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from t4tool.convert.metainfos import Metainfos, read_metainfos
from t4tool.convert.source import Source
from t4tool.dataset.channel import Channel
from t4tool.dataset.headers import PointField, read_pcd_header
from t4tool.dataset.opening import open_packs_through_link
from t4tool.dataset.width import LIKELY_WIDTHS, fits, likeliest_width
from t4tool.errors import DataError, some
from t4tool.pack.index import FRAME_SUFFIX
from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS
from t4tool.schema.value_types import Row, shown

V0_BIN_FIELDS = "x", "y", "z", "intensity", "channel", "return_type", "time_stamp"

_ABSENT = FileNotFoundError, NotADirectoryError


class Lidar(NamedTuple):
    format: str
    frame_count: int
    fields: tuple[PointField, ...]
    source_channels: tuple[str, ...] = ()


def describe_lidars(source: Source, frames: dict[str, list[Row]]) -> dict[str, Lidar]:
    """Describe each LiDAR calibration, by its token. `frames` has the frames of each calibration."""
    calibrations = source.calibrations("lidar")
    lidars: dict[str, Lidar] = {}
    merged: dict[str, Lidar] = {}  # by sensor token: those whose points lie in another channel's frames
    for calibration in calibrations:
        if own := frames[calibration["token"]]:
            metainfos = read_metainfos(source, own)
            lidar = lidars[calibration["token"]] = _describe(
                source, source.channel_of(calibration), own, metainfos
            )
            for sensor_token, count in (+metainfos.frames_with_points).items():
                merged.setdefault(sensor_token, Lidar(lidar.format, count, lidar.fields))
    source.notes.about(
        [source.channel_of(c) for c in calibrations if c["token"] in lidars and not _is_identity(c)],
        "frame_id is base_link, a placeholder, although the calibration of {} is not the identity.",
    )
    frameless = Lidar("bin", 0, ())
    return {
        c["token"]: lidars.get(c["token"]) or merged.get(c["sensor_token"], frameless) for c in calibrations
    }


def channels_of(root: Path, frames: list[Row]) -> dict[Channel, list[str]]:
    """Return the file names of the `.pcd.bin` frames, by the channel folder that they are in."""
    names: dict[str, list[str]] = {}
    for frame in frames:
        if frame["filename"].endswith(FRAME_SUFFIX):
            folder, _, name = frame["filename"].rpartition("/")
            names.setdefault(folder, []).append(name)
    channels: dict[Channel, list[str]] = {}
    for folder in names:
        if posixpath.normpath(folder) != ".":  # such a pack would lie outside the data root
            channels.setdefault(Channel(root / posixpath.normpath(folder)), []).extend(names[folder])
    return channels


def pack_notes(root: Path, frames: list[Row]) -> list[str]:
    return [
        f"{channel.folder.relative_to(root)} is packed, but the tables name loose frames: "
        "other readers need `t4tool run`, `t4tool mount` or an export with --files copy."
        for channel in channels_of(root, frames)
        if channel.has_pack()
    ]


def _is_identity(calibration: Row) -> bool:
    return not any(calibration["translation"]) and not any(calibration["rotation"][1:])


def _describe(source: Source, channel: str, frames: list[Row], metainfos: Metainfos) -> Lidar:
    is_pcd = frames[0]["fileformat"] == "pcd"
    alike = [frame for frame in frames if (frame["fileformat"] == "pcd") == is_pcd]
    container = "pcd" if is_pcd else "bin"
    if len(alike) < len(frames):
        source.notes.add(
            f"The frames of {channel} differ in format: its sensor row says {container}, as the first."
        )
    if is_pcd:
        first, *others = _pcd_layouts(source, channel, alike)
    else:
        first, *others = map(_bin_fields, _widths(source, channel, alike, metainfos))
        if extra := [field.name for field in first[len(V0_BIN_FIELDS) :]]:
            source.notes.add(f"{channel} has {len(first)} columns, so {some(extra)} stand for unknown names.")
    if others:
        source.notes.add(
            f"The frames of {channel} differ in their columns: its sensor row gives the first one's width of "
            f"{len(first)}, but others have {some({str(len(fields)) for fields in others})}."
        )
    sources = dict.fromkeys(source.sensors[token]["channel"] for token in metainfos.frames_with_points)
    return Lidar(container, len(frames), first, tuple(sources))


def _bin_fields(width: int) -> tuple[PointField, ...]:
    names = *V0_BIN_FIELDS, *(f"field_{column}" for column in range(len(V0_BIN_FIELDS), width))
    return tuple(PointField(name, "float32") for name in names[:width])


def _pcd_layouts(source: Source, channel: str, frames: list[Row]) -> list[tuple[PointField, ...]]:
    layouts: dict[tuple[PointField, ...], None] = {}
    for frame in frames:
        # Once the columns are known, a damaged frame does not stand in the way of the tables.
        with suppress(*_ABSENT, IsADirectoryError, *([DataError] if layouts else [])):
            layouts[read_pcd_header(source.root / frame["filename"]).fields] = None
    if not layouts:
        cause = f"names {shown(frames[0]['filename'])}, which is absent like every frame of {channel}"
        raise source.error(
            "sample_data", frames[0], "filename", cause, "restore one, since its header is needed"
        )
    return list(layouts)


def _widths(source: Source, channel: str, frames: list[Row], metainfos: Metainfos) -> list[int]:
    """Return each width that occurs, starting with the first frame's."""
    stated = metainfos.widths
    if not stated:
        return _unstated_widths(source, channel, frames)
    bare = [frame for frame in metainfos.frames_without_metainfo if frame["fileformat"] != "pcd"]
    starts_bare = frames[0] in bare
    sizes = _sizes(source, bare)
    if any(size % (4 * stated[0]) for _, size in sizes):
        own = _width_from_sizes(source, channel, sizes)
        return list(dict.fromkeys([own, *stated] if starts_bare else [*stated, own]))
    if starts_bare:
        source.notes.add(
            f"The first frame of {channel} has no metainfo, so its {stated[0]} columns are a later frame's."
        )
    return stated


def _unstated_widths(source: Source, channel: str, frames: list[Row]) -> list[int]:
    """Find the width of frames without metainfo from their packs, or else from their sizes."""
    sizes = _sizes(source, frames)  # first: what is packed and deleted in between then shows in the pack
    widths: dict[int, None] = {}
    for stored in channels_of(source.root, frames):
        if pack := open_packs_through_link(stored):
            with pack:
                if pack.index.raw_bytes:
                    widths[pack.index.width] = None
    found = list(widths) or [_width_from_sizes(source, channel, sizes)]
    if found[0] != DEFAULT_NUM_PTS_FEATS:
        evidence = "its pack has" if widths else "its file sizes show"
        source.notes.add(f"No metainfo gives the width of {channel}, but {evidence} {found[0]} columns.")
    return found


def _sizes(source: Source, frames: list[Row]) -> list[tuple[Row, int]]:
    sizes = []
    for frame in frames:
        with suppress(*_ABSENT):
            sizes.append(
                (frame, os.stat(source.root / frame["filename"]).st_size if frame["filename"] else 0)
            )
    return sizes


def _width_from_sizes(source: Source, channel: str, sizes: list[tuple[Row, int]]) -> int:
    width = likeliest_width([size for _, size in sizes])
    for frame, size in ((frame, size) for frame, size in sizes if not fits(size, width)):
        cause = (
            f"names {frame['filename']}, whose {size:,} bytes are no whole number of points of "
            f"{width} columns, so the frames of {channel} "
            f"fit neither {' nor '.join(map(str, LIKELY_WIDTHS))}"
        )
        cure = "copy the frame again, or give num_pts_feats in a metainfo file"
        raise source.error("sample_data", frame, "filename", cause, cure)
    if not sizes:
        source.notes.add(f"{channel} has neither metainfo nor frame files, so {width} columns are assumed.")
    return width
