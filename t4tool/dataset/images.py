"""The format and size of a JPEG or PNG, and whether it has its end. Nothing is decoded.

No library for image sizes looks at the end, and loading one takes longer than checking a short scene.
"""

import os
import struct
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from t4tool.dataset.files import require_regular
from t4tool.errors import DataError, naming

_JPEG_SIGNATURE, _PNG_SIGNATURE = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR"
_ENDS = {"jpg": b"\xff\xd9", "png": b"IEND\xaeB`\x82"}
_PNG_START = struct.Struct(">16xII")
_JPEG_SEGMENT_START = struct.Struct(">BBHxHH")  # 0xFF, marker, length and, in a frame's, height and width
_START_OF_FRAME, _START_OF_SCAN = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}, 0xDA
_NO_SEGMENT = {0x00, 0x01, *range(0xD0, 0xDA), 0xFF}  # no length follows these
_MAX_JPEG_STEPS = 100_000
_FIRST_LOOK_BYTES, _CHUNK_BYTES = 1 << 10, 1 << 20


class ImageHeader(NamedTuple):
    format: str  # "jpg" or "png"
    width: int  # as stored, whatever EXIF says about rotation
    height: int


def read_image_header(path: Path | str, *, require_end: bool = False) -> ImageHeader:
    """A header without a size is a `DataError`. With `require_end`, so is an image that was cut short."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a file object would double the time
    try:
        with naming(path):
            size = require_regular(descriptor, path).st_size
            header = _header(descriptor, os.pread(descriptor, _FIRST_LOOK_BYTES, 0))
            if not (header and header.width and header.height):
                raise DataError(f"{path}: has no JPEG or PNG header that gives a size; restore the image")
            if require_end and not _has_end(descriptor, size, header.format):
                raise DataError(f"{path}: the image is cut short, with no end marker; copy it again")
            return header
    finally:
        os.close(descriptor)


def _header(descriptor: int, start: bytes) -> ImageHeader | None:
    if start.startswith(_PNG_SIGNATURE) and len(start) >= _PNG_START.size:
        return ImageHeader("png", *_PNG_START.unpack_from(start))
    if start.startswith(_JPEG_SIGNATURE) and (found := _find_segment(descriptor, _START_OF_FRAME, start)):
        _, height, width = found
        return ImageHeader("jpg", width, height)
    return None


def _find_segment(
    descriptor: int, markers: Container[int], start: bytes = b""
) -> tuple[int, int, int] | None:
    """Return the offset of the first segment in a JPEG's header with one of `markers`, and the size in it.

    `start` is as much of the file as has been read.
    """
    offset, window, window_offset = 2, start, 0
    for _ in range(_MAX_JPEG_STEPS):
        if offset + _JPEG_SEGMENT_START.size > window_offset + len(window):
            window, window_offset = os.pread(descriptor, _FIRST_LOOK_BYTES, offset), offset
            if len(window) < _JPEG_SEGMENT_START.size:
                break
        lead, marker, length, height, width = _JPEG_SEGMENT_START.unpack_from(window, offset - window_offset)
        if lead != 0xFF or marker in _NO_SEGMENT:  # decoders pass over filling and stray bytes
            offset += 1
        elif marker in markers:
            return offset, height, width
        elif marker == _START_OF_SCAN:
            break
        else:
            offset += 2 + length
    return None


def _has_end(descriptor: int, size: int, image_format: str) -> bool:
    """Look for the end marker, from the back. Padding or a camera's own data may follow it."""
    marker = _ENDS[image_format]
    if os.pread(descriptor, len(marker), max(0, size - len(marker))) == marker:
        return True
    first = 0
    if image_format == "jpg":  # whose header may hold a thumbnail, with an end marker of its own
        scan = _find_segment(descriptor, [_START_OF_SCAN])
        first = scan[0] if scan else size
    end, step = size, _FIRST_LOOK_BYTES
    while end > first:
        start = max(first, end - step)
        if marker in os.pread(descriptor, end - start + len(marker) - 1, start):
            return True
        end, step = start, _CHUNK_BYTES
    return False
