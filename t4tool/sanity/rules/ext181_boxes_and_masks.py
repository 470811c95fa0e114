"""2D boxes and masks fit the images that they are on."""

from collections.abc import Iterator
from functools import partial

from t4tool.dataset.masks import read_mask
from t4tool.sanity.reading.images import image_sizes
from t4tool.sanity.reading.subject import Subject, once
from t4tool.sanity.reading.table import Table, where
from t4tool.sanity.rule import WARNING, Rule
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import shown


def _sizes_under(subject: Subject, labels: Table) -> list[tuple[int, int] | None]:
    """For each label, the width and height of its image."""
    if not labels.rows:
        return []
    return labels.through("sample_data_token", subject["sample_data"], image_sizes(subject))


@once
def _misplaced_boxes(subject: Subject) -> list[tuple[bool, Fault]]:
    """Return each box that has no area or leaves its image, and whether most of it is still inside."""
    labels, found = subject["object_ann"], []
    for i, (box, size) in enumerate(zip(labels["bbox"], _sizes_under(subject, labels), strict=True)):
        if box is None:
            continue
        xmin, ymin, xmax, ymax = box
        if xmax <= xmin or ymax <= ymin:
            found.append((False, labels.fault(i, "bbox", f"is {shown(box)}, which has no area")))
        elif size and (xmin < 0 or ymin < 0 or xmax > size[0] or ymax > size[1]):
            is_mostly_inside = _share_inside(xmin, xmax, size[0]) * _share_inside(ymin, ymax, size[1]) >= 0.5
            place = "partly" if is_mostly_inside else "mostly or wholly"
            cause = f"is {shown(box)}, {place} outside the image of {shown(size[0])} by {shown(size[1])}"
            found.append((is_mostly_inside, labels.fault(i, "bbox", cause)))
    return found


def _share_inside(low: float, high: float, side: int) -> float:
    inside = float(min(high, side)) - float(max(low, 0))
    return max(inside, 0) / ((float(high) - float(low)) or 1)


def _boxes(mostly_inside: bool, subject: Subject) -> Iterator[Fault]:
    return (fault for is_inside, fault in _misplaced_boxes(subject) if is_inside is mostly_inside)


def _bad_masks(subject: Subject) -> Iterator[Fault]:
    for labels in subject.tables("mask"):
        sizes = _sizes_under(subject, labels)
        for i in where(masks := labels["mask"]):
            mask = masks[i]
            reading = read_mask(mask)
            is_blank = not mask["counts"] and len(mask["size"]) == 2  # one way to write a mask with no pixels
            if reading.fault and not is_blank:
                yield labels.fault(i, "mask", reading.fault)
            elif reading.pixels is None:
                if labels.name == "surface_ann":  # on an object, it stands for no mask
                    yield labels.fault(i, "mask", "has no pixels, so the surface has no box")
            elif (size := sizes[i]) and (stated := mask["size"]) != [size[1], size[0]]:
                cause = f"is {shown(stated)}, but the image's [height, width] is {shown(size[::-1])}"
                yield labels.fault(i, "mask.size", cause)


RULES = [
    Rule("EXT181", "bbox-on-image", "A 2D box has an area, most of it in its image", partial(_boxes, False)),
    Rule(
        "EXT182",
        "bbox-within-image",
        "No 2D box reaches over its image's edge",
        partial(_boxes, True),
        WARNING,
    ),
    Rule("EXT190", "mask-content", "Each mask decodes and has its image's size", _bad_masks),
]
