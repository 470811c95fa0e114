"""`t4tool mount`, on real FUSE."""

import errno
import mmap
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ctypes.util import find_library

import numpy as np
import pytest

import t4tool
from tests.channels import NOW, assert_fails, damage, frame, make_channel, name_of, snapshot
from tests.conftest import COMMAND, ENVIRONMENT, run_t4tool
from tests.view.scenes import FRAMES, add_links

LIDAR = "scene/data/LIDAR"


def is_mounted(folder):
    with open("/proc/self/mounts") as mounts:
        return f" {folder} " in mounts.read()


@contextmanager
def mounted(tree, library="fuse3"):
    """Yield the mount point and the process, which is left with its `errors`."""
    if not os.access("/dev/fuse", os.W_OK) or not find_library(library):
        pytest.skip(f"needs /dev/fuse and lib{library}")
    point = tree.with_name("mount,point")
    point.mkdir()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = {**ENVIRONMENT, "FUSE_LIBRARY_NAME": library}
    with subprocess.Popen([*COMMAND, "mount", tree, point], env=environment, **pipes) as process:
        try:
            assert process.stdout.readline() == f"MOUNTED {tree} at {point}\n", process.stderr.read()
            yield point, process
        finally:
            process.terminate()
            process.errors = process.stderr.read()
    assert not is_mounted(point) and "Traceback" not in process.errors


def code_of(function, *arguments):
    with pytest.raises(OSError) as raised:
        function(*arguments)
    return raised.value.errno


@pytest.mark.parametrize("library", ["fuse", "fuse3"])
def test_the_mount_equals_the_loose_tree_and_tar_restores_it(trees, tmp_path, library):
    for tree in trees:
        add_links(tree)
        (tree / os.fsdecode(b"odd \xff name")).write_text("text")
    restored = tmp_path / "restored"
    restored.mkdir()
    with mounted(trees.packed, library) as (point, process):
        archive = subprocess.run(["tar", "-C", point, "-c", "."], capture_output=True, check=True)
        subprocess.run(["tar", "-C", restored, "-x"], input=archive.stdout, check=True)
        for folder in point, restored:
            subprocess.run(["diff", "-r", "-x", "*pack", folder, trees.loose], check=True)
        assert os.readlink(point / "linked/data/RELATIVE") == "../../scene/data/LIDAR"
    assert (process.returncode, process.errors, archive.stderr) == (0, "", b"")


def test_links_that_leave_the_tree_show_their_frames_and_make_no_loop(trees):
    add_links(trees.packed)
    subset, data = trees.packed / "linked", trees.packed / "linked/data"
    (data / "above").symlink_to(trees.packed)
    (data / "dangling").symlink_to("/no/such/path")
    (data / "itself").symlink_to("itself")
    (data / "BESIDE").symlink_to("gone")
    (data / "BESIDE.pack").symlink_to("../../scene/data/LIDAR.pack")
    with mounted(subset) as (point, _):
        for channel in "RELATIVE", "ABSOLUTE", "CHAIN", "BESIDE", "../whole/data/LIDAR":
            assert snapshot(point / "data" / channel) == FRAMES
        assert (point / "data/SOME/other name").read_bytes() == FRAMES[name_of(2)]
        assert (point / "data/SOME/first.pcd.bin").read_bytes() == FRAMES[name_of(0)]
        assert all((point / "data" / name).is_symlink() for name in ("above", "dangling", "itself"))


def test_one_channel_can_be_mounted(trees):
    with mounted(trees.packed / LIDAR) as (point, _):
        assert snapshot(point) == FRAMES and os.statvfs(point).f_blocks


