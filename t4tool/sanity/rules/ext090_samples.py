"""The key frames and boxes that a sample is made of."""

from collections import Counter
from collections.abc import Iterator
from itertools import compress
from operator import not_

from t4tool.errors import counted
from t4tool.sanity.reading.frames import all_frames, radar_samples
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import Rule
from t4tool.schema.validation import Fault, repeats
from t4tool.schema.value_types import shown


def _key_frames_sharing_a_slot(subject: Subject) -> Iterator[Fault]:
    table, frames = subject["sample_data"], all_frames(subject)
    slots = [
        (f.sample_token, f.channel)
        if f.is_key_frame and f.is_valid and f.sample_token and f.channel
        else None
        for f in frames
    ]
    for i, first in repeats(slots):
        cause = f"is a second key frame of {shown(frames[i].channel)} in its sample, after"
        yield table.fault(i, "", f"{cause} {shown(frames[first].token)}")


def _samples_without_key_frames(subject: Subject) -> Iterator[Fault]:
    frames, samples = subject["sample_data"], subject["sample"]
    filled = set(compress(frames["sample_token"], frames.raw("is_key_frame"))) | radar_samples(subject)
    if subject.schema.has("sample", "has_key_frame"):  # then only those that claim one need one
        filled.update(compress(samples["token"], map(not_, samples["has_key_frame"])))
    for i, token in enumerate(samples["token"]):
        if token and token not in filled:
            yield samples.fault(i, "", "has no key frame")


def _instances_twice_in_a_sample(subject: Subject) -> Iterator[Fault]:
    boxes = subject["sample_annotation"]
    slots = list(zip(boxes["sample_token"], boxes["instance_token"], strict=True))
    for i, first in repeats(slots):
        if all(slots[i]):
            cause = f"is a second box of its instance in its sample, after {shown(boxes['token'][first])}"
            yield boxes.fault(i, "", cause)


def _boxes_without_lidar(subject: Subject) -> Iterator[Fault]:
    samples, n_boxes = subject["sample"], Counter(subject["sample_annotation"]["sample_token"])
    if "lidar" not in subject["sensor"]["modality"]:  # then the boxes come from cameras or a simulator
        return
    with_lidar = {
        frame.sample_token
        for frame in all_frames(subject)
        if frame.modality in ("lidar", None) and frame.is_key_frame is not False
    }
    for i, token in enumerate(samples["token"]):
        if token and token in n_boxes and token not in with_lidar:
            yield samples.fault(i, "", f"has {counted(n_boxes[token], '3D label')}, but no LiDAR key frame")


RULES = [
    Rule(
        "EXT090",
        "one-key-frame-per-channel",
        "A sample has at most one key frame of a channel",
        _key_frames_sharing_a_slot,
    ),
    Rule("EXT091", "sample-has-key-frame", "Each sample has a key frame", _samples_without_key_frames),
    Rule(
        "EXT092",
        "one-box-per-instance",
        "A sample has at most one 3D box of an instance",
        _instances_twice_in_a_sample,
    ),
    Rule("EXT093", "boxes-have-lidar", "A sample with 3D boxes has a LiDAR key frame", _boxes_without_lidar),
]
