"""Trees of many small scenes: a night with nothing to do, and a first night."""

import os
import shutil
import subprocess
from collections import Counter

from t4tool.workers import default_jobs
from tests.bench import harness
from tests.channels import NOW, frame, index_of, make_channel, name_of, pack_of
from tests.synthetic import simulate_scan

SIZES = 500, 5000
FRAMES = 20
COMMANDS = {"pack --delete-loose": ["pack", "--delete-loose"], "info": ["info"]}
SMALL_CHANNELS = {
    "3 frames of 2,000 points": (1000, 3, 2000),
    "10 frames of 20,000 points": (100, 10, 20_000),
}


def packed_scene(root):
    folder = make_channel(root / "0", {name_of(i): frame(i, 50) for i in range(FRAMES)}, "LIDAR_CONCAT")
    for other in "annotation", "data/CAM_FRONT", "data/CAM_BACK", "data/LIDAR_CONCAT_INFO":
        (root / "0" / other).mkdir()
    subprocess.run(harness.t4tool("pack", "--delete-loose", "-q", root, *NOW), check=True)
    return pack_of(folder)


def make_tree(tree, scene, n_scenes):
    for number in range(n_scenes):
        shutil.copytree(scene, tree / f"drive{number // 100}" / f"scene{number}")
    return tree


def trace(command, tree, log):
    """Return the system calls on files of `tree`, by name, and the bytes read from them."""
    subprocess.run(
        ["strace", "-f", "-ff", "-y", "-s0", "-e", "trace=%file,%desc", "-o", log / "thread", *command],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    calls, n_bytes = Counter(), 0
    for path in list(log.iterdir()):
        for line in path.read_text().splitlines():
            if str(tree) in line and not line.startswith("execve"):
                name = line.partition("(")[0]
                calls[name] += 1
                n_bytes += int(line.rpartition("= ")[2]) if "read" in name and "link" not in name else 0
        path.unlink()
    return calls, n_bytes


def idle_nights(workdir):
    pack = packed_scene(workdir / "scene")
    trees = {size: make_tree(workdir / f"tree{size}", workdir / "scene", size) for size in SIZES}
    os.sync()
    costs = harness.alternate(
        {
            (name, size): harness.process(harness.t4tool(*args, tree))
            for name, args in COMMANDS.items()
            for size, tree in trees.items()
        },
        rounds=3,
    )
    few, many = SIZES
    harness.table(
        f"Nothing to do, in scenes of {FRAMES} packed frames",
        ["Command", f"{few:,} scenes, s", "MB", f"{many:,} scenes, s", "MB", "Growth in time"],
        [
            [
                name,
                *(figure for size in SIZES for figure in costs[name, size][::2]),
                costs[name, many].seconds / costs[name, few].seconds,
            ]
            for name in COMMANDS
        ],
    )

    if not shutil.which("strace"):
        print("\nCounting the file-system calls needs strace.")
        return
    not_blobs = pack.stat().st_size - sum(entry["size"] for entry in index_of(pack)["frames"])
    (workdir / "log").mkdir()
    rows = []
    for name, args in COMMANDS.items():
        calls, n_bytes = trace(harness.t4tool(*args, trees[few]), trees[few], workdir / "log")
        kinds = ", ".join(f"{call} {n / few:.0f}" for call, n in calls.most_common() if n >= few / 2)
        rows.append([name, calls.total() / few, kinds, n_bytes / few, not_blobs])
    harness.table("For each scene", ["Command", "Calls", "Of these", "Bytes read", "Index and magic"], rows)


def first_nights(workdir):
    jobs, rows = default_jobs(), []
    for name, (n_scenes, n_frames, n_points) in SMALL_CHANNELS.items():
        scene, tree = workdir / f"loose{n_scenes}", workdir / f"small{n_scenes}"
        make_channel(
            scene / "0", {name_of(i): simulate_scan(i, points=n_points).tobytes() for i in range(n_frames)}
        )
        make_tree(tree, scene, n_scenes)

        def remove_packs(tree=tree):
            for pack in tree.rglob("*.pack"):
                pack.unlink()
            os.sync()

        trials = {
            n: harness.process(harness.t4tool("pack", "-j", n, tree), before=remove_packs) for n in (1, jobs)
        }
        costs = harness.alternate(trials, rounds=3)
        one, every = costs[1].seconds, costs[jobs].seconds
        rows.append([f"{n_scenes:,} x {name}", one, every, one / every, costs[jobs].cpu_seconds / every])
    header = ["Channels", "1 thread, s", f"{jobs} threads, s", "Speed-up", "Cores busy"]
    harness.table("Packing many small channels of simulated frames", header, rows)


def main(workdir):
    idle_nights(workdir)
    first_nights(workdir)
