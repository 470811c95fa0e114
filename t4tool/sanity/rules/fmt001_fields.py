"""Each record has the fields of its table, as far as t4-devkit's loader insists."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from operator import attrgetter

from t4tool.errors import DataError
from t4tool.sanity.reading.subject import MANIFEST_FILE, Skip, Subject
from t4tool.sanity.rule import ONLY_0X, ONLY_1_0, Rule, Schemas
from t4tool.schema.fields_1_0 import MANIFEST
from t4tool.schema.validation import object_faults

_FAULTS_PER_RECORD = 10


def rejected_records(name: str, subject: Subject) -> Iterator[str]:
    table = subject.table(name)
    if table.absence and table.is_required:
        raise Skip(table.absence)
    if table.damage:
        yield table.damage
        return
    for _, (first, *others) in groupby(table.rejections, attrgetter("row")):
        clauses = [str(first), *(f"{fault.field} {fault.cause}" for fault in others)]
        if len(clauses) > _FAULTS_PER_RECORD:
            clauses[_FAULTS_PER_RECORD:] = [f"and {len(clauses) - _FAULTS_PER_RECORD:,} more"]
        yield "; ".join(clauses)


def manifest_faults(subject: Subject) -> list[str]:
    document = subject.manifest_document
    if isinstance(document, DataError):
        return [str(document)]
    return [
        str(fault)
        for fault in object_faults(document, subject.schema.manifest or MANIFEST, MANIFEST_FILE)
        if not fault.tolerated
    ]


def _table_rules(first_number: int, schemas: Schemas) -> Iterator[Rule]:
    """Yield a rule for each table, numbered in the order in which the schema lists them."""
    for number, table in enumerate(schemas[0].tables, first_number):
        name, description = (
            f"{table.replace('_', '-')}-field",
            f"Each {table} record has the right keys and types",
        )
        yield Rule(f"FMT{number:03}", name, description, partial(rejected_records, table), schemas=schemas)


RULES = [
    *_table_rules(1, ONLY_0X),  # FMT001 to FMT019
    Rule(
        "FMT020",
        "manifest-field",
        "The manifest has the right keys and types",
        manifest_faults,
        schemas=ONLY_1_0,
    ),
    *_table_rules(21, ONLY_1_0),  # FMT021 to FMT040
]
