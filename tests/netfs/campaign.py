"""Choosing, running and counting the trials on one file system."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

from tests.netfs import disturbances
from tests.netfs.clusters import IN_GUEST
from tests.netfs.incidents import incidents_on
from tests.netfs.judge import Failure
from tests.netfs.remote import RemoteError
from tests.netfs.scenarios import SCENARIOS
from tests.netfs.trial import Trial

KINDS = "incident", "kill", "gap", "stall", "race"
_READERS = None, "a", "b"  # the node on which the pack is held open


class Campaign:
    """Runs one trial at a time on each of `clusters`, which are alike."""

    def __init__(self, clusters, args, logs):
        self._name, self._args, self._logs = clusters[0].name, args, logs
        self._deadline = time.monotonic() + 60 * args.minutes
        self._idle, self._pool = SimpleQueue(), ThreadPoolExecutor(len(clusters))
        for cluster in clusters:
            self._idle.put(cluster)
        self._verdicts, self._tallies = [], []

    def run(self):
        """Print the counts, and return how many trials passed, failed and were skipped for want of time."""
        args, scenarios = self._args, [SCENARIOS[name] for name in self._args.scenarios]
        trials = list(self._at_each_step()) if {"kill", "gap", "stall"} & set(args.kinds) else []
        for seed in range(args.seed, args.seed + args.races):
            trials.append(
                ("race", f"seed-{seed}", partial(disturbances.raced, scenarios=scenarios, seed=seed))
            )
        random.Random(args.seed).shuffle(trials)  # so that what fits in the time is a fair sample
        trials[:0] = [("incident", function.__name__, function) for function in incidents_on(self._name)]
        list(self._pool.map(self._attempt, [trial for trial in trials if trial[0] in args.kinds]))

        passed = Counter(kind for kind, verdict in self._verdicts if verdict == "passed")
        tried = Counter(kind for kind, verdict in self._verdicts if verdict != "skipped")
        print(
            f"{self._name}: passed", ", ".join(f"{kind} {passed[kind]} of {n}" for kind, n in tried.items())
        )
        tally = sum(self._tallies, Counter())
        print(" ", ", ".join(f"{what}: {count}" for what, count in sorted(tally.items())), flush=True)
        return Counter(verdict for _, verdict in self._verdicts)

    def _at_each_step(self):
        """Run each scenario undisturbed, and yield a trial for each way to disturb each of its steps."""
        cases = {
            f"{name}-reader-{reader}" if reader else name: {"scenario": SCENARIOS[name], "reader": reader}
            for name in self._args.scenarios
            for reader in _READERS
        }
        plain = [("plain", name, partial(disturbances.undisturbed, **case)) for name, case in cases.items()]
        for name, steps in zip(cases, self._pool.map(self._attempt, plain), strict=True):
            for at, step in enumerate(steps or []):
                case, label = {**cases[name], "at": at}, f"{name}-step-{at}"
                if step.endswith("write") and steps[at - 1] == step == steps[at + 1]:
                    continue  # a temporary file is as unfinished here as before its last write
                yield "kill", label, partial(disturbances.killed, **case)
                if step.startswith(("rename", "replace")) and self._name in IN_GUEST:
                    yield "gap", label, partial(disturbances.killed, **case, fault="gap")
                if case["reader"] == _READERS[at % len(_READERS)]:
                    yield "stall", label, partial(disturbances.overtaken, **case)

    def _attempt(self, planned):
        kind, name, function = planned
        if time.monotonic() > self._deadline:
            self._verdicts.append((kind, "skipped"))
            return None
        trial = Trial(self._idle.get())
        try:
            with trial:
                result = function(trial)
        except (Failure, RemoteError) as failure:
            self._verdicts.append((kind, "failed"))
            log = self._logs / f"{self._name}-{kind}-{name}.log"
            log.write_text("\n".join([*trial.log, str(failure), ""]))
            print(f"FAILED {log.stem}: {str(failure).strip().splitlines()[-1][:300]}", flush=True)
            return None
        finally:
            self._idle.put(trial.cluster)
        self._verdicts.append((kind, "passed"))
        self._tallies.append(trial.tally)
        return result
