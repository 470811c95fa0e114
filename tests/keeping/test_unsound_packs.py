"""Nothing is deleted, or certified, on the word of a pack that is not sound."""

import shutil

import pytest

from t4tool import DataError, delete_loose_frames, verify_pack
from tests.channels import (
    DENSE,
    damage,
    dense_of,
    entries_of,
    loose,
    make_channel,
    name_of,
    pack_of,
    packed,
    smooth_frame,
)
from tests.faults import run
from tests.keeping.scenes import (
    DELETE,
    PACK_AND_DELETE,
    describe,
    frames_numbered,
    only_packed,
    run_python,
    succeed,
    write_old_pack,
)

FRAMES, BAD = frames_numbered(0, 1, 2, 3), name_of(2)


@pytest.mark.parametrize("command", [PACK_AND_DELETE, DELETE], ids=["pack", "delete"])
def test_frames_rescued_from_a_damaged_pack_are_not_deleted_again(tmp_path, command):
    folder = only_packed(tmp_path, FRAMES)
    damage(pack_of(folder), BAD)
    run(tmp_path, "unpack")
    rescued = loose(folder)
    assert FRAMES.keys() - rescued.keys() <= {BAD}
    done = run(tmp_path, *command)
    assert done.returncode == 1 and BAD in done.stderr
    with pytest.raises(DataError):
        delete_loose_frames(folder, min_age=0)
    assert loose(folder) == rescued


def test_new_frames_are_not_deleted_beside_a_damaged_pack(tmp_path):
    damage(pack_of(only_packed(tmp_path, FRAMES)), BAD)
    folder = make_channel(tmp_path, arrived := frames_numbered(4))
    assert run(tmp_path, *PACK_AND_DELETE).returncode == 1
    assert loose(folder) == arrived


@pytest.mark.parametrize(
    "commands",
    [
        [("repack", "--codec", "v1"), DELETE],
        [("repack", *DENSE), DELETE],
        [("pack", "--overwrite"), DELETE],
        [(*PACK_AND_DELETE, *DENSE), ("repack", "--codec", "v1")],
        [],
    ],
    ids=["repack", "repack to dense", "overwrite", "pack to dense", "still loose"],
)
def test_a_file_out_of_a_pack_without_checksums_does_not_vouch_for_it(tmp_path, commands):
    folder = tmp_path / "data/LIDAR"
    write_old_pack(pack := pack_of(folder), FRAMES.values())
    content = bytearray(pack.read_bytes())
    content[entries_of(pack)[BAD]["offset"] + 40] ^= 1
    pack.write_bytes(content)
    assert packed(folder)[BAD] != FRAMES[BAD]
    for command in ("unpack",), *commands:
        succeed(tmp_path, *command)
    assert "vouch" in succeed(tmp_path, "verify").stdout


@pytest.mark.parametrize("points", [20, 2000], ids=["smaller", "larger"])
def test_verify_fails_on_the_pack_of_another_scene(tmp_path, points):
    folder = tmp_path / "scene/data/LIDAR"
    describe(folder, FRAMES)
    other = only_packed(tmp_path / "other", {name: smooth_frame(0, points) for name in FRAMES})
    shutil.copy(pack_of(other), pack_of(folder))
    assert run(tmp_path / "scene", "verify").returncode == 1
    assert verify_pack(folder) == sorted(FRAMES)


MISCOMPILED = """
import sys
from t4tool import native
from t4tool.cli.main import main

encode, decode = native.dense_encode, native.dense_decode

def wrong_encode(*args):
    size = encode(*args)
    blob = next(arg for arg in reversed(args) if isinstance(arg, memoryview))
    blob[:size] = bytes(blob[:size])[::-1]
    return size

native.dense_encode = wrong_encode
native.dense_decode = lambda blob, *args: decode(bytes(blob)[::-1], *args)
sys.exit(main())
"""


def test_a_build_whose_dense_codec_agrees_only_with_itself_writes_no_dense_frame(tmp_path):
    folder = make_channel(tmp_path, frames := {name_of(number): smooth_frame(number) for number in range(2)})
    done = run_python(MISCOMPILED, *PACK_AND_DELETE, *DENSE, tmp_path)
    assert done.returncode in (1, 3) and "Traceback" not in done.stderr, done.stderr
    assert loose(folder) == frames and not dense_of(folder).exists()
