"""pack, verify and delete on healthy data and on bad input."""

import json
import os
import resource
import shutil

import numpy as np
import pytest
import zstandard

from tests.channels import (
    NOW,
    assert_fails,
    assert_succeeds,
    blobs_of,
    entries_of,
    frame,
    index_of,
    loose,
    make_channel,
    name_of,
    pack_of,
    packed,
    snapshot,
    upstream_channel,
    write_metainfo,
    write_table,
)
from tests.synthetic import make_dataset, simulate_scan

UPSTREAM_CASES = ["five-columns", "six-columns", "seven-columns", "float-fallback", "real-names"]


def test_pack_verify_delete_and_unpack_give_every_byte_back(t4tool, tmp_path):
    root = make_dataset(tmp_path / "scene", frames=5)
    folder, before = root / "data/LIDAR_CONCAT", snapshot(tmp_path)
    frames = loose(folder)

    assert_succeeds(t4tool("pack", root.parent), f"PACKED {folder}: 5 frames")
    assert packed(folder) == frames == loose(folder)
    assert_succeeds(t4tool("pack", root.parent), f"SKIP {folder}")
    assert_succeeds(t4tool("verify", root.parent), f"VERIFIED {folder}: 5 frames")
    assert_succeeds(t4tool("delete", root.parent, *NOW), f"DELETED {folder}: 5 loose frames")
    assert not folder.exists()
    assert_succeeds(t4tool("delete", root.parent), "SKIP")
    assert_succeeds(t4tool("verify", root.parent), "VERIFIED")
    assert_succeeds(t4tool("unpack", root.parent), f"UNPACKED {folder}: 5 frames")
    pack_of(folder).unlink()
    assert snapshot(tmp_path) == before


def test_a_pack_has_checksums_sorted_names_and_a_generator(t4tool, tmp_path):
    folder = make_channel(tmp_path, {"10.pcd.bin": frame(1), "9.pcd.bin": b"", "-1.pcd.bin": frame(2)})
    assert_succeeds(t4tool("pack", folder))
    index = index_of(pack_of(folder))
    assert [entry["name"] for entry in index["frames"]] == ["-1.pcd.bin", "10.pcd.bin", "9.pcd.bin"]
    assert index["fields"] == ["x", "y", "z", "intensity", "ring"]
    assert index["generator"].startswith("t4tool ")
    assert all(
        zstandard.get_frame_parameters(blob).has_checksum for blob in blobs_of(pack_of(folder)).values()
    )


def test_dtypes_change_only_for_the_frame_and_column_that_need_it(t4tool, tmp_path):
    rows = {"usual": [7, -1], "high": [7, 200], "fraction": [0.5, 3], "zero": [7, -0.0]}
    frames = {f"{name}.pcd.bin": np.array([1, 2, 3, *row], "<f4").tobytes() for name, row in rows.items()}
    folder = make_channel(tmp_path, frames)
    assert_succeeds(t4tool("pack", folder))
    assert packed(folder) == frames
    assert {name[:-8]: entry["dtypes"][3:] for name, entry in entries_of(pack_of(folder)).items()} == {
        "usual": ["u1", "i1"],
        "high": ["u1", "u1"],
        "fraction": ["f4s", "i1"],
        "zero": ["u1", "f4s"],
    }


def test_the_bytes_do_not_depend_on_the_number_of_threads(t4tool, tmp_path):
    folder = make_dataset(tmp_path, frames=12, points=30_000) / "data/LIDAR_CONCAT"
    packs = set()
    for jobs in 1, 2, 7:
        assert_succeeds(t4tool("pack", "--overwrite", "-j", jobs, folder))
        packs.add(pack_of(folder).read_bytes())
    assert len(packs) == 1
    assert packed(folder) == loose(folder)


@pytest.mark.parametrize("case", UPSTREAM_CASES)
def test_packs_of_t4_devkit_verify_and_unpack(t4tool, tmp_path, case):
    folder = upstream_channel(tmp_path, case)
    frames = loose(folder)
    assert "vouched" not in t4tool("verify", tmp_path).stdout
    assert_succeeds(t4tool("pack", "--delete-loose", tmp_path, *NOW), "DELETED")
    assert_succeeds(t4tool("verify", tmp_path), "decoded but cannot be vouched for")
    assert_succeeds(t4tool("unpack", tmp_path))
    assert loose(folder) == frames


