"""Killing each command at each of its file-system steps, failing each step, and the order of the steps."""

import errno
import os
import re
import resource
import shutil
import signal

import pytest

from tests import reference_v1
from tests.channels import (
    DENSE,
    NOW,
    assert_fails,
    assert_succeeds,
    damage,
    dense_of,
    entries_of,
    frame,
    frames_in,
    index_of,
    loose,
    make_channel,
    name_of,
    pack_of,
    packed,
    replace_index,
    smooth_frame,
    snapshot,
    upstream_channel,
    write_table,
)
from tests.faults import (
    LOCK,
    OWNER,
    add_pack,
    age,
    before,
    failing,
    killed_at,
    leave_lock,
    owners,
    restore,
    run,
    run_here,
    undisturbed,
    without_links,
)

FIRST, SECOND = name_of(0), name_of(1)
FRAMES = {FIRST: frame(0), SECOND: frame(1)}
SMOOTH = {FIRST: smooth_frame(0), SECOND: frame(1)}  # one for each codec
PACK, DENSE_PACK, TEMPORARY = "data/LIDAR.pack", "data/LIDAR.dpack", f"{OWNER}/0.tmp"


def make_packed(root, frames, *options):
    folder = make_channel(root, frames)
    assert_succeeds(run(root, "pack", *options, *NOW))
    return folder


# Each job sets a channel up, and returns its folder, its frames and the command.


def first_pack(root):
    return make_channel(root, FRAMES), FRAMES, ["pack", *NOW]


def append(root):
    make_packed(root, {FIRST: FRAMES[FIRST]}, "--delete-loose")
    return make_channel(root, {SECOND: FRAMES[SECOND]}), FRAMES, ["pack", *NOW]


def overwrite(root):
    make_packed(root, {**FRAMES, SECOND: frame(9)})
    return make_channel(root, FRAMES), FRAMES, ["pack", "--overwrite", *NOW]


def delete(root):
    return make_packed(root, FRAMES), FRAMES, ["delete", *NOW]


def pack_and_delete(root):
    frames = {FIRST: FRAMES[FIRST]}
    return make_channel(root, frames), frames, ["pack", "--delete-loose", *NOW]


def unpack(root):
    return make_packed(root, FRAMES, "--delete-loose"), FRAMES, ["unpack", "--wait", 0]


def reencode(root):
    return make_packed(root, FRAMES, "--delete-loose"), FRAMES, ["repack", "-l", 1, "--wait", 0]


def mend_names(root):
    folder = upstream_channel(root, "synthetic-shifted")
    return folder, loose(folder), ["repack", "--wait", 0]


def clear_up(root):
    """A dead node left the only copy of a frame in its lock, and the channel folder is gone."""
    folder = make_packed(root, {FIRST: FRAMES[FIRST]}, "--delete-loose")
    leave_lock(root, {SECOND: FRAMES[SECOND], "0.tmp": b"half a pack"})
    return folder, FRAMES, ["repack", "--wait", 0]


def to_dense(root):
    return make_packed(root, SMOOTH, "--delete-loose"), SMOOTH, ["repack", *DENSE, "--wait", 0]


def to_v1(root):
    folder = make_packed(root, SMOOTH, *DENSE, "--delete-loose")
    assert [entry["codec"] for entry in entries_of(dense_of(folder)).values()] == ["dense2", "v1"]
    return folder, SMOOTH, ["repack", "--codec", "v1", "--wait", 0]


def merge(root):
    folder = make_packed(root, {SECOND: SMOOTH[SECOND]}, "--delete-loose")
    add_pack(dense_of(folder), {FIRST: SMOOTH[FIRST]})
    return folder, SMOOTH, ["repack", "--wait", 0]


def overwrite_as_dense(root):
    make_packed(root, {**SMOOTH, SECOND: frame(9)})
    return make_channel(root, SMOOTH), SMOOTH, ["pack", "--overwrite", *DENSE, *NOW]


def mend_to_dense(root):
    folder = make_packed(root, {FIRST: FRAMES[FIRST]})
    replace_index(pack_of(folder), index_of(pack_of(folder)) | {"generator": None})
    (folder / FIRST).rename(folder / SECOND)
    return folder, {SECOND: FRAMES[FIRST]}, ["repack", *DENSE, "--wait", 0]


