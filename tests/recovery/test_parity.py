"""Damage that the parity covers: `repair` gives back the original file."""

import json
import random

import pytest

from tests.channels import DENSE, assert_fails, assert_succeeds, name_of, records, smooth_frame, snapshot
from tests.faults import run_here
from tests.recovery.packs import SECTOR, bad_sectors, flipped, overwritten, packed, some_frames

CODECS = pytest.mark.parametrize("codec", [(), DENSE], ids=["v1", "dense"])


@pytest.fixture
def large(tmp_path):
    """Large enough for three groups."""
    return packed(tmp_path, some_frames(12, 18_000))


@CODECS
def test_a_tiny_pack_survives_a_flipped_bit_in_any_part(tmp_path, codec):
    tiny = packed(tmp_path, {name_of(0): smooth_frame(0), name_of(1): b""}, *codec)
    size, choose = len(tiny.original), random.Random(0)
    ends = [(at, bit) for at in (6, 7, size - 24, size - 16, size - 2, size - 1) for bit in (0, 1, 7)]
    for offset, bit in [*ends, *((at, choose.randrange(8)) for at in range(0, size, 61))]:
        tiny.assert_restores(flipped(tiny.original, offset, bit))


@pytest.mark.parametrize("parity", [0, 1])
@pytest.mark.parametrize("padding", [b"\0", b"\n" * 5000])
def test_padding_after_the_end_is_removed(tmp_path, parity, padding):
    pack = packed(tmp_path, some_frames(3, 30), "--parity", parity)
    pack.assert_restores(pack.original + padding)


def test_without_parity_all_but_the_blobs_is_still_restored(tmp_path):
    pack = packed(tmp_path, some_frames(2, 30), "--parity", 0)
    for offset in [*range(0, pack.span(0)[0], 9), *range(pack.blobs_end, len(pack.original), 23)]:
        pack.assert_restores(flipped(pack.original, offset, offset % 8))
    assert_fails(pack.repair(flipped(pack.original, pack.span(1)[0] + 20)), 1, name_of(1))
    pack.assert_holds([name_of(0)])


def test_a_run_is_mended_wherever_it_lies(large):
    size = len(large.original)
    run = size * 48 // 10_000
    for number, start in enumerate([0, size // 2, *range(large.blobs_end - run, size, run // 3), size - run]):
        large.assert_restores(overwritten(large.original, (start, run), zeros=number % 2))


def test_any_two_sectors_are_mended_also_among_the_summary_the_packets_and_the_index(large):
    size, choose = len(large.original), random.Random(1)
    places = [0, large.blobs_end - 100, size - SECTOR, *range(large.blobs_end, size, 3000)]
    pairs = [(large.blobs_end, size - SECTOR), *(choose.sample(places, 2) for _ in range(15))]
    for pair in [*pairs, *((at, at + 3 * 4352) for at in choose.sample(range(size // 2), 3))]:
        large.assert_restores(overwritten(large.original, *((offset, SECTOR) for offset in pair)))


def test_a_cut_through_the_index_and_the_parity_is_mended(large):
    for length in (
        len(large.original) - 1,
        large.index_offset,
        large.index_offset - 9000,
        large.blobs_end + 900,
    ):
        large.assert_restores(large.original[:length])


def test_more_parity_mends_a_longer_run_and_later_writes_keep_the_percentage(tmp_path):
    pack = packed(tmp_path, some_frames(6, 5000), "--parity", 20)
    pack.assert_restores(overwritten(pack.original, (9000, len(pack.original) // 8)))
    pack = packed(tmp_path, {name_of(7): smooth_frame(7)})
    for command in ("info",), ("repack", "-l", 1), ("repack", *DENSE):
        assert_succeeds(run_here(tmp_path, *command))
        assert records(run_here(tmp_path, "info", "--json"))[0]["parity"] == 20


def test_sectors_that_cannot_be_read_count_as_missing(large):
    for offset in 0, large.span(5)[0] + 10_000, len(large.original) - 1:
        hook = bad_sectors(large.pack.stat(), offset)
        done = run_here(large.root, "verify", hook=hook)
        assert done.returncode and "t4tool repair" in done.stderr
        large.assert_restores(None, hook=hook)


def test_verify_sees_damage_in_every_part_and_says_whether_it_can_be_mended(large):
    packet, record = large.index_offset - 100, large.span(3)[0] - 20
    for offset in 0, record, large.span(3)[0] + 99, large.blobs_end + 20, packet, large.index_offset + 30, -1:
        large.pack.write_bytes(flipped(large.original, offset))
        assert_fails(run_here(large.root, "verify"), 1, large.pack, "can mend all", "t4tool repair")
    large.pack.write_bytes(overwritten(large.original, (large.span(3)[0], 100_000)))
    assert_fails(run_here(large.root, "verify"), 1, name_of(3), "cannot mend all", "t4tool repair", "--from")


def test_an_intact_pack_is_left_alone_and_a_dry_run_changes_nothing(tmp_path):
    pack = packed(tmp_path, some_frames(3, 3000))
    done = pack.repair()
    assert_succeeds(done, "SKIP", "intact")
    assert not [step for step in done.steps if step.changes]
    for content, code in (flipped(pack.original, 99), 0), (pack.original[:50_000], 1):
        pack.pack.write_bytes(content)
        before = snapshot(tmp_path)
        dry = pack.repair(None, "--dry-run")
        assert dry.returncode == code and "WOULD REPAIR" in dry.stdout and snapshot(tmp_path) == before
        real = json.loads(pack.repair(None, "--json").stdout.splitlines()[0])
        assert (real["status"], real["frames"]) == (("failed", 1) if code else ("repaired", 3))


@pytest.mark.parametrize("command", ["verify", "repair"])
def test_a_scrub_covers_every_version_unless_one_is_named(tmp_path, command):
    old, _ = (packed(tmp_path / "scene" / version, some_frames(2, 30)) for version in "01")
    old.pack.write_bytes(flipped(old.original, 99))
    assert_succeeds(run_here(tmp_path, command, "-rv", 1))
    assert old.pack.read_bytes() != old.original
    done = run_here(tmp_path, command)
    assert str(old.folder) in done.stdout + done.stderr
    assert (done.returncode, old.pack.read_bytes() == old.original) == ((1, False), (0, True))[
        command == "repair"
    ]


@pytest.mark.parametrize("percent", ["0.05", "101", "0.123", "-1", "nan", "some"])
def test_a_percentage_outside_the_format_is_a_usage_error(t4tool, tmp_path, percent):
    done = t4tool("pack", "--parity", percent, tmp_path)
    assert done.returncode == 2 and "0.1 to 100" in done.stderr
