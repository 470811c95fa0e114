"""The dense codec: its ratio on modelled scenes and recorded scans, where its bits go, and its speed."""

import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import process_time

import numpy as np

from t4tool import PackLayout, PackReader
from t4tool.pack.codecs import Encoding
from t4tool.pack.formats import DENSE_PACK
from tests import dense_oracle
from tests.bench import baseline, harness
from tests.bench.harness import process, t4tool
from tests.bench.library import read_all, read_as_the_baseline
from tests.channels import DENSE, dense_of, loose, make_channel, name_of, pack_of

# A name, and the options that model it. A rig is a list of recorded sets.
SCENES = {
    "default": [],
    "seven columns": ["--seed", 3, "--columns", 7, "--ring", "channel"],
    "CUDA": ["--seed", 1, "--pipeline", "cuda"],
    "CUDA, 3D": ["--seed", 2, "--pipeline", "cuda", "--undistort", "3d"],
    "3 m/s, 0.5 rad/s": ["--seed", 4, "--speed", 3, "--yaw-rate", 0.5],
    "20 m/s, straight": ["--seed", 5, "--speed", 20, "--yaw-rate", 0],
    "33 m/s, 0.5 rad/s": ["--seed", 6, "--speed", 33, "--yaw-rate", 0.5],
    "3D, 12 m/s, -0.3 rad/s": ["--seed", 8, "--undistort", "3d", "--speed", 12, "--yaw-rate", -0.3],
    "3D, 33 m/s": ["--seed", 9, "--undistort", "3d", "--speed", 33],
    "one OT128, two QT64": ["--seed", 10, "--scans", "nebula-ot128-xyz", "nebula-qt64", "nebula-qt64"],
    "one Pandar64, two VLP-16": ["--seed", 11, "--scans", "opencalib-pandar64", *["nebula-vlp16"] * 2],
    "standstill": ["--speed", 0, "--yaw-rate", 0],
}
HEADER = ["Input", "v1", "Dense", "Size against v1", "Encoding, MB/s"]


def modelled_frames(workdir, n_frames, options):
    scans = harness.shared("data/scans")
    options = [scans / option if (scans / str(option)).is_dir() else option for option in options]
    root = harness.make_scene(workdir / "input", "--frames", n_frames, "--boxes", 0, *options)
    frames = list(loose(root / baseline.CHANNEL).values())
    shutil.rmtree(root.parent)
    return frames


def blob_of(content, encoding, width=5):
    return encoding.encode(content, PackLayout.from_num_pts_feats(width).dtypes).blob.data


def compared(name, frames, width=5):
    """A row for `HEADER`. Only blobs count, so the ratios leave out the index and the parity."""
    raw, v1 = sum(map(len, frames)), sum(len(blob_of(content, Encoding(), width)) for content in frames)
    start = process_time()
    dense = sum(len(blob_of(content, Encoding(DENSE_PACK), width)) for content in frames)
    return [name, raw / v1, raw / dense, dense / v1, raw / 1e6 / (process_time() - start)]


def modelled(workdir):
    rows = [
        compared(name, modelled_frames(workdir, 3, options), 7 if "--columns" in options else 5)
        for name, options in SCENES.items()
    ]
    harness.table("Ratios on modelled scenes", HEADER, rows)


def recorded():
    folders = sorted(path for path in harness.shared("data/scans").iterdir() if path.is_dir())
    inputs, random = {path.name: list(loose(path).values()) for path in folders}, np.random.default_rng(0)
    scan = np.frombuffer(inputs["nebula-qt64"][0], "<f4").reshape(-1, 5)
    inputs["one nebula-qt64 frame"] = [scan.tobytes()]
    inputs["the same, intensity divided by 255"] = [(scan / np.float32([1, 1, 1, 255, 1])).tobytes()]
    inputs["the same, shuffled"] = [random.permutation(scan).tobytes()]
    inputs["random bytes"] = [random.bytes(2_000_000)]
    rows = [compared(name, frames, 7 if "7col" in name else 5) for name, frames in inputs.items()]
    harness.table("Ratios on recorded scans, and on noise", HEADER, rows)


