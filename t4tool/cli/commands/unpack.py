"""Write back each packed frame that has no loose file, and leave the pack.

From a damaged pack, save every intact frame and name the rest. With --out, a pack that has
lost its index is searched, and frames that nothing gives a name to are saved by number."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from t4tool.channel.unpacking import unpack_channel
from t4tool.channel.work import Result
from t4tool.cli import options
from t4tool.cli.results import ResultRun
from t4tool.dataset.channel import Channel
from t4tool.dataset.search import Dataset
from t4tool.pack.formats import without_damaged_suffix
from t4tool.workers import Workers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=options.path,
        help="write to DIR/<ID>/<VERSION>/data/<CHANNEL>/, or to DIR/<CHANNEL>/ for a named channel or pack",
    )
    options.add_writing_options(parser)
    options.add_search_options(parser, channels=True)
    options.describe_usage(
        parser,
        "t4tool unpack /data/t4/my-scene --out /scratch/frames",
        exit_1="the data: damage, a suspect pack, other files in the way, no dataset",
        busy=True,
    )


def _destination(out: Path, dataset: Dataset, channel: Channel) -> Channel:
    if not dataset.named_channel:
        out = out / dataset.dataset_id / (dataset.version or "") / "data"
    return Channel(out / channel.folder.name)


def run(args: argparse.Namespace) -> int:
    def unpack(dataset: Dataset, channel: Channel, workers: Workers) -> Iterator[Result]:
        into = _destination(Path(args.out), dataset, channel) if args.out else None
        named = [path for path in set(map(Path, args.paths)) if without_damaged_suffix(path) in channel.packs]
        only = named[0] if len(named) == 1 else None
        return unpack_channel(channel, workers, into=into, only=only, dry_run=args.dry_run)

    return ResultRun(args).perform(unpack).finish()
