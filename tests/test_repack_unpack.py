"""Suspect packs, re-encoding, and getting frames back out."""

import shutil

import pytest
import zstandard

import t4tool as library
from tests.channels import (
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
    upstream_channel,
    write_table,
)

SUSPECT = ["synthetic-shifted", "synthetic-unpadded"]


def places(folder):
    return sorted((entry["offset"], entry["size"]) for entry in entries_of(pack_of(folder)).values())


@pytest.mark.parametrize("case", SUSPECT)
@pytest.mark.parametrize("has_table", [False, True])
def test_a_suspect_pack_is_not_used_until_it_is_mended(t4tool, tmp_path, case, has_table):
    folder = upstream_channel(tmp_path, case)
    frames, old_places = loose(folder), places(folder)
    if has_table:
        write_table(folder, frames, is_valid=False)
    before = snapshot(tmp_path)
    for command in ["verify"], ["pack"], ["delete", *NOW], ["unpack"]:
        assert_fails(t4tool(*command, tmp_path), 1, "suspect", "t4tool repack")
    with pytest.raises(library.SuspectPackError):
        library.read_points(folder / name_of(0))
    assert_succeeds(t4tool("repack", "-n", tmp_path), "WOULD REPACK")
    assert snapshot(tmp_path) == before

    assert_succeeds(t4tool("repack", tmp_path), "names mended by content")
    assert (packed(folder), places(folder)) == (frames, old_places)
    assert_succeeds(t4tool("verify", tmp_path))
    assert_succeeds(t4tool("repack", tmp_path), "SKIP")
    assert records(t4tool("info", "--json", tmp_path))[0]["checksummed_frames"] == 0


@pytest.mark.parametrize("n_loose", [0, 2])
def test_names_are_mended_by_rank_where_loose_frames_are_gone(t4tool, tmp_path, n_loose):
    folder = upstream_channel(tmp_path, "synthetic-shifted")
    frames = loose(folder)
    write_table(folder, frames)
    for name in list(frames)[n_loose:]:
        (folder / name).unlink()
    assert_succeeds(t4tool("repack", tmp_path), "by rank")
    assert packed(folder) == frames


@pytest.mark.parametrize(
    ("case", "table", "cause"),
    [
        ("synthetic-unpadded", [f"{n}.pcd.bin" for n in (0, 1, 2, 10)], "another in time"),
        ("synthetic-shifted", [name_of(n) for n in range(1, 6)], "lists 5"),
        ("synthetic-shifted", [name_of(n) for n in range(2, 6)], "not the frame"),
        ("synthetic-shifted", [], "no sample_data.json"),
    ],
)
def test_names_are_never_guessed(t4tool, tmp_path, case, table, cause):
    folder = upstream_channel(tmp_path, case)
    min(folder.iterdir()).unlink()
    if table:
        write_table(folder, table)
    before = snapshot(tmp_path)
    assert_fails(t4tool("repack", tmp_path), 1, "cannot be mended", cause)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("case", SUSPECT)
def test_overwrite_matches_a_suspect_pack_by_content(t4tool, tmp_path, case):
    folder = upstream_channel(tmp_path, case)
    frames, last = loose(folder), max(folder.iterdir())
    last.unlink()
    assert_fails(t4tool("pack", "--overwrite", tmp_path), 1, "would lose", name_of(3))
    last.write_bytes(frames[last.name])
    assert_succeeds(t4tool("pack", "--overwrite", tmp_path))
    assert packed(folder) == frames


def test_an_append_vouches_only_for_names_that_it_checked(t4tool, tmp_path):
    folder = upstream_channel(tmp_path, "five-columns")
    shutil.rmtree(folder)
    make_channel(tmp_path, {name_of(4): frame(4)}, folder.name)
    assert_succeeds(t4tool("pack", tmp_path))
    assert "generator" not in index_of(pack_of(folder))
    make_channel(tmp_path, {name_of(5): frame(5)}, folder.name)
    write_table(folder, map(name_of, range(6)))
    assert_succeeds(t4tool("pack", tmp_path))
    assert "generator" in index_of(pack_of(folder))
    assert records(t4tool("info", "--json", tmp_path))[0]["checksummed_frames"] == 2


def test_reencoding_adds_checksums_but_does_not_certify_unchecked_frames(t4tool, tmp_path):
    folder = upstream_channel(tmp_path, "five-columns")
    frames = loose(folder)
    (folder / name_of(2)).unlink()

    def unvouched():
        assert packed(folder) == frames
        return [name for name, entry in entries_of(pack_of(folder)).items() if entry.get("unvouched")]

    assert_succeeds(t4tool("repack", "--codec", "v1", tmp_path), "REPACKED", "1 frame marked unvouched")
    assert all(
        zstandard.get_frame_parameters(blob).has_checksum for blob in blobs_of(pack_of(folder)).values()
    )
    assert_succeeds(t4tool("repack", "--codec", "v1", tmp_path), "SKIP")
    for command in ["unpack"], ["repack", "-l", 3], ["pack", "--overwrite"]:
        assert_succeeds(t4tool(*command, tmp_path))
        assert unvouched() == [name_of(2)]
    assert_succeeds(t4tool("verify", tmp_path), "1 frame decoded but cannot be vouched for")


