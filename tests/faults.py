"""Running the command in a forked child whose file-system calls can be watched, failed and stalled.

The calls are wrapped from this side, so the product has no switch for it. A fork of a process that has
imported t4tool costs milliseconds, which makes it affordable to try every step.
"""

import errno
import fcntl
import gc
import importlib
import io
import itertools
import json
import os
import re
import select
import shutil
import signal
import sys
import threading
import time
import traceback
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from t4tool import PackLayout, native, write_pack
from t4tool.channel.lock import STALE_SECONDS
from t4tool.cli.main import main

# Imported ahead for speed, and since a child that becomes another user may be unable to read them.
for module in "pack", "verify", "delete", "unpack", "repack", "repair", "info":
    importlib.import_module(f"t4tool.cli.commands.{module}")
for module in "hashlib", "locale":
    importlib.import_module(module)

LOCK = "data/LIDAR.pack.lock"
OWNER = f"{LOCK}/OWNER"

_CHANGING = {"create", "write", "fsync", "fchmod", "fchown", "utime"}
_CHANGING |= {"mkdir", "rmdir", "link", "rename", "replace", "unlink", "remove"}
_LOOKING = {"open", "close", "preadv", "stat", "lstat", "fstat", "listdir", "scandir"}
_RENAMING, _UNLINKING = ("rename", "replace"), ("unlink", "remove")
_TIMEOUT_SECONDS = 60

# What a file system does by itself is no step of the command.
_rename, _unlink, _lstat, _listdir = os.rename, os.unlink, os.lstat, os.listdir


class Step(NamedTuple):
    """One call. Paths are relative to the watched folder, with OWNER for a holder's folder."""

    number: int
    call: str  # of `os`; "create" is an `open` that makes a file
    path: str
    target: str | None = None

    @property
    def changes(self):
        return self.call in _CHANGING

    def __str__(self):
        return " ".join(filter(None, self[1:]))


@contextmanager
def _intercepted(root, hook, log):
    """Pass each call on a file below `root` to `log(step)`, and then through `hook(step, proceed)`.

    `proceed()` makes the real call, whose arguments are `proceed.args`.
    """
    prefix, opened, numbers = f"{root}/", {}, itertools.count()

    def relative(file):
        if isinstance(file, int):
            return opened.get(file)
        path = os.fsdecode(file)
        if f"{path}/".startswith(prefix):
            return re.sub(r"(?<=\.pack\.lock/)[^/]+", "OWNER", path[len(prefix) :]) or "."
        return None

    def wrap(name, real):
        def call(*args, **options):
            path = relative(args[0])

            def proceed():
                if name == "close":
                    opened.pop(args[0], None)
                result = real(*args, **options)
                if name == "open":
                    opened[result] = path
                return result

            if path is None:
                return proceed()
            kind = "create" if name == "open" and args[1] & os.O_CREAT else name
            target = relative(args[1]) if name in ("link", "rename", "replace") else None
            step = Step(next(numbers), kind, path, target)
            log(step)
            proceed.args = args
            try:
                return hook(step, proceed)
            except Injected as fault:
                if name == "close" and args[0] in opened:
                    proceed()  # Linux frees a descriptor whatever close says
                files = [] if isinstance(args[0], int) else [os.fspath(args[0])]
                files += [None, os.fspath(args[1])] if target else []
                raise OSError(fault.code, os.strerror(fault.code), *files) from None

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in (_CHANGING | _LOOKING) - {"create"}:
            patch.setattr(os, name, wrap(name, getattr(os, name)))
        if file_system := getattr(hook, "file_system", None):
            patch.setattr(native, "file_system_type", lambda path: file_system)
        yield


class Injected(Exception):
    """Raised by a hook to have the call fail with this errno, naming its files as the real call does."""

    def __init__(self, code):
        self.code = code


def _is_meant(step, which):
    """`which` is a step's number, or the start of its text."""
    return step.number == which if isinstance(which, int) else str(step).startswith(which)


