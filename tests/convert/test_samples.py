"""A sample for every frame: on generated drives, and where t4-devkit's converter goes wrong."""

import json
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from t4tool import V0Converter, load_dataset
from t4tool.convert.export import Identity, export_dataset
from t4tool.dataset.search import locate_dataset
from tests.convert.drives import PERIOD, Drive
from tests.sanity.checking import check

DRIVES = st.builds(
    Drive,
    moments=st.integers(1, 9),
    key_every=st.integers(1, 4),
    cameras=st.integers(1, 3),
    has_lidar=st.booleans(),
    camera_delay=st.sampled_from([0, 20_000, 80_000, -30_000]),
    names=st.sampled_from(["numbers", "tokens", "times", "counted"]),
    scenes=st.integers(1, 3),
    scene_gap=st.sampled_from([0, 60_000_000]),
    dropped=st.sampled_from([0.0, 0.4]),
    extra_images=st.booleans(),
    recalibrated=st.booleans(),
    seed=st.integers(0, 1000),
)


def export(root):
    out = root.parent / "export/0"
    export_dataset(locate_dataset(root), Identity("export", 0), out)
    return out


@settings(max_examples=60)
@given(DRIVES)
@example(Drive(scenes=2))
@example(Drive(recalibrated=True))
def test_generated_drives_get_one_sample_for_each_moment(drive):
    with tempfile.TemporaryDirectory() as folder:
        out = export(drive.write(Path(folder, "source")).root)
        tables, verdicts, old = load_dataset(out), check(out, "--checksum"), drive.tables
    assert verdicts.exit_code == 0, {rule: verdicts.text(rule) for rule in verdicts.failed}
    assert verdicts["REC018"]["status"] == verdicts["REC013"]["status"] == "PASSED"

    in_samples = [token for sample in tables.sample for token in sample.data.values()]
    assert sorted(in_samples) == sorted(frame["token"] for frame in old["sample_data"])
    moments_of, samples_of = defaultdict(set), defaultdict(set)
    for token, moment in drive.moment_of.items():
        sample = tables.get("sample", tables.get("sample_data", token).sample_token)
        moments_of[sample.token].add(moment)
        samples_of[moment].add(sample.token)
        assert sample.scene_token == f"scene{moment[0]}"
    assert {len(found) for found in (*moments_of.values(), *samples_of.values())} == {1}

    for label in old["object_ann"] + old["surface_ann"]:
        frame = tables.get("sample_data", tables.get("object_ann", label["token"]).sample_data_token)
        assert frame.token == label["sample_data_token"] and frame.is_key_frame
    for box in old["sample_annotation"]:
        sample = tables.get("sample", tables.get("sample_annotation", box["token"]).sample_token)
        key_frames = [
            f for f in old["sample_data"] if f["is_key_frame"] and f["sample_token"] == box["sample_token"]
        ]
        assert {frame["token"] for frame in key_frames} == set(sample.data.values())


def test_the_images_of_one_moment_share_the_earliest_of_their_samples(tmp_path):
    drive = Drive(moments=2, key_every=1, has_lidar=False).write(tmp_path)
    converter = V0Converter(tmp_path)
    first, _, third, _ = sorted(drive.tables["sample"], key=lambda sample: sample["timestamp"])
    assert [sample["token"] for sample in converter.convert_sample()] == [first["token"], third["token"]]
    assert any("Merged 2 sample rows" in note for note in converter.notes)


def test_boxes_on_a_sample_without_key_frames_stay_with_its_frames(v0):
    clean, last = v0.convert(), v0.rows("sample")[1]["token"]
    with v0.editing("sample_data") as rows:
        for row in rows:
            row["is_key_frame"] &= row["sample_token"] != last
    tables = v0.convert()
    assert all(tables[name] == clean[name] for name in ("sample", "sample_data", "sample_annotation"))
    assert tables.has_note("is_key_frame is now true")


def test_a_sample_with_no_frame_at_its_time_is_kept_only_for_its_boxes(v0):
    time = v0.rows("sample")[1]["timestamp"] + 10 * PERIOD
    v0.add("sample", token="late", timestamp=time)
    tables = v0.convert()
    assert len(tables["sample"]) == 3 and tables.has_note("Left out 1 sample row (late)")
    v0.set("sample_annotation", -1, sample_token="late")
    tables = v0.convert()
    assert [tables["sample"][-1][key] for key in ("token", "timestamp", "has_key_frame")] == [
        "late",
        time,
        False,
    ]
    assert tables["sample_annotation"][-1]["sample_token"] == "late" and tables.has_note("without any frame")


def test_a_scene_with_no_frames_keeps_its_samples_or_is_left_out(v0):
    v0.add("scene", token="bare")
    tables = v0.convert()
    assert len(tables["scene"]) == 1 and tables.has_note("Left out 1 scene row (bare)")
    v0.add("sample", token="lone", scene_token="bare")
    scene = v0.convert()["scene"][1]
    assert (scene["nbr_samples"], scene["first_sample_token"], scene["last_sample_token"]) == (
        1,
        "lone",
        "lone",
    )
    assert check(export(v0.root.parent).parent).exit_code == 0


def test_key_frames_with_different_numbers_stay_in_their_sample(v0):
    clean = v0.convert()
    for number, position in enumerate(v0.frames("LIDAR_CONCAT"), 1):
        v0.set("sample_data", position, filename=f"data/LIDAR_CONCAT/{number:05}.pcd.bin")
    tables = v0.convert()
    assert tables["sample"] == clean["sample"] and tables.has_note("File numbers do not show")
    assert [row["sample_token"] for row in tables["sample_data"]] == [
        row["sample_token"] for row in clean["sample_data"]
    ]


def test_of_two_key_frames_of_a_channel_the_one_at_the_samples_time_stays(v0):
    clean = v0.convert()
    v0.set_frames("LIDAR_CONCAT", is_key_frame=True)
    tables = v0.convert()
    assert [row["token"] for row in tables["sample"]] == [row["token"] for row in clean["sample"]]
    assert all(row["has_key_frame"] for row in tables["sample"])


def test_a_camera_that_starts_late_at_number_0_joins_the_frames_of_its_time(tmp_path):
    drive = Drive(moments=8, key_every=8, cameras=1).write(tmp_path)
    late = [f for f in drive.tables["sample_data"] if not f["width"] or drive.moment_of[f["token"]][1] >= 4]
    for frame in late:
        frame["filename"] = (
            f"data/{frame['width']}/{drive.moment_of[frame['token']][1] - 4 * bool(frame['width'])}.x"
        )
    drive.save("annotation/sample_data.json", json.dumps(late).encode())
    frames = V0Converter(tmp_path).convert_sample_data()
    assert len({(frame["sample_token"], drive.moment_of[frame["token"]]) for frame in frames}) == 8


@pytest.mark.parametrize("rows", [[], None])
def test_a_dataset_without_frames_or_without_samples_converts(tmp_path, rows):
    drive = Drive(key_every=9, has_lidar=False, cameras=1, seed=3).write(tmp_path)
    frames = [{**row, "is_key_frame": False, "sample_token": ""} for row in drive.tables["sample_data"]]
    for table in "object_ann", "surface_ann", *(["sample"] if rows is None else []):
        drive.save(f"annotation/{table}.json", b"[]")
    drive.save("annotation/sample_data.json", json.dumps(frames if rows is None else rows).encode())
    tables = load_dataset(tmp_path)
    assert len(tables.sample) == tables.scene[0].nbr_samples == (6 if rows is None else 1)
