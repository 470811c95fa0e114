"""The mapping against t4-devkit's results, and files as people save them."""

import copy
import json
import os
import random

import pytest

import t4tool
from t4tool import DataError, DistortionModel, V0Converter
from t4tool.convert.export import export_dataset, identity_of
from t4tool.dataset.search import locate_dataset
from tests.convert.v0_dataset import DATA, read_tables, snapshot, with_rows

PROJECTOR = "map/map_projector_info.yaml"


def expected_tables():
    return read_tables(DATA / "expected")


def test_the_writers_dataset_gives_the_reference_tables_and_is_not_changed(v0):
    before = snapshot(v0.root)
    assert with_rows(V0Converter(v0.root).convert()) == expected_tables()
    assert snapshot(v0.root) == before


@pytest.mark.parametrize("case", ["sample", "writer", "writer-b"])
def test_the_shared_cases_give_the_reference_tables(shared, case):
    folder = shared / "data/convert" / case
    assert with_rows(V0Converter(str(folder / "dataset")).convert()) == read_tables(folder / "expected-c")


def test_each_table_has_a_method_that_works_alone(v0):
    for table, rows in expected_tables().items():
        assert getattr(V0Converter(v0.root), f"convert_{table}")() == rows


def test_converting_twice_gives_the_same_tables_and_notes(v0):
    converter = V0Converter(v0.root)
    first = copy.deepcopy(converter.convert()), converter.notes
    assert (converter.convert(), converter.notes) == first


def test_a_subclass_can_replace_placeholders(v0):
    class Measured(V0Converter):
        FALLBACKS = t4tool.FALLBACKS | {"vehicle.model": "jpntaxi", "vehicle.length": 4.4}

    class Flat(V0Converter):
        FALLBACKS = t4tool.FALLBACKS | {"vehicle.height": 0}

    (vehicle,) = Measured(v0.root).convert()["vehicle"]
    assert (vehicle["model"], vehicle["length"], vehicle["width"]) == ("jpntaxi", 4.4, 1.0)
    with pytest.raises(DataError, match="height is 0"):
        Flat(v0.root).convert_and_validate()


def test_distortion_models_and_bin_fields_are_public():
    models = [DistortionModel.from_num_coefficients(count) for count in (0, 4, 5, 8)]
    assert models == ["none", "equidistant", "plumb_bob", "rational_polynomial"]
    with pytest.raises(ValueError, match="12"):
        DistortionModel.from_num_coefficients(12)
    assert t4tool.V0_BIN_FIELDS == ("x", "y", "z", "intensity", "channel", "return_type", "time_stamp")


def test_the_instance_map_wins_over_traffic_light_and_the_last_row_over_the_first(v0):
    first, second, lamp, *_ = (instance["token"] for instance in v0.rows("instance"))
    v0.add("traffic_light", token="a", instance_token=first, primitive_id="1")
    v0.add("traffic_light", token="b", instance_token=first, primitive_id="2")
    with v0.editing("traffic_light") as rows:
        rows.append({"token": "c", "instance_token": second})
    v0.add("traffic_light_instance_map", instance_token=lamp, traffic_light_linestring_id=77)
    tables = v0.convert()
    assert [instance["map_element"]["id"] for instance in tables["instance"][:3]] == [2, None, 77]
    assert tables.has_note("primitive_id", second)
    v0.set("traffic_light", primitive_id="way 4")
    v0.assert_refused("traffic_light.json", "primitive_id", "way 4")


def test_a_lidar_with_no_points_anywhere_has_no_fields(v0):
    v0.add("sensor", token="spare", channel="LIDAR_SPARE", modality="lidar")
    v0.add("calibrated_sensor", token="spare", sensor_token="spare")
    lidar = v0.convert().sensor("LIDAR_SPARE")["lidar"]
    assert (lidar["container"]["format"], lidar["container"]["frame_count"], lidar["fields"]) == (
        "bin",
        0,
        [],
    )


def test_unknown_tables_are_noted(v0):
    v0.path("weather").write_text("[{}, {}]")
    v0.path("broken").write_text("{")
    v0.path("._sample").write_bytes(b"\0\5")
    tables = v0.convert()
    assert tables.has_note("weather.json", "2 rows") and tables.has_note("broken.json", "unreadable")
    assert not tables.has_note("._sample")


def test_tokens_that_no_loader_follows_are_kept_and_noted(v0):
    box = v0.set("sample_annotation", 1, next="cut")
    v0.set("instance", 3, category_token="gone")
    tables = v0.convert()
    assert tables["sample_annotation"][1]["next"] == "cut"
    assert tables.has_note("next leads nowhere", box) and tables.has_note("category_token leads nowhere")


def respelled(value, spell):
    if isinstance(value, dict):
        return spell({key: respelled(item, spell) for key, item in value.items()})
    return [respelled(item, spell) for item in value] if isinstance(value, list) else spell(value)


