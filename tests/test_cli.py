"""Help, usage, the forms of output and the exit codes."""

import fcntl
import os
import pty
import signal
import struct
import subprocess
import termios
from contextlib import suppress

import pytest

from t4tool.cli.main import COMMANDS
from t4tool.workers import default_jobs
from tests.channels import (
    NOW,
    assert_fails,
    assert_succeeds,
    frame,
    make_channel,
    name_of,
    pack_of,
    packed,
    records,
    snapshot,
)
from tests.conftest import COMMAND, ENVIRONMENT


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_the_exit_codes(t4tool, command):
    assert_succeeds(t4tool(command, "--help"), f"t4tool {command} ", "example", "exit codes:")


def test_the_version_names_zstd_and_the_kernels(t4tool):
    assert_succeeds(t4tool("-v"), "t4tool 0.", "zstd 1.", "kernels")


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["squash", "."],
        ["-q", "pack", "."],
        ["pack"],
        ["pack", ""],
        ["pack", ".", "-j", "0"],
        ["pack", ".", "-l", "23"],
        ["pack", ".", "--shard", "4/4"],
        ["pack", ".", "--num-pts-feats", "3"],
        ["pack", ".", "--delete"],
        ["delete", ".", "--min-age", "nan"],
        ["verify", ".", "-rv", "1", "--all-versions"],
    ],
)
def test_bad_usage_exits_with_2(t4tool, tmp_path, args):
    done = t4tool(*args, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "usage:" in done.stderr


def test_options_may_stand_between_paths(t4tool, tmp_path):
    folders = [make_channel(tmp_path / name) for name in ("a", "b", "-c")]
    assert_succeeds(t4tool("pack", "a", "-j", 1, "b", cwd=tmp_path))
    assert_succeeds(t4tool("pack", "--", "-c", cwd=tmp_path))
    assert all(pack_of(folder).exists() for folder in folders)


def test_json_is_one_object_a_channel_and_a_summary(t4tool, tmp_path):
    good = make_channel(tmp_path / "a/1", 2)
    make_channel(tmp_path / "b/1", {name_of(0): b"short"})
    done = t4tool("pack", "--delete-loose", "--json", tmp_path, *NOW)
    first, second, summary = records(done)
    figures = {
        "frames": 2,
        "raw_bytes": 1220,
        "packed_bytes": pack_of(good).stat().st_size,
        "freed_bytes": 1220,
    }
    assert first.items() >= {"type": "channel", "path": str(good), "status": "packed", **figures}.items()
    assert (second["status"], second["errors"]) == ("failed", [done.stderr.removeprefix("FAILED ").strip()])
    assert summary.items() >= {"type": "summary", "channels": 2, "exit_code": 1, **figures}.items()
    assert summary["statuses"] == {"packed": 1, "failed": 1}


def test_quiet_prints_only_failures(t4tool, tmp_path):
    make_channel(tmp_path / "a")
    done = t4tool("pack", "-q", tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    make_channel(tmp_path / "b", {name_of(0): b"short"})
    done = t4tool("pack", "-q", tmp_path)
    assert_fails(done, 1, name_of(0))
    assert done.stdout == ""


def test_a_dry_run_prints_the_decisions_and_changes_nothing(t4tool, tmp_path):
    folder = make_channel(tmp_path)
    before, modified = snapshot(tmp_path), folder.parent.stat().st_mtime_ns
    done = t4tool("pack", "--delete-loose", "-n", tmp_path, *NOW)
    assert_succeeds(done, f"WOULD PACK {folder}: 3 frames", f"WOULD DELETE {folder}: 3 loose frames")
    assert (snapshot(tmp_path), folder.parent.stat().st_mtime_ns) == (before, modified)


def test_a_data_fault_outranks_a_busy_channel(t4tool, tmp_path):
    t4tool("pack", make_channel(tmp_path / "young"))
    assert t4tool("delete", "--wait", 0, tmp_path).returncode == 75
    make_channel(tmp_path / "unpacked")
    assert t4tool("delete", "--wait", 0, tmp_path).returncode == 1


def test_info_gives_states_and_totals(t4tool, tmp_path):
    states = ["both", "conflict", "loose", "packed", "partial"]
    folders = {state: make_channel(tmp_path / state, 2) for state in states}
    t4tool("pack", *(folder for state, folder in folders.items() if state != "loose"))
    t4tool("delete", folders["packed"], *NOW)
    (folders["partial"] / name_of(2)).write_bytes(frame(2))
    os.truncate(folders["conflict"] / name_of(0), 20)
    *channels, summary = records(t4tool("info", "--json", tmp_path))
    assert [channel["state"] for channel in channels] == states
    assert (summary["frames"], summary["checksummed_frames"], summary["freeable_bytes"]) == (11, 8, 1220)
    assert_succeeds(t4tool("info", tmp_path), "CHECKSUMS", "5 channels", "would free 1.2 kB")


def test_info_totals_the_parity_of_the_packs(t4tool, tmp_path):
    def total():
        return t4tool("info", tmp_path).stdout.splitlines()[-2].split()

    first, second = make_channel(tmp_path / "first"), make_channel(tmp_path / "second")
    t4tool("pack", first)
    assert "1%" in total()
    t4tool("pack", "--parity", 5, second)
    assert "mixed" in total()


def test_names_cannot_control_a_terminal_or_forge_a_line(t4tool, tmp_path):
    name = os.fsdecode(b"a\x1b[2J\nPACKED \xff") + "\u202e道路"
    folder = make_channel(tmp_path / name, {f"{name}.pcd.bin": frame(0)})
    done = t4tool("pack", tmp_path)
    assert_succeeds(done, r"a\x1b[2J\nPACKED \udcff\u202e道路")
    assert list(packed(folder)) == [f"{name}.pcd.bin"]
    (folder / f"{name}.pcd.bin").write_bytes(frame(1))
    assert_fails(t4tool("verify", tmp_path, env={**ENVIRONMENT, "PYTHONIOENCODING": "ascii"}), 1, r"\x1b")


def test_only_a_terminal_gets_a_progress_bar(t4tool, tmp_path):
    folder = make_channel(tmp_path)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    subprocess.run([*COMMAND, "pack", folder], stdout=theirs, stderr=theirs, env=ENVIRONMENT, check=True)
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert b"B/s" in screen and b"%|" in screen and b"PACKED" in screen
    done = t4tool("pack", "--overwrite", folder)
    assert done.stderr == "" and done.stdout.replace("\n", "").isprintable()


def test_a_closed_pipe_ends_the_run_silently(tmp_path):
    make_channel(tmp_path)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, "info", tmp_path], stdout=writer, stderr=subprocess.PIPE, env=ENVIRONMENT
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


def test_a_full_log_is_an_error_of_the_environment(tmp_path):
    make_channel(tmp_path)
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*COMMAND, "pack", tmp_path], stdout=full, stderr=subprocess.PIPE, env=ENVIRONMENT, text=True
        )
    assert_fails(done, 3, "<stdout>", "No space left")


def test_the_pack_commands_do_not_import_numpy(t4tool, tmp_path):
    folder = make_channel(tmp_path)
    for command in ["pack"], ["verify"], ["delete", *NOW]:
        done = t4tool(*command, folder, env={**ENVIRONMENT, "PYTHONPROFILEIMPORTTIME": "1"})
        assert "t4tool.channel" in done.stderr and "numpy" not in done.stderr


@pytest.mark.parametrize(("allowance", "expected"), [("1", 1), ("4096", None), ("", None), ("0", None)])
def test_slurm_limits_the_default_number_of_threads(monkeypatch, allowance, expected):
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    unlimited = default_jobs()
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", allowance)
    assert default_jobs() == (expected or unlimited)
