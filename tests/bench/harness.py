"""What the suites share: timing rivals in turns, whole processes with their peak memory, and tables."""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = REPOSITORY.parent / "shared"
BUNDLE = REPOSITORY / "t4tool.pyz"

# A child's peak memory starts at its parent's, so a small process in between starts and measures it.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - start
with open(sys.argv[1], "w") as out:
    print(os.waitstatus_to_exitcode(status), seconds, sum(usage[:2]), usage.ru_maxrss, file=out)
"""


class Unavailable(Exception):
    """A suite cannot run here, and is skipped with this reason."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float = 0.0  # known for whole processes only


def shared(relative):
    """Return a path in the reference data, or skip the suite."""
    if not (SHARED / relative).exists():
        raise Unavailable(f"needs ../shared/{relative}")
    return SHARED / relative


def t4tool(*args):
    """Return the command line that runs the bundle, as users do."""
    if not BUNDLE.exists():
        raise Unavailable("needs t4tool.pyz; run make")
    return [BUNDLE, *args]


def make_scene(out, *options):
    """Model a 0.x dataset on recorded scans, and return its data root."""
    subprocess.run([sys.executable, shared("tools/make_scene.py"), out, *map(str, options)], check=True)
    return Path(out, "0")


def process(command, *, before=None, exit_code=0):
    """Return a trial that runs `command` as a whole process, after an untimed call of `before`."""

    def trial():
        if before:
            before()
        with tempfile.NamedTemporaryFile("r") as report:
            launch = [sys.executable, "-ISc", _MEASURE, report.name, *map(str, command)]
            done = subprocess.run(launch, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            code, seconds, cpu_seconds, peak_kib = report.read().split()
        if int(code) != exit_code:
            raise RuntimeError(f"{' '.join(map(str, command))} ended with {code}: {done.stderr}")
        return Cost(float(seconds), float(cpu_seconds), int(peak_kib) * 1024 / 1e6)

    return trial


def call(function, *, before=None):
    """Return a trial that calls `function` in this process, after an untimed call of `before`."""

    def trial():
        if before:
            before()
        start, cpu_start = time.perf_counter(), time.process_time()
        function()
        return Cost(time.perf_counter() - start, time.process_time() - cpu_start)

    return trial


def alternate(trials, rounds=5):
    """Run a dict of trials in turns, so that all meet the same conditions. Return their median costs."""
    costs = {name: [] for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            costs[name].append(trial())
    return {name: Cost(*map(statistics.median, zip(*runs, strict=True))) for name, runs in costs.items()}


def table(title, header, rows):
    """Print a Markdown table. Floats get three or four significant digits."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        print(f"| {' | '.join(map(str.ljust, line, widths))} |", flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 2 else 3}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def machine():
    from t4tool.native import kernel_name
    from t4tool.pack.zstd import version as zstd_version

    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine())
    return (
        f"{cpu}, {len(os.sched_getaffinity(0))} cores, {kernel_name()} kernels, "
        f"Python {platform.python_version()}, zstd {zstd_version()}"
    )
