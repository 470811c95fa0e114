"""What is stored stays readable, and what is damaged is never misread."""

import json
import mmap
import re
import shutil
import struct
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import t4tool
from tests.channels import (
    DATA,
    MAGIC,
    frame,
    index_of,
    loose,
    make_channel,
    name_of,
    pack_of,
    packed,
    replace_index,
)


def read_all(pack):
    with t4tool.PackReader(pack) as reader:
        return {name: reader.read_frame_by_name(name).tobytes() for name in reader.names}


def peak_address_space():
    return 1024 * int(re.search(r"VmPeak:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def growth_of_peak(function, *args):
    before = peak_address_space()
    function(*args)
    return peak_address_space() - before


def memory_taken_by(function, *args):
    """Call `function` in a new process. Address space also counts mappings, and what C libraries allocate."""
    with ProcessPoolExecutor(1, get_context("fork")) as child:
        return child.submit(growth_of_peak, function, *args).result()


def test_the_measure_of_memory_sees_a_mapping_that_is_never_touched():
    assert memory_taken_by(mmap.mmap, -1, 64 << 20) > 60 << 20


@pytest.fixture
def pack(tmp_path):
    folder = make_channel(tmp_path, {name_of(0): frame(0, 6), name_of(1): b"", name_of(2): frame(2, 1) * 40})
    t4tool.pack_directory(folder)
    return pack_of(folder)


@pytest.mark.parametrize("stored", sorted(DATA.glob("packs/*/*.pack")), ids=lambda path: path.parent.name)
def test_every_pack_of_t4_devkit_opens(stored):
    assert list(read_all(stored).values()) == list(loose(stored.with_suffix("")).values())


def test_the_golden_pack_of_version_1_opens():
    folder = DATA / "golden/v1/LIDAR"
    assert len(loose(folder)) == 5
    assert read_all(pack_of(folder)) == loose(folder)


def test_the_worked_example():
    points = np.array([[1, 2, -0.5, 7, -1], [1.5, 2, 0.25, 200, 3]], np.float32)
    content = bytes.fromhex("0000000080c03f3f 0000000000004040 000000000080bf3e 07c8 ff03")
    dtypes = t4tool.PackLayout.from_num_pts_feats(5).dtypes
    assert t4tool.encode_frame(points, dtypes) == content
    assert t4tool.decode_frame(content, dtypes, 2).tobytes() == points.tobytes()


SPECIAL = [
    0,
    0x80000000,
    0x7FC00001,
    0xFF800001,
    0x7F800000,
    1,
    0x3F000000,
    0x437F0000,
    0x43800000,
    0xBF800000,
]
words = st.one_of(st.sampled_from(SPECIAL), st.integers(0, 2**32 - 1))


@settings(max_examples=60)
@given(width=st.integers(4, 64), level=st.sampled_from([None, None, 1]), data=st.data())
def test_any_bytes_at_any_width_come_back(tmp_path_factory, width, level, data):
    frames = {}
    for number in range(data.draw(st.integers(1, 3))):
        pattern = np.array(data.draw(st.lists(words, min_size=1, max_size=40)), "<u4")
        frames[name_of(number)] = np.resize(pattern, width * data.draw(st.integers(0, 200))).tobytes()
    folder = make_channel(tmp_path_factory.mktemp("any"), frames)
    t4tool.pack_directory(folder, width, level)
    assert t4tool.delete_loose_frames(folder, min_age=0) == len(frames)
    assert read_all(pack_of(folder)) == packed(folder) == frames


def read_with_each_bit_flipped_and_at_each_length(pack):
    whole, frames, n_errors = pack.read_bytes(), read_all(pack), 0
    # A reader does not look at the recovery records and the parity, which end where the index starts.
    blobs = [range(entry["offset"], entry["offset"] + entry["size"]) for entry in index_of(pack)["frames"]]
    read = chain(range(8), *blobs, range(int.from_bytes(whole[-24:-16], "little"), len(whole)))
    flipped = [whole[:i] + bytes([whole[i] ^ 1 << bit]) + whole[i + 1 :] for i in read for bit in range(8)]
    with open(pack, "r+b", buffering=0) as file:
        for content in flipped + [whole[:size] for size in reversed(range(len(whole)))]:
            file.seek(0)
            file.write(content)
            file.truncate()
            try:
                assert read_all(pack) == frames
                assert len(content) == len(whole)
            except t4tool.DamagedPackError as error:
                assert str(error).startswith(str(pack))
                n_errors += 1
    assert n_errors > len(flipped)


def test_a_flipped_bit_or_a_cut_gives_an_error_or_the_right_frames(pack):
    assert memory_taken_by(read_with_each_bit_flipped_and_at_each_length, pack) < 32 << 20


def expect_damage(pack, cause):
    with pytest.raises(t4tool.DamagedPackError) as caught:
        read_all(pack)
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "../up.pcd.bin"}, "no plain frame name"),
        ({"name": "nul\0.pcd.bin"}, "no plain frame name"),
        ({"name": "\ud800.pcd.bin"}, "no plain frame name"),
        ({"name": "script.sh"}, "no plain frame name"),
        ({"name": name_of(1)}, "twice"),
        ({"offset": 0}, "outside"),
        ({"offset": 200}, "on top of each other"),
        ({"offset": 2**70}, "outside"),
        ({"size": -1}, "no valid offset"),
        ({"n_points": 2**26}, "over the limit"),
        ({"n_points": 7}, "cannot decode"),
        ({"n_points": 50_000_000}, "cannot decode"),
        ({"dtypes": ["f4s"] * 5}, "cannot decode"),
        ({"dtypes": ["f4s"] * 4}, "differ in width"),
        ({"dtypes": ["u1"] * 65}, "1 to 64"),
        ({"dtypes": ["f8"] * 5}, "unknown dtype"),
    ],
    ids=ascii,
)
def test_a_bad_entry_is_refused_before_memory_is_spent_on_it(pack, change, cause):
    index = index_of(pack)
    index["frames"][0].update(change)
    replace_index(pack, index)
    assert memory_taken_by(expect_damage, pack, cause) < 8 << 20


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


