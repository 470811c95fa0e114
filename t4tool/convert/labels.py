"""The parts of 0.x labels that take more than copying: masks, origins and links to the map."""

import re
from typing import NamedTuple

from t4tool.convert.cameras import Camera
from t4tool.convert.source import Source
from t4tool.dataset.masks import clean_counts, read_mask
from t4tool.schema.value_types import Row, shown

_WAY_ID = re.compile(r"\s*-?[0-9]{1,19}\s*")
_WAY_LINKS = {"traffic_light": "primitive_id", "traffic_light_instance_map": "traffic_light_linestring_id"}
_MANUAL = {"annotation_type": "manual", "provenance": None, "confidence": None}


class Shape(NamedTuple):
    """A mask that has pixels, as 1.0 stores it, and its label's box: the stated one, or else the mask's."""

    mask: Row
    box: list[float]


def origin_fields(label: Row) -> Row:
    if not label.get("automatic_annotation"):
        return _MANUAL
    models = label.get("autolabel_metadata") or []
    return {
        "annotation_type": "auto",
        "provenance": ", ".join(model["name"] for model in models) or None,
        "confidence": models[0]["score"] if len(models) == 1 else None,
    }


def read_shapes(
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


def way_ids(source: Source) -> dict[str, int]:
    """Return the ID of each traffic light's way in the map, by instance token. The last word wins."""
    instances, ids = {instance["token"] for instance in source["instance"]}, {}
    for table, field in _WAY_LINKS.items():
        without_id, without_instance = [], []
        for row in source[table]:
            if row.get(field) in (None, ""):
                without_id.append(row["instance_token"])
            elif not _WAY_ID.fullmatch(str(row[field])):
                raise source.error(table, row, field, f"is {shown(row[field])}, not the decimal ID of a way")
            elif row["instance_token"] in instances:
                ids[row["instance_token"]] = int(row[field])
            else:
                without_instance.append(row["instance_token"])
        source.notes.about(without_id, f"Skipped the {table} rows without a {field}, for the instances {{}}.")
        source.notes.about(without_instance, f"Skipped the {table} rows whose instance is absent: {{}}.")
    return ids
