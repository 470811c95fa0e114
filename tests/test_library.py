"""The library's reading and writing of frames, alone and as a data loader uses it."""

import errno
import multiprocessing
import os
import pickle
import random
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import t4tool
from tests.channels import (
    damage,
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
from tests.conftest import ENVIRONMENT

FIVE = t4tool.PackLayout.from_num_pts_feats(t4tool.DEFAULT_NUM_PTS_FEATS)


def array(seed, points=30, columns=5):
    return np.frombuffer(frame(seed, points, columns), np.float32).reshape(-1, columns)


def pack_and_delete(folder):
    frames = loose(folder)
    t4tool.pack_directory(folder)
    assert t4tool.delete_loose_frames(folder, min_age=0) == len(frames)
    return frames


def test_every_public_name_exists():
    assert all(hasattr(t4tool, name) for name in dir(t4tool))
    assert (t4tool.DEFAULT_NUM_PTS_FEATS, t4tool.PACK_SUFFIX) == (5, ".pack")
    assert issubclass(t4tool.DataError, ValueError)
    assert not hasattr(t4tool, "nothing")


class TestDirectories:
    def test_pack_verify_and_delete(self, tmp_path):
        folder = make_channel(tmp_path)
        stats = t4tool.pack_directory(str(folder))
        assert stats == (3, 1860, pack_of(folder).stat().st_size)
        assert stats.ratio == 1860 / stats.packed_bytes
        assert t4tool.pack_directory(folder) is None
        assert t4tool.verify_pack(folder) == []
        with pytest.raises(t4tool.BusyError):
            t4tool.delete_loose_frames(folder)
        assert t4tool.delete_loose_frames(folder, min_age=0) == 3
        assert t4tool.delete_loose_frames(folder) == 0
        assert os.listdir(folder.parent) == ["LIDAR.pack"]

    def test_verify_names_what_is_missing_differs_or_is_broken(self, tmp_path):
        folder = make_channel(tmp_path)
        t4tool.pack_directory(folder)
        damage(pack_of(folder), name_of(0))
        make_channel(tmp_path, {name_of(1): frame(9), name_of(3): frame(3)})
        write_table(folder, map(name_of, range(5)))
        assert t4tool.verify_pack(folder) == [name_of(n) for n in (0, 1, 3, 4)]
        with pytest.raises(ValueError, match="nothing was deleted"):
            t4tool.delete_loose_frames(folder, min_age=0)

    def test_what_is_absent_is_not_found(self, tmp_path):
        for function in t4tool.pack_directory, t4tool.verify_pack, t4tool.delete_loose_frames:
            with pytest.raises(FileNotFoundError):
                function(tmp_path / "typo")
        with pytest.raises(FileNotFoundError):
            t4tool.verify_pack(make_channel(tmp_path))

    @pytest.mark.parametrize("n_frames", [9, 24])  # heard of by the last sync, and by an earlier one
    def test_a_failed_write_that_only_an_early_sync_hears_of_fails_the_pack(
        self, tmp_path, monkeypatch, n_frames
    ):
        folder = make_channel(tmp_path, {name_of(n): frame(n, 100_000) for n in range(n_frames)})
        errors = [OSError(errno.EIO, "Input/output error")]

        def fdatasync(descriptor):
            if errors:
                raise errors.pop()

        monkeypatch.setattr(os, "fdatasync", fdatasync)
        with pytest.raises(OSError, match=r"Input/output error.*LIDAR\.pack"):
            t4tool.pack_directory(folder)
        assert os.listdir(folder.parent) == ["LIDAR"]

    def test_a_1_0_dataset_is_left_alone(self, tmp_path):
        folder = make_channel(tmp_path)
        (tmp_path / "manifest.json").touch()
        with pytest.raises(ValueError, match="manifest"):
            t4tool.pack_directory(folder)


class TestWritePack:
    def test_names_default_to_positions_and_are_not_vouched_for(self, tmp_path):
        arrays, path = [array(0), array(1, 0), np.asfortranarray(array(2))], tmp_path / "x.pack"
        assert t4tool.write_pack(path, iter(arrays), FIVE) == path.stat().st_size
        assert packed(tmp_path / "x") == {name_of(i): points.tobytes() for i, points in enumerate(arrays)}
        assert "generator" not in index_of(path)

    def test_given_names_stay_with_their_frames(self, tmp_path):
        t4tool.write_pack(
            tmp_path / "x.pack", [array(0), array(1)], FIVE.to_lossless(), ["b.pcd.bin", "a.pcd.bin"], 3
        )
        assert list(packed(tmp_path / "x").items()) == [("a.pcd.bin", frame(1)), ("b.pcd.bin", frame(0))]
        assert "generator" in index_of(tmp_path / "x.pack")

    def test_a_generator_may_reuse_its_array(self, tmp_path):
        def frames(buffer):
            for value in range(8):
                buffer[:] = value
                yield buffer

        t4tool.write_pack(tmp_path / "x.pack", frames(np.empty((30_000, 5), np.float32)), FIVE)
        assert list(packed(tmp_path / "x").values()) == [
            np.full(150_000, v, "<f4").tobytes() for v in range(8)
        ]

    @pytest.mark.parametrize(
        ("frames", "names", "cause"),
        [
            ([array(0, 3, 7)], None, "shape"),
            ([np.full((1, 5), 0.1)], None, "would round"),
            ([array(0)] * 2, ["a.pcd.bin"], "as many names"),
            ([array(0)], ["a.pcd.bin", "b.pcd.bin"], "as many names"),
            ([array(0)] * 2, ["a.pcd.bin"] * 2, "distinct"),
            ([array(0)], ["../a.pcd.bin"], "plain file name"),
        ],
    )
    def test_bad_arguments_leave_the_old_pack(self, tmp_path, frames, names, cause):
        t4tool.write_pack(tmp_path / "x.pack", [array(5)], FIVE)
        before = snapshot(tmp_path)
        with pytest.raises(ValueError, match=cause):
            t4tool.write_pack(tmp_path / "x.pack", frames, FIVE, names)
        assert snapshot(tmp_path) == before

    @pytest.mark.parametrize("intensity", [0.5, 256, -1, -0.0, np.nan])
    def test_encode_frame_refuses_a_value_that_does_not_fit(self, intensity):
        with pytest.raises(ValueError):
            t4tool.encode_frame(np.array([[0, 0, 0, intensity, 0]], np.float32), FIVE.dtypes)


class TestPackReader:
    def test_reads_by_position_and_by_name(self, tmp_path):
        folder = upstream_channel(tmp_path, "real-names")
        frames = loose(folder)
        with t4tool.PackReader(pack_of(folder)) as reader:
            assert (len(reader), reader.names, list(reader.fields)) == (4, list(frames), list(FIVE.fields))
            assert [entry["name"] for entry in reader.frames] == reader.names
            assert "2.pcd.bin" in reader and "3.pcd.bin" not in reader
            points = reader.read_frame(2)
            assert (points.dtype, points.shape, points.tobytes()) == (
                np.float32,
                (6, 5),
                frames["10.pcd.bin"],
            )
            points[:] = 0
            assert reader.read_frame_by_name("10.pcd.bin").tobytes() == frames["10.pcd.bin"]
            for position in -1, 4:
                with pytest.raises(IndexError):
                    reader.read_frame(position)
            with pytest.raises(KeyError):
                reader.read_frame_by_name("3.pcd.bin")
        with pytest.raises(ValueError, match="closed"):
            reader.read_frame(0)

    def test_positions_survive_a_replacement_in_a_reader_and_its_copies(self, tmp_path, monkeypatch):
        folder = make_channel(tmp_path, {name_of(5): frame(5)})
        t4tool.pack_directory(folder)
        monkeypatch.chdir(folder.parent)
        reader = t4tool.PackReader("LIDAR.pack")
        monkeypatch.chdir(tmp_path)
        make_channel(tmp_path, {name_of(1): frame(1)})
        t4tool.pack_directory(folder, overwrite=True)
        for each in reader, pickle.loads(pickle.dumps(reader)):
            assert (len(each), each.read_frame(0).tobytes()) == (1, frame(5))

    def test_a_copy_notices_that_the_names_were_mended(self, tmp_path):
        folder = upstream_channel(tmp_path, "synthetic-shifted")
        stored = pickle.dumps(t4tool.PackReader(pack_of(folder)))
        t4tool.pack_directory(folder, overwrite=True)
        with pytest.raises(ValueError, match="renamed"):
            pickle.loads(stored).read_frame(1)

    def test_a_stale_handle_is_reopened_and_the_frame_found_by_name(self, tmp_path, monkeypatch):
        folder = make_channel(tmp_path, {name_of(5): frame(5)})
        t4tool.pack_directory(folder)
        reader, real_preadv = t4tool.PackReader(pack_of(folder)), os.preadv
        make_channel(tmp_path, {name_of(1): frame(1)})
        t4tool.pack_directory(folder, overwrite=True)

        def preadv_as_on_nfs(descriptor, *args):
            if not os.fstat(descriptor).st_nlink:
                raise OSError(errno.ESTALE, "Stale file handle")
            return real_preadv(descriptor, *args)

        monkeypatch.setattr(os, "preadv", preadv_as_on_nfs)
        assert reader.read_frame(0).tobytes() == frame(5)


class TestByPath:
    def test_a_packed_frame_reads_like_the_loose_one(self, tmp_path):
        folder = make_channel(tmp_path, {name_of(0): frame(0, 11, 7), name_of(1): b""})
        path = folder / name_of(0)
        assert t4tool.find_pack(path) is None
        before = t4tool.read_points(path, 7)
        pack_and_delete(folder)
        assert t4tool.find_pack(path) == str(pack_of(folder))
        for points in before, t4tool.read_points(path, 7), t4tool.read_points(str(path)):
            assert (points.shape, points.tobytes(), points.flags.writeable) == (
                (11, 7),
                frame(0, 11, 7),
                True,
            )
        assert t4tool.read_points(folder / name_of(1)).shape == (0, 7)
        with pytest.raises(ValueError, match="5 columns"):
            t4tool.read_points(path, 5)

    def test_a_file_wins_and_a_replaced_pack_is_noticed(self, tmp_path):
        folder = make_channel(tmp_path, 1)
        pack_and_delete(folder)
        assert t4tool.read_points(folder / name_of(0)).tobytes() == frame(0)
        make_channel(tmp_path, {name_of(0): frame(9)})
        assert t4tool.read_points(folder / name_of(0)).tobytes() == frame(9)
        t4tool.pack_directory(folder, overwrite=True)
        shutil.rmtree(folder)
        assert t4tool.read_points(folder / name_of(0)).tobytes() == frame(9)

    def test_a_frame_that_is_nowhere_is_not_found(self, tmp_path):
        folder = make_channel(tmp_path, 1)
        for _ in "loose", "packed":
            with pytest.raises(FileNotFoundError, match=name_of(1)):
                t4tool.read_points(folder / name_of(1))
            t4tool.pack_directory(folder)

    @pytest.mark.parametrize("case", ["five-columns", "synthetic-shifted"])
    def test_the_table_is_read_once_and_only_for_a_pack_that_can_be_suspect(self, tmp_path, case):
        folder, ours = upstream_channel(tmp_path, case), make_channel(tmp_path, 1, "OURS")
        frames = loose(folder)
        write_table(folder, frames)
        shutil.rmtree(folder)
        pack_and_delete(ours)
        for _ in "with the table", "without":
            if case == "five-columns":
                assert t4tool.read_points(folder / name_of(2)).tobytes() == frames[name_of(2)]
            else:
                with pytest.raises(t4tool.SuspectPackError):
                    t4tool.read_points(folder / name_of(2))
            (tmp_path / "annotation/sample_data.json").write_text("unreadable")
        assert t4tool.read_points(ours / name_of(0)).tobytes() == frame(0)

    def test_point_clouds(self, tmp_path):
        folder, stamp = make_channel(tmp_path, {name_of(0): frame(0, 10, 7)}), {"sec": 3, "nanosec": 4}
        source = {"sensor_token": "top", "idx_begin": 0, "length": 10, "stamp": stamp}
        info = write_metainfo(folder, name_of(0), stamp=stamp, num_pts_feats=7, sources=[source])
        path, labels = folder / name_of(0), tmp_path / "labels.bin"
        labels.write_bytes(bytes(range(10)))
        for _ in "loose", "packed":
            cloud = t4tool.LidarPointCloud.from_file(str(path), metainfo_filepath=str(info))
            segmented = t4tool.SegmentationPointCloud.from_file(path, labels, info)
            for each in cloud, segmented:
                assert np.array_equal(each.points, array(0, 10, 7).T[:4]) and each.num_points() == 10
                assert (each.metainfo.sources[0].sensor_token, each.metainfo.stamp.sec) == ("top", 3)
            assert segmented.labels.tolist() == list(range(10))
            pack_and_delete(folder)
        assert t4tool.LidarPointCloud.from_file(path, tmp_path / "absent.json").metainfo is None

        labels.write_bytes(bytes(9))
        with pytest.raises(ValueError, match="9 labels"):
            t4tool.SegmentationPointCloud.from_file(path, labels)
        write_metainfo(folder, name_of(0), sources=[{**source, "length": 11}])
        with pytest.raises(ValueError, match="cover 11 points"):
            t4tool.LidarPointCloud.from_file(path, info)


@pytest.mark.parametrize("is_packed", [False, True])
def test_any_view_of_a_frame_keeps_its_values_while_others_come_and_go(tmp_path, is_packed):
    arrays = [array(n, points) for n, points in enumerate([100, 7000, 30_000, 30_001, 120_000])]
    folder = make_channel(tmp_path, {name_of(n): points.tobytes() for n, points in enumerate(arrays)})
    if is_packed:
        pack_and_delete(folder)
    views = [lambda a: a, lambda a: a.T[:4], lambda a: a[-1], lambda a: a.data[1:], lambda a: a.view("i4")]
    choices, held = random.Random(0), []
    for _ in range(300):
        number, view = choices.randrange(len(arrays)), choices.choice(views)
        points = t4tool.read_points(folder / name_of(number))
        held.append((view(points), view(arrays[number])))
        if choices.random() < 0.7:
            assert np.array_equal(*held.pop(choices.randrange(len(held))))
    assert len(held) > 64 and all(np.array_equal(*pair) for pair in held)


def read_both_ways(reader, folder, number):
    return reader.read_frame(number).tobytes(), t4tool.read_points(folder / name_of(number)).tobytes()


class TestDataLoader:
    @pytest.fixture
    def work(self, tmp_path):
        folder = make_channel(tmp_path, {name_of(n): frame(n, 3000 + 1500 * n) for n in range(8)})
        frames = list(pack_and_delete(folder).values())
        reader = t4tool.PackReader(pack_of(folder))
        read_both_ways(reader, folder, 0)  # so that workers inherit warm caches
        numbers = random.Random(0).choices(range(8), k=200)
        return [(reader, folder, n) for n in numbers], [(frames[n], frames[n]) for n in numbers]

    def test_threads(self, work):
        calls, expected = work
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda call: read_both_ways(*call), calls)) == expected

    @pytest.mark.parametrize("method", ["fork", "spawn"])
    def test_workers_that_are_sent_the_reader(self, work, method):
        calls, expected = work
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.starmap(read_both_ways, calls) == expected

    def test_workers_that_inherit_the_open_reader(self, work):
        calls, expected = work

        def read_all():
            assert [read_both_ways(*call) for call in calls] == expected

        workers = [multiprocessing.get_context("fork").Process(target=read_all) for _ in range(3)]
        for worker in workers:
            worker.start()
        read_all()
        for worker in workers:
            worker.join()
        assert [worker.exitcode for worker in workers] == [0, 0, 0]

    def test_more_packs_than_descriptors(self, tmp_path):
        for number in range(100):
            t4tool.write_pack(tmp_path / f"{number}.pack", [np.full((2, 5), number, np.float32)], FIVE)
        script = """if True:
            import random, t4tool
            for number in random.Random(0).choices(range(100), k=1000):
                assert (t4tool.LidarPointCloud.from_file(f"{number}/00000.pcd.bin").points == number).all()
        """
        subprocess.run(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            env=ENVIRONMENT,
            check=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24)),
        )