def repair(root):
    folder = make_packed(root, FRAMES, "--delete-loose")
    damage(pack_of(folder), FIRST)
    return folder, FRAMES, ["repair", "--wait", 0]


def rebuild_index(root):
    """The result is not the original file, so the damaged one has to stay."""
    folder = make_channel(root, FRAMES)
    reference_v1.pack_channel(folder)
    shutil.rmtree(folder)
    write_table(folder, FRAMES)
    pack_of(folder).write_bytes(pack_of(folder).read_bytes()[:-100])
    return folder, FRAMES, ["repair", "--wait", 0]


JOBS = [first_pack, append, overwrite, delete, pack_and_delete, unpack, reencode, mend_names, clear_up]
JOBS += [to_dense, to_v1, merge, overwrite_as_dense, mend_to_dense, repair, rebuild_index]


class Trials:
    """Runs one job again and again from the same start, and checks what each run leaves."""

    def __init__(self, root, job, hook=undisturbed):
        self.root, self._hook = root, hook
        self.folder, self.frames, self.command = job(root)
        self._start = snapshot(root)
        done = run(root, *self.command, hook=hook)
        assert_succeeds(done)
        self.steps, self.goal = done.steps, snapshot(root)
        assert self.goal != self._start
        assert self.command[0] != "repair" or packed(self.folder) == self.frames
        self._state, self._recovered_from = self.goal, [self.goal]  # each state is checked only once

    def attempt(self, hook, run=run_here):
        if self._state != self._start:
            restore(self.root, self._start)
        self._age_other_machines_locks()
        done = run(self.root, *self.command, hook=hook)
        self._state = snapshot(self.root)
        state = {re.sub(r"\.\d+\.[^/]{40,}", "", name): data for name, data in self._state.items()}
        if state not in self._recovered_from:
            self._recovered_from.append(state)
            self._assert_frames_are_safe(state)
            self._age_other_machines_locks()
            assert_succeeds(run_here(self.root, *self.command, hook=self._hook))
            self._state = snapshot(self.root)
            assert self._state == self.goal
        return done, state

    def _age_other_machines_locks(self):
        for owner in owners(self.root):
            if owner.name.startswith("node7."):
                age(owner)

    def _assert_frames_are_safe(self, state):
        if self.command[0] == "repair":
            damaged, mended = self._start[PACK], self.goal[PACK]
            assert state.get(PACK) in (damaged, mended, None)
            assert damaged in state.values() or (
                state.get(PACK) == mended and damaged not in self.goal.values()
            )
            return
        in_packs, files = {}, loose(self.folder)
        for pack in pack_of(self.folder), dense_of(self.folder):
            name = f"data/{pack.name}"
            frames = frames_in(pack) if name in state else {}
            in_packs |= frames
            if state.get(name) != self._start.get(name):
                assert (
                    state.get(name) == self.goal.get(name) or name not in self.goal
                )  # mended on its way out
                assert frames.items() <= self.frames.items()
        for pack in self.root.glob(f"{LOCK}/*/*pack"):  # set aside
            in_packs = frames_in(pack) | in_packs
        assert files.items() <= self.frames.items()
        held = {path.name: path.read_bytes() for path in self.root.glob(f"{LOCK}/node7.*/*.pcd.bin")}
        assert self.frames.items() <= (in_packs | held | files).items()


@pytest.mark.parametrize("job", JOBS)
def test_a_kill_at_any_step_loses_nothing(tmp_path, job):
    trials = Trials(tmp_path, job)
    # A kill between two steps that only look leaves what a kill before the next change does.
    for step in (step for step in trials.steps if step.changes or step is trials.steps[-1]):
        done, _ = trials.attempt(killed_at(step.number), run)
        assert (done.returncode, done.steps[-1]) == (-signal.SIGKILL, step)


def must_be_reported(step):
    is_a_write = step.call in ("create", "write", "fsync", "fchmod", "link", "rename", "unlink")
    return is_a_write or step.call == "preadv" or str(step) == f"close {TEMPORARY}"


