"""Frames that a copier is still writing."""

import os
import stat

import pytest

from t4tool import BusyError, PackReader, delete_loose_frames, read_points, verify_pack
from tests.channels import frame, loose, make_channel, name_of, pack_of, packed, write_table
from tests.faults import Child, run
from tests.keeping.scenes import (
    BUSY,
    DAY,
    DELETE,
    HOUR,
    NIGHTLY,
    PACK_AND_DELETE,
    assert_finished,
    describe,
    frames_numbered,
    only_packed,
    succeed,
    writer_of,
)

DONE, LAST, WHOLE = frames_numbered(0, 1), name_of(2), frame(2, 5000)
ALL = DONE | {LAST: WHOLE}
STALL = 13

by_default_or_on_the_users_word = pytest.mark.parametrize(
    ("command", "later"),
    [(NIGHTLY, STALL), (NIGHTLY, 2 * DAY), (PACK_AND_DELETE, 0), (("pack", "--wait", "0"), 0)],
    ids=["after a stall", "after two days", "--min-age 0", "plain pack"],
)


def is_packed(folder, name):
    return pack_of(folder).exists() and name in packed(folder)


@by_default_or_on_the_users_word
@pytest.mark.parametrize("written", [0, 2000])
def test_a_frame_that_is_open_for_writing_is_neither_packed_nor_deleted(tmp_path, command, later, written):
    folder = make_channel(tmp_path, DONE | {LAST: WHOLE[:written]})
    with writer_of(folder / LAST) as write:
        done = run(tmp_path, *command, later=later)
        assert not is_packed(folder, LAST)
        assert done.returncode == BUSY and LAST in done.stderr
        write(WHOLE[written:])
    succeed(tmp_path, *PACK_AND_DELETE)
    assert_finished(folder, ALL)


def test_a_packed_frame_that_a_writer_has_opened_since_is_kept(tmp_path):
    folder = make_channel(tmp_path, DONE | {LAST: WHOLE[:2000]})
    succeed(tmp_path, "pack")
    with writer_of(folder / LAST) as write:
        assert run(tmp_path, *DELETE).returncode == BUSY
        with pytest.raises(BusyError):
            delete_loose_frames(folder, min_age=0)
        write(WHOLE[2000:])
    assert loose(folder)[LAST] == WHOLE


@pytest.mark.parametrize(
    "hole",
    [slice(50_000, None), slice(0, None), slice(32_768, 65_536), slice(98_304, None)],
    ids=["second half", "all", "middle", "last block"],
)
def test_a_preallocated_frame_is_kept_although_its_metainfo_confirms_its_size(tmp_path, hole):
    partial = bytearray(WHOLE)
    partial[hole] = bytes(len(partial[hole]))
    folder = make_channel(tmp_path, DONE | {LAST: partial})
    describe(folder, ALL)
    assert run(tmp_path, *NIGHTLY, later=STALL).returncode == BUSY
    assert loose(folder)[LAST] == partial


def test_a_preallocated_frame_that_is_filled_later_is_packed_whole_with_no_help(tmp_path):
    folder = make_channel(tmp_path, DONE | {LAST: WHOLE[:50_000] + bytes(50_000)})
    describe(folder, ALL)
    run(tmp_path, *NIGHTLY, later=STALL)
    make_channel(tmp_path, {LAST: WHOLE})
    succeed(tmp_path, *NIGHTLY, later=STALL)
    assert_finished(folder, ALL)


def test_a_cut_frame_whose_metainfo_has_not_arrived_is_kept(tmp_path):
    folder = make_channel(tmp_path, DONE | {LAST: WHOLE[:51_200]})
    describe(folder, DONE)
    write_table(folder, [LAST], info_filename="data/LIDAR_INFO/00002.json")
    assert run(tmp_path, *NIGHTLY, later=STALL).returncode == BUSY
    with open(folder / LAST, "ab") as file:
        file.write(WHOLE[51_200:])
    describe(folder, ALL)
    succeed(tmp_path, *NIGHTLY, later=STALL)
    assert_finished(folder, ALL)


def test_verify_fails_on_a_packed_frame_that_is_shorter_than_its_metainfo_says(tmp_path):
    folder = only_packed(tmp_path, DONE | {LAST: WHOLE[:51_200]})
    describe(folder, ALL)
    done = run(tmp_path, "verify")
    assert done.returncode == 1 and LAST in done.stderr
    assert verify_pack(folder) == [LAST]


@by_default_or_on_the_users_word
@pytest.mark.parametrize("size", [51_200, 51_203], ids=["between points", "inside a point"])
def test_a_frame_shorter_than_its_metainfo_is_neither_packed_nor_deleted(tmp_path, command, later, size):
    folder = make_channel(tmp_path, DONE | {LAST: WHOLE[:size]})
    describe(folder, ALL)
    done = run(tmp_path, *command, later=later)
    assert done.returncode in (1, BUSY) and LAST in done.stderr
    assert not is_packed(folder, LAST) and loose(folder)[LAST] == WHOLE[:size]


def test_frames_that_their_metainfo_proves_whole_are_deleted_after_ten_seconds(tmp_path):
    folder = make_channel(tmp_path, ALL)
    describe(folder, ALL)
    assert run(tmp_path, *NIGHTLY).returncode == BUSY and loose(folder) == ALL
    succeed(tmp_path, *NIGHTLY, later=STALL)
    assert_finished(folder, ALL)


