"""Unchanged readers under `run`, `install()` and `mount`, on the default scene, and what the hook costs."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from tests.bench import baseline, harness
from tests.bench.baseline import pack_of
from tests.bench.harness import call, t4tool

FRAMES = 20
ROUNDS = 15
CALLS = 2000

# A reader that knows nothing of t4tool. For each line of input it does one job, and prints the seconds.
_WORKER = """
import os, sys, time
folder, pack, other, calls, prologue = sys.argv[1:]
exec(prologue)
import numpy as np

def read_whole(path):
    with open(path, "rb") as file:
        return file.read()

def open_only(path):
    with open(path, "rb"):
        pass

def by_descriptor(path):
    with open(path, "rb") as file:
        return np.fromfile(file, np.float32)

def from_pack(path, readers=[]):
    if not readers:
        from tests.reference_v1 import Pack
        readers.append(Pack(pack))
    return readers[0].read(os.path.basename(path))

frames, others = sorted(os.path.join(folder, name) for name in os.listdir(folder)), [other] * int(calls)
jobs = {
    "baseline": (from_pack, frames),
    "np.fromfile(path)": (lambda path: np.fromfile(path, dtype=np.float32), frames),
    "open(path).read()": (read_whole, frames),
    "np.fromfile(open(path))": (by_descriptor, frames),
    "even": (lambda path: np.fromfile(path, dtype=np.float32), frames[::2]),
    "odd": (lambda path: np.fromfile(path, dtype=np.float32), frames[1::2]),
    "os.stat": (os.stat, others),
    "open": (open_only, others),
    "os.path.exists, of an absent file": (os.path.exists, [other + "x"] * len(others)),
    "os.listdir": (os.listdir, [os.path.dirname(other)] * len(others)),
}
for line in sys.stdin:
    function, paths = jobs[line.strip()]
    start = time.perf_counter()
    for path in paths:
        function(path)
    print(time.perf_counter() - start, flush=True)
"""
_READS = "np.fromfile(path)", "open(path).read()", "np.fromfile(open(path))"
_OTHER_CALLS = "os.stat", "open", "os.path.exists, of an absent file", "os.listdir"


class Worker:
    def __init__(self, stack, *arguments, prefix=(), prologue=""):
        command = [*prefix, sys.executable, "-c", _WORKER, *arguments, CALLS, prologue]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = stack.enter_context(
            subprocess.Popen(list(map(str, command)), **pipes, text=True, cwd=harness.REPOSITORY)
        )

    def start(self, job):
        print(job, file=self._process.stdin, flush=True)

    def seconds(self):
        return float(self._process.stdout.readline())

    def trial(self, job, before=None):
        def run():
            if before:
                before()
            self.start(job)
            return harness.Cost(self.seconds(), 0.0)

        return run


@contextmanager
def mounted(tree, mountpoint):
    """Yield whether the mount works here."""
    mountpoint.mkdir()
    with subprocess.Popen(t4tool("mount", tree, mountpoint), stdout=subprocess.PIPE) as mount:
        try:
            yield bool(mount.stdout.readline())
        finally:
            mount.terminate()


def main(workdir):
    loose = baseline.default_scene(workdir / "loose", FRAMES)
    subprocess.run(baseline.command("pack", loose), check=True)
    packed, dense = (baseline.twin(loose, workdir / "tree" / codec) for codec in ("v1", "dense"))
    for folder, codec in (packed, "v1"), (dense, "dense"):
        subprocess.run(t4tool("pack", "-q", "--codec", codec, folder), check=True)
        for path in folder.iterdir():
            path.unlink()
        folder.rmdir()
    common = pack_of(loose), loose.parents[1] / "annotation/sample.json"

    def change_packs():
        """The mount then takes the frames for new ones, and Linux drops the pages that it has of them."""
        for pack in (workdir / "tree").rglob("*pack"):
            os.utime(pack)

    with ExitStack() as stack:
        has_mount = stack.enter_context(mounted(workdir / "tree", workdir / "mount"))

        def workers(folder):
            ways = {
                "run": Worker(stack, folder, *common, prefix=t4tool("run", "--")),
                "install()": Worker(stack, folder, *common, prologue="import t4tool; t4tool.install()"),
            }
            if has_mount:
                ways["mount"] = Worker(
                    stack, workdir / "mount" / folder.relative_to(workdir / "tree"), *common
                )
            return ways

        plain, first = Worker(stack, loose, *common), workers(packed)
        reading(plain, first, workers(dense), change_packs)
        scaling(first, workers(packed), change_packs)
        other_files(plain, first["run"])
    starting()


def reading(plain, workers, dense_workers, change_packs):
    trials = {("The baseline's reader", "", "v1"): plain.trial("baseline")}
    trials["Loose files", _READS[0], ""] = plain.trial(_READS[0])
    for way, worker in workers.items():
        before = change_packs if way == "mount" else None
        for job in _READS[: 1 if before else None]:
            trials[way, job, "v1"] = worker.trial(job, before)
        if before:
            trials["mount, read before", _READS[0], "v1"] = worker.trial(_READS[0])
    for way, worker in dense_workers.items():
        trials[way, _READS[0], "dense"] = worker.trial(_READS[0], change_packs if way == "mount" else None)
    costs = harness.alternate(trials, ROUNDS)
    reference = next(iter(costs.values())).seconds
    rows = [[*key, 1000 * cost.seconds / FRAMES, reference / cost.seconds] for key, cost in costs.items()]
    harness.table("Reading a frame", ["Way", "Call", "Pack", "ms a frame", "Speed-up"], rows)


def scaling(first, second, change_packs):
    def together(*pairs):
        for worker, job in pairs:
            worker.start(job)
        for worker, _ in pairs:
            worker.seconds()

    rows = []
    for way in first:
        before = change_packs if way == "mount" else None
        trials = {
            1: call(lambda way=way: together((first[way], _READS[0])), before=before),
            2: call(lambda way=way: together((first[way], "even"), (second[way], "odd")), before=before),
        }
        costs = harness.alternate(trials, 2 * ROUNDS)
        rows.append([way, costs[1].seconds / costs[2].seconds])
    harness.table("Two worker processes against one", ["Way", "Gain"], rows)


def other_files(plain, hooked):
    rows = []
    for job in _OTHER_CALLS:
        costs = harness.alternate({"plain": plain.trial(job), "hooked": hooked.trial(job)}, 3 * ROUNDS)
        usual, ours = (1e6 * cost.seconds / CALLS for cost in costs.values())
        rows.append([job, usual, ours, ours / usual])
    harness.table("Other files", ["Call", "µs", "µs under the hook", "Ratio"], rows)


def starting():
    listing = subprocess.run(t4tool("run", "--", "env", "-0"), capture_output=True, check=True).stdout
    hooked = dict(entry.split(b"=", 1) for entry in listing.split(b"\0") if entry)

    def milliseconds(command, environment):
        start = time.perf_counter()
        subprocess.run(command, env=environment, check=True)
        return 1000 * (time.perf_counter() - start)

    python = [sys.executable, "-c", ""]
    trials = {
        "Python": (python, None),
        "Python with the hook": (python, hooked),
        "t4tool run -- true": (t4tool("run", "--", "true"), None),
    }
    times = zip(*([milliseconds(*trial) for trial in trials.values()] for _ in range(ROUNDS)), strict=True)
    harness.table(
        "Starting", ["Process", "ms"], list(zip(trials, map(statistics.median, times), strict=True))
    )