def where_the_bits_go(workdir):
    """On single sensors, since the oracle is slow."""
    frames = {
        name: modelled_frames(workdir, 1, ["--scans", "nebula-qt64", *options])[0]
        for name, options in {"QT64, 10 m/s": [], "QT64, standstill": SCENES["standstill"]}.items()
    }
    frames["nuScenes"] = harness.shared("data/scans/nuscenes/00000.pcd.bin").read_bytes()
    columns = []
    for content in frames.values():
        spent = dense_oracle.decode(blob_of(content, Encoding(DENSE_PACK)))[1]
        columns.append([spent[purpose] / (len(content) / 20) for purpose in dense_oracle.PURPOSES])
    rows = [
        [purpose, *(f"{n:.2f}" for n in bits)]
        for purpose, *bits in zip(dense_oracle.PURPOSES, *columns, strict=True)
    ]
    rows.append(["all, of 160", *(f"{sum(bits):.2f}" for bits in columns)])
    harness.table("Bits per point, in one frame each", ["Purpose", *frames], rows)


def speed(workdir):
    theirs = baseline.default_scene(workdir / "theirs", frames=20)
    ours = baseline.twin(theirs, workdir / "ours")

    def packing(jobs):
        return process(t4tool("pack", *DENSE, "-j", jobs, ours), before=lambda: dense_of(ours).unlink(True))

    trials = {"baseline pack": process(baseline.command("pack", theirs))}
    costs = harness.alternate(trials | {f"pack --codec dense -j {n}": packing(n) for n in (1, 2)}, rounds=2)
    rows = []
    for name, cost in costs.items():
        gain = costs["baseline pack"].seconds / cost.seconds
        rows.append([name, *cost, gain])
    header = ["Command", "Seconds", "CPU seconds", "Peak MB", "Speed-up"]
    harness.table("Packing 20 frames of the default scene, check included", header, rows)

    reading(ours, theirs)
    memory(ours, workdir)


def reading(ours, theirs):
    with PackReader(dense_of(ours)) as reader, ProcessPoolExecutor(1, get_context("spawn")) as loader:
        names = list(reader.names) * 3
        trials = {
            "baseline at its best": harness.call(
                lambda: loader.submit(read_as_the_baseline, pack_of(theirs), names, 1, True).result()
            ),
            "dense": harness.call(lambda: read_all(reader.read_frame_by_name, names, 1)),
        }
        costs = harness.alternate(trials, rounds=7)
    best = costs["baseline at its best"].seconds
    rows = [[name, 1000 * cost.seconds / len(names), best / cost.seconds] for name, cost in costs.items()]
    harness.table("Reading a frame, with its checksum", ["Reader", "ms", "Speed-up"], rows)


def memory(scene, workdir):
    frames = list(loose(scene).values())
    huge = b"".join(frames)[: 2_000_000 * 20]
    rows = []
    for name, contents in ("20 frames", frames), ("4 frames of 2 million points", [huge] * 4):
        folder = make_channel(workdir / "input", {name_of(i): content for i, content in enumerate(contents)})
        costs = [process(t4tool(*command, "-j", 2, folder))() for command in (["pack", *DENSE], ["verify"])]
        megabytes = sum(map(len, contents)) / 1e6
        rows.append([name, megabytes / costs[0].cpu_seconds, *(cost.peak_mb for cost in costs)])
        shutil.rmtree(workdir / "input")
    header = ["Input", "pack, MB per CPU second", "pack, peak MB", "verify, peak MB"]
    harness.table("Peak memory with two threads", header, rows)


def main(workdir):
    modelled(workdir)
    recorded()
    where_the_bits_go(workdir)
    speed(workdir)
