"""A reader gets the points that it asked for, or an error."""

import json
import os
import pickle
import random
import shutil
import tracemalloc

import numpy as np
import pytest

from t4tool import DataError, LidarPointCloud, PackReader, SuspectPackError, find_pack, read_points
from tests.channels import DENSE, dense_of, frame, make_channel, name_of, pack_of, write_table
from tests.faults import add_pack, run
from tests.keeping.scenes import (
    PACK_AND_DELETE,
    describe,
    frames_numbered,
    only_packed,
    read_back,
    run_python,
    succeed,
    write_old_pack,
)

FRAMES = frames_numbered(0, 1, 2)


def numbered_by_position(root, frames, rows, invalid=()):
    """Make a scene whose only copy of `frames` is an old pack, and whose table lists `rows`."""
    folder = root / "data/LIDAR"
    write_old_pack(pack_of(folder), frames.values())
    write_table(folder, map(name_of, rows))
    table = root / "annotation/sample_data.json"
    rows = [
        {**row, "is_valid": n not in invalid}
        for n, row in zip(rows, json.loads(table.read_text()), strict=True)
    ]
    table.write_text(json.dumps(rows))
    return folder


def assert_suspect_until_mended(root, folder, frames):
    with pytest.raises(SuspectPackError):
        read_points(folder / name_of(3))
    for command in "verify", "unpack":
        assert run(root, command).returncode == 1
    succeed(root, "repack")
    assert read_back(folder, frames) == frames
    succeed(root, "verify")


def test_an_old_pack_that_skipped_an_invalid_row_is_suspect_and_can_be_mended(tmp_path):
    frames = frames_numbered(0, 1, 2, 4, 5)
    folder = numbered_by_position(tmp_path, frames, range(6), invalid=[3])
    assert_suspect_until_mended(tmp_path, folder, frames)
    with pytest.raises(FileNotFoundError):
        read_points(folder / name_of(3))


def test_an_old_pack_with_a_file_for_its_invalid_row_is_not_suspect(tmp_path):
    frames = frames_numbered(*range(6))
    folder = numbered_by_position(tmp_path, frames, range(6), invalid=[3])
    assert read_back(folder, frames) == frames


def test_the_metainfo_shows_that_an_old_pack_is_off_by_one(tmp_path):
    frames = frames_numbered(1, 2, 3, 4, 5)
    folder = numbered_by_position(tmp_path, frames, range(1, 5))
    describe(folder, frames)
    assert_suspect_until_mended(tmp_path, folder, frames)


def test_the_metainfo_shows_that_an_old_pack_with_an_unlisted_first_frame_is_right(tmp_path):
    frames = frames_numbered(*range(5))
    folder = numbered_by_position(tmp_path, frames, range(1, 5))
    describe(folder, frames)
    assert read_back(folder, frames) == frames
    succeed(tmp_path, "verify")


@pytest.mark.parametrize("after", [(), ("--codec", "v1")], ids=["as it is", "re-encoded"])
def test_verify_says_when_nothing_vouches_for_the_names(tmp_path, after):
    numbered_by_position(tmp_path, frames_numbered(1, 2, 3, 4, 5), range(1, 5))
    run(tmp_path, "repack", *after)
    done = run(tmp_path, "verify")
    assert any("vouch" in line and "names" in line for line in (done.stdout + done.stderr).splitlines())


def test_an_append_does_not_make_doubtful_names_trusted(tmp_path):
    frames = frames_numbered(1, 2, 3, 4, 5)
    write_old_pack(pack_of(folder := tmp_path / "data/LIDAR"), frames.values())
    only_packed(tmp_path, later := frames_numbered(6))
    write_table(folder, frames | later)
    assert_suspect_until_mended(tmp_path, folder, frames | later)


def test_a_seven_column_frame_has_one_shape_loose_and_packed(tmp_path):
    folder = make_channel(tmp_path, frames := {name_of(0): frame(0, 1000, 7)})
    describe(folder, frames, columns=7)
    rows = np.frombuffer(frames[name_of(0)], "<f4").reshape(1000, 7)
    for _ in "loose", "packed":
        assert np.array_equal(read_points(folder / name_of(0)), rows)
        assert np.array_equal(LidarPointCloud.from_file(folder / name_of(0)).points, rows.T[:4])
        succeed(tmp_path, *PACK_AND_DELETE)


def test_a_loose_frame_has_the_width_of_the_pack_that_holds_it_too(tmp_path):
    folder = make_channel(tmp_path, {name_of(0): frame(0, 1000, 7)})
    succeed(tmp_path, "pack", "--num-pts-feats", "7")
    assert read_points(folder / name_of(0)).shape == (1000, 7)


