"""The C core as Python functions. Lengths are checked here, and every call releases the GIL."""

from collections.abc import Callable, Sized
from functools import lru_cache
from typing import Any

from t4tool._core import ffi, lib

Bytes = bytes | memoryview

MAX_COLUMNS: int = lib.T4_MAX_COLUMNS
MAX_PLANES_BYTES = 1 << 30
PADDING_BYTES: int = lib.T4_PADDING_BYTES
WORKSPACE_BYTES: int = lib.t4_workspace_bytes()
DENSE_MAX_POINTS: int = lib.T4_DENSE_MAX_POINTS
MAX_MASK_PIXELS: int = lib.T4_MAX_MASK_PIXELS
PLANES_OF_DTYPE = {"f4s": 4, "u1": 1, "i1": 1}  # in the order of t4_dtype
_DTYPES = tuple(PLANES_OF_DTYPE)

PORTABLE: int = lib.T4_PORTABLE
BEST: int = lib.t4_best_kernel()
KERNELS = (
    (PORTABLE, lib.T4_AVX2, BEST) if BEST == lib.T4_AVX512 else (PORTABLE, BEST)
)  # that this CPU can run


def kernel_name() -> str:
    return ("portable", "AVX2", "NEON", "AVX-512")[BEST]  # in the order of t4_kernel


@lru_cache
def planes_per_point(dtypes: tuple[str, ...]) -> int:
    return sum(map(PLANES_OF_DTYPE.__getitem__, dtypes))


@lru_cache
def _dtype_codes(dtypes: tuple[str, ...]) -> bytes:
    return bytes(map(_DTYPES.index, dtypes))


class Shape:
    """A frame's point count and dtypes, and the kernels that work on frames of that shape."""

    def __init__(self, n_points: int, dtypes: tuple[str, ...], kernel: int = BEST) -> None:
        if n_points < 0 or not 0 < len(dtypes) <= MAX_COLUMNS or kernel not in KERNELS:
            raise ValueError(f"no kernel {kernel} for {n_points} points of {len(dtypes)} columns")
        self.n_points, self.dtypes, self._kernel = n_points, dtypes, kernel
        self.rows_bytes = n_points * len(dtypes) * 4
        self.planes_bytes = n_points * planes_per_point(dtypes)
        self._shape = ffi.new("t4_shape *", (n_points, len(dtypes), _dtype_codes(dtypes)))

    def split(self, rows: Bytes, planes: Bytes) -> bool:
        """Fill `planes`, and tell whether every value fitted its dtype."""
        source, out = _input(rows, self.rows_bytes), _output(planes, self.planes_bytes)
        return bool(lib.t4_split(self._kernel, self._shape, source, out))

    def join(self, planes: Bytes, rows: Bytes) -> None:
        source, out = _input(planes, self.planes_bytes), _output(rows, self.rows_bytes)
        lib.t4_join(self._kernel, self._shape, source, out)

    def joins_to(self, planes: Bytes, rows: Bytes) -> bool:
        source, expected = _input(planes, self.planes_bytes), _input(rows, self.rows_bytes)
        return bool(lib.t4_joins_to(self._kernel, self._shape, source, expected))

    @property
    def compress_bound(self) -> int:
        return int(lib.t4_compress_bound(self.planes_bytes))

    def compress(self, padded_planes: Bytes, workspace: Bytes, out: Bytes) -> int:
        """Write the planes as one zstd frame, and return its size. They are followed by `PADDING_BYTES`."""
        if self.planes_bytes > MAX_PLANES_BYTES:
            raise ValueError(f"{self.planes_bytes:,} bytes of planes are too many to compress")
        source = _output(padded_planes, self.planes_bytes + PADDING_BYTES)
        work, target = _output(workspace, WORKSPACE_BYTES), _output(out, self.compress_bound)
        return int(lib.t4_compress(self._kernel, self._shape, source, work, target))

    def fitted_to(self, rows: Bytes) -> "Shape":
        """Return this shape with each dtype changed that cannot hold its column."""
        fitted = ffi.new("t4_shape *", self._shape[0])
        lib.t4_fit_dtypes(fitted, _input(rows, self.rows_bytes))
        dtypes = tuple(_DTYPES[code] for code in fitted.dtypes[0 : len(self.dtypes)])
        return Shape(self.n_points, dtypes, self._kernel)


def dense_workspace_bytes(rows_bytes: int, width: int, *, decoding: bool) -> int:
    return int(lib.t4_dense_workspace_bytes(_dense_points(rows_bytes, width), width, decoding))


def dense_encode(rows: Bytes, width: int, workspace: Bytes, blob: Bytes, kernel: int = BEST) -> int:
    """Fill the start of `blob` and return its size, or 0 if there is too little room."""
    memory = _output(workspace, dense_workspace_bytes(len(rows), width, decoding=False))
    source, out, n_points = _input(rows, len(rows)), _output(blob, len(blob)), _dense_points(len(rows), width)
    return int(lib.t4_dense_encode(kernel, source, n_points, width, memory, out, len(blob)))


def dense_decode(blob: Bytes, width: int, workspace: Bytes, rows: Bytes, kernel: int = BEST) -> bool:
    """Fill `rows`, and tell whether `blob` was well formed."""
    memory = _output(workspace, dense_workspace_bytes(len(rows), width, decoding=True))
    source, out, n_points = _input(blob, len(blob)), _output(rows, len(rows)), _dense_points(len(rows), width)
    return bool(lib.t4_dense_decode(kernel, source, len(blob), n_points, width, memory, out))


