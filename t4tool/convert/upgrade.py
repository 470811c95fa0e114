"""Bringing the tables of revision A, as t4tool 0.1 exported them, to the current revision of 1.0."""

from t4tool.convert.drive import note_accelerations, with_summaries
from t4tool.convert.frames import name_every_frame
from t4tool.convert.notes import Notes
from t4tool.convert.rows import carried_over
from t4tool.convert.samples import Samples
from t4tool.convert.sensors import keep_frameless_sources
from t4tool.convert.vocabulary import complete_categories
from t4tool.schema.fields_1_0 import TABLES_1_0
from t4tool.schema.summaries import instance_summaries, times_by_token
from t4tool.schema.validation import Tables


def upgraded(listed: Tables, notes: Notes) -> Tables:
    """Return every table of 1.0, with or without rows. The rows of `listed` are used again, and changed."""
    tables = {table: listed.get(table, []) for table in TABLES_1_0}
    frames, boxes = tables["sample_data"], tables["sample_annotation"]
    sensors = {sensor["token"]: sensor for sensor in tables["sensor"]}
    name_every_frame(frames, "sensor_token", sensors, notes)
    samples = Samples(tables, "sensor_token", sensors, notes)

    for frame, token, is_key in zip(frames, samples.of_frame, samples.is_key, strict=True):
        frame["sample_token"], frame["is_key_frame"] = token, is_key
    labels = [
        (boxes, "sample_token", samples.new_values("timestamp")),
        (tables["object_ann"], "sample_data_token", times_by_token(frames)),
    ]
    for row, summary in zip(tables["instance"], instance_summaries(tables["instance"], labels), strict=True):
        row.update(summary)
    new_tokens = samples.new_values("token")
    for box in boxes:
        box["sample_token"] = new_tokens[box["sample_token"]]
    note_accelerations(tables["ego_pose"], notes)
    complete_categories(tables["category"], tables["object_ann"], notes)
    keep_frameless_sources(tables["sensor"], {frame["sensor_token"] for frame in frames}, notes)
    return tables | {
        "sample": samples.rows(),
        "scene": with_summaries(tables["scene"], samples),
        "ego_pose": [carried_over("ego_pose", pose, acceleration=None) for pose in tables["ego_pose"]],
    }
