"""Sensors and categories, and the labels that refer to them."""

import re
from collections.abc import Iterator
from functools import partial

from t4tool.sanity.reading.frames import frames_of
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import ONLY_0X, Rule, Tolerable
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import flatten, shown

_ON_IMAGES = "object_ann", "surface_ann", "keypoint"
_SIGNAL_WORDS = {
    *("red", "yellow", "amber", "green", "white"),
    *("arrow", "left", "right", "straight", "down", "cross"),
    *("light", "signal"),
}


def _unusable_intrinsics(subject: Subject) -> Iterator[Fault | str]:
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
    # Images with 2D labels alone need no calibration, and ROS gives zeros where there is none.
    has_3d = set(sensors["modality"]) != {"camera"} or subject.table("sample_annotation").rows
    for i, (token, modality, matrix) in enumerate(zip(table["token"], modalities, matrices, strict=True)):
        if modality == "camera" and token in used and matrix is not None:
            numbers = flatten(matrix) if len(matrix) == 3 else matrix
            if not (numbers and numbers[0] and numbers[4]):
                fault = table.fault(i, key, f"is {shown(matrix)}, which gives the camera no focal length")
                yield fault if has_3d else Tolerable(fault)


def _repeated_names(name: str, key: str, subject: Subject) -> Iterator[Fault]:
    return subject[name].repeated(key)


def _labels_off_cameras(subject: Subject) -> Iterator[Fault]:
    for labels in subject.tables("sample_data_token"):
        if labels.name not in _ON_IMAGES or not labels.rows:
            continue
        for i, frame in enumerate(frames_of(subject, labels.name)):
            if frame and frame.modality not in ("camera", None):
                yield labels.fault(i, "sample_data_token", f"names a {frame.modality} frame, not an image")


def _is_signal_state(category: str | None) -> bool:
    return not _SIGNAL_WORDS.isdisjoint(re.split("[^a-z]", (category or "").lower()))


def _categories_unlike_instances(subject: Subject) -> Iterator[Fault | str]:
    """A traffic light's categories are its states, and its instance has the one that it was first seen in."""
    labels, instances, categories = subject["object_ann"], subject["instance"], subject["category"]
    names = categories.by_token(categories["name"])
    states = {token for token, name in names.items() if _is_signal_state(name)}
    due = labels.through("instance_token", instances, instances["category_token"])
    if labels["category_token"] == due:
        return
    in_3d = set(subject.table("sample_annotation")["instance_token"])
    lights = set(
        subject.table("traffic_light")["instance_token"]
        if subject.schema.has("traffic_light", "instance_token")
        else ()
    )
    for i, (own, other, instance) in enumerate(
        zip(labels["category_token"], due, labels["instance_token"], strict=True)
    ):
        if own == other or own not in names or other not in names or instance in lights:
            continue
        if {own, other} <= states or (instance not in in_3d and not states.isdisjoint((own, other))):
            continue
        cause = f"stands for {shown(names[own])}, but that of its instance for {shown(names[other])}"
        fault = labels.fault(i, "category_token", cause)
        yield fault if instance in in_3d else Tolerable(fault)  # loaders give only 3D boxes the instance's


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
    Rule(
        "EXT204",
        "label-category",
        "A 2D box has its instance's category, unless that is a traffic light's state",
        _categories_unlike_instances,
    ),
]
