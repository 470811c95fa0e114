"""Encoding and writing frames that are arrays."""

import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from t4tool.errors import DataError
from t4tool.library.rows import Points, bytes_of
from t4tool.pack import planar
from t4tool.pack.codecs import Encoding
from t4tool.pack.formats import DENSE_PACK, V1_PACK
from t4tool.pack.index import DEFAULT_PARITY, is_frame_name, local_name, synthetic_name
from t4tool.pack.layout import MAX_FRAME_BYTES, PackLayout, point_bytes
from t4tool.pack.writer import PackWriter
from t4tool.storage.writing import replacing
from t4tool.workers import Workers, default_jobs


def encode_frame(frame: ArrayLike, dtypes: Sequence[str]) -> bytes:
    """Return an (N, width) frame as a blob's uncompressed content. A value that does not fit is an error."""
    return bytes(planar.to_planes(bytes_of(_as_points(frame, len(dtypes), "the frame")), tuple(dtypes)))


def decode_frame(raw: bytes, dtypes: Sequence[str], num_points: int) -> Points:
    """Undo `encode_frame`."""
    num_points = operator.index(num_points)  # a NumPy integer may be too narrow for a size
    if len(raw) != num_points * point_bytes(tuple(dtypes)):
        raise DataError(f"{len(raw):,} bytes are not {num_points:,} points of the dtypes {list(dtypes)}")
    points = np.empty((num_points, len(dtypes)), np.float32)
    planar.from_planes(raw, tuple(dtypes), bytes_of(points))
    return points


def write_pack(
    filepath: str | os.PathLike[str],
    frames: Iterable[ArrayLike],
    layout: PackLayout,
    names: Iterable[str] | None = None,
    level: int | None = None,
) -> int:
    """Write (N, width) float32 frames as a pack, and return its size in bytes.

    This replaces `filepath` atomically and takes no lock. The index is sorted by name. A `filepath`
    that ends in `.dpack` gives a dense pack.
    """
    path, dtypes, fields = Path(filepath), tuple(layout.dtypes), tuple(layout.fields)
    if len(dtypes) != len(fields):
        raise ValueError(f"the layout has {len(dtypes)} dtypes for {len(fields)} fields")
    if not all(isinstance(field, str) for field in fields):
        raise ValueError(f"the layout's fields have to be text, not {fields}")
    encoding = Encoding.chosen((DENSE_PACK if path.suffix == DENSE_PACK.suffix else V1_PACK).codec, level)
    assert encoding
    with replacing(path) as file, Workers(default_jobs(), caller_works=True) as pool:
        writer = PackWriter(file, encoding.format, real_names=names is not None)
        pool.feed(
            lambda frame: encoding.encode(bytes_of(frame[1]), dtypes),
            _named_frames(path, frames, names, len(dtypes)),
            lambda frame: frame[1].nbytes,
            lambda frame, blob: writer.add(frame[0], blob),
        )
        writer.finish(fields, encoding.stored_name, DEFAULT_PARITY)
    return writer.size


def _named_frames(
    path: Path, frames: Iterable[ArrayLike], names: Iterable[str] | None, width: int
) -> Iterator[tuple[str, Points]]:
    pairs = (
        zip(map(synthetic_name, count()), frames, strict=False)
        if names is None
        else zip_longest(names, frames)
    )
    seen = set()
    for name, frame in pairs:
        if name is None or frame is None:
            raise DataError(f"{path}: give as many names as frames")
        name = local_name(name) if isinstance(name, str) else name
        if not is_frame_name(name) or name in seen:
            raise DataError(f"{path}: {name!r} is not a distinct plain file name that ends in .pcd.bin")
        seen.add(name)
        # A copy, since a generator may fill the same array again while this one waits its turn.
        yield name, _as_points(frame, width, f"{path}: {name}").copy()


def _as_points(frame: ArrayLike, width: int, subject: str) -> Points:
    array = np.asarray(frame)
    if array.ndim != 2 or array.shape[1] != width:
        raise DataError(f"{subject} has the shape {array.shape}, not (N, {width})")
    if array.size * 4 > MAX_FRAME_BYTES:
        raise DataError(f"{subject} is over the limit of {MAX_FRAME_BYTES:,} bytes a frame")
    points = np.ascontiguousarray(array, np.float32)
    if array.dtype != np.float32 and not np.array_equal(points, array, equal_nan=True):
        raise DataError(f"{subject} has {array.dtype} values that float32 would round; convert it first")
    return points