def undisturbed(step, proceed):
    # No test can see what a real sync adds, and it takes most of the time.
    return None if step.call == "fsync" else proceed()


def before(which, action, otherwise=undisturbed):
    """Return a hook that calls `action` before the first step that `which` means."""
    is_due = [True]

    def hook(step, proceed):
        if is_due and _is_meant(step, which):
            is_due.clear()
            action()
        return otherwise(step, proceed)

    return hook


def killed_at(which, otherwise=undisturbed):
    return before(which, lambda: signal.raise_signal(signal.SIGKILL), otherwise)


def stalled_at(which, otherwise=undisturbed):
    return before(which, lambda: signal.raise_signal(signal.SIGSTOP), otherwise)


def failing(which, code, *, having_happened=False, otherwise=undisturbed):
    """Return a hook that fails each step that `which` means."""

    def hook(step, proceed):
        if not _is_meant(step, which):
            return otherwise(step, proceed)
        if having_happened:
            otherwise(step, proceed)
        raise Injected(code)

    return hook


without_links = failing("link ", errno.EPERM)


NFS, SMB, FUSE = 0x6969, 0xFE534D42, 0x65735546  # as `statfs` names them


def on(file_system, otherwise=undisturbed):
    """Return a hook under which every folder seems to be on `file_system`. It has to be the outermost."""

    def hook(step, proceed):
        return otherwise(step, proceed)

    hook.file_system = file_system
    return hook


def _exists(path):
    try:
        return bool(_lstat(path))
    except FileNotFoundError:
        return False


def _is_open(path):
    """Tell whether the command has this name open, or the test that started it, which stands for a reader."""
    for process in "self", os.getppid():
        for descriptor in _listdir(f"/proc/{process}/fd"):
            with suppress(OSError):
                if os.readlink(f"/proc/{process}/fd/{descriptor}") == os.fspath(path):
                    return True
    return False


def rename_losing_its_target(*, killed=False, otherwise=undisturbed):
    """Return a hook under which a rename onto a file removes that file, and then fails or is killed.

    NFS and SMB clients replace an open file in two requests, and anything can happen between them.
    """

    def hook(step, proceed):
        if step.call in _RENAMING and _exists(proceed.args[1]):
            _unlink(proceed.args[1])
            if killed:
                signal.raise_signal(signal.SIGKILL)
            raise Injected(errno.EACCES)
        return otherwise(step, proceed)

    return hook


def losing_replies(otherwise=undisturbed):
    """Return a hook under which each rename and link happens and reports failure, as when NFS repeats it."""
    return failing(
        "rename ",
        errno.ENOENT,
        having_happened=True,
        otherwise=failing("link ", errno.EEXIST, having_happened=True, otherwise=otherwise),
    )


def like_smb(otherwise=undisturbed):
    """Return a hook that neither renames nor unlinks an open file. A rename onto one removes it and fails."""

    def hook(step, proceed):
        if step.call in _RENAMING + _UNLINKING and _is_open(proceed.args[0]):
            raise Injected(errno.EBUSY)
        if step.call in _RENAMING and _is_open(proceed.args[1]):
            return rename_losing_its_target()(step, proceed)
        return otherwise(step, proceed)

    return hook


def remembering_names(otherwise=undisturbed):
    """Return a hook under which a name that was renamed away still leads to its file, but in no listing.

    An SMB client does that for as long as it keeps a handle of the file.
    """
    remembered = {}

    def hook(step, proceed):
        if step.call in ("stat", "lstat") and step.path in remembered and not _exists(proceed.args[0]):
            return remembered[step.path]
        if step.call == "link" and step.target in remembered:
            raise Injected(errno.EEXIST)
        if step.call in _RENAMING:
            remembered[step.path] = _lstat(proceed.args[0])
        return otherwise(step, proceed)

    return hook


