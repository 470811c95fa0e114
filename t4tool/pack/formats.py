"""The two formats of pack file. They share container and index, and differ in the codecs of their frames."""

from typing import NamedTuple

PACK_SUFFIX = ".pack"


class PackFormat(NamedTuple):
    codec: str  # its best, and its name for users; each format can also hold v1 frames
    suffix: str
    index_name: str  # the index's `format`
    magic: bytes  # the last two bytes are the version


V1_PACK = PackFormat("v1", PACK_SUFFIX, "t4pack", b"T4PACK\x00\x01")
# t4-devkit overwrites any .pack that it cannot read, so this one must not look like one.
DENSE_PACK = PackFormat("dense", ".dpack", "t4dense", b"T4DENS\x00\x01")
PACK_FORMATS = V1_PACK, DENSE_PACK

VERSION = 1
MAGIC_BYTES = 8
MAX_LEVEL = 22  # of plain zstd
