"""Race workers on one channel while killing and stalling them: `python -m tests.stress --trials 300`.

Three packers rebuild at different levels, a converter changes the kind of pack, three deleters delete, a
writer adds frames, and `verify`, `repair` and a reader look on. No frame may be lost, no read wrong and no
alarm false.
"""

import argparse
import json
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from t4tool import PackReader, read_points
from t4tool.cli.main import main as command
from tests.channels import (
    DENSE,
    NOW,
    assert_succeeds,
    dense_of,
    entries_of,
    frame,
    make_channel,
    name_of,
    pack_of,
    packed,
    smooth_frame,
    write_metainfo,
)
from tests.faults import Child, age, owners, run

SECONDS = 0.7
FIRST_FRAMES, POINTS = 3, 100
# What is true of a channel while frames arrive, each with the commands that may say so.
TRUE_ALARMS = {
    "not in the pack, or only in part": {"delete", "verify"},
    "incomplete, with": {"delete", "pack"},
    "--overwrite would lose": {"pack"},
}


@cache
def content_of(number):
    return (smooth_frame if number % 2 else frame)(number, POINTS)


class Worker(NamedTuple):
    args: list
    packed_before: set[str]  # no alarm may name these frames
    child: Child


class Race:
    def __init__(self, root, seed):
        self.root, self.random = root, random.Random(seed)
        self.folder = make_channel(root, {name_of(n): content_of(n) for n in range(FIRST_FRAMES)})
        self.tally = Counter()
        self._end, self._written = root / "end", root / "written"
        self._written.write_bytes(bytes(FIRST_FRAMES))  # one byte for each frame that is complete
        assert_succeeds(run(root, "pack"))
        self._first_pack = PackReader(pack_of(self.folder))

    def some_pack(self, look):
        """Return what `look` makes of a pack of either kind, whichever is there.

        While the kind changes, the only one is in the lock.
        """
        for _ in range(3):
            for pack in pack_of(self.folder), dense_of(self.folder):
                with suppress(FileNotFoundError):
                    return look(pack)
            for owner in owners(self.root):
                with suppress(FileNotFoundError):
                    for pack in owner.glob("*pack"):
                        return look(pack)
        raise AssertionError("no pack")

    def n_written(self):
        return self._written.stat().st_size

    def write(self):
        """Add frames in two parts, as a copy does. Their metainfo tells that the first is not all."""
        while not self._end.exists():
            number = self.n_written()
            content, sources = content_of(number), [{"idx_begin": 0, "length": POINTS}]
            path = write_metainfo(self.folder, f".{name_of(number)}", sources=sources)
            path.rename(path.with_name(path.name[1:]))
            with suppress(FileNotFoundError, FileExistsError):  # a deleter removes the folder
                self.folder.mkdir(exist_ok=True)
                with open(self.folder / name_of(number), "wb", 0) as file:
                    file.write(content[:200])
                    time.sleep(self.random.choice([0, 0, 0.03]))
                    file.write(content[200:])
                os.truncate(self._written, number + 1)
            time.sleep(self.random.uniform(0, 0.25))

    def read(self):
        n_reads = 0
        while not self._end.exists():
            n_written = self.n_written()
            with self.some_pack(PackReader) as reader:
                for number in range(n_written):
                    name, content = name_of(number), content_of(number)
                    assert read_points(self.folder / name).tobytes() == content, f"wrong read of {name}"
                    if name in reader:  # it may have been packed half-written, while it is loose
                        points = reader.read_frame_by_name(name).tobytes()
                        assert points in (content, content[:200], b""), f"wrong read of {name}"
                    n_reads += 1
            assert self._first_pack.read_frame(0).tobytes() == content_of(0)
            time.sleep(0.005)
        print(n_reads)

    def start(self, args):
        pauses = random.Random(self.random.random())

        def as_on_a_network(step, proceed):
            if step.changes:
                time.sleep(pauses.choice([0, 0, 0.001]))
            return None if step.call == "fsync" else proceed()

        argv = [*map(str, args), "--json", str(self.root)]
        whole = {name for name, e in self.some_pack(entries_of).items() if e["n_points"] == POINTS}
        return Worker(args, whole, Child(partial(command, argv), self.root, as_on_a_network))

    def judge(self, worker):
        args, done = worker.args, worker.child.finish()
        if done.returncode == -signal.SIGKILL:
            return
        assert done.returncode in (0, 1, 75), f"{args}: {done.stderr}"
        for line in done.stderr.splitlines():
            is_true = any(text in line and args[0] in sayers for text, sayers in TRUE_ALARMS.items())
            assert is_true or line.startswith("BUSY "), f"false alarm from {args}: {line}"
            if is_true and args[0] != "pack":
                named = re.findall(r"\d+\.pcd\.bin", line)
                assert worker.packed_before.isdisjoint(named), f"false alarm from {args}: {line}"
        record = json.loads(done.stdout.splitlines()[0])
        outcome = "rebuilt" if record["detail"] == "rebuilt" else record["status"]
        self.tally["true alarms" if outcome == "failed" else outcome] += 1
        self.tally["taken over"] += "took over" in done.stderr

    def run(self):
        # --overwrite needs every frame loose, so a packer also appends and unpacks.
        chores = [["pack", *NOW], ["unpack", "--wait", 0]]
        packers = [[["pack", "--overwrite", "-l", level, *NOW]] * 2 + chores for level in (1, 3, 9)]
        converter = [["repack", *to, "--wait", 0] for to in (DENSE, DENSE, ["--codec", "v1"], [])]
        converter += [["pack", *DENSE, *NOW], ["pack", "--overwrite", *DENSE, *NOW]]
        roles = [*packers, converter, *[[["delete", *NOW]]] * 3, [["verify"], ["repair", "--wait", 0]]]
        running, stalled_until = {}, {}
        with ExitStack() as children:
            writer, reader = (children.enter_context(Child(work)) for work in (self.write, self.read))
            deadline = time.monotonic() + SECONDS
            while time.monotonic() < deadline:
                role = self.random.randrange(len(roles))
                if role not in running:
                    running[role] = self.start(self.random.choice(roles[role]))
                    children.enter_context(running[role].child)
                elif running[role].child.has_ended():
                    self.judge(running.pop(role))
                self.disturb([worker.child for worker in running.values()], stalled_until)
                time.sleep(0.001)
            self._end.touch()
            for worker in running.values():
                self.judge(worker)
            assert_succeeds(writer.finish())
            self.tally["reads"] += int(reader.finish().stdout)
        self.check_the_end()
        return self.tally

    def disturb(self, children, stalled_until):
        """Now and then kill or stall a worker, mostly the one with the lock."""
        for child, until in list(stalled_until.items()):
            for owner in self._owners_of(child):
                with suppress(FileNotFoundError):
                    age(owner)
            if time.monotonic() > until:
                child.resume()
                del stalled_until[child]
        if children and self.random.random() < 0.04:
            child = self.random.choice([child for child in children if self._owners_of(child)] or children)
            if child.has_ended():
                return
            if self.random.random() < 0.4:
                self.tally["killed"] += 1
                child.send(signal.SIGKILL)
                child.finish()  # a zombie's process ID is still taken
            else:
                self.tally["stalled"] += 1
                child.send(signal.SIGSTOP)
                stalled_until[child] = time.monotonic() + self.random.uniform(0.01, 0.15)

    def _owners_of(self, child):
        return [owner for owner in owners(self.root) if f".{child.pid}." in owner.name]

    def check_the_end(self):
        assert_succeeds(run(self.root, "pack", "--delete-loose", *NOW))
        assert_succeeds(run(self.root, "repack", "--codec", "v1"))
        self._first_pack.close()
        assert packed(self.folder) == {name_of(n): content_of(n) for n in range(self.n_written())}, "lost"
        assert set(os.listdir(self.folder.parent)) - {"LIDAR_INFO"} == {"LIDAR.pack"}
        assert_succeeds(run(self.root, "verify"))
        self.tally["frames"] += self.n_written()


def main():
    parser = argparse.ArgumentParser("python -m tests.stress", description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    parser.add_argument("--dir", help="where to race, which decides the file system that is tried")
    args = parser.parse_args()
    tally, n_failed = Counter(), 0
    for seed in range(args.seed, args.seed + args.trials):
        with tempfile.TemporaryDirectory(prefix="t4tool-stress-", dir=args.dir) as root:
            try:
                tally += Race(Path(root).resolve(), seed).run()
            except AssertionError as error:
                n_failed += 1
                print(f"trial {seed} FAILED: {error}", flush=True)
    print(f"{args.trials - n_failed} of {args.trials} trials passed")
    print(", ".join(f"{what}: {count:,}" for what, count in sorted(tally.items())))
    return bool(n_failed)


if __name__ == "__main__":
    sys.exit(main())
