"""The two formats of pack file. They share container and index, and differ in the codecs of their frames."""

import re
import struct
from pathlib import Path
from typing import NamedTuple

PACK_SUFFIX = ".pack"
DAMAGED_SUFFIX = ".damaged"  # added to the name of a pack that `repair` could not restore


class PackFormat(NamedTuple):
    codec: str  # its name for users; each format can also hold v1 frames
    suffix: str
    index_name: str  # the index's `format`
    magic: bytes  # the last two bytes are the version of the container


V1_PACK = PackFormat("v1", PACK_SUFFIX, "t4pack", b"T4PACK\x00\x01")
# t4-devkit overwrites any .pack that it cannot read, so this one must not look like one.
DENSE_PACK = PackFormat("dense", ".dpack", "t4dense", b"T4DENS\x00\x01")
PACK_FORMATS = V1_PACK, DENSE_PACK

DENSE_2 = "dense2"  # in an index, the codec of dense format 2
MAGIC_BYTES = 8
TRAILER = struct.Struct("<QQ8s")  # the offset and the size of the index, and the magic
MAX_LEVEL = 22  # of plain zstd


def without_damaged_suffix(path: Path) -> Path:
    """Return the pack's own name for a file that `repair` has kept, and any other path as it is."""
    return path.with_suffix("") if re.fullmatch(rf"\{DAMAGED_SUFFIX}(-\d+)?", path.suffix) else path


def format_of(path: Path, otherwise: PackFormat = V1_PACK) -> PackFormat:
    """Tell the format by the file's name, which is all that a damaged pack may have left."""
    suffix = without_damaged_suffix(path).suffix
    return next((each for each in PACK_FORMATS if each.suffix == suffix), otherwise)
