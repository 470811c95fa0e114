"""SIGINT, SIGTERM and SIGHUP end a run promptly, by that signal, and with nothing left behind."""

import os
import signal
import subprocess
import time

import pytest

from t4tool.cli.signals import ending_by_signal
from tests.channels import (
    NOW,
    assert_succeeds,
    frame,
    loose,
    make_channel,
    name_of,
    pack_of,
    packed,
    snapshot,
)
from tests.conftest import COMMAND, ENVIRONMENT
from tests.faults import Child, before, leave_lock, owners, restore, run, start, undisturbed, wait_until

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
PROMISED_SECONDS = 2


def assert_stopped_tidily(child, number, root):
    done = child.finish(PROMISED_SECONDS)
    assert (done.returncode, done.stderr) == (-number, "")
    assert not [*root.rglob("*.lock"), *root.rglob("*.tmp")]


def never_returning(call):
    """A hook that stands for a frame that takes very long, or for storage that does."""
    return before(call, lambda: time.sleep(60))


@pytest.mark.parametrize("command", [["pack", "--delete-loose", *NOW], ["unpack"]], ids=lambda c: c[0])
def test_a_signal_at_any_change(tmp_path, command):
    folder = make_channel(tmp_path, 2)
    frames = loose(folder)
    if command == ["unpack"]:
        assert_succeeds(run(tmp_path, "pack", "--delete-loose", *NOW))
    files = snapshot(tmp_path)
    for step in (step for step in run(tmp_path, *command).steps if step.changes):
        restore(tmp_path, files)
        number = STOP_SIGNALS[step.number % 3]

        def interrupt(number=number):
            os.kill(os.getpid(), number)
            time.sleep(0.005)  # so that the clearing up and this thread's next steps overlap

        with start(tmp_path, *command, hook=before(step.number, interrupt)) as child:
            assert_stopped_tidily(child, number, tmp_path)
        assert (packed(folder) if pack_of(folder).exists() else {}) | loose(folder) == frames


def test_a_frame_that_was_on_its_way_out_is_put_back(tmp_path):
    folder = make_channel(tmp_path, 1)
    with start(
        tmp_path, "pack", "--delete-loose", *NOW, hook=never_returning("open data/LIDAR.pack.lock/OWNER/00")
    ) as child:
        wait_until(lambda: list(tmp_path.glob("data/*.lock/*/*.pcd.bin")))
        child.send(signal.SIGTERM)
        assert_stopped_tidily(child, signal.SIGTERM, tmp_path)
    assert loose(folder) == packed(folder)


def test_deleting_stops_at_once_on_slow_storage(tmp_path):
    folder = make_channel(tmp_path, 200)
    assert_succeeds(run(tmp_path, "pack"))

    def slowly(step, proceed):
        if step.call in ("rename", "unlink", "rmdir", "listdir", "link"):
            time.sleep(0.03)
        return undisturbed(step, proceed)

    with start(tmp_path, "delete", *NOW, hook=slowly) as child:
        wait_until(lambda: not (folder / name_of(1)).exists())
        child.send(signal.SIGTERM)
        assert_stopped_tidily(child, signal.SIGTERM, tmp_path)
    assert len(loose(folder)) > 150


def test_nfs_lets_the_lock_go_once_the_new_pack_is_closed(tmp_path):
    make_channel(tmp_path, 200)
    is_open = []

    def as_nfs(step, proceed):
        """It renames an open file instead of deleting it, and deletes that when it is closed."""
        if step.call == "write":
            is_open.append(True)
            time.sleep(0.05)
        elif step.call == "unlink" and is_open:
            (owner,) = owners(tmp_path)
            return os.rename(owner / "0.tmp", owner / ".nfs0001")
        elif step.call == "close" and step.path.endswith(".tmp"):
            is_open.clear()
            for leftover in tmp_path.rglob(".nfs*"):
                leftover.unlink()
        return undisturbed(step, proceed)

    with start(tmp_path, "pack", hook=as_nfs) as child:
        wait_until(lambda: any(path.stat().st_size for path in tmp_path.rglob("*.tmp")))
        child.send(signal.SIGTERM)
        assert_stopped_tidily(child, signal.SIGTERM, tmp_path)


