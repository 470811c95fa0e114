"""Size and speed on inputs other than the default scene, and on the worst cases."""

import shutil

import numpy as np

from t4tool import PackReader
from t4tool.pack import planar
from t4tool.pack.layout import PackLayout
from tests.bench import baseline, harness
from tests.bench.baseline import pack_of, pack_remover
from tests.bench.harness import process, t4tool


def inputs(out):
    """Yield each input's name, whether it is recorded or modelled, its channel folder and its width."""
    scans = harness.shared("data/scans")
    folders = sorted(path for path in scans.iterdir() if path.is_dir())
    for folder in folders:
        copy = shutil.copytree(folder, out / "0" / baseline.CHANNEL, copy_function=shutil.copyfile)
        copy.chmod(0o755)
        yield folder.name, "recorded", copy, 7 if "7col" in folder.name else 5

    def rig(*names):
        return "--scans", *(scans / name for name in names)

    default = "opencalib-pandar64", "nebula-pandar40p", "nebula-qt64", "nebula-vlp16"
    for name, n_frames, *options in [
        ("another seed", 2, "--seed", 7),
        ("rings", 2, "--ring", "channel"),
        ("standstill", 2, "--speed", 0, "--yaw-rate", 0),
        ("seven columns", 2, "--columns", 7),
        ("rig: two Ousters and a VLP-16", 2, *rig("ouster-os1-128", "ouster-os0-128", "nebula-vlp16")),
        ("rig: a Pandar64 and two HDL-32E", 2, *rig("opencalib-pandar64", "nuscenes", "nuscenes")),
        ("rig: four mixed sensors", 2, *rig("nuscenes", "nebula-ot128-xyz", "cloudini-dds", "nebula-at128")),
        ("rig: three with doubled points", 2, *rig(*["cloudini-dds"] * 3)),
        ("200 frames of 4,000 points", 200, "--keep", 1000, "--boxes", 0),
        ("one frame of 2 million points", 1, *rig(*default * 14)),
    ]:
        folder = harness.make_scene(out, "--frames", n_frames, *options) / baseline.CHANNEL
        yield name, "modelled", folder, 7 if "--columns" in options else 5


def verifying_speed(folder, theirs):
    trials = {
        "theirs": process(baseline.command("verify", theirs)),
        "ours": process(t4tool("verify", "-j", 1, folder)),
    }
    costs = harness.alternate(trials, rounds=3)
    return costs["theirs"].seconds / costs["ours"].seconds


def reading_speeds(folder, theirs):
    """Return the speed-ups of read_frame and of its limit, zstd alone."""
    with baseline.module().Pack(pack_of(theirs)) as reference, PackReader(pack_of(folder)) as reader:
        blobs = {name: reference.stored(e["offset"], e["size"]) for name, e in reference.entries.items()}
        readers = (
            reference.read,
            reader.read_frame_by_name,
            lambda name: reference.zstd.decompress(blobs[name]),
        )
        trials = {read: harness.call(lambda read=read: sum(map(len, map(read, blobs)))) for read in readers}
        plain, *others = harness.alternate(trials, rounds=9).values()
    return [plain.seconds / cost.seconds for cost in others]


def sizes(workdir):
    rows = []
    for name, kind, folder, width in inputs(workdir / "input"):
        theirs = baseline.twin(folder, workdir / "input/theirs")
        their_cost = process(baseline.command("pack", theirs, "--columns", width))()
        trial = process(
            t4tool("pack", "-j", 1, "--num-pts-feats", width, folder), before=pack_remover(folder)
        )
        our_cost = harness.alternate({name: trial}, rounds=3)[name]
        assert not baseline.module().differing(folder)
        size, raw = baseline.blob_bytes(folder), sum(path.stat().st_size for path in folder.iterdir())
        excess = size / baseline.blob_bytes(theirs)
        speeds = (
            their_cost.seconds / our_cost.seconds,
            verifying_speed(folder, theirs),
            *reading_speeds(folder, theirs),
        )
        rows.append([name, kind, raw / 1e6, raw / size, f"{excess:.4f}", *speeds])
        shutil.rmtree(workdir / "input")
    header = ["Input", "Data", "MB", "Ratio", "Blob size", "pack -j 1", "verify -j 1", "read_frame", "zstd"]
    harness.table(
        "Size and speed against the baseline; start-up dominates the commands on small inputs", header, rows
    )


def worst_cases(workdir):
    usual = next(baseline.default_scene(workdir / "usual", frames=1).iterdir()).read_bytes()
    random, n_points = np.random.default_rng(0), len(usual) // 20

    def pattern(period):
        return np.resize(np.frombuffer(random.bytes(period), np.uint8), len(usual)).tobytes()

    frames = {
        "default scene": usual,
        "zeros": bytes(len(usual)),
        "random bytes": random.bytes(len(usual)),
        **{f"a pattern of {period} bytes": pattern(period) for period in (3, 7, 61, 1009)},
    }
    searched_throughout = {  # no plane is noise or runs, so these are the slowest known
        "random small integers": random.integers(4, size=(n_points, 5)).astype("<f4").tobytes(),
        "random bytes of two values": random.integers(2, size=len(usual), dtype=np.uint8).tobytes(),
    }
    frames |= searched_throughout
    dtypes = PackLayout.from_num_pts_feats(5).dtypes
    trials = {
        name: harness.call(lambda rows=rows: planar.encode(rows, dtypes)) for name, rows in frames.items()
    }
    costs = harness.alternate(trials, rounds=9)
    rows = []
    for name, cost in costs.items():
        rate = costs["default scene"].seconds / cost.seconds
        rows.append([name, len(usual) / 1e6 / cost.seconds, rate])
    header = ["Frame", "MB/s", "Against the default scene"]
    harness.table("Encoding one frame, with its check", header, rows)


def main(workdir):
    sizes(workdir)
    worst_cases(workdir)
