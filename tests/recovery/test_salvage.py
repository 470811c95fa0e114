"""Damage beyond the parity: other copies and loose frames, and what is left when there are none."""

import shutil

import pytest

from t4tool import DamagedPackError, read_points
from tests.channels import (
    DENSE,
    assert_fails,
    assert_succeeds,
    entries_of,
    frame,
    make_channel,
    name_of,
    smooth_frame,
    snapshot,
    write_table,
)
from tests.faults import run_here, without_links
from tests.recovery.packs import appended_like_0_1, flipped, overwritten, packed, some_frames

NAMES = [name_of(i) for i in range(6)]


@pytest.fixture
def pack(tmp_path):
    return packed(tmp_path / "scene/0", some_frames(6, 1000))


def without(*numbers):
    return [name for number, name in enumerate(NAMES) if number not in numbers]


@pytest.mark.parametrize("codec", [(), DENSE], ids=["v1", "dense"])
def test_a_cut_at_any_length_leaves_every_whole_frame_under_its_name(tmp_path, codec):
    frames = {"b.pcd.bin": smooth_frame(0), "a.pcd.bin": b"", "\xe9.pcd.bin": frame(1, 20)}
    pack = packed(tmp_path, frames, *codec)
    ends = {name: entry["offset"] + entry["size"] for name, entry in pack.entries.items()}
    edges = [end + step for end in ends.values() for step in (-1, 0, 4)]
    for length in [*edges, *range(0, len(pack.original), 211)]:
        done = pack.repair(pack.original[:length])
        if whole := [name for name, end in ends.items() if end <= length]:
            pack.assert_holds(whole)
        else:
            assert pack.pack.read_bytes() == pack.original[:length]
        assert done.returncode == (length < pack.blobs_end + 4)


def test_lost_frames_are_named_the_damaged_file_is_kept_and_verify_goes_on_failing(pack):
    damaged = overwritten(
        pack.with_table().original, (pack.span(1)[0] + 500, 15_000), (pack.span(4)[0], 5000)
    )
    assert_fails(pack.repair(damaged), 1, *(NAMES[i] for i in (1, 2, 4)), "LIDAR.pack.damaged")
    pack.assert_holds(without(1, 2, 4))
    assert [path.read_bytes() for path in pack.kept()] == [damaged]
    assert all(
        entry["offset"] == pack.entries[name]["offset"] for name, entry in entries_of(pack.pack).items()
    )
    for command in "verify", "repair":
        assert_fails(run_here(pack.root, command), 1, NAMES[1], "neither loose nor packed")
    assert len(pack.kept()) == 1


def test_an_earlier_damaged_file_is_never_replaced_even_without_hard_links(pack):
    for length in 40_000, 30_000:
        pack.pack.write_bytes(pack.original[:length])
        assert pack.repair(hook=without_links).returncode == 1
    assert [path.read_bytes() for path in pack.kept()] == [pack.original[:40_000], pack.original[:30_000]]


def test_a_frame_of_another_pack_that_was_written_over_this_one_is_not_taken(pack, tmp_path):
    other = packed(tmp_path / "other", {name: frame(50 + i, 700) for i, name in enumerate(NAMES[:2])})
    start = pack.span(2)[0] + 100
    damaged = pack.original[:start] + other.original + pack.original[start + len(other.original) :]
    assert pack.span(3)[0] < start + len(other.original) < pack.span(4)[0] - 100
    for content in damaged, damaged[: pack.blobs_end]:
        assert pack.repair(content).returncode == 1
        pack.assert_holds(without(2, 3))


@pytest.mark.parametrize("inserted", [b"", bytes(700)], ids=["dropped", "inserted"])
def test_frames_behind_dropped_or_inserted_bytes_are_found(pack, inserted):
    start = pack.span(2)[0] + 100
    assert_fails(pack.repair(pack.original[:start] + inserted + pack.original[start + 512 :]), 1, NAMES[2])
    pack.assert_holds(without(2))


