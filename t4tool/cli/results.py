"""The result lines and the summary of the commands that pack, verify and delete."""

import argparse
from collections import Counter

from t4tool.channel.estimating import estimate
from t4tool.channel.work import Result
from t4tool.cli.channels import ChannelRun, Operation, Outcome
from t4tool.cli.failures import report_failure
from t4tool.cli.output import size_text
from t4tool.errors import BusyError, counted
from t4tool.workers import Workers, default_jobs

_HOW_TO_READ = (
    "Other programs now read these frames under `t4tool run -- COMMAND`, or through `t4tool mount`."
)
_WOULD = {
    "packed": "PACK",
    "repacked": "REPACK",
    "repaired": "REPAIR",
    "unpacked": "UNPACK",
    "deleted": "DELETE",
}


def sizes_text(raw_bytes: int, packed_bytes: int, *, is_estimate: bool = False) -> str:
    if not packed_bytes:
        return size_text(raw_bytes)
    about = "about " if is_estimate else ""
    return f"{size_text(raw_bytes)} -> {about}{size_text(packed_bytes)} ({raw_bytes / packed_bytes:.2f}x)"


class ResultRun(ChannelRun):
    """A run whose operation yields `Result`s. `perform` prints them, and `finish` gives the exit code."""

    def __init__(self, args: argparse.Namespace, *, names_unpackable: bool = False) -> None:
        super().__init__(args, names_unpackable=names_unpackable)
        self.dry_run: bool = getattr(args, "dry_run", False)
        self.statuses: Counter[str] = Counter()
        self._totals = Counter(_figures([]))
        self._n_kept = 0
        self._n_sampled: int | None = None  # set once sizes have been estimated

    def perform(self, operation: Operation[Result]) -> "ResultRun":
        held: list[Outcome[Result]] = []

        def report_or_hold(outcome: Outcome[Result]) -> None:
            """The sample for a dry run's estimates can be drawn only when all channels are known."""
            if held or any(result.forecast for result in outcome.results):
                held.append(outcome)
            else:
                self._report(outcome)

        self.each(operation, report_or_hold)
        if held:
            self._estimate(held)
        for outcome in held:
            self._report(outcome)
        return self

    def _estimate(self, outcomes: list[Outcome[Result]]) -> None:
        forecasts = [result.forecast for outcome in outcomes for result in outcome.results if result.forecast]
        with Workers(self.args.jobs or default_jobs(), caller_works=True) as workers:
            self._n_sampled = estimate(forecasts, workers)
        for outcome in outcomes:
            outcome.results = [
                result._replace(packed_bytes=result.forecast.packed_bytes) if result.forecast else result
                for result in outcome.results
            ]

    def _report(self, outcome: Outcome[Result]) -> None:
        folder, console = outcome.channel.folder, self.console
        results = [result for result in outcome.results if result.status != "skip" or result.kept_by]
        if not results and not outcome.errors:
            results = outcome.results[-1:]
        for result in results:
            would = self.dry_run and _WOULD.get(result.status)
            console.line(
                f"{f'WOULD {would}' if would else result.status.upper()} {folder}: {self._text(result)}"
            )
            for note in result.notes:
                console.line(f"  note: {note}")
        errors, kept_by = outcome.errors, next((str(r.kept_by) for r in results if r.kept_by), None)
        failure = report_failure(console, errors, outcome.channel) if errors else {}

        if errors:
            status = "busy" if isinstance(outcome.errors[0], BusyError) else "failed"
        else:
            status = results[0].status
        figures = _figures(results)
        self.statuses[status] += 1
        self._n_kept += bool(kept_by)
        self._totals.update(figures)
        record = {
            **outcome.record(),
            "status": status,
            **figures,
            "detail": "; ".join(result.detail for result in results if result.detail),
            "notes": [note for result in results for note in result.notes],
            "kept_by": kept_by,
            "errors": [],
            "failures": [],
            "dry_run": self.dry_run,
            "estimated": any(result.forecast for result in results),
            # The figures of a step that was done say more than those of the channel as it is.
            **{key: value for key, value in failure.items() if not (figures["frames"] and key in figures)},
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
            sizes_text(result.raw_bytes, result.packed_bytes, is_estimate=bool(result.forecast)),
            result.detail,
        )
        return ", ".join(filter(None, parts))

    def _freed_text(self, n_bytes: int) -> str:
        return f"{size_text(n_bytes)} {'to free' if self.dry_run else 'freed'}"

    def _saving_text(self, n_bytes: int) -> str:
        amount = f"{'' if self._n_sampled is None else 'about '}{size_text(abs(n_bytes))}"
        return f"a net saving of {amount}" if n_bytes >= 0 else f"{amount} more in use"

    def finish(self) -> int:
        totals, n_channels = self._totals, self.statuses.total()
        words = {"skip": "skipped"} | {s: f"to {verb.lower()}" for s, verb in _WOULD.items() if self.dry_run}
        counts = [f"{n:,} {words.get(status, status)}" for status, n in self.statuses.items()]
        clauses = [": ".join(filter(None, [counted(n_channels, "channel"), ", ".join(counts)]))]
        is_estimate = self._n_sampled is not None
        if totals["frames"]:
            clauses.append(sizes_text(totals["raw_bytes"], totals["packed_bytes"], is_estimate=is_estimate))
        if totals["deleted_frames"]:
            clauses.append(self._freed_text(totals["freed_bytes"]))
        if totals["saved_bytes"] != totals["freed_bytes"]:
            clauses.append(self._saving_text(totals["saved_bytes"]))
        if self._n_sampled:
            clauses.append(f"an estimate from {counted(self._n_sampled, 'frame')}")
        if self._n_kept:
            clauses.append(f"{counted(self._n_kept, 'channel')} kept loose")
        lead = "Dry run, nothing was changed. " if self.dry_run else ""
        self.console.line(lead + "; ".join(clauses + self.summary_clauses()))
        if totals["deleted_frames"] and not self.dry_run:
            self.console.line(_HOW_TO_READ)
        self.console.record(
            {
                **self.summary_record(),
                "channels": n_channels,
                "statuses": self.statuses,
                **totals,
                "kept_channels": self._n_kept,
                "dry_run": self.dry_run,
                "estimated": is_estimate,
                "sampled_frames": self._n_sampled or 0,
                "exit_code": self.console.exit_code,
            }
        )
        return self.console.exit_code


def _figures(results: list[Result]) -> dict[str, int]:
    """Return a channel's counts for JSON: its pack's after the last step, and what was deleted."""
    last = next(
        (result for result in reversed(results) if result.status not in ("deleted", "skip")), Result("skip")
    )
    deletions = [result for result in results if result.status == "deleted"]
    return {
        "frames": last.frames,
        "raw_bytes": last.raw_bytes,
        "packed_bytes": last.packed_bytes,
        "deleted_frames": sum(result.frames for result in deletions),
        "freed_bytes": sum(result.freed_bytes for result in deletions),
        "saved_bytes": sum(map(_saved_bytes, results)),
    }


def _saved_bytes(result: Result) -> int:
    """Return by how much a step lowers the space in use."""
    if result.status == "unpacked":
        return -result.raw_bytes
    if result.status in ("packed", "repacked") and result.packed_bytes:
        return result.replaced_bytes - result.packed_bytes
    return result.freed_bytes
