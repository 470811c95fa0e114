"""Running a command over the datasets that its paths lead to."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from t4tool.cli.output import Console, failure_record
from t4tool.dataset.search import Dataset, Problem, find_datasets
from t4tool.errors import counted
from t4tool.workers import default_jobs

R = TypeVar("R")


class Search:
    """The datasets that the shared options select. Iterating reports the paths that lead to none."""

    def __init__(self, args: argparse.Namespace, console: Console, *, channels: bool = False) -> None:
        self._args, self._console, self._channels = args, console, channels
        self.n_datasets = self.n_passed_over = self.n_problems = 0

    def find(self) -> Iterator[Dataset | Problem]:
        args = self._args
        return find_datasets(
            args.paths, args.revision, args.all_versions, args.shard, accept_channels=self._channels
        )

    def __iter__(self) -> Iterator[Dataset]:
        for found in self.find():
            if isinstance(found, Problem):
                self.report(found)
                continue
            self.n_datasets += 1
            self.n_passed_over += found.passed_over
            if found.unsearched:
                self._console.line(
                    f"NOTE {found.root.parent}: its numbered folders are taken for versions of one dataset, "
                    f"so {counted(len(found.unsearched), 'other folder')} in it went unsearched"
                )
            yield found

    def report(self, problem: Problem) -> None:
        self.n_problems += 1
        message = self._console.failure(problem.error, problem.path)
        record: dict[str, Any] = {
            "type": "path",
            "path": str(problem.path),
            "status": "failed",
            "errors": [message],
        }
        record["failures"] = [failure_record(problem.error, problem.path)]
        self._console.record(record, is_failure=True)

    def summary_clauses(self) -> list[str]:
        """Return what the summary line says about paths that failed and versions that were left out."""
        clauses = [f"{counted(self.n_problems, 'path')} could not be searched"] if self.n_problems else []
        if self.n_passed_over:
            clauses.append(f"{counted(self.n_passed_over, 'other version')} passed over (see --all-versions)")
        return clauses

    def summary_record(self) -> dict[str, Any]:
        return {
            "type": "summary",
            "datasets": self.n_datasets,
            "versions_passed_over": self.n_passed_over,
            "failed_paths": self.n_problems,
        }


def identity_record(dataset: Dataset) -> dict[str, Any]:
    return {"path": str(dataset.root), "dataset_id": dataset.dataset_id, "version": dataset.version}


def map_datasets(
    work: Callable[[Dataset], R], datasets: Iterable[Dataset], jobs: int | None
) -> Iterator[tuple[Dataset, R | Exception]]:
    """Yield each dataset, in order, with what `work` returned or raised for it.

    Tables keep the GIL busy, so several datasets go to forked processes. `work` and its results have to
    be picklable. A stop signal unwinds `work` there as it does here. Close the iterator to stop early.
    """
    jobs, rest = jobs or default_jobs(), iter(datasets)
    first = list(islice(rest, jobs))
    if len(first) > 1:
        from t4tool.cli.processes import map_in_processes

        yield from map_in_processes(work, chain(first, rest), len(first))
        return
    for dataset in chain(first, rest):
        try:
            outcome: R | Exception = work(dataset)
        except Exception as error:
            outcome = error
        yield dataset, outcome
