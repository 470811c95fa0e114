"""Odd forms that TIER IV's converter writes from healthy recordings are no errors."""

import shutil

import pytest

from t4tool.cli.main import main
from tests.sanity.checking import check
from tests.sanity.test_added_rules import (
    IMAGE,
    shifting,
    unannotated,
    with_cameras_alone,
    with_intrinsic,
    with_raw_radar,
)
from tests.synthetic import START_US

CAR, LIGHT, UNMAPPED_LIGHT = range(3)  # rows of object_ann. Only the car has 3D boxes.


def relabel(dataset, label, first, then):
    """Give an instance and its 2D box one category, and add a box of another on a later image."""
    for name in first, then:
        dataset.add("category", token=name, name=name)
    instance = dataset.rows("object_ann")[label]["instance_token"]
    position = [row["token"] for row in dataset.rows("instance")].index(instance)
    dataset.set("instance", position, category_token=first)
    dataset.set("object_ann", label, category_token=first)
    later_image = dataset.rows("sample_data")[IMAGE + 2]["token"]
    dataset.add("object_ann", label, token="later", category_token=then, sample_data_token=later_image)


@pytest.mark.parametrize(
    ("label", "first", "then"),
    [
        (LIGHT, "red", "green"),
        (UNMAPPED_LIGHT, "red", "green"),
        (UNMAPPED_LIGHT, "unknown", "red_straight"),
        (CAR, "traffic_light", "Green-Circle"),
    ],
)
def test_a_traffic_light_changes_its_category_also_in_the_export(dataset, tmp_path, label, first, then):
    relabel(dataset, label, first, then)
    assert check(dataset.root).failed == set()
    assert main(["convert-v0", str(dataset.root), "--out", str(tmp_path / "export"), "-q"]) == 0
    verdicts = check(tmp_path / "export")
    assert (verdicts["EXT204"]["status"], verdicts.exit_code) == ("PASSED", 0)


@pytest.mark.parametrize(
    ("label", "then", "outcome"),
    [
        (CAR, "bus", (1, {"EXT204"})),
        (CAR, "red", (1, {"EXT204"})),
        (UNMAPPED_LIGHT, "bus", (0, {"EXT204"})),
        (LIGHT, "bus", (0, set())),
    ],
)
def test_another_change_of_category_is_an_error_only_beside_3d_boxes(dataset, label, then, outcome):
    relabel(dataset, label, "truck", then)
    verdicts = check(dataset.root)
    assert (verdicts.exit_code, verdicts.failed) == outcome


@pytest.mark.parametrize(("count", "exit_code"), [(1, 0), (2, 1)])
def test_tracked_objects_come_with_empty_frames_and_a_count_of_1(synthetic, count, exit_code):
    for i in range(4):
        synthetic.set("sample_data", i, info_filename="")
        (synthetic.root / f"data/LIDAR_CONCAT/{i:05}.pcd.bin").write_bytes(b"")
    for i in range(12):
        synthetic.set("sample_annotation", i, num_lidar_pts=count)
    assert check(synthetic.root).exit_code == exit_code


def test_a_simulator_s_clock_is_not_taken_for_seconds(synthetic):
    for table in "sample", "sample_data", "ego_pose":
        shifting(table, 1_700_000_000 - START_US)(synthetic)  # 28 minutes after its start
    verdicts = check(synthetic.root)
    assert (verdicts.exit_code, verdicts.failed) == (0, {"EXT082"})


@pytest.mark.parametrize("factor", [1, 1000])
def test_seconds_and_milliseconds_throughout_are_still_errors(synthetic, factor):
    for table in "sample", "sample_data", "ego_pose":
        for i in range(4):
            synthetic.set(table, i, timestamp=(1_700_000_000 + i) * factor)
    assert "EXT081" in check(synthetic.root).failed


def test_a_png_saved_as_jpg_is_a_warning(dataset):
    shutil.copy(dataset.root / "data/CAM_BACK/00001.png", dataset.root / "data/CAM_FRONT/00001.jpg")
    size = {side: dataset.rows("sample_data")[IMAGE + 4][side] for side in ("width", "height")}
    dataset.set("sample_data", IMAGE + 1, **size)
    verdicts = check(dataset.root)
    assert (verdicts.exit_code, verdicts.failed) == (0, {"EXT110"})


def test_radar_messages_have_samples_of_their_own_after_the_lidar_s(dataset):
    with_raw_radar(dataset)
    first, last = dataset.rows("sample")
    dataset.add("sample", token="radar", prev=last["token"], next="", timestamp=first["timestamp"])
    dataset.set("sample", 1, next="radar")
    dataset.set("scene", nbr_samples=3, last_sample_token="radar")
    dataset.set("sample_data", -1, sample_token="radar", is_key_frame=False)
    assert check(dataset.root).failed == set()


def test_cameras_alone_may_have_3d_boxes_and_need_a_calibration_only_then(dataset):
    with_cameras_alone(dataset)
    assert check(dataset.root).failed == set()
    with_intrinsic([0] * 9)(dataset)
    assert check(dataset.root).exit_code == 1
    unannotated(dataset)
    verdicts = check(dataset.root)
    assert (verdicts.exit_code, verdicts.failed) == (0, {"EXT200"})
