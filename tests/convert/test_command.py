"""`t4tool convert-v0`: the export, its files, trees of datasets, and what is printed."""

import hashlib
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from t4tool import FALLBACKS, load_dataset
from t4tool.convert import jsontext
from tests import test_docs
from tests.channels import damage
from tests.conftest import COMMAND, ENVIRONMENT, REPOSITORY
from tests.convert.v0_dataset import V0Dataset, read_tables, snapshot, with_rows
from tests.synthetic import make_dataset


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new/export"


def manifest_of(root):
    return json.loads((root / "manifest.json").read_bytes())


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_default_export_has_the_tables_a_manifest_and_links(t4tool, v0, out, tmp_path):
    before = snapshot(v0.root)
    done = t4tool("convert-v0", "scene", "--out", out, cwd=tmp_path)
    assert done.returncode == 0 and snapshot(v0.root) == before
    tables, manifest = with_rows(v0.convert()), manifest_of(out)
    assert read_tables(out / "annotation") == tables
    assert sorted(os.listdir(out)) == ["annotation", "data", "manifest.json", "map"]
    assert (out / "data").is_symlink() and snapshot(out / "data") == snapshot(v0.root / "data")
    assert os.listdir(out.parent) == ["export"]

    paths = {table: f"annotation/{table}.json" for table in tables}
    assert manifest.pop("tables") == {t: {"path": p, "sha256": sha256(out / p)} for t, p in paths.items()}
    assert re.fullmatch(r"20\d\d-\d\d-\d\dT\d\d:\d\d:\d\dZ", manifest.pop("created_at"))
    assert [generator["name"] for generator in manifest.pop("generators")] == ["t4tool"]
    times, _, *notes = manifest.pop("migration_notes")
    assert len(manifest.pop("assets")) == 23
    assert "sample" in times and "loose frames are deleted" in notes[-1]
    assert [line.removeprefix("  note: ") for line in done.stdout.splitlines() if "note: " in line] == notes
    assert manifest == {
        "schema_version": "1.0.0",
        "dataset_id": "scene",
        "version": 3,
        "capabilities": {
            "tasks": ["detection3d", "detection2d", "segmentation2d", "keypoint", "traffic_light"],
            "modalities": {
                "camera": ["CAM_FRONT", "CAM_BACK", "CAM_FRONT_LEFT", "CAM_FRONT_RIGHT"],
                "lidar": ["LIDAR_CONCAT", "LIDAR_TOP"],
                "radar": [],
            },
            "map": True,
            "route": False,
            "traffic_light": False,
            "vehicle_state": True,
            "scenario": False,
        },
        "annotation_specifications": {},
        "provenance": {
            "rosbag": {
                "log_file_ids": [],
                "storage": None,
                "record_start": "2024-03-09T16:00:00Z",
                "record_end": "2024-03-09T16:00:00Z",
            },
            "topics": {},
            "process_config_id": None,
            "process_config_version_id": None,
        },
        "project_id": None,
        "source_project_id": None,
        "is_synthetic": False,
        "is_discontinuous": None,
        "migrated_from_schema_version": "0.x",
        "history": None,
    }


