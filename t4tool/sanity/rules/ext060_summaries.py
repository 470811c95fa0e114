"""The counts and the first and last records that scenes and instances state."""

from collections import Counter
from collections.abc import Iterator
from itertools import compress
from operator import not_

from t4tool.errors import counted
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.reading.table import Table
from t4tool.sanity.rule import Rule
from t4tool.schema.schemas import T4_0X
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import shown


def _wrong_ends(owners: Table, members: Table, noun: str) -> Iterator[Fault]:
    """Check that the records of each scene or instance form one chain, whose ends it names."""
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
        may_count_2d = subject.schema is not T4_0X or not n_boxes[token]
        for key in "first_annotation_token", "last_annotation_token":
            if (end := instances[key][i]) in labels.positions and end not in boxes.positions:
                may_count_2d = True
                if labels["instance_token"][labels.positions[end]] not in (token, None):
                    yield instances.fault(i, key, f"names {shown(end)}, which belongs to another instance")
        if stated not in (None, n_boxes[token], n_boxes[token] + may_count_2d * n_labels[token]):
            found = counted(n_boxes[token], "sample_annotation record")
            yield instances.fault(i, "nbr_annotations", f"is {shown(stated)}, but the instance has {found}")
    yield from _wrong_ends(instances, boxes, "annotation")


RULES = [
    Rule("EXT060", "scene-summary", "A scene's count, first and last sample are right", _scene_summaries),
    Rule(
        "EXT070", "instance-summary", "An instance's count, first and last box are right", _instance_summaries
    ),
]