@pytest.mark.parametrize("job", JOBS)
def test_a_failure_at_any_step_is_one_clear_line_and_loses_nothing(tmp_path, job):
    trials = Trials(tmp_path, job)
    for step in trials.steps:
        can_fill_the_disk = step.changes or str(step) == f"close {TEMPORARY}"
        for code in [errno.EIO, errno.ESTALE, *[errno.ENOSPC] * can_fill_the_disk]:
            done, state = trials.attempt(failing(step.number, code))
            what = f"{errno.errorcode[code]} at step {step.number}, {step}: {done.stderr}"
            if done.returncode == 0:  # it was tried again, or did not matter
                assert state == trials.goal and not done.stderr, what
                is_read_again = trials.command[0] == "repair" and step.call == "preadv"
                assert code == errno.ESTALE or is_read_again or not must_be_reported(step), what
                continue
            # A stale handle is how NFS tells that another machine has removed a file.
            assert done.returncode in ((3, 75) if code == errno.ESTALE else (3,)), what
            assert_fails(done, done.returncode, tmp_path, "run again")
            if done.returncode == 3:
                assert os.strerror(code) in done.stderr, what
            if job is not clear_up and step.number < trials.steps[-3].number:  # before the release itself
                assert not any(".lock" in name for name in state), what


@pytest.mark.parametrize("job", JOBS)
def test_a_step_that_happens_but_reports_failure(tmp_path, job):
    """NFS can lose the reply to a call, and then fails the call's repetition."""
    repeated = {"rename": errno.ENOENT, "link": errno.EEXIST, "mkdir": errno.EEXIST}
    repeated |= {"unlink": errno.ENOENT, "rmdir": errno.ENOENT}
    trials = Trials(tmp_path, job)
    for step in (step for step in trials.steps if step.call in repeated):
        for code in repeated[step.call], errno.EIO:
            done, state = trials.attempt(failing(step.number, code, having_happened=True))
            if step.call in ("rename", "link"):
                assert_succeeds(done)
                assert state == trials.goal
            else:
                assert done.returncode in ((0, 3) if code == errno.EIO else (0, 75)), (step, done.stderr)


@pytest.mark.parametrize("job", [first_pack, unpack, clear_up, rebuild_index])
def test_a_file_system_without_hard_links(tmp_path, job):
    trials = Trials(tmp_path, job, without_links)
    assert any(step.call == "rename" for step in trials.steps)
    first_link = next(step.number for step in trials.steps if step.call == "link")
    for step in trials.steps[first_link + 1 :]:
        trials.attempt(killed_at(step.number, without_links), run)
        trials.attempt(failing(step.number, errno.EIO, otherwise=without_links))


def test_short_writes_are_completed(tmp_path):
    folder = make_channel(tmp_path, FRAMES)

    def shorten_writes():
        write = os.write
        os.write = lambda descriptor, data: write(descriptor, data[:100])

    assert_succeeds(run(tmp_path, "pack", hook=before("create", shorten_writes)))
    assert packed(folder) == FRAMES


def test_a_limit_on_file_size_is_reported(tmp_path):
    folder, start = make_channel(tmp_path, {FIRST: frame(0, 10_000)}), snapshot(tmp_path)
    limit = before("create", lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)))
    assert_fails(run(tmp_path, "pack", "--delete-loose", *NOW, hook=limit), 3, pack_of(folder), "file size")
    assert snapshot(tmp_path) == start


@pytest.mark.parametrize("job", [append, pack_and_delete, reencode, to_dense])
def test_a_pack_that_the_storage_garbles_never_becomes_the_only_copy(tmp_path, job):
    folder, frames, command = job(tmp_path)

    def garble():
        (temporary,) = owners(tmp_path)[0].iterdir()
        content = bytearray(temporary.read_bytes())
        content[100] ^= 1
        temporary.write_bytes(content)

    assert_fails(run(tmp_path, *command, hook=before(f"fsync {TEMPORARY}", garble)), 1)
    assert (loose(folder) if job is pack_and_delete else packed(folder) | loose(folder)) == frames


