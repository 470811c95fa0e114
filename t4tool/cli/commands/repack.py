"""Rewrite a pack from the pack itself.

By default this adds recovery records and parity to a pack that has none, mends the synthetic
names of a suspect pack, and merges a dense pack into a v1 pack beside it. No blob moves.
With -l or --codec it re-encodes, which adds checksums. Blobs then move, so offsets that
other tools stored, as autoware-ml does, go stale."""

import argparse
from collections.abc import Iterator

from t4tool.channel.repacking import repack_channel
from t4tool.channel.work import Result
from t4tool.cli import options
from t4tool.cli.results import ResultRun
from t4tool.dataset.channel import Channel
from t4tool.dataset.search import Dataset
from t4tool.pack.codecs import Encoding
from t4tool.workers import Workers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_encoding_options(parser)
    options.add_writing_options(parser)
    options.add_search_options(parser, channels=True)
    options.describe_usage(
        parser,
        "t4tool repack /data/t4/old-scene",
        exit_1="the data: damage, a conflict, names that cannot be mended safely, no dataset",
        busy=True,
    )


def run(args: argparse.Namespace) -> int:
    def repack(dataset: Dataset, channel: Channel, workers: Workers) -> Iterator[Result]:
        encoding = Encoding.chosen(args.codec, args.level)
        return repack_channel(channel, workers, encoding=encoding, parity=args.parity, dry_run=args.dry_run)

    return ResultRun(args).perform(repack).finish()
