"""One frame between its rows and its blob."""

import hashlib
import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from t4tool import PackReader, native, write_pack
from t4tool.errors import DamagedPackError, DataError
from t4tool.pack import planar, zstd
from t4tool.pack.layout import MAX_COLUMNS, MAX_FRAME_BYTES, PackLayout
from t4tool.scratch import scratch
from tests.synthetic import simulate_scan

USUAL = PackLayout.from_num_pts_feats(5).dtypes
AWKWARD_BITS = [0, 0x80000000, 0x7FC00001, 0xFF800001, 0x7F800000, 1, 0x3F800000, 0x437F0000, 0xBF800000]


def scan(index=0, points=5000):
    return simulate_scan(index, points=points).tobytes()


def decoded(blob):
    out = bytearray(blob.n_points * len(blob.dtypes) * 4)
    planar.decode_into(blob, out)
    return out


@given(st.integers(4, MAX_COLUMNS), st.sampled_from([None, 1]), st.sampled_from([1, 300]), st.data())
def test_any_bits_at_any_width_come_back(width, level, n_copies, data):
    word = st.sampled_from(AWKWARD_BITS) | st.integers(0, 2**32 - 1)
    points = data.draw(st.lists(st.lists(word, min_size=width, max_size=width), max_size=6))
    rows = np.array(points * n_copies, "<u4").tobytes()
    blob = planar.encode(rows, PackLayout.from_num_pts_feats(width).dtypes, level)
    assert decoded(blob) == rows
    assert zstd.has_checksum(blob.data[:5])
    assert zstandard.decompress(blob.data) == planar.to_planes(rows, blob.dtypes)


def test_only_the_columns_that_need_it_change_their_dtype():
    points = simulate_scan(points=5000, columns=7)
    usual = PackLayout.from_num_pts_feats(7).dtypes
    assert planar.encode(points.tobytes(), usual).dtypes == usual
    points[-1, 3:5] = 0.5, 200
    assert planar.encode(points.tobytes(), usual).dtypes == ("f4s", "f4s", "f4s", "f4s", "u1", "u1", "f4s")
    with pytest.raises(DataError, match="column 3 has a value that u1 cannot hold"):
        planar.to_planes(points.tobytes(), usual)


def test_layouts():
    assert PackLayout.from_num_pts_feats(6) == (
        ("f4s",) * 6,
        ("x", "y", "z", "intensity", "feature4", "feature5"),
    )
    assert PackLayout.from_num_pts_feats(5).to_lossless().dtypes == ("f4s",) * 5
    for width in 3, MAX_COLUMNS + 1:
        with pytest.raises(DataError, match="not from 4 to 64"):
            PackLayout.from_num_pts_feats(width)


@pytest.mark.parametrize(
    ("rows", "dtypes", "cause"),
    [(bytes(21), USUAL, "not whole points"), (b"", (), "1 to 64 columns"), (bytes(4), ("f8",), "dtype 'f8'")],
)
def test_rows_that_fit_no_shape_are_refused(rows, dtypes, cause):
    with pytest.raises(DataError, match=cause):
        planar.encode(rows, dtypes)


@pytest.mark.parametrize("step", ["split", "compress"])
def test_a_blob_that_does_not_give_the_rows_back_is_never_returned(monkeypatch, step):
    real = getattr(native.Shape, step)

    def faulty(shape, *buffers):
        result = real(shape, *buffers)
        buffers[-1][1000] ^= 1
        return result

    monkeypatch.setattr(native.Shape, step, faulty)
    with pytest.raises(DataError, match="does not decode to the same bytes"):
        planar.encode(scan(), USUAL)


def test_bytes_depend_on_neither_the_thread_nor_the_frames_before():
    frames = [scan(index, points) for index, points in enumerate([20_000, 100, 3000, 9000, 0, 20_000])]
    expected = [planar.encode(rows, USUAL) for rows in frames]
    order = random.Random(0).choices(range(len(frames)), k=60)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda i: planar.encode(frames[i], USUAL), order)) == [
            expected[i] for i in order
        ]


def test_a_large_blob_keeps_its_bytes_for_as_long_as_any_part_of_it_is_held():
    frames = [random.Random(seed).randbytes(1_200_000) for seed in range(12)]
    rests = [memoryview(planar.encode(rows, USUAL).data)[1:] for rows in frames]
    assert rests == [bytes(planar.encode(rows, USUAL).data)[1:] for rows in frames]