def test_a_copy_is_self_contained_with_packed_frames_loose(t4tool, v0, out, tmp_path):
    (tmp_path / "bags").mkdir()
    (tmp_path / "bags/drive.db3").write_bytes(b"bag")
    (v0.root / "input_bag").symlink_to(tmp_path / "bags")
    (v0.root / "data/CAM_BACK").rename(v0.root / "samples")
    for i, position in enumerate(v0.frames("CAM_BACK")):
        v0.set("sample_data", position, filename=f"samples/{i:05}.png")
    folders = "data", "input_bag", "map", "samples"
    files = {
        f"{top}/{path}": data for top in folders for path, data in snapshot(v0.root / top).items() if data
    }
    assert t4tool("pack", v0.root).returncode == 0
    (v0.root / "data/LIDAR_CONCAT/00001.pcd.bin").unlink()
    (v0.root / "data/LIDAR_CONCAT.pack.lock").mkdir()

    done = t4tool("convert-v0", v0.root, "--out", out, "--files", "copy")
    assert done.returncode == 0 and "unpack" not in done.stdout and "lacks data" not in done.stdout
    shutil.rmtree(v0.root)
    shutil.rmtree(tmp_path / "bags")
    assert manifest_of(out)["assets"] == [
        {"path": path, "sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}
        for path, data in sorted(files.items())
    ]
    assert {path: (out / path).read_bytes() for path in files} == files
    assert not list(out.glob("data/*.pack*"))


def test_a_copy_names_the_frames_that_the_source_lacks(t4tool, v0, out):
    (v0.root / "data/CAM_FRONT/00001.jpg").unlink()
    assert (
        "lacks data/CAM_FRONT/00001.jpg"
        in t4tool("convert-v0", v0.root, "--out", out, "--files", "copy").stdout
    )


@pytest.mark.parametrize(
    "fault", ["damaged pack", "links to a folder", "leads nowhere", "not a regular file"]
)
def test_a_copy_that_fails_midway_leaves_nothing(t4tool, v0, out, fault):
    if fault == "damaged pack":
        t4tool("pack", v0.root, "--delete-loose", "--min-age", 0)
        damage(v0.root / "data/LIDAR_CONCAT.pack", "00000.pcd.bin")
    elif fault == "links to a folder":
        (v0.root / "map/loop").symlink_to(".")
    elif fault == "leads nowhere":
        (v0.root / "input_bag").symlink_to("unmounted")
    else:
        os.mkfifo(v0.root / "map/pipe")
    done = t4tool("convert-v0", v0.root, "--out", out, "--files", "copy")
    assert done.returncode == 1 and fault in done.stderr and not out.parent.exists()


def test_a_suspect_pack_is_not_copied_under_wrong_names(t4tool, v0, out):
    packs = REPOSITORY / "tests/data/packs/synthetic-shifted"
    shutil.rmtree(v0.root / "data/LIDAR_CONCAT")
    shutil.copy(packs / "LIDAR_CONCAT.pack", v0.root / "data")
    v0.set("sample_data", filename="data/LIDAR_CONCAT/00099.pcd.bin")
    done = t4tool("convert-v0", v0.root, "--out", out, "--files", "copy")
    assert done.returncode == 1 and "suspect" in done.stderr and not out.exists()


def test_of_several_runs_with_one_target_one_succeeds(v0, out):
    command = [*COMMAND, "convert-v0", v0.root, "--out", out, "--files", "copy", "-q"]
    runs = [subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) for _ in range(3)]
    assert sorted(run.wait() for run in runs) == [0, 1, 1] and os.listdir(out.parent) == ["export"]
    assert all(sha256(out / asset["path"]) == asset["sha256"] for asset in manifest_of(out)["assets"])


def test_a_failed_write_leaves_nothing(t4tool, v0, out):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    environment = {**ENVIRONMENT, "PYTHONDONTWRITEBYTECODE": "1"}
    done = t4tool("convert-v0", v0.root, "--out", out, preexec_fn=limit_file_size, env=environment)
    assert done.returncode == 3 and f"{out}/annotation/sample_data.json" in done.stderr
    assert not out.parent.exists()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_export_is_absent_and_the_next_run_clears_up(t4tool, v0, out, stop):
    with open(bag := v0.root / "map/pointcloud_map.pcd", "wb") as file:
        file.truncate(4 << 30)  # sparse, and far too large to be copied before the signal
    command = [*COMMAND, "convert-v0", v0.root, "--out", out, "--files", "copy"]
    with subprocess.Popen(command, env=ENVIRONMENT) as run:
        while run.poll() is None and not list(out.parent.glob(".*/map/*.pcd")):
            time.sleep(0.005)
        run.send_signal(stop)
    assert run.returncode == -stop and not out.exists()
    assert out.parent.exists() == (stop == signal.SIGKILL)
    bag.unlink()
    assert t4tool(*command[len(COMMAND) :]).returncode == 0 and os.listdir(out.parent) == ["export"]


