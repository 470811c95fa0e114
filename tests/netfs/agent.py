"""The hands of the harness on a node: it calls the functions below as the host asks, over stdin and stdout.

It needs only the standard library and the built file. That is loaded once and forked for each command,
since starting Python on an emulated CPU takes seconds. The host does all the judging.
"""

import gc
import itertools
import os
import pickle
import random
import runpy
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import ExitStack, redirect_stdout, suppress
from importlib import import_module

# The steps of a command are the calls that change a name or a content, as the server sees them.
_MOVES = "link", "rename", "replace"
_STEPS = *_MOVES, "open", "mkdir", "rmdir", "unlink", "remove", "write", "pwrite", "writev", "pwritev"
_STEPS += "ftruncate", "copy_file_range", "sendfile"

_before_step = None
_outputs = {}  # of each running command, by process ID
_held, _held_frames = ExitStack(), []


def load(program):
    for name in _STEPS:
        setattr(os, name, _watched(name, getattr(os, name)))
    sys.argv = [program, "--version"]
    with suppress(SystemExit), redirect_stdout(None):
        runpy.run_path(program, run_name="__main__")
    gc.freeze()


def _watched(name, real):
    def call(*args, **options):
        if not _before_step or (name == "open" and not args[1] & os.O_CREAT):
            return real(*args, **options)
        paths = [os.fspath(arg) for arg in args[: 2 if name in _MOVES else 1] if not isinstance(arg, int)]
        after_step = _before_step(" ".join(["create" if name == "open" else name, *paths]))
        try:
            return real(*args, **options)
        finally:
            if after_step:
                after_step()

    return call


