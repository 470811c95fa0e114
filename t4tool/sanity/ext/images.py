"""EXT: images, by their headers, and the cameras that took them."""

from collections.abc import Iterator

from t4tool.dataset.headers import ImageHeader, read_image_header
from t4tool.dataset.kinds import flatten, shown
from t4tool.dataset.validation import Fault
from t4tool.errors import DataError
from t4tool.sanity.ext.frames import Frame, all_frames, frames_with_files
from t4tool.sanity.rule import V0, WARNING, Rule
from t4tool.sanity.subject import Subject, once

IMAGE_FORMATS = "jpg", "png"


def is_image(frame: Frame) -> bool:
    return frame.modality == "camera" if frame.modality else frame.fileformat in IMAGE_FORMATS


@once
def _headers(subject: Subject) -> dict[Frame, ImageHeader | str]:
    """The header of each image that exists, or why it has none."""
    files, headers = subject.files, dict[Frame, ImageHeader | str]()
    for frame in filter(is_image, frames_with_files(subject)):
        if frame.filename and files.size(frame.filename) is not None:
            try:
                headers[frame] = read_image_header(files.root / frame.filename)
            except (DataError, OSError) as error:
                headers[frame] = files.explain(error)
    return headers


@once
def image_sizes(subject: Subject) -> list[tuple[int, int] | None]:
    """For each frame, the width and height that the tables give, or else that its header gives."""

    def size_of(frame: Frame) -> tuple[int, int] | None:
        if frame.width and frame.height and min(frame.width, frame.height) > 0:
            return frame.width, frame.height
        header = _headers(subject).get(frame)
        return (header.width, header.height) if isinstance(header, ImageHeader) else None

    return list(map(size_of, all_frames(subject)))


def _unlike_their_rows(subject: Subject) -> Iterator[Fault | str]:
    table = subject["sample_data"]
    for frame, header in _headers(subject).items():
        if isinstance(header, str):
            yield header
            continue
        if frame.fileformat not in (header.format, None):
            cause = f"is {frame.fileformat}, but {frame.filename} is a {header.format} image"
            yield table.fault(frame.position, "fileformat", cause)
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


def _unusable_intrinsics(subject: Subject) -> Iterator[Fault]:
    sensors, frames = subject["sensor"], subject["sample_data"]
    if subject.is_v1:
        table, key, used = sensors, "camera.intrinsic", set(frames["sensor_token"])
        matrices = [camera and camera["intrinsic"] for camera in sensors["camera"]]
        modalities = sensors["modality"]
    else:
        table, key, used = (
            subject["calibrated_sensor"],
            "camera_intrinsic",
            set(frames["calibrated_sensor_token"]),
        )
        matrices, modalities = table[key], table.through("sensor_token", sensors, sensors["modality"])
    for i, (token, modality, matrix) in enumerate(zip(table["token"], modalities, matrices, strict=True)):
        if modality == "camera" and token in used and matrix is not None:
            numbers = flatten(matrix) if len(matrix) == 3 else matrix
            if not (numbers and numbers[0] and numbers[4]):
                yield table.fault(i, key, f"is {shown(matrix)}, which gives the camera no focal length")


RULES = [
    Rule(
        "EXT110",
        "image-content",
        "Each image has the format and size that its record gives",
        _unlike_their_rows,
    ),
    Rule("EXT111", "image-size-stated", "An image's record gives its size", _sizes_left_out, WARNING, V0),
    Rule("EXT200", "camera-intrinsic", "Each camera with frames has a focal length", _unusable_intrinsics),
]