@pytest.mark.parametrize(("case", "width"), [("five-columns", 5), ("six-columns", 6), ("seven-columns", 7)])
def test_level_19_gives_the_blocks_of_t4_devkit(t4tool, tmp_path, case, width):
    folder = upstream_channel(tmp_path, case)
    theirs, fields = blobs_of(pack_of(folder)), index_of(pack_of(folder))["fields"]
    pack_of(folder).unlink()
    assert_succeeds(t4tool("pack", "-l", 19, "--num-pts-feats", width, folder))
    # All but the magic number, the byte that announces the checksum, and the checksum.
    assert {n: b[5:-4] for n, b in blobs_of(pack_of(folder)).items()} == {n: b[5:] for n, b in theirs.items()}
    assert index_of(pack_of(folder))["fields"] == fields


@pytest.mark.parametrize("width", [5, 7])
def test_the_reference_reads_what_is_packed_and_what_is_appended(t4tool, reference, tmp_path, width):
    scans = [simulate_scan(i, points=points) for i, points in enumerate([20_000, 100, 5000])]
    frames = {name_of(i): scan[:, [0, 1, 2, 3, 4, 4, 0][:width]].tobytes() for i, scan in enumerate(scans)}
    folder = make_channel(tmp_path, frames)
    for _ in range(2):
        assert_succeeds(t4tool("pack", "--num-pts-feats", width, *NOW, folder))
        assert reference.differing(folder) == []
        (folder / name_of(3)).write_bytes(frames[name_of(2)])


def test_recorded_scans_stay_small_and_readable_by_the_reference(t4tool, shared, reference, tmp_path):
    for scans in sorted(path for path in (shared / "data/scans").iterdir() if path.is_dir()):
        folder = make_channel(tmp_path, loose(scans), scans.name)
        assert_succeeds(t4tool("pack", folder))
        assert reference.differing(folder) == []
        ours = sum(entry["size"] for entry in entries_of(pack_of(folder)).values())
        assert reference.pack_channel(folder, 7 if "7col" in scans.name else 5) == []
        assert ours <= 1.025 * pack_of(folder).stat().st_size, scans.name


def test_files_that_are_no_frames_are_left_alone(t4tool, tmp_path):
    others = {"._00000.pcd.bin": b"companion", "notes.txt": b"keep", "00000.pcd": b"header"}
    folder = make_channel(tmp_path, {name_of(0): frame(0), **others})
    assert_succeeds(t4tool("pack", "--delete-loose", tmp_path, *NOW))
    assert snapshot(folder) == others
    assert list(packed(folder)) == [name_of(0)]


class TestWidth:
    def width_of(self, folder):
        assert packed(folder) == loose(folder)
        return len(index_of(pack_of(folder))["fields"])

    def test_comes_from_metainfo_before_the_option(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, {name_of(0): frame(0, 10, 7)})
        write_metainfo(folder, name_of(0), num_pts_feats=7)
        assert_succeeds(t4tool("pack", "--num-pts-feats", 5, folder), "overrules")
        assert self.width_of(folder) == 7

    def test_metainfo_as_windows_saves_it_counts_the_same(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, {name_of(0): frame(0, 10, 7)})
        write_metainfo(folder, name_of(0)).write_bytes(b'\xef\xbb\xbf{\r\n"num_pts_feats": 7.0\r\n}\r\n')
        assert_succeeds(t4tool("pack", folder))
        assert self.width_of(folder) == 7

    def test_comes_from_the_pack_before_the_sizes(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, {name_of(0): frame(0, 10, 6)})
        assert_succeeds(t4tool("pack", "--num-pts-feats", 6, folder))
        make_channel(tmp_path, {name_of(1): frame(1, 5, 6)})
        assert_succeeds(t4tool("pack", folder))
        assert self.width_of(folder) == 6

    @pytest.mark.parametrize(("points", "width", "is_ambiguous"), [(11, 7, False), (10, 5, True)])
    def test_comes_from_the_sizes_last(self, t4tool, tmp_path, points, width, is_ambiguous):
        folder = make_channel(tmp_path, {name_of(0): frame(0, 5, 7), name_of(1): frame(1, points, 7)})
        done = t4tool("pack", folder)
        assert self.width_of(folder) == width
        assert ("also fit 7" in done.stdout) == is_ambiguous

    def test_cannot_change_in_an_append(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, 1)
        t4tool("pack", folder)
        make_channel(tmp_path, {name_of(1): frame(1, 3, 7)})
        assert_fails(t4tool("pack", "--num-pts-feats", 7, folder), 1, "holds 5 columns")

    @pytest.mark.parametrize(
        ("text", "cause"),
        [
            ('{"num_pts_feats": 7}', "one width"),
            ('{"num_pts_feats": "five"}', "whole number"),
            ('{"num_pts_feats": ', "not valid JSON"),
            ("[" * 100_000, "nested too deeply"),
            ("[]", "not an object"),
        ],
        ids=lambda text: text[:20],
    )
    def test_bad_metainfo_is_named(self, t4tool, tmp_path, text, cause):
        folder = make_channel(tmp_path, 2)
        write_metainfo(folder, name_of(0), num_pts_feats=5)
        write_metainfo(folder, name_of(1)).write_text(text)
        assert_fails(t4tool("pack", folder), 1, "00001.json", cause)
        assert not pack_of(folder).exists()


