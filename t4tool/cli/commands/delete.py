"""Delete a channel's loose frames, once every one of them matches its pack byte for byte.

Links to the frames from outside the dataset cannot be seen, and will break."""

import argparse

from t4tool.channel.deleting import delete_channel
from t4tool.cli import options
from t4tool.cli.results import ResultRun


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_min_age(parser, options.DEFAULT_MIN_AGE_TEXT)
    options.add_writing_options(parser)
    options.add_search_options(parser, channels=True)
    options.describe_usage(
        parser,
        "t4tool delete --dry-run /data/t4",
        exit_1="the data: a frame that differs or is not packed, damage, a refusal, no dataset",
        busy=True,
    )


def run(args: argparse.Namespace) -> int:
    deleting = ResultRun(args)
    deleting.perform(
        lambda _, channel, workers: delete_channel(
            channel, workers, min_age=args.min_age, dry_run=args.dry_run
        )
    )
    return deleting.finish()
