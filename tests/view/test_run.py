"""`t4tool run` as a wrapper: the command's own life, its environment, and the decoder processes."""

import os
import signal
import subprocess

import pytest

from tests.channels import assert_fails, name_of
from tests.conftest import COMMAND, ENVIRONMENT, run_t4tool
from tests.distribution.nodes import find_python
from tests.view.scenes import FRAMES, command_for, run_script

NOBODY = 65534
SIZE = len(FRAMES[name_of(0)])

# The decoders of this test are the processes that have its mark, since they inherit the path of libraries.
_DECODERS = """
        def decoders():
            found = []
            for process in pathlib.Path("/proc").glob("[0-9]*"):
                try:
                    is_decoder = read(process / "cmdline").split(bytes(1))[1:2] == [b"-S"]
                    if is_decoder and mark in read(process / "environ"):
                        found.append(int(process.name))
                except OSError:
                    pass
            return found
        mark = os.environb[b"LD_LIBRARY_PATH"]
"""


@pytest.fixture
def marked(tmp_path, monkeypatch):
    monkeypatch.setitem(
        ENVIRONMENT, "LD_LIBRARY_PATH", f"{os.environ.get('LD_LIBRARY_PATH', '/none')}:{tmp_path}"
    )


def test_the_exit_code_arguments_and_input_pass_through():
    done = run_t4tool("run", "--", "sh", "-c", 'cat; echo "$@"; exit 42', "-", "--", "-v", "a b", input="in ")
    assert (done.returncode, done.stdout, done.stderr) == (42, "in -- -v a b\n", "")
    assert run_t4tool("run", "echo", "--help", "-v").stdout == "--help -v\n"


def test_the_command_gets_its_signals_and_no_changed_handlers():
    report = ["sh", "-c", "grep -E 'SigIgn|SigBlk' /proc/self/status; ls /proc/self/fd; echo; exec sleep 60"]
    plain = subprocess.check_output([*report[:2], report[2].replace("60", "0")], text=True)
    with subprocess.Popen(
        [*COMMAND, "run", "--", *report], env=ENVIRONMENT, stdout=subprocess.PIPE, text=True
    ) as run:
        assert run.stdout.read(len(plain)) == plain
        run.send_signal(signal.SIGUSR1)
    assert run.returncode == -signal.SIGUSR1


def test_a_command_that_cannot_work_is_refused(tmp_path):
    assert_fails(run_t4tool("run", "--", "no-such-program"), 127, "no-such-program")
    assert_fails(run_t4tool("run", "--", tmp_path), 126, tmp_path)
    for words, cause in (
        ([], "give a command"),
        (["python3", "-u", "-I", "train.py"], "would not load the hook"),
    ):
        done = run_t4tool("run", "--", *words)
        assert done.returncode == 2 and cause in done.stderr


def test_only_two_variables_change_also_when_runs_are_nested():
    given = {
        "PATH": os.defpath,
        "PYTHONPATH": ENVIRONMENT["PYTHONPATH"],
        "OPENBLAS_NUM_THREADS": "7",
        "A": "\udcff=",
    }
    once, twice = (
        run_t4tool("run", "--", *inner, "env", env=given, errors="surrogateescape").stdout
        for inner in ([], [*COMMAND, "run", "--"])
    )
    found = dict(line.split("=", 1) for line in once.splitlines())
    assert found.pop("T4TOOL_DECODER") and once == twice
    found["PYTHONPATH"] = found["PYTHONPATH"].split(":", 1)[1]
    assert found == given


