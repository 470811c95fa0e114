"""The rules that t4-devkit has only for the current revision of 1.0."""

import json
import random
import shutil

import pytest

from t4tool.sanity.catalog import RULES
from t4tool.sanity.rule import ONLY_C
from tests.convert.test_mapping import ODD_VALUES, places
from tests.convert.v0_dataset import V0Dataset, read_tables
from tests.sanity.checking import Editor, check
from tests.sanity.test_1_0 import in_manifest
from tests.sanity.test_added_rules import setting

START = 1_710_000_000_123_456
ORIGIN = {"annotation_type": "manual", "provenance": None, "confidence": None}
POSE = {"translation": [0, 0, 0], "rotation": [1, 0, 0, 0]}
LANELETS = """<relation id="7"><tag k="type" v="lanelet"/></relation><relation id="8">
<tag k="type" v="regulatory_element"/><tag k="subtype" v="traffic_light"/></relation><way id="9"/></osm>"""
VIDEO = {"path": "data/CAM_FRONT/CAM_FRONT.mp4", "format": "av1_mp4", "codec_profile": "main"}
VIDEO |= {"pixel_format": "yuv420p", "bit_depth": 8, "frame_count": 3, "timescale": 10}
CONCAT, FRONT, FRONT_FRAME = 2, 4, 6  # positions of two sensors, and of the first frame of the second


@pytest.fixture(scope="module")
def pristine(tmp_path_factory, t4tool):
    """An export that passes every rule of revision C, with a video, a route and a signal added."""
    folder = tmp_path_factory.mktemp("c")
    source = V0Dataset(folder / "source")
    osm = source.root / "map/lanelet2_map.osm"
    osm.write_text(osm.read_text().replace("</osm>", LANELETS))
    assert t4tool("convert-v0", source.root, "--out", folder / "export", "--files", "copy").returncode == 0
    export = Editor(folder / "export")
    export.set("category", 5, is_thing=False)
    export.set("vehicle", model="taxi")
    export.set("map", map_id="1", version_id="2")
    for table in "sample_annotation", "object_ann":
        for position in range(len(export.rows(table))):
            export.set(table, position, **ORIGIN)
    within("sensor", FRONT, "camera", video=VIDEO)(export)
    (export.root / VIDEO["path"]).touch()
    for index in range(3):
        export.set(
            "sample_data",
            FRONT_FRAME + index,
            filename=VIDEO["path"],
            fileformat="av1_mp4",
            frame_index=index,
        )
    links = {f"{table}_token": export.rows(table)[0]["token"] for table in ("log", "map")}
    route = {
        "valid_from": START,
        "valid_until": START + 9,
        "start_pose": POSE,
        "goal_pose": POSE,
        "source": "manual",
    }
    route |= dict.fromkeys(("route_uuid", "allow_modification", "provenance"))
    export.add(
        "route", token="a", **links, **route, segments=[{"preferred_primitive_id": 7, "primitive_ids": [7]}]
    )
    export.add("route", token="b", valid_from=START + 9, valid_until=None)
    signal = {"regulatory_element_id": 8, "elements": [], "object_ann_token": None, "instance_token": None}
    export.add("traffic_light", token="a", timestamp=START, **signal, **ORIGIN)
    with export.editing("./manifest.json") as manifest:
        for table in "route", "traffic_light":
            manifest["tables"][table] = {"path": f"annotation/{table}.json", "sha256": "0" * 64}
            manifest["capabilities"][table] = True
    return export.root


@pytest.fixture
def export(pristine, tmp_path):
    return Editor(shutil.copytree(pristine, tmp_path / "source/0"))


def at(table, position, **values):
    return lambda export: export.set(table, position, **values)


def within(table, position, block, **values):
    return lambda export: export.set(table, position, **{block: export.rows(table)[position][block] | values})


def naming(table, position, key, target, target_position):
    return lambda export: export.set(table, position, **{key: export.rows(target)[target_position]["token"]})


def emptying(table):
    return lambda export: export.path(table).write_text("[]")


point_labels = within("sensor", CONCAT, "lidar", fields=[{"name": "label", "dtype": "uint8"}])

