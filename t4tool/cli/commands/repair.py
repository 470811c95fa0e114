"""Mend damaged packs from their parity, from loose frames and from other copies.

If that gives the original file back, the damaged one is removed. Otherwise it stays as
<CHANNEL>.pack.damaged, beside a new pack of every frame that survives.
An intact pack is read and left alone."""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from t4tool.channel.repairing import Source, repair_channel
from t4tool.channel.work import Result
from t4tool.cli import options
from t4tool.cli.results import ResultRun
from t4tool.dataset.channel import Channel
from t4tool.dataset.expected import expected_channels
from t4tool.dataset.search import Dataset, Problem, find_datasets
from t4tool.errors import DataError
from t4tool.storage.probing import is_taken
from t4tool.workers import Workers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--from",
        dest="copies",
        metavar="PATH",
        type=options.path,
        action="append",
        default=[],
        help="another copy, perhaps damaged too: a pack, a dataset, or a tree with the same dataset IDs",
    )
    options.add_writing_options(parser)
    options.add_search_options(parser, channels=True, all_versions=True)
    options.describe_usage(
        parser,
        "t4tool repair /data/t4/my-scene --from /backup/t4",
        exit_1="the data: frames that stay lost or nameless, a copy that is none, no dataset",
        busy=True,
    )


class _Copies:
    """What one --from leads to. A lone pack or dataset may have any name."""

    def __init__(self, path: Path, is_for_one_channel: bool) -> None:
        self._is_for_one_channel = is_for_one_channel
        self._file = path if path.is_file() else None
        self._by_id: dict[str, list[Dataset]] = {}
        for found in () if self._file else find_datasets([path], all_versions=True, accept_channels=True):
            if isinstance(found, Problem):
                raise found.error
            self._by_id.setdefault(found.dataset_id, []).append(found)

    def of(self, dataset: Dataset, channel: Channel) -> Iterator[Source]:
        if self._file:
            yield Source(self._file, self._is_for_one_channel)
            return
        versions = self._by_id.get(dataset.dataset_id, [])
        is_namesake = any(other.version == dataset.version for other in versions)
        if is_namesake:
            versions = [other for other in versions if other.version == dataset.version]
        elif len(self._by_id) == 1:
            (versions,) = self._by_id.values()
        is_meant = is_namesake or (self._is_for_one_channel and len(versions) == 1)
        for other in versions:
            twin = other.named_channel or Channel(other.root / "data" / channel.folder.name)
            if self._is_for_one_channel or twin.folder.name == channel.folder.name:
                yield from (Source(path, is_meant) for path in twin.packs if is_taken(path))


def _leads_to_one_channel(args: argparse.Namespace) -> bool:
    found = find_datasets(args.paths, args.revision, args.all_versions, accept_channels=True)
    channels = (channel for each in found if isinstance(each, Dataset) for channel in each.channels())
    return len(list(islice(channels, 2))) == 1


class _RepairRun(ResultRun):
    def channels_of(self, dataset: Dataset) -> list[Channel]:
        return expected_channels(dataset)[0]


def run(args: argparse.Namespace) -> int:
    args.all_versions = args.revision is None
    is_for_one_channel = bool(args.copies) and _leads_to_one_channel(args)
    copies = [_Copies(Path(path), is_for_one_channel) for path in args.copies]

    def repair(dataset: Dataset, channel: Channel, workers: Workers) -> Iterator[Result | DataError]:
        sources = [source for each in copies for source in each.of(dataset, channel)]
        return repair_channel(channel, workers, sources=sources, dry_run=args.dry_run)

    return _RepairRun(args).perform(repair).finish()
