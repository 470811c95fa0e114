"""The packs of t4-devkit and t4tool 0.1: protecting them, and finding their frames without an index."""

import json

import numpy as np
import pytest

from tests import reference_v1
from tests.channels import (
    DATA,
    assert_fails,
    assert_succeeds,
    entries_of,
    frame,
    frames_in,
    index_of,
    loose,
    make_channel,
    name_of,
    records,
    replace_index,
    upstream_channel,
    write_table,
)
from tests.faults import run_here
from tests.recovery import oracle
from tests.recovery.packs import (
    appended_like_0_1,
    bad_sectors,
    flipped,
    overwritten,
    packed,
    packed_in,
    packed_like_0_1,
    packed_upstream,
    some_frames,
)


def without_index(pack):
    return overwritten(pack.original, (pack.index_offset, len(pack.original)), zeros=True)


def parity_of(pack):
    return records(run_here(pack.root, "info", "--json"))[0]["parity"]


def test_plain_repack_protects_a_pack_once_and_moves_no_blob(tmp_path):
    old = packed_upstream(tmp_path, some_frames(4, 1000)).with_table()
    assert parity_of(old) is None
    assert_succeeds(run_here(tmp_path, "repack"), "REPACKED", "1% of parity")
    new = old.reread()
    assert new.original[: old.blobs_end] == old.original[: old.blobs_end] and parity_of(new) == 1
    assert new.original == oracle.rebuilt(new.original)
    with reference_v1.Pack(new.pack) as reader:
        assert {name: reader.read(name).tobytes() for name in reader.entries} == old.frames
    assert_succeeds(run_here(tmp_path, "repack"), "SKIP")
    # zstd does not notice this, in a blob without a checksum.
    new.pack.write_bytes(flipped(new.original, 100))
    assert_fails(run_here(tmp_path, "verify"), 1, name_of(0))
    make_channel(tmp_path, {name_of(9): frame(9)})
    assert_fails(run_here(tmp_path, "pack"), 1, name_of(0), "t4tool repair")
    new.assert_restores(None)


def test_appends_keep_the_protection_current_and_leave_no_dead_parity(tmp_path):
    frames = some_frames(6, 300)
    for name in frames:
        piecewise = packed(tmp_path / "piecewise", {name: frames[name]})
    assert piecewise.original == packed(tmp_path / "at-once", frames).original


def test_a_pack_that_t4tool_0_1_has_appended_to_verifies_and_can_be_protected_again(tmp_path):
    frames = some_frames(4, 300)
    first = packed(tmp_path, {name_of(0): frames[name_of(0)][:400], name_of(2): frames[name_of(2)]})
    first.pack.write_bytes(
        appended_like_0_1(first.original, {name_of(i): frames[name_of(i)] for i in (0, 1, 3)})
    )
    appended = first.reread(frames)
    assert_succeeds(run_here(tmp_path, "verify"))
    assert parity_of(appended) is None
    assert_succeeds(run_here(tmp_path, "repack"), "REPACKED")
    again = appended.reread()
    assert again.entries == appended.entries and again.original == oracle.rebuilt(again.original)
    again.assert_restores(flipped(again.original, again.span(3)[0] + 50))


def test_an_index_that_another_program_has_written_is_not_undone(tmp_path):
    pack = packed(tmp_path, some_frames(3, 300))
    index = index_of(pack.pack)
    replace_index(pack.pack, {**index, "n_frames": 2, "frames": index["frames"][:2]})
    assert_succeeds(run_here(tmp_path, "verify"))
    rewritten = pack.reread()
    rewritten.assert_restores(flipped(rewritten.original, 0))


@pytest.mark.parametrize(
    "case", ["five-columns", "seven-columns", "six-columns", "float-fallback", "real-names"]
)
def test_an_upstream_pack_without_its_index_is_named_from_its_table(tmp_path, case):
    folder = upstream_channel(tmp_path, case)
    frames, pack = loose(folder), folder.with_name("LIDAR_CONCAT.pack")
    write_table(folder, frames)
    for name in frames:
        (folder / name).unlink()
    damaged = overwritten(pack.read_bytes(), (pack.stat().st_size - 100, 100))
    pack.write_bytes(damaged)
    assert_succeeds(run_here(tmp_path, "repair"), "REPAIRED", "inferred")
    assert frames_in(pack) == frames and pack.with_suffix(".pack.damaged").read_bytes() == damaged
    assert_succeeds(run_here(tmp_path, "verify"))


def test_frames_of_one_size_get_their_columns_from_their_content(tmp_path):
    """Each blob would also be 700 points of five floats, or 500 of seven."""
    pack = packed_upstream(tmp_path, {name_of(i): frame(i, 1000) for i in range(3)}).with_table()
    assert_succeeds(pack.repair(without_index(pack)))
    pack.assert_holds(pack.frames)


def test_an_invalid_row_may_have_no_frame(tmp_path):
    frames = {name: rows for name, rows in some_frames(5, 100).items() if name != name_of(2)}
    pack = packed_upstream(tmp_path, frames)
    rows = [{"filename": f"data/LIDAR/{name_of(i)}", "is_valid": i != 2} for i in range(5)]
    (tmp_path / "annotation").mkdir()
    (tmp_path / "annotation/sample_data.json").write_text(json.dumps(rows))
    assert_succeeds(pack.repair(without_index(pack)))
    pack.assert_holds(frames)


