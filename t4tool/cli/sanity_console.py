"""What `sanity` prints: the rules that failed and t4sanity's summary table, or JSON lines."""

import argparse
import os
import sys

from t4tool.cli.datasets import identity_record
from t4tool.cli.output import EXIT_DATA, Console, printable
from t4tool.dataset.search import Dataset
from t4tool.sanity.report import Counts, Report, Result, Status

_SHOWN_REASONS = 5
_RED, _GREEN, _YELLOW, _CYAN = 31, 32, 33, 36


class ReportConsole(Console):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(as_json=args.json, quiet=args.quiet)
        self.shows_paths = False
        self._strict, self._verbose = args.strict, args.verbose
        self._is_text = not (args.json or args.quiet)
        self._has_colour = self._is_text and sys.stdout and sys.stdout.isatty() and not os.getenv("NO_COLOR")
        self._summary_rows: list[list[str]] = []
        self.n_passed = self.n_failed = 0

    def report(self, dataset: Dataset, report: Report) -> None:
        failures, counts = report.failures(self._strict), report.counts(self._strict)
        self._summary_rows.append([report.dataset_id, report.version or "", *map(str, counts)])
        if self._is_text:
            self._print_entries(dataset, report)
        record = {"type": "dataset", **identity_record(dataset), "status": "failed" if failures else "passed"}
        self.record(
            {**record, **counts._asdict(), **report.as_json(), "errors": []}, is_failure=bool(failures)
        )
        if not failures:
            self.n_passed += 1
            return
        self.n_failed += 1
        self.set_exit_code(EXIT_DATA)
        if self._is_text:
            self.error_line(f"FAILED {dataset.root}: {', '.join(result.id for result in failures)}")
            return
        for result in failures:
            first, *others = result.reasons or [""]
            more = f" (and {len(others):,} more)" if others else ""
            self.error_line(f"FAILED {dataset.root}: {result.id} {result.name}: {first}{more}")

    def unchecked(self, dataset: Dataset, error: Exception) -> None:
        self.n_failed += 1
        record = {"type": "dataset", **identity_record(dataset), "status": "failed"}
        self.record({**record, "reports": [], "errors": [self.failure(error, dataset.root)]}, is_failure=True)

    def _print_entries(self, dataset: Dataset, report: Report) -> None:
        self.line(f"=== DatasetID: {report.dataset_id} ===")
        if self.shows_paths:
            self.line(f"  in {dataset.root}")
        for result in report.results:
            if self._verbose or result.status is Status.FAILED:
                verdict, colour = self._verdict(result)
                self._coloured(f"  {result.id}: {verdict} {result.name}", colour)
                reasons = result.reasons or []
                shown = reasons if self._verbose else reasons[:_SHOWN_REASONS]
                for reason in shown:
                    self._coloured(f"     - {reason}", colour)
                if len(reasons) > len(shown):
                    self._coloured(
                        f"     ... {len(reasons):,} in all; --verbose or -o gives every one", colour
                    )
        self.line("")

    def _verdict(self, result: Result) -> tuple[str, int]:
        if result.status is Status.PASSED:
            return "✅", _GREEN
        if result.status is Status.SKIPPED:
            return "[SKIPPED]", _CYAN
        if result.fixed:
            return "--> FIXED ✅", _GREEN
        colour = _YELLOW if result.is_acceptable(self._strict) else _RED
        return f"[{result.severity.value}]", colour

    def _coloured(self, text: str, colour: int) -> None:
        self._print(
            f"\x1b[{colour}m{printable(text)}\x1b[0m" if self._has_colour else printable(text), sys.stdout
        )

    def summary_table(self) -> None:
        if not self._summary_rows:
            return
        header = ["DatasetID", "Version", *map(str.title, Counts._fields)]
        rows = [header, *([printable(cell) for cell in row] for row in self._summary_rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        border = f"+{'+'.join('-' * (width + 2) for width in widths)}+"
        lines = [f"| {' | '.join(f'{c:^{w}}' for c, w in zip(row, widths, strict=True))} |" for row in rows]
        for line in border, lines[0], border, *lines[1:], border:
            self.line(line)
