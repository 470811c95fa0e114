"""The entry point: choose the command, and import only that one."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module

from t4tool.cli.output import describe, exit_code_for, printable
from t4tool.cli.signals import ending_by_signal
from t4tool.version import __version__

COMMANDS = {
    "pack": "pack each LiDAR channel's frames into one file, losslessly",
    "verify": "decode every packed frame and compare it with its loose file",
    "delete": "delete loose frames that match their pack",
    "unpack": "write packed frames back as loose files",
    "repack": "add parity to an old pack, mend its synthetic names, or re-encode it",
    "repair": "mend a damaged pack from its parity, from loose frames or from a copy",
    "info": "show what is packed and what deleting would free",
    "run": "run a command whose Python processes see packed frames as files",
    "mount": "show packed frames as files to any program, through FUSE",
    "convert-v0": "convert 0.x tables to T4 1.0",
    "sanity": "check datasets against the rules of the format",
}

_EPILOG = """\
commands:
{commands}

example:
  t4tool pack DATASET && t4tool delete DATASET

`t4tool COMMAND --help` gives a command's options and exit codes."""


# With a width, argparse does not import shutil to ask the terminal.
_FORMATTER = partial(argparse.RawDescriptionHelpFormatter, width=100)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *unused: object) -> None:
        from t4tool import native
        from t4tool.pack import zstd

        print(f"t4tool {__version__} (zstd {zstd.version()}, {native.kernel_name()} kernels)")
        parser.exit()


def _parser(prog: str, description: str | None, usage: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog, usage, description, formatter_class=_FORMATTER, allow_abbrev=False)
    parser.add_argument("-v", "--version", action=_Version, nargs=0, help="show the version and exit")
    return parser


def _run(argv: Sequence[str]) -> int:
    if not argv or argv[0] not in COMMANDS:
        parser = _parser("t4tool", "Pack, convert and check T4 datasets.", "t4tool COMMAND [options] PATH...")
        parser.epilog = _EPILOG.format(commands="\n".join(f"  {c:<12}{job}" for c, job in COMMANDS.items()))
        parser.add_argument("COMMAND", choices=COMMANDS, nargs="?", help=argparse.SUPPRESS)
        parser.parse_known_args(argv[:1])
        parser.error(f"give the command first: {', '.join(COMMANDS)}")
    name = argv[0]
    # What imports make lives to the end, so the collector need not look at it, now or at exit.
    gc.disable()
    command = import_module(f"t4tool.cli.commands.{name.replace('-', '_')}")
    gc.freeze()
    gc.enable()
    parser = _parser(f"t4tool {name}", command.__doc__, "%(prog)s [options] PATH...")
    command.add_arguments(parser)
    # parse_intermixed_args lets options stand between paths, but loses a `--`.
    args = (parser.parse_args if "--" in argv or name == "run" else parser.parse_intermixed_args)(argv[1:])
    args.command, args.usage_error = name, parser.error
    return int(command.run(args))


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None and sys.getfilesystemencoding() != "utf-8":  # the names in tables and packs are UTF-8
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or importing NumPy starts a thread per core
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    with ending_by_signal():
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        except BrokenPipeError:
            raise
        except Exception as error:
            with suppress(OSError):
                print(printable(f"FAILED {describe(error)}"), file=sys.stderr)
            return exit_code_for(error)