def hiding_open_files(prefix, otherwise=undisturbed):
    """Return a hook that keeps a removed file under a hidden name for as long as it is open.

    The prefix is ".nfs" on NFS and ".fuse_hidden" on FUSE. See also `drop_hidden_files`.
    """
    hidden = set()

    def hook(step, proceed):
        if step.call in _RENAMING + _UNLINKING:
            path = Path(proceed.args[step.call in _RENAMING])
            if _is_open(path):
                if path.name.startswith(prefix):
                    raise Injected(errno.EBUSY)
                hidden.add(new_path := path.with_name(f"{prefix}{os.urandom(8).hex()}"))
                _rename(path, new_path)
                if step.call in _UNLINKING:
                    return None
        result = otherwise(step, proceed)
        if step.call == "close":
            for path in [path for path in hidden if not _is_open(path)]:
                hidden.discard(path)
                with suppress(FileNotFoundError):
                    _unlink(path)
        return result

    return hook


def drop_hidden_files(root):
    """Do what NFS and FUSE do once the last reader has closed its files."""
    for path in [*root.rglob(".nfs*"), *root.rglob(".fuse_hidden*")]:
        path.unlink()


def caching(path, *, contents=True, otherwise=undisturbed):
    """Return a hook that goes on showing the file at `path` as it is now, like the cache of another node.

    The cache follows a rename. It does not cover a new hard link, a direct read or `statx`.
    """
    old_status, old_content = path.stat(), path.read_bytes()
    names, descriptors = {os.fspath(path)}, set()

    def hook(step, proceed):
        file = proceed.args[0]
        is_cached = file in descriptors if isinstance(file, int) else os.fspath(file) in names
        if is_cached and contents and step.call == "preadv" and not _is_direct(file):
            _, (buffer,), offset = proceed.args
            piece = old_content[offset : offset + len(buffer)]
            buffer[: len(piece)] = piece
            return len(piece)
        result = otherwise(step, proceed)
        if step.call in _RENAMING + _UNLINKING:
            names.difference_update(map(os.fspath, proceed.args))
        if is_cached:
            if step.call in ("stat", "lstat", "fstat"):
                return old_status
            if step.call == "open":
                descriptors.add(result)
            elif step.call == "close":
                descriptors.discard(file)
            elif step.call in _RENAMING:
                names.add(os.fspath(proceed.args[1]))
        return result

    return hook


def _is_direct(descriptor):
    return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_DIRECT


def _advance_clock(seconds):
    """Put this process, and the times that it stamps on files, in the future."""
    real_time, real_utime = time.time, os.utime

    def utime(path, times=None, **options):
        return real_utime(path, times or (None if "ns" in options else (time.time(),) * 2), **options)

    time.time, os.utime = lambda: real_time() + seconds, utime
    time.time_ns = lambda: int(time.time() * 1e9)


class User(NamedTuple):
    uid: int
    gid: int
    groups: tuple[int, ...] = ()
    umask: int = 0o022

    def become(self):
        os.umask(self.umask)
        if self.uid != os.geteuid():
            os.setgroups(self.groups)
            os.setgid(self.gid)
            os.setuid(self.uid)


class Done(NamedTuple):
    returncode: int
    stdout: str
    stderr: str
    steps: list[Step]


def _done(returncode, stdout, stderr, steps):
    assert "Traceback" not in stderr and "please report" not in stderr, stderr
    return Done(returncode, stdout, stderr, steps)


