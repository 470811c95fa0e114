"""A quicker way for `numpy.fromfile`, which would also work without it, by way of `open`.

NumPy asks `open` for a real descriptor, and filling a new file in memory takes as long as decoding.
"""

from __future__ import annotations

import io
import os
import posix
import sys

from ..tree import FRAME_SUFFIX
from . import callers, paths
from .opening import OpenFrame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def install() -> None:
    if not _replace_fromfile():
        sys.meta_path.insert(0, _WaitingForNumPy())


class _WaitingForNumPy:
    """Finds no module, and only watches NumPy's own imports until `fromfile` is there."""

    is_done = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if not self.is_done and name.startswith("numpy."):
            self.is_done = _replace_fromfile()


def _replace_fromfile() -> bool:
    numpy: Any = sys.modules.get("numpy")
    real = getattr(numpy, "__dict__", {}).get("fromfile")
    if real is None:
        return False

    def fromfile(file: Any, dtype: Any = float, count: int = -1, *arguments: Any, **options: Any) -> Any:
        if count == -1 and not arguments and not options:
            array = _read(numpy, file, dtype)
            if array is not None:
                return array
        return real(file, dtype, count, *arguments, **options)

    fromfile.__doc__, fromfile.__module__, fromfile.__qualname__ = real.__doc__, "numpy", "fromfile"
    numpy.fromfile = fromfile
    return True


def _is_absent_frame(file: Any) -> bool:
    if not isinstance(file, (str, bytes, os.PathLike)) or not os.fsdecode(file).endswith(FRAME_SUFFIX):
        return False
    try:
        posix.stat(file)
    except OSError as error:
        return isinstance(error, FileNotFoundError) and not callers.is_t4tool()
    return False


def _is_unread_frame(file: Any) -> bool:
    raw = type(file) is io.BufferedReader and file.raw
    return isinstance(raw, OpenFrame) and raw.content is not None and not file.tell()


def _read(numpy: Any, file: Any, dtype: Any) -> Any:
    """Return None where NumPy has to decide: for a file that is no packed frame, or an unusual dtype."""
    is_open = _is_unread_frame(file)
    if not is_open and not _is_absent_frame(file):
        return None
    dtype = numpy.dtype(dtype)
    if dtype.kind not in "fiu" or 4 % dtype.itemsize:  # a frame is a whole number of float32
        return None
    if is_open:
        return numpy.frombuffer(file.read(), dtype).copy()
    arrays = []

    def allocate(size: int) -> Any:
        arrays.append(numpy.empty(size // dtype.itemsize, dtype))
        return arrays[-1].view("u1").data

    return arrays[-1] if paths.tree.read(paths.absolute(file), allocate) else None