def least_v1_bytes(rows: Bytes, width: int) -> int:
    return int(lib.t4_least_v1_bytes(_input(rows, len(rows)), _dense_points(len(rows), width), width))


def dense1_workspace_bytes(n_points: int) -> int:
    return int(lib.t4_dense1_workspace_bytes(n_points))


def dense1_decode(blob: Bytes, width: int, workspace: Bytes, rows: Bytes) -> bool:
    source, out, n_points = _input(blob, len(blob)), _output(rows, len(rows)), _dense_points(len(rows), width)
    memory = _output(workspace, dense1_workspace_bytes(n_points))
    return bool(lib.t4_dense1_decode(source, len(blob), n_points, width, memory, out))


def xxh64(content: Bytes) -> int:
    source = ffi.from_buffer("uint8_t[]", content)
    return int(lib.t4_xxh64(source, len(source)))


class ParitySums:
    """P, Q and the block checksums of some groups, which take in their blocks row by row."""

    def __init__(self, block_bytes: int, n_groups: int, n_rows: int) -> None:
        if block_bytes % 2 or min(block_bytes, n_groups, n_rows) < 1:
            raise ValueError(f"no parity for {n_rows} rows of {n_groups} blocks of {block_bytes} bytes")
        self._shape = ffi.new("t4_parity_shape *", (block_bytes, n_groups, n_rows))
        self._n_done = 0
        sizes = block_bytes, block_bytes, 4 * n_rows
        self.p, self.q, self.checksums = (memoryview(bytearray(size * n_groups)) for size in sizes)
        self._sums = [_output(sums, len(sums)) for sums in (self.p, self.q, self.checksums)]

    def add(self, blocks: Bytes) -> None:
        n_blocks = len(blocks) // self._shape.block_bytes
        if self._n_done + n_blocks > self._shape.n_groups * self._shape.n_rows:
            raise ValueError("more blocks than the groups hold")
        source = _input(blocks, n_blocks * self._shape.block_bytes)
        lib.t4_parity_add(self._shape, self._n_done, source, n_blocks, *self._sums)
        self._n_done += n_blocks


def add_multiple(total: Bytes, block: Bytes, factor: int = 1) -> None:
    """Add `factor` times `block` to `total`, in the field of the parity."""
    size = len(block) - len(block) % 2
    lib.t4_parity_add_multiple(_input(block, size), size, factor, _output(total, size))


def count_mask(string: bytes) -> tuple[int, int] | None:
    """Count all and the set pixels of a COCO run-length string. Return None if a run is impossible."""
    pixels = ffi.new("t4_mask_pixels *")
    status = lib.t4_count_mask(string, len(string), pixels)
    if status == lib.T4_MASK_MALFORMED:
        raise ValueError("not a COCO run-length string")
    return (pixels.all, pixels.set) if status == lib.T4_MASK_SOUND else None


def has_zero_block(content: Bytes, block_bytes: int) -> bool:
    return bool(lib.t4_has_zero_block(_input(content, len(content)), len(content), max(block_bytes, 1)))


def refresh_attributes(descriptor: int) -> int:
    """Call statx with AT_STATX_FORCE_SYNC, and return its errno or 0."""
    return int(lib.t4_refresh_attributes(descriptor))


def rename_to_free_name(source: bytes, target: bytes) -> int:
    """Call renameat2 with RENAME_NOREPLACE, and return its errno or 0."""
    return int(lib.t4_rename_to_free_name(source, target))


def file_system_type(path: bytes) -> int:
    return int(lib.t4_file_system_type(path))


def are_equal(first: Bytes, second: Bytes) -> bool:
    """Compare by memcmp, where two memoryviews would go byte by byte."""
    return bool(ffi.buffer(ffi.from_buffer(first)) == second)


def pinned(buffer: Bytes) -> Sized:
    return _output(buffer, len(buffer))  # type: ignore[no-any-return]


def lend(memory: Sized, size: int, take_back: Callable[[Sized], None]) -> memoryview:
    """View the start of `pinned` memory, and pass that to `take_back` once no view of it is left.

    `take_back` should be a built-in: a KeyboardInterrupt in Python code would be dropped there.
    """
    return memoryview(ffi.buffer(ffi.gc(memory, take_back), len(memory)))[:size]


def _dense_points(rows_bytes: int, width: int) -> int:
    if (
        not 3 <= width <= MAX_COLUMNS
        or rows_bytes % (4 * width)
        or not 0 < rows_bytes <= 4 * width * DENSE_MAX_POINTS
    ):
        raise ValueError(f"no dense codec for {rows_bytes:,} bytes of {width} columns")
    return rows_bytes // (4 * width)


def _input(buffer: Bytes, size: int, *, writable: bool = False) -> Any:
    pointer = ffi.from_buffer("uint8_t[]", buffer, writable)
    if len(pointer) != size:
        raise ValueError(f"a buffer of {len(pointer):,} bytes where {size:,} are needed")
    return pointer


def _output(buffer: Bytes, size: int) -> Any:
    return _input(buffer, size, writable=True)
