"""The sample_data and sample tables."""

from t4tool.convert.source import Source, carried_over
from t4tool.pack.index import FRAME_SUFFIX
from t4tool.schema.value_types import Row

_CONTRARY_SUFFIX = {"pcd": FRAME_SUFFIX, "pcd.bin": ".pcd", "bin": ".pcd"}  # by fileformat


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
    return [frame for frame in frames if frame["fileformat"] != "json"] if tracks else frames


def convert_sample_data(frames: list[Row]) -> list[Row]:
    return [
        {
            "token": frame["token"],
            "sample_token": frame["sample_token"] or None,
            "ego_pose_token": frame["ego_pose_token"],
            "sensor_token": frame["calibrated_sensor_token"],
            "filename": frame["filename"],
            "frame_index": None,
            "fileformat": frame["fileformat"],
            "num_points": None,
            "timestamp": frame["timestamp"],
            "is_key_frame": frame["is_key_frame"],
            "is_valid": frame["is_valid"],
            "next": frame["next"] or None,
            "prev": frame["prev"] or None,
        }
        for frame in frames
    ]


def convert_sample(source: Source) -> list[Row]:
    return [
        carried_over("sample", row, next=row["next"] or None, prev=row["prev"] or None)
        for row in source["sample"]
    ]


def frames_by_calibration(source: Source, frames: list[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {row["token"]: [] for row in source["calibrated_sensor"]}
    for frame in frames:
        groups[frame["calibrated_sensor_token"]].append(frame)
    return groups