@pytest.mark.parametrize("name", ["00000.pcd", "00000.PCD"])
def test_a_pcd_file_is_not_read_as_bare_rows(tmp_path, name):
    header = (
        "VERSION 0.7\nFIELDS x y z intensity ring\nSIZE 4 4 4 4 4\nTYPE F F F F F\nCOUNT 1 1 1 1 1\n"
        "WIDTH 30\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 30\nDATA binary\n"
    )
    header = "# .PCD v0.7".ljust(199 - len(header)) + "\n" + header
    (tmp_path / name).write_bytes(header.encode() + frame(0))
    try:
        points = read_points(tmp_path / name)
    except DataError as refusal:
        assert name in str(refusal)
    else:
        assert points.tobytes() == frame(0)


@pytest.mark.parametrize(
    "command", [("pack", "--overwrite"), ("repack", *DENSE)], ids=["overwrite", "convert"]
)
def test_a_pickled_reader_gives_its_own_points_or_says_that_the_pack_was_replaced(tmp_path, command):
    folder = make_channel(tmp_path, FRAMES)
    succeed(tmp_path, "pack", "--level", "1")
    with PackReader(pack_of(folder)) as original:
        pickled = pickle.dumps(original)
    if "--overwrite" in command:
        make_channel(tmp_path, {name_of(1): frame(99, 32)})
    succeed(tmp_path, *command)
    try:
        assert pickle.loads(pickled).read_frame(1).tobytes() == FRAMES[name_of(1)]
    except DataError as error:
        assert "replaced" in str(error)


def test_a_pickled_reader_notices_that_another_program_regenerated_its_pack(tmp_path):
    write_old_pack(path := tmp_path / "LIDAR.pack", [before := random.Random(0).randbytes(600)])
    os.utime(path, (0, 0))
    with PackReader(path) as original:
        pickled = pickle.dumps(original)
    write_old_pack(path, [before[::-1]])  # incompressible, so the index is the same
    with pytest.raises(DataError, match="replaced"):
        pickle.loads(pickled).read_frame(0)


def test_a_pickled_reader_outlasts_an_append(tmp_path):
    with PackReader(pack_of(only_packed(tmp_path, FRAMES))) as original:
        pickled = pickle.dumps(original)
    only_packed(tmp_path, frames_numbered(3))
    assert pickle.loads(pickled).read_frame(1).tobytes() == FRAMES[name_of(1)]


@pytest.mark.parametrize("linked", ["data/LIDAR", "data"])
def test_a_channel_that_links_into_another_dataset_is_read_where_it_is_packed(tmp_path, linked):
    make_channel(tmp_path / "a", FRAMES)
    (link := tmp_path / "b" / linked).parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "a" / linked)
    write_table(folder := tmp_path / "b/data/LIDAR", FRAMES)
    succeed(tmp_path, *PACK_AND_DELETE)
    assert read_back(folder, FRAMES) == FRAMES
    assert pack_of(tmp_path / "a/data/LIDAR").samefile(find_pack(folder / name_of(0)))
    assert "VERIFIED" in succeed(tmp_path / "b", "verify").stdout
    shutil.rmtree(tmp_path / "a")
    assert run(tmp_path / "b", "verify").returncode != 0


def test_a_link_to_one_frame_is_read_where_that_frame_is_packed(tmp_path):
    folder = only_packed(tmp_path / "a", FRAMES)
    (tmp_path / "train-7.pcd.bin").symlink_to(folder / name_of(1))
    assert read_points(tmp_path / "train-7.pcd.bin").tobytes() == FRAMES[name_of(1)]


def test_reading_from_a_pair_of_packs_does_not_go_through_their_indexes_each_time(tmp_path):
    folder = make_channel(tmp_path, {})
    add_pack(pack_of(folder), dict.fromkeys(map(name_of, range(3000)), frame(0, 1)))
    add_pack(dense_of(folder), {name_of(3000): frame(1, 1)})
    read_back(folder, [name_of(0), name_of(3000)])
    tracemalloc.start()
    try:
        assert read_back(folder, [name_of(7)]) == {name_of(7): frame(0, 1)}
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 8 * 3000  # less than a pointer for each frame


ASCII_ONLY = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
EVERY_COMMAND = """
import os, sys, t4tool
from t4tool.cli.main import main

root, name = sys.argv[1:]
for command in "verify", "info", "unpack", "verify", "delete --min-age 0", "unpack", "pack --overwrite":
    assert main([*command.split(), root]) == 0, command
    assert t4tool.read_points(f"{root}/data/LIDAR/{name}").shape == (30, 5), command
"""


def test_a_name_that_is_not_ascii_works_in_an_ascii_locale(tmp_path):
    folder = only_packed(tmp_path, frames := {"前方-é.pcd.bin": frame(0)})
    done = run_python(EVERY_COMMAND, tmp_path, *frames, **ASCII_ONLY)
    assert done.returncode == 0, done.stderr
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == frames
    with PackReader(pack_of(folder)) as pack:
        assert pack.names == list(frames)
