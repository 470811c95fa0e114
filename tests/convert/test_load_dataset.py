"""`load_dataset` and its records, for both formats."""

import gc
import json
import pickle
import shutil
from dataclasses import asdict

import pytest

from t4tool import DataError, T4Tables, load_dataset
from t4tool.convert.export import Identity, export_dataset
from t4tool.dataset.search import locate_dataset
from t4tool.schema.fields_1_0 import TABLES_1_0
from tests.convert.v0_dataset import DATA


@pytest.fixture
def export(v0, tmp_path):
    export_dataset(locate_dataset(v0.root), Identity("scene", 4), tmp_path / "scene/4", "none")
    return tmp_path / "scene/4"


def edit(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))


def test_both_formats_load_as_the_same_records(v0, export):
    old, new = load_dataset(export.parent, "3"), load_dataset(str(export.parent))
    assert isinstance(old, T4Tables) and gc.isenabled()
    assert all(getattr(old, table) == getattr(new, table) for table in TABLES_1_0)
    assert old.manifest is None and set(old.notes) < set(new.notes)
    assert (new.manifest.version, new.manifest.capabilities.map) == (4, True)
    assert new.manifest.tables["log"].path == "annotation/log.json"
    for table, rows in v0.convert().items():
        assert [{key: asdict(record)[key] for key in rows[0]} for record in getattr(new, table)] == rows


def test_a_dropped_key_frame_does_not_hide_a_valid_one(v0):
    v0.add("sample_data", token="dropped", is_valid=False, next="")
    assert load_dataset(v0.root).sample[0].data["LIDAR_CONCAT"] == v0.rows("sample_data")[0]["token"]


def test_records_are_typed_at_every_depth(v0):
    tables = load_dataset(v0.root)
    assert [type(rows[0]).__name__ for rows in (tables.sample, tables.sample_data)] == [
        "Sample",
        "SampleData",
    ]
    assert tables.sensor[2].lidar.fields[4].name == "channel" and tables.sensor[2].camera is None
    assert tables.map[0].projector.origin.lat == 35.6762 and tables.route == []
    assert pickle.loads(pickle.dumps(tables)).sensor == tables.sensor


def test_shortcuts(v0):
    tables = load_dataset(v0.root)
    first, sweep, last = tables.sample
    assert len(last.data) == len(sweep.data) == 6 and not sweep.has_key_frame
    frame = tables.get("sample_data", last.data["LIDAR_CONCAT"])  # not the sweep before it
    assert (frame.filename, frame.channel, frame.modality) == (
        "data/LIDAR_CONCAT/00002.pcd.bin",
        "LIDAR_CONCAT",
        "lidar",
    )
    assert first.ann_3ds == [
        row["token"] for row in v0.rows("sample_annotation") if row["sample_token"] == first.token
    ]
    assert [tables.get("sample_annotation", token).category_name for token in first.ann_3ds] == ["car", "car"]
    assert tables.get("object_ann", last.ann_2ds[-1]).category_name == "vegetation"
    assert (len(first.ann_2ds), len(last.ann_2ds)) == (4, 2)


def test_get_names_what_it_cannot_find(v0):
    tables = load_dataset(v0.root)
    with pytest.raises(KeyError, match=r"sample has no record .*'nowhere'"):
        tables.get("sample", "nowhere")
    with pytest.raises(KeyError, match="no table 'calibrated_sensor'"):
        tables.get("calibrated_sensor", "any")


def test_the_devkits_own_tables_load_and_unlisted_ones_are_not_read(export):
    shutil.copytree(DATA / "expected", export / "annotation", dirs_exist_ok=True)
    (export / "annotation/route.json").write_text("no table")
    assert load_dataset(export).sample[1].has_key_frame is False


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("manifest", lambda m: m.update(schema_version="2.0.0", more=1), r'schema_version is "2\.0\.0"'),
        ("manifest", lambda m: m.pop("assets"), "assets is missing"),
        ("manifest", lambda m: m["tables"].pop("log"), "does not list log"),
        (
            "manifest",
            lambda m: m["tables"]["log"].update(path="../3/annotation/log.json"),
            "out of the data root",
        ),
        ("manifest", lambda m: m["tables"]["log"].update(path="gone.json"), "gone.json: no such file"),
        ("manifest", lambda m: m.pop("history"), "history is missing.*drafts in between"),
        ("annotation/sample", lambda rows: rows[0].pop("has_key_frame"), "has_key_frame is missing"),
        ("annotation/sample", lambda rows: rows.pop(1), r"sample_data\.json.*sample_token"),
        ("annotation/sample_data", lambda rows: rows[1].update(sample_token=None), "sample_token is null"),
        ("annotation/ego_pose", lambda rows: rows[0].update(imu=["a"]), r"imu\[0\]"),
        ("annotation/sample", lambda rows: rows[0].update(prev=""), r"sample\.json: sample 4fff\w+: prev"),
        ("annotation/sample", lambda rows: rows.pop(), r"sample_annotation\.json.*sample_token"),
        ("annotation/sensor", lambda rows: rows[0].update(radar={}), "radar has to be null"),
        (
            "annotation/sensor",
            lambda rows: rows[4]["camera"].update(distortion=[]),
            r"camera\.distortion has 0",
        ),
    ],
)
def test_a_faulty_1_0_dataset_is_refused(export, file, change, message):
    edit(export / f"{file}.json", change)
    with pytest.raises(DataError, match=message):
        load_dataset(export)
    assert gc.isenabled()


def test_any_imu_a_history_and_unknown_tables_load(export):
    step = {"version": 4, "from_version": 3, "created_at": "", "changes": "labels"}
    edit(
        export / "annotation/ego_pose.json",
        lambda rows: [row.update(imu=[0.5] * i) for i, row in enumerate(rows)],
    )
    edit(export / "manifest.json", lambda m: m.update(history=[step]))
    edit(
        export / "manifest.json", lambda m: m["tables"].update(weather={"path": "absent", "sha256": "0" * 64})
    )
    tables = load_dataset(export)
    assert tables.ego_pose[9].imu == [0.5] * 9 and asdict(tables.manifest.history[0]) == step
