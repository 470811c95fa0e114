"""The ways in which 0.1.1 lost frames or misled its user on real storage, each as it happened."""

from pathlib import Path

from tests.channels import frame, name_of
from tests.netfs import judge
from tests.netfs.clusters import IN_GUEST
from tests.netfs.judge import FOLDER, PACK, require
from tests.netfs.scenarios import NIGHTLY, as_loose, frames_of
from tests.netfs.trial import BUSY, Trial

_DELETE = "delete --min-age 0"


def _ten_packed(trial, *loose):
    trial.begin(
        frames_of(*range(10), *loose), trial.packed(frames_of(*range(10))) | as_loose(frames_of(*loose))
    )


def _finish(trial, node):
    trial.finish(node, NIGHTLY, lambda files: judge.what_is_left(files, trial.frames, PACK, stay_loose=False))


def append_killed_inside_its_rename(trial):
    with Trial(trial.cluster) as rehearsal:
        _ten_packed(rehearsal, 10, 11)
        steps = rehearsal.run("a", NIGHTLY).steps
    at = next(
        n for n, step in enumerate(steps) if step.startswith(("rename", "replace")) and ".pack " in f"{step} "
    )
    _ten_packed(trial, 10, 11)
    trial.run("a", NIGHTLY, fault="gap", at=at)
    trial.observer.delay(0)
    _finish(trial, "a")


def plain_append(trial):
    _ten_packed(trial, 10)
    trial.expect(trial.run("a", "pack"), 0)
    trial.check("a", "b")
    _finish(trial, "a")


def nodes_take_turns_at_appending(trial):
    _ten_packed(trial)
    trial.expect(trial.run("b", "verify"), 0)
    for node in "abab":
        trial.deliver(node)
        _finish(trial, node)


def verify_after_the_other_node_appended(trial):
    _ten_packed(trial)
    for _ in range(3):
        trial.expect(trial.run("b", "verify"), 0)
        trial.expect(trial.run("b", "info"), 0)
        trial.deliver("a")
        _finish(trial, "a")
    trial.check("b")


def files_are_open_while_they_are_removed(trial):
    _ten_packed(trial, 10)
    trial.hold("a")
    trial.observer.hold(f"{trial.root('a')}/{FOLDER}/{name_of(10)}")
    for node in "aab":
        trial.expect(trial.run(node, NIGHTLY), 0, BUSY)
        trial.let_locks_lapse()
    trial.release()
    _finish(trial, "a")


def disk_is_damaged_below_the_cache(trial):
    frames = {name_of(0): frame(0, 3000)}
    trial.begin(frames, as_loose(frames))
    trial.expect(trial.run("a", "pack"), 0)
    pack = trial.files()[PACK]  # which is now cached
    with open(trial.cluster.disk, "r+b") as disk:
        disk.seek(Path(trial.cluster.disk).read_bytes().index(pack[8192:12288]))
        disk.write(bytes(4096))
    require(trial.files()[PACK] == pack, "UNFINISHED: the cache no longer hides the damage")
    for command in _DELETE, NIGHTLY, "verify":
        done = trial.run("a", command)
        require(judge.loose(trial.files()) == frames, f"LOST: {name_of(0)}")
        require(done.code == 1, f"MISREAD: {command} passed a damaged pack")


def disk_is_full(trial):
    frames = frames_of(0, 1)
    trial.begin(frames, trial.packed(frames) | as_loose(frames))
    trial.observer.fill(f"{trial.served}/filler")
    done = trial.run("a", _DELETE)
    trial.expect(done, 0, 3)
    trial.check()
    is_told = "safe" in done.stderr and FOLDER in done.stderr
    require(is_told or not judge.loose(trial.files()), f"UNFINISHED: no way out in: {done.stderr}")


def incidents_on(file_system):
    found = [plain_append, nodes_take_turns_at_appending, verify_after_the_other_node_appended]
    found += [files_are_open_while_they_are_removed, disk_is_full]
    found += [append_killed_inside_its_rename] if file_system in IN_GUEST else []
    return found + ([disk_is_damaged_below_the_cache] if file_system == "ext4" else [])
