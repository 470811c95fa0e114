"""The outcome of checking one dataset."""

from enum import Enum
from typing import Any, NamedTuple

from t4tool.sanity.rule import Severity


class Status(str, Enum):
    PASSED = "PASSED"
    FAILED = "FAILED"
    SKIPPED = "SKIPPED"


class Result(NamedTuple):
    """One rule's outcome. The fields are the keys of the JSON report, in its order."""

    id: str
    name: str
    severity: Severity
    description: str
    status: Status
    reasons: list[str] | None
    fixed: bool

    @property
    def is_warning(self) -> bool:
        return self.status is Status.FAILED and self.severity is Severity.WARNING

    def is_acceptable(self, strict: bool) -> bool:
        return self.status is not Status.FAILED or self.fixed or (self.is_warning and not strict)


class Counts(NamedTuple):
    passed: int  # every acceptable rule, so also those that are skipped, fixed or tolerated
    failed: int
    skipped: int
    warnings: int
    fixed: int


class Report(NamedTuple):
    dataset_id: str
    version: str | None
    results: list[Result]

    def failures(self, strict: bool) -> list[Result]:
        return [result for result in self.results if not result.is_acceptable(strict)]

    def counts(self, strict: bool) -> Counts:
        n_failed = len(self.failures(strict))
        return Counts(
            len(self.results) - n_failed,
            n_failed,
            sum(result.status is Status.SKIPPED for result in self.results),
            sum(result.is_warning for result in self.results),
            sum(result.fixed for result in self.results),
        )

    def as_json(self) -> dict[str, Any]:
        reports = [result._asdict() for result in self.results]
        return {"dataset_id": self.dataset_id, "version": self.version, "reports": reports}
