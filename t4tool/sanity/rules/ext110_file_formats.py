"""Images and point clouds have the format that their records state."""

from collections.abc import Iterator

from t4tool.sanity.reading.clouds import lidar_frames
from t4tool.sanity.reading.frames import IMAGE_FORMATS, frames_with_files, is_image
from t4tool.sanity.reading.images import image_headers
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import ONLY_0X, WARNING, Rule, Tolerable
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import shown


def _unlike_their_rows(subject: Subject) -> Iterator[Fault | str]:
    table = subject["sample_data"]
    for frame, header in image_headers(subject).items():
        if isinstance(header, str):
            yield header
            continue
        if frame.fileformat not in (header.format, None):
            cause = f"is {frame.fileformat}, but {frame.filename} is a {header.format} image"
            fault = table.fault(frame.position, "fileformat", cause)
            # TIER IV's converter calls every compressed image jpg, and decoders go by the content.
            is_only_misnamed = frame.fileformat == "jpg" and str(frame.filename).endswith(".jpg")
            yield Tolerable(fault) if is_only_misnamed else fault
        if (frame.width or header.width, frame.height or header.height) != (header.width, header.height):
            stated, found = (
                f"{shown(frame.width)} by {shown(frame.height)}",
                f"{header.width} by {header.height}",
            )
            yield table.fault(frame.position, "", f"has the size {stated}, but {frame.filename} is {found}")


def _sizes_left_out(subject: Subject) -> Iterator[Fault]:
    for frame in frames_with_files(subject):
        if 0 in (frame.width, frame.height) and is_image(frame):
            yield subject["sample_data"].fault(
                frame.position, "", "is an image, but its width or height is 0"
            )


def _wrong_formats(subject: Subject) -> Iterator[Fault]:
    for frame, name in lidar_frames(subject).items():
        if frame.fileformat in IMAGE_FORMATS:
            cause = f"is {frame.fileformat}, but the sensor is a {frame.modality}"
        elif frame.fileformat and not name.endswith((".pcd", ".bin")):
            cause = f"is {frame.fileformat}, but the name {shown(name)} ends in neither .pcd nor .bin"
        else:
            continue
        yield subject["sample_data"].fault(frame.position, "fileformat", cause)


def _loosely_named_formats(subject: Subject) -> Iterator[Fault]:
    for frame, name in lidar_frames(subject).items():
        other_suffix = ".bin" if frame.fileformat == "pcd" else ".pcd"
        if frame.fileformat in ("pcd", "bin", "pcd.bin") and name.endswith(other_suffix):
            cause = f"is {frame.fileformat}, but loaders go by the name {shown(name)}"
            yield subject["sample_data"].fault(frame.position, "fileformat", cause)


RULES = [
    Rule(
        "EXT110",
        "image-content",
        "Each image is whole, and has the format and size that its record gives",
        _unlike_their_rows,
    ),
    Rule(
        "EXT111", "image-size-stated", "An image's record gives its size", _sizes_left_out, WARNING, ONLY_0X
    ),
    Rule("EXT112", "pointcloud-format", "LiDAR and radar frames are point cloud files", _wrong_formats),
    Rule(
        "EXT113",
        "pointcloud-format-name",
        "A point cloud's fileformat fits its file name",
        _loosely_named_formats,
        WARNING,
    ),
]
