"""What a rule is."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import NamedTuple

from t4tool.sanity.reading.subject import Subject
from t4tool.schema.schemas import T4_0X, T4_1_0, T4_1_0_A, Schema

Schemas = tuple[Schema, ...]
ONLY_0X, ONLY_1_0 = (T4_0X,), (T4_1_0, T4_1_0_A)
ONLY_C = (T4_1_0,)  # the current revision of 1.0, without the exports of t4tool 0.1
BOTH = *ONLY_0X, *ONLY_1_0


class Severity(str, Enum):
    ERROR = "ERROR"
    WARNING = "WARNING"


WARNING = Severity.WARNING

# Gives one reason, as text or as a `Fault`, for each thing that is wrong.
Check = Callable[[Subject], Iterable[object]]


class Rule(NamedTuple):
    id: str
    name: str
    description: str  # what holds if the rule passes
    check: Check
    severity: Severity = Severity.ERROR
    schemas: Schemas = BOTH  # the rule runs on datasets of these
    fix: Callable[[Subject], None] | None = None  # declines with a `DataError`

    @property
    def group(self) -> str:
        return self.id[:3]


class Tolerable(str):
    """A reason that makes its rule a mere warning, unless the rule has other reasons too."""


def inherited_from_0x(subject: Subject, reason: object) -> object:
    """Tolerate something that 1.0 forbids, if the dataset has it because its 0.x source did."""
    if subject.manifest().get("migrated_from_schema_version"):
        return Tolerable(f"{reason} (a warning, since it comes from 0.x; t4-devkit's t4sanity fails on it)")
    return reason
