"""Which datasets and channels the paths lead to."""

import os
import threading

import pytest

from tests.channels import NOW, assert_fails, assert_succeeds, make_channel, pack_of, records, snapshot
from tests.faults import NFS, on, run


@pytest.fixture
def found(t4tool, tmp_path):
    """The channels that `info` finds, relative to tmp_path."""

    def find(*args, cwd=tmp_path):
        done = t4tool("info", "--json", *args, cwd=cwd)
        assert_succeeds(done)
        return [os.path.relpath(cwd / record["path"], tmp_path) for record in records(done)[:-1]]

    return find


def test_every_kind_of_path_leads_to_the_channel(t4tool, found, tmp_path):
    folder = make_channel(tmp_path / "tree/deep/scene/0")
    t4tool("pack", folder)
    paths = [pack_of(folder), f"{folder}/", *folder.parents[:5]]
    for path in paths:
        assert found(path) == ["tree/deep/scene/0/data/LIDAR"]
    assert found(".", cwd=folder) == found("LIDAR", cwd=folder.parent) == found(*reversed(paths))


def test_the_newest_version_is_taken_and_the_rest_are_counted(t4tool, found, tmp_path):
    for version in "007", "9", "10":
        make_channel(tmp_path / "scene" / version)
    (tmp_path / "scene/11").touch()
    assert found("scene") == ["scene/10/data/LIDAR"]
    assert found("scene", "-rv", "007") == found("scene/007", "-rv", "007") == ["scene/007/data/LIDAR"]
    assert len(found("--all-versions", ".")) == 3
    assert_succeeds(t4tool("pack", tmp_path), "2 other versions passed over")
    assert_fails(t4tool("pack", tmp_path, "-rv", 7), 1, "no version 7", "007, 9, 10")


@pytest.mark.parametrize("path", ["scene", "scene/3", "scene/3/data/LIDAR", "alias", "scene/3/.."])
def test_the_id_does_not_depend_on_how_a_dataset_is_named(t4tool, tmp_path, path):
    make_channel(tmp_path / "scene/3")
    (tmp_path / "alias").symlink_to("scene")
    record = records(t4tool("info", "--json", path, cwd=tmp_path))[0]
    assert (record["dataset_id"], record["version"], record["channel"]) == ("scene", "3", "LIDAR")


def test_years_and_other_data_folders_are_searched_through(found, tmp_path):
    for root in "2025/a/0", "2026/b", "data/c/1", "[x]*/d":
        make_channel(tmp_path / root)
    assert len(found(".")) == 4
    assert found("[x]*") == ["[x]*/d/data/LIDAR"]


def test_the_search_stops_at_a_dataset_and_follows_no_links(t4tool, found, tmp_path):
    for root in "tree/a", "tree/a/backup", "tree/b/0", "tree/b/copy", "outside":
        make_channel(tmp_path / root)
    (tmp_path / "tree/link").symlink_to("../outside")
    (tmp_path / "tree/loop").symlink_to("loop")
    assert found("tree") == ["tree/a/data/LIDAR", "tree/b/0/data/LIDAR"]
    assert_succeeds(t4tool("info", tmp_path / "tree"), "1 other folder in it went unsearched")


def test_a_stray_frame_does_not_make_a_dataset_a_channel(found, tmp_path):
    make_channel(tmp_path / "scene")
    (tmp_path / "scene/sample.pcd.bin").touch()
    assert found("scene") == ["scene/data/LIDAR"]


@pytest.mark.parametrize(
    ("path", "cause"), [("empty", "no T4 dataset"), ("gone", "no such"), ("file", "a file")]
)
def test_a_path_with_no_dataset_fails_and_the_others_go_on(t4tool, tmp_path, path, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").touch()
    folder = make_channel(tmp_path / "scene")
    assert_fails(t4tool("pack", path, "scene", cwd=tmp_path), 1, path, cause)
    assert pack_of(folder).exists()


def test_a_1_0_dataset_is_skipped(t4tool, tmp_path):
    folder = make_channel(tmp_path / "scene/0")
    (tmp_path / "scene/0/manifest.json").write_text("{}")
    before = snapshot(tmp_path)
    for path in tmp_path, folder:
        assert_succeeds(t4tool("pack", "--delete-loose", path, *NOW), "SKIP", "1.0")
    assert snapshot(tmp_path) == before


def test_shards_cover_each_dataset_once_on_any_mount_point(t4tool, found, tmp_path):
    for number in range(24):
        for version in "01":
            make_channel(tmp_path / f"tree/group{number % 3}/scene{number}/{version}", 1)
    shards = [found("tree", "--all-versions", "--shard", f"{i}/3") for i in range(3)]
    assert all(shards)
    assert sorted(path for shard in shards for path in shard) == sorted(found("tree", "--all-versions"))
    assert found(*shards[1], *shards[2], "--shard", "1/3") == shards[1]
    (tmp_path / "tree").rename(tmp_path / "mnt")
    assert found("mnt", "--all-versions", "--shard", "1/3") == [p.replace("tree", "mnt") for p in shards[1]]
    assert_succeeds(t4tool("verify", tmp_path / "mnt", "--shard", "0/1000000"), "0 channels")


def test_on_a_network_scenes_are_listed_at_once_and_reported_in_the_same_order(tmp_path):
    for number in range(12):
        make_channel(tmp_path / f"car{number % 3}/day{number}/scene/0", 1)
    (tmp_path / "a-first/empty/annotation").mkdir(parents=True)
    together = threading.Barrier(12, timeout=30)

    def meeting_in_data(step, proceed):
        if step.call == "scandir" and step.path.endswith("0/data"):
            together.wait()
        return proceed()

    local, remote = run(tmp_path, "info"), run(tmp_path, "info", hook=on(NFS, meeting_in_data))
    assert_succeeds(local, "car2/day8", "a-first/empty")
    assert remote[:3] == local[:3]
