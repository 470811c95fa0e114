"""The ways in which a scenario is disturbed. Node a runs the command, and b is the other node."""

import random
import signal
from functools import partial

from tests.netfs import judge
from tests.netfs.scenarios import NIGHTLY, frames_of
from tests.netfs.trial import BUSY

# What can be so while frames arrive and another node is at work.
_TRUE_ALARMS = "not in the pack", "--overwrite would lose", "no pack", "differ"
_ROUNDS = 3


def _begin(trial, scenario, reader):
    trial.begin(scenario.frames, scenario.start(trial.packed), scenario.is_damaged)
    trial.hold(reader)


def _left_of(scenario, files):
    return judge.what_is_left(files, scenario.frames, scenario.pack, scenario.stay_loose, scenario.encoding)


def _finish_with_nightly(trial, node):
    def left(files):
        return judge.what_is_left(files, trial.frames, [*judge.packs(files), judge.PACK][0], stay_loose=False)

    trial.finish(node, NIGHTLY, left)
    trial.check("a", "b")


def _finish(trial, scenario, node, done):
    """Let the reader go, and rerun the command unless `done` has finished the job."""
    trial.release()
    if done.code or _left_of(scenario, trial.files()):
        trial.finish(node, scenario.command, partial(_left_of, scenario))
    trial.check("a", "b")


def undisturbed(trial, scenario, reader):
    """Return the command's steps. Only a reader may make it busy."""
    _begin(trial, scenario, reader)
    done = trial.run("a", scenario.command)
    trial.expect(done, 0, BUSY if reader else 0)
    trial.tally["busy with a reader"] += done.code == BUSY
    _finish(trial, scenario, "a", done)
    return done.steps


def killed(trial, scenario, reader, at, fault="kill"):
    """Kill the command before a step, or inside it. The rerun is on the reader's node, or on each in turn."""
    _begin(trial, scenario, reader)
    done = trial.run("a", scenario.command, fault=fault, at=at)
    if fault == "gap":
        trial.observer.delay(0)
    trial.expect(done, -signal.SIGKILL, 0, BUSY)
    trial.tally["kills"] += done.code == -signal.SIGKILL
    trial.check("a", "b")
    node = reader or "ab"[at % 2]
    if node == "b":
        trial.let_locks_lapse()
    done = trial.run(node, scenario.command)
    trial.expect(done, 0, BUSY)
    _finish(trial, scenario, node, done)


def overtaken(trial, scenario, reader, at):
    """Stall the command before a step, until the other node has broken its lock and packed a new frame."""
    _begin(trial, scenario, reader)
    stalled = trial.start("a", scenario.command, fault="stall", at=at)
    done = trial.wait(stalled)
    trial.let_locks_lapse()
    trial.deliver("b")
    if scenario.is_damaged:
        trial.expect(trial.run("b", scenario.command), 0, BUSY)
    other = trial.run("b", NIGHTLY)
    trial.expect(other, 0, BUSY, true_alarms=_TRUE_ALARMS)
    trial.tally["takeovers"] += not done and other.code == 0
    trial.check()
    trial.expect(done or trial.resume(stalled), 0, BUSY, true_alarms=_TRUE_ALARMS)
    trial.release()
    trial.check("a", "b")
    if "--overwrite" in scenario.command:  # which nothing else would do
        trial.let_locks_lapse()
        trial.expect(trial.run("b", scenario.command), 0, BUSY, true_alarms=_TRUE_ALARMS)
    _finish_with_nightly(trial, "a")


def raced(trial, scenarios, seed):
    """Both nodes take in frames and run commands at once. Some are killed, and readers fill the caches."""
    choose = random.Random(seed)
    commands = [scenario.command for scenario in scenarios]
    commands += [NIGHTLY] * len(commands)
    first = choose.choice(scenarios)
    trial.begin(frames_of(0, 1), trial.packed(frames_of(0, 1)), first.is_damaged)
    trial.hold(choose.choice([None, "a", "b"]))
    if first.is_damaged:
        for process in [trial.start(node, first.command, seed=choose.random()) for node in "ab"]:
            trial.expect(trial.wait(process), 0, BUSY)
        trial.expect(trial.run("a", first.command), 0, BUSY)  # both may have stepped back
    for _ in range(_ROUNDS):
        processes = []
        for node in choose.sample("ab", 2):
            if choose.random() < 0.7:
                trial.deliver(node)
            fault = {"fault": "kill", "at": choose.randrange(20)} if choose.random() < 0.2 else {}
            processes.append(trial.start(node, choose.choice(commands), seed=choose.random(), **fault))
        for done in [trial.wait(process) for process in processes]:
            trial.expect(done, 0, BUSY, -signal.SIGKILL, true_alarms=_TRUE_ALARMS)
            trial.tally["kills"] += done.code == -signal.SIGKILL
            trial.tally["busy in a race"] += done.code == BUSY
        trial.check(choose.choice("ab"))
        trial.let_locks_lapse()
    trial.release()
    _finish_with_nightly(trial, choose.choice("ab"))