def test_wrong_arguments_change_nothing(tmp_path):
    folder = make_channel(tmp_path)
    t4tool.pack_directory(folder)
    before, frames = snapshot(tmp_path), [np.ones((3, 5), np.float32)]
    with pytest.raises(ValueError, match="level is 99"):
        t4tool.pack_directory(folder, level=99, overwrite=True)
    with pytest.raises(ValueError, match="level is 99"):
        t4tool.write_pack(pack_of(folder), frames, FIVE, level=99)
    with pytest.raises(ValueError, match="fields have to be text"):
        t4tool.write_pack(pack_of(folder), frames, t4tool.PackLayout(FIVE.dtypes, range(5)))
    with pytest.raises(ValueError, match="min_age is nan"):
        t4tool.delete_loose_frames(folder, min_age=float("nan"))
    assert snapshot(tmp_path) == before


def test_numpy_integers_count_as_numbers(tmp_path):
    folder = make_channel(tmp_path)
    t4tool.pack_directory(folder, np.uint8(5), np.uint8(3))
    points = t4tool.read_points(folder / name_of(0), np.uint8(5))
    assert points.tobytes() == packed(folder)[name_of(0)]
    planes = t4tool.encode_frame(points, FIVE.dtypes)
    assert t4tool.decode_frame(planes, FIVE.dtypes, np.uint8(len(points))).tobytes() == points.tobytes()
