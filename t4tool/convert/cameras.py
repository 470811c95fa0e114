"""What the 0.x tables and images say about each camera calibration."""

from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple

from t4tool.convert.source import Source
from t4tool.dataset.images import read_image_header
from t4tool.errors import DataError, some
from t4tool.schema.fields_1_0 import DistortionModel
from t4tool.schema.value_types import Row

_MOST_COEFFICIENTS = 8
_LONGER_OPENCV_MODELS = 12, 14

Size = tuple[int, int]  # width, height


class Camera(NamedTuple):
    width: int
    height: int
    distortion: list[float]
    distortion_model: DistortionModel


def describe_cameras(source: Source, frames: dict[str, list[Row]]) -> dict[str, Camera]:
    """Describe each camera calibration, by its token. One whose image size is unknown is left out."""
    calibrations = source.calibrations("camera")
    own_sizes = {c["token"]: _size(source, c, frames[c["token"]]) for c in calibrations if frames[c["token"]]}
    channel_sizes = {
        source.channel_of(c): own_sizes[c["token"]] for c in reversed(calibrations) if c["token"] in own_sizes
    }
    cameras, sizeless = {}, []
    for calibration in calibrations:
        channel = source.channel_of(calibration)
        size = own_sizes.get(calibration["token"]) or channel_sizes.get(channel)
        if size is None:
            sizeless.append(calibration)
        elif not calibration["camera_intrinsic"]:
            cause = f"is [], but {channel} is a camera"
            raise source.error(
                "calibrated_sensor", calibration, "camera_intrinsic", cause, "fill in its matrix"
            )
        else:
            cameras[calibration["token"]] = Camera(*size, *_distortion(source, calibration))
    channels = some({source.channel_of(calibration) for calibration in sizeless})
    source.notes.about_rows(
        "calibrated_sensor", sizeless, f"Left out {{}}: no frame of {channels} gives an image size."
    )
    _note_doubts(source, [(c, cameras[c["token"]]) for c in calibrations if c["token"] in cameras])
    return cameras


def _size(source: Source, calibration: Row, frames: list[Row]) -> Size:
    stated = dict.fromkeys(map(itemgetter("width", "height"), frames))
    sizes: list[Size] = list(filter(all, stated)) or list(dict.fromkeys(_sizes_in_headers(source, frames)))
    channel = source.channel_of(calibration)
    if not sizes:
        first = frames[0]["filename"]
        cause = f"is 0 on every frame of {channel}, and neither {first} nor a later image can be read"
        raise source.error(
            "sample_data", frames[0], "width or height", cause, "fill them in or restore an image"
        )
    if len(sizes) > 1:
        first, *others = (f"{width}x{height}" for width, height in sizes)
        source.notes.add(
            f"The images of {channel} differ in size: its sensor row says {first}, not {some(others)}."
        )
    return sizes[0]


def _sizes_in_headers(source: Source, frames: list[Row]) -> list[Size]:
    sizes = []
    for frame in frames:
        with suppress(DataError, FileNotFoundError, NotADirectoryError, IsADirectoryError):
            sizes.append(read_image_header(source.root / frame["filename"])[1:])
    return sizes


def _distortion(source: Source, calibration: Row) -> tuple[list[float], DistortionModel]:
    distortion = calibration["camera_distortion"]
    if len(distortion) in _LONGER_OPENCV_MODELS and not any(distortion[_MOST_COEFFICIENTS:]):
        distortion = distortion[:_MOST_COEFFICIENTS]
    try:
        return distortion, DistortionModel.from_num_coefficients(len(distortion))
    except ValueError:
        cause = f"of {source.channel_of(calibration)} has {len(distortion)} coefficients"
        cure = "1.0 has models for 0, 4, 5 and 8, so fit one of those"
        raise source.error("calibrated_sensor", calibration, "camera_distortion", cause, cure) from None


def _note_doubts(source: Source, cameras: list[tuple[Row, Camera]]) -> None:
    channel, notes = source.channel_of, source.notes
    notes.about(
        [channel(row) for row, camera in cameras if camera.distortion != row["camera_distortion"]],
        "The distortion of {} is cut to 8 coefficients, which loses nothing since the others are 0.",
    )
    notes.about(
        [channel(row) for row, camera in cameras if camera.distortion_model is DistortionModel.EQUIDISTANT],
        "The 4 distortion coefficients of {} are declared equidistant, though in 0.x they are k1 k2 p1 p2.",
    )
    notes.about(
        [channel(row) for row, camera in cameras if any(camera.distortion)],
        "is_rectified is true, a placeholder, although the distortion of {} is not zero.",
    )
