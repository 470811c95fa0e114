"""Turning the bytes of a frame into an array, and back, without a copy."""

import numpy as np
from numpy.typing import NDArray

from t4tool.pack.file import PackFile
from t4tool.pack.index import Entry
from t4tool.scratch import borrow

Points = NDArray[np.float32]


def read_array(pack: PackFile, entry: Entry) -> Points:
    return array_on(pack.read_into(entry, lambda: new_rows(entry.raw_bytes)), len(entry.dtypes))


def new_rows(size: int) -> memoryview:
    """Return memory for a caller's array. With a few frames alive, malloc would map fresh pages for each."""
    return borrow(size) or np.empty(size, np.uint8).data


def array_on(rows: memoryview, width: int) -> Points:
    return np.frombuffer(rows, np.float32).reshape(len(rows) // (4 * width), width)


def bytes_of(points: Points) -> memoryview:
    """View a contiguous array as bytes, which `memoryview.cast` refuses to do for an empty one."""
    return points.reshape(-1).view(np.uint8).data