class Child:
    """Context with a forked process that calls `function`, which returns its exit code.

    It runs as if `later` seconds had passed.
    """

    def __init__(self, function, root="/nowhere", hook=undisturbed, user=None, later=0):
        self._outputs = [os.memfd_create(name) for name in ("stdout", "stderr", "steps")]
        self._returncode = None
        self.pid = os.fork()
        if self.pid:
            return
        try:
            gc.freeze()  # or a collection copies every page of the parent
            sys.stdout, sys.stderr = (os.fdopen(out, "w", buffering=1) for out in self._outputs[:2])
            for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
                signal.signal(number, signal.SIG_DFL)  # the tests may run under nohup
            if user:
                user.become()
            if later:
                _advance_clock(later)
            log = open(self._outputs[2], "wb", 0)  # noqa: SIM115
            with _intercepted(root, hook, lambda step: log.write(f"{json.dumps(step)}\n".encode())):
                os._exit(function() or 0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(70)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self._returncode is None:
            self.send(signal.SIGKILL)
            self._wait()
        for output in self._outputs:
            os.close(output)

    def send(self, number):
        if self._returncode is None:
            os.kill(self.pid, number)

    def resume(self):
        self.send(signal.SIGCONT)

    def _wait(self, options=0):
        _, status = os.waitpid(self.pid, options)
        if not os.WIFSTOPPED(status):
            self._returncode = os.waitstatus_to_exitcode(status)

    def has_stalled(self):
        """Wait until the child stalls or ends."""
        self._wait(os.WUNTRACED)
        return self._returncode is None

    def has_ended(self):
        if self._returncode is None and os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            self._wait()
        return self._returncode is not None

    def finish(self, seconds=_TIMEOUT_SECONDS):
        """Let the child go on, and return how it ended."""
        if self._returncode is None:
            self.resume()
            with open(os.pidfd_open(self.pid), "rb") as process:
                assert select.select([process], [], [], seconds)[0], f"still running after {seconds} s"
            self._wait()
        stdout, stderr, steps = map(self._text, range(3))
        return _done(self._returncode, stdout, stderr, [Step(*json.loads(s)) for s in steps.splitlines()])

    def _text(self, number):
        return os.pread(self._outputs[number], os.fstat(self._outputs[number]).st_size, 0).decode()

    @property
    def stdout(self):
        return self._text(0)


def _t4tool(root, command, *options):
    """Run `t4tool COMMAND OPTIONS ROOT`, with one thread so that the steps have one order."""
    return main([command, "-j", "1", *map(str, options), str(root)])


def start(root, *args, hook=undisturbed, user=None, later=0):
    return Child(lambda: _t4tool(root, *args), root, hook, user, later)


def run(root, *args, **options):
    with start(root, *args, **options) as child:
        return child.finish()


def run_here(root, *args, hook=undisturbed):
    """Like `run`, but in this process, which is quicker still. It suits hooks that only fail a step."""
    stdout, stderr, steps, threads = io.StringIO(), io.StringIO(), [], set(threading.enumerate())
    stdout.name = stderr.name = "output"
    with _intercepted(root, hook, steps.append), redirect_stdout(stdout), redirect_stderr(stderr):
        returncode = _t4tool(root, *args)
    for thread in set(threading.enumerate()) - threads:
        thread.join()
    return _done(returncode, stdout.getvalue(), stderr.getvalue(), steps)


def owners(root):
    """The holders' folders in the locks of the dataset at `root`."""
    found = []
    for lock in root.glob("data/*.pack.lock"):
        with suppress(FileNotFoundError):
            found += lock.iterdir()
    return found


def age(owner, seconds=STALE_SECONDS + 5):
    """Make it look as if the holder had last touched its folder `seconds` ago."""
    os.utime(owner, (time.time() - seconds,) * 2)


def wait_until(condition, seconds=_TIMEOUT_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.002)


def leave_lock(root, files=(), owner="node7.4711.another-boot.0a1b2c", seconds=STALE_SECONDS + 5):
    """Leave the lock of a holder on another machine, with `files` in its folder, which is returned."""
    folder = root / LOCK / owner
    folder.mkdir(parents=True)
    for name, content in dict(files).items():
        (folder / name).write_bytes(content)
    age(folder, seconds)
    return folder


def restore(root, files):
    """Make `root` hold exactly what `tests.channels.snapshot` saw."""
    shutil.rmtree(root)
    root.mkdir()
    for name, content in sorted(files.items()):
        if content is None:
            (root / name).mkdir()
        else:
            (root / name).write_bytes(content)


def add_pack(path, frames):
    """Write a pack of either kind, whatever the channel's other pack holds."""
    arrays = [np.frombuffer(content, "<f4").reshape(-1, 5) for content in frames.values()]
    write_pack(path, arrays, PackLayout.from_num_pts_feats(5), frames)
