"""The values of a 1.0 dataset that follow from its other tables. Conversion and rules share them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count, repeat
from operator import itemgetter
from typing import Any

from t4tool.schema.fields_0x import MODALITIES
from t4tool.schema.validation import Tables
from t4tool.schema.value_types import Row

CAPABILITY_TABLES = "map", "route", "traffic_light", "vehicle_state", "scenario"


def instance_summaries(
    instances: list[Row], labels: Iterable[tuple[list[Row], str, Mapping[str, int]]]
) -> list[Row]:
    """Return the count, first label and last label of each instance. Labels of one time go by token.

    Each item of `labels` is a table, the key that says what a row is on, and the time for each such token.
    """
    timed: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for rows, key, time_of in labels:
        times = map(time_of.get, map(itemgetter(key), rows), repeat(0))
        for row, time in zip(rows, times, strict=True):
            timed[row["instance_token"]].append((time, row["token"]))
    return [
        {
            "nbr_annotations": len(own),
            "first_annotation_token": min(own)[1] if own else None,
            "last_annotation_token": max(own)[1] if own else None,
        }
        for own in (timed[instance["token"]] for instance in instances)
    ]


def times_by_token(rows: list[Row]) -> dict[str, int]:
    return dict(map(itemgetter("token", "timestamp"), rows))


def completed_indices(indices: list[Any]) -> list[Any]:
    """Give each category an index of its own.

    The first category with an index keeps it. Others get their position, or else the lowest free number.
    """
    holders: dict[Any, int] = {}
    for position, index in enumerate(indices):
        if index is not None:
            holders.setdefault(index, position)
    lacking = sorted(set(range(len(indices))).difference(holders.values()))
    displaced = [position for position in lacking if holders.setdefault(position, position) != position]
    holders.update(zip((index for index in count() if index not in holders), displaced, strict=False))
    return sorted(holders, key=holders.__getitem__)


def has_point_field(sensors: list[Row], *names: str) -> bool:
    lidars = filter(None, map(itemgetter("lidar"), sensors))
    return any(field["name"] in names for lidar in lidars for field in lidar["fields"])


def capabilities(tables: Tables) -> Row:
    """Return the manifest's `capabilities` for valid tables. An absent table counts as empty."""
    tables = defaultdict(list, tables)
    things = {category["token"] for category in tables["category"] if category["is_thing"]}
    has_lamps = any(instance["map_element"]["id"] is not None for instance in tables["instance"])
    applies = {
        "detection3d": tables["sample_annotation"],
        "detection2d": any(label["category_token"] in things for label in tables["object_ann"]),
        "segmentation2d": any(label["mask"] for label in tables["object_ann"]),
        "segmentation3d": has_point_field(tables["sensor"], "label"),
        "keypoint": tables["keypoint"],
        "traffic_light": tables["traffic_light"] or has_lamps,
        "prediction": tables["sample"] and all(map(itemgetter("has_key_frame"), tables["sample"])),
        "planning": tables["scenario"],
    }
    used = set(map(itemgetter("sensor_token"), tables["sample_data"]))
    sensors = [sensor for sensor in tables["sensor"] if sensor["token"] in used]
    return {
        "tasks": [task for task in applies if applies[task]],
        "modalities": {
            modality: list(dict.fromkeys(s["channel"] for s in sensors if s["modality"] == modality))
            for modality in MODALITIES
        },
        **{table: bool(tables[table]) for table in CAPABILITY_TABLES},
    }
