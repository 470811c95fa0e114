"""Whatever 1.0 has no place for gets a note."""

import pytest

from t4tool import V0Converter
from tests.convert.drives import Drive

MODEL = {"name": "m", "score": 0.5}


def test_raw_accelerations_become_null(v0):
    assert v0.rows("ego_pose")[0]["acceleration"] == [0.1, 0.0, 9.8]
    tables = v0.convert()
    assert {(pose["acceleration"], pose["imu"]) for pose in tables["ego_pose"]} == {(None, None)}
    assert tables.has_note("acceleration is null", "gravity")


def test_a_dataset_that_loses_nothing_gets_no_such_note(tmp_path):
    converter = V0Converter(Drive().write(tmp_path).root)
    converter.convert()
    assert not [
        note
        for note in converter.notes
        if "acceleration" in note or ("Left out" in note and "map" not in note)
    ]


@pytest.mark.parametrize(
    ("table", "values", "words"),
    [
        (
            "surface_ann",
            {"instance_token": "a", "attribute_tokens": ["b"]},
            "attribute_tokens, instance_token",
        ),
        ("sample", {"weather": 0}, "weather"),
        ("map", {"category": "semantic_prior"}, "the category of"),
        ("sample_data", {"autolabel_metadata": [MODEL]}, "autolabel_metadata"),
        ("object_ann", {"automatic_annotation": False, "autolabel_metadata": [MODEL]}, "autolabel_metadata"),
        ("keypoint", {"automatic_annotation": True, "autolabel_metadata": [MODEL, MODEL]}, "several models"),
        (
            "surface_ann",
            {"automatic_annotation": True, "autolabel_metadata": [MODEL | {"uncertainty": 0.0}]},
            "uncertainty",
        ),
    ],
)
def test_a_value_that_is_dropped_is_noted(v0, table, values, words):
    before = set(v0.convert().notes)
    v0.set(table, **values)
    (note,) = set(v0.convert().notes) - before
    assert table in note and words in note


def test_empty_extra_keys_are_not_worth_a_note(v0):
    before = v0.convert().notes
    v0.set("surface_ann", instance_token=None, attribute_tokens=[])
    assert v0.convert().notes == before


def test_files_and_sensors_that_are_dropped_are_noted(v0):
    (v0.root / "status.json").write_text("{}")
    v0.add("sensor", token="spare", channel="CAM_SPARE")
    tables = v0.convert()
    for words in (
        "status.json",
        "CAM_SPARE",
        "scale_factor, vertical_datum",
        "info_filename",
        "additional_info",
    ):
        assert tables.has_note(words), words


def test_what_1_0_requires_is_filled_in(v0):
    frame = v0.set("sample_data", v0.frames("CAM_FRONT_RIGHT")[1], filename="")
    v0.set("category", name="")
    v0.set("object_ann", number=3)
    tables = v0.convert()
    assert tables["category"][0]["name"].startswith("unnamed") and tables["category"][0]["has_number"]
    assert tables.has_note("filename", frame) and tables.has_note("name of") and tables.has_note("has_number")


def test_a_lidar_with_frames_of_its_own_is_no_source_channel(v0):
    top = next(sensor["token"] for sensor in v0.rows("sensor") if sensor["channel"] == "LIDAR_TOP")
    with v0.editing("data/LIDAR_CONCAT_INFO/00001.json") as metainfo:
        metainfo["sources"][0]["sensor_token"] = top
    tables = v0.convert()
    assert tables.sensor("LIDAR_CONCAT")["lidar"]["source_channels"] == ["LIDAR_RIGHT", "LIDAR_LEFT"]
    assert tables.has_note("source_channels", "LIDAR_TOP")
