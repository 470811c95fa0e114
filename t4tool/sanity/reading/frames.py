"""The sample_data rows with what their sensors say, in one form for 0.x and 1.0."""

from itertools import repeat
from typing import NamedTuple

from t4tool.sanity.reading.subject import Subject, once
from t4tool.sanity.reading.table import Table, where
from t4tool.schema.value_types import Column, Row

IMAGE_FORMATS = "jpg", "png"


class Frame(NamedTuple):
    """A value is None if it is unknown or invalid."""

    position: int
    token: str | None
    sample_token: str | None
    channel: str | None
    modality: str | None
    filename: str | None
    fileformat: str | None
    is_key_frame: bool | None
    is_valid: bool | None
    has_own_file: bool  # rather than a place in a video or Parquet file
    width: int | None
    height: int | None
    info_filename: str | None


def of_sensor(subject: Subject, key: str) -> Column:
    """For each frame, a field of its sensor."""
    frames, sensors = subject["sample_data"], subject["sensor"]
    if subject.schema.has("sample_data", "sensor_token"):
        return frames.through("sensor_token", sensors, sensors[key])
    calibrations = subject["calibrated_sensor"]
    values = calibrations.through("sensor_token", sensors, sensors[key])
    return frames.through("calibrated_sensor_token", calibrations, values)


@once
def all_frames(subject: Subject) -> list[Frame]:
    table = subject["sample_data"]
    columns = [
        range(len(table.rows)),
        *(table[key] for key in ("token", "sample_token")),
        *(of_sensor(subject, key) for key in ("channel", "modality")),
        *(table[key] for key in ("filename", "fileformat", "is_key_frame", "is_valid")),
    ]
    if subject.schema.has("sensor", "camera"):
        cameras = of_sensor(subject, "camera")
        stored = zip(table.raw("frame_index"), table["fileformat"], strict=True)
        columns.append([index is None and form not in ("av1_mp4", "parquet") for index, form in stored])
        columns += ([camera and camera[side] for camera in cameras] for side in ("width", "height"))
        return list(map(Frame, *columns, repeat(None)))
    return list(map(Frame, *columns, repeat(True), table["width"], table["height"], table["info_filename"]))


@once
def frames_with_files(subject: Subject) -> list[Frame]:
    """The frames that a loader would open a file for."""
    return [f for f in all_frames(subject) if f.is_valid and f.has_own_file and f.filename is not None]


def frames_of(subject: Subject, labels: str) -> list[Frame | None]:
    """For each row of a table of labels, the frame that it is on."""
    if not subject[labels].rows:
        return []
    return subject[labels].through("sample_data_token", subject["sample_data"], all_frames(subject))


@once
def radar_samples(subject: Subject) -> set[str | None]:
    """The samples with only radar frames. TIER IV's converter appends one for each radar message."""
    frames = all_frames(subject)
    with_radar = {frame.sample_token for frame in frames if frame.modality == "radar"}
    return with_radar and with_radar - {frame.sample_token for frame in frames if frame.modality != "radar"}


def is_image(frame: Frame) -> bool:
    return frame.modality == "camera" if frame.modality else frame.fileformat in IMAGE_FORMATS


def dropped_rows(table: Table) -> set[int]:
    """Return the positions of frames with `is_valid` false. Chains skip them, yet they have links."""
    return set(where(valid is False for valid in table["is_valid"])) if table.name == "sample_data" else set()


@once
def channel_files(subject: Subject) -> list[Row | None]:
    """For each 1.0 sensor, the block on the video or Parquet file with all its frames, if it has one."""
    sensors = subject.valid("sensor")
    videos = [camera and camera["video"] for camera in sensors["camera"]]
    containers = [lidar and lidar["container"] for lidar in sensors["lidar"]]
    files = [video or container for video, container in zip(videos, containers, strict=True)]
    return [file if file and file["path"] is not None else None for file in files]
