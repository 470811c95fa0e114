"""Size against speed for one frame of the default scene, as a table and as docs/size-speed.svg.

Blosc2 and pcodec join in if they are installed, and the plot needs matplotlib.
"""

from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import zstandard

from t4tool.pack import planar
from t4tool.pack.layout import PackLayout
from tests.bench import baseline, harness

SLOW = True
PLOT = harness.REPOSITORY / "docs/size-speed.svg"
DTYPES = PackLayout.from_num_pts_feats(5).dtypes


class Result(NamedTuple):
    name: str
    is_v1: bool
    ratio: float
    encode_mb_per_second: float
    decode_mb_per_second: float


def v1_decoder(points):
    out = bytearray(points.nbytes)

    def decode(data):
        planar.decode_into(planar.Blob(data, len(points), DTYPES), out)
        return out

    return decode


def contenders(points):
    """Yield each codec's name, whether v1 readers can read it, its encoder and its decoder."""
    rows = points.tobytes()
    yield "t4tool", True, lambda: planar.encode(rows, DTYPES).data, v1_decoder(points)
    for level in range(1, 20):
        zstd = zstandard.ZstdCompressor(level=level)
        yield (
            f"zstd {level}",
            True,
            lambda z=zstd: z.compress(planar.to_planes(rows, DTYPES)),
            v1_decoder(points),
        )

    def rows_of(columns):
        return np.frombuffer(columns, "<f4").reshape(5, -1).T.tobytes()

    if find_spec("blosc2"):
        import blosc2

        filters = {"filters": [blosc2.Filter.SHUFFLE, blosc2.Filter.BYTEDELTA], "filters_meta": [0, 4]}
        for level in 1, 5, 9:
            settings = {"codec": blosc2.Codec.ZSTD, "clevel": level, "typesize": 4, "nthreads": 1, **filters}
            yield (
                f"Blosc2 {level}",
                False,
                lambda settings=settings: blosc2.compress2(points.T.copy(), **settings),
                lambda data: rows_of(blosc2.decompress2(data, nthreads=1)),
            )
    if find_spec("pcodec"):
        from pcodec import ChunkConfig, standalone

        for level in 8, 12:
            config = ChunkConfig(compression_level=level)
            yield (
                f"pcodec {level}",
                False,
                lambda config=config: [
                    standalone.simple_compress(column, config) for column in points.T.copy()
                ],
                lambda parts: np.column_stack(
                    [standalone.simple_decompress(part) for part in parts]
                ).tobytes(),
            )


def measure(points, name, is_v1, encode, decode):
    data = encode()
    assert decode(data) == points.tobytes(), name
    size = sum(map(len, data)) if isinstance(data, list) else len(data)

    def round_trip():  # t4tool always checks what it wrote, so the others have to as well
        return encode() if name == "t4tool" else decode(encode())

    costs = harness.alternate(
        {"encode": harness.call(round_trip), "decode": harness.call(lambda: decode(data))}
    )
    return Result(
        name, is_v1, points.nbytes / size, *(points.nbytes / 1e6 / c.cpu_seconds for c in costs.values())
    )


def plot(results):
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "t4tool"})
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    styles = {"zstd": ("gray", "o"), "t4tool": ("crimson", "D"), "Blosc2": ("C0", "s"), "pcodec": ("C2", "^")}
    for family, (colour, marker) in styles.items():
        members = [result for result in results if result.name.split()[0] == family]
        if not members:
            continue
        label = family if members[0].is_v1 else f"{family}, unreadable by v1 readers"
        places = [(member.encode_mb_per_second, member.ratio) for member in members]
        fill = colour if members[0].is_v1 else "white"
        axes.plot(*zip(*places, strict=True), color=colour, marker=marker, mfc=fill, lw=0.7, label=label)
        for member, place in zip(members, places, strict=True):
            level = member.name.removeprefix(family)
            axes.annotate(level, place, xytext=(2, 4), textcoords="offset points", color=colour, fontsize=8)
    axes.set(xscale="log", xlabel="MB/s on one core, encoding and decoding again", ylabel="Compression ratio")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_title(
        "One frame of the default scene, modelled from recorded scans; numbers are levels", size=10
    )
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(PLOT, metadata={"Date": None, "Creator": None})


def main(workdir):
    points = np.fromfile(next(baseline.default_scene(workdir, frames=1).iterdir()), "<f4").reshape(-1, 5)
    results = [measure(points, *contender) for contender in contenders(points)]
    rows = [
        [result.name, "yes" if result.is_v1 else "no", f"{result.ratio:.3f}", *result[3:]]
        for result in results
    ]
    header = ["Codec", "v1 readers read it", "Ratio", "Encode and check, MB/s", "Decode, MB/s"]
    harness.table("One frame, on one core", header, rows)
    if find_spec("matplotlib"):
        plot(results)
        print(f"\nWrote {PLOT.relative_to(harness.REPOSITORY)}")
    else:
        print("\nNo plot: pip install matplotlib blosc2 pcodec")
