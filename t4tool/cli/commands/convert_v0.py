"""Convert 0.x datasets to T4 1.0. The source is never changed.

For one dataset, DIR becomes the 1.0 data root. For several datasets or a tree, each goes to
DIR/<ID>/<VERSION>/, and finished ones are skipped. Without --out, nothing is written: the
tables are converted, validated and summarised. An export of t4tool 0.1 is upgraded to the
current revision of 1.0 if it is the only path."""

import argparse
import json
import math
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, get_args

from t4tool.cli import options
from t4tool.cli.datasets import Search, identity_record, map_datasets
from t4tool.cli.output import Console, failure_record
from t4tool.convert.assets import Files
from t4tool.convert.export import Summary, export_dataset, identity_of, is_old_export
from t4tool.convert.origin import is_finished
from t4tool.convert.staging import is_staging, require_outside
from t4tool.dataset.search import Dataset, NoDatasetError, locate_dataset
from t4tool.errors import DataError, counted
from t4tool.workers import default_jobs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", type=options.path, help="where to write the export")
    parser.add_argument(
        "--files",
        choices=get_args(Files),
        help="data/, map/ and input_bag/: link to them (default), copy them with packed frames written out "
        "loose, copy them with the packs as they are, or write tables and manifest only",
    )
    parser.add_argument("--dataset-id", metavar="ID", help="the manifest's ID (default: the source's)")
    parser.add_argument(
        "--dataset-version",
        metavar="N",
        type=options.number(int, 0),
        help="the manifest's version (default: the source's, or 0)",
    )
    options.add_search_options(parser)
    options.describe_usage(
        parser,
        "t4tool convert-v0 /data/t4/scene --out /data/t4-v1/scene/0",
        exit_1="the data: it does not convert, DIR is taken, no dataset",
    )


class _Job(NamedTuple):
    """What to do with each dataset. It goes to the worker processes."""

    out: Path | None
    is_single: bool
    files: Files
    dataset_id: str | None
    version: int | None
    threads: int = 1  # that copy and hash the files of one dataset

    def target(self, dataset: Dataset) -> Path | None:
        if self.out is None or self.is_single:
            return self.out
        dataset_id, version = identity_of(dataset, self.dataset_id, self.version)
        return self.out / dataset_id / str(version)

    def do(self, dataset: Dataset) -> Summary | str:
        """Return the dataset's summary, or the reason for skipping it."""
        if dataset.has_manifest and not self.is_single:
            with suppress(DataError):
                if is_old_export(dataset):
                    return "it is 1.0 already, but revision A; to upgrade it, give it as the only path"
            return "it is 1.0 already"
        target = self.target(dataset)
        if target and not self.is_single and is_finished(dataset.root, target, self.files):
            return f"already exported to {target}"
        identity = identity_of(dataset, self.dataset_id, self.version)
        return export_dataset(dataset, identity, target, self.files, self.threads)


def _names_one_dataset(args: argparse.Namespace) -> bool:
    """Tell whether the path is one dataset, rather than a tree, even one that holds a single dataset."""
    if len(args.paths) > 1 or args.all_versions or args.shard:
        return False
    try:
        locate_dataset(args.paths[0], args.revision)
    except NoDatasetError:
        return False
    except (DataError, OSError):
        pass  # the search reports it
    return True


def _plan(args: argparse.Namespace) -> _Job:
    is_single = _names_one_dataset(args)
    if args.dataset_id is not None and not is_single:
        args.usage_error(
            "--dataset-id is for one dataset; name just its folder, without --shard or --all-versions"
        )
    if args.dataset_id == "":
        args.usage_error("--dataset-id is empty")
    if args.files and not args.out:
        args.usage_error("--files needs --out")
    out = Path(args.out) if args.out else None
    return _Job(out, is_single, args.files or "link", args.dataset_id, args.dataset_version)


