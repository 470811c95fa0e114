"""The tables of labels: 3D boxes, 2D boxes and surfaces with their masks, and keypoints."""

from typing import NamedTuple

from t4tool.convert.cameras import Camera
from t4tool.convert.rows import carried_over
from t4tool.convert.samples import Samples
from t4tool.convert.source import Source
from t4tool.convert.vocabulary import convert_visibility
from t4tool.dataset.masks import clean_counts, read_mask
from t4tool.schema.validation import tokens_of
from t4tool.schema.value_types import Row

_MANUAL = {"annotation_type": "manual", "provenance": None, "confidence": None}


class Shape(NamedTuple):
    """A mask that has pixels, in its 1.0 form, and the label's box. If none is stated, that is the mask's."""

    mask: Row
    bbox: list[float]


def convert_sample_annotation(source: Source, samples: Samples) -> list[Row]:
    new_token = samples.new_values("token").get
    boxes, levels = source["sample_annotation"], tokens_of(convert_visibility(source))
    known = tokens_of(source["visibility"]) | {""}
    source.notes.about_rows(
        "sample_annotation",
        [box for box in boxes if box["visibility_token"] not in known],
        "visibility_token is null in {}, where it led nowhere.",
    )
    # Copying a row and filling it in takes half the time of a literal with this many keys.
    rows, blank = [], carried_over("sample_annotation", _MANUAL)
    for box in boxes:
        rows.append(row := blank.copy())
        row["token"], row["instance_token"] = box["token"], box["instance_token"]
        row["sample_token"] = new_token(box["sample_token"], box["sample_token"])
        row["attribute_tokens"] = box["attribute_tokens"]
        row["visibility_token"] = box["visibility_token"] if box["visibility_token"] in levels else None
        row["translation"], row["size"], row["rotation"] = box["translation"], box["size"], box["rotation"]
        row["velocity"], row["acceleration"] = box.get("velocity"), box.get("acceleration")
        row["num_lidar_pts"], row["num_radar_pts"] = box["num_lidar_pts"], box["num_radar_pts"]
        row["next"], row["prev"] = box["next"] or None, box["prev"] or None
        if box.get("automatic_annotation"):
            row.update(_origin_fields(box))
    return rows


def convert_objects(source: Source, cameras: dict[str, Camera]) -> list[Row]:
    labels, rows = source["object_ann"], []
    for label, shape in zip(labels, _read_shapes(source, "object_ann", labels, cameras), strict=True):
        if not (box := shape.bbox if shape else label.get("bbox")):
            raise source.error("object_ann", label, "bbox", "is empty, and so is the mask")
        rows.append(
            {
                "token": label["token"],
                "sample_data_token": label["sample_data_token"],
                "instance_token": label["instance_token"],
                "category_token": label["category_token"],
                "attribute_tokens": label["attribute_tokens"],
                "bbox": box,
                "mask": shape.mask if shape else None,
                "orientation": label.get("orientation"),
                "number": label.get("number"),
                **_origin_fields(label),
            }
        )
    return rows


def convert_surfaces(source: Source, cameras: dict[str, Camera]) -> list[Row]:
    labels = [label for label in source["surface_ann"] if label["category_token"]]
    blank = [label for label in source["surface_ann"] if not label["category_token"]]
    shapes = _read_shapes(source, "surface_ann", labels, cameras)
    objects, rows, empty = tokens_of(source["object_ann"]), [], []
    for label, shape in zip(labels, shapes, strict=True):
        if shape is None:
            empty.append(label)
            continue
        if label["token"] in objects:
            cause = "is also that of an object_ann row, and 1.0 keeps both in one table"
            raise source.error("surface_ann", label, "token", cause, "give one a new token")
        for field in "token", "sample_data_token":
            if not label[field]:
                raise source.error("surface_ann", label, field, "is empty")
        changed: Row = {"instance_token": None, "attribute_tokens": [], "orientation": None, "number": None}
        rows.append(carried_over("object_ann", label, **changed, **shape._asdict(), **_origin_fields(label)))
    source.notes.about_rows("surface_ann", blank, "Left out {} with an empty category_token.")
    source.notes.about_rows("surface_ann", empty, "Left out {} whose mask is null or has no pixels.")
    return rows


def convert_keypoint(source: Source) -> list[Row]:
    labels = source["keypoint"]
    empty = [label for label in labels if not label["keypoints"]]
    source.notes.about_rows("keypoint", empty, "Left out {} with no keypoints.")
    return [
        carried_over("keypoint", label, **_origin_fields(label)) for label in labels if label["keypoints"]
    ]


def _origin_fields(label: Row) -> Row:
    if not label.get("automatic_annotation"):
        return _MANUAL
    models = label.get("autolabel_metadata") or []
    return {
        "annotation_type": "auto",
        "provenance": ", ".join(model["name"] for model in models) or None,
        "confidence": models[0]["score"] if len(models) == 1 else None,
    }


def _read_shapes(
    source: Source, table: str, labels: list[Row], cameras: dict[str, Camera]
) -> list[Shape | None]:
    """Check the labels' masks. Return each one's shape, or None if it has no pixels."""
    shapes: list[Shape | None] = [None] * len(labels)
    masks = {i: label["mask"] for i, label in enumerate(labels) if (label.get("mask") or {}).get("counts")}
    if not masks:
        return shapes
    image_sizes, misfits = _image_sizes(source, cameras), []
    for i, mask in masks.items():
        label, reading = labels[i], read_mask(mask)
        if reading.fault:
            raise source.error(table, label, "mask", reading.fault, "encode the mask again")
        stated = label.get("bbox") if table == "object_ann" else None
        if reading.pixels and (box := stated or reading.box()):
            shapes[i] = Shape({"size": mask["size"], "counts": clean_counts(mask["counts"])}, box)
            if image_sizes.get(label["sample_data_token"], mask["size"]) != mask["size"]:
                misfits.append(label)
    source.notes.about_rows(
        table,
        misfits,
        "The mask size of {} is not the image's (height, width), so pixels and boxes may be wrong.",
    )
    return shapes


def _image_sizes(source: Source, cameras: dict[str, Camera]) -> dict[str, list[int]]:
    sizes = {}
    for frame in source["sample_data"]:
        if frame["height"] and frame["width"]:
            sizes[frame["token"]] = [frame["height"], frame["width"]]
        elif camera := cameras.get(frame["calibrated_sensor_token"]):
            sizes[frame["token"]] = [camera.height, camera.width]
    return sizes
