"""Run benchmark suites: `python -m tests.bench [SUITE...]`, by default all but the slow ones.

A suite is a module of this package with `main(workdir)`. One that sets `SLOW = True` runs only by name.
"""

import argparse
import importlib
import os
import pkgutil
import sys
import tempfile
import time
from pathlib import Path

from tests.bench import harness


def find_suites():
    names = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    modules = {name: importlib.import_module(f"tests.bench.{name}") for name in names if name != "__main__"}
    return {name: module for name, module in modules.items() if hasattr(module, "main")}


def run():
    suites = find_suites()
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(suites))
    parser.add_argument("--dir", help="where to put the data, which decides the file system that is measured")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(suites):
        parser.error(f"no suite {', '.join(sorted(unknown))}; choose from {', '.join(suites)}")

    # The bundle takes the python3 on PATH, which has to be that of its rivals.
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    print(harness.machine())
    for name in args.suites or [name for name in suites if not getattr(suites[name], "SLOW", False)]:
        print(f"\n## {name}", flush=True)
        start = time.perf_counter()
        with tempfile.TemporaryDirectory(prefix="t4tool-bench-", dir=args.dir) as workdir:
            try:
                suites[name].main(Path(workdir))
            except harness.Unavailable as reason:
                print(f"\nSkipped: {reason}")
        print(f"\n({name} took {time.perf_counter() - start:.0f} s)")


if __name__ == "__main__":
    run()
