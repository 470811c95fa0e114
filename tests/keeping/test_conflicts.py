"""Two copies of a frame that disagree, and exports that meet them or a deletion."""

import re
import shlex
import shutil

import pytest

from tests.channels import dense_of, frame, frames_in, loose, make_channel, name_of, pack_of, snapshot
from tests.convert.v0_dataset import V0Dataset
from tests.faults import add_pack, killed_at, restore, run, run_here, stalled_at, start
from tests.keeping.scenes import DELETE, PACK_AND_DELETE, frames_numbered, only_packed, succeed

FRAMES, NAME = frames_numbered(0, 1, 2), name_of(1)


def test_a_completed_frame_is_whole_in_every_pack_before_its_file_goes(tmp_path):
    whole = FRAMES | {NAME: frame(1, 500)}
    folder = make_channel(tmp_path, whole)
    for path in pack_of(folder), dense_of(folder):  # as a killed conversion leaves them
        add_pack(path, FRAMES | {NAME: whole[NAME][:400]})
    first = snapshot(tmp_path)
    for step in run(tmp_path, "pack").steps:
        if step.call in ("create", "link", "rename", "unlink"):
            restore(tmp_path, first)
            run(tmp_path, "pack", hook=killed_at(step.number))
            succeed(tmp_path, *PACK_AND_DELETE)
            packs = list(folder.parent.iterdir())
            assert packs and all(frames_in(pack) == whole for pack in packs), step


@pytest.mark.parametrize("points", [32, 10, 50], ids=["same size", "shorter", "longer"])
def test_unpacking_elsewhere_reports_a_frame_that_was_regenerated(tmp_path, points):
    only_packed(root := tmp_path / "scene", FRAMES)
    make_channel(root, {NAME: frame(99, points)})
    done = run(root, "unpack", "--out", tmp_path / "out")
    assert done.returncode == 1 and NAME in done.stderr
    assert FRAMES[NAME] not in [path.read_bytes() for path in (tmp_path / "out").rglob(NAME)]


@pytest.fixture
def scene(tmp_path):
    """The packed LiDAR channel of a whole dataset, with its frames still loose."""
    root = V0Dataset(tmp_path / "scene").root
    succeed(root, "pack")
    return root / "data/LIDAR_CONCAT"


def export(out):
    return "convert-v0", "--files", "copy", "--out", out


@pytest.mark.parametrize(
    "change", [lambda rows: rows[:-28], lambda rows: rows[::-1]], ids=["cut", "different"]
)
def test_an_export_reports_a_loose_frame_that_disagrees_with_the_pack(tmp_path, scene, change):
    (scene / NAME).write_bytes(change((scene / NAME).read_bytes()))
    done = run_here(tmp_path / "scene", *export(tmp_path / "out"))
    assert done.returncode == 1 and NAME in done.stderr
    assert not (tmp_path / "out").exists()


def test_an_export_copies_from_the_pack_what_is_deleted_under_it(tmp_path, scene):
    root, out, frames = tmp_path / "scene", tmp_path / "out", loose(scene)
    steps = run_here(root, *export(out)).steps
    steps = [step for step in steps if re.fullmatch(r"data/LIDAR_CONCAT(/00001.*)?", step.path)]
    assert steps
    for step in steps:
        shutil.rmtree(out)
        with start(root, *export(out), hook=stalled_at(step.number)) as exporting:
            assert exporting.has_stalled()
            succeed(root, *DELETE)
            done = exporting.finish()
        assert done.returncode == 0, (step, done.stderr)
        assert loose(out / "data/LIDAR_CONCAT") == frames, step
        make_channel(root, frames, scene.name)


def test_an_export_follows_a_link_to_where_the_frames_are_packed(tmp_path, scene):
    frames = loose(scene)
    succeed(tmp_path / "scene", *DELETE)
    other = V0Dataset(tmp_path / "other").root
    shutil.rmtree(other / "data/LIDAR_CONCAT")
    (other / "data/LIDAR_CONCAT").symlink_to(scene)
    done = run_here(other, *export(tmp_path / "out"))
    assert done.returncode == 0, done.stderr
    assert loose(tmp_path / "out/data/LIDAR_CONCAT") == frames


@pytest.mark.parametrize("command", ["verify", "pack", "repack", "unpack"])
def test_the_cure_for_two_packs_that_disagree_loses_nothing(tmp_path, command):
    folder = make_channel(root := tmp_path / "scene", frames_numbered(5))
    right, wrong = FRAMES, {NAME: frame(99, 32), name_of(3): frame(3)}
    add_pack(pack_of(folder), right)
    add_pack(dense_of(folder), wrong)
    done = run(root, command)
    assert done.returncode == 1 and NAME in done.stderr

    # The cure is to save the frames of the wrong pack, and then to move that pack aside.
    (cure,) = set(re.findall(r"`t4tool (unpack[^`]*)`", done.stderr))
    assert "--out" in shlex.split(cure)
    succeed(dense_of(folder), "unpack", "--out", tmp_path / "saved")
    assert loose(tmp_path / "saved/LIDAR") == wrong
    dense_of(folder).rename(tmp_path / "aside")
    succeed(root, *PACK_AND_DELETE)
    assert frames_in(pack_of(folder)) == right | frames_numbered(5)
