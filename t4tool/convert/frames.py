"""The sample_data table, which has a row for each frame."""

import re
from collections.abc import Mapping

from t4tool.convert.notes import Notes
from t4tool.convert.rows import derived_token
from t4tool.convert.samples import Samples
from t4tool.convert.source import Source
from t4tool.dataset.tables import fault_error, key_frames_without_sample, repeated_tokens, table_path
from t4tool.pack.index import FRAME_SUFFIX
from t4tool.schema.validation import tokens_of
from t4tool.schema.value_types import Row

_CONTRARY_SUFFIX = {"pcd": FRAME_SUFFIX, "pcd.bin": ".pcd", "bin": ".pcd"}  # by fileformat
_SENSOR_KEY = "calibrated_sensor_token"


def usable_frames(source: Source) -> list[Row]:
    """Return the 0.x frames that 1.0 can hold. A `fileformat` that contradicts the file name is mended."""
    frames, renamed = source["sample_data"], []
    for frame in frames:
        if (suffix := _CONTRARY_SUFFIX.get(frame["fileformat"])) and frame["filename"].endswith(suffix):
            frame["fileformat"] = suffix.removeprefix(".")
            renamed.append(frame)
    tracks = [frame for frame in frames if frame["fileformat"] == "json"]
    source.notes.about_rows("sample_data", renamed, "fileformat is corrected to fit the file's name in {}.")
    source.notes.about_rows("sample_data", tracks, "Left out {} with the fileformat json, which 1.0 lacks.")
    frames = [frame for frame in frames if frame["fileformat"] != "json"] if tracks else frames
    name_every_frame(frames, _SENSOR_KEY, source.calibrated, source.notes)
    return frames


def name_every_frame(frames: list[Row], sensor_key: str, sensors: Mapping[str, Row], notes: Notes) -> None:
    """Make up a filename for each frame that has none, since 1.0 requires one."""
    nameless = [frame for frame in frames if not frame["filename"]]
    for frame in nameless:
        folder = re.sub(r"[^\w-]", "_", sensors[frame[sensor_key]]["channel"][:80], flags=re.ASCII)
        frame["filename"] = (
            f"data/{folder}/unnamed-{derived_token(frame['token'], 'file')}.{frame['fileformat']}"
        )
    notes.about_rows("sample_data", nameless, "The filename of {} was empty, so it is made up.")


def make_samples(source: Source, frames: list[Row]) -> Samples:
    faults = repeated_tokens("sample", source["sample"])
    if faults := faults or key_frames_without_sample(frames, tokens_of(source["sample"])):
        raise fault_error(table_path(source.root, faults[0].table), faults)
    return Samples(source.tables | {"sample_data": frames}, _SENSOR_KEY, source.calibrated, source.notes)


def convert_sample_data(frames: list[Row], samples: Samples) -> list[Row]:
    return [
        {
            "token": frame["token"],
            "sample_token": sample_token,
            "ego_pose_token": frame["ego_pose_token"],
            "sensor_token": frame["calibrated_sensor_token"],
            "filename": frame["filename"],
            "frame_index": None,
            "fileformat": frame["fileformat"],
            "num_points": None,
            "timestamp": frame["timestamp"],
            "is_key_frame": is_key_frame,
            "is_valid": frame["is_valid"],
            "next": frame["next"] or None,
            "prev": frame["prev"] or None,
        }
        for frame, sample_token, is_key_frame in zip(frames, samples.of_frame, samples.is_key, strict=True)
    ]


def frames_by_calibration(source: Source, frames: list[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {row["token"]: [] for row in source["calibrated_sensor"]}
    for frame in frames:
        groups[frame["calibrated_sensor_token"]].append(frame)
    return groups
