"""The dense codec, and channels that have a dense pack or both kinds."""

import ctypes
import os
import platform
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import t4tool as library
from t4tool import native
from t4tool.pack import planar
from t4tool.pack.codecs import CODECS
from tests import dense1_inventor, dense_inventor, dense_oracle
from tests.channels import (
    DATA,
    DENSE,
    NOW,
    assert_fails,
    assert_succeeds,
    blobs_of,
    damage,
    dense_of,
    entries_of,
    frame,
    frames_in,
    index_of,
    loose,
    make_channel,
    name_of,
    pack_of,
    packed,
    records,
    replace_index,
    snapshot,
    upstream_channel,
    write_table,
)
from tests.dense_scans import rosette, spinning
from tests.faults import add_pack
from tests.synthetic import make_dataset, simulate_scan


def read_all(pack):
    with library.PackReader(pack) as reader:
        return {name: reader.read_frame_by_name(name).tobytes() for name in reader.names}


def round_trip(path, points):
    """Write one frame to a dense pack, check that it comes back, and return its entry."""
    library.write_pack(path, [points], library.PackLayout.from_num_pts_feats(points.shape[1]))
    assert read_all(path) == {name_of(0): points.tobytes()}
    return entries_of(path)[name_of(0)]


def scans(count=2, points=3000):
    return {name_of(i): simulate_scan(i, points=points).tobytes() for i in range(count)}


def size_of(tmp_path, points):
    entry = round_trip(tmp_path / "x.dpack", np.ascontiguousarray(points))
    assert entry["codec"] == "dense2"
    return entry["size"]


class TestFormat:
    @pytest.mark.parametrize(("version", "codec"), [(1, "dense"), (2, "dense2")])
    @pytest.mark.parametrize("read", [read_all, frames_in], ids=["t4tool", "oracle"])
    def test_the_golden_packs_open(self, version, codec, read):
        folder = DATA / f"golden/dense-{version}/LIDAR"
        assert {entry["codec"] for entry in entries_of(dense_of(folder)).values()} == {codec, "v1"}
        assert index_of(dense_of(folder))["version"] == version
        assert read(dense_of(folder)) == loose(folder)

    def test_the_oracle_reads_a_new_blob_and_accounts_for_its_bits(self, tmp_path):
        points = spinning(8, 400, jolts=True, nudges=True)
        size = size_of(tmp_path, points)
        content, spent = dense_oracle.decode(blobs_of(tmp_path / "x.dpack")[name_of(0)])
        assert content == points.tobytes()
        assert spent[dense_oracle.MODEL] < 8 * size / 4
        assert {purpose for purpose in dense_oracle.PURPOSES if not spent[purpose]} == {dense_oracle.FREE}

    @pytest.mark.parametrize("seed", range(100, 104))
    def test_the_core_rounds_as_the_page_of_format_1_says(self, seed):
        blob, content = dense1_inventor.invent(seed, n_sections=2, section_points=300, n_columns=4)
        assert CODECS["dense"].decodes_to(planar.Blob(blob, 600, ("f4s",) * 4), content)

    @pytest.mark.parametrize("seed", range(100, 112))
    def test_every_kernel_rounds_as_the_page_says(self, seed):
        blob, content = dense_inventor.invent(seed, n_sections=2, section_points=150, n_columns=5)
        workspace = memoryview(bytearray(native.dense_workspace_bytes(len(content), 5, decoding=True)))
        for kernel in native.KERNELS:
            rows = memoryview(bytearray(len(content)))
            assert native.dense_decode(blob[dense_oracle.HEADER.size :], 5, workspace, rows, kernel)
            assert rows == content

    def test_every_kernel_writes_the_same_blob(self):
        rows = np.concatenate([spinning(jolts=True, nudges=True)[:, :5], rosette(3000)]).tobytes()
        workspace = memoryview(bytearray(native.dense_workspace_bytes(len(rows), 5, decoding=False)))
        out = memoryview(bytearray(len(rows)))
        (blob,) = {
            bytes(out[: native.dense_encode(rows, 5, workspace, out, kernel)]) for kernel in native.KERNELS
        }
        assert 0 < len(blob) < len(rows) / 4

    def test_the_callers_rounding_mode_changes_nothing(self, tmp_path):
        points, libm = simulate_scan(points=3000), ctypes.CDLL("libm.so.6")
        upward = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
        round_trip(tmp_path / "usual.dpack", points)
        assert libm.fesetround(upward) == 0
        try:
            round_trip(tmp_path / "upward.dpack", points)
            assert libm.fegetround() == upward
        finally:
            libm.fesetround(0)
        assert (tmp_path / "upward.dpack").read_bytes() == (tmp_path / "usual.dpack").read_bytes()


