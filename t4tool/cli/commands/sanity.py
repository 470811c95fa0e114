"""Check datasets against the rules of their format, T4 0.x or 1.0.

The rules are those of t4-devkit's t4sanity, under the same IDs, and the group EXT for the
defects that it lets through. Nothing in a dataset is written to, unless you give --fix."""

import argparse
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from t4tool.cli import options
from t4tool.cli.datasets import Search, map_datasets
from t4tool.cli.output import Console
from t4tool.cli.sanity_console import ReportConsole
from t4tool.dataset.search import Dataset, Problem
from t4tool.errors import DataError, counted
from t4tool.sanity.catalog import IDS_AND_GROUPS, RULES
from t4tool.sanity.report import Report
from t4tool.sanity.roots import assumed_dataset
from t4tool.sanity.rule import BOTH
from t4tool.sanity.runner import Checker
from t4tool.sanity.saving import Write, replacing, save_reports
from t4tool.storage.probing import is_folder
from t4tool.workers import default_jobs


class _ListRules(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *unused: object) -> None:
        width = max(len(rule.name) for rule in RULES)
        for rule in RULES:
            formats = "both" if rule.schemas == BOTH else rule.schemas[0].version
            print(
                f"{rule.id}  {rule.severity.value:<7}  {formats:<4}  {rule.name:<{width}}  {rule.description}"
            )
        parser.exit()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        type=options.path,
        help="also write the JSON report; for a tree or several datasets, a list of reports",
    )
    parser.add_argument(
        "-e",
        "--exclude",
        metavar="RULE",
        action="append",
        default=[],
        help="leave out a rule, such as REF201, or a group: FMT, REC, REF, STR, TIV, EXT (repeatable)",
    )
    parser.add_argument("-s", "--strict", action="store_true", help="let a warning fail the run")
    parser.add_argument(
        "-f", "--fix", action="store_true", help="mend category indices (REC007) and counts (REC012, REC013)"
    )
    parser.add_argument("--checksum", action="store_true", help="hash the files of a 1.0 manifest (STR012)")
    parser.add_argument("--verbose", action="store_true", help="print every rule and every reason")
    parser.add_argument("--list", action=_ListRules, nargs=0, help="print the rules and exit")
    options.add_search_options(parser)
    options.describe_usage(
        parser,
        "t4tool sanity /data/t4/scene -o report.json",
        exit_1="a rule failed, a path does not exist, or there is no folder for FILE",
    )


class _Search(Search):
    """Like t4sanity, take a named folder for a dataset even if it lacks the data or the revision."""

    def find(self) -> Iterator[Dataset | Problem]:
        args = self._args
        named = set(map(Path, args.paths))
        for found in super().find():
            if isinstance(found, Dataset):
                if found.version is None:
                    found = assumed_dataset(found.root, None)
            elif found.path in named and isinstance(found.error, DataError) and is_folder(found.path):
                found = assumed_dataset(found.path, args.revision)
                if args.shard and not args.shard.holds(found.dataset_id):
                    continue
            yield found


def _names_one_dataset(args: argparse.Namespace, datasets: list[Dataset]) -> bool:
    """Tell whether the path is one dataset, rather than a tree, even one that holds a single dataset."""
    if len(args.paths) > 1 or args.all_versions or args.shard or len(datasets) > 1:
        return False
    named = Path(args.paths[0])
    return all(dataset.root in (named, named / (dataset.version or "")) for dataset in datasets)


def _open_output(path: Path, stack: ExitStack, console: Console) -> Write | None:
    """A file that cannot be written is reported, and the run goes on without it."""
    try:
        return stack.enter_context(replacing(path))
    except (FileNotFoundError, NotADirectoryError):
        console.failure(DataError(f"{path}: there is no folder {path.parent} for the report; make it first"))
    except IsADirectoryError:
        console.failure(DataError(f"{path}: a folder; give -o the name of a file"))
    except OSError as error:
        console.failure(error, path)
    return None


def _reports(
    checker: Checker, datasets: list[Dataset], jobs: int | None, console: ReportConsole
) -> Generator[Report, None, None]:
    for dataset, outcome in map_datasets(checker.check, datasets, jobs):
        if isinstance(outcome, Exception):
            console.unchecked(dataset, outcome)
        else:
            console.report(dataset, outcome)
            yield outcome


def _no_such_rule(text: str) -> str:
    from difflib import get_close_matches

    if "," in text:
        advice = "give each rule an -e of its own"
    elif near := [rule.id for rule in RULES if rule.name == text] or get_close_matches(
        text.upper(), IDS_AND_GROUPS, cutoff=0.85
    ):
        advice = f"did you mean {' or '.join(sorted(near))}?"
    else:
        advice = "--list gives the rules"
    return f"WARNING -e {text}: no such rule or group exists, so it leaves nothing out; {advice}"


def run(args: argparse.Namespace) -> int:
    console = ReportConsole(args)
    for unknown in dict.fromkeys(text for text in args.exclude if text not in IDS_AND_GROUPS):
        console.error_line(_no_such_rule(unknown))
    search = _Search(args, console)
    datasets = list(search)
    is_single = _names_one_dataset(args, datasets)
    console.shows_paths = not is_single
    threads = (args.jobs or default_jobs()) if len(datasets) == 1 else 1
    checker = Checker(frozenset(args.exclude), args.fix, args.checksum, threads)
    with ExitStack() as stack:
        pending = stack.enter_context(closing(_reports(checker, datasets, args.jobs, console)))
        reports = list(pending) if is_single else pending  # with no report, -o stays as it was
        write = _open_output(Path(args.output), stack, console) if args.output and reports else None
        if write:
            save_reports(reports, write, as_list=not is_single)
        else:
            deque(reports, maxlen=0)
    console.summary_table()
    totals = {"passed": console.n_passed, "failed": console.n_failed}
    if not is_single:
        counts = ", ".join(f"{n:,} {status}" for status, n in totals.items())
        console.line("; ".join([f"{counted(len(datasets), 'dataset')}: {counts}", *search.summary_clauses()]))
    console.record({**search.summary_record(), "statuses": totals, "exit_code": console.exit_code})
    return console.exit_code
