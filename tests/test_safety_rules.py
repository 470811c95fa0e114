"""The situations in which a frame could be lost. test_crashes.py and test_races.py hold the rest."""

import os
import shutil
import stat
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from tests.channels import (
    MAGIC,
    NOW,
    assert_fails,
    assert_succeeds,
    blobs_of,
    damage,
    entries_of,
    frame,
    index_of,
    loose,
    make_channel,
    name_of,
    pack_of,
    packed,
    records,
    snapshot,
    write_metainfo,
    write_table,
)

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give files away")


@pytest.fixture
def folder(t4tool, tmp_path):
    """A packed channel of version 0 that still has its three loose frames."""
    folder = make_channel(tmp_path / "scene/0")
    assert_succeeds(t4tool("pack", folder))
    return folder


@pytest.fixture
def refuses(t4tool, tmp_path):
    """Assert that a command fails with one line that holds `words`, and changes nothing."""

    def check(command, *words, code=1):
        before = snapshot(tmp_path)
        for dry_run in [["-n"], []] if command[0] != "verify" else [[]]:
            assert_fails(t4tool(*command, *dry_run), code, *words)
            assert snapshot(tmp_path) == before

    return check


def test_one_differing_frame_keeps_all(folder, refuses):
    (folder / name_of(2)).write_bytes(frame(7, 32))
    refuses(["delete", folder, *NOW], name_of(2), "differs", "nothing was deleted")


def test_one_unpacked_frame_keeps_all(folder, refuses):
    (folder / name_of(3)).write_bytes(frame(3))
    refuses(["delete", folder, *NOW], name_of(3), "not in the pack", "t4tool pack")


def test_nothing_is_deleted_without_a_pack(folder, refuses):
    pack_of(folder).unlink()
    refuses(["delete", folder, *NOW], "no pack")


@pytest.mark.parametrize(("first", "second"), [(0x00000000, 0x80000000), (0x7FC00000, 0x7FC00001)])
def test_equal_floats_with_other_bits_differ(t4tool, tmp_path, refuses, first, second):
    folder = make_channel(tmp_path, {name_of(0): np.full(5, first, "<u4").tobytes()})
    t4tool("pack", folder)
    make_channel(tmp_path, {name_of(0): np.full(5, second, "<u4").tobytes()})
    refuses(["delete", folder, *NOW], "differs")


def test_stray_bytes_are_not_dropped(folder, refuses):
    with open(folder / name_of(1), "ab") as file:
        file.write(b"\0\0")
    refuses(["delete", folder, *NOW], name_of(1))
    refuses(["pack", folder], name_of(1), "no whole number of points")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda pack: pack.write_bytes(pack.read_bytes()[:-5]), "damaged"),
        (lambda pack: pack.write_bytes(b""), "damaged"),
        (lambda pack: damage(pack, name_of(1)), name_of(1)),
        (
            lambda pack: pack.write_bytes(pack.read_bytes().replace(MAGIC, b"T4PACK\0\2")),
            "version 2 is newer",
        ),
    ],
)
def test_an_unreadable_pack_is_never_replaced(folder, refuses, spoil, cause):
    spoil(pack_of(folder))
    (folder / name_of(3)).write_bytes(frame(3))
    for command in ["pack"], ["pack", "--overwrite"], ["repack", "-l", 1], ["delete", *NOW]:
        refuses([*command, folder], pack_of(folder), cause, "move it aside")


def test_an_append_does_not_carry_damage_over(t4tool, folder):
    shutil.rmtree(folder)
    damage(pack_of(folder), name_of(1))
    before = pack_of(folder).read_bytes()
    make_channel(folder.parents[1], {name_of(3): frame(3)})
    assert_fails(t4tool("pack", "--delete-loose", folder, *NOW), 1, name_of(1), "damaged")
    assert pack_of(folder).read_bytes() == before
    assert list(loose(folder)) == [name_of(3)]


def test_overwrite_needs_every_loose_frame(t4tool, folder, refuses):
    frames = loose(folder)
    (folder / name_of(1)).unlink()
    refuses(["pack", "--overwrite", folder], name_of(1), "t4tool unpack")
    assert_succeeds(t4tool("unpack", folder), "1 frame")
    assert_succeeds(t4tool("pack", "--overwrite", folder))
    assert packed(folder) == frames


