"""A pack that is the only copy is replaced on file systems whose rename is not one step."""

import pytest

from t4tool import BusyError, DataError, PackReader, read_points
from tests.channels import DENSE, NOW, make_channel, pack_of, snapshot
from tests.faults import (
    drop_hidden_files,
    hiding_open_files,
    killed_at,
    like_smb,
    losing_replies,
    rename_losing_its_target,
    restore,
    run,
    undisturbed,
    wait_until,
    without_links,
)
from tests.keeping.scenes import (
    BUSY,
    DELETE,
    PACK_AND_DELETE,
    assert_finished,
    assert_rerun_finishes,
    frames_numbered,
    needs_root,
    only_packed,
    succeed,
)

OLD, NEW = frames_numbered(*range(10)), frames_numbered(10, 11)

with_and_without_links = pytest.mark.parametrize(
    "links", [undisturbed, without_links], ids=["hard links", "no hard links"]
)


@pytest.fixture(
    params=[
        (("pack", *NOW), NEW),
        (("repack", "--wait", "0", "--level", "1"), {}),
        (("repack", "--wait", "0", *DENSE), {}),
    ],
    ids=["append", "re-encode", "convert"],
)
def rewrite(request, tmp_path):
    """A command that replaces the pack in `tmp_path`, and all the frames that are at stake."""
    command, arrived = request.param
    only_packed(tmp_path, OLD)
    if arrived:
        make_channel(tmp_path, arrived)
    return command, OLD | arrived


@with_and_without_links
@pytest.mark.parametrize("killed", [True, False], ids=["killed", "failing"])
def test_a_rename_that_removes_its_target_loses_no_frame(tmp_path, rewrite, links, killed):
    command, frames = rewrite
    run(tmp_path, *command, hook=rename_losing_its_target(killed=killed, otherwise=links))
    assert_rerun_finishes(tmp_path, frames)


@with_and_without_links
def test_a_kill_between_any_two_moves_loses_no_frame_and_hides_none(tmp_path, rewrite, links):
    command, frames = rewrite
    folder, start = tmp_path / "data/LIDAR", snapshot(tmp_path)
    steps = run(tmp_path, *command, hook=links).steps
    for step in (step for step in steps if step.call in ("link", "rename", "unlink", "rmdir")):
        restore(tmp_path, start)
        run(tmp_path, *command, hook=killed_at(step.number, links))
        # Until the next run, a frame is either read right or there is an error that says why not.
        try:
            assert {name: read_points(folder / name).tobytes() for name in frames} == frames, step
        except (BusyError, DataError, OSError):
            assert run(tmp_path, "verify").returncode == BUSY, step
        assert_rerun_finishes(tmp_path, frames)


def test_a_rename_that_happens_and_reports_failure_loses_no_frame(tmp_path, rewrite):
    command, frames = rewrite
    succeed(tmp_path, *command, hook=losing_replies())
    succeed(tmp_path, *PACK_AND_DELETE, hook=losing_replies())
    assert_finished(tmp_path / "data/LIDAR", frames)


@with_and_without_links
def test_a_pack_can_be_replaced_on_smb(tmp_path, rewrite, links):
    command, frames = rewrite
    succeed(tmp_path, *command, hook=like_smb(links))
    succeed(tmp_path, *PACK_AND_DELETE, hook=like_smb(links))
    assert_finished(tmp_path / "data/LIDAR", frames)


@with_and_without_links
def test_a_reader_in_the_way_on_smb_makes_the_channel_busy(tmp_path, rewrite, links):
    command, frames = rewrite
    folder = tmp_path / "data/LIDAR"
    with PackReader(pack_of(folder)):
        for _ in range(2):
            done = run(tmp_path, *command, hook=like_smb(links))
            assert done.returncode in (0, BUSY), done.stderr
            assert {name: read_points(folder / name).tobytes() for name in frames} == frames
    assert_rerun_finishes(tmp_path, frames)


def test_a_reader_of_a_loose_frame_on_smb_makes_deleting_busy(tmp_path):
    folder = make_channel(tmp_path, NEW)
    with open(folder / max(NEW), "rb"):
        done = run(tmp_path, *PACK_AND_DELETE, hook=like_smb())
        assert done.returncode == BUSY, done.stderr
    assert_rerun_finishes(tmp_path, NEW)


def remove_from_under_a_reader(root, held, hook):
    only_packed(root, OLD)
    folder = make_channel(root, NEW)
    with open(folder / min(NEW) if held == "frame" else pack_of(folder), "rb"):
        for command in PACK_AND_DELETE, PACK_AND_DELETE, DELETE, ("verify",):
            done = run(root, *command, hook=hook)
            assert done.returncode in (0, BUSY), done.stderr


@pytest.mark.parametrize("held", ["frame", "pack"])
@pytest.mark.parametrize("prefix", [".nfs", ".fuse_hidden"])
def test_a_file_that_a_reader_keeps_hidden_is_no_failure(tmp_path, prefix, held):
    remove_from_under_a_reader(tmp_path, held, hiding_open_files(prefix))
    drop_hidden_files(tmp_path)
    assert_rerun_finishes(tmp_path, OLD | NEW)


@needs_root
@pytest.mark.parametrize("held", ["frame", "pack"])
def test_a_reader_on_real_fuse_is_no_failure(tmp_path, mount, held):
    (server := tmp_path / "server").mkdir()
    node = mount("bindfs", server)
    remove_from_under_a_reader(node, held, undisturbed)
    wait_until(lambda: not any(server.rglob(".fuse_hidden*")))
    assert_rerun_finishes(node, OLD | NEW)
