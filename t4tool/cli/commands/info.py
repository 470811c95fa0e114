"""Show each channel's state, from indexes and file sizes alone.

states:
  empty     no frames and no pack
  loose     no pack yet
  packed    a pack and no loose frames
  both      every loose frame is in the pack, so `delete` can free them
  partial   some loose frames are not in the pack yet
  conflict  a loose frame is smaller than its packed one

A pack with - under PARITY has no recovery records; `t4tool repack` adds them."""

import argparse
from collections import Counter

from t4tool.channel.describing import Info, describe_channel
from t4tool.cli import options
from t4tool.cli.channels import ChannelRun, Outcome
from t4tool.cli.failures import report_failure
from t4tool.cli.output import size_text
from t4tool.errors import counted
from t4tool.pack.formats import DENSE_PACK, PACK_FORMATS

_ROW = "{:<8} {:>9} {:>9} {:>9} {:>6}  {:<9}  {:<6}  {}"
_SUMMED = [name for name in Info._fields if name.endswith(("frames", "bytes"))]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--usage",
        action="store_true",
        help="instead, give bytes and files by kind, in every version, with hard links counted once",
    )
    options.add_search_options(parser, channels=True)
    options.describe_usage(parser, "t4tool info /data/t4", exit_1="the data: a damaged index, no dataset")


def _row(state: str, figures: dict[str, int], parity: str, subject: str) -> str:
    packed_frames, packed_bytes = figures["packed_frames"], figures["packed_bytes"]
    checksummed = figures["checksummed_frames"]
    checksums = "all" if checksummed == packed_frames else "some" if checksummed else "none"
    return _ROW.format(
        state,
        f"{figures['frames']:,}",
        size_text(figures["loose_bytes"]) if figures["loose_frames"] else "-",
        size_text(packed_bytes) if packed_bytes else "-",
        f"{figures['raw_bytes'] / packed_bytes:.2f}x" if packed_bytes else "-",
        "-" if not packed_bytes else "unvouched" if figures["unvouched_frames"] else checksums,
        parity,
        subject,
    )


def _remarks(info: Info) -> str:
    kinds = [kind.codec for kind in PACK_FORMATS if any(name.endswith(kind.suffix) for name in info.packs)]
    remarks = [" and ".join(kinds)] * (DENSE_PACK.codec in kinds) + ["locked"] * info.locked
    remarks += ["kept loose"] * bool(info.kept_by)
    return f" ({', '.join(remarks)})" if remarks else ""


def run(args: argparse.Namespace) -> int:
    if args.usage:
        from t4tool.cli.usage import UsageRun

        return UsageRun(args).perform()
    listing = ChannelRun(args, names_unpackable=True)
    console, states, totals = listing.console, Counter[str](), Counter(dict.fromkeys(_SUMMED, 0))
    parities: set[str] = set()

    def report(outcome: Outcome[Info]) -> None:
        folder = outcome.channel.folder
        if outcome.errors:
            states["failed"] += 1
            failure = report_failure(console, outcome.errors, outcome.channel)
            console.record({**outcome.record(), "status": "failed", **failure}, is_failure=True)
            return
        if states.keys() <= {"failed"}:
            console.line(
                _ROW.format("STATE", "FRAMES", "LOOSE", "PACKED", "RATIO", "CHECKSUMS", "PARITY", "CHANNEL")
            )
        (info,) = outcome.results
        figures = {name: getattr(info, name) for name in _SUMMED}
        states[info.state] += 1
        totals.update(figures)
        parity = "-" if info.parity is None else f"{info.parity:g}%"
        if info.packs:
            parities.add(parity)
        console.line(_row(info.state, figures, parity, f"{folder}{_remarks(info)}"))
        console.record({**outcome.record(), "status": "ok", **info._asdict(), "errors": [], "failures": []})

    listing.each(lambda _, channel, workers: [describe_channel(channel)], report)
    parity_of_all = "mixed" if len(parities) > 1 else min(parities, default="-")
    console.line(_row("total", totals, parity_of_all, counted(states.total(), "channel")))
    freeable = f"Deleting the loose frames that are packed would free {size_text(totals['freeable_bytes'])}"
    console.line("; ".join([freeable, *listing.summary_clauses()]))
    summary = {"channels": states.total(), "states": states, **totals, "exit_code": console.exit_code}
    console.record({**listing.summary_record(), **summary})
    return console.exit_code
