"""The C core through `t4tool.native`: SIMD against portable, and the encoder against zstd's decoder."""

import ctypes
import mmap

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from t4tool import native
from t4tool.native import Shape
from tests.synthetic import simulate_scan

KERNELS = sorted(set(native.KERNELS))
USUAL = ("f4s", "f4s", "f4s", "u1", "i1")
LAYOUTS = [("u1",), ("f4s", "i1", "f4s"), ("f4s",) * 4, USUAL, (*USUAL, "u1", "f4s"), ("i1", "f4s") * 32]
LAYOUTS += [USUAL[::-1]]
BLOCK_BYTES = 128 << 10
WINDOW_BYTES = 8 << 20


def guarded(size):
    """A buffer that ends at a page that cannot be touched, so that a kernel's overrun is a crash."""
    room = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = mmap.mmap(-1, room + mmap.PAGESIZE)
    end = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + room
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(end), mmap.PAGESIZE, 0) == 0
    return memoryview(pages)[room - size : room]


def rows_of(planes, dtypes):
    """The format's definition, in NumPy."""
    n_planes = sum(native.PLANES_OF_DTYPE[dtype] for dtype in dtypes)
    planes = iter(np.frombuffer(planes, np.uint8).reshape(n_planes, len(planes) // n_planes))
    columns = [
        np.stack([next(planes) for _ in range(4)], axis=1)
        if dtype == "f4s"
        else next(planes).view(dtype).astype("<f4")[:, None].view(np.uint8)
        for dtype in dtypes
    ]
    return np.hstack(columns).tobytes()


def compress(content, kernel=native.BEST, n_planes=1, litter=0):
    shape = Shape(len(content) // n_planes, ("u1",) * n_planes, kernel)
    planes, out = guarded(len(content) + native.PADDING_BYTES), guarded(shape.compress_bound)
    planes[:] = bytes(content) + bytes([litter]) * native.PADDING_BYTES
    return bytes(out[: shape.compress(planes, bytearray([litter]) * native.WORKSPACE_BYTES, out)])


def checked(content, n_planes=1):
    """Return the frame for `content`, which has to be the same from every kernel and has to decode."""
    frame = compress(content, native.BEST, n_planes)
    for kernel in set(KERNELS) - {native.BEST}:
        assert compress(content, kernel, n_planes, litter=0xA5) == frame
    assert zstandard.ZstdDecompressor().decompress(frame, allow_extra_data=False) == bytes(content)
    return frame


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dtypes", LAYOUTS, ids=len)
def test_kernels_follow_the_format_at_every_length_around_the_vector_size(kernel, dtypes):
    for n_points in range(131):
        shape = Shape(n_points, dtypes, kernel)
        expected = np.random.default_rng(n_points).bytes(shape.planes_bytes)
        planes, rows = guarded(shape.planes_bytes), guarded(shape.rows_bytes)
        planes[:] = expected
        shape.join(planes, rows)
        assert rows == rows_of(expected, dtypes)
        assert shape.joins_to(planes, rows)
        planes[:] = bytes(len(planes))
        assert shape.split(rows, planes)
        assert planes == expected


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_difference_in_any_byte_is_seen(kernel):
    shape = Shape(451, USUAL, kernel)  # more than one tile, and a rest
    planes = np.random.default_rng(0).bytes(shape.planes_bytes)
    rows = bytearray(rows_of(planes, USUAL))
    for place in range(len(rows)):
        rows[place] ^= 1
        assert not shape.joins_to(planes, rows)
        rows[place] ^= 1


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("value", "from_u1", "from_i1"),
    [
        *((value, "u1", "i1") for value in (0, 127)),
        *((value, "u1", "u1") for value in (128, 255)),
        *((value, "i1", "i1") for value in (-1, -128)),
        *((value, "f4s", "f4s") for value in (256, -129, 0.5, -0.0, 1e-45, 2**31, -(2**31), np.inf, np.nan)),
    ],
)
def test_a_value_fits_only_where_its_bits_come_back(kernel, value, from_u1, from_i1):
    for column, fitted in (3, from_u1), (4, from_i1):
        shape = Shape(70, USUAL, kernel)
        for point in range(shape.n_points):
            rows = np.zeros((shape.n_points, 5), "<f4")
            rows[point, column] = value
            assert shape.split(rows.tobytes(), bytearray(shape.planes_bytes)) == (fitted == USUAL[column])
            assert shape.fitted_to(rows.tobytes()).dtypes == (*USUAL[:column], fitted, *USUAL[column + 1 :])


def test_buffers_of_the_wrong_size_never_reach_the_core():
    shape = Shape(10, USUAL)
    rows, planes = bytearray(shape.rows_bytes), bytearray(shape.planes_bytes)
    workspace, out = bytearray(native.WORKSPACE_BYTES), bytearray(shape.compress_bound)
    for call in (
        lambda: shape.split(rows[1:], planes),
        lambda: shape.split(rows, planes[1:]),
        lambda: shape.join(planes, rows[1:]),
        lambda: shape.joins_to(planes[1:], rows),
        lambda: shape.compress(planes, workspace, out),
        lambda: shape.compress(planes + bytes(native.PADDING_BYTES), workspace, out[1:]),
    ):
        with pytest.raises(ValueError, match="bytes where"):
            call()
    with pytest.raises(BufferError):
        shape.join(planes, bytes(rows))


def stretch(texture, size, seed):
    random = np.random.default_rng(seed)
    noise = random.integers(256, size=size)
    match texture:
        case "noise":
            values = noise
        case "skewed":
            values = noise & 0xF8
        case "long tail":  # its rarest symbols would get Huffman words over the limit
            values = random.geometric(0.5, size)
        case "runs":
            values = np.repeat(noise % 4, random.geometric(0.05, size))
        case "drift":
            values = np.cumsum(noise % 3 - 1)
        case "pairs":
            values = np.repeat(noise, 2)
        case "period":
            values = np.resize(noise[: 1 + seed % 97], size)
        case "period with flaws":
            values = np.where(random.random(size) < 0.05, noise, np.resize(noise[: 1 + seed % 97], size))
    return values[:size].astype(np.uint8).tobytes()


TEXTURES = ["noise", "skewed", "long tail", "runs", "drift", "pairs", "period", "period with flaws"]
sizes = st.integers(0, 40) | st.integers(0, 3000) | st.integers(0, 40_000)
stretches = st.builds(stretch, st.sampled_from(TEXTURES), sizes, st.integers(0, 1000)) | st.binary()


@settings(max_examples=150)
@given(st.lists(stretches, max_size=8), st.integers(1, 20), st.integers(1, 3))
def test_any_mix_of_textures_decodes(parts, n_planes, n_copies):
    content = b"".join(parts) * n_copies
    checked(content[: len(content) - len(content) % n_planes], n_planes)


@pytest.mark.parametrize("texture", TEXTURES)
def test_lengths_around_the_checksum_stripe_a_chunk_and_a_block_decode(texture):
    for size in *range(0, 70, 3), *range(1021, 1030), BLOCK_BYTES - 1, BLOCK_BYTES, BLOCK_BYTES + 1:
        checked(stretch(texture, size, size))


def test_a_block_with_more_sequences_than_two_bytes_count_decodes():
    words = np.random.default_rng(0).integers(256, size=(1000, 2), dtype=np.uint8)[:, [0, 0, 1]]
    content = words[np.random.default_rng(1).integers(len(words), size=BLOCK_BYTES)].tobytes()
    assert len(checked(content)) < 0.7 * len(content)


def test_no_match_reaches_beyond_the_window():
    start = stretch("drift", 20_000, 0) + stretch("runs", 20_000, 0) + stretch("noise", 20_000, 0)
    for gap in WINDOW_BYTES - len(start) - 2, WINDOW_BYTES - len(start) + 1, WINDOW_BYTES + BLOCK_BYTES * 4:
        content = start + bytes(gap) + start
        frame = checked(content)
        assert zstandard.get_frame_parameters(frame).window_size == WINDOW_BYTES
        # In small steps, zstd keeps no more history than the frame declares.
        steps = zstandard.ZstdDecompressor().read_to_iter(frame, read_size=1000)
        assert b"".join(steps) == content


@pytest.mark.parametrize(
    ("content", "most"),
    [
        (bytes(2_000_000), 400),
        (b"abcdefg" * 300_000, 400),
        (stretch("noise", 1_000_000, 0), 1_000_100),
        (stretch("noise", 100_003, 0) * 20, 100_500),
        (stretch("skewed", 1_000_000, 0), 640_000),
    ],
    ids=["zeros", "pattern", "noise", "repeated noise", "five bits a byte"],
)
def test_extreme_content_gets_close_to_its_entropy(content, most):
    assert len(checked(content)) <= most


def test_noise_in_which_each_byte_comes_twice_shrinks():
    assert len(checked(stretch("pairs", 1_000_000, 0), n_planes=8)) < 0.76 * 1_000_000


def test_kernels_agree_on_a_scan():
    rows = simulate_scan(points=30_000).tobytes()
    shape = Shape(30_000, USUAL)
    planes = bytearray(shape.planes_bytes)
    assert shape.split(rows, planes)
    assert len(checked(planes, n_planes=14)) < len(zstandard.compress(planes, 9))
