"""`info --usage`: what takes up the space below the paths, by dataset version and by kind of file."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from t4tool.cli.channels import in_order
from t4tool.cli.datasets import Search, identity_record
from t4tool.cli.output import Console, size_text
from t4tool.dataset.search import Dataset, Problem
from t4tool.dataset.usage import FILE_KINDS, Contents, Tally, Usage
from t4tool.errors import counted
from t4tool.storage.probing import is_folder, target_of
from t4tool.workers import Workers, default_jobs

_ROW = "{:>9} " * (len(FILE_KINDS) + 1) + " {}"
_TOTAL_ROW = "{:<12} {:>13} {:>9} {:>6}"


class _Place(NamedTuple):
    """A dataset version or, without one, what a named folder holds besides those."""

    paths: list[Path]
    dataset: Dataset | None


class UsageRun:
    def __init__(self, args: argparse.Namespace) -> None:
        args.all_versions = args.revision is None  # old versions take up space too
        self._args = args
        self._console = Console(as_json=args.json, quiet=args.quiet)
        self._search = Search(args, self._console, channels=True)
        self._tally = Tally()
        self._counted: set[str] = set()  # the real paths of the places so far

    def perform(self) -> int:
        """Print the report and return the exit code."""
        self._console.line(_ROW.format("LOOSE", *map(str.upper, FILE_KINDS[1:]), "ALL", "DATASET"))
        with Workers(self._args.jobs or default_jobs()) as workers:
            for place, contents in in_order(_look_at, self._datasets(), workers):
                self._report(place, contents)
        if self._args.revision is None and self._args.shard is None:  # then the total is that of the paths
            for path in self._args.paths:
                if is_folder(path) and self._is_new(Path(path)):
                    self._report(_Place([Path(path)], None), Contents([Path(target_of(path))], self._counted))
        return self._finish()

    def _datasets(self) -> Iterator[_Place]:
        for dataset in self._search:
            channel = dataset.named_channel
            paths = [channel.folder, *channel.packs] if channel else [dataset.root]
            if paths := list(filter(self._is_new, paths)):  # a version may be a link to another
                yield _Place(paths, dataset)

    def _is_new(self, path: Path) -> bool:
        real = Path(target_of(path))
        is_new = self._counted.isdisjoint(map(os.fspath, (real, *real.parents)))
        self._counted.add(os.fspath(real))
        return is_new

    def _report(self, place: _Place, contents: Contents) -> None:
        usage, path = self._tally.count(contents), place.paths[0]
        for error in contents.errors:
            self._search.report(Problem(Path(error.filename or path), error))
        if not place.dataset and not any(usage.files.values()):
            return
        sizes = [size_text(usage.bytes[kind]) if usage.files[kind] else "-" for kind in FILE_KINDS]
        subject = path if place.dataset else f"{path} (outside any dataset version)"
        self._console.line(_ROW.format(*sizes, size_text(sum(usage.bytes.values())), subject))
        identity = identity_record(place.dataset) if place.dataset else {"dataset_id": None, "version": None}
        self._console.record({"type": "usage", **identity, "path": str(path), **_figures(usage)})

    def _finish(self) -> int:
        console, total = self._console, self._tally.total
        rows = [(kind.replace("_", " "), total.files[kind], total.bytes[kind]) for kind in FILE_KINDS]
        all_bytes = sum(total.bytes.values())
        console.line("")
        console.line(_TOTAL_ROW.format("KIND", "FILES", "SIZE", "SHARE"))
        for kind, n_files, n_bytes in *rows, ("total", sum(total.files.values()), all_bytes):
            console.line(
                _TOTAL_ROW.format(
                    kind, f"{n_files:,}", size_text(n_bytes), f"{n_bytes / (all_bytes or 1):.1%}"
                )
            )
        versions = f"{counted(self._search.n_datasets, 'dataset version')}, with hard links counted once"
        console.line("; ".join([versions, *self._search.summary_clauses()]))
        console.record({**self._search.summary_record(), **_figures(total), "exit_code": console.exit_code})
        return console.exit_code


def _look_at(place: _Place) -> tuple[_Place, Contents]:
    return place, Contents(place.paths)


def _figures(usage: Usage) -> dict[str, object]:
    return {
        "files": sum(usage.files.values()),
        "bytes": sum(usage.bytes.values()),
        "usage": {kind: {"files": usage.files[kind], "bytes": usage.bytes[kind]} for kind in FILE_KINDS},
    }