class TestBadInput:
    def test_a_short_frame_fails_its_channel_alone(self, t4tool, tmp_path):
        bad, good = make_channel(tmp_path, 3, "A"), make_channel(tmp_path, 3, "B")
        (bad / name_of(1)).write_bytes(frame(1)[:-3])
        before = loose(bad)
        assert_fails(
            t4tool("pack", "--delete-loose", tmp_path, *NOW), 1, bad / name_of(1), "597 bytes", "copy"
        )
        assert loose(bad) == before
        assert sorted(os.listdir(tmp_path / "data")) == ["A", "B.pack"]
        assert len(packed(good)) == 3

    def test_a_frame_over_the_limit_is_refused_unread(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, 1)
        os.truncate(folder / name_of(0), 20 * 2**26)
        assert_fails(t4tool("pack", folder), 1, name_of(0), "limit")

    @pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("nowhere")])
    def test_something_else_under_a_frames_name(self, t4tool, tmp_path, make):
        folder = make_channel(tmp_path, 1)
        make(folder / name_of(1))
        assert_fails(t4tool("pack", folder), 1, name_of(1))

    def test_a_write_that_finds_no_room_leaves_all_as_it_was(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, 5)
        before = snapshot(tmp_path)
        done = t4tool(
            "pack",
            "--delete-loose",
            folder,
            *NOW,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
        assert_fails(done, 3, pack_of(folder), "too large", "run again")
        assert snapshot(tmp_path) == before


class TestVerify:
    def test_a_valid_row_needs_its_frame(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, 2)
        t4tool("pack", folder)
        write_table(folder, map(name_of, range(3)), is_valid=False)
        assert_succeeds(t4tool("verify", tmp_path))
        write_table(folder, map(name_of, range(3)))
        assert_fails(t4tool("verify", tmp_path), 1, name_of(2), "neither loose nor packed")

    def test_a_channel_with_no_pack_passes_unless_none_has_one(self, t4tool, tmp_path):
        first, second = make_channel(tmp_path, 2, "A"), make_channel(tmp_path, 2, "B")
        assert_fails(t4tool("verify", tmp_path), 1, "no pack", "t4tool pack")
        t4tool("pack", first)
        assert_succeeds(t4tool("verify", tmp_path), f"VERIFIED {first}", f"SKIP {second}: no pack yet")

    def test_each_kind_of_fault_gets_its_line(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, 2)
        t4tool("pack", folder)
        make_channel(tmp_path, {name_of(0): frame(9), name_of(2): frame(2)})
        done = t4tool("verify", "--json", folder)
        differs, unpacked = json.loads(done.stdout.splitlines()[0])["errors"]
        assert done.returncode == 1
        assert f"{name_of(0)}: the loose file differs" in differs
        assert f"{name_of(2)}: not in the pack" in unpacked

    def test_a_pack_alone_is_enough(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, 2)
        t4tool("pack", folder)
        shutil.move(pack_of(folder), tmp_path / "moved.pack")
        done = t4tool("verify", tmp_path / "moved.pack")
        assert_succeeds(done, "VERIFIED", "2 frames")
        assert "vouched" not in done.stdout


@pytest.mark.parametrize("others", [[], ["OTHER"]])
def test_verify_notices_a_channel_that_has_lost_its_pack(t4tool, tmp_path, others):
    folder = make_channel(tmp_path)
    for name in others:
        make_channel(tmp_path, name=name)
    write_table(folder, loose(folder))
    assert_succeeds(t4tool("pack", tmp_path, "--delete-loose", *NOW))
    pack_of(folder).unlink()
    assert_fails(t4tool("verify", tmp_path), 1, folder, name_of(0), "neither loose nor packed")
    for name in others:
        assert_succeeds(t4tool("verify", pack_of(folder.with_name(name))), "VERIFIED")
    write_table(folder, [name_of(0)], is_valid=False)
    assert_succeeds(t4tool("verify", tmp_path))