class TestCodec:
    @pytest.mark.parametrize("columns", [4, 5, 6, 7])
    def test_a_moving_sensor_takes_half_the_bytes_of_v1(self, tmp_path, columns):
        points = simulate_scan(3, points=30_000, columns=columns)
        entry = round_trip(tmp_path / "x.dpack", points)
        assert entry["codec"] == "dense2"
        assert entry["size"] < round_trip(tmp_path / "x.pack", points)["size"] / 2

    @pytest.mark.parametrize(
        "traits",
        [
            {"speed": 0, "yaw_rate": 0},
            {"speed": 33, "yaw_rate": -0.5},
            {"jolts": True},
            {"jolts": True, "speed": 3, "yaw_rate": -0.03},
            {"nudges": True},
            {"beam_offset": 0.027},
            {"by_firing": True, "jolts": True},
            {"by_firing": True, "missing": "zeros"},
            {"by_firing": True, "missing": "home"},
        ],
        ids=str,
    )
    def test_each_trait_of_real_sensors_is_modelled(self, tmp_path, traits):
        points = spinning(32, 900, **traits)[:, :5]
        assert size_of(tmp_path, points) < points.nbytes / 9

    def test_a_sensor_that_does_not_spin_takes_three_quarters_of_v1(self, tmp_path):
        points = rosette(30_000)
        assert size_of(tmp_path, points) < 0.75 * round_trip(tmp_path / "x.pack", points)["size"]

    def test_intensity_as_a_fraction_costs_what_whole_numbers_do(self, tmp_path):
        points = spinning()[:, :5]
        assert size_of(tmp_path, points / np.float32([1, 1, 1, 255, 1])) < 1.01 * size_of(tmp_path, points)

    def test_a_time_column_costs_little(self, tmp_path):
        points = spinning(32, 900)
        assert size_of(tmp_path, points) - size_of(tmp_path, points[:, :5]) < len(points) * 1.5 / 8

    def test_a_frame_of_more_points_than_a_section_holds_comes_back(self, tmp_path):
        assert (
            size_of(tmp_path, points := spinning(256, 2400)[:, :4]) < points.nbytes / 6
            and len(points) > 2**19
        )

    @pytest.mark.parametrize("change", ["repeated", "half precision", "millimetres", "shuffled"])
    def test_a_scan_that_was_changed_is_no_larger_than_in_v1(self, tmp_path, change):
        points = np.ascontiguousarray(spinning(8, 400)[:, :5])
        points = {
            "repeated": np.tile(points, (12, 1)),
            "half precision": points.astype("f2").astype("f4"),
            "millimetres": points.round(3),
            "shuffled": np.random.default_rng(0).permutation(points),
        }[change]
        assert (
            round_trip(tmp_path / "x.dpack", points)["size"]
            <= round_trip(tmp_path / "x.pack", points)["size"]
        )

    def test_several_sensors_and_other_points_share_a_frame(self, tmp_path):
        first, second = (simulate_scan(i, points=20_000) for i in (0, 9))
        second[:, :3] = second[:, [1, 0, 2]] + np.float32([0.3, -1, -0.8])  # which spins the other way
        noise = np.frombuffer(frame(0, 3000), np.float32).reshape(-1, 5)
        parts = [first, noise, second]
        apart = sum(round_trip(tmp_path / "x.dpack", part)["size"] for part in parts)
        assert round_trip(tmp_path / "x.dpack", np.concatenate(parts))["size"] < 1.1 * apart

    @pytest.mark.parametrize("has_rings", [True, False])
    def test_firing_order_and_dual_returns_cost_little(self, tmp_path, has_rings):
        by_ring = simulate_scan(points=30_000, columns=7)
        fired = by_ring[np.argsort(by_ring[:, 6], kind="stable"), :5]
        if not has_rings:
            fired[:, 4] = -1
        size = round_trip(tmp_path / "x.dpack", np.repeat(fired, 2, axis=0))["size"]
        assert size < 1.35 * round_trip(tmp_path / "x.dpack", by_ring[:, :5].copy())["size"]

    @settings(max_examples=25)
    @given(
        spoilt=st.lists(
            st.tuples(st.integers(0, 14_999), st.integers(1, 12), st.integers(0, 2**32 - 1)), max_size=20
        ),
        special=st.sampled_from(
            [0, 0x80000000, 1, 0x7FC00001, 0xFF800001, 0x7F800000, 0x7F7FFFFF, 0x4F000000]
        ),
        seed=st.integers(0, 99),
    )
    def test_any_bits_among_real_points_come_back(self, tmp_path, spoilt, special, seed):
        points = simulate_scan(points=3000, seed=seed)
        words = points.view(np.uint32).reshape(-1)
        for start, count, bits in spoilt:
            words[start : start + count] = special if bits % 2 else bits
        assert round_trip(tmp_path / "x.dpack", points)["codec"] == "dense2"

    @pytest.mark.parametrize("width", [4, 5, 64])
    @pytest.mark.parametrize("n_points", [0, 1, 2000])
    @pytest.mark.parametrize("byte", [None, 0, 0x3F, 0xFF])
    def test_what_no_model_helps_is_no_larger_than_in_v1(self, tmp_path, width, n_points, byte):
        size = 4 * width * n_points
        content = np.random.default_rng(0).bytes(size) if byte is None else bytes([byte]) * size
        points = np.frombuffer(content, np.float32).reshape(-1, width)
        assert (
            round_trip(tmp_path / "x.dpack", points)["size"]
            <= round_trip(tmp_path / "x.pack", points)["size"]
        )

    def test_a_damaged_blob_gives_an_error_or_the_right_points(self, tmp_path):
        path, points = tmp_path / "x.dpack", simulate_scan(points=1200)
        entry, n_errors = round_trip(path, points), 0
        assert entry["codec"] == "dense2"
        with open(path, "r+b", buffering=0) as file, library.PackReader(path) as reader:
            for offset in range(entry["offset"], entry["offset"] + entry["size"], 7):
                (byte,) = os.pread(file.fileno(), 1, offset)
                os.pwrite(file.fileno(), bytes([byte ^ 1 << offset % 8]), offset)
                try:
                    assert reader.read_frame(0).tobytes() == points.tobytes()
                except library.DamagedPackError:
                    n_errors += 1
                os.pwrite(file.fileno(), bytes([byte]), offset)
        assert n_errors > 0.8 * entry["size"] / 7

    def test_recorded_scans(self, t4tool, shared, tmp_path):
        for source in sorted(path for path in (shared / "data/scans").iterdir() if path.is_dir()):
            make_channel(tmp_path, loose(source), source.name)
        *v1, _ = records(t4tool("pack", "--json", tmp_path))
        *repacked, _ = records(t4tool("repack", "--json", *DENSE, tmp_path))
        assert_succeeds(t4tool("verify", tmp_path))
        for before, after in zip(v1, repacked, strict=True):
            assert after["packed_bytes"] < 1.005 * before["packed_bytes"]
            assert after["raw_bytes"] > 4.3 * after["packed_bytes"]