def test_tables_only_under_another_identity(t4tool, v0, out):
    out.mkdir(0o750, parents=True)
    identity = "--dataset-id", "../お台場", "--dataset-version", "0"
    done = t4tool("convert-v0", v0.root, "--out", out, "--files", "none", "-q", *identity)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert sorted(os.listdir(out)) == ["annotation", "manifest.json"] and out.stat().st_mode & 0o777 == 0o750
    assert (manifest_of(out)["dataset_id"], manifest_of(out)["version"]) == ("../お台場", 0)


def test_files_are_written_as_the_devkit_writes_them(t4tool, v0, out):
    v0.set("scene", name="お台場 100%")
    t4tool("convert-v0", v0.root, "--out", out)
    for path in out / "manifest.json", *out.glob("annotation/*"):
        assert (
            path.read_text() == json.dumps(json.loads(path.read_text()), indent=2, ensure_ascii=False) + "\n"
        )
    assert "お台場" in (out / "annotation/scene.json").read_text()


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.sampled_from(["a", "%s", "\n"]), values),
    max_leaves=12,
)


@given(JSON_VALUES)
def test_the_fast_writer_equals_the_json_module(value):
    for document in value, [value, None, value]:
        assert (
            b"".join(jsontext.encode(document)).decode()
            == json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        )


def test_the_fast_writer_joins_its_pieces_and_escapes_surrogates():
    rows = [{"name": f"\ud800{i}"} for i in range(4001)]
    assert b"".join(jsontext.encode(rows)).decode() == json.dumps(rows, indent=2) + "\n"


def test_the_export_mends_the_chain_around_a_dropped_image(t4tool, v0, out):
    clean = v0.convert()["sample_data"]
    before, _, after = v0.frames("CAM_FRONT_RIGHT")
    v0.set("sample_data", before, next=clean[after]["token"])
    v0.set("sample_data", after, prev=clean[before]["token"])
    assert "changed 2 frames" in t4tool("convert-v0", v0.root, "--out", out).stdout
    assert read_tables(out / "annotation")["sample_data"] == clean


@pytest.mark.parametrize(
    "place", ["scene/3", "scene/3/export", "alias/export", "images/export", "full", "file", "file/export"]
)
def test_an_unfit_place_is_refused(t4tool, v0, tmp_path, place):
    (tmp_path / "alias").symlink_to(v0.root)
    (v0.root / "data").rename(tmp_path / "images")
    (v0.root / "data").symlink_to(tmp_path / "images")
    (tmp_path / "full/.hidden").mkdir(parents=True)
    (tmp_path / "file").touch()
    before = snapshot(tmp_path)
    done = t4tool("convert-v0", v0.root, "--out", tmp_path / place)
    assert done.returncode == 1 and "another --out" in done.stderr and snapshot(tmp_path) == before


def test_bad_data_gives_one_escaped_line_and_no_output(t4tool, v0, out):
    v0.set("sample", token="a\x1b[2J\nb", timestamp="soon")
    done = t4tool("convert-v0", v0.root, "--out", out)
    assert done.returncode == 1 and not out.parent.exists()
    assert done.stderr == (
        f'FAILED {v0.path("sample")}: sample a\\x1b[2J\\nb: timestamp is "soon", not an integer; '
        "mend or restore the file\n"
    )


