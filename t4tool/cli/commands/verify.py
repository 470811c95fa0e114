"""Decode every packed frame, and compare it with its loose file where there is one.

The recovery records and the parity are checked too. This writes nothing and takes no lock."""

import argparse
from collections.abc import Sequence

from t4tool.channel.verifying import verify_channel
from t4tool.channel.work import Result
from t4tool.cli import options
from t4tool.cli.results import ResultRun
from t4tool.dataset.channel import Channel
from t4tool.dataset.expected import expected_channels
from t4tool.dataset.listing import Rows
from t4tool.dataset.search import Dataset
from t4tool.errors import DataError
from t4tool.workers import Workers

_MAX_KEPT_CHANNELS = 16  # the search can be thousands ahead; then a table is parsed again in its turn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_search_options(parser, channels=True, all_versions=True)
    options.describe_usage(
        parser,
        "t4tool verify /data/t4/my-scene",
        exit_1="the data: a frame that is damaged, differs or is missing, a suspect pack, no pack at all",
        busy=True,
    )


class _VerifyRun(ResultRun):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(args)
        self._rows_of_waiting: dict[Channel, Rows] = {}

    def channels_of(self, dataset: Dataset) -> list[Channel]:
        channels, rows = expected_channels(dataset)
        if len(self._rows_of_waiting) < _MAX_KEPT_CHANNELS:
            self._rows_of_waiting.update(rows)
        return channels

    def verify(self, dataset: Dataset, channel: Channel, workers: Workers) -> Sequence[Result | Exception]:
        findings = verify_channel(channel, workers, self._rows_of_waiting.pop(channel, None))
        return findings.faults or [findings.result]


def run(args: argparse.Namespace) -> int:
    args.all_versions = args.revision is None
    verifying = _VerifyRun(args)
    verifying.perform(verifying.verify)
    if verifying.statuses.keys() == {"skip"}:
        verifying.console.failure(
            DataError(f"{args.paths[0]}: no pack to verify; run `t4tool pack` first", code="no_pack")
        )
    return verifying.finish()
