"""Tokens are unique, and those that no REF rule follows lead to records."""

from collections.abc import Iterator

from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import ONLY_0X, Rule
from t4tool.sanity.rules.ref001_tokens import FIELDS_0X_WITH_A_RULE, lost_tokens
from t4tool.schema.fields_0x import TABLES_0X
from t4tool.schema.validation import Fault, references


def _repeated_tokens(subject: Subject) -> Iterator[Fault]:
    for table in subject.tables():
        if len(table.positions) < len(table.rows):
            yield from table.repeated("token")


def _other_references(subject: Subject) -> Iterator[Fault]:
    for reference in references(TABLES_0X):
        source, target = subject.table(reference.table), subject.table(reference.targets[0])
        is_known = target.is_readable or not (target.damage or target.is_required)
        if source.rows and is_known and reference[:2] not in FIELDS_0X_WITH_A_RULE:
            yield from lost_tokens(subject, reference)


RULES = [
    Rule("EXT010", "token-unique", "No two records of a table have one token", _repeated_tokens),
    Rule(
        "EXT020",
        "other-references",
        "The tokens that no REF rule follows lead to records",
        _other_references,
        schemas=ONLY_0X,
    ),
]
