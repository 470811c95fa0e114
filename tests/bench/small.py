"""Very many small things: the frames of a channel, and the packs that one data loader reads."""

import subprocess
import sys

from t4tool import pack_directory
from tests.bench import baseline, harness
from tests.bench.baseline import pack_of, pack_remover
from tests.bench.harness import process, t4tool
from tests.channels import frame, make_channel, name_of

N_PACKS, N_FRAMES = 2000, 600

READ_FROM_EACH = """
import os, sys, time, t4tool
def resident_mb():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
def ms_a_frame(paths):
    start = time.perf_counter()
    for path in paths:
        t4tool.read_points(path)
    return 1000 * (time.perf_counter() - start) / len(paths)
first, *paths = sys.stdin.read().splitlines()
t4tool.read_points(first)
before = resident_mb()
times = ms_a_frame(paths), ms_a_frame(paths)
print(resident_mb() - before, *times)
"""


def tiny_frames(workdir):
    options = "--frames", 2000, "--keep", 50, "--boxes", 0
    scene = harness.make_scene(workdir / "scene", *options) / baseline.CHANNEL
    bare, theirs = (baseline.twin(scene, workdir / name) for name in ("bare", "theirs"))
    subprocess.run(baseline.command("pack", theirs), check=True)
    folders = {"in their scene": scene, "without table or metainfo": bare}
    trials = {
        (command, place, jobs): process(t4tool(command, "-j", jobs, folder), before=before)
        for place, folder in folders.items()
        for command, before in [("pack", pack_remover(folder)), ("verify", None)]
        for jobs in (1, 2)
    }
    trials |= {"baseline": process(baseline.command("verify", theirs)), "start": process(t4tool("--version"))}
    ms = {key: 1000 * cost.seconds for key, cost in harness.alternate(trials, rounds=7).items()}
    rows = [["baseline verify", ms["baseline"], 1.0, ""], ["--version", ms["start"], "", ""]]
    for command in "verify", "pack":
        for place in folders:
            one, two = ms[command, place, 1], ms[command, place, 2]
            rows.append(
                [f"{command}, {place}", one, ms["baseline"] / one if command == "verify" else "", one / two]
            )
    harness.table("2,000 frames of 200 points", ["Command", "ms with -j 1", "Speed-up", "Gain of -j 2"], rows)


def kept_indexes(workdir):
    rows = []
    namings = {"numbers": name_of, "times in nanoseconds": lambda i: f"{17 * 10**17 + i * 10**8}.pcd.bin"}
    for naming, name_for in namings.items():
        folder = make_channel(workdir / naming, {name_for(i): frame(i, 300 + i) for i in range(N_FRAMES)})
        pack_directory(folder)
        paths = []
        for number in range(1 + N_PACKS):
            copy = workdir / naming / f"scene{number}" / baseline.CHANNEL
            copy.parent.mkdir(parents=True)
            pack_of(copy).hardlink_to(pack_of(folder))
            paths.append(f"{copy}/{name_for(number % N_FRAMES)}")
        figures = subprocess.check_output(
            [sys.executable, "-c", READ_FROM_EACH], input="\n".join(paths), text=True
        )
        rows.append([naming, *map(float, figures.split())])
    header = ["Frame names", "MB kept", "First read of a pack, ms", "Later reads, ms"]
    harness.table(f"Reading by path from {N_PACKS:,} packs of {N_FRAMES} small frames", header, rows)


def main(workdir):
    tiny_frames(workdir)
    kept_indexes(workdir)
