"""The dense codec: its ratio on modelled scenes and recorded scans, where its bits go, and its speed."""

import shutil
from collections import Counter

import numpy as np

from t4tool import PackReader
from tests import dense_oracle
from tests.bench import baseline, harness
from tests.bench.harness import process, t4tool
from tests.channels import DENSE, blobs_of, dense_of, loose, make_channel, name_of, pack_of

# A name, and the options that model it.
SCENES = [
    ("default", []),
    ("no metainfo", ["--seed", 1]),
    ("rings", ["--seed", 2, "--ring", "channel"]),
    ("seven columns", ["--seed", 3, "--columns", 7]),
    ("2D, 3 m/s, 0.5 rad/s", ["--seed", 4, "--undistort", "2d", "--speed", 3, "--yaw-rate", 0.5]),
    ("2D, 20 m/s, straight", ["--seed", 5, "--undistort", "2d", "--speed", 20, "--yaw-rate", 0]),
    ("2D, 33 m/s, -0.1 rad/s", ["--seed", 6, "--undistort", "2d", "--speed", 33, "--yaw-rate", -0.1]),
    ("3D, 3 m/s, 0.5 rad/s", ["--seed", 7, "--undistort", "3d", "--speed", 3, "--yaw-rate", 0.5]),
    ("3D, 12 m/s, -0.3 rad/s", ["--seed", 8, "--undistort", "3d", "--speed", 12, "--yaw-rate", -0.3]),
    ("3D, 33 m/s, 0.05 rad/s", ["--seed", 9, "--undistort", "3d", "--speed", 33, "--yaw-rate", 0.05]),
    ("standstill", ["--speed", 0, "--yaw-rate", 0]),
    ("standstill, 3D", ["--seed", 10, "--undistort", "3d", "--speed", 0, "--yaw-rate", 0]),
]
TALLIED = "default", "3D, 12 m/s, -0.3 rad/s", "standstill", "nuscenes"


def pack_both_ways(folder, *options):
    """Return the ratios of a v1 and of a dense pack, and a blob of the latter. The dataset then goes."""
    raw = sum(path.stat().st_size for path in folder.iterdir())
    process(t4tool("pack", *options, folder))()
    v1_size = pack_of(folder).stat().st_size
    process(t4tool("pack", "--overwrite", *DENSE, *options, folder))()
    process(t4tool("verify", folder))()
    result = raw / v1_size, raw / dense_of(folder).stat().st_size, blobs_of(dense_of(folder)).popitem()[1]
    shutil.rmtree(folder.parents[1])
    return result


def modelled(workdir, blobs):
    rows = []
    for name, options in SCENES:
        root = harness.make_scene(workdir / "input", "--frames", 6, "--boxes", 0, *options)
        if name == "no metainfo":
            shutil.rmtree(root / f"{baseline.CHANNEL}_INFO")
            shutil.rmtree(root / "annotation")
        v1, dense, blobs[name] = pack_both_ways(root / baseline.CHANNEL)
        rows.append([name, v1, dense])
    harness.table("Ratios on modelled scenes", ["Scene", "v1", "Dense"], rows)


def recorded(workdir, blobs):
    inputs = {
        path.name: loose(path) for path in sorted(harness.shared("data/scans").iterdir()) if path.is_dir()
    }
    inputs["random bytes"] = {name_of(i): np.random.default_rng(i).bytes(2_000_000) for i in range(3)}
    rows = []
    for name, frames in inputs.items():
        folder = make_channel(workdir / "input", frames)
        v1, dense, blobs[name] = pack_both_ways(folder, "--num-pts-feats", 7 if "7col" in name else 5)
        rows.append([name, v1, dense, v1 / dense])
    header = ["Input", "v1", "Dense", "Size against v1"]
    harness.table("Ratios on recorded scans, and on noise", header, rows)


def where_the_bits_go(blobs):
    columns = []
    for name in TALLIED:
        content, spent = dense_oracle.decode(blobs[name])
        columns.append(Counter({purpose: bits / (len(content) / 20) for purpose, bits in spent.items()}))
    rows = [[purpose, *(f"{bits[purpose]:.2f}" for bits in columns)] for purpose in dense_oracle.PURPOSES]
    rows.append(["all, of 160", *(f"{bits.total():.2f}" for bits in columns)])
    harness.table("Bits per point, in one frame each", ["Purpose", *TALLIED], rows)


def speed(workdir):
    theirs = baseline.default_scene(workdir / "theirs", frames=20)
    ours = baseline.twin(theirs, workdir / "ours")

    def packing(jobs):
        return process(t4tool("pack", *DENSE, "-j", jobs, ours), before=lambda: dense_of(ours).unlink(True))

    trials = {"baseline pack": process(baseline.command("pack", theirs))}
    costs = harness.alternate(trials | {f"pack --codec dense -j {n}": packing(n) for n in (1, 2)}, rounds=3)
    rows = []
    for name, cost in costs.items():
        gain = costs["baseline pack"].seconds / cost.seconds
        rows.append([name, *cost, gain])
    header = ["Command", "Seconds", "CPU seconds", "Peak MB", "Speed-up"]
    harness.table("Packing 20 frames of the default scene, check included", header, rows)

    with baseline.module().Pack(pack_of(theirs)) as reference, PackReader(dense_of(ours)) as reader:

        def reading(read):
            return harness.call(lambda: [len(read(name)) for name in reader.names])

        trials = {"baseline": reading(reference.read), "dense": reading(reader.read_frame_by_name)}
        costs = harness.alternate(trials, rounds=9)
    theirs_ms, ours_ms = (1000 * cost.seconds / 20 for cost in costs.values())
    rows = [["baseline", theirs_ms, 1.0], ["dense", ours_ms, ours_ms / theirs_ms]]
    harness.table("Reading a frame", ["Reader", "ms", "Time against the baseline"], rows)
    memory(ours, workdir)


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
    blobs = {}
    modelled(workdir, blobs)
    recorded(workdir, blobs)
    where_the_bits_go(blobs)
    speed(workdir)