class _Report:
    def __init__(self, console: Console, job: _Job) -> None:
        self._console, self._job = console, job
        self.statuses = Counter[str]()

    def add(self, dataset: Dataset, outcome: Summary | str | Exception) -> None:
        console, target, detail, errors = self._console, None, "", []
        summary = outcome if isinstance(outcome, Summary) else Summary({}, {}, [])
        if isinstance(outcome, Exception):
            status, errors = "failed", [console.failure(outcome, dataset.root)]
        elif isinstance(outcome, str):
            status, detail = "skip", outcome
            target = None if dataset.has_manifest else self._job.target(dataset)
            console.line(f"SKIP {dataset.root}: {detail}")
        else:
            target = self._job.target(dataset)
            status = "exported" if target else "converted"
            place = f"written to {target}" if target else "valid 1.0; nothing was written (see --out)"
            console.line(f"{status.upper()} {dataset.root}: {place}")
            self._print_details(summary)
        self.statuses[status] += 1
        record = {
            "type": "dataset",
            **identity_record(dataset),
            "status": status,
            "out": target and str(target),
        }
        failures = [failure_record(outcome, dataset.root)] if isinstance(outcome, Exception) else []
        console.record(
            {**record, **summary._asdict(), "detail": detail, "errors": errors, "failures": failures},
            is_failure=bool(errors),
        )

    def _print_details(self, summary: Summary) -> None:
        line = self._console.line
        line(f"  rows: {', '.join(f'{table} {count}' for table, count in summary.rows.items())}")
        if self._job.is_single:  # they are much the same for every dataset
            by_table: dict[str, list[str]] = {}
            for key, value in summary.placeholders.items():
                table, _, field = key.partition(".")
                by_table.setdefault(table, []).append(f"{field}={json.dumps(value)}")
            for table, fields in by_table.items():
                line(f"  placeholders in {table}: {', '.join(fields)}")
        else:
            line(f"  placeholders: {', '.join(summary.placeholders)}")
        for note in summary.notes:
            line(f"  note: {note}")


def _with_own_target(datasets: list[Dataset], job: _Job, report: _Report) -> list[Dataset]:
    """Fail each dataset whose target an earlier one has, rather than have the two race for it."""
    owners: dict[Path | None, Dataset] = {}
    kept = []
    for dataset in datasets:
        try:
            target = None if dataset.has_manifest else job.target(dataset)
            if target and (owner := owners.setdefault(target, dataset)) is not dataset:
                raise DataError(
                    f"{dataset.root}: {target} is for {owner.root} already; export it to another --out"
                )
            kept.append(dataset)
        except DataError as error:
            report.add(dataset, error)
    return kept


def run(args: argparse.Namespace) -> int:
    job, console = _plan(args), Console(as_json=args.json, quiet=args.quiet)
    search, report = Search(args, console), _Report(console, job)
    # Found in full first, since the output may lie in the tree.
    datasets = [dataset for dataset in search if not is_staging(dataset.root)]
    if job.out and not job.is_single:
        for dataset in datasets:
            require_outside(job.out, dataset.root)
    replaces_cwd = job.is_single and job.out and os.path.isdir(job.out) and os.path.samefile(job.out, ".")
    datasets = _with_own_target(datasets, job, report)
    n_sources = sum(not dataset.has_manifest for dataset in datasets)
    job = job._replace(threads=math.ceil((args.jobs or default_jobs()) / max(n_sources, 1)))
    for dataset, outcome in map_datasets(job.do, datasets, args.jobs):
        report.add(dataset, outcome)
    if replaces_cwd and report.statuses["exported"]:
        console.line('NOTE the export has replaced the working directory; `cd "$PWD"` to see it')

    counts = ", ".join(
        f"{n:,} {'skipped' if status == 'skip' else status}" for status, n in report.statuses.items()
    )
    total = ": ".join(filter(None, [counted(report.statuses.total(), "dataset"), counts]))
    console.line("; ".join([total, *search.summary_clauses()]))
    console.record({**search.summary_record(), "statuses": report.statuses, "exit_code": console.exit_code})
    return console.exit_code
