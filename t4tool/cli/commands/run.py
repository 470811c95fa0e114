"""Run COMMAND so that every Python process under it sees packed frames at their usual paths.

Nothing has to be installed in the command's Python. For other languages, use `t4tool mount`."""

import argparse
import os
import re
import signal

from t4tool.cli.output import Console
from t4tool.view.hooking import variables_for_hook

_ISOLATED_PYTHON = re.compile(r"python[\d.]* (-[bBdiOPqRsuv]+ )*-[bBdiOPqRsuv]*[EIS]")
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126  # as in a shell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s -- COMMAND..."
    parser.add_argument(
        "words", metavar="COMMAND", nargs=argparse.REMAINDER, help="a program and its arguments"
    )
    parser.epilog = f"""\
example:
  t4tool run -- torchrun --nproc-per-node 8 train.py

exit codes: the command's own, or
  2    usage
  3    the environment: t4tool's cache cannot be used
  {_NOT_EXECUTABLE}  the command cannot be started
  {_NOT_FOUND}  the command was not found"""


def run(args: argparse.Namespace) -> int:
    command = args.words[1:] if args.words[:1] == ["--"] else args.words
    if not command or not command[0]:
        args.usage_error("give a command, such as: t4tool run -- python train.py")
    if _ISOLATED_PYTHON.match(" ".join([os.path.basename(command[0]), *command[1:]])):
        args.usage_error("with -E, -I or -S, Python would not load the hook and would see no packed frames")
    environment = {**_environment_at_start(), **variables_for_hook()}
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores these, and so would the command
        signal.signal(number, signal.SIG_DFL)
    try:
        # The command takes this process's place, so its signals and its exit code are its own.
        os.execvpe(command[0], command, environment)
    except OSError as error:
        Console(as_json=False, quiet=False).failure(
            OSError(f"{command[0]}: {error.strerror}; check the command")
        )
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE


def _environment_at_start() -> dict[str, str]:
    """Python and t4tool have since set variables, such as a number of threads, for their own use."""
    with open("/proc/self/environ", "rb") as file:
        entries = os.fsdecode(file.read()).split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry[1:])