class TestCommands:
    def test_every_command_works_on_a_dense_pack(self, t4tool, tmp_path):
        root = make_dataset(tmp_path / "scene", frames=3, points=3000)
        folder, before = root / "data/LIDAR_CONCAT", snapshot(tmp_path / "scene")
        frames = loose(folder)
        assert_succeeds(t4tool("pack", *DENSE, "--delete-loose", root, *NOW), "PACKED", "DELETED")
        assert sorted(path.name for path in folder.parent.glob("*pack")) == ["LIDAR_CONCAT.dpack"]
        assert_succeeds(t4tool("verify", dense_of(folder)), "VERIFIED")
        assert_succeeds(t4tool("info", root), "(dense)")
        assert t4tool("sanity", root).returncode == 0
        assert_succeeds(t4tool("convert-v0", root, "--out", tmp_path / "out", "--files", "copy"))
        assert loose(tmp_path / "out/data/LIDAR_CONCAT") == frames
        assert not list((tmp_path / "out").rglob("*pack"))
        assert library.find_pack(folder / name_of(1)) == str(dense_of(folder))
        assert library.read_points(folder / name_of(1)).tobytes() == frames[name_of(1)]
        assert_succeeds(t4tool("unpack", root))
        dense_of(folder).unlink()
        assert snapshot(tmp_path / "scene") == before

    def test_repacking_there_and_back_gives_fresh_packs(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, scans())
        t4tool("pack", *DENSE, "-j", 1, folder)
        fresh_dense = dense_of(folder).read_bytes()
        assert_succeeds(t4tool("pack", "--overwrite", "--codec", "v1", "--delete-loose", folder, *NOW))
        fresh_v1 = snapshot(tmp_path)
        pack_of(folder).chmod(0o640)
        assert_succeeds(t4tool("repack", *DENSE, folder), "re-encoded as dense")
        assert snapshot(folder.parent) == {"LIDAR.dpack": fresh_dense}
        assert dense_of(folder).stat().st_mode & 0o777 == 0o640
        assert_succeeds(t4tool("repack", *DENSE, folder), "SKIP")
        assert_succeeds(t4tool("repack", "--codec", "v1", folder))
        assert snapshot(tmp_path) == fresh_v1

    def test_the_bytes_do_not_depend_on_the_number_of_threads(self, t4tool, tmp_path):
        folder, packs = make_channel(tmp_path, scans(7)), set()
        for jobs in 1, 3:
            assert_succeeds(t4tool("pack", "--overwrite", *DENSE, "-j", jobs, folder))
            packs.add(dense_of(folder).read_bytes())
        assert len(packs) == 1

    def test_a_pack_of_format_1_takes_new_frames_and_is_upgraded_by_repack(self, t4tool, tmp_path):
        golden, new = DATA / "golden/dense-1/LIDAR", {"new.pcd.bin": simulate_scan(points=3000).tobytes()}
        folder = make_channel(tmp_path, new)
        shutil.copy(dense_of(golden), dense_of(folder))
        assert_succeeds(t4tool("pack", folder), "1 appended")
        assert blobs_of(dense_of(folder)).items() > blobs_of(dense_of(golden)).items()
        assert entries_of(dense_of(folder))["new.pcd.bin"]["codec"] == "dense2"
        assert index_of(dense_of(folder))["version"] == 2  # which t4tool 0.1 calls newer
        assert_succeeds(t4tool("repack", *DENSE, folder), "re-encoded as dense")
        assert {entry["codec"] for entry in entries_of(dense_of(folder)).values()} == {"dense2", "v1"}
        assert read_all(dense_of(folder)) == loose(golden) | new
        assert_succeeds(t4tool("repack", *DENSE, folder), "SKIP")

    def test_repack_upgrades_a_pack_that_says_that_it_is_dense(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, {})
        shutil.copy(dense_of(DATA / "golden/dense-1/LIDAR"), dense_of(folder))
        replace_index(dense_of(folder), index_of(dense_of(folder)) | {"encoding": "dense"})
        assert_succeeds(t4tool("repack", *DENSE, folder), "re-encoded as dense")

    def test_a_plain_pack_keeps_to_the_kind_that_is_there(self, t4tool, tmp_path):
        frames = scans(3)
        folder = make_channel(tmp_path, dict(list(frames.items())[:2]))
        t4tool("pack", *DENSE, folder)
        make_channel(tmp_path, frames)
        for command in ["pack"], ["pack", "--overwrite"]:
            assert_succeeds(t4tool(*command, folder), "PACKED")
            assert read_all(dense_of(folder)) == frames
            assert not pack_of(folder).exists()

    def test_a_suspect_pack_is_mended_on_its_way_to_dense(self, t4tool, tmp_path):
        folder = upstream_channel(tmp_path, "synthetic-shifted")
        frames = loose(folder)
        write_table(folder, frames)
        shutil.rmtree(folder)
        assert_succeeds(t4tool("repack", *DENSE, "-n", tmp_path), "names mended", "as dense")
        assert_succeeds(t4tool("repack", *DENSE, tmp_path), "names mended", "4 frames marked unvouched")
        assert read_all(dense_of(folder)) == frames

    def test_a_damaged_pack_of_either_kind_is_never_given_up(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, scans())
        t4tool("pack", *DENSE, "--delete-loose", folder, *NOW)
        damage(dense_of(folder), name_of(1))
        before = snapshot(tmp_path)
        assert_fails(t4tool("repack", "--codec", "v1", folder), 1, "LIDAR.dpack", name_of(1))
        assert snapshot(tmp_path) == before

    def test_a_pack_that_another_version_links_to_keeps_its_name(self, t4tool, tmp_path):
        first, second = (make_channel(tmp_path / version, scans(1)) for version in "01")
        t4tool("pack", "--delete-loose", first, *NOW)
        pack_of(second).symlink_to(pack_of(first))
        before = snapshot(tmp_path)
        assert_fails(t4tool("repack", *DENSE, first), 1, "another version", pack_of(second))
        assert snapshot(tmp_path) == before

    def test_an_unknown_codec_is_a_newer_format_and_no_damage(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, scans(1))
        t4tool("pack", *DENSE, folder)
        index = index_of(dense_of(folder))
        index["frames"][0]["codec"] = "dense9"
        replace_index(dense_of(folder), index)
        with pytest.raises(library.NewerPackError, match=r"'dense9' is newer.*upgrade t4tool"):
            library.PackReader(dense_of(folder))

    def test_a_higher_version_is_newer_too(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, scans(1))
        t4tool("pack", *DENSE, folder)
        replace_index(dense_of(folder), index_of(dense_of(folder)) | {"version": 3})
        with pytest.raises(library.NewerPackError, match="version 3 is newer than the 2"):
            library.PackReader(dense_of(folder))

    def test_a_pack_under_the_other_suffix_is_refused(self, t4tool, tmp_path):
        folder = make_channel(tmp_path, scans(1))
        t4tool("pack", *DENSE, folder)
        dense_of(folder).rename(pack_of(folder))
        assert_fails(t4tool("pack", "--overwrite", folder), 1, "rename it to .dpack")