def test_new_frames_are_appended_and_old_blobs_stay(t4tool, folder):
    frames, entries, blobs = loose(folder), entries_of(pack_of(folder)), blobs_of(pack_of(folder))
    old_inode = pack_of(folder).stat().st_ino
    t4tool("delete", folder, *NOW)
    make_channel(folder.parents[1], {name_of(3): frame(3)})
    done = t4tool("pack", "-l", 3, folder)
    assert_succeeds(done, "1 appended")
    assert "shift" not in done.stdout
    assert packed(folder) == {**frames, name_of(3): frame(3)}
    assert entries.items() <= entries_of(pack_of(folder)).items()
    assert blobs.items() <= blobs_of(pack_of(folder)).items()
    assert pack_of(folder).stat().st_ino != old_inode
    assert "encoding" not in index_of(pack_of(folder))


def test_an_append_that_shifts_positions_says_so(t4tool, folder):
    (folder / "00000-01.pcd.bin").write_bytes(frame(9))
    assert_succeeds(t4tool("pack", folder), "shift for 3 frames")
    assert list(packed(folder)) == sorted(loose(folder))


def test_a_changed_frame_is_a_conflict_with_two_cures(t4tool, folder, refuses):
    (folder / name_of(1)).write_bytes(frame(7, 31))
    refuses(["pack", folder], name_of(1), "remove the loose file", "--overwrite")
    assert_succeeds(t4tool("pack", "--overwrite", folder), f"the content of {name_of(1)} changes")
    assert packed(folder) == loose(folder)


@pytest.mark.parametrize("size", [0, 100, 103])
def test_overwrite_refuses_a_broken_copy(folder, refuses, size):
    os.truncate(folder / name_of(1), size)
    refuses(["pack", "--overwrite", folder], name_of(1), "only the start")


@pytest.mark.parametrize("size", [0, 200])
def test_a_frame_that_was_packed_half_copied_is_packed_again(t4tool, tmp_path, refuses, size):
    folder = make_channel(tmp_path, {name_of(0): frame(0)[:size], name_of(1): frame(1)})
    t4tool("pack", folder)
    untouched = entries_of(pack_of(folder))[name_of(1)]
    make_channel(tmp_path, {name_of(0): frame(0)})
    refuses(["delete", folder, *NOW], name_of(0), "t4tool pack")
    assert_succeeds(t4tool("pack", folder), name_of(0))
    assert packed(folder) == loose(folder)
    assert entries_of(pack_of(folder))[name_of(1)] == untouched


@pytest.mark.parametrize("is_named_by_table", [False, True])
def test_a_frame_shorter_than_its_metainfo_keeps_all(folder, refuses, is_named_by_table):
    sources = [{"idx_begin": 0, "length": 20}, {"idx_begin": 20, "length": 20}]
    path = write_metainfo(folder, name_of(0), sources=sources)
    if is_named_by_table:
        path.rename(folder.parent / "elsewhere.json")
        write_table(folder, [name_of(0)], info_filename="data/elsewhere.json")
    refuses(["delete", folder, *NOW], name_of(0), "incomplete", "30 of the 40")


def test_a_linked_folder_is_packed_beside_the_link_and_kept(t4tool, tmp_path, refuses):
    real, link = make_channel(tmp_path / "store"), tmp_path / "scene/data/LINKED"
    link.parent.mkdir(parents=True)
    link.symlink_to(real)
    assert_succeeds(t4tool("pack", tmp_path / "scene"))
    assert packed(link) == loose(real)
    assert not pack_of(real).exists()
    refuses(["delete", link, *NOW], link, "a link")


def test_a_linked_frame_is_packed_and_kept(t4tool, folder, tmp_path, refuses):
    (tmp_path / "real").write_bytes(frame(3))
    (folder / name_of(3)).symlink_to(tmp_path / "real")
    assert_fails(t4tool("pack", "--delete-loose", folder, *NOW), 1, name_of(3), "a link")
    assert packed(folder) == loose(folder)
    assert len(loose(folder)) == 4


@pytest.mark.parametrize("linked", ["", "data", "data/LIDAR", f"data/LIDAR/{name_of(1)}"])
def test_frames_that_another_version_links_to_are_kept(t4tool, folder, tmp_path, refuses, linked):
    link = tmp_path / "scene/1" / linked
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(tmp_path / "scene/0" / linked)
    refuses(["delete", tmp_path / "scene", "-rv", 0, *NOW], "another version", link)
    t4tool("pack", "--all-versions", "--delete-loose", tmp_path / "scene", *NOW)
    assert len(loose(folder)) == 3


