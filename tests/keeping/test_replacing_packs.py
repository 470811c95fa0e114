"""A pack that is the only copy is replaced on file systems whose rename is not one step."""

import errno

import pytest

from t4tool import PackReader, verify_pack
from tests.channels import (
    DENSE,
    NOW,
    dense_of,
    frames_in,
    loose,
    make_channel,
    pack_of,
    packed,
    records,
    snapshot,
)
from tests.convert.v0_dataset import V0Dataset
from tests.faults import (
    FUSE,
    NFS,
    OWNER,
    SMB,
    add_pack,
    drop_hidden_files,
    failing,
    hiding_open_files,
    killed_at,
    like_smb,
    losing_replies,
    on,
    remembering_names,
    rename_losing_its_target,
    restore,
    run,
    run_here,
    undisturbed,
    wait_until,
    without_links,
)
from tests.keeping.scenes import (
    BUSY,
    DELETE,
    PACK_AND_DELETE,
    assert_rerun_finishes,
    frames_numbered,
    needs_root,
    only_packed,
    read_back,
    succeed,
)

OLD, NEW = frames_numbered(*range(10)), frames_numbered(10, 11)

with_and_without_links = pytest.mark.parametrize(
    "links", [undisturbed, without_links], ids=["hard links", "no hard links"]
)

local_or_not = pytest.mark.parametrize(
    ("file_system", "links"),
    [(None, undisturbed), (NFS, undisturbed), (FUSE, without_links)],
    ids=["local", "NFS", "FUSE without hard links"],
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


@local_or_not
@pytest.mark.parametrize("killed", [True, False], ids=["killed", "failing"])
def test_a_rename_that_removes_its_target_loses_no_frame(tmp_path, rewrite, file_system, links, killed):
    command, frames = rewrite
    run(tmp_path, *command, hook=on(file_system, rename_losing_its_target(killed=killed, otherwise=links)))
    assert_rerun_finishes(tmp_path, frames)


@local_or_not
def test_a_kill_between_any_two_moves_loses_no_frame_and_hides_none(tmp_path, rewrite, file_system, links):
    command, frames = rewrite
    start = snapshot(tmp_path)
    steps = run_here(tmp_path, *command, hook=on(file_system, links)).steps
    for step in (step for step in steps if step.call in ("link", "rename", "unlink")):
        restore(tmp_path, start)
        assert run(tmp_path, *command, hook=on(file_system, killed_at(step.number, links))).returncode < 0
        assert read_back(tmp_path / "data/LIDAR", frames) == frames, step
        assert_rerun_finishes(tmp_path, frames, hook=on(file_system, links))


def test_a_rename_that_happens_and_reports_failure_loses_no_frame(tmp_path, rewrite):
    command, frames = rewrite
    succeed(tmp_path, *command, hook=on(NFS, losing_replies()))
    assert_rerun_finishes(tmp_path, frames, hook=on(NFS, losing_replies()))


def test_a_remembered_name_is_no_proof_that_a_pack_was_put_back(tmp_path, rewrite):
    command, frames = rewrite
    unable_to_publish = failing(f"link {OWNER}/0.tmp", errno.EIO)
    assert run(tmp_path, *command, hook=on(NFS, remembering_names(unable_to_publish))).returncode != 0
    assert_rerun_finishes(tmp_path, frames)


@pytest.fixture
def only_in_the_lock(tmp_path):
    """A whole dataset's channel whose conversion was killed between the two packs, and its frames."""
    root = V0Dataset(tmp_path / "scene").root
    frames = loose(folder := root / "data/LIDAR_CONCAT")
    succeed(root, *PACK_AND_DELETE)
    run(root, "repack", *DENSE, hook=on(NFS, killed_at("link ")))
    assert not (folder.exists() or pack_of(folder).exists() or dense_of(folder).exists())
    return folder, frames


def test_every_reader_finds_a_pack_that_is_only_in_the_lock(tmp_path, only_in_the_lock):
    folder, frames = only_in_the_lock
    with PackReader(pack_of(folder)) as pack:
        assert pack.names == list(frames)
    assert verify_pack(folder) == []
    assert records(succeed(folder.parents[1], "info", "--json"))[-1]["packed_frames"] == len(frames)
    succeed(folder, "unpack", "--out", tmp_path / "unpacked")
    succeed(folder.parents[1], "convert-v0", "--files", "copy", "--out", tmp_path / "export")
    assert loose(tmp_path / "unpacked" / folder.name) == frames
    assert loose(tmp_path / "export/data" / folder.name) == frames


def test_a_pack_in_the_lock_outlasts_one_that_another_program_wrote_meanwhile(tmp_path, only_in_the_lock):
    folder, frames = only_in_the_lock
    add_pack(pack_of(folder), NEW)
    assert run(folder, *PACK_AND_DELETE).returncode == 1
    assert frames_in(pack_of(folder).rename(tmp_path / "theirs.pack")) == NEW
    succeed(folder, *PACK_AND_DELETE)
    assert packed(folder) == frames


@with_and_without_links
def test_a_pack_can_be_replaced_on_smb(tmp_path, rewrite, links):
    command, frames = rewrite
    succeed(tmp_path, *command, hook=on(SMB, like_smb(links)))
    assert_rerun_finishes(tmp_path, frames, hook=on(SMB, like_smb(links)))


@with_and_without_links
def test_a_reader_in_the_way_on_smb_makes_the_channel_busy(tmp_path, rewrite, links):
    command, frames = rewrite
    folder = tmp_path / "data/LIDAR"
    with PackReader(pack_of(folder)):
        for _ in range(2):
            done = run(tmp_path, *command, hook=on(SMB, like_smb(links)))
            assert done.returncode in (0, BUSY), done.stderr
            assert read_back(folder, frames) == frames
    assert_rerun_finishes(tmp_path, frames)


def test_a_reader_of_a_loose_frame_on_smb_makes_deleting_busy(tmp_path):
    folder = make_channel(tmp_path, NEW)
    with open(folder / max(NEW), "rb"):
        done = run(tmp_path, *PACK_AND_DELETE, hook=on(SMB, like_smb()))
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
@pytest.mark.parametrize(
    ("file_system", "prefix"), [(NFS, ".nfs"), (FUSE, ".fuse_hidden")], ids=["NFS", "FUSE"]
)
def test_a_file_that_a_reader_keeps_hidden_is_no_failure(tmp_path, file_system, prefix, held):
    remove_from_under_a_reader(tmp_path, held, on(file_system, hiding_open_files(prefix)))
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