def test_without_out_there_is_only_a_summary(t4tool, v0, tmp_path):
    (v0.root / "map/lanelet2_map.osm").unlink()
    before = snapshot(tmp_path)
    text = t4tool("convert-v0", v0.root, cwd=tmp_path).stdout
    assert "sample_data 18" in text and 'model="unknown"' in text and "note: Left out map" in text
    dataset, summary = records(t4tool("convert-v0", v0.root.parent, "-rv", 3, "--json", cwd=tmp_path))
    assert (dataset["status"], dataset["version"], dataset["rows"]["object_ann"]) == ("converted", "3", 6)
    assert (
        dataset["placeholders"]["vehicle.model"] == "unknown" and "map.source" not in dataset["placeholders"]
    )
    assert (summary["statuses"], summary["exit_code"]) == ({"converted": 1}, 0)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_tree_goes_on_past_a_failure_and_resumes(t4tool, tmp_path, jobs):
    tree, out = tmp_path / "tree", tmp_path / "tree/v1"
    broken, _, _ = (V0Dataset(tree / path) for path in ("a/1", "site/b/007", "unversioned"))
    intact = broken.path("log").read_bytes()
    broken.path("log").write_text("[")
    done = t4tool("convert-v0", tree, "--out", out, "-j", jobs, "--json")
    assert done.returncode == 1 and "log.json" in done.stderr
    assert [record.get("status") for record in records(done)] == ["failed", "exported", "exported", None]
    assert sorted(out.glob("*/*")) == [out / "b/7", out / "unversioned/0"]

    broken.path("log").write_bytes(intact)
    finished = os.stat(out / "b/7/manifest.json")
    done = t4tool("convert-v0", tree, "--out", out, "-j", jobs)
    assert done.returncode == 0 and "5 datasets: 1 exported, 4 skipped" in done.stdout
    assert os.path.samestat(os.stat(out / "b/7/manifest.json"), finished)
    assert load_dataset(out / "a").manifest.version == 1


def test_a_worker_process_exports_one_dataset_after_another(t4tool, tmp_path, out):
    for name in "abcde":
        make_dataset(tmp_path / "tree" / name, frames=1, points=8)
    done = t4tool("convert-v0", tmp_path / "tree", "--out", out, "-j", 2, "--files", "copy")
    assert done.returncode == 0 and len(list(out.glob("*/0/data/LIDAR_CONCAT/00000.pcd.bin"))) == 5


def test_shards_share_out_a_tree(t4tool, tmp_path, out):
    for name in "abcd":
        make_dataset(tmp_path / "tree" / name, frames=1, points=8)
    runs = [
        t4tool("convert-v0", tmp_path / "tree", "--out", out, "--shard", f"{i}/2", "--json") for i in (0, 1)
    ]
    first, second = ([record["dataset_id"] for record in records(done)[:-1]] for done in runs)
    assert first and second and sorted(first + second) == sorted(os.listdir(out)) == list("abcd")


def test_two_datasets_of_one_name_are_not_taken_for_each_other(t4tool, tmp_path, out):
    first = V0Dataset(tmp_path / "east/scene/0").root
    second = make_dataset(tmp_path / "west/scene", frames=1, points=8)
    together = t4tool("convert-v0", first, second, "--out", out)
    assert (
        together.returncode == 1 and f"FAILED {second}" in together.stderr and str(first) in together.stderr
    )
    later = t4tool("convert-v0", tmp_path / "west", "--out", out)
    assert later.returncode == 1 and "already holds" in later.stderr
    assert len(load_dataset(out / "scene").sample) == 3


def test_an_export_is_neither_overwritten_nor_converted_again(t4tool, v0, out):
    t4tool("convert-v0", v0.root, "--out", out)
    for done in t4tool("convert-v0", v0.root, "--out", out), t4tool("convert-v0", out):
        assert done.returncode == 1 and "1.0 dataset" in done.stderr


@pytest.mark.parametrize(
    "options", [["--files", "copy"], ["--dataset-version", "-1"], ["--dataset-id", "x", "--shard", "0/1"]]
)
def test_usage_errors(t4tool, v0, options):
    done = t4tool("convert-v0", v0.root, *options)
    assert done.returncode == 2 and options[0] in done.stderr.splitlines()[-1]


def test_the_manuals_examples_run(tmp_path):
    test_docs.test_the_examples_run(tmp_path, "convert.md")


def test_the_manual_lists_every_placeholder():
    page = (REPOSITORY / "docs/convert.md").read_text()
    for key, value in FALLBACKS.items():
        assert re.search(rf"^\|.*`{key}`.*\| `{json.dumps(value)}`", page, re.M), key
