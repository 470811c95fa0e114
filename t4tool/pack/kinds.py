"""The two kinds of pack. They share container and index, and differ in the codecs of their frames."""

from typing import NamedTuple

PACK_SUFFIX = ".pack"


class Kind(NamedTuple):
    codec: str  # its best; each kind can also hold v1 frames
    suffix: str
    format: str
    magic: bytes  # the last two bytes are the version


V1 = Kind("v1", PACK_SUFFIX, "t4pack", b"T4PACK\x00\x01")
# t4-devkit overwrites any .pack that it cannot read, so this one must not look like one.
DENSE = Kind("dense", ".dpack", "t4dense", b"T4DENS\x00\x01")
KINDS = V1, DENSE

VERSION = 1
MAGIC_BYTES = 8

MAX_LEVEL = 22  # of plain zstd
