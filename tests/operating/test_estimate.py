"""What a dry run says that packing would save."""

import numpy as np
import pytest

from tests.channels import DENSE, make_channel, name_of, records, snapshot
from tests.faults import run
from tests.keeping.scenes import PACK_AND_DELETE, describe, only_packed, succeed


def sweep(seed, points, noisy_bits):
    """A frame whose packed size follows `noisy_bits`."""
    rows = 0x3F800000 + np.random.default_rng(seed).integers(0, 1 << noisy_bits, (points, 5))
    rows[:, 3:] = 0
    return rows.astype("<u4").tobytes()


def sweeps(numbers, points=2000, noisy_bits=12):
    return {name_of(number): sweep(number, points, noisy_bits) for number in numbers}


def bytes_below(root):
    return sum(len(content) for content in snapshot(root).values() if content)


def assert_foretold(root, *command):
    """Compare a dry run with the real one, and with what that does to the folder. Return its summary."""
    before = snapshot(root)
    *channels, foretold = records(succeed(root, *command, "--dry-run", "--json"))
    assert snapshot(root) == before
    used = bytes_below(root)
    real = records(succeed(root, *command, "--json"))[-1]
    assert (foretold["estimated"], real["estimated"]) == (True, False)
    assert real["saved_bytes"] == used - bytes_below(root)
    assert foretold["packed_bytes"] == pytest.approx(real["packed_bytes"], rel=0.03)
    assert foretold["saved_bytes"] == pytest.approx(real["saved_bytes"], abs=0.03 * real["packed_bytes"])
    assert foretold["packed_bytes"] == sum(channel["packed_bytes"] for channel in channels)
    assert all(channel["packed_bytes"] and channel["estimated"] for channel in channels)
    return foretold


@pytest.mark.parametrize("codec", [(), DENSE, ("--level", "19")], ids=["v1", "dense", "zstd"])
def test_a_tree_of_unlike_scenes_is_estimated_from_a_sample(tmp_path, codec):
    for scene in range(6):
        frames = sweeps(range(20), 300 + 400 * (scene % 3), noisy_bits=4 + 3 * scene)
        make_channel(tmp_path / f"scene{scene}", frames)
    assert 0 < assert_foretold(tmp_path, *PACK_AND_DELETE, *codec)["sampled_frames"] < 40


def test_a_drive_that_changes_on_the_way_and_has_empty_frames(tmp_path):
    frames = {name_of(n): sweep(n, 1000 + 20 * n, 8 + n // 8) if n % 10 else b"" for n in range(64)}
    make_channel(tmp_path, frames)
    assert_foretold(tmp_path, *PACK_AND_DELETE)


@pytest.mark.parametrize(
    "command",
    [PACK_AND_DELETE, ("pack",), (*PACK_AND_DELETE, *DENSE), ("repack", *DENSE), ("repack", "-l", "1")],
)
def test_the_pack_in_place_counts_towards_the_net_saving(tmp_path, command):
    only_packed(tmp_path, sweeps(range(8)))
    make_channel(tmp_path, sweeps(range(8, 11), noisy_bits=20))
    assert_foretold(tmp_path, *command)


def test_the_text_gives_the_net_saving_and_calls_it_an_estimate(tmp_path):
    make_channel(tmp_path, sweeps(range(3)))
    packing, deleting, summary = succeed(tmp_path, *PACK_AND_DELETE, "-n").stdout.splitlines()
    assert "120.0 kB -> about " in packing and "120.0 kB to free" in deleting
    assert "a net saving of about " in summary and "an estimate from 3 frames" in summary
    assert "more in use" in succeed(tmp_path, "pack", "-n").stdout
    summary = succeed(tmp_path, *PACK_AND_DELETE).stdout.splitlines()[2]
    assert "a net saving of " in summary and "about" not in summary and "estimate" not in summary


def test_a_dry_run_reads_no_frame_but_its_sample(tmp_path):
    folder = make_channel(tmp_path, frames := sweeps(range(60), 100))
    describe(folder, frames)
    done = succeed(tmp_path, "pack", "--delete-loose", "-n", "--json", later=60)
    assert not [step for step in done.steps if step.call == "preadv" and step.path.endswith(".pcd.bin")]
    assert records(done)[-1]["sampled_frames"] <= 16 and records(done)[-1]["deleted_frames"] == 60


def test_channels_are_reported_in_order_and_a_failing_one_is_left_out_of_the_estimate(tmp_path):
    for scene in "abc":
        make_channel(tmp_path / scene, {name_of(0): b"odd"} if scene == "b" else sweeps([0]))
    *channels, summary = records(run(tmp_path, "pack", "-n", "--json"))
    assert [channel["status"] for channel in channels] == ["packed", "failed", "packed"]
    assert summary["packed_bytes"] == 2 * channels[0]["packed_bytes"]
