"""Labels fit their categories and their origins."""

from collections.abc import Iterator

from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.reading.table import where
from t4tool.sanity.rule import ONLY_C, WARNING, Rule, inherited_from_0x
from t4tool.schema.validation import Fault


def _things_and_instances(subject: Subject) -> Iterator[object]:
    categories, instances, labels = map(subject.valid, ("category", "instance", "object_ann"))
    owners, with_instances = labels["instance_token"], set(instances["category_token"])
    first_surface = max(where(owners), default=-1) + 1  # conversion puts surfaces after the objects
    for i, is_thing in enumerate(labels.through("category_token", categories, categories["is_thing"])):
        if is_thing is False and owners[i]:
            yield labels.fault(i, "instance_token", "is set, but the category is no thing")
        elif is_thing and not owners[i]:
            fault, row = (
                labels.fault(i, "instance_token", "is null, but the category is a thing"),
                labels.rows[i],
            )
            was_surface = i >= first_surface and row["mask"] and row["category_token"] in with_instances
            yield inherited_from_0x(subject, fault) if was_surface else fault
    are_things = instances.through("category_token", categories, categories["is_thing"])
    if regions := {token for token, flag in instances.by_token(are_things).items() if flag is False}:
        for table in subject["sample_annotation"], subject["keypoint"]:
            for i in where(map(regions.__contains__, table["instance_token"])):
                yield table.fault(i, "instance_token", "names an instance whose category is no thing")


def _values_not_allowed(subject: Subject) -> Iterator[Fault]:
    categories, labels = subject["category"], subject["object_ann"]
    for key in "orientation", "number":
        allowed = labels.through("category_token", categories, categories[f"has_{key}"])
        for i, value in enumerate(labels[key]):
            if value is not None and allowed[i] is False:
                yield labels.fault(i, key, f"is set, but has_{key} of its category is false")


def _confident_manual_labels(subject: Subject) -> Iterator[Fault]:
    for table in subject.tables("annotation_type"):
        for i, confidence in enumerate(table["confidence"]):
            if confidence is not None and table["annotation_type"][i] == "manual":
                yield table.fault(i, "confidence", "is set on a manual label")


def _unknown_origins(subject: Subject) -> Iterator[Fault]:
    for table in subject.tables("annotation_type"):
        for i, origin in enumerate(table["annotation_type"]):
            if origin not in ("manual", None):
                for key in ("provenance", "confidence") if origin in ("auto", "pseudo") else ("provenance",):
                    if table.raw(key)[i] in (None, ""):
                        yield table.fault(i, key, f"is empty, but the annotation_type is {origin}")


RULES = [
    Rule(
        "REC014",
        "thing-category-instance",
        "Labels of things have instances, and others do not",
        _things_and_instances,
        schemas=ONLY_C,
    ),
    Rule(
        "REC015",
        "orientation-number-allowed",
        "A label has an orientation or number only if its category does",
        _values_not_allowed,
        schemas=ONLY_C,
    ),
    Rule(
        "REC016",
        "manual-label-confidence",
        "A manual label has no confidence",
        _confident_manual_labels,
        schemas=ONLY_C,
    ),
    Rule(
        "REC017",
        "automatic-label-provenance",
        "Other labels say where they come from",
        _unknown_origins,
        WARNING,
        ONLY_C,
    ),
]