def test_signals_that_arrive_together():
    def work():
        with ending_by_signal():
            signal.raise_signal(signal.SIGSTOP)
            time.sleep(60)

    with Child(work) as child:
        assert child.has_stalled()
        for number in STOP_SIGNALS:
            child.send(number)
        done = child.finish(PROMISED_SECONDS)
    assert -done.returncode in STOP_SIGNALS and not done.stderr


def test_many_channels_at_once(tmp_path):
    for scene in range(100):
        make_channel(tmp_path / f"scene{scene}", {name_of(0): b""})

    def hook(step, proceed):
        return time.sleep(60) if step.call == "write" else proceed()

    with start(tmp_path, "pack", "-j", 16, hook=hook) as child:
        wait_until(lambda: len(list(tmp_path.rglob("*.tmp"))) == 32)
        for number in STOP_SIGNALS * 3:  # an impatient operator must not cut the clearing up short
            child.send(number)
        done = child.finish(PROMISED_SECONDS)
    assert -done.returncode in STOP_SIGNALS and not done.stderr
    assert not list(tmp_path.rglob("*.pack*"))


@pytest.mark.parametrize("attempt", range(5))
def test_a_suspended_run_that_is_told_to_end(tmp_path, attempt):
    """This is Ctrl-Z and `kill %1`. The signal then goes to whichever thread wakes up first."""
    make_channel(tmp_path)
    with start(tmp_path, "pack", "-j", 8, hook=never_returning("write")) as child:
        wait_until(lambda: list(tmp_path.rglob("*.tmp")))
        child.send(signal.SIGSTOP)
        assert child.has_stalled()
        child.send(signal.SIGTERM)
        assert_stopped_tidily(child, signal.SIGTERM, tmp_path)


def test_waiting_for_a_busy_channel(tmp_path):
    make_channel(tmp_path)
    owner = leave_lock(tmp_path, seconds=0)
    with start(tmp_path, "pack") as child:
        wait_until(lambda: "WAITING" in child.stdout)
        child.send(signal.SIGINT)
        assert child.finish(PROMISED_SECONDS).returncode == -signal.SIGINT
    assert owners(tmp_path) == [owner]


def test_a_signal_that_arrives_in_a_finalizer_is_not_lost():
    class Unlucky:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)  # Python drops what a finalizer raises

    def work():
        with ending_by_signal():
            Unlucky()
            time.sleep(60)

    with Child(work) as child:
        done = child.finish(PROMISED_SECONDS)
    assert (done.returncode, done.stderr) == (-signal.SIGTERM, "")


def test_a_slow_frame_under_nohup(tmp_path):
    make_channel(tmp_path, {name_of(0): frame(0, 3_000_000)})
    command = ["nohup", *COMMAND, "pack", "-l", "22", tmp_path]
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, env=ENVIRONMENT, **quiet) as packer:
        try:
            wait_until(lambda: list(tmp_path.rglob("*.tmp")))
            packer.send_signal(signal.SIGHUP)
            with pytest.raises(subprocess.TimeoutExpired):
                packer.wait(0.4)  # by now it is deep in zstd
            packer.terminate()
            assert packer.wait(PROMISED_SECONDS) == -signal.SIGTERM
        finally:
            packer.kill()
    assert os.listdir(tmp_path / "data") == ["LIDAR"]


def test_a_run_that_cannot_print_leaves_no_lock(tmp_path):
    make_channel(tmp_path / "a")
    make_channel(tmp_path / "b", {name_of(0): frame(0, 1_000_000)})
    with open("/dev/full", "w") as full:
        command = [*COMMAND, "pack", "-l", "22", "-j", "2", tmp_path]
        assert subprocess.run(command, env=ENVIRONMENT, stdout=full, stderr=full).returncode
    assert os.listdir(tmp_path / "b/data") == ["LIDAR"]
