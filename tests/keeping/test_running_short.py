"""Runs that are short of space, memory or threads, and runs that must not get in their own way."""

import errno
import os
import re
import resource
import shutil
import threading
import time
from pathlib import Path

import pytest

from t4tool.cli.main import main
from tests.channels import frame, loose, make_channel, name_of, packed
from tests.conftest import REPOSITORY
from tests.faults import Child, failing, run, undisturbed
from tests.keeping.scenes import DELETE, PACK_AND_DELETE, assert_finished, frames_numbered, succeed

FRAMES = frames_numbered(0, 1, 2)


def full_disk(code):
    return failing("mkdir ", code, otherwise=failing("create ", code, otherwise=failing("write ", code)))


@pytest.mark.parametrize("command", [DELETE, PACK_AND_DELETE], ids=["delete", "pack"])
@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT], ids=["disk", "quota"])
def test_with_no_space_left_deleting_frees_it_or_says_what_can_go(tmp_path, command, code):
    folder = make_channel(tmp_path, FRAMES)
    succeed(tmp_path, "pack")
    done = run(tmp_path, *command, hook=full_disk(code))
    if done.returncode == 0:
        assert_finished(folder, FRAMES)
    else:
        assert done.returncode == 3 and str(folder) in done.stderr and ".pcd.bin" in done.stderr


def test_with_no_space_left_a_frame_that_differs_is_not_offered_for_removal(tmp_path):
    folder = make_channel(tmp_path, FRAMES)
    succeed(tmp_path, "pack")
    make_channel(tmp_path, regenerated := {name_of(0): frame(99, 31)})
    done = run(tmp_path, *DELETE, hook=full_disk(errno.ENOSPC))
    assert loose(folder) == FRAMES | regenerated
    assert done.returncode == 1 or ".pcd.bin" not in done.stderr


def test_versions_that_share_their_frames_by_hard_links_are_done_in_one_run(tmp_path):
    make_channel(tmp_path / "0", FRAMES)
    for version in "1", "2":
        shutil.copytree(tmp_path / "0", tmp_path / version, copy_function=os.link)
    time.sleep(0.55)  # a shifted clock would make the versions that the run touches look old as well
    succeed(tmp_path, "pack", "--delete-loose", "--all-versions", "--min-age", "0.5", "--wait", "0")
    for version in "0", "1", "2":
        assert_finished(tmp_path / version / "data/LIDAR", FRAMES)


def pack_after(prepare, root):
    def pack():
        prepare()
        return main(["pack", "-j", "2", str(root)])

    with Child(pack) as child:
        done = child.finish()
    return done._replace(stderr=done.stderr.replace(str(root), ""))  # which has the test's name in it


def test_running_out_of_memory_is_called_that(tmp_path):
    folder = make_channel(tmp_path, {name_of(0): frame(0)})
    os.truncate(folder / name_of(0), 500_000_000)

    def limit_memory():
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (300 << 20),) * 2)

    done = pack_after(limit_memory, tmp_path)
    assert done.returncode == 3 and "memory" in done.stderr and "storage" not in done.stderr
    assert os.listdir(folder.parent) == [folder.name]


@pytest.mark.parametrize("allowed", [0, 1, 2])
def test_being_refused_a_thread_is_called_that(tmp_path, allowed):
    folder = make_channel(tmp_path, frames := {name_of(n): frame(n, 30_000) for n in range(4)})

    def limit_threads():
        start, left = threading.Thread.start, [None] * allowed

        def start_or_refuse(thread):
            if left:
                left.pop()
            else:
                threading.stack_size(1 << 60)
            start(thread)

        threading.Thread.start = start_or_refuse

    done = pack_after(limit_threads, tmp_path)
    if done.returncode == 0:
        assert packed(folder) == frames
    else:
        assert done.returncode == 3 and "thread" in done.stderr and "unexpected" not in done.stderr
        assert os.listdir(folder.parent) == [folder.name]


def test_no_more_packs_are_written_at_once_than_the_manual_says_to_keep_room_for(tmp_path):
    page = " ".join((REPOSITORY / "docs/cluster.md").read_text().split())
    per_thread = {"one": 1, "two": 2}[re.search(r"room for (\w+) more packs? per thread", page)[1]]
    for number in range(8):
        make_channel(tmp_path, 1, f"LIDAR{number}")

    def slow_storage(step, proceed):
        if step.call == "create":
            time.sleep(0.03)
        return undisturbed(step, proceed)

    being_written, most = set(), 0
    for step in succeed(tmp_path, "pack", "-j", "2", hook=slow_storage).steps:
        if step.call == "create":
            being_written.add(step.path)
        elif step.call in ("link", "rename"):
            being_written.discard(step.path)
        most = max(most, len(being_written))
    assert 0 < most <= 2 * per_thread