@settings(max_examples=200)
@given(data=st.data(), value=json_values)
def test_any_value_anywhere_in_the_index_gives_an_error_or_the_right_frames(pack, data, value):
    whole, index, frames = pack.read_bytes(), index_of(pack), read_all(pack)
    parent = data.draw(st.sampled_from([index, *index["frames"]]))
    parent[data.draw(st.sampled_from(sorted(parent)))] = value
    replace_index(pack, index)
    with suppress(t4tool.DamagedPackError, t4tool.NewerPackError):
        assert read_all(pack) == frames
    pack.write_bytes(whole)


def test_an_index_past_the_limits_is_refused(pack):
    compressor = zstandard.ZstdCompressor(1).compressobj(257 << 20)
    huge = b"".join(compressor.compress(b" " * (1 << 20)) for _ in range(257)) + compressor.flush()
    for stored in huge, zstandard.compress(b"[" * 1_000_000):
        replace_index(pack, stored)
        with pytest.raises(t4tool.DamagedPackError):
            t4tool.PackReader(pack)


def test_a_newer_version_is_not_called_damage(pack):
    replace_index(pack, {**index_of(pack), "version": 2})
    with pytest.raises(t4tool.NewerPackError, match="upgrade t4tool"):
        t4tool.PackReader(pack)


def test_extra_keys_and_blobs_in_any_order_are_accepted(tmp_path):
    first, second = (zstandard.compress(bytes([value] * 4)) for value in (1, 2))
    entry = {"n_points": 1, "dtypes": ["u1"] * 4, "size": len(first), "extra": {}}
    frames = [
        {**entry, "name": "a.pcd.bin", "offset": 8 + len(first)},
        {**entry, "name": "b.pcd.bin", "offset": 8},
    ]
    index = {
        "format": "t4pack",
        "version": 1,
        "n_frames": 2,
        "fields": list("xyzi"),
        "frames": frames,
        "by": 0,
    }
    stored = zstandard.compress(json.dumps(index).encode())
    trailer = struct.pack("<QQ", 8 + 2 * len(first), len(stored)) + MAGIC
    (tmp_path / "x.pack").write_bytes(MAGIC + second + first + stored + trailer)
    assert read_all(tmp_path / "x.pack") == {
        "a.pcd.bin": struct.pack("<4f", 1, 1, 1, 1),
        "b.pcd.bin": struct.pack("<4f", 2, 2, 2, 2),
    }


stems = st.text("01.-aé", min_size=1, max_size=4).filter(lambda stem: stem[0] != ".")


@settings(max_examples=25)
@given(names=st.lists(stems.map("{}.pcd.bin".format), min_size=2, max_size=9, unique=True), data=st.data())
def test_a_path_leads_to_its_own_frame_whatever_the_names_and_their_order(tmp_path_factory, names, data):
    absent = names.pop()
    frames = {name: frame(number, 300 * number) for number, name in enumerate(names)}
    frames[names[-1]] = np.full((3, 5), 0.5, "<f4").tobytes()  # with other dtypes
    folder = make_channel(tmp_path_factory.mktemp("names"), frames)
    t4tool.pack_directory(folder, 5)
    shutil.rmtree(folder)
    index = index_of(pack_of(folder))
    replace_index(pack_of(folder), {**index, "frames": data.draw(st.permutations(index["frames"]))})
    assert {name: t4tool.read_points(folder / name).tobytes() for name in names} == frames
    for name in absent, names[0] + ".pcd.bin":
        with pytest.raises(FileNotFoundError):
            t4tool.read_points(folder / name)
