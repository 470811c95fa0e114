"""The library's pack functions on the default scene, against the baseline and zstd alone."""

import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import zstandard

import t4tool
from tests.bench import baseline, harness
from tests.bench.baseline import pack_of, pack_remover
from tests.bench.harness import call, verdict

FRAMES = 20
PASSES = 5  # or two threads would be done before the kernel has given each a core


def main(workdir):
    theirs = baseline.default_scene(workdir / "theirs", FRAMES)
    subprocess.run(baseline.command("pack", theirs), check=True)
    ours = baseline.twin(theirs, workdir / "ours")
    t4tool.pack_directory(ours)
    t4tool.delete_loose_frames(ours, min_age=0)
    reading(ours, theirs, workdir)
    writing(ours, theirs, workdir)


def reading(ours, theirs, workdir):
    names = random.Random(0).sample(sorted(path.name for path in theirs.iterdir()) * PASSES, FRAMES * PASSES)

    def each(read, names=names):
        for name in names:
            read(name)

    def trial(read):
        return call(lambda: each(read))

    reference = baseline.module().Pack(pack_of(theirs))
    reader, their_reader = t4tool.PackReader(pack_of(ours)), t4tool.PackReader(pack_of(theirs))
    entries = reference.entries
    blobs = {name: reference.stored(entries[name]["offset"], entries[name]["size"]) for name in names}
    decompressor = zstandard.ZstdDecompressor()
    for name, entry in entries.items():
        (workdir / f"{name}.labels").write_bytes(bytes(entry["n_points"]))

    def segmented(name):
        return t4tool.SegmentationPointCloud.from_file(ours / name, workdir / f"{name}.labels")

    with reference, reader, their_reader, ThreadPoolExecutor(2) as pool:
        trials = {
            "baseline": trial(reference.read),
            "zstd alone, no checksum": trial(lambda name: decompressor.decompress(blobs[name])),
            "read_frame": trial(reader.read_frame_by_name),
            "read_frame, the baseline's pack": trial(their_reader.read_frame_by_name),
            "read_frame on two threads": call(
                lambda: list(pool.map(each, [reader.read_frame_by_name] * 2, [names[::2], names[1::2]]))
            ),
            "read_points": trial(lambda name: t4tool.read_points(ours / name)),
            "read_points, loose": trial(lambda name: t4tool.read_points(theirs / name)),
            "LidarPointCloud.from_file": trial(lambda name: t4tool.LidarPointCloud.from_file(ours / name)),
            "SegmentationPointCloud.from_file": trial(segmented),
            "PackReader(path)": trial(lambda name: t4tool.PackReader(pack_of(ours)).close()),
            "find_pack": trial(lambda name: t4tool.find_pack(ours / name)),
        }
        seconds = {name: cost.seconds for name, cost in harness.alternate(trials, rounds=9).items()}

    speed = {name: seconds["baseline"] / value for name, value in seconds.items()}
    scaling = seconds["read_frame"] / seconds["read_frame on two threads"]
    overhead = seconds["LidarPointCloud.from_file"] / seconds["read_frame"]
    targets = {
        "zstd alone, no checksum": "the limit",
        "read_frame": verdict(speed["read_frame"], at_least=3.5),
        "read_frame, the baseline's pack": verdict(speed["read_frame, the baseline's pack"], at_least=3),
        "read_frame on two threads": f"{scaling:.2f} times one thread, {verdict(scaling, at_least=1.7)}",
        "LidarPointCloud.from_file": f"{overhead:.2f} times as long, {verdict(overhead, at_most=1.15)}",
    }
    rows = [[name, 1000 * seconds[name] / len(names), speed[name], targets.get(name, "")] for name in seconds]
    harness.table("Reading frames in random order", ["Call", "ms a frame", "Speed-up", "Target"], rows)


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
