"""The result lines and the summary of the commands that pack, verify and delete."""

import argparse
from collections import Counter

from t4tool.channel.work import Result
from t4tool.cli.channels import ChannelRun, Operation, Outcome
from t4tool.cli.output import size_text
from t4tool.errors import BusyError, counted

_WOULD = {"packed": "PACK", "repacked": "REPACK", "unpacked": "UNPACK", "deleted": "DELETE"}


def sizes_text(raw_bytes: int, packed_bytes: int) -> str:
    if not packed_bytes:
        return size_text(raw_bytes)
    return f"{size_text(raw_bytes)} -> {size_text(packed_bytes)} ({raw_bytes / packed_bytes:.2f}x)"


class ResultRun(ChannelRun):
    """A run whose operation yields `Result`s. `perform` prints them, and `finish` gives the exit code."""

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(args)
        self.dry_run: bool = getattr(args, "dry_run", False)
        self.statuses: Counter[str] = Counter()
        self._totals = Counter(_figures([]))

    def perform(self, operation: Operation[Result]) -> "ResultRun":
        self.each(operation, self._report)
        return self

    def _report(self, outcome: Outcome[Result]) -> None:
        folder, console = outcome.channel.folder, self.console
        results = [result for result in outcome.results if result.status != "skip"]
        if not results and not outcome.errors:
            results = outcome.results[-1:]
        for result in results:
            would = self.dry_run and _WOULD.get(result.status)
            console.line(
                f"{f'WOULD {would}' if would else result.status.upper()} {folder}: {self._text(result)}"
            )
            for note in result.notes:
                console.line(f"  note: {note}")
        errors = [console.failure(error, folder) for error in outcome.errors]

        if errors:
            status = "busy" if isinstance(outcome.errors[0], BusyError) else "failed"
        else:
            status = results[0].status
        figures = _figures(results)
        self.statuses[status] += 1
        self._totals.update(figures)
        record = {
            **outcome.record(),
            "status": status,
            **figures,
            "detail": "; ".join(result.detail for result in results if result.detail),
            "notes": [note for result in results for note in result.notes],
            "errors": errors,
            "dry_run": self.dry_run,
        }
        console.record(record, is_failure=bool(errors))

    def _text(self, result: Result) -> str:
        if result.status == "skip":
            return result.detail
        if result.status == "deleted":
            if not result.frames:
                return "its empty folder"
            return f"{counted(result.frames, 'loose frame')}, {self._freed_text(result.freed_bytes)}"
        parts = (
            counted(result.frames, "frame"),
            sizes_text(result.raw_bytes, result.packed_bytes),
            result.detail,
        )
        return ", ".join(filter(None, parts))

    def _freed_text(self, n_bytes: int) -> str:
        return f"{size_text(n_bytes)} {'to free' if self.dry_run else 'freed'}"

    def finish(self) -> int:
        totals, n_channels = self._totals, self.statuses.total()
        words = {"skip": "skipped"} | {s: f"to {verb.lower()}" for s, verb in _WOULD.items() if self.dry_run}
        counts = [f"{n:,} {words.get(status, status)}" for status, n in self.statuses.items()]
        clauses = [": ".join(filter(None, [counted(n_channels, "channel"), ", ".join(counts)]))]
        if totals["frames"]:
            clauses.append(sizes_text(totals["raw_bytes"], totals["packed_bytes"]))
        if totals["deleted_frames"]:
            clauses.append(self._freed_text(totals["freed_bytes"]))
        lead = "Dry run, nothing was changed. " if self.dry_run else ""
        self.console.line(lead + "; ".join(clauses + self.search.summary_clauses()))
        self.console.record(
            {
                **self.search.summary_record(),
                "channels": n_channels,
                "statuses": self.statuses,
                **totals,
                "dry_run": self.dry_run,
                "exit_code": self.console.exit_code,
            }
        )
        return self.console.exit_code


def _figures(results: list[Result]) -> dict[str, int]:
    """Return a channel's counts for JSON: its pack's after the last step, and what was deleted."""
    last = next((result for result in reversed(results) if result.status != "deleted"), Result("skip"))
    deletions = [result for result in results if result.status == "deleted"]
    return {
        "frames": last.frames,
        "raw_bytes": last.raw_bytes,
        "packed_bytes": last.packed_bytes,
        "deleted_frames": sum(result.frames for result in deletions),
        "freed_bytes": sum(result.freed_bytes for result in deletions),
    }
