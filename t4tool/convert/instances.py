"""The instance table, with the links from traffic lights to the map."""

import re

from t4tool.convert.samples import Samples
from t4tool.convert.source import Source
from t4tool.schema.summaries import instance_summaries, times_by_token
from t4tool.schema.value_types import Row, shown

_WAY_ID = re.compile(r"\s*-?[0-9]{1,19}\s*")
_WAY_LINKS = {"traffic_light": "primitive_id", "traffic_light_instance_map": "traffic_light_linestring_id"}


def convert_instance(source: Source, samples: Samples) -> list[Row]:
    ways, instances, on_images = _way_ids(source), source["instance"], source["object_ann"]
    labels = [
        (source["sample_annotation"], "sample_token", samples.new_values("timestamp")),
        (on_images, "sample_data_token", times_by_token(source["sample_data"]) if on_images else {}),
    ]
    return [
        {
            "token": instance["token"],
            "name": instance["instance_name"],
            "index": None,
            "category_token": instance["category_token"],
            **summary,
            "map_element": {
                "id": ways.get(instance["token"]),
                "type": "way" if instance["token"] in ways else None,
            },
        }
        for instance, summary in zip(instances, instance_summaries(instances, labels), strict=True)
    ]


def _way_ids(source: Source) -> dict[str, int]:
    """Return the ID of each traffic light's way in the map, by instance token. The last row wins."""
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
