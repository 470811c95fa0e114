"""Sensors and categories, and the labels that refer to them."""

from collections.abc import Iterator
from functools import partial

from t4tool.sanity.reading.frames import frames_of
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import ONLY_0X, Rule
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import flatten, shown

_ON_IMAGES = "object_ann", "surface_ann", "keypoint"


def _unusable_intrinsics(subject: Subject) -> Iterator[Fault]:
    sensors, frames = subject["sensor"], subject["sample_data"]
    if subject.schema.has("sensor", "camera"):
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


def _repeated_names(name: str, key: str, subject: Subject) -> Iterator[Fault]:
    return subject[name].repeated(key)


def _labels_off_cameras(subject: Subject) -> Iterator[Fault]:
    for labels in subject.tables("sample_data_token"):
        if labels.name not in _ON_IMAGES or not labels.rows:
            continue
        for i, frame in enumerate(frames_of(subject, labels.name)):
            if frame and frame.modality not in ("camera", None):
                yield labels.fault(i, "sample_data_token", f"names a {frame.modality} frame, not an image")


def _categories_unlike_instances(subject: Subject) -> Iterator[Fault]:
    labels, instances, categories = subject["object_ann"], subject["instance"], subject["category"]
    names = categories.by_token(categories["name"])
    due = labels.through("instance_token", instances, instances["category_token"])
    for i, (own, other) in enumerate(zip(labels["category_token"], due, strict=True)):
        if own != other and own in names and other in names:
            cause = f"stands for {shown(names[own])}, but that of its instance for {shown(names[other])}"
            yield labels.fault(i, "category_token", cause)


RULES = [
    Rule("EXT200", "camera-intrinsic", "Each camera with frames has a focal length", _unusable_intrinsics),
    Rule(
        "EXT201",
        "channel-unique",
        "No two sensors have one channel",
        partial(_repeated_names, "sensor", "channel"),
        schemas=ONLY_0X,
    ),
    Rule(
        "EXT202",
        "category-name-unique",
        "No two categories have one name",
        partial(_repeated_names, "category", "name"),
    ),
    Rule("EXT203", "label-on-camera", "2D labels are on camera frames", _labels_off_cameras),
    Rule("EXT204", "label-category", "A 2D box has its instance's category", _categories_unlike_instances),
]
