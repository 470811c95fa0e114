"""Show TREE at MOUNTPOINT through FUSE, read-only, with every packed frame as a file.

Only you can use the mount. The command stays in the foreground, and unmounts on Ctrl-C or SIGTERM."""

import argparse
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from t4tool.cli import options
from t4tool.cli.output import Console
from t4tool.cli.signals import restore_default_signals
from t4tool.view.mounting import mount


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s TREE MOUNTPOINT"
    parser.add_argument(
        "tree", metavar="TREE", type=options.path, help="a folder with any number of datasets"
    )
    parser.add_argument("mountpoint", metavar="MOUNTPOINT", type=options.path, help="an empty folder")
    parser.epilog = """\
example:
  t4tool mount /data/t4 ~/loose

exit codes:
  0   unmounted
  2   usage
  3   the environment: no FUSE, or a folder that cannot be used"""


def run(args: argparse.Namespace) -> int:
    console = Console(as_json=False, quiet=False)

    def announce() -> None:
        with suppress(OSError):  # the mount outlasts its terminal or pipe
            console.line(f"MOUNTED {args.tree} at {args.mountpoint}")

    @lru_cache  # each of a reader's many calls meets the same damage
    def report(message: str) -> None:
        with suppress(OSError):
            console.error_line(f"FAILED {message}")

    restore_default_signals()  # libfuse takes over only those that have no handler
    mount(Path(args.tree), Path(args.mountpoint), announce, lambda error: report(error.strerror))
    return 0
