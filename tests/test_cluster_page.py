"""The operators' page says what works. `make slurm` runs its Slurm script under Slurm."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.channels import (
    NOW,
    assert_fails,
    assert_succeeds,
    damage,
    loose,
    make_channel,
    name_of,
    pack_of,
    packed,
)
from tests.distribution.conftest import bundle  # noqa: F401
from tests.faults import run_here
from tests.slurm import example


def test_the_cron_line_is_silent_unless_something_is_wrong(tmp_path, bundle):  # noqa: F811
    folder = make_channel(tmp_path / "t4/drive/scene/0")
    frames = loose(folder)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/t4tool.pyz").symlink_to(bundle)
    (tmp_path / "bin/python3").symlink_to(os.path.realpath(sys.executable))  # with no packages
    line = example("crontab").split(maxsplit=5)[5].replace("/shared", str(tmp_path)).strip()
    assert "%" not in line  # cron would cut it there
    bare = {
        "HOME": str(tmp_path),
        "LOGNAME": "operator",
        "SHELL": "/bin/sh",
        "PATH": f"{tmp_path}/bin:/usr/bin:/bin",
    }

    def night(line):
        options = {"env": bare, "cwd": tmp_path, "stdin": subprocess.DEVNULL, "start_new_session": True}
        return subprocess.run(["/bin/sh", "-c", line], capture_output=True, text=True, **options)

    assert_fails(night(f"{line} --wait 0"), 75, "--min-age")
    later = f"{line} --min-age 0"  # a ctime cannot be set back
    for _ in range(2):
        done = night(later)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
        assert packed(folder) == frames and not folder.exists()
    make_channel(tmp_path / "t4/drive/scene/0", {name_of(0): frames[name_of(1)]})
    assert_fails(night(later), 1, name_of(0))


def test_the_monthly_scrub_mends_an_old_version_and_says_so(tmp_path, bundle):  # noqa: F811
    old, _ = (make_channel(tmp_path / "t4/scene" / version) for version in "01")
    assert_succeeds(run_here(tmp_path / "t4", "pack", "--all-versions", "--delete-loose", *NOW))
    original, line = pack_of(old).read_bytes(), example("cron").split(maxsplit=5)[5]
    line = line.replace("/shared/t4", str(tmp_path / "t4"))
    line = line.replace("/shared/bin/t4tool.pyz", f"{sys.executable} {bundle}")

    def month():
        return subprocess.run(["/bin/sh", "-c", line], capture_output=True, text=True, env={"HOME": tmp_path})

    damage(pack_of(old), name_of(1))
    assert_fails(month(), 0, pack_of(old), name_of(1), "can mend all")
    done = month()
    assert (done.returncode, done.stdout, done.stderr, pack_of(old).read_bytes()) == (0, "", "", original)


def test_the_search_for_links_finds_relative_ones(tmp_path):
    folder = make_channel(tmp_path / "t4/scene/0")
    (tmp_path / "splits").mkdir()
    (tmp_path / "splits/frame").symlink_to(os.path.relpath(folder / name_of(0), tmp_path / "splits"))
    (tmp_path / "splits/scene").symlink_to(tmp_path / "t4/scene")  # which leads to the pack as well
    search = example("sh", "find").replace("/shared", str(tmp_path))
    found = subprocess.check_output(search, shell=True, text=True)
    assert Path(found.strip()) == folder / name_of(0)


@pytest.mark.parametrize("command", [["pack", "--delete-loose"], ["info"]], ids=lambda command: command[0])
def test_a_scene_with_nothing_to_do_costs_the_same_few_calls_whatever_its_size(tmp_path, command):
    """Each call is a round trip on NFS."""
    calls = []
    for n_frames in 1, 50:
        root = tmp_path / f"scene{n_frames}"
        make_channel(root / "0", n_frames)
        (root / "0/annotation").mkdir()
        run_here(root, "pack", "--delete-loose", *NOW)
        done = run_here(root, *command)
        assert_succeeds(done)
        calls.append(sorted(map(str, done.steps)))
    assert calls[0] == calls[1] and len(calls[0]) <= 16
    assert calls[0].count("preadv 0/data/LIDAR.pack") == 3  # magic, trailer and index