def test_reencoding_gives_the_bytes_of_a_fresh_pack(t4tool, tmp_path):
    folder = make_channel(tmp_path)
    t4tool("pack", folder)
    fresh = pack_of(folder).read_bytes()
    t4tool("pack", "--overwrite", "-l", 1, "--delete-loose", folder, *NOW)
    assert pack_of(folder).read_bytes() != fresh
    assert_succeeds(t4tool("repack", "--codec", "v1", folder))
    assert pack_of(folder).read_bytes() == fresh


def test_reencoding_stops_at_a_conflict(t4tool, tmp_path):
    folder = upstream_channel(tmp_path, "five-columns")
    (folder / name_of(3)).write_bytes(frame(3, 1))
    assert_fails(t4tool("repack", "-l", 3, tmp_path), 1, name_of(3), "differs")


def test_unpack_saves_what_it_can_of_a_damaged_pack(t4tool, tmp_path):
    folder = make_channel(tmp_path, 7)
    frames, lost = loose(folder), [name_of(n) for n in (1, 2, 4, 5)]
    t4tool("pack", "--delete-loose", folder, *NOW)
    for name in lost:
        damage(pack_of(folder), name)
    pack_of(folder).write_bytes(bytes(8) + pack_of(folder).read_bytes()[8:])
    done = t4tool("unpack", folder)
    assert_fails(done, 1, *lost)
    assert "UNPACKED" in done.stdout
    assert loose(folder) == {name: content for name, content in frames.items() if name not in lost}


def test_unpack_never_touches_a_loose_file(t4tool, tmp_path):
    folder = make_channel(tmp_path)
    t4tool("pack", "--delete-loose", folder, *NOW)
    make_channel(tmp_path, {name_of(1): frame(9)})
    assert_succeeds(t4tool("unpack", folder), "2 frames")
    assert loose(folder) == {**packed(folder), name_of(1): frame(9)}


def test_unpack_elsewhere(t4tool, tmp_path):
    tree, out = tmp_path / "tree", tmp_path / "out"
    first, second = make_channel(tree / "a/3", 2), make_channel(tree / "b", 3)
    t4tool("pack", tree)
    before = snapshot(tree)
    assert_succeeds(t4tool("unpack", tree, "--out", out, "-n"), "WOULD UNPACK")
    assert not out.exists()
    assert_succeeds(t4tool("unpack", tree, "--out", out))
    assert (loose(out / "a/3/data/LIDAR"), loose(out / "b/data/LIDAR")) == (loose(first), loose(second))
    assert_succeeds(t4tool("unpack", pack_of(first), "--out", out))
    assert loose(out / "LIDAR") == loose(first)
    assert_succeeds(t4tool("unpack", pack_of(first), "--out", out), "SKIP")
    (out / "LIDAR" / name_of(0)).write_bytes(frame(9))
    assert_fails(t4tool("unpack", pack_of(first), "--out", out), 1, name_of(0), "another --out")
    assert snapshot(tree) == before


def test_a_suspect_pack_unpacks_elsewhere_with_a_warning(t4tool, tmp_path):
    folder = upstream_channel(tmp_path / "scene", "synthetic-shifted")
    assert_succeeds(t4tool("unpack", folder, "--out", tmp_path / "out"), "suspect")
    assert loose(tmp_path / "out/LIDAR_CONCAT") == packed(folder)
    assert_fails(t4tool("unpack", folder, "--out", folder.parent), 1, "suspect")


def test_unpack_fails_on_a_pack_that_is_a_link_to_nothing(t4tool, tmp_path):
    pack_of(make_channel(tmp_path)).symlink_to("gone")
    assert_fails(t4tool("unpack", tmp_path), 1, "a link to nothing")


def test_unpack_into_a_file(t4tool, tmp_path):
    folder = make_channel(tmp_path)
    library.pack_directory(folder)
    assert_fails(t4tool("unpack", folder, "--out", folder / name_of(0)), 3, name_of(0), "choose another path")


def test_unpack_does_not_take_the_start_of_a_frame_for_the_frame(t4tool, tmp_path):
    folder = make_channel(tmp_path, {name_of(0): frame(0), name_of(1): frame(1)})
    t4tool("pack", "--delete-loose", folder, *NOW)
    make_channel(tmp_path, {name_of(0): frame(0)[:200]})
    for _ in range(2):
        done = t4tool("unpack", folder)
        assert_fails(done, 1, name_of(0), "remove the loose file")
        assert "are loose" not in done.stdout
    assert loose(folder) == {name_of(0): frame(0)[:200], name_of(1): frame(1)}


def test_unpack_elsewhere_leaves_out_a_frame_that_is_packed_only_in_part(t4tool, tmp_path):
    folder = make_channel(tmp_path / "scene", {name_of(0): frame(0)[:200], name_of(1): frame(1)})
    t4tool("pack", folder)
    (folder / name_of(0)).write_bytes(frame(0))
    for _ in range(2):
        done = t4tool("unpack", folder, "--out", tmp_path / "out")
        assert_fails(done, 1, name_of(0), "t4tool pack")
        assert "are loose" not in done.stdout
    assert loose(tmp_path / "out" / folder.name) == {name_of(1): frame(1)}


def test_unpack_elsewhere_is_not_stopped_by_what_stands_in_the_frames_places(t4tool, tmp_path):
    folder = make_channel(tmp_path / "scene")
    frames = loose(folder)
    t4tool("pack", "--delete-loose", folder, *NOW)
    (folder / name_of(0)).mkdir(parents=True)
    (folder / name_of(1)).symlink_to("gone")
    assert_succeeds(t4tool("unpack", folder, "--out", tmp_path / "out"))
    assert loose(tmp_path / "out" / folder.name) == frames
