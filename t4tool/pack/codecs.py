"""The table of frame codecs, and the user's choice among them."""

from collections.abc import Callable
from typing import NamedTuple

from t4tool import native
from t4tool.native import Bytes
from t4tool.pack import dense1, dense2, planar, zstd
from t4tool.pack.formats import DENSE_2, MAX_LEVEL, PACK_FORMATS, V1_PACK, PackFormat
from t4tool.pack.planar import Blob
from t4tool.scratch import scratch


class Codec(NamedTuple):
    """Each call raises `DamagedPackError` for a blob that does not decode."""

    require_size: Callable[[Blob], None]  # checks the size that the index claims, before memory is spent
    decode_into: Callable[[Blob, Bytes], None]
    decodes_to: Callable[[Blob, Bytes], bool]
    check: Callable[[Blob], None]
    has_checksum: Callable[[Bytes], bool] = lambda start_of_blob: True
    # To find a blob that is no zstd frame without an index: a pattern for its first 8 bytes at most, and a
    # function that reads at offsets from its start and returns its size, points and columns.
    start: bytes = b""
    measure: Callable[[Callable[[int, int], Bytes]], tuple[int, int, int]] = lambda read: (0, 0, 0)


def _dense_codec(require_size: Callable[[Blob], None], decode_into: Callable[[Blob, Bytes], None]) -> Codec:
    def decoded(blob: Blob) -> memoryview:
        require_size(blob)
        decode_into(blob, rows := scratch("dense rows", 4 * blob.n_points * len(blob.dtypes)))
        return rows

    def check(blob: Blob) -> None:
        decoded(blob)

    return Codec(require_size, decode_into, lambda blob, rows: native.are_equal(decoded(blob), rows), check)


CODECS = {
    "v1": Codec(planar.require_size, planar.decode_into, planar.decodes_to, planar.check, zstd.has_checksum),
    "dense": _dense_codec(dense1.require_size, dense1.decode_into)._replace(
        start=dense1.START, measure=dense1.measure
    ),
    DENSE_2: _dense_codec(dense2.require_size, dense2.decode_into)._replace(
        start=dense2.MAGIC, measure=dense2.measure
    ),
}


class Encoded(NamedTuple):
    blob: Blob
    codec: str


class Encoding(NamedTuple):
    """How new frames are encoded."""

    format: PackFormat = V1_PACK
    level: int | None = None  # of plain zstd, in place of the default encoder

    @classmethod
    def chosen(cls, codec: str | None, level: int | None) -> "Encoding | None":
        """Return what `--codec` and `--level` ask for, or None if neither is given."""
        if codec is None and level is None:
            return None
        if level is not None and level > MAX_LEVEL:  # zstd would quietly take its highest
            raise ValueError(f"level is {level}, but zstd's highest is {MAX_LEVEL}")
        return cls(next((each for each in PACK_FORMATS if each.codec == codec), V1_PACK), level)

    @classmethod
    def named(cls, name: str | None) -> "Encoding | None":
        """Return the encoding that an index names, if this release has it."""
        known = [*map(cls, PACK_FORMATS), *(cls(V1_PACK, level) for level in range(1, MAX_LEVEL + 1))]
        return next((encoding for encoding in known if encoding.stored_name == name), None)

    @property
    def name(self) -> str:
        return (
            f"zstd-{self.level}" if self.format == V1_PACK and self.level is not None else self.format.codec
        )

    @property
    def stored_name(self) -> str:
        """The name in an index, which tells the formats of dense frames apart."""
        return self.name if self.format == V1_PACK else DENSE_2

    def encode(self, rows: Bytes, usual_dtypes: tuple[str, ...]) -> Encoded:
        """Return a blob that has been seen to decode to `rows`: the format's best, unless v1 is smaller."""
        width = len(usual_dtypes)
        dense = None if self.format == V1_PACK else dense2.encode(rows, width)
        if dense and len(dense.data) < native.least_v1_bytes(rows, width):
            return Encoded(dense, DENSE_2)
        plain = planar.encode(rows, usual_dtypes, self.level)
        if dense and len(dense.data) < len(plain.data):
            return Encoded(dense, DENSE_2)
        return Encoded(plain, V1_PACK.codec)
