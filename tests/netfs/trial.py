"""One dataset on a cluster: running commands on it from either node, and having it judged."""

import itertools
import signal
import time
from collections import Counter
from typing import NamedTuple

from tests.netfs import judge
from tests.netfs.judge import FOLDER, PACK, require
from tests.netfs.scenarios import as_loose, frames_of

BUSY = 75
_LOCK_LAPSES_SECONDS = 130
_SETTLE_SECONDS = 5  # SMB keeps a file open for up to two seconds after it was closed

_numbers = itertools.count()
_made_packs = {}


class Done(NamedTuple):
    code: int
    stdout: str
    stderr: str
    steps: list[str]


class Trial:
    """Context with a new dataset. Its name is new too, so that no node has cached anything about it."""

    def __init__(self, cluster):
        self.cluster, self.observer = cluster, cluster.observer
        self._name = f"scene{next(_numbers)}"
        self.served = f"{cluster.served}/{self._name}"
        self.frames = {}  # what must never be lost
        self.log, self.tally = [], Counter()
        self._originals = {}  # of damaged packs, which count as them until they are repaired
        self._reader = None  # the node where packs are held open

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        if error:
            self.log += [f"server: {path} ({len(c or '')} bytes)" for path, c in sorted(self.files().items())]
            for node in self.cluster.nodes.values():
                node.agent.kill_all()
            self.observer.release()
        self.observer.remove(self.served)

    def root(self, node):
        return f"{self.cluster.nodes[node].mount}/{self._name}"

    def files(self):
        return self.observer.snapshot(self.served)

    def packed(self, frames, options=""):
        """The files of a dataset with only a pack of `frames`, made on the server's own disk."""
        key = options, *frames.items()
        if key not in _made_packs:
            root = f"{self.served}-packed"
            self.observer.put(root, as_loose(frames))
            done = Done(*self.cluster.nodes["a"].agent.run(["pack", *options.split(), root]))
            assert done.code == 0, done
            files = self.observer.snapshot(root)
            _made_packs[key] = {pack: files[pack] for pack in judge.packs(files)}
            self.observer.remove(root)
        return _made_packs[key]

    def begin(self, frames, files, is_damaged=False):
        self.frames = dict(frames)
        if is_damaged:
            damaged = judge.with_a_flipped_bit(files[PACK])
            self._originals[damaged], files = files[PACK], {**files, PACK: damaged}
        self.observer.put(self.served, files)

    def deliver(self, node):
        """Have one more frame arrive."""
        ((name, content),) = frames_of(len(self.frames)).items()
        self.log.append(f"{node}: {name} arrives")
        self.observer.deliver(f"{self.root(node)}/{FOLDER}", name, content)
        self.frames[name] = content

    def start(self, node, command, **fault):
        """Return a process to `wait` for. See `agent.start` for the faults."""
        self.log.append(f"{node}: t4tool {command} {fault or ''}")
        argv = [*command.split(), "-j", "1", self.root(node)]
        argv += [] if argv[0] in ("verify", "info") else ["--wait", "0"]
        return node, self.cluster.nodes[node].agent.start(argv, served=self.served, **fault)

    def wait(self, process):
        """Return how the process ended, or None if it has stalled."""
        node, pid = process
        outcome = self.cluster.nodes[node].agent.wait(pid)
        if outcome == "stalled":
            return None
        done = Done(*outcome)
        lines = [*done.steps, *done.stdout.splitlines(), *done.stderr.splitlines(), f"exit {done.code}"]
        self.log += [f"{node}:     {line.replace(f'{self.root(node)}/', '')}" for line in lines]
        return done

    def resume(self, process):
        node, pid = process
        self.cluster.nodes[node].agent.send(pid, int(signal.SIGCONT))
        return self.wait(process)

    def run(self, node, command, **fault):
        return self.wait(self.start(node, command, **fault))

    def let_locks_lapse(self):
        self.observer.age_locks(f"{self.served}/data", _LOCK_LAPSES_SECONDS)

    def hold(self, node):
        """Have a reader on `node`, if that is not None, open the packs and keep them open."""
        self._reader = node
        for pack in judge.packs(self.files()) if node else []:
            self.log.append(f"{node}: a reader opens {pack}")
            self.observer.hold(f"{self.root(node)}/{pack}")

    def release(self):
        """The reader gets what the pack held when it was opened, what it holds now, or an error."""
        self._reader = None
        for name, first, last in self.observer.release():
            self.log.append(f"the reader reads {name}: {last if isinstance(last, str) else 'ok'}")
            self.tally["errors of a reader whose pack was replaced"] += isinstance(last, str)
            require(
                isinstance(last, str) or last in (first, self.frames[name]), f"MISREAD: {name}, held open"
            )

    def _kept_files(self):
        files = self.files()
        judge.require_kept({path: self._originals.get(c, c) for path, c in files.items()}, self.frames)
        return files

    def check(self, *readers):
        """No frame is lost, and `read_points` gives each one on the nodes `readers`."""
        files = self._kept_files()
        is_damaged = any(content in self._originals for content in files.values())
        for node in readers:
            outcomes = self.observer.read([f"{self.root(node)}/{FOLDER}/{name}" for name in self.frames])
            for name, outcome in zip(self.frames, outcomes, strict=True):
                if is_damaged and str(outcome).startswith("DamagedPackError"):
                    continue
                # Linux's SMB client cannot open a replaced file while the old one is open on its node.
                if self.cluster.name == "smb" and node == self._reader and "[Errno 116]" in str(outcome)[:30]:
                    self.tally["reads refused while an old pack was open"] += 1
                    continue
                require(not isinstance(outcome, str), f"UNREADABLE: on {node}, {outcome}")
                require(outcome == self.frames[name], f"MISREAD: {name} on {node}")

    def expect(self, done, *codes, true_alarms=()):
        """Require one of the exit codes, or an alarm that is true. A loss is told first."""
        is_true = done.code == 1 and any(text in done.stderr for text in true_alarms)
        if done.code not in codes and not is_true:
            self.check()
            raise judge.Failure(f"FALSE ALARM: exit {done.code}: {done.stderr.strip()}")

    def finish(self, node, command, what_is_left):
        """Run `command` until it has done its job. It may be busy for a moment, and no more than that."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        for attempt in itertools.count():
            is_last = attempt > 2 and time.monotonic() > deadline
            self.let_locks_lapse()
            done = self.run(node, command)
            self.expect(done, 0, BUSY)
            left = what_is_left(self._kept_files()) or (done.code and done.stderr)
            if not left:
                return
            require(not is_last, f"UNFINISHED: {left}")
            self.tally["further reruns"] += 1
            time.sleep(0.7)
