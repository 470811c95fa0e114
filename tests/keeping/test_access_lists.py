"""A pack is readable by those who could read its frames, also where access control lists say who."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.channels import DENSE, make_channel, name_of, pack_of
from tests.faults import Child, User
from tests.keeping.scenes import PACK_AND_DELETE, frames_numbered, needs_root, succeed

pytestmark = needs_root

TEAM = 60000
GUEST, MEMBER, STRANGER = User(60001, 60001), User(60002, 60002, (TEAM,)), User(60003, 60003)
ONLY_THE_GUEST = f"u::rw,u:{GUEST.uid}:r,g::-,m::r,o::-"


@pytest.fixture
def root():
    """A folder that other users can reach, which pytest's own is not."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name).resolve()


def set_list(entries, *paths):
    if not shutil.which("setfacl") or subprocess.run(["setfacl", "--set", entries, *paths]).returncode:
        pytest.skip("needs setfacl, and a file system with access control lists")


def add_frames(root, entries, *numbers):
    folder = make_channel(root, frames := frames_numbered(*numbers))
    for name in frames:
        shutil.chown(folder / name, group=TEAM)
        set_list(entries, folder / name)
    return folder


def readers_of(path):
    def can_read(user):
        with Child(lambda: not os.access(path, os.R_OK), user=user) as child:
            return child.finish().returncode == 0

    return set(filter(can_read, [GUEST, MEMBER, STRANGER]))


def test_the_list_of_the_frames_passes_to_the_pack_and_back(root):
    folder = add_frames(root, ONLY_THE_GUEST, 0, 1)
    assert readers_of(folder / name_of(0)) == {GUEST}
    succeed(root, *PACK_AND_DELETE)
    assert readers_of(pack_of(folder)) == {GUEST}
    add_frames(root, ONLY_THE_GUEST, 2)
    for command in PACK_AND_DELETE, ("repack", *DENSE), ("repack", "--codec", "v1"), ("unpack",):
        succeed(root, *command)
    assert readers_of(pack_of(folder)) == readers_of(folder / name_of(0)) == {GUEST}


def test_frames_with_different_lists_give_a_pack_that_admits_nobody_new(root):
    add_frames(root, ONLY_THE_GUEST, 0)
    folder = add_frames(root, "u::rw,g::r,o::-", 1)
    succeed(root, "pack")
    assert readers_of(pack_of(folder)) == set()


def test_a_user_whom_the_list_shuts_out_stays_out(root):
    add_frames(root, f"u::rw,u:{STRANGER.uid}:-,g::r,m::r,o::r", 0)
    folder = add_frames(root, "u::rw,g::r,o::r", 1)
    succeed(root, "pack")
    assert STRANGER not in readers_of(pack_of(folder))


def test_the_default_list_of_the_folder_admits_nobody_new(root):
    folder = add_frames(root, "u::rw,g::r,o::-", 0, 1)
    set_list(f"u::rwx,g::rx,o::rx,d:u:{STRANGER.uid}:rx", folder.parent)
    succeed(root, "pack")
    assert readers_of(pack_of(folder)) == {MEMBER}