def test_links_to_other_channels_are_no_obstacle(t4tool, folder, tmp_path):
    (tmp_path / "scene/1/data").mkdir(parents=True)
    (tmp_path / "scene/1/data/LIDAR_2").symlink_to(make_channel(tmp_path / "scene/0", 1, "LIDAR_2"))
    assert_succeeds(t4tool("delete", folder, *NOW), "DELETED")


def test_a_linked_pack_is_only_read(t4tool, folder, tmp_path, refuses):
    pack_of(folder).rename(tmp_path / "real.pack")
    pack_of(folder).symlink_to(tmp_path / "real.pack")
    assert_succeeds(t4tool("verify", folder), "VERIFIED")
    for command in ["delete", *NOW], ["pack", "--overwrite"], ["repack", "-l", 1]:
        refuses([*command, folder], pack_of(folder), "a link")


def test_frames_are_never_copied_between_file_systems(t4tool, folder, refuses):
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == folder.stat().st_dev:
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        shutil.rmtree(folder)
        folder.symlink_to(elsewhere)
        refuses(["unpack", folder], "different file systems")
        assert not list(Path(elsewhere).iterdir())


def test_only_bytes_really_freed_are_reported(t4tool, folder, tmp_path):
    os.link(folder / name_of(0), tmp_path / "kept")
    os.link(folder / name_of(1), folder / name_of(3))
    t4tool("pack", folder)
    freed = len(frame(1, 31)) + len(frame(2, 32))
    assert records(t4tool("info", "--json", folder))[0]["freeable_bytes"] == freed
    for dry_run in ["-n"], []:
        record = records(t4tool("delete", "--json", folder, *NOW, *dry_run))[0]
        assert (record["deleted_frames"], record["freed_bytes"]) == (4, freed)
    assert not folder.exists()
    assert (tmp_path / "kept").read_bytes() == frame(0)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("umask", [0o000, 0o077])
def test_modes_come_from_the_data_and_not_from_the_umask(t4tool, tmp_path, umask):
    folder = make_channel(tmp_path)
    folder.parent.chmod(0o1775)
    for number, mode in enumerate([0o664, 0o640, 0o666]):
        (folder / name_of(number)).chmod(mode)
    t4tool("pack", folder, umask=umask)
    assert mode_of(pack_of(folder)) == 0o640
    pack_of(folder).chmod(0o604)
    t4tool("pack", "--overwrite", "--delete-loose", folder, *NOW, umask=umask)
    assert mode_of(pack_of(folder)) == 0o604
    t4tool("unpack", folder, umask=umask)
    assert [mode_of(path) for path in [folder, *folder.iterdir()]] == [0o775, 0o604, 0o604, 0o604]


@as_root
def test_owner_and_group_come_from_the_frames(t4tool, tmp_path):
    folder = make_channel(tmp_path)
    for path in folder.iterdir():
        os.chown(path, 1234, 5678)
    t4tool("pack", "--delete-loose", folder, *NOW)
    t4tool("unpack", folder)
    assert {(p.stat().st_uid, p.stat().st_gid) for p in [pack_of(folder), *folder.iterdir()]} == {
        (1234, 5678)
    }


@as_root
def test_frames_of_several_groups_open_the_pack_to_none_of_them(t4tool, tmp_path):
    folder = make_channel(tmp_path)
    for group, path in enumerate(folder.iterdir(), 100):
        os.chown(path, -1, group)
        path.chmod(0o640)
    t4tool("pack", folder)
    assert mode_of(pack_of(folder)) == 0o600


def test_a_young_frame_is_busy_whatever_its_mtime(t4tool, folder, refuses):
    for path in folder.iterdir():
        os.utime(path, (1e9, 1e9))
    refuses(["delete", folder, "--min-age", 600], "--min-age", code=75)  # waiting cannot help
    refuses(["pack", "--delete-loose", "--wait", 0, folder], "--min-age 10", code=75)
    started = time.time()
    os.utime(folder / name_of(0))
    assert_succeeds(t4tool("delete", folder, "--min-age", 1), "DELETED")
    assert time.time() - started > 0.9


def test_a_temporary_file_of_t4_devkit_is_busy_for_an_hour(t4tool, folder, refuses):
    theirs = folder.with_name("LIDAR.pack.4711.tmp")
    theirs.touch()
    refuses(["delete", folder, *NOW], theirs, code=75)
    os.utime(theirs, (time.time() - 3700,) * 2)
    assert_succeeds(t4tool("delete", folder, *NOW), "DELETED")
    assert theirs.exists()
