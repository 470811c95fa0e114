"""EXT: what scenes and instances say about their records, and what a sample is made of."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import compress
from operator import not_

from t4tool.dataset.kinds import shown
from t4tool.dataset.validation import Fault, repeats
from t4tool.errors import counted
from t4tool.sanity.ext.frames import all_frames
from t4tool.sanity.packs import packs_of
from t4tool.sanity.rule import WARNING, Rule
from t4tool.sanity.subject import Subject
from t4tool.sanity.table import Table


def _wrong_ends(owners: Table, members: Table, noun: str) -> Iterator[Fault]:
    """Check that each owner names the two ends of the one chain that its members form."""
    owner_of = members[f"{owners.name}_token"]
    n_chains = Counter(compress(owner_of, map(not_, members.raw("prev"))))
    for i, token in enumerate(owners["token"]):
        if token is None:
            continue
        if n_chains[token] > 1:
            yield owners.fault(i, "", f"has its {noun}s in {n_chains[token]:,} chains, not in one")
        for key, outward in (f"first_{noun}_token", "prev"), (f"last_{noun}_token", "next"):
            end = owners[key][i]
            if (j := members.positions.get(end)) is None:
                if not owners.raw(key)[i] and n_chains[token]:
                    yield owners.fault(i, key, f"is empty, but the {owners.name} has {members.name} records")
            elif owner_of[j] not in (token, None):
                yield owners.fault(i, key, f"names {shown(end)}, which belongs to another {owners.name}")
            elif members[outward][j]:
                yield owners.fault(i, key, f"names {shown(end)}, which has a {outward}, so is not the end")


def _scene_summaries(subject: Subject) -> Iterator[Fault]:
    scenes, samples = subject["scene"], subject["sample"]
    n_samples = Counter(samples["scene_token"])
    for i, (token, stated) in enumerate(zip(scenes["token"], scenes["nbr_samples"], strict=True)):
        if token and stated not in (None, n_samples[token]):
            cause = f"is {shown(stated)}, but the scene has {counted(n_samples[token], 'sample')}"
            yield scenes.fault(i, "nbr_samples", cause)
    yield from _wrong_ends(scenes, samples, "sample")


def _instance_summaries(subject: Subject) -> Iterator[Fault]:
    instances, boxes, labels = subject["instance"], subject["sample_annotation"], subject["object_ann"]
    n_boxes, n_labels = Counter(boxes["instance_token"]), Counter(labels["instance_token"])
    for i, (token, stated) in enumerate(zip(instances["token"], instances["nbr_annotations"], strict=True)):
        if token is None:
            continue
        may_count_2d = subject.is_v1 or not n_boxes[token]
        for key in "first_annotation_token", "last_annotation_token":
            if (end := instances[key][i]) in labels.positions and end not in boxes.positions:
                may_count_2d = True
                if labels["instance_token"][labels.positions[end]] not in (token, None):
                    yield instances.fault(i, key, f"names {shown(end)}, which belongs to another instance")
        if stated not in (None, n_boxes[token], n_boxes[token] + may_count_2d * n_labels[token]):
            found = counted(n_boxes[token], "sample_annotation record")
            yield instances.fault(i, "nbr_annotations", f"is {shown(stated)}, but the instance has {found}")
    yield from _wrong_ends(instances, boxes, "annotation")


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
    filled = set(compress(frames["sample_token"], frames.raw("is_key_frame")))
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


def _hidden_gaps(labelled: bool, subject: Subject) -> Iterator[Fault]:
    """Find the dropped frames with no file which have labels, or else which a sample offers a loader."""
    gaps = [
        frame
        for frame in all_frames(subject)
        if frame.is_valid is False
        and not (
            frame.filename
            and (subject.files.exists(frame.filename) or packs_of(subject).entry(frame.filename))
        )
    ]
    if not gaps:
        return
    with_boxes = set(subject.table("sample_annotation")["sample_token"]) - {None}
    with_labels = {
        token for table in subject.tables("sample_data_token") for token in table["sample_data_token"]
    }
    with_labels.discard(None)
    for frame in gaps:
        has_boxes = frame.is_key_frame and frame.sample_token in with_boxes
        if frame.token in with_labels or (has_boxes and frame.modality == "lidar"):
            if labelled:
                yield subject["sample_data"].fault(
                    frame.position, "", "has labels, but is_valid is false and it has no file"
                )
        elif frame.is_key_frame and frame.sample_token and not labelled:
            yield subject["sample_data"].fault(
                frame.position, "", "is a key frame, but is_valid is false and it has no file"
            )


RULES = [
    Rule("EXT060", "scene-summary", "A scene's count, first and last sample are right", _scene_summaries),
    Rule(
        "EXT070", "instance-summary", "An instance's count, first and last box are right", _instance_summaries
    ),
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
    Rule(
        "EXT220",
        "labelled-frame-presence",
        "An invalid frame with labels has a file",
        partial(_hidden_gaps, True),
    ),
    Rule(
        "EXT221",
        "key-frame-presence",
        "An invalid key frame of a sample has a file",
        partial(_hidden_gaps, False),
        WARNING,
    ),
]
