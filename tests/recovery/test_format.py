"""The bytes of records and parity: as the format page says, as they were released, and when forged."""

import random
import shutil
import struct

import pytest
import zstandard

from t4tool import native
from tests.channels import DATA, DENSE, assert_fails, assert_succeeds, frames_in, loose, name_of, smooth_frame
from tests.faults import run_here
from tests.recovery import oracle
from tests.recovery.fuzz import fuzz
from tests.recovery.packs import flipped, overwritten, packed, packed_in, some_frames

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def test_the_hash_is_the_xxh64_that_zstd_uses():
    for size in *range(70), 1000:
        data = random.Random(size).randbytes(size)
        assert native.xxh64(data) == oracle.xxh64(data)
        assert oracle.low(data) == zstandard.ZstdCompressor(write_checksum=True).compress(data)[-4:]


@pytest.mark.parametrize(
    ("points", "options"),
    [
        (0, ()),
        (30, ("--parity", 0)),
        (9000, ("--parity", 0.15)),
        (9000, ("--parity", 7.5)),
        (9000, ("--parity", 100)),
        (30, DENSE),
    ],
)
def test_the_format_page_gives_every_byte(tmp_path, points, options):
    pack = packed(tmp_path, {**some_frames(2, points), "\xe9 \udcff.pcd.bin": smooth_frame(1)}, *options)
    assert oracle.rebuilt(pack.original) == pack.original


def test_parity_that_is_worked_out_in_several_bands_is_the_same_and_mends(tmp_path, monkeypatch):
    whole = packed(tmp_path / "whole", some_frames(3, 9000), "--parity", 50)
    for limit in "_MENDED_GROUPS", "_WRITTEN_GROUPS", "_BLOCKS_AT_ONCE":
        monkeypatch.setattr(f"t4tool.pack.recovery.parity.{limit}", 7)
    banded = packed(tmp_path / "banded", whole.frames, "--parity", 50)
    assert banded.original == whole.original
    for start in 1000, banded.blobs_end - 60_000:
        banded.assert_restores(overwritten(banded.original, (start, 150_000)))


@pytest.mark.parametrize("golden", sorted(DATA.glob("golden/recovery-1/*pack")), ids=lambda path: path.name)
def test_the_golden_packs_verify_and_mend_themselves(tmp_path, golden):
    (tmp_path / "data").mkdir()
    shutil.copyfile(golden, tmp_path / f"data/LIDAR{golden.suffix}")
    pack = packed_in(tmp_path, tmp_path / "data/LIDAR", frames_in(golden))
    assert (
        pack.frames.items()
        <= (loose(DATA / "golden/v1/LIDAR") | loose(DATA / "golden/dense-1/LIDAR")).items()
    )
    assert_succeeds(run_here(tmp_path, "verify"))
    pack.assert_restores(flipped(pack.original, -30))
    pack.assert_restores(pack.original[: pack.index_offset])
    if b"\x89T4P" in pack.original:
        pack.assert_restores(overwritten(pack.original, (100, 513)))


def forged_entry(**fields):
    entry = {"name": name_of(0), "offset": 8, "size": 100, "n_points": 10, "dtypes": ["f4s"] * 5} | fields
    entry["offset"] += len(oracle.frame_record(entry, 0))
    return oracle.frame_record(entry, 0)


FORGERIES = {
    "a huge blob": forged_entry(size=(1 << 32) - 1),
    "a large blob": forged_entry(size=1 << 30),
    "too many points": forged_entry(n_points=(1 << 32) - 1),
    "a name that leads out": forged_entry(name="../00000.pcd.bin"),
    "a huge record": b"\x89T4F\xff\xff\xff\xff" * 2000,
    "a huge pack": oracle.framed(b"P", struct.pack("<QQIHI", 0, 1 << 60, 1 << 31, 100, 0) + bytes(600)),
    "a huge frame": (ZSTD_MAGIC + b"\xe0" + struct.pack("<Q", 1 << 60)) * 2000,
    "many large frames": (ZSTD_MAGIC + b"\xa0" + struct.pack("<I", 1 << 29)) * 100_000,
    "many dense blobs": struct.pack("<6I", 1 << 23, 64, 0, 0, 0, 1) * 40_000,
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_forged_sizes_are_refused_without_reading_or_writing_much(tmp_path, forgery):
    (tmp_path / "data").mkdir()
    content = b"T4DENS\x00\x01" + FORGERIES[forgery] + bytes(200)
    (pack := tmp_path / "data/LIDAR.dpack").write_bytes(content)
    moved = []

    def hook(step, proceed):
        result = proceed()
        if step.call in ("preadv", "write"):
            moved.append(result)
        return result

    assert_fails(run_here(tmp_path, "repair", hook=hook), 1, pack)
    assert pack.read_bytes() == content and sum(moved) < 30 * len(content) + (100 << 20)


def test_seeded_damage_and_forgeries(tmp_path):
    fuzz(tmp_path, 0, lambda count: count < 70)