DEFECTS = [
    ("REC001", lambda export: export.add("scene", token="second")),
    ("REC002", emptying("sample")),
    ("REC003", emptying("sample_data")),
    ("REC004", emptying("ego_pose")),
    ("REC006", emptying("instance")),
    ("REC007", setting("category", index=1)),
    ("REC008", emptying("sensor")),
    ("REC009", setting("sensor", index=1)),
    ("REC010", lambda export: [export.set("instance", position, index=0) for position in (0, 1)]),
    ("REC011", point_labels),
    ("REC012", setting("scene", nbr_samples=2)),
    ("REC013", setting("instance", nbr_annotations=2)),
    ("REC013", naming("instance", 0, "last_annotation_token", "object_ann", 0)),
    ("REC014", setting("object_ann", instance_token=None)),
    ("REC014", at("category", 3, is_thing=True)),
    ("REC014", setting("category", is_thing=False)),
    ("REC015", setting("object_ann", orientation=0.0)),
    ("REC015", setting("object_ann", number=0)),
    ("REC016", setting("keypoint", confidence=0)),
    ("REC017", setting("sample_annotation", annotation_type="corrected")),
    ("REC017", setting("sample_annotation", annotation_type="auto", provenance="model")),
    ("REC018", setting("sample", timestamp=START + 2000)),
    ("REC018", at("sample", 1, has_key_frame=True)),
    ("REC018", at("sample_data", 1, is_key_frame=True)),
    ("REC018", naming("sample_data", 16, "sample_token", "sample", 0)),
    ("REC019", within("sensor", FRONT, "camera", video=VIDEO | {"frame_count": 4})),
    ("REC019", at("sample_data", FRONT_FRAME + 2, frame_index=3)),
    ("REC020", setting("sample_data", frame_index=0)),
    ("REC020", setting("sample_data", fileformat="pcd")),
    ("REC020", at("sample_data", FRONT_FRAME, frame_index=None)),
    ("REC021", at("sample_data", 1, timestamp=START)),
    ("REC021", at("sample_data", FRONT_FRAME, frame_index=5)),
    ("REC022", setting("route", valid_from=5)),
    ("REC023", in_manifest(lambda manifest: manifest["capabilities"]["tasks"].append("segmentation3d"))),
    ("REC023", in_manifest(lambda manifest: manifest["capabilities"].update(scenario=True))),
    ("REC024", in_manifest(lambda manifest: manifest["capabilities"]["modalities"]["camera"].pop())),
    ("REC025", setting("map", version_id="unknown")),
    ("REC026", setting("route", valid_until=START)),
    ("REC026", setting("route", valid_until=None)),
    ("REC027", setting("sensor", rotation=[1.002, 0, 0, 0])),
    ("REC027", within("route", 0, "goal_pose", rotation=[0, 0, 0, 0])),
    ("REC028", naming("sample_annotation", 0, "sample_token", "sample", 1)),
    ("REC028", naming("keypoint", 0, "sample_data_token", "sample_data", FRONT_FRAME + 1)),
    ("REC029", point_labels),
    ("REF005", at("sample_data", 16, sample_token="lost")),
    ("TIV001", at("sample_data", 16, sample_token="lost")),
    ("REF025", within("sensor", CONCAT, "lidar", source_channels=["LIDAR_TOP"])),
    ("REF107", naming("sample_data", 15, "next", "sample_data", 17)),
    ("REF108", naming("sample_data", 2, "next", "sample_data", 5)),
    ("REF204", at("sample_data", FRONT_FRAME, filename="data/CAM_FRONT/00000.jpg")),
    ("REF302", at("instance", 2, map_element={"id": 9, "type": "way"})),
    ("REF302", at("instance", 2, map_element={"id": 400, "type": "node"})),
    ("REF303", setting("traffic_light", regulatory_element_id=7)),
    ("REF304", setting("route", segments=[{"preferred_primitive_id": 7, "primitive_ids": [8]}])),
    ("FMT022", setting("sample_data", filename="")),
    ("FMT033", setting("instance", index=2**15)),
]
WARNINGS = {"REC017", "REC022", "REC024", "REC025", "REC027"}


def test_the_sound_export_passes_and_each_rule_has_a_defect_here(export):
    verdicts = check(export.root)
    assert not verdicts.failed and not verdicts.with_status("SKIPPED")
    assert {rule.id for rule in RULES if rule.schemas == ONLY_C} <= {rule for rule, _ in DEFECTS}


@pytest.mark.parametrize(("rule", "edit"), DEFECTS, ids=[rule for rule, _ in DEFECTS])
def test_a_defect_fails_its_rule(export, rule, edit):
    edit(export)
    verdict = check(export.root)[rule]
    assert (verdict["status"], verdict["severity"]) == ("FAILED", "WARNING" if rule in WARNINGS else "ERROR")


def test_a_surface_of_a_thing_is_only_a_warning_if_it_comes_from_0_x(export):
    export.set("category", 5, is_thing=True)
    verdicts = check(export.root)
    assert (verdicts.failed, verdicts.exit_code) == ({"REC014"}, 0) and "t4sanity fails" in verdicts.text(
        "REC014"
    )
    in_manifest(lambda manifest: manifest.update(migrated_from_schema_version=None))(export)
    assert check(export.root).exit_code == 1


def test_fix_mends_indices_and_counts_and_their_hashes(export):
    before, fixable = read_tables(export.root / "annotation"), {"category", "scene", "instance"}
    export.set("category", 1, index=0)
    export.set("scene", nbr_samples=2)
    export.set("instance", nbr_annotations=2, first_annotation_token=None)
    assert {rule for rule, entry in check(export.root, "--fix").items() if entry["fixed"]} == {
        "REC007",
        "REC012",
        "REC013",
    }
    assert read_tables(export.root / "annotation") == before
    verdicts = check(export.root, "--checksum")
    assert not verdicts.failed and not any(f"/{table}.json" in verdicts.text("STR012") for table in fixable)


def test_fix_leaves_the_indices_alone_if_points_have_labels(export):
    point_labels(export)
    export.set("category", 1, index=0)
    assert (
        "by hand" in check(export.root, "--fix").text("REC007") and export.rows("category")[1]["index"] == 0
    )


def test_any_value_anywhere_gives_a_whole_report(export):
    rng, paths = (
        random.Random(0),
        [*sorted(export.root.glob("annotation/*.json")), export.root / "manifest.json"],
    )
    for _ in range(80):
        path = rng.choice(paths)
        content = json.loads(original := path.read_bytes())
        parent, key = rng.choice(list(places(content)))
        parent[key] = rng.choice(ODD_VALUES)
        path.write_text(json.dumps(content))
        assert "TIV001" in check(export.root, "--checksum") or key == "schema_version"
        path.write_bytes(original)
