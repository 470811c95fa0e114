"""The files of an export: their list and hashes, packs that are kept, and telling a finished export."""

import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import nullcontext

import pytest

from t4tool import read_points
from tests.conftest import COMMAND, ENVIRONMENT
from tests.convert.test_command import manifest_of
from tests.convert.test_old_exports import GOLDEN
from tests.convert.v0_dataset import V0Dataset, snapshot
from tests.sanity.checking import Editor, check
from tests.synthetic import make_dataset
from tests.view.test_mount import mounted

FRAME, PACK = "data/LIDAR_CONCAT/00001.pcd.bin", "data/LIDAR_CONCAT.pack"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new/scene/3"


def assets_of(root):
    files = {
        str(path): data for path, data in snapshot(root).items() if data and path.parts[0] in ("data", "map")
    }
    return [
        {"path": path, "sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}
        for path, data in sorted(files.items())
    ]


@pytest.mark.parametrize("files", ["link", "packed"])
def test_packed_frames_are_listed_as_their_loose_files(t4tool, v0, out, files):
    assets, late = assets_of(v0.root), v0.root / "data/LIDAR_CONCAT/00002.pcd.bin"
    late.rename(v0.root / "late")
    assert t4tool("pack", v0.root).returncode == 0
    (v0.root / "late").rename(late)
    (v0.root / FRAME).unlink()  # so one frame is only packed, one only loose, and one both
    assert t4tool("convert-v0", v0.root, "--out", out, "--files", files).returncode == 0
    assert manifest_of(out)["assets"] == assets
    verdicts = check(out, "--checksum")
    assert verdicts.exit_code == 0 and {verdicts[rule]["status"] for rule in ("STR012", "STR013")} == {
        "PASSED"
    }
    if files == "packed":
        assert os.listdir(out / "data/LIDAR_CONCAT") == [late.name]
        assert (out / PACK).read_bytes() == (v0.root / PACK).read_bytes()


@pytest.mark.parametrize("codec", ["v1", "dense"])
def test_the_commands_for_packs_work_on_a_packed_export(t4tool, v0, out, codec):
    before = snapshot(v0.root / "data/LIDAR_CONCAT")
    assert t4tool("pack", v0.root, "--codec", codec).returncode == 0
    assert t4tool("convert-v0", v0.root, "--out", out, "--files", "packed").returncode == 0
    frame = (v0.root / FRAME).read_bytes()
    shutil.rmtree(v0.root)
    assert read_points(out / FRAME).tobytes() == frame
    reading = "import glob, sys; print(open(*glob.glob(sys.argv[1] + '*'), 'rb').read().hex())"
    assert t4tool("run", "--", sys.executable, "-c", reading, out / FRAME).stdout.strip() == frame.hex()
    for command in "verify", "info", "unpack":
        done = t4tool(command, out)
        assert done.returncode == 0 and "1.0 dataset" not in done.stdout and "LIDAR_CONCAT" in done.stdout
    assert snapshot(out / "data/LIDAR_CONCAT") == before and check(out, "--checksum").exit_code == 0
    unpacked = snapshot(out)
    for command in ["pack", "--overwrite"], ["delete", "--min-age", 0], ["repack"]:
        assert "SKIP" in t4tool(*command, out).stdout
    assert snapshot(out) == unpacked


def test_repair_mends_a_packed_export(t4tool, tmp_path, out):
    source = make_dataset(tmp_path / "scene", frames=6)
    assert t4tool("pack", source).returncode == 0
    assert t4tool("convert-v0", source, "--out", out, "--files", "packed").returncode == 0
    content = bytearray((out / PACK).read_bytes())
    content[len(content) // 3] ^= 1
    (out / PACK).write_bytes(content)
    assert check(out, "--checksum").exit_code == 1
    assert t4tool("repair", out).returncode == 0 and (out / PACK).read_bytes() == (source / PACK).read_bytes()
    verdicts = check(out, "--checksum")
    assert verdicts.exit_code == 0 and verdicts["STR013"]["status"] == "PASSED"


READ_ASSETS = """
import hashlib, json
for asset in json.load(open("manifest.json"))["assets"]:
    print(hashlib.sha256(open(asset["path"], "rb").read()).hexdigest())
"""


@pytest.mark.parametrize("front", ["run", "install", "mount"])
def test_the_view_shows_every_asset_of_a_packed_export(out, front):
    shutil.copytree(GOLDEN / "export-c/scene/3", out)
    command = [sys.executable, "-c", "import t4tool; t4tool.install()" * (front == "install") + READ_ASSETS]
    with mounted(out) if front == "mount" else nullcontext([out]) as (root, *_):
        prefix = [*COMMAND, "run", "--"] if front == "run" else []
        hashes = subprocess.check_output([*prefix, *command], cwd=root, env=ENVIRONMENT, text=True)
    assert hashes.split() == [asset["sha256"] for asset in manifest_of(out)["assets"]]


def test_damage_to_a_packed_export_is_found(t4tool, out):
    shutil.copytree(GOLDEN / "export-c/scene/3", out)
    content = bytearray((out / PACK).read_bytes())
    content[content.index(b"\x28\xb5\x2f\xfd") + 20] ^= 1
    (out / PACK).write_bytes(content)
    assert (
        "00000.pcd.bin" in check(out, "--checksum").text("STR012") and t4tool("verify", out).returncode == 1
    )
    (out / PACK).unlink()
    assert "STR011" in check(out).failed and t4tool("verify", out).returncode == 1


def test_a_packed_frame_is_held_to_the_manifest(out):
    shutil.copytree(GOLDEN / "export-c/scene/3", out)
    with Editor(out).editing("./manifest.json") as manifest:
        first, second, third = (a for a in manifest["assets"] if a["path"].endswith(".pcd.bin"))
        first["sha256"], second["bytes"] = third["sha256"], 0
        manifest["assets"].remove(third)
    verdicts = check(out, "--checksum")
    assert [reason.split()[0] for reason in verdicts["STR012"]["reasons"]] == [first["path"], second["path"]]
    assert third["path"] in verdicts.text("STR013")


def test_a_linked_export_notes_what_it_cannot_list_or_does_not_link(t4tool, v0, out):
    os.mkfifo(v0.root / "map/pipe")
    (v0.root / "map/loop").symlink_to(".")
    (v0.root / "input_bag").symlink_to("unmounted")
    (v0.root / "lidarseg").mkdir()
    done = t4tool("convert-v0", v0.root, "--out", out)
    assert done.returncode == 0 and "leaves out the source's lidarseg" in done.stdout
    assert all(f"does not list {path}" in done.stdout for path in ("map/pipe", "map/loop", "input_bag"))


def test_the_fingerprint_is_as_the_manual_says(t4tool, v0, out):
    t4tool("convert-v0", v0.root, "--out", out, "--files", "none")
    command = "LC_ALL=C sha256sum *.json | sha256sum"
    digest = subprocess.check_output(command, shell=True, cwd=v0.root / "annotation", text=True).split()[0]
    assert (
        f"Exported with --files none from tables with the fingerprint {digest}."
        in manifest_of(out)["migration_notes"]
    )


def test_the_golden_export_is_known_as_finished(t4tool, v0, out, tmp_path):
    shutil.copytree(GOLDEN / "export-c/scene/3", out)
    done = t4tool("convert-v0", v0.root, "--all-versions", "--out", tmp_path / "new", "--files", "packed")
    assert done.returncode == 0 and "already exported" in done.stdout


@pytest.mark.parametrize(
    "cause",
    [
        "tables have changed",
        "another dataset",
        "--files link, not --files copy",
        "lost",
        "moved",
        "revision A",
    ],
)
def test_an_export_that_this_run_would_not_write_is_refused(t4tool, out, tmp_path, cause):
    source, files = V0Dataset(tmp_path / "tree/east/scene/3"), "link"
    command = "convert-v0", tmp_path / "tree", "--out", tmp_path / "new"
    assert t4tool(*command).returncode == 0
    if cause == "tables have changed":
        source.set("sample_annotation", num_lidar_pts=999)
    elif cause == "another dataset":
        shutil.rmtree(source.root)
        make_dataset(source.root.parent, frames=1, points=8, version=3)
    elif cause == "lost":
        (out / "annotation/log.json").unlink()
    elif cause == "moved":
        (tmp_path / "tree/east").rename(tmp_path / "tree/west")
    elif cause == "revision A":
        shutil.rmtree(out)
        shutil.copytree(GOLDEN / "export-a/scene/3", out)
    else:
        files = "copy"
    before = snapshot(out)
    done = t4tool(*command, "--files", files)
    assert done.returncode == 1 and cause in done.stderr and snapshot(out) == before
