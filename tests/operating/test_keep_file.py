"""`.t4tool-keep` stops every deletion below it."""

import errno

import pytest

from t4tool import delete_loose_frames
from tests.channels import frame, loose, make_channel, name_of, packed, records
from tests.faults import before, failing, run
from tests.keeping.scenes import (
    DELETE,
    NIGHTLY,
    PACK_AND_DELETE,
    assert_rerun_finishes,
    frames_numbered,
    only_packed,
    succeed,
)

FRAMES, KEEP = frames_numbered(0, 1, 2), ".t4tool-keep"


@pytest.mark.parametrize(
    "place", [".", "tree", "tree/scene", "tree/scene/0", "tree/scene/0/data", "tree/scene/0/data/LIDAR"]
)
def test_frames_below_it_are_packed_and_stay(tmp_path, place):
    folder = make_channel(tmp_path / "tree/scene/0", FRAMES)
    (keep := tmp_path / place / KEEP).touch()
    for command in DELETE, PACK_AND_DELETE, NIGHTLY, (*DELETE, "-n"):
        done = succeed(tmp_path / "tree", *command)
        assert f"kept loose by {keep}" in done.stdout and not done.stderr
    assert delete_loose_frames(folder, min_age=0) == 0
    assert loose(folder) == packed(folder) == FRAMES
    keep.unlink()
    assert_rerun_finishes(tmp_path / "tree/scene/0", FRAMES)


def test_other_versions_and_scenes_are_deleted_as_usual(tmp_path):
    kept, *others = (make_channel(tmp_path / root, FRAMES) for root in ("a/0", "a/1", "ab/0"))
    (tmp_path / "a/0" / KEEP).touch()
    for dry_run in ["-n"], []:
        *channels, summary = records(
            succeed(tmp_path, *PACK_AND_DELETE, "--all-versions", "--json", *dry_run)
        )
        assert [channel["kept_by"] for channel in channels] == [str(tmp_path / "a/0" / KEEP), None, None]
        assert [channel["frames"] for channel in channels] == [3, 3, 3]
        assert (summary["kept_channels"], summary["deleted_frames"]) == (1, 6)
    assert loose(kept) == FRAMES and not any(map(loose, others))


def test_what_unpack_restores_survives_the_night_unread_and_in_silence(tmp_path):
    folder = only_packed(tmp_path, FRAMES)
    assert KEEP in succeed(tmp_path, "unpack").stdout
    (tmp_path / KEEP).touch()
    done = succeed(tmp_path, *NIGHTLY, "--min-age", "600", "--quiet")
    assert (done.stdout, done.stderr, loose(folder)) == ("", "", FRAMES)
    assert not [step for step in done.steps if step.changes or step.path.endswith(".pcd.bin")]
    info = records(succeed(tmp_path, "info", "--json"))[0]
    assert (info["freeable_bytes"], info["kept_by"]) == (0, str(tmp_path / KEEP))
    assert "kept loose" in succeed(tmp_path, "info").stdout


def test_new_frames_of_a_kept_scene_are_packed_without_waiting(tmp_path):
    folder = make_channel(tmp_path, FRAMES)
    (tmp_path / KEEP).touch()
    succeed(tmp_path, *NIGHTLY)
    make_channel(tmp_path, new := {name_of(3): frame(3)})
    succeed(tmp_path, *NIGHTLY)
    assert loose(folder) == packed(folder) == FRAMES | new


@pytest.mark.parametrize("place", ["real", "view"])
def test_it_counts_above_a_link_and_above_its_target(tmp_path, place):
    folder = make_channel(tmp_path / "real/scene", FRAMES)
    (tmp_path / "view").mkdir()
    (tmp_path / "view/scene").symlink_to(tmp_path / "real/scene")
    (tmp_path / place / KEEP).touch()
    succeed(tmp_path / "view/scene", *PACK_AND_DELETE)
    assert loose(folder) == FRAMES


def test_it_counts_above_the_working_directory(tmp_path, monkeypatch):
    folder = make_channel(tmp_path / "scene", FRAMES)
    (tmp_path / KEEP).touch()
    monkeypatch.chdir(folder.parent)
    succeed("LIDAR", *PACK_AND_DELETE)
    assert loose(folder) == FRAMES


def test_one_that_is_made_during_the_comparison_is_in_time(tmp_path):
    folder = make_channel(tmp_path, FRAMES)
    succeed(tmp_path, "pack")
    succeed(tmp_path, *DELETE, hook=before(f"preadv data/LIDAR/{name_of(2)}", (tmp_path / KEEP).touch))
    assert loose(folder) == FRAMES


def test_nothing_is_deleted_if_it_cannot_be_looked_for(tmp_path):
    folder = make_channel(tmp_path, FRAMES)
    succeed(tmp_path, "pack")
    assert run(tmp_path, *DELETE, hook=failing(f"lstat {KEEP}", errno.EIO)).returncode == 3
    assert loose(folder) == FRAMES
