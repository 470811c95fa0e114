"""Judging the bytes of a few LiDAR frames of each channel. NumPy takes too long to load for so little."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TypeVar

from t4tool.dataset.files import open_regular
from t4tool.dataset.paths import stored_path_fault
from t4tool.sanity.reading.clouds import clouds_of, lidar_frames
from t4tool.sanity.reading.frames import Frame
from t4tool.sanity.reading.packs import packs_of
from t4tool.sanity.reading.subject import Subject

T = TypeVar("T")
Read = Callable[[int, int], bytes]  # takes an offset and a size

_LOOSE_SAMPLES = 16
_PACKED_SAMPLES = 3  # each has to be decoded whole
_WINDOW_POINTS = 64
_CHUNK_BYTES = 1 << 20
_LEAST_WILD_SHARE = 0.1  # of random bit patterns, more than half are wild
_WIDENING_BITS = (1 << 29) - 1  # which are 0 in a float64 that was made from a float32


def sampled_frames(subject: Subject) -> Iterator[Frame]:
    """Yield frames from all over each channel, and those whose sizes stand out."""
    clouds, names, packs = clouds_of(subject), lidar_frames(subject), packs_of(subject)
    groups = defaultdict[tuple[str | None, bool], list[Frame]](list)
    for frame, cloud in clouds.items():
        if cloud.n_points and cloud.point_bytes:
            groups[frame.channel, subject.files.exists(names[frame])].append(frame)

    def packed_bytes_a_point(frame: Frame) -> float:
        entry = packs.entry(names[frame])
        return entry.size / entry.n_points if entry else 0

    for (_, is_loose), frames in groups.items():
        chosen = _spread(frames, _LOOSE_SAMPLES if is_loose else _PACKED_SAMPLES)
        chosen.append(max(frames, key=lambda frame: clouds[frame].n_points or 0))  # float64 doubles the size
        if not is_loose:
            chosen.append(min(frames, key=packed_bytes_a_point))  # zeros take no room
        yield from (frame for frame in sorted(set(chosen)) if not stored_path_fault(names[frame]))


def _spread(items: list[T], count: int) -> list[T]:
    return [items[i * (len(items) - 1) // (count - 1)] for i in range(count)]


def content_fault(subject: Subject, frame: Frame) -> str | None:
    """Say what is odd about a sampled frame's bytes, to continue a sentence about its file."""
    name, cloud = lidar_frames(subject)[frame], clouds_of(subject)[frame]
    layout = cloud.n_points or 0, cloud.point_bytes, cloud.is_float32
    if subject.files.exists(name):
        with open_regular(subject.files.root / name) as file:
            return _fault(lambda offset, size: os.pread(file.fileno(), size, offset), *layout)
    rows = packs_of(subject).read(name)
    return _fault(lambda offset, size: bytes(rows[offset : offset + size]), *layout)


def _fault(read: Read, n_points: int, point_bytes: int, is_float32: bool) -> str | None:
    middle = n_points // 4 * 2 * point_bytes  # after an even number of points, so not inside a float64
    window = read(middle, _WINDOW_POINTS * point_bytes)
    if not any(window):
        if not _is_zero(read, middle, n_points * point_bytes):
            return None
        extent = (
            "is all zero bytes" if _is_zero(read, 0, middle) else "has only zero bytes in its second half"
        )
        return f"{extent}, as after a broken copy"
    if not is_float32:
        return None
    if _looks_like_float64(memoryview(window)[: len(window) // 8 * 8]):
        return "seems to hold float64, but loaders read float32"
    values = memoryview(window)[: len(window) // point_bytes * point_bytes].cast("f")
    coordinates = [value for axis in range(3) for value in values[axis :: point_bytes // 4]]
    if sum(map(_is_wild, coordinates)) > _LEAST_WILD_SHARE * len(coordinates):
        example = next(filter(_is_wild, coordinates))
        return f"has coordinates such as {example:.3g}, so it may not hold little-endian float32"
    return None


def _is_zero(read: Read, start: int, end: int) -> bool:
    chunks = (read(offset, min(_CHUNK_BYTES, end - offset)) for offset in range(start, end, _CHUNK_BYTES))
    return all(chunk == bytes(len(chunk)) for chunk in chunks)


def _is_wild(value: float) -> bool:
    """Tell whether no sensor gives this coordinate. NaN is tame, since it stands for no return."""
    return 0 < abs(value) < 1e-20 or 1e8 < abs(value) < float("inf")


def _looks_like_float64(window: memoryview) -> bool:
    """Tell whether the bytes make sense as float64, while their low halves make none as float32."""
    values = window.cast("d")
    if not any(values) or any(0 < abs(value) < 1e-20 or abs(value) > 1e19 for value in values):
        return False
    is_widened = not any(bits & _WIDENING_BITS for bits in window.cast("I")[::2])
    return is_widened or any(map(_is_wild, window.cast("f")[::2]))
