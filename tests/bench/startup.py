"""Starting the built file, against importing NumPy with the same Python."""

import shutil
from functools import partial

from tests.bench import harness
from tests.synthetic import make_dataset


def main(workdir):
    bundle = harness.t4tool()[-1]
    cache = workdir / "cache"
    version = ["env", f"XDG_CACHE_HOME={cache}", bundle, "--version"]
    info = [*version[:-1], "info", make_dataset(workdir / "scene", frames=1)]
    clear_cache = partial(shutil.rmtree, cache, ignore_errors=True)
    first = {"t4tool.pyz --version, first start": harness.process(version, before=clear_cache)}
    trials = {
        "t4tool.pyz --version, warm": harness.process(version),
        "t4tool.pyz info, on one frame": harness.process(info),
        "python -c pass": harness.process(["env", "python3", "-c", "pass"]),
        "python -c 'import numpy'": harness.process(["env", "python3", "-c", "import numpy"]),
    }
    costs = harness.alternate(first, rounds=5) | harness.alternate(trials, rounds=21)
    numpy_seconds = costs["python -c 'import numpy'"].seconds
    rows = [[name, 1000 * cost.seconds, cost.seconds / numpy_seconds] for name, cost in costs.items()]
    harness.table("Start-up", ["Command", "ms", "Against NumPy"], rows)
