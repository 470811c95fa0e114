"""The library's pack functions on the default scene, against the baseline and zstd alone."""

import random
import subprocess
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context

import numpy as np
import zstandard

import t4tool
from tests.bench import baseline, harness
from tests.bench.baseline import pack_of, pack_remover
from tests.bench.harness import call

FRAMES = 20
PASSES = 5


def main(workdir):
    theirs = baseline.default_scene(workdir / "theirs", FRAMES)
    subprocess.run(baseline.command("pack", theirs), check=True)
    ours = baseline.twin(theirs, workdir / "ours")
    t4tool.pack_directory(ours)
    t4tool.delete_loose_frames(ours, min_age=0)
    reading(ours, theirs, workdir)
    writing(ours, theirs, workdir)


def read_all(read, names, batch=1):
    for start in range(0, len(names), batch):
        list(map(read, names[start : start + batch]))


def read_as_the_baseline(pack, names, batch, keeps_memory):
    if keeps_memory:
        np.empty(30 << 20, np.uint8)  # once this is freed, malloc holds on to twice as much
    with baseline.module().Pack(pack) as reference:
        read_all(reference.read, names, batch)


def reading(ours, theirs, workdir):
    names = random.Random(0).sample(sorted(path.name for path in theirs.iterdir()) * PASSES, FRAMES * PASSES)
    reader, their_reader = t4tool.PackReader(pack_of(ours)), t4tool.PackReader(pack_of(theirs))
    with baseline.module().Pack(pack_of(theirs)) as reference:
        entries = reference.entries
        blobs = {name: reference.stored(entry["offset"], entry["size"]) for name, entry in entries.items()}
    for name, entry in entries.items():
        (workdir / f"{name}.labels").write_bytes(bytes(entry["n_points"]))

    def trial(read, batch=1):
        return call(lambda: read_all(read, names, batch))

    def their_trial(batch=1, keeps_memory=False):
        """In a process of its own, since its time depends on what malloc has seen."""
        loader = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
        return call(
            lambda: loader.submit(read_as_the_baseline, pack_of(theirs), names, batch, keeps_memory).result()
        )

    def decompress(name):
        return zstandard.decompress(blobs[name])

    def on_threads(read, count):
        parts = [names[i::count] for i in range(count)]
        return call(lambda: list(threads.map(partial(read_all, read), parts)))

    def segmented(name):
        return t4tool.SegmentationPointCloud.from_file(ours / name, workdir / f"{name}.labels")

    with reader, their_reader, ThreadPoolExecutor(2) as threads, ExitStack() as stack:
        trials = {
            "baseline": their_trial(),
            "baseline, in batches of eight": their_trial(batch=8),
            "baseline at its best": their_trial(keeps_memory=True),
            "zstd alone, no checksum": trial(decompress),
            "read_frame": trial(reader.read_frame_by_name),
            "read_frame, in batches of eight": trial(reader.read_frame_by_name, batch=8),
            "read_frame, the baseline's pack": trial(their_reader.read_frame_by_name),
            "read_points": trial(lambda name: t4tool.read_points(ours / name)),
            "read_points, loose": trial(lambda name: t4tool.read_points(theirs / name)),
            "LidarPointCloud.from_file": trial(lambda name: t4tool.LidarPointCloud.from_file(ours / name)),
            "SegmentationPointCloud.from_file": trial(segmented),
            "PackReader(path)": trial(lambda name: t4tool.PackReader(pack_of(ours)).close()),
            "find_pack": trial(lambda name: t4tool.find_pack(ours / name)),
        }
        costs = harness.alternate(trials, rounds=9)
        readers = {"read_frame": reader.read_frame_by_name, "the limit: zstd alone": decompress}
        trials = {
            (name, count): on_threads(read, count) for name, read in readers.items() for count in (1, 2)
        }
        threaded = harness.alternate(trials, rounds=21)

    seconds = {name: cost.seconds for name, cost in costs.items()}
    speed = {name: seconds["baseline"] / value for name, value in seconds.items()}
    rows = [[name, 1000 * seconds[name] / len(names), speed[name]] for name in seconds]
    harness.table("Reading frames in random order", ["Call", "ms a frame", "Speed-up"], rows)

    rows = []
    for name in readers:
        one, two = threaded[name, 1], threaded[name, 2]
        gain = one.seconds / two.seconds
        rows.append([name, gain, two.cpu_seconds / one.cpu_seconds])
    harness.table("Two threads against one", ["Call", "Gain", "CPU time"], rows)


def writing(ours, theirs, workdir):
    reference, layout = baseline.module(), t4tool.PackLayout.from_num_pts_feats(5)
    frames = [np.fromfile(path, "<f4").reshape(-1, 5) for path in sorted(theirs.iterdir())]
    planes = [(t4tool.encode_frame(frame, layout.dtypes), layout.dtypes, len(frame)) for frame in frames]

    def each(function, arguments):
        return call(lambda: sum(len(function(*these)) for these in arguments))

    def fresh_channel():
        baseline.twin(theirs, ours.parents[2])
        pack_remover(ours)()

    to_encode = [(frame, layout.dtypes) for frame in frames]
    trials = {
        "encode_frame": each(t4tool.encode_frame, to_encode),
        "baseline encode_frame": each(reference.to_planes, to_encode),
        "decode_frame": each(t4tool.decode_frame, planes),
        "baseline decode_frame": each(reference.from_planes, planes),
        "write_pack": call(lambda: t4tool.write_pack(workdir / "arrays.pack", frames, layout)),
        "pack_directory": call(lambda: t4tool.pack_directory(ours), before=fresh_channel),
        "verify_pack": call(lambda: t4tool.verify_pack(ours)),
        "baseline verify_pack": call(lambda: reference.differing(theirs)),
        "delete_loose_frames": call(lambda: t4tool.delete_loose_frames(ours, min_age=0)),
    }
    costs = harness.alternate(trials)
    rows = [[name, *(1000 * seconds / FRAMES for seconds in cost[:2])] for name, cost in costs.items()]
    harness.table("The other functions, on all cores", ["Call", "ms a frame", "CPU ms a frame"], rows)
