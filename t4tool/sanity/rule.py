"""What a rule is."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from t4tool.sanity.subject import Subject

V0, V1 = "0.x", "1.0"


class Severity(str, Enum):
    ERROR = "ERROR"
    WARNING = "WARNING"


WARNING = Severity.WARNING

# Gives one reason, as text or as a `Fault`, for each thing that is wrong.
Check = Callable[["Subject"], Iterable[object]]


class Skip(Exception):
    """A rule lacks its input. The message says which."""


class Rule(NamedTuple):
    id: str
    name: str
    description: str  # what holds if the rule passes
    check: Check
    severity: Severity = Severity.ERROR
    only: str | None = None  # V0 or V1, unless it is for both
    fix: Callable[["Subject"], None] | None = None  # declines with a `DataError`

    @property
    def group(self) -> str:
        return self.id[:3]
