"""Kill, stall and race the built file on real NFS, SMB and FUSE, with two mounts as two nodes.

It needs root on Debian. NFS and SMB run in a QEMU guest that has no network device.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.netfs import clusters, disturbances, guest
from tests.netfs.incidents import incidents_on
from tests.netfs.judge import Failure
from tests.netfs.remote import RemoteError
from tests.netfs.scenarios import SCENARIOS
from tests.netfs.trial import Trial

FILE_SYSTEMS = [*clusters.ON_HOST, *clusters.IN_GUEST]
KINDS = "incident", "kill", "gap", "stall", "race"


class Campaign:
    """The trials on one file system."""

    def __init__(self, cluster, args, logs):
        self.cluster, self.args, self.logs = cluster, args, logs
        self.planned, self.passed, self.failed, self.tally = Counter(), Counter(), Counter(), Counter()

    def attempt(self, kind, name, function):
        trial = Trial(self.cluster)
        try:
            with trial:
                result = function(trial)
        except (Failure, RemoteError) as failure:
            self.failed[kind] += 1
            log = self.logs / f"{self.cluster.name}-{kind}-{name}.log"
            log.write_text("\n".join([*trial.log, str(failure), ""]))
            print(f"FAILED {log.stem}: {str(failure).strip().splitlines()[-1][:300]}", flush=True)
            return None
        self.passed[kind] += 1
        self.tally += trial.tally
        return result

    def at_each_step(self, name, reader):
        """Run a scenario undisturbed, and yield a trial for each way to disturb each of its steps."""
        scenario, name = SCENARIOS[name], f"{name}-reader-{reader}" if reader else name
        self.planned["plain"] += 1
        steps = self.attempt(
            "plain", name, partial(disturbances.undisturbed, scenario=scenario, reader=reader)
        )
        for at, step in enumerate(steps or []):
            given, label = {"scenario": scenario, "reader": reader, "at": at}, f"{name}-step-{at}"
            yield "kill", label, partial(disturbances.killed, **given)
            if (
                reader != "b"
                and step.startswith(("rename", "replace"))
                and self.cluster.name in clusters.IN_GUEST
            ):
                yield "gap", label, partial(disturbances.killed, **given, fault="gap")
            if reader == (None, "a", "b")[at % 3]:
                yield "stall", label, partial(disturbances.overtaken, **given)

    def run(self):
        args, trials = self.args, []
        deadline = time.monotonic() + 60 * args.minutes
        if {"kill", "gap", "stall"} & set(args.kinds):
            for name in args.scenarios:
                for reader in None, "a", "b":
                    trials += self.at_each_step(name, reader)
        scenarios = [SCENARIOS[name] for name in args.scenarios]
        for seed in range(args.seed, args.seed + args.races):
            trials.append(
                ("race", f"seed-{seed}", partial(disturbances.raced, scenarios=scenarios, seed=seed))
            )
        random.Random(args.seed).shuffle(trials)  # so that what fits in the time is a fair sample
        trials[:0] = [
            ("incident", function.__name__, function) for function in incidents_on(self.cluster.name)
        ]
        for kind, name, function in trials:
            if kind in args.kinds:
                self.planned[kind] += 1
                if time.monotonic() < deadline:
                    self.attempt(kind, name, function)

    def report(self):
        counts = [
            f"{kind} {self.passed[kind]} of {(self.passed + self.failed)[kind]}" for kind in self.planned
        ]
        print(f"{self.cluster.name}: passed {', '.join(counts)}")
        print(f"  {', '.join(f'{what}: {count}' for what, count in sorted(self.tally.items()))}", flush=True)


def _arguments():
    parser = argparse.ArgumentParser("python -m tests.netfs", description=__doc__)
    parser.add_argument("--file", type=Path, default=guest.HERE.parents[1] / "t4tool.pyz", help="to test")
    parser.add_argument("--on", nargs="+", choices=FILE_SYSTEMS, default=FILE_SYSTEMS)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--races", type=int, default=100, help="on each file system")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="for each file system")
    parser.add_argument("--seed", type=int, default=0, help="of the first race, and of the order of trials")
    return parser.parse_args()


def main():
    args = _arguments()
    guest.BUILD.mkdir(parents=True, exist_ok=True)
    logs = Path(tempfile.mkdtemp(prefix="logs-", dir=guest.BUILD))
    print(f"each failed trial leaves its whole output in {logs}", flush=True)
    program, agents, totals = args.file.resolve(), None, Counter()
    with ExitStack() as stack:
        for name in args.on:
            with ExitStack() as mounted:
                if name in clusters.ON_HOST:
                    cluster = mounted.enter_context(clusters.on_host(name, program))
                else:
                    agents = agents or stack.enter_context(guest.booted(program, logs / "console"))
                    cluster = clusters.in_guest(name, agents)
                campaign = Campaign(cluster, args, logs)
                campaign.run()
            campaign.report()
            totals.update(
                {count: getattr(campaign, count).total() for count in ("planned", "passed", "failed")}
            )
    skipped = totals["planned"] - totals["passed"] - totals["failed"]
    print(f"{totals['passed']} passed, {totals['failed']} failed, {skipped} skipped")
    return bool(totals["failed"])


if __name__ == "__main__":
    sys.exit(main())