def test_the_mount_is_read_only_and_follows_changes(trees):
    pack, expected = trees.packed / f"{LIDAR}.pack", FRAMES[name_of(0)]
    pack.chmod(0o640)
    with mounted(trees.packed) as (point, _):
        path = point / LIDAR / name_of(0)
        assert (path.stat().st_mode, path.stat().st_size) == (0o100640, len(expected))
        assert os.access(path, os.R_OK) and not os.access(path, os.X_OK)
        assert code_of(path.write_bytes, b"") == code_of((point / f"{LIDAR}.pack").unlink) == errno.EROFS
        assert code_of(path.with_name(name_of(9)).read_bytes) == errno.ENOENT
        assert path.read_bytes() == path.read_bytes() == expected
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
            assert mapped[:] == expected
        # Each reader keeps the version that it opened, whatever is cached under that name.
        for content in frame(7, 9000), frame(8, 20000), frame(9, 50):
            with path.open("rb", buffering=0) as earlier:
                points = np.frombuffer(content, np.float32).reshape(-1, 5)
                t4tool.write_pack(pack, [points], t4tool.PackLayout.from_num_pts_feats(5), [name_of(0)])
                assert path.read_bytes() == content
                assert earlier.read() == expected
            assert path.read_bytes() == content
            expected = content
        make_channel(trees.packed / "scene", {name_of(0): b"a loose file wins"})
        assert path.read_bytes() == b"a loose file wins"


def test_nightly_runs_beside_readers_go_unnoticed(trees):
    def nightly():
        for words in (
            ["unpack"],
            ["repack", "--codec", "dense"],
            ["delete", *NOW],
            ["repack", "--codec", "v1"],
        ):
            assert run_t4tool(*words, trees.packed / LIDAR).returncode == 0

    def read_until(running):
        while not running.done():
            assert "LIDAR" in os.listdir(point / "scene/data")
            assert {path.name: path.read_bytes() for path in (point / LIDAR).glob("*.bin")} == FRAMES

    with mounted(trees.packed) as (point, process), ThreadPoolExecutor(3) as threads:
        running = threads.submit(nightly)
        list(threads.map(read_until, [running] * 2))
        running.result()
        assert len(os.listdir(f"/proc/{process.pid}/fd")) < 20


def test_damage_is_an_io_error_and_is_explained_once(trees):
    damage(trees.packed / f"{LIDAR}.pack", name_of(0))
    (trees.packed / "scene/data/DENSE.dpack").write_bytes(b"cut short")
    with mounted(trees.packed) as (point, process):
        for _ in range(2):
            assert code_of((point / LIDAR / name_of(0)).read_bytes) == errno.EIO
            assert code_of(os.listdir, point / "scene/data/DENSE") == errno.EIO
            assert code_of(os.stat, point / "scene/data/DENSE" / name_of(0)) == errno.EIO
        assert (point / LIDAR / name_of(2)).read_bytes() == FRAMES[name_of(2)]
    first, second = process.errors.splitlines()
    assert "LIDAR.pack: damaged pack" in first and "DENSE.dpack: damaged pack" in second


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_unmounts_also_while_the_mount_is_in_use(trees, number):
    with mounted(trees.packed) as (point, process):
        held = os.open(point / LIDAR, os.O_RDONLY)
        process.send_signal(number)
        assert process.wait(30) == 0
        os.close(held)


def test_a_killed_mount_gives_errors_and_not_an_empty_folder(trees):
    unmount = shutil.which("fusermount") or pytest.skip("needs fusermount")
    with mounted(trees.packed) as (point, process):
        process.kill()
        process.wait()
        try:
            assert code_of(os.listdir, point) == errno.ENOTCONN
            assert_fails(run_t4tool("mount", trees.packed, point), 3, "killed", "fusermount -u")
        finally:
            subprocess.run([unmount, "-u", point], check=True)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_the_mount_is_private(open_trees):
    def read_as_nobody(path):
        return subprocess.run(["cat", path], user=65534, group=65534, extra_groups=[], capture_output=True)

    with mounted(open_trees.packed) as (point, _):
        assert read_as_nobody(open_trees.loose / LIDAR / name_of(0)).stdout == FRAMES[name_of(0)]
        refused = read_as_nobody(point / LIDAR / name_of(0))
    assert not refused.stdout and b"Permission denied" in refused.stderr


def test_what_cannot_be_mounted_is_refused_in_one_line(trees, tmp_path):
    empty = tmp_path / "empty"
    empty.mkdir()
    assert_fails(run_t4tool("mount", trees.packed / "absent", empty), 3, "absent", "No such file")
    assert_fails(run_t4tool("mount", trees.packed, trees.loose), 3, "not empty")
    assert_fails(run_t4tool("mount", tmp_path, empty), 3, "inside")
    without_fuse = {**ENVIRONMENT, "FUSE_LIBRARY_NAME": "absent"}
    assert_fails(run_t4tool("mount", trees.packed, empty, env=without_fuse), 3, "FUSE", "`t4tool run`")
