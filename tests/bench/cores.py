"""What a second core gains `pack`. With `--dir /dev/shm`, the disk takes no share of the cores."""

import os
import shlex

from tests.bench import baseline, harness
from tests.bench.baseline import pack_of
from tests.bench.harness import process, t4tool


def gains(frames, out, rounds):
    """Return the seconds of one core, of two, and of two processes that share the frames and nothing else."""
    whole, *halves = (
        baseline.channel_of(part, out / name)
        for name, part in [("whole", frames), ("even", frames[::2]), ("odd", frames[1::2])]
    )

    def remove_packs():
        for folder in whole, *halves:
            pack_of(folder).unlink(missing_ok=True)
        os.sync()

    even, odd = (shlex.join(map(str, t4tool("pack", "-j", 1, half))) for half in halves)
    commands = [t4tool("pack", "-j", jobs, whole) for jobs in (1, 2)]
    commands.append(["sh", "-ec", f"{even} & {odd}; wait $!"])
    trials = {i: process(command, before=remove_packs) for i, command in enumerate(commands)}
    return [cost.seconds for cost in harness.alternate(trials, rounds).values()]


def main(workdir):
    frames = sorted(baseline.default_scene(workdir / "scene").iterdir())
    rows = []
    for copies, rounds in (1, 21), (10, 3):
        one, two, apart = gains(frames * copies, workdir / f"{copies}", rounds)
        rows.append([copies * len(frames), one, two, one / two, one / apart])
    header = ["Frames", "-j 1, s", "-j 2, s", "Gain", "The limit: two processes, half each"]
    harness.table("pack on two cores against one", header, rows)