def test_the_encoder_writes_the_same_bytes_everywhere():
    """Change this digest only together with the encoder. The frame is made of integers, exactly."""
    noise = np.frombuffer(hashlib.shake_128(b"t4tool").digest(3 * 20_000), np.int8).reshape(-1, 3)
    xyz = np.cumsum(noise, axis=0) * 331 % 2**23 / 2**17 - 20
    rows = np.column_stack([xyz, noise[:, 0] & 7, np.arange(len(noise)) // 900]).astype("<f4").tobytes()
    assert hashlib.sha256(planar.encode(rows, USUAL).data).hexdigest()[:16] == "c9cf43f3cfa580d5"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_buffers_of_its_own():
    mine = scratch("test", 100)
    mine[:] = bytes(100)
    if (child := os.fork()) == 0:
        scratch("test", 100)[0] = 1
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert mine == bytes(100)


def test_a_usual_buffer_is_kept_and_a_huge_one_is_not():
    usual = scratch("test", 4_000_000).obj
    assert scratch("test", 100_000_000).obj is not scratch("test", 100_000_000).obj
    assert scratch("test", 3_900_000).obj is usual


def test_comparing_tells_other_rows_from_damage():
    rows = scan()
    blob = planar.encode(rows, USUAL)
    assert planar.decodes_to(blob, rows)
    assert not any(planar.decodes_to(blob, other) for other in (rows[:-20], rows + b"\0", scan(1), b""))
    with pytest.raises(DamagedPackError):
        planar.decodes_to(blob._replace(data=blob.data[:-1]), b"")


def test_a_flipped_bit_or_a_cut_is_an_error_or_harmless():
    rows = scan(points=1200)  # enough for the default encoder
    blob = planar.encode(rows, USUAL)
    for place in range(len(blob.data)):
        flipped = bytearray(blob.data)
        flipped[place] ^= 1 << place % 8
        try:
            assert planar.decodes_to(blob._replace(data=flipped), rows)
        except DamagedPackError:
            continue
    for size in range(0, len(blob.data), 7):
        with pytest.raises(DamagedPackError):
            planar.check(blob._replace(data=blob.data[:size]))


def declaring(content_bytes):
    """A zstd frame of one empty block, whose header promises more."""
    return b"\x28\xb5\x2f\xfd\x80\x68" + content_bytes.to_bytes(4, "little") + b"\x01\0\0"


PLANES = bytes(14 * 10)
SKIPPABLE = b"\x50\x2a\x4d\x18\0\0\0\0"


@pytest.mark.parametrize(
    ("data", "n_points", "cause"),
    [
        (b"", 0, "not a zstd frame"),
        (SKIPPABLE, 0, "not a zstd frame"),
        (zstandard.compress(PLANES) + b"\0", 10, "stray bytes"),
        (zstandard.compress(PLANES) + SKIPPABLE, 10, "stray bytes"),
        (zstandard.compress(PLANES) + zstandard.compress(b""), 10, "stray bytes"),
        (zstandard.compress(PLANES), 11, "holds 140 bytes where the index says 154"),
        (zstandard.ZstdCompressor(write_content_size=False).compress(PLANES), 10, "no plausible size"),
        (declaring(14 * 50_000_000), 50_000_000, "no plausible size"),
        (declaring(140), 10, "zstd: "),
    ],
)
def test_a_blob_is_exactly_one_frame_of_the_size_in_the_index(data, n_points, cause):
    with pytest.raises(DamagedPackError, match=cause):
        planar.check(planar.Blob(data, n_points, USUAL))


def test_a_frame_past_the_limit_is_refused():
    with pytest.raises(DataError, match="over the limit"):
        planar.check(planar.Blob(declaring(0), MAX_FRAME_BYTES // 20 + 1, USUAL))


def test_an_index_has_a_checksum_and_a_limit(tmp_path, monkeypatch):
    path = tmp_path / "x.pack"
    write_pack(path, [], PackLayout.from_num_pts_feats(5))
    content = path.read_bytes()
    stored = content[int.from_bytes(content[-24:-16], "little") : -24]
    assert zstd.has_checksum(stored) and not zstd.has_checksum(zstandard.compress(b"{}"))
    size = len(zstandard.decompress(stored))
    monkeypatch.setattr("t4tool.pack.file.MAX_INDEX_BYTES", size)
    assert len(PackReader(path)) == 0
    monkeypatch.setattr("t4tool.pack.file.MAX_INDEX_BYTES", size - 1)
    with pytest.raises(DamagedPackError, match=f"over the limit of {size - 1} bytes"):
        PackReader(path)


@pytest.mark.parametrize("points", [0, 100, 30_000])
def test_level_19_gives_the_blocks_of_plain_zstd(points):
    rows = scan(points=points)
    theirs = zstandard.ZstdCompressor(level=19).compress(planar.to_planes(rows, USUAL))
    ours = bytearray(planar.encode(rows, USUAL, 19).data)
    ours[4] &= ~4  # the flag for the checksum
    assert ours[:-4] == theirs


def test_recorded_scans_stay_close_to_level_19(shared, reference):
    folders = [path for path in (shared / "data/scans").iterdir() if path.is_dir()]
    assert folders
    for folder in folders:
        path = folder / "00000.pcd.bin"
        columns = 7 if "7col" in folder.name else 5
        dtypes = tuple(reference.LAYOUTS[columns].values())
        planes = reference.to_planes(np.fromfile(path, "<f4").reshape(-1, columns), dtypes)
        blob = planar.encode(path.read_bytes(), dtypes)
        assert zstandard.decompress(blob.data) == planes
        assert len(blob.data) <= 1.025 * len(zstandard.compress(planes, 19)), folder.name