def shell(script):
    # Not a pipe, which the servers that a script starts would keep open.
    with open(os.memfd_create("output"), "w+") as output:
        code = subprocess.call(["sh", "-ec", script], stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        output.seek(0)
        assert code == 0, f"{script}\n{output.read()}"
        return output.read()


def delay(milliseconds):
    """Delay each packet on the guest's loopback, so that a round trip takes twice as long."""
    assert __file__ == "/agent.py", "only in the guest"
    kind = ["netem", "delay", f"{milliseconds}ms"] if milliseconds else ["noqueue"]
    subprocess.check_call(["/sbin/tc", "qdisc", "replace", "dev", "lo", "root", *kind])


def measure(function, *args):
    """Call another of these functions. Return the NFS client's requests, the seconds and the result."""

    def requests():
        with open("/proc/net/rpc/nfs") as counts:
            return next(int(line.split()[1]) for line in counts if line.startswith("rpc "))

    before, started = requests(), time.monotonic()
    result = globals()[function](*args)
    return requests() - before, time.monotonic() - started, result


def put(root, files):
    """Write a dict of relative path to content, where None stands for a folder."""
    for name, content in files.items():
        path = f"{root}/{name}"
        os.makedirs(path if content is None else os.path.dirname(path), exist_ok=True)
        if content is not None:
            with open(path, "wb") as file:
                file.write(content)


def deliver(folder, name, content):
    """Copy a frame in as rsync does. Try again while a deleter, or a cache, takes the folder away."""
    temporary, deadline = os.path.normpath(f"{folder}/../../.{name}"), time.monotonic() + 10
    with open(temporary, "wb") as file:
        file.write(content)
    while True:
        try:
            os.makedirs(folder, exist_ok=True)
            return os.rename(temporary, f"{folder}/{name}")
        except OSError:
            if time.monotonic() > deadline:
                raise
            os.listdir(os.path.dirname(folder))
            time.sleep(0.05)


def fill(path):
    """Make a file that takes all the space that is left."""
    with open(path, "wb") as file:
        size, more = 0, 1 << 28
        while more >= 4096:
            try:
                os.posix_fallocate(file.fileno(), size, more)
                size += more
            except OSError:
                more //= 2


def snapshot(root):
    """The reverse of `put`."""
    files = {}
    for folder, _, names in os.walk(root):
        files[folder[len(root) + 1 :]] = None
        for path in (f"{folder}/{name}" for name in names):
            with suppress(FileNotFoundError), open(path, "rb") as file:  # as when a `.nfs*` goes
                files[path[len(root) + 1 :]] = file.read()
    return files


def remove(root):
    shutil.rmtree(root, ignore_errors=True)


def age_locks(data, seconds):
    """Make it look as if `seconds` had passed since the holders of the locks in `data` were heard of."""
    for lock in (f"{data}/{name}" for name in os.listdir(data) if name.endswith(".lock")):
        with suppress(FileNotFoundError):
            for owner in os.listdir(lock):
                os.utime(f"{lock}/{owner}", (time.time() - seconds,) * 2)


def hold(path):
    """Open a pack or a loose frame, read it, and keep it open."""
    if path.endswith(".pcd.bin"):
        file = _held.enter_context(open(path, "rb"))  # noqa: SIM115
        names, reading = (
            [os.path.basename(path)],
            lambda name: memoryview(os.pread(file.fileno(), 1 << 20, 0)),
        )
    else:
        reader = _held.enter_context(import_module("t4tool").PackReader(path))
        names, reading = reader.names, reader.read_frame_by_name
    _held_frames.extend((name, _outcome(reading, name), reading) for name in names)


def release():
    """Read what is held once more, and close it. Return each frame's name, first outcome and last."""
    with _held:
        outcomes = [(name, first, _outcome(reading, name)) for name, first, reading in _held_frames]
    _held_frames.clear()
    return outcomes


def read(paths):
    return [_outcome(import_module("t4tool").read_points, path) for path in paths]


def _outcome(reading, what):
    """A frame's bytes, or the text of the error."""
    try:
        return reading(what).tobytes()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def start(argv, fault=None, at=None, served=None, seed=None):
    """Fork a command, and return its process ID.

    The fault comes at step number `at`. "kill" and "stall" come before the call. "gap" is a kill inside
    the call, once the server has changed a name below `served`. With a seed, the steps pause at random.
    """
    outputs = [os.memfd_create(name) for name in ("stdout", "stderr", "steps", "modules")]
    if pid := os.fork():
        _outputs[pid] = outputs
        return pid
    try:
        global _before_step
        os.dup2(outputs[0], 1)
        os.dup2(outputs[1], 2)
        numbers, pauses = itertools.count(), random.Random(seed)

        def _before_step(step):
            print(step, file=steps)
            if seed is not None:
                time.sleep(pauses.choice([0, 0, 0, 0.002, 0.02]))
            if next(numbers) != at:
                return None
            if fault == "gap":
                return _kill_on_change(served)
            return os.kill(os.getpid(), signal.SIGKILL if fault == "kill" else signal.SIGSTOP)

        with open(outputs[2], "w", 1) as steps, open(outputs[3], "w") as modules:
            known = set(sys.modules)
            code = import_module("t4tool.cli.main").main(argv)
            modules.write(" ".join(set(sys.modules) - known))
        sys.stdout.flush()
        os._exit(code)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(70)


def _kill_on_change(served):
    """One call can be several requests. Slow them down, and die after the first that changes a name."""
    global _before_step

    def names():
        return {(folder, *sorted(files)) for folder, _, files in os.walk(served)}

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def watch():
        while names() == before:
            time.sleep(0.002)
        die()

    _before_step, before = None, names()
    delay(40)
    threading.Thread(target=watch).start()
    return die


def wait(pid):
    """Return a command's exit code, stdout, stderr and steps, or "stalled"."""
    _, status = os.waitpid(pid, os.WUNTRACED)
    if os.WIFSTOPPED(status):
        return "stalled"
    texts = []
    for output in _outputs.pop(pid):
        texts.append(os.pread(output, 1 << 24, 0).decode())
        os.close(output)
    for module in texts[3].split():  # for the next fork
        with suppress(ImportError):
            import_module(module)
    return os.waitstatus_to_exitcode(status), texts[0], texts[1], texts[2].splitlines()


def send(pid, number):
    os.kill(pid, number)


def run(argv, **fault):
    return wait(start(argv, **fault))


def kill_all():
    for pid in list(_outputs):
        send(pid, signal.SIGKILL)
        wait(pid)


def _serve():
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as answers:
        answer = "ready"
        while True:
            pickle.dump(answer, answers)
            answers.flush()
            try:
                function, args, options = pickle.load(requests)
            except EOFError:
                return
            try:
                answer = globals()[function](*args, **options), None
            except Exception:
                answer = None, traceback.format_exc()


if __name__ == "__main__":
    _serve()