@pytest.mark.parametrize("way_out", [(NIGHTLY, DAY + HOUR), ((*NIGHTLY, "--min-age", "10"), STALL)])
def test_other_frames_are_packed_and_stay_for_a_day_or_until_the_user_says(tmp_path, way_out):
    folder = make_channel(tmp_path, ALL)
    for command in NIGHTLY, ("delete", "--wait", "0"):
        done = run(tmp_path, *command, later=DAY - HOUR)
        assert done.returncode == BUSY and "--min-age" in done.stderr
        assert loose(folder) == packed(folder) == ALL
    command, later = way_out
    succeed(tmp_path, *command, later=later)
    assert_finished(folder, ALL)


def test_the_library_keeps_such_frames_for_a_day_too(tmp_path):
    folder = make_channel(tmp_path, ALL)
    succeed(tmp_path, "pack")

    def delete():
        try:
            delete_loose_frames(folder)
        except BusyError:
            return BUSY
        return 0

    for later, exit_code, left in (DAY - HOUR, BUSY, ALL), (DAY + HOUR, 0, {}):
        with Child(delete, later=later) as child:
            assert (child.finish().returncode, loose(folder)) == (exit_code, left)


def test_a_hidden_file_is_not_a_frame(tmp_path):
    folder = make_channel(tmp_path, DONE | {(hidden := f".tmp-x7Qa-{LAST}"): WHOLE[:2000]})
    succeed(tmp_path, *PACK_AND_DELETE)
    assert packed(folder) == DONE and os.listdir(folder) == [hidden]
    succeed(tmp_path, "verify")


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def set_modes(folder, mode):
    for path in folder.iterdir():
        path.chmod(mode)


@pytest.mark.parametrize("command", [DELETE, PACK_AND_DELETE], ids=["delete", "pack"])
@pytest.mark.parametrize(("first", "final"), [(0o600, 0o644), (0o644, 0o640)], ids=["opened", "closed"])
def test_the_pack_gets_the_mode_that_the_frames_have_when_they_go(tmp_path, command, first, final):
    folder = make_channel(tmp_path, ALL)
    set_modes(folder, 0o644)
    (folder / LAST).chmod(first)
    succeed(tmp_path, "pack")
    set_modes(folder, final)
    succeed(tmp_path, *command)
    assert mode_of(pack_of(folder)) == final


@pytest.mark.parametrize(("old", "new"), [(0o600, 0o644), (0o644, 0o600)], ids=["pack", "new frame"])
def test_appending_exposes_nothing_that_was_private(tmp_path, old, new):
    pack_of(only_packed(tmp_path, DONE)).chmod(old)
    folder = make_channel(tmp_path, {LAST: WHOLE})
    set_modes(folder, new)
    run(tmp_path, *PACK_AND_DELETE)
    assert mode_of(pack_of(folder)) == 0o600 or (old == 0o644 and not is_packed(folder, LAST))
    assert LAST in loose(folder)  # or its readers would be locked out
    set_modes(folder, old)
    succeed(tmp_path, *PACK_AND_DELETE)


@pytest.mark.parametrize("stays_empty", [True, False], ids=["stays empty", "is filled"])
def test_an_empty_first_frame_does_not_fix_the_width(tmp_path, stays_empty):
    folder = make_channel(tmp_path, {name_of(0): b""})
    run(tmp_path, "pack", "--wait", "0")
    frames = frames_numbered(0, 1, 2, columns=7) | ({name_of(0): b""} if stays_empty else {})
    make_channel(tmp_path, frames)
    succeed(tmp_path, *PACK_AND_DELETE)
    assert_finished(folder, frames)
    assert read_points(folder / name_of(1)).shape == (32, 7)
    with PackReader(pack_of(folder)) as pack:
        assert len(pack.fields) == 7


FITS_BOTH_WIDTHS = {name_of(number): frame(number, 100, 7) for number in range(2)}


def test_a_first_frame_that_fits_both_widths_does_not_fix_the_width(tmp_path):
    folder = make_channel(tmp_path, FITS_BOTH_WIDTHS)
    succeed(tmp_path, "pack")
    make_channel(tmp_path, later := frames_numbered(2, columns=7))
    succeed(tmp_path, *PACK_AND_DELETE)
    assert_finished(folder, FITS_BOTH_WIDTHS | later)
    assert read_points(folder / name_of(0)).shape == (100, 7)


@pytest.mark.parametrize("first", [("pack",), PACK_AND_DELETE], ids=["still loose", "deleted"])
def test_metainfo_that_arrives_after_packing_corrects_the_width(tmp_path, first):
    folder = make_channel(tmp_path, FITS_BOTH_WIDTHS)
    succeed(tmp_path, *first)
    describe(folder, FITS_BOTH_WIDTHS, columns=7)
    done = run(tmp_path, "verify")
    assert done.returncode == 1 and "`t4tool unpack` and then `t4tool pack`" in done.stderr
    succeed(tmp_path, "unpack")
    assert run(tmp_path, *DELETE).returncode == 1 and loose(folder) == FITS_BOTH_WIDTHS
    for command in (*PACK_AND_DELETE, "--dry-run"), ("pack",), DELETE, ("verify",):
        succeed(tmp_path, *command)
    assert read_points(folder / name_of(0)).shape == (100, 7)