def test_the_users_own_modules_go_on_working(trees, monkeypatch):
    own = trees.packed / "own"
    own.mkdir()
    (own / "sitecustomize.py").write_text("import os; early = os.path.exists('scene/data/LIDAR')")
    for name in "numpy", "cffi", "_cffi_backend", "zstandard":
        (trees.packed / f"{name}.py").write_text("is_own = True")
    monkeypatch.setitem(ENVIRONMENT, "PYTHONPATH", f"{own}:{ENVIRONMENT['PYTHONPATH']}")
    code = f"""
        assert sys.modules["sitecustomize"].early and not any("startup" in entry for entry in sys.path)
        assert len(read(FRAME)) == {SIZE} and "t4tool" not in sys.modules
        import numpy, cffi, _cffi_backend, zstandard
        assert numpy.is_own and cffi.is_own and _cffi_backend.is_own and zstandard.is_own
    """
    subprocess.run(
        ["sh", "-c", 'cd "$0" && exec "$@"', trees.packed, *command_for(None, code)],
        env=dict(
            line.split("=", 1) for line in run_t4tool("run", "--", "env", "-0").stdout.split("\0") if line
        ),
        check=True,
    )


def test_a_python_that_is_too_old_runs_and_says_so():
    python = find_python("2.7") or find_python("3.6") or pytest.skip("needs Python 2.7 or 3.6")
    done = run_t4tool("run", "--", python, "-c", "print(1)")
    assert (done.returncode, done.stdout) == (0, "1\n") and "sees no packed frames" in done.stderr


def test_a_worker_that_outlives_the_command_still_reads(trees):
    code = """
        read(FRAME)
        parent = os.getpid()
        if not os.fork():
            import subprocess, time
            while os.getppid() == parent:
                time.sleep(0.01)
            print(len(read(FRAME)), flush=True)
            subprocess.run([sys.executable, "-c", f"print(len(open({FRAME!r}, 'rb').read()))"])
    """
    assert run_script("run", trees.packed, code).split() == [str(SIZE)] * 2


@pytest.mark.usefixtures("marked")
def test_decoders_start_on_need_are_replaced_and_end_with_their_worker(trees):
    code = f"""{_DECODERS}
        import time
        os.path.exists("absent"), os.listdir("scene/data"), read("scene/data/CAM/00000.jpg")
        assert not decoders()
        expected = read(FRAME)
        assert isinstance(failure(os.wait), ChildProcessError)
        (first,) = decoders()
        os.kill(first, 9)
        assert read(FRAME) == expected
        (second,) = decoders()
        worker = os.fork()
        if not worker:
            if read(FRAME) == expected and len(decoders()) == 2:
                os.kill(os.getpid(), 9)
            os._exit(0)
        assert os.waitpid(worker, 0)[1] == 9
        while decoders() != [second]:
            time.sleep(0.01)
    """
    run_script("run", trees.packed, code)


def test_reading_survives_interruptions_and_the_closing_of_all_descriptors(trees):
    code = """
        import signal, socket
        socket.setdefaulttimeout(1e-6)
        expected = {path: read("../loose/" + path) for path in glob.glob("scene/data/*/*.pcd.bin")}
        read(FRAME)
        os.closerange(3, 1000)
        own = [open(f"own{i}", "w+b", buffering=0) for i in range(10)]
        assert read(FRAME) == expected[FRAME] and not any(file.tell() or file.read() for file in own)

        def interrupt(number, frame):
            if frame.f_code.co_name == "receive":  # the question has been sent
                interrupted.append(number)
                raise KeyboardInterrupt
        interrupted = []
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.003, 0.003)
        while len(interrupted) < 20:
            for path in expected:
                try:
                    assert read(path) == expected[path]
                except KeyboardInterrupt:
                    pass
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    run_script("run", trees.packed, code)


def test_a_decoder_that_cannot_start_is_an_io_error(trees):
    code = """
        import subprocess
        os.environ["T4TOOL_DECODER"] = os.environ["T4TOOL_DECODER"].replace(sys.executable, "/gone/python")
        subprocess.run([sys.executable, "-c", f"open({FRAME!r})"])
    """
    run_script("run", trees.packed, code, stderr="OSError: [Errno 5] t4tool's decoder cannot start")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_a_process_that_becomes_another_user_loses_the_frames(front, open_trees):
    (open_trees.packed / "scene/data/LIDAR.pack").chmod(0o600)
    code = f"""
        assert len(read(FRAME)) == {SIZE}
        os.setuid({NOBODY})
        assert failure(read, FRAME).errno in (errno.EACCES, errno.EIO)
    """
    run_script(front, open_trees.packed, code)
