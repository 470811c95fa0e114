"""Pack each channel's *.pcd.bin frames, losslessly, into data/<CHANNEL>.pack.

With a pack in place, check the loose frames against it and append the new ones.
The codec is that of the pack in place, or else v1. Choosing the other one converts the pack.
Nothing is deleted without --delete-loose."""

import argparse

from t4tool.channel.packing import PackOptions, pack_channel
from t4tool.cli import options
from t4tool.cli.results import ResultRun
from t4tool.pack.codecs import Encoding
from t4tool.pack.layout import MAX_COLUMNS, MIN_COLUMNS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--delete-loose", action="store_true", help="then do what `t4tool delete` does")
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="rebuild from the loose frames; blobs move, so offsets that other tools stored go stale",
    )
    parser.add_argument(
        "--num-pts-feats",
        metavar="N",
        type=options.number(int, MIN_COLUMNS, MAX_COLUMNS),
        help="columns per point, where no metainfo gives them (default: from the pack or the file sizes)",
    )
    options.add_encoding_options(parser)
    options.add_min_age(parser, f"0; with --delete-loose, {options.DEFAULT_MIN_AGE_TEXT}")
    options.add_writing_options(parser)
    options.add_search_options(parser, channels=True)
    options.describe_usage(
        parser,
        "t4tool pack --delete-loose /data/t4",
        exit_1="the data: a frame that does not fit, a conflict, damage, a refusal, no dataset",
        busy=True,
    )


def run(args: argparse.Namespace) -> int:
    chosen = PackOptions(
        Encoding.chosen(args.codec, args.level),
        args.num_pts_feats,
        args.overwrite,
        args.delete_loose,
        args.min_age,
        args.dry_run,
        args.parity,
    )
    return (
        ResultRun(args, names_unpackable=True)
        .perform(lambda _, channel, workers: pack_channel(channel, chosen, workers))
        .finish()
    )
