"""Applying the rules to one dataset."""

from collections.abc import Collection
from typing import NamedTuple

from t4tool.dataset.search import Dataset
from t4tool.errors import DataError
from t4tool.sanity.catalog import RULES
from t4tool.sanity.reading.subject import Skip, Subject
from t4tool.sanity.report import Report, Result, Status
from t4tool.sanity.rule import WARNING, Rule, Tolerable
from t4tool.sanity.rules.str010_manifest import CHECKSUMS, CHECKSUMS_UNCHECKED, SUPPORTED_VERSION
from t4tool.schema.validation import collector_paused


class Checker(NamedTuple):
    """The choices of a run. It goes to the worker processes."""

    excluded: Collection[str] = ()  # IDs and groups
    fix: bool = False
    checksum: bool = False
    threads: int = 1

    def check(self, dataset: Dataset) -> Report:
        with collector_paused():
            results = self._results(Subject(dataset, self.threads))
        return Report(dataset.dataset_id, dataset.version, results)

    def _results(self, subject: Subject) -> list[Result]:
        rules = [
            CHECKSUMS_UNCHECKED if rule is CHECKSUMS and not self.checksum else rule
            for rule in RULES
            if subject.schema in rule.schemas
            and rule.id not in self.excluded
            and rule.group not in self.excluded
        ]
        if SUPPORTED_VERSION in rules:
            result = self._apply(SUPPORTED_VERSION, subject)
            if result.status is Status.FAILED:
                return [result]
        return [self._apply(rule, subject) for rule in rules]

    def _apply(self, rule: Rule, subject: Subject) -> Result:
        reasons, is_tolerable = list[str](), True
        try:
            for reason in rule.check(subject):
                reasons.append(str(reason))
                is_tolerable &= isinstance(reason, Tolerable)
            status = Status.FAILED if reasons else Status.PASSED
        except Skip as skip:
            status, reasons = (Status.FAILED, reasons) if reasons else (Status.SKIPPED, [str(skip)])
        except (DataError, OSError) as error:
            status, reasons, is_tolerable = Status.FAILED, [*reasons, subject.files.explain(error)], False
        if status is Status.FAILED and is_tolerable:
            rule = rule._replace(severity=WARNING)
        fixed = False
        if status is Status.FAILED and rule.fix:
            fixed, remark = self._fix(rule, subject)
            reasons[-1] += remark
        return Result(rule.id, rule.name, rule.severity, rule.description, status, reasons or None, fixed)

    def _fix(self, rule: Rule, subject: Subject) -> tuple[bool, str]:
        """Tell whether the rule's defect was repaired, and what to add to its reason."""
        if not (self.fix and rule.fix):
            return False, "; try --fix"
        try:
            rule.fix(subject)
        except DataError as refusal:
            return False, f"; not fixed: {subject.files.explain(refusal)}"
        except OSError as error:
            return False, f"; not fixed: {error.filename}: {error.strerror}"
        return True, ""