@pytest.mark.parametrize("metainfo", [False, True])
def test_with_frames_missing_only_the_metainfo_justifies_a_name(tmp_path, metainfo):
    sizes = 300, 310, 320, 330, 310, 350, 360
    pack = packed_upstream(tmp_path, {name_of(i): frame(i, n) for i, n in enumerate(sizes)})
    pack.with_table(metainfo=metainfo)
    damaged = overwritten(pack.original, (pack.span(2)[0], 100))[: pack.span(6)[0] + 50]
    assert_fails(pack.repair(damaged), 1, name_of(2), name_of(6))
    if metainfo:
        pack.assert_holds(name_of(i) for i in (0, 1, 3, 4, 5))
    else:
        assert pack.pack.read_bytes() == damaged


def test_frames_that_t4tool_0_1_appended_out_of_order_are_not_named_by_rank(tmp_path):
    frames = {name_of(i): frame(i, n) for i, n in enumerate((300, 310, 310, 330))}
    pack = packed_like_0_1(tmp_path / "scene", *({name_of(i): frames[name_of(i)]} for i in (0, 2, 1, 3)))
    done = pack.with_table(metainfo=True).repair(without_index(pack))
    assert_fails(done, 1, name_of(1), name_of(2), "unpack --out")
    pack.assert_holds([name_of(0), name_of(3)])

    assert run_here(pack.kept()[0], "unpack", "--out", tmp_path / "out").returncode == 1
    saved = {name_of(0): 0, "unnamed-00001.pcd.bin": 2, "unnamed-00002.pcd.bin": 1, name_of(3): 3}
    assert loose(tmp_path / "out/LIDAR") == {name: frames[name_of(i)] for name, i in saved.items()}

    make_channel(pack.root, {name_of(2): frames[name_of(2)]})
    assert_succeeds(pack.repair(without_index(pack)))
    pack.assert_holds(frames)


def test_without_a_table_the_pack_stays_and_its_frames_can_be_saved_by_number(tmp_path):
    pack = packed_upstream(tmp_path / "scene", some_frames(3, 100))
    assert_fails(pack.repair(without_index(pack)), 1, "3 frames", "unpack --out")
    assert pack.pack.read_bytes() == without_index(pack) and not pack.kept()
    assert_fails(run_here(pack.folder, "unpack", "--out", tmp_path / "out"), 1, "unnamed-00000.pcd.bin")
    assert list(loose(tmp_path / "out/LIDAR").values()) == list(pack.frames.values())


def test_the_golden_packs_of_t4tool_0_1_are_found_without_their_index(tmp_path):
    for version, name in ("v1", "LIDAR.pack"), ("dense-1", "LIDAR.dpack"):
        frames = frames_in(DATA / "golden" / version / name)
        folder = make_channel(tmp_path / version, {})
        folder.with_name(name).write_bytes((DATA / "golden" / version / name).read_bytes())
        pack = packed_in(tmp_path / version, folder, frames)
        pack.pack.write_bytes(without_index(pack))
        assert run_here(folder, "unpack", "--out", tmp_path / version / "out").returncode == 1
        assert sorted(loose(tmp_path / version / "out/LIDAR").values()) == sorted(frames.values())


def test_small_damage_around_the_blobs_of_an_old_pack_is_undone(tmp_path):
    pack = packed_like_0_1(tmp_path, some_frames(3, 100))
    for offset in 2, pack.index_offset + 40, -20, -3:
        pack.assert_restores(flipped(pack.original, offset, 3))
    pack.assert_restores(pack.original + b"\0")
    pack.assert_restores(pack.original[:-10])


def test_an_upstream_pack_is_mended_from_a_copy_and_from_loose_frames(tmp_path):
    pack = packed_upstream(tmp_path / "scene", some_frames(4, 1000))
    (copy := tmp_path / "copy").write_bytes(overwritten(pack.original, pack.span(0)))
    pack.assert_restores(pack.original[: pack.span(2)[0] + 9], "--from", copy)
    make_channel(pack.root, {name_of(1): pack.frames[name_of(1)]})
    pack.assert_restores(overwritten(pack.original, pack.span(1)))


def test_a_bad_sector_in_a_blob_without_a_checksum_is_not_read_as_zeros(tmp_path):
    points = np.random.default_rng(0).integers(
        0, 1 << 30, (3, 3000, 5), "<u4"
    )  # which zstd stores as they are
    pack = packed_upstream(tmp_path, {name_of(i): rows.tobytes() for i, rows in enumerate(points)})
    assert_fails(pack.repair(hook=bad_sectors(pack.pack.stat(), pack.span(1)[0] + 20_000)), 1, name_of(1))
    pack.assert_holds([name_of(0), name_of(2)])


def test_numbers_that_the_table_contradicts_do_not_become_names(tmp_path):
    pack = packed_upstream(tmp_path, some_frames(4, 100))
    real = {name_of(i + 1): rows for i, rows in enumerate(pack.frames.values())}
    pack._replace(frames=real).with_table(metainfo=True)
    assert_fails(pack.repair(overwritten(pack.original, pack.span(0))), 1, name_of(1))
    assert frames_in(pack.pack) == {name: real[name] for name in map(name_of, (2, 3, 4))}
    assert entries_of(pack.pack)[name_of(2)]["offset"] == pack.span(1)[0]
