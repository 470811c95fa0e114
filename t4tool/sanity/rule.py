"""What a rule is."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import NamedTuple

from t4tool.sanity.reading.subject import Subject
from t4tool.schema.schemas import T4_0X, T4_1_0, Schema

Schemas = tuple[Schema, ...]
ONLY_0X, ONLY_1_0 = (T4_0X,), (T4_1_0,)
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
