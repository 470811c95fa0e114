"""What a node has cached decides nothing: not what is destroyed, and not what is called damaged."""

import os
import shutil
import subprocess

import pytest

from t4tool import DataError, delete_loose_frames, verify_pack
from tests.channels import DENSE, blobs_of, frame, loose, make_channel, name_of, pack_of
from tests.faults import FUSE, caching, on, run, undisturbed, without_links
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

OLD, FROM_A, FROM_B = frames_numbered(0, 1, 2), frames_numbered(3), frames_numbered(4)
LARGE = {name_of(number): frame(number, 2000) for number in range(3)}

any_rewrite = pytest.mark.parametrize(
    "command",
    [PACK_AND_DELETE, ("repack", "--wait", "0", "--level", "1"), ("repack", "--wait", "0", *DENSE)],
    ids=["append", "re-encode", "convert"],
)


@any_rewrite
@pytest.mark.parametrize("links", [undisturbed, without_links], ids=["hard links", "no hard links"])
def test_a_cached_old_pack_does_not_replace_a_newer_one(tmp_path, command, links):
    stale = caching(pack_of(only_packed(tmp_path, OLD)), otherwise=links)
    only_packed(tmp_path, FROM_A)
    make_channel(tmp_path, FROM_B)
    run(tmp_path, *command, hook=on(FUSE, stale))
    assert_rerun_finishes(tmp_path, OLD | FROM_A | FROM_B)


def test_a_cached_old_pack_is_no_reason_to_delete_a_frame(tmp_path):
    folder = make_channel(tmp_path, OLD)
    succeed(tmp_path, "pack")
    stale = caching(pack_of(folder))
    pack_of(folder).unlink()
    other = only_packed(tmp_path / "other", FROM_A)
    pack_of(other).rename(pack_of(folder))
    run(tmp_path, *DELETE, hook=on(FUSE, stale))
    assert loose(folder) == OLD


def two_nodes(tmp_path, mount, options):
    """Return the server's folder, and a node that saw the pack before another node appended to it."""
    only_packed(server := tmp_path / "server", OLD)
    a, b = (mount("bindfs", "-o", f"attr_timeout=60{options}", server) for _ in range(2))
    succeed(b, "verify")
    assert read_back(b / "data/LIDAR", OLD) == OLD
    pack_of(b / "data/LIDAR").stat()  # reading has outdated the cached time of access
    only_packed(a, FROM_A)
    return server, b


@needs_root
@any_rewrite
@pytest.mark.parametrize("options", ["", ",auto_cache", ",kernel_cache"])
def test_two_fuse_mounts_that_take_turns_lose_no_frame(tmp_path, mount, options, command):
    server, node = two_nodes(tmp_path, mount, options)
    make_channel(node, FROM_B)
    done = run(node, *command)
    assert_rerun_finishes(server, OLD | FROM_A | FROM_B)
    assert done.returncode in (0, BUSY), done.stderr


@needs_root
@pytest.mark.parametrize("options", ["", ",auto_cache", ",kernel_cache"])
@pytest.mark.parametrize("command", ["verify", "info", "unpack"])
def test_a_pack_that_another_node_replaced_is_not_called_damaged(tmp_path, mount, options, command):
    server, node = two_nodes(tmp_path, mount, options)
    succeed(node, command)
    if command == "unpack":
        assert loose(server / "data/LIDAR") == OLD | FROM_A


@needs_root
@pytest.mark.parametrize("options", ["", ",auto_cache", ",kernel_cache"])
def test_a_reader_finds_the_frame_that_another_node_packed(tmp_path, mount, options):
    _, node = two_nodes(tmp_path, mount, options)
    assert read_back(node / "data/LIDAR", FROM_A | OLD) == FROM_A | OLD


@pytest.fixture
def disk(tmp_path, mount):
    """A small ext4 file system, and the image that is its storage."""
    if not shutil.which("mkfs.ext4"):
        pytest.skip("needs mkfs.ext4")
    image = tmp_path / "image"
    subprocess.run(
        ["mkfs.ext4", "-q", "-b4096", "-O^has_journal", image, "2M"], check=True, capture_output=True
    )
    return mount("mount", "-o", "loop", image), image


@pytest.fixture
def damaged_below_the_cache(disk):
    """A channel with loose frames, and a pack that is intact only in the page cache."""
    root, image = disk
    folder = make_channel(root, LARGE)
    succeed(root, "pack", hook=lambda step, proceed: proceed())
    blob = blobs_of(pack_of(folder))[name_of(1)]
    with open(image, "r+b") as storage:
        place = storage.read().index(blob[5000:5032])
        storage.seek(place)
        storage.write(bytes(4096))
    assert blobs_of(pack_of(folder))[name_of(1)] == blob
    return folder


@needs_root
def test_verify_reads_the_pack_from_the_storage(damaged_below_the_cache):
    done = run(damaged_below_the_cache, "verify")
    assert done.returncode == 1 and name_of(1) in done.stderr
    assert verify_pack(damaged_below_the_cache) == [name_of(1)]


@needs_root
@pytest.mark.parametrize("command", [DELETE, PACK_AND_DELETE], ids=["delete", "pack"])
def test_deleting_reads_the_pack_from_the_storage(damaged_below_the_cache, command):
    assert run(damaged_below_the_cache, *command).returncode == 1
    with pytest.raises(DataError):
        delete_loose_frames(damaged_below_the_cache, min_age=0)
    assert loose(damaged_below_the_cache) == LARGE


@needs_root
@pytest.mark.parametrize("command", [("verify",), DELETE], ids=["verify", "delete"])
def test_reading_from_the_storage_leaves_the_cache_of_a_training_job(disk, command):
    root, _ = disk
    folder = make_channel(root, LARGE)
    succeed(root, "pack", hook=lambda step, proceed: proceed())
    with open(pack_of(folder), "rb") as pack:
        size = len(pack.read())
        succeed(root, *command)
        assert os.preadv(pack.fileno(), [bytearray(size)], 0, os.RWF_NOWAIT) == size
