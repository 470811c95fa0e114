"""A dry run and `info --usage` on 5,000 scenes: how close the estimate is, and how long they take."""

import json
import os
import random
import shutil
import subprocess
import time

from tests.bench import harness
from tests.synthetic import make_dataset

N_SCENES = 5000
DRY_RUN = "pack", "--dry-run", "--delete-loose", "--min-age", "0"


def summary_of(*args):
    output = subprocess.run(harness.t4tool(*args, "--json", "-q"), capture_output=True, check=True).stdout
    return json.loads(output)


def link_scenes(tree, channels):
    """Make a scene for each of the folders `channels`, from hard links to its frames and metainfo."""
    for number, channel in enumerate(channels):
        data = tree / f"drive{number // 100:02}/scene{number}/0/data"
        for folder in filter(os.path.isdir, (channel, channel.with_name(f"{channel.name}_INFO"))):
            (data / folder.name).mkdir(parents=True)
            for name in os.listdir(folder):
                os.link(f"{folder}/{name}", f"{data}/{folder.name}/{name}")
    return tree


def unlike_channels(workdir):
    """Return a channel for each recorded sensor, and modelled ones at a standstill and in motion."""
    channels = [
        shutil.copytree(scans, workdir / scans.name / "0/data/LIDAR_CONCAT", copy_function=shutil.copyfile)
        for scans in sorted(harness.shared("data/scans").iterdir())
        if scans.is_dir()
    ]
    for speed in 0, 20:
        root = harness.make_scene(workdir / f"speed{speed}", "--frames", 3, "--speed", speed, "--boxes", 0)
        channels.append(root / "data/LIDAR_CONCAT")
    for channel in channels:
        channel.chmod(0o755)
    return channels


def accuracy(workdir):
    channels = unlike_channels(workdir)
    chosen = random.Random(0).choices(channels, k=N_SCENES)
    tree, rows = link_scenes(workdir / "tree", chosen), []
    for codec in "v1", "dense":
        real_bytes = 0
        for channel in channels:
            options = "--codec", codec, "--overwrite"
            real_bytes += chosen.count(channel) * summary_of("pack", *options, channel)["packed_bytes"]
        start, before = time.perf_counter(), os.times()
        summary = summary_of(*DRY_RUN, "--codec", codec, tree)
        cost = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
        error = 100 * (summary["packed_bytes"] / real_bytes - 1)
        rows.append([codec, summary["raw_bytes"] / 1e9, summary["sampled_frames"], f"{error:+.2f}", *cost])
    title = f"The estimate for {N_SCENES:,} scenes of {len(channels)} sorts, against really packing them"
    harness.table(title, ["Codec", "GB", "Frames sampled", "Error, %", "Seconds", "CPU seconds"], rows)


def many_files(workdir):
    rows = []
    for n_scenes, n_frames in (N_SCENES, 20), (N_SCENES // 20, 200):
        make_dataset(scene := workdir / f"scene{n_frames}", frames=n_frames, points=200)
        tree = link_scenes(workdir / f"tree{n_frames}", [scene / "0/data/LIDAR_CONCAT"] * n_scenes)
        commands = {
            "dry run": harness.t4tool(*DRY_RUN, tree),
            "info --usage": harness.t4tool("info", "--usage", tree),
            "du": ["du", "-s", tree],
        }
        for name, command in commands.items():
            cost = harness.process(command)()
            rows.append([f"{n_scenes:,} x {n_frames}", name, *cost])
    header = ["Scenes x frames", "Command", "Seconds", "CPU seconds", "Peak MB"]
    harness.table("Small frames, each with its metainfo", header, rows)


def main(workdir):
    accuracy(workdir)
    many_files(workdir)