class TestBothKinds:
    @pytest.fixture
    def folder(self, t4tool, tmp_path):
        """Frame 0 is in the v1 pack and frame 1 in the dense one. Frame 2 was half copied for the first."""
        frames = scans(3)
        folder = make_channel(tmp_path, {})
        add_pack(pack_of(folder), {name_of(0): frames[name_of(0)], name_of(2): frames[name_of(2)][:2000]})
        add_pack(dense_of(folder), {name: frames[name] for name in map(name_of, (1, 2))})
        return folder

    def test_frames_are_looked_up_in_both(self, t4tool, folder):
        assert {name: library.read_points(folder / name).tobytes() for name in scans(3)} == scans(3)
        found = [library.find_pack(folder / name) for name in scans(3)]
        assert found == list(map(str, [pack_of(folder), dense_of(folder), dense_of(folder)]))
        assert records(t4tool("info", "--json", folder))[0]["packs"] == ["LIDAR.pack", "LIDAR.dpack"]
        assert_succeeds(t4tool("verify", folder), "3 frames")
        assert_succeeds(t4tool("unpack", folder))
        assert loose(folder) == scans(3)

    @pytest.mark.parametrize(("old", "new"), [("v1", "dense"), ("dense", "v1")])
    @pytest.mark.parametrize("n_frames", [1, 2])
    def test_choosing_the_other_codec_converts_the_channel(self, t4tool, tmp_path, old, new, n_frames):
        folder = make_channel(tmp_path, {name_of(0): scans(1)[name_of(0)][:2000]})
        t4tool("pack", "--codec", old, folder)
        make_channel(tmp_path, scans(n_frames))
        done = t4tool("pack", "--codec", new, "--delete-loose", folder, *NOW)
        assert_succeeds(done, f"converted to {new}", "DELETED")
        paths = {"v1": pack_of(folder), "dense": dense_of(folder)}
        assert list(folder.parent.iterdir()) == [paths[new]]
        assert read_all(paths[new]) == scans(n_frames)

    def test_unpack_saves_a_frame_whose_other_copy_is_damaged(self, t4tool, folder):
        damage(pack_of(folder), name_of(2))
        assert_succeeds(t4tool("unpack", folder))
        assert loose(folder) == scans(3)

    def test_unpack_does_not_fall_back_on_the_start_of_a_damaged_frame(self, t4tool, folder):
        damage(dense_of(folder), name_of(2))
        assert_fails(t4tool("unpack", folder), 1, name_of(2))
        assert loose(folder) == scans(2)

    def test_a_plain_repack_merges_them_and_moves_no_v1_blob(self, t4tool, folder):
        entry, blob = entries_of(pack_of(folder))[name_of(0)], blobs_of(pack_of(folder))[name_of(0)]
        assert_succeeds(t4tool("repack", folder), "merged into LIDAR.pack")
        assert (packed(folder), dense_of(folder).exists()) == (scans(3), False)
        assert (entries_of(pack_of(folder))[name_of(0)], blobs_of(pack_of(folder))[name_of(0)]) == (
            entry,
            blob,
        )

    def test_a_frame_can_join_the_pack_that_has_the_half_copied_one(self, t4tool, folder, tmp_path):
        make_channel(tmp_path, {name_of(3): scans(4)[name_of(3)]})
        assert_succeeds(t4tool("pack", "--delete-loose", folder, *NOW), "1 appended")
        assert {name: library.read_points(folder / name).tobytes() for name in scans(4)} == scans(4)

    def test_a_reader_is_not_misled_by_a_merge_and_an_append_between_its_two_opens(
        self, t4tool, tmp_path, monkeypatch
    ):
        folder = make_channel(tmp_path, {name_of(0): frame(0)[:200]})
        t4tool("pack", *DENSE, folder)
        add_pack(pack_of(folder), {name_of(0): frame(0)})
        shutil.rmtree(folder)
        real_open = os.open

        def open_late(path, *args, **options):
            if path == pack_of(folder):
                monkeypatch.undo()
                t4tool("repack", *DENSE, folder)
                make_channel(tmp_path, {name_of(1): frame(1)})
                t4tool("pack", "--codec", "v1", folder)
            return real_open(path, *args, **options)

        monkeypatch.setattr(os, "open", open_late)
        assert library.read_points(folder / name_of(0)).tobytes() == frame(0)

    def test_they_can_merge_into_the_dense_one(self, t4tool, folder):
        assert_succeeds(t4tool("repack", *DENSE, folder))
        assert (read_all(dense_of(folder)), pack_of(folder).exists()) == (scans(3), False)

    def test_two_versions_of_a_frame_are_never_chosen_between(self, t4tool, folder, tmp_path):
        other = make_channel(tmp_path / "other", {name_of(1): simulate_scan(7, points=3000).tobytes()})
        t4tool("pack", other)
        shutil.copy(pack_of(other), pack_of(folder))
        before = snapshot(tmp_path)
        for command in ["verify"], ["repack"], ["repack", *DENSE]:
            assert_fails(t4tool(*command, folder), 1, name_of(1), "differs", "LIDAR.dpack")
        with pytest.raises(ValueError, match="differs"):
            library.read_points(folder / name_of(1))
        assert snapshot(tmp_path) == before


def test_a_killed_rebuild_to_another_width_and_kind_names_the_pack_to_remove(t4tool, tmp_path):
    folder = make_channel(tmp_path, {name_of(0): frame(0, 35)})
    library.pack_directory(folder)
    old, rebuild = pack_of(folder).read_bytes(), ("pack", folder, "--overwrite", "--num-pts-feats", 7, *DENSE)
    assert_succeeds(t4tool(*rebuild))
    pack_of(folder).write_bytes(old)
    os.utime(pack_of(folder), (1, 1))
    assert_fails(t4tool(*rebuild), 1, "the older one, LIDAR.pack")
