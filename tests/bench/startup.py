"""Starting the built file, against importing NumPy with the same Python."""

import os
import shutil
import sys
from pathlib import Path

from tests.bench import harness


def main(workdir):
    bundle = harness.t4tool()[-1]
    cache = workdir / "cache"
    settings = "env", f"XDG_CACHE_HOME={cache}", f"PATH={Path(sys.executable).parent}:{os.defpath}"
    version = [*settings, bundle, "--version"]
    trials = {
        "t4tool.pyz --version, first start": harness.process(
            version, before=lambda: shutil.rmtree(cache, ignore_errors=True)
        ),
        "t4tool.pyz --version, warm": harness.process(version),
        "python -c pass": harness.process([*settings, "python3", "-c", "pass"]),
        "python -c 'import numpy'": harness.process([*settings, "python3", "-c", "import numpy"]),
    }
    costs = harness.alternate(trials, rounds=9)
    numpy_seconds = costs["python -c 'import numpy'"].seconds
    rows = []
    for name, cost in costs.items():
        ratio = cost.seconds / numpy_seconds
        target = harness.verdict(ratio, at_most=1) if name.endswith("warm") else ""
        rows.append([name, 1000 * cost.seconds, ratio, target])
    harness.table("Start-up", ["Command", "ms", "Against NumPy", "Target"], rows)
