"""`info --usage`, and the LiDAR channels that cannot be packed."""

import errno
import json
import os
import shutil

import pytest

from tests.channels import make_channel, pack_of, records
from tests.faults import failing, run
from tests.keeping.scenes import succeed

FILES = {
    "loose_frames": {"data/LIDAR/00000.pcd.bin": 2000, "data/LIDAR/00001.pcd.bin": 4000},
    "packs": {"data/LIDAR_TOP.pack": 300, "data/LIDAR_LEFT.dpack": 30},
    "images": {"data/CAM_FRONT/00000.jpg": 500, "data/CAM_FRONT/00001.PNG": 50},
    "rosbags": {"input_bag/drive_0.db3": 7000, "input_bag/metadata.yaml": 70, "more/drive.mcap.zstd": 7},
    "maps": {"map/lanelet2_map.osm": 900, "map/pointcloud_map.pcd/0.pcd": 90, "map/overview.png": 9},
    "tables": {"annotation/sample.json": 100, "data/LIDAR_INFO/00000.json": 10},
    "other": {"status.json": 1, "data/RADAR/00000.pcd": 11, "data/LIDAR/.tmp-00002.pcd.bin": 111},
}
USAGE = {kind: {"files": len(files), "bytes": sum(files.values())} for kind, files in FILES.items()}
ALL_BYTES = sum(kind["bytes"] for kind in USAGE.values())


def write(root, files):
    for name, size in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(bytes(size))


def make_version(root):
    for files in FILES.values():
        write(root, files)
    return root


def usage_of(path, *options):
    return records(succeed(path, "info", "--usage", "--json", *options))


def test_every_file_is_counted_under_its_kind(tmp_path):
    make_version(tmp_path / "scene/0")
    version, summary = usage_of(tmp_path)
    assert version["usage"] == summary["usage"] == USAGE
    assert (version["type"], version["dataset_id"], version["version"]) == ("usage", "scene", "0")
    assert (summary["bytes"], summary["files"]) == (ALL_BYTES, 17)
    lines = [line.split() for line in succeed(tmp_path, "info", "--usage").stdout.splitlines()]
    assert ["rosbags", "3", "7.1", "kB", "46.6%"] in lines and [
        "total",
        "17",
        "15.2",
        "kB",
        "100.0%",
    ] in lines


def test_every_version_counts_and_hard_links_count_once(tmp_path):
    first = make_version(tmp_path / "scene/0")
    for copy in "scene/1", "twin/0":
        shutil.copytree(first, tmp_path / copy, copy_function=os.link)
    write(tmp_path / "scene/1", {"annotation/log.json": 5})
    assert [record["bytes"] for record in usage_of(tmp_path)] == [ALL_BYTES, 5, 0, ALL_BYTES + 5]
    assert usage_of(tmp_path / "scene", "-rv", "1")[-1]["bytes"] == ALL_BYTES + 5


def test_links_are_not_followed_and_nothing_counts_twice(tmp_path):
    make_version(tmp_path / "scene/0")
    (tmp_path / "scene/1").symlink_to("0")
    (tmp_path / "scene/0/data/CAM_BACK").symlink_to("CAM_FRONT")
    summary = usage_of(tmp_path, tmp_path / "scene", tmp_path / "scene/0/data/LIDAR")[-1]
    assert summary["bytes"] == ALL_BYTES + len("0") + len("CAM_FRONT")


def test_what_lies_outside_the_datasets_is_part_of_the_total(tmp_path):
    make_version(tmp_path / "scene/0")
    write(tmp_path, {"scene/drive.mcap": 1000, "notes/readme.txt": 10})
    _, rest, summary = usage_of(tmp_path)
    assert (rest["dataset_id"], rest["usage"]["rosbags"]["bytes"], rest["bytes"]) == (None, 1000, 1010)
    assert summary["bytes"] == ALL_BYTES + 1010
    assert sum(usage_of(tmp_path, "--shard", f"{n}/2")[-1]["bytes"] for n in range(2)) == ALL_BYTES


def test_a_named_channel_counts_with_its_pack(tmp_path):
    folder = make_channel(make_version(tmp_path), 2, "LIDAR_REAR")
    succeed(folder, "pack")
    sizes = [path.stat().st_size for path in (pack_of(folder), *folder.iterdir())]
    assert usage_of(folder)[-1]["bytes"] == sum(sizes)


def test_a_folder_that_cannot_be_listed_is_a_failure_and_the_rest_is_counted(tmp_path):
    make_version(tmp_path)
    done = run(tmp_path, "info", "--usage", "--json", hook=failing("scandir input_bag", errno.EACCES))
    assert done.returncode == 3 and "input_bag" in done.stderr
    assert records(done)[-1]["bytes"] == ALL_BYTES - 7070


@pytest.mark.parametrize("command", ["pack", "info"])
@pytest.mark.parametrize("has_sensors", [True, False], ids=["by sensor.json", "by name"])
def test_a_lidar_channel_in_another_format_is_named(tmp_path, command, has_sensors):
    make_channel(tmp_path)
    others = (
        "LIDAR_TOP/0.pcd",
        "LIDAR_TOP/1.pcd",
        "velodyne/0.PCD.BIN",
        "RADAR_FRONT/0.pcd",
        "camera0/0.jpg",
        "ouster/0.npy",
    )
    write(tmp_path / "data", dict.fromkeys(others, 20))
    (tmp_path / "data/LIDAR_EMPTY").mkdir()
    (tmp_path / "annotation").mkdir()
    if has_sensors:
        sensors = [{"channel": "ouster", "modality": "lidar"}, {"channel": "velodyne", "modality": "radar"}]
        (tmp_path / "annotation/sensor.json").write_text(json.dumps(sensors))
    *found, summary = records(succeed(tmp_path, command, "--json"))
    named = [record["channel"] for record in found if record.get("code") == "unpackable"]
    assert (
        named == ["LIDAR_TOP", "ouster" if has_sensors else "velodyne"]
        and summary["unpackable_channels"] == 2
    )
    text = succeed(tmp_path, command).stdout
    assert f"SKIP {tmp_path}/data/LIDAR_TOP: a LiDAR channel of 2 *.pcd files" in text
    assert "2 LiDAR channels cannot be packed" in text
