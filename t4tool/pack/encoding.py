"""The ways to encode a new frame."""

from typing import NamedTuple

from t4tool.native import Bytes
from t4tool.pack import codec, dense
from t4tool.pack.kinds import DENSE, KINDS, MAX_LEVEL, V1, Kind


class Encoded(NamedTuple):
    blob: codec.Blob
    codec: str


class Encoding(NamedTuple):
    kind: Kind = V1
    level: int | None = None  # of plain zstd, in place of the default encoder

    @classmethod
    def chosen(cls, codec_name: str | None, level: int | None) -> "Encoding | None":
        """What a user asked for, if anything."""
        if codec_name is None and level is None:
            return None
        if level is not None and level > MAX_LEVEL:  # zstd would quietly take its highest
            raise ValueError(f"level is {level}, but zstd's highest is {MAX_LEVEL}")
        return cls(next((kind for kind in KINDS if kind.codec == codec_name), V1), level)

    @property
    def name(self) -> str:
        return f"zstd-{self.level}" if self.kind == V1 and self.level is not None else self.kind.codec

    def encode(self, rows: Bytes, usual_dtypes: tuple[str, ...]) -> Encoded:
        """Return a blob that has been seen to decode to `rows`. A dense one has to beat v1."""
        plain = codec.encode(rows, usual_dtypes, self.level)
        if self.kind == DENSE and (smaller := dense.encode(rows, len(usual_dtypes), len(plain.data) - 1)):
            return Encoded(smaller, DENSE.codec)
        return Encoded(plain, V1.codec)