def test_loose_frames_give_back_the_original(pack):
    make_channel(pack.root, {name: pack.frames[name] for name in NAMES[1:3]})
    pack.assert_restores(overwritten(pack.original, pack.span(1), pack.span(2), (pack.span(5)[0], 300)))


def test_loose_frames_complete_a_cut_pack(pack):
    make_channel(pack.with_table().root, pack.frames)
    assert_succeeds(pack.repair(pack.original[:30_000]), "REPAIRED")
    assert pack.pack.read_bytes() == pack.original and not pack.kept()


def test_a_loose_frame_that_is_closed_to_the_pack_s_readers_is_not_added(pack):
    (make_channel(pack.with_table().root, pack.frames) / name_of(9)).write_bytes(frame(9))
    (pack.folder / name_of(9)).chmod(0o600)
    assert_succeeds(pack.repair(pack.original[:30_000]))
    pack.assert_holds(NAMES)


@pytest.mark.parametrize("points", [500, 1001], ids=["cut", "regenerated"])
def test_a_loose_frame_that_is_not_the_packed_one_is_not_passed_off_as_it(pack, points):
    make_channel(pack.root, {NAMES[1]: frame(77, points)})
    assert_fails(pack.repair(overwritten(pack.original, pack.span(1))), 1, NAMES[1])
    pack.assert_holds(without(1))


