"""`sanity` with all rules on, against the time that Python's json takes to parse the same tables."""

import subprocess
import sys

from tests.bench import harness
from tests.bench.convert import add_masks, megabytes

_LOAD = """
import glob, json, sys
tables = [json.load(open(path)) for path in glob.glob(sys.argv[1] + "/annotation/*.json")]
"""


def measure(root, rounds):
    trials = {
        "json": harness.process([sys.executable, "-c", _LOAD, root]),
        "t4tool": harness.process(harness.t4tool("sanity", root)),
    }
    return megabytes(root), *harness.alternate(trials, rounds).values()


def main(workdir):
    def scene(name, frames, boxes):
        return harness.make_scene(workdir / name, "--frames", frames, "--boxes", boxes, "--keep", 50)

    usual, masked, export = scene("usual", 600, 100), scene("2d", 600, 5), workdir / "export"
    subprocess.run(harness.t4tool("convert-v0", usual, "--out", export, "-q"), check=True)
    with_masks = f"{add_masks(masked):,} masks"
    sizes = {
        "6,000 boxes": measure(scene("tenth", 60, 100), 5),
        "60,000 boxes": measure(usual, 5),
        "600,000 boxes": measure(scene("large", 6000, 100), 1),
    }
    others = {with_masks: measure(masked, 3), "60,000 boxes, 1.0": measure(export, 3)}
    harness.table(
        "sanity, against a process that runs json.load on the tables",
        ["Scene", "Tables, MB", "json, s", "t4tool, s", "Ratio", "json, MB", "t4tool, MB"],
        [
            [
                name,
                size,
                plain.seconds,
                ours.seconds,
                ours.seconds / plain.seconds,
                plain.peak_mb,
                ours.peak_mb,
            ]
            for name, (size, plain, ours) in (sizes | others).items()
        ],
    )