def test_a_repair_that_the_storage_garbles_leaves_the_damaged_pack(tmp_path):
    *_, command = repair(tmp_path)
    start = snapshot(tmp_path)
    hook = before(f"fsync {TEMPORARY}", lambda: damage(owners(tmp_path)[0] / "0.tmp", SECOND))
    assert_fails(run(tmp_path, *command, hook=hook), 1, "did not read back")
    assert snapshot(tmp_path) == start


def publishing(temporary, target):
    return [f"fsync {temporary}", f"close {temporary}", f"link {temporary} {target}", f"unlink {temporary}"]


def deleting(name):
    return [f"rename data/LIDAR/{name} {OWNER}/{name}", f"unlink {OWNER}/{name}"]


def setting_aside(pack):
    return f"rename {pack} {OWNER}/ASIDE{os.path.splitext(pack)[1]}"


def giving_up(pack):
    return ["fsync data", f"unlink {OWNER}/ASIDE{os.path.splitext(pack)[1]}"]


def converting(old, new, temporary=TEMPORARY):
    written, published = publishing(temporary, new)[:2], publishing(temporary, new)[2:]
    return [*written, setting_aside(old), *published, *giving_up(old)]


TAKING, RELEASING = [f"mkdir {LOCK}", f"mkdir {OWNER}"], [f"rmdir {OWNER}", f"rmdir {LOCK}"]
FIRST_PACK = [*publishing(TEMPORARY, PACK), "fsync data"]
SWAPPING = [f"link {PACK} {OWNER}/ASIDE.pack", f"rename {TEMPORARY} {PACK}"]
REPLACING = [f"fsync {TEMPORARY}", f"close {TEMPORARY}", *SWAPPING, *giving_up(PACK)]
SYNCING = [f"fsync {PACK}", "fsync data"]
ORDERS = {
    first_pack: FIRST_PACK,
    append: REPLACING,
    overwrite: REPLACING,
    reencode: REPLACING,
    repair: REPLACING,
    to_dense: converting(PACK, DENSE_PACK),
    to_v1: converting(DENSE_PACK, PACK),
    merge: [*REPLACING[:-1], setting_aside(DENSE_PACK), *giving_up(PACK), *giving_up(DENSE_PACK)],
    overwrite_as_dense: converting(PACK, DENSE_PACK),
    mend_to_dense: [*REPLACING, *converting(PACK, DENSE_PACK, f"{OWNER}/1.tmp")],
    delete: [*SYNCING, *deleting(FIRST), *deleting(SECOND), "rmdir data/LIDAR"],
    pack_and_delete: [*FIRST_PACK, *SYNCING, *deleting(FIRST), "rmdir data/LIDAR"],
    unpack: [
        "mkdir data/LIDAR",
        *publishing(TEMPORARY, f"data/LIDAR/{FIRST}"),
        *publishing(f"{OWNER}/1.tmp", f"data/LIDAR/{SECOND}"),
        "fsync data/LIDAR",
        "fsync data",
    ],
    clear_up: [
        *RELEASING,  # stepping back
        f"unlink {TEMPORARY}",
        "mkdir data/LIDAR",
        "fsync data",
        f"link {OWNER}/{SECOND} data/LIDAR/{SECOND}",
        "fsync data/LIDAR",
        f"unlink {OWNER}/{SECOND}",
        *RELEASING,
        *TAKING,
    ],
}


@pytest.mark.parametrize("job", ORDERS)
def test_the_order_of_sync_rename_and_unlink(tmp_path, job):
    """What a power loss spares is what was synced, so this order is all that protects against one."""
    order, unsynced = [], set()
    for step in Trials(tmp_path, job).steps:
        if step.call in ("create", "write", "fchmod", "fchown") and step.path.endswith(".tmp"):
            unsynced.add(step.path)
        elif step.call in ("fsync", "mkdir", "rmdir", "link", "rename", "unlink") or (
            step.call == "close" and step.path.endswith(".tmp")
        ):
            if step.call == "fsync":
                unsynced.discard(step.path)
            assert step.path not in unsynced
            text = re.sub("[0-9a-f]+-[0-9a-f]+", "ASIDE", str(step))
            if order[-1:] != [text]:  # a file that is read back is closed twice
                order.append(text)
    assert order == [*TAKING, *ORDERS[job], *RELEASING]