def test_two_copies_that_are_damaged_in_the_same_frames_make_one_whole(pack, tmp_path):
    copy, (start, size) = tmp_path / "copy.pack", pack.span(2)
    copy.write_bytes(overwritten(pack.original, (0, start + size // 2 - 600))[:-100])
    damaged = overwritten(pack.original, (start + size // 2, 30_000))
    pack.assert_restores(damaged, "--from", copy)
    copy.write_bytes(overwritten(pack.original, (0, start)))
    pack.assert_restores(pack.original[: start + 2 * size + 500], "--from", copy)


@pytest.mark.parametrize("depth", [0, 1, 2, 3], ids=["tree", "dataset", "version", "channel"])
def test_the_copy_can_be_named_by_any_path_that_leads_to_it(pack, tmp_path, depth):
    shutil.copytree(tmp_path / "scene", tmp_path / "backup/scene")
    packed(tmp_path / "backup/another/0", some_frames(2, 30))
    source = tmp_path.joinpath("backup", *["scene", "0", "data/LIDAR"][:depth])
    pack.assert_restores(b"", "--from", source)


def test_a_copy_in_another_encoding_gives_its_frames_also_after_an_earlier_repair(pack, tmp_path):
    copy = packed(tmp_path / "copy", pack.frames, "-l", 1)
    damaged = overwritten(pack.with_table().original, pack.span(1))
    assert_succeeds(pack.repair(damaged, "--from", copy.pack), "REPAIRED")
    pack.assert_holds(NAMES)
    assert pack.repair(damaged).returncode == 1
    assert_succeeds(pack.repair(None, "--from", copy.pack), "REPAIRED")
    pack.assert_holds(NAMES)
    assert_succeeds(run_here(pack.root, "verify"))


@pytest.mark.parametrize("length", [0, 30_000])
def test_the_pack_of_another_scene_is_refused_as_a_copy(pack, tmp_path, length):
    other = packed(tmp_path / "other", {name: frame(50 + i, 900) for i, name in enumerate(NAMES)})
    pack.with_table(metainfo=True).pack.write_bytes(pack.original[:length])
    before = snapshot(tmp_path)
    assert_fails(pack.repair(None, "--from", other.pack), 1, other.pack, "not a copy")
    assert snapshot(tmp_path) == before


def test_another_scene_is_told_by_its_timestamps_where_nothing_else_is_left(pack, tmp_path):
    other = packed(tmp_path / "other/0", {name: frame(50 + i, 1000 + i) for i, name in enumerate(NAMES)})
    write_table(other.folder, NAMES, timestamp=7)
    pack.with_table().pack.write_bytes(b"")
    before = snapshot(tmp_path)
    for source in other.pack, other.root:
        assert_fails(pack.repair(None, "--from", source), 1, other.pack, "not a copy", "timestamp")
    assert snapshot(tmp_path) == before
    copy = packed(tmp_path / "copy/0", pack.frames).with_table()
    pack.assert_restores(None, "--from", copy.root)


def test_a_wrong_copy_is_named_although_its_frames_would_not_fit(pack, tmp_path):
    other = packed(tmp_path / "other", {name: frame(50 + i, 900) for i, name in enumerate(NAMES)})
    damaged = overwritten(pack.original, pack.span(2))
    assert_fails(pack.repair(damaged, "--from", other.pack), 1, other.pack, "not a copy")
    assert pack.pack.read_bytes() == damaged


def test_a_quiet_repair_says_that_positions_shift(pack):
    damaged = overwritten(pack.original, pack.span(2))
    assert_fails(pack.repair(damaged, "--quiet"), 1, NAMES[2], "positions in the index shift for 3 frames")


def test_a_channel_whose_pack_is_gone_fails_repair_as_it_fails_verify(pack):
    pack.with_table().pack.unlink()
    for command in "verify", "repair":
        assert_fails(run_here(pack.root, command), 1, NAMES[0], "restore the channel's pack")


def test_a_second_pack_behind_the_first_is_not_thrown_away(pack, tmp_path):
    both = pack.original + packed(tmp_path / "other", some_frames(1, 30)).original
    assert_succeeds(pack.repair(both), "LIDAR.pack.damaged")
    assert pack.pack.read_bytes() == pack.original and pack.kept()[0].read_bytes() == both


def test_a_superseded_frame_does_not_come_back(tmp_path):
    frames = some_frames(3, 100)
    packed(tmp_path, {**frames, NAMES[1]: frames[NAMES[1]][:1000]})
    pack = packed(tmp_path, {NAMES[1]: frames[NAMES[1]]}).reread(frames)
    assert pack.repair(pack.original[: pack.span(1)[0] - 100]).returncode == 1
    pack.assert_holds(NAMES[:1])  # the cut is in the last of the old blobs
    assert pack.repair(pack.original[: sum(pack.span(2))]).returncode == 1
    pack.assert_holds([NAMES[0], NAMES[2]])


@pytest.mark.parametrize("metainfo", [False, True])
def test_nor_does_one_that_t4tool_0_1_has_superseded(tmp_path, metainfo):
    frames = some_frames(3, 100)
    first = packed(tmp_path, {**frames, NAMES[1]: frames[NAMES[1]][:1000]})
    first.pack.write_bytes(appended_like_0_1(first.original, {NAMES[1]: frames[NAMES[1]]}))
    pack = first.reread(frames).with_table(metainfo=metainfo)
    assert pack.repair(pack.original[: pack.index_offset]).returncode == (not metainfo)
    pack.assert_holds(frames if metainfo else [NAMES[0], NAMES[2]])
    if metainfo:
        assert pack.repair(pack.original[: pack.span(1)[0]]).returncode == 1
        pack.assert_holds([NAMES[0], NAMES[2]])


def test_writers_do_not_build_new_parity_over_damage(pack):
    make_channel(pack.root, {name_of(9): frame(9)})
    for offset in pack.span(1)[0] + 99, pack.span(1)[0] + 5:
        pack.pack.write_bytes(damaged := flipped(pack.original, offset))
        for command in ("pack",), ("repack", "--parity", 2), ("repack", "-l", 1):
            assert_fails(run_here(pack.root, *command), 1, "t4tool repair")
            assert pack.pack.read_bytes() == damaged


@pytest.mark.parametrize("offset", [99, -1], ids=["blob", "trailer"])
def test_a_reader_is_told_the_command(pack, offset):
    pack.pack.write_bytes(flipped(pack.original, offset))
    with pytest.raises(DamagedPackError, match="t4tool repair"):
        read_points(pack.folder / NAMES[0])
