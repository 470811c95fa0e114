"""What `--json` gives a monitoring job."""

import errno
import os
import re
from typing import get_args

import pytest

from t4tool.errors import Code
from tests.channels import damage, dense_of, frame, make_channel, name_of, pack_of, records, write_table
from tests.conftest import REPOSITORY
from tests.faults import add_pack, failing, leave_lock, run
from tests.keeping.scenes import (
    DAY,
    DELETE,
    NIGHTLY,
    PACK_AND_DELETE,
    describe,
    frames_numbered,
    only_packed,
    succeed,
)

FRAMES = frames_numbered(*range(12))
NAMES = list(FRAMES)
FIVE = NAMES[:5]  # more than a message lists


def failures_of(root, *command, **options):
    """Return the failing frames by code, having checked the rest of the record."""
    done = run(root, *command, "--json", "--quiet", **options)
    channel, summary = records(done)
    assert channel["status"] == ("busy" if done.returncode == 75 else "failed")
    assert summary["exit_code"] == done.returncode and channel["frames"] == len(FRAMES)
    assert channel["failures"][0]["message"] == channel["errors"][0]
    return {failure["code"]: failure["frames"] for failure in channel["failures"]}


@pytest.mark.parametrize(
    "command", ["pack", "verify", "info", "unpack", "repack", "delete --min-age 0", "info --usage", "sanity"]
)
def test_quiet_json_keeps_the_summary(tmp_path, command):
    only_packed(tmp_path, FRAMES)
    done = run(tmp_path, *command.split(), "--json", "-q")
    *failed, summary = records(done)
    assert (summary["type"], summary["datasets"], summary["exit_code"]) == ("summary", 1, done.returncode)
    assert len(failed) == (command == "sanity")  # there are no tables


@pytest.mark.parametrize("command", [("verify",), DELETE, PACK_AND_DELETE], ids=["verify", "delete", "pack"])
def test_all_failing_frames_are_listed_by_cause(tmp_path, command):
    folder = make_channel(tmp_path, FRAMES)
    succeed(tmp_path, "pack")
    make_channel(
        tmp_path, {name: frame(99) for name in FIVE} | {name: FRAMES[name][:200] for name in NAMES[5:9]}
    )
    for name in NAMES[9:11]:
        damage(pack_of(folder), name)
    expected = {"different_frames": FIVE, "cut_frames": NAMES[5:9], "damaged_frames": NAMES[9:11]}
    assert failures_of(tmp_path, *command) == expected


def test_frames_that_are_not_packed_or_are_nowhere(tmp_path):
    folder = only_packed(tmp_path, {name: FRAMES[name] for name in NAMES[5:]})
    make_channel(tmp_path, {name: FRAMES[name] for name in FIVE})
    write_table(folder, [*NAMES, *(gone := list(map(name_of, range(20, 25))))])
    assert failures_of(tmp_path, "verify") == {"unpacked_frames": FIVE, "missing_frames": gone}
    assert failures_of(tmp_path, *DELETE) == {"unpacked_frames": FIVE}


def test_frames_that_cannot_be_packed(tmp_path):
    folder = make_channel(tmp_path, FRAMES | dict.fromkeys(FIVE, b"odd"))
    assert failures_of(tmp_path, "pack") == {"wrong_size": FIVE}
    for name in FIVE:
        (folder / name).unlink()
        os.mkfifo(folder / name)
    assert failures_of(tmp_path, "pack") == {"not_a_frame": FIVE}


@pytest.mark.parametrize(("later", "code"), [(60, "being_written"), (2 * DAY, "incomplete_frames")])
def test_frames_that_are_shorter_than_their_metainfo_says(tmp_path, later, code):
    describe(make_channel(tmp_path, FRAMES | dict.fromkeys(FIVE, b"")), FRAMES)
    (channel, _) = records(run(tmp_path, *NIGHTLY, "--json", later=later))
    assert [(each["code"], each["frames"]) for each in channel["failures"]] == [(code, FIVE)]
    assert channel["frames"] == 7  # those that were packed


@pytest.mark.parametrize("command", ["verify", "info", "pack"])
def test_a_pack_without_an_index_has_the_frames_of_its_table_or_an_unknown_number(tmp_path, command):
    folder = only_packed(tmp_path, FRAMES)
    pack_of(folder).write_bytes(b"lost")
    assert records(run(tmp_path, command, "--json"))[0]["frames"] is None
    write_table(folder, NAMES)
    assert failures_of(tmp_path, command) == {"damaged_pack": []}


def test_two_packs_that_disagree(tmp_path):
    folder = make_channel(tmp_path, {})
    add_pack(pack_of(folder), FRAMES)
    add_pack(dense_of(folder), {name: frame(99) for name in FIVE})
    assert failures_of(tmp_path, "repack") == {"packs_disagree": FIVE}


def test_the_causes_of_being_busy(tmp_path):
    make_channel(tmp_path, FRAMES)
    assert failures_of(tmp_path, *NIGHTLY, "--min-age", "600") == {"too_young": NAMES}
    assert failures_of(tmp_path, *NIGHTLY, later=60) == {"unproven_frames": NAMES}
    leave_lock(tmp_path, seconds=0)
    assert failures_of(tmp_path, *DELETE) == {"locked": []}


@pytest.mark.parametrize(
    ("step", "number", "expected"),
    [
        ("create ", errno.EDQUOT, {"no_space": []}),
        (f"open data/LIDAR/{NAMES[3]}", errno.EACCES, {"no_permission": [NAMES[3]]}),
        (f"preadv data/LIDAR/{NAMES[3]}", errno.EIO, {"io_error": [NAMES[3]]}),
    ],
)
def test_faults_of_the_environment(tmp_path, step, number, expected):
    make_channel(tmp_path, FRAMES)
    assert failures_of(tmp_path, "pack", hook=failing(step, number)) == expected


def test_a_path_with_no_dataset(tmp_path):
    path, _ = records(run(tmp_path, "pack", "--json", "-q"))
    assert [failure["code"] for failure in path["failures"]] == ["no_dataset"]


def test_the_manual_explains_every_code():
    page = (REPOSITORY / "docs/monitoring.md").read_text()
    documented = re.findall(r"^\| `(\w+)` \| (?:1|3|75) \|", page, re.MULTILINE)
    environment = "no_space", "no_permission", "no_resources", "io_error", "internal_error"
    assert sorted(documented) == sorted([*get_args(Code), *environment])


def test_a_failed_conversion_has_a_code_too(t4tool, tmp_path):
    write_table(make_channel(tmp_path / "scene/0"), NAMES)
    (tmp_path / "scene/0/annotation/sample_data.json").write_text("[")
    dataset, summary = records(t4tool("convert-v0", "--json", "--quiet", tmp_path / "scene"))
    (failure,) = dataset["failures"]
    assert failure["code"] in get_args(Code) and [failure["message"]] == dataset["errors"]
    assert summary["exit_code"] == 1
