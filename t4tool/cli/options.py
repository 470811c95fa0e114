"""The options that commands share."""

import argparse
import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from t4tool.dataset.search import Shard
from t4tool.pack.formats import MAX_LEVEL, PACK_FORMATS
from t4tool.pack.index import DEFAULT_PARITY, MAX_PARITY, MIN_PARITY, is_parity

Number = TypeVar("Number", int, float)

MAX_JOBS = 1024
DEFAULT_MIN_AGE_TEXT = "10 for a frame that its metainfo proves whole, and a day for any other"

_EXIT_CODES = """\
exit codes:
  0   done, or there was nothing to do
  1   {data}
  2   usage
  3   the environment: permissions, a full disk, an I/O error"""


def describe_usage(parser: argparse.ArgumentParser, example: str, *, exit_1: str, busy: bool = False) -> None:
    """End the help with an example and the exit codes."""
    codes = _EXIT_CODES.format(data=exit_1) + ("\n  75  a channel was busy; run again later" if busy else "")
    parser.epilog = f"example:\n  {example}\n\n{codes}"


def number(kind: type[Number], least: float, most: float = math.inf) -> Callable[[str], Number]:
    def parse(text: str) -> Number:
        try:
            if least <= (value := kind(text)) <= most:
                return value
        except ValueError:
            pass
        bounds = f"from {least}" + (f" to {most}" if most < math.inf else "")
        raise argparse.ArgumentTypeError(f"{text!r} is not a {'whole ' * (kind is int)}number {bounds}")

    return parse


def _shard(text: str) -> Shard:
    index, _, total = text.partition("/")
    if not (index.isdecimal() and total.isdecimal() and int(index) < int(total)):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 0 to N-1, such as 0/16")
    return Shard(int(index), int(total))


def _parity(text: str) -> float:
    with suppress(ValueError):
        if is_parity(percent := float(text.removesuffix("%"))):
            return abs(percent)
    raise argparse.ArgumentTypeError(
        f"{text!r} is not 0, or from {MIN_PARITY} to {MAX_PARITY:g} with two decimals at most"
    )


def path(text: str) -> str:
    if not text:  # an unset shell variable, which must not come to mean the working directory
        raise argparse.ArgumentTypeError("an empty path; use . for the working directory")
    return text


def add_search_options(
    parser: argparse.ArgumentParser, *, channels: bool = False, all_versions: bool = False
) -> None:
    """Add the paths, the choice among them, -j and the forms of output."""
    what = "a dataset, a version, a channel folder, a pack" if channels else "a dataset, a version"
    parser.add_argument("paths", metavar="PATH", type=path, nargs="+", help=f"{what} or a tree of datasets")
    versions = parser.add_mutually_exclusive_group()
    versions.add_argument(
        "-rv",
        "--revision",
        metavar="REV",
        help=f"take this version, not {'all' if all_versions else 'the newest'}",
    )
    every = "take every version" + ", as is the default" * all_versions
    versions.add_argument("--all-versions", action="store_true", help=every)
    parser.add_argument(
        "--shard", metavar="I/N", type=_shard, help="take only the datasets whose ID hashes to I of N, from 0"
    )
    parser.add_argument(
        "-j",
        "--jobs",
        metavar="N",
        type=number(int, 1, MAX_JOBS),
        help="cores to use (default: all that affinity, cgroup and Slurm allow)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a line, then a summary")
    parser.add_argument(
        "-q", "--quiet", action="store_true", help="print only failures, and with --json the summary"
    )


def add_writing_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--wait",
        metavar="SECONDS",
        type=number(float, 0),
        default=150,
        help="how long to keep trying busy channels, in all (default: %(default)s)",
    )
    parser.add_argument("-n", "--dry-run", action="store_true", help="decide and print, but change nothing")


def add_encoding_options(parser: argparse.ArgumentParser) -> None:
    encoding = parser.add_mutually_exclusive_group()
    encoding.add_argument(
        "--codec",
        choices=[kind.codec for kind in PACK_FORMATS],
        help="v1 is for all t4pack readers; dense is a third of the size, in a .dpack that only t4tool reads",
    )
    encoding.add_argument(
        "-l",
        "--level",
        metavar="N",
        type=number(int, 1, MAX_LEVEL),
        help="use plain zstd at this level; 19 is t4-devkit's, and far slower",
    )
    parser.add_argument(
        "--parity",
        metavar="PERCENT",
        type=_parity,
        help=f"parity for `t4tool repair`, or 0 (default: as in the pack in place, or {DEFAULT_PARITY:g})",
    )


def add_min_age(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--min-age",
        metavar="SECONDS",
        type=number(float, 0),
        help=f"count a channel with a younger frame as busy (default: {default})",
    )