SPELLINGS = {
    "integers for floats": lambda v: int(v) if isinstance(v, float) and v.is_integer() else v,
    "floats for integers": lambda v: float(v) if type(v) is int else v,
    "extra keys": lambda v: {"備考": [1], **v} if isinstance(v, dict) else v,
    "keys in any order": lambda v: (
        dict(random.Random(str(v)).sample([*v.items()], len(v))) if isinstance(v, dict) else v
    ),
    "nulls left out": lambda v: {k: x for k, x in v.items() if x is not None} if isinstance(v, dict) else v,
    "other letter case": lambda v: v.swapcase() if v in ("jpg", "lidar", "camera", "HIGH", "on") else v,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_other_spellings_convert_like_clean_ones(v0, spelling):
    for path in v0.root.rglob("*.json"):
        path.write_text(json.dumps(respelled(json.loads(path.read_bytes()), SPELLINGS[spelling])))
    assert with_rows(v0.convert()) == expected_tables()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_crlf_change_nothing(v0, encoding):
    for path in [*v0.root.rglob("*.json"), v0.root / PROJECTOR]:
        path.write_text(path.read_text(), encoding, newline="\r\n")
    assert with_rows(v0.convert()) == expected_tables()


@pytest.mark.parametrize(
    ("table", "values", "field"),
    [
        ("sample", {"timestamp": "12"}, "timestamp"),
        ("sample", {"timestamp": 1.5}, "timestamp"),
        ("sample", {"timestamp": True}, "timestamp"),
        ("sample", {"timestamp": 1710000000123456000, "scene_token": None}, "scene_token"),
        ("ego_pose", {"rotation": [1, 0, 0]}, "rotation"),
        ("ego_pose", {"twist": ["a"] * 6}, "twist"),
        ("sample_annotation", {"num_lidar_pts": -1}, "num_lidar_pts"),
        ("sample_annotation", {"attribute_tokens": "moving"}, "attribute_tokens"),
        ("sample_annotation", {"autolabel_metadata": [{"name": "m", "score": 2}]}, "[0].score"),
        ("sample_data", {"fileformat": "tiff"}, "fileformat"),
        ("sample_data", {"sample_token": ""}, "sample_token"),
        ("object_ann", {"bbox": [9, 0, 1, 1]}, "bbox"),
        ("keypoint", {"keypoints": [[1, 2, 3]]}, "keypoints"),
        ("vehicle_state", {"indicators": {"left": "on"}}, "indicators.right"),
    ],
)
def test_a_wrong_value_is_named_by_file_token_and_field(v0, table, values, field):
    v0.assert_refused(v0.path(table), v0.set(table, **values), field)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not valid JSON"),
        ("{}", "not a list"),
        ("[1]", "row 0"),
        ("[{}]", "token is missing"),
        ("[" * 10**5, "nested"),
    ],
    ids=["empty", "object", "number", "no token", "deep"],
)
def test_a_file_that_is_no_table_is_refused(v0, content, cause):
    v0.path("sample").write_text(content)
    v0.assert_refused(v0.path("sample"), cause)


@pytest.mark.parametrize("table", ["sample", "sensor", "calibrated_sensor", "surface_ann"])
def test_a_repeated_token_is_refused(v0, table):
    v0.add(table)
    v0.assert_refused(v0.path(table), v0.rows(table)[0]["token"], "earlier row")


@pytest.mark.parametrize("name", ["annotation/sample.json", "data/LIDAR_CONCAT_INFO/00001.json", PROJECTOR])
def test_a_named_pipe_is_refused_without_waiting(v0, name):
    (v0.root / name).unlink()
    os.mkfifo(v0.root / name)
    v0.assert_refused(name, "not a regular file")


@pytest.mark.parametrize(
    ("text", "projector_type", "grid", "latitude"),
    [
        ("", None, None, None),
        ("projector_type: mgrs\nmgrs_grid: 54SUE\n", "MGRS", "54SUE", None),
        ("map_origin: {latitude: 35e0}", None, None, 35.0),
        ("map_origin: {latitude: .nan}", None, None, None),
    ],
)
def test_projector_files(v0, text, projector_type, grid, latitude):
    (v0.root / PROJECTOR).write_text(text)
    origin = {"lat": latitude, "lon": None, "alt": None}
    assert v0.convert()["map"][0]["projector"] == {
        "type": projector_type,
        "mgrs_grid": grid,
        "origin": origin,
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("projector_type: Mercator", "projector_type is 'Mercator'"),
        ("- MGRS", "a list"),
        ("map_origin: {latitude: north}", "map_origin.latitude"),
        ("a: [", "line 1"),
        ("a: 2024-13-45", "month"),
        ("a: !!python/name:os.getcwd ''", "constructor"),
        ("[" * 60_000, "nested"),
        ("- " * 2000, "nested"),
        (
            "a0: &a0 {k: 1}\n" + "".join(f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(40)),
            "aliases",
        ),
        ("#" * 10**5, "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_projector_file_is_refused(v0, text, cause):
    (v0.root / PROJECTOR).write_text(text)
    v0.assert_refused(PROJECTOR, cause)


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


ODD_VALUES = [
    None,
    True,
    0,
    -1,
    10**30,
    10**400,
    0.5,
    float("nan"),
    "",
    "x",
    "\ud800",
    "\0",
    "data",
    "..",
    [],
    [[]],
    [None],
    {},
    {"models": 1},
]


def test_any_value_anywhere_gives_valid_tables_or_a_data_error(v0):
    rng, outcomes = random.Random(0), set()
    paths = [*sorted(v0.root.glob("annotation/*.json")), v0.root / "data/LIDAR_CONCAT_INFO/00000.json"]
    dataset = locate_dataset(v0.root)
    for _ in range(500):
        path = rng.choice(paths)
        content = json.loads(original := path.read_bytes())
        parent, key = rng.choice(list(places(content)))
        parent[key] = rng.choice(ODD_VALUES)
        path.write_text(json.dumps(content))
        try:
            export_dataset(dataset, identity_of(dataset), None)
            outcomes.add("valid")
        except DataError as error:
            assert "FALLBACKS" not in str(error)  # the source's own file is named
            outcomes.add("refused")
        path.write_bytes(original)
    assert outcomes == {"valid", "refused"}
