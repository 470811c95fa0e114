"""Checking whole tables against the fields of `fields_0x` or `fields_1_0`.

    with collector_paused():
        rows = read_json(path)
        faults = table_faults("sample", rows, TABLES_0X["sample"])

One pass gives two verdicts. t4-devkit's loader rejects a table that has a fault which is not `tolerated`;
the tolerated ones are nonsense that it lets through, of which `non_finite` marks NaN and infinity.
`mend_table` is the lenient reading. The manifest is checked with `object_faults(document, MANIFEST)`.
"""

import gc
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from copy import copy
from itertools import filterfalse, repeat
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from t4tool.schema.value_types import (
    REQUIRED,
    UNKNOWN_KEY,
    Column,
    Flaw,
    Nullable,
    Record,
    Row,
    are,
    flatten,
    shown,
)

Tables = dict[str, list[Row]]

_PLAIN_TOKEN_CHARS = 64
_ROWS_AT_ONCE = 1000  # which stay in the CPU's cache from column to column


class Fault(NamedTuple):
    """Something wrong in a table. `str(fault)` names the table, row, field and cause, but not the file."""

    table: str
    row: int | None  # from 0; None if the fault is not in one row
    token: str | None
    field: str  # such as "mask.size[0]"; "" for the whole row or table
    cause: str  # continues a sentence about the field: "is missing"
    tolerated: bool = False
    non_finite: bool = False

    @classmethod
    def at(cls, table: str, position: int | None, row: object, field: str, cause: str) -> "Fault":
        token = row.get("token") if isinstance(row, dict) else None
        return cls(table, position, token if token and isinstance(token, str) else None, field, cause)

    @property
    def key(self) -> str:
        """The first part of `field`, such as "mask" for "mask.size[0]"."""
        return self.field.partition(".")[0].partition("[")[0]

    def __str__(self) -> str:
        place = self.table
        if self.token:
            place += f" {self.token if len(self.token) <= _PLAIN_TOKEN_CHARS else shown(self.token)}"
        elif self.row is not None:
            place += f" row {self.row}"
        return f"{place}: {self.field} {self.cause}" if self.field else f"{place} {self.cause}"


class collector_paused:
    """Context that pauses the garbage collector, which would search growing tables for cycles many times.

    It is a class because a generator allocates as it ends, which starts a search before tables are freed.
    """

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        if self._was_enabled:
            gc.enable()


def _fault(table: str, position: int | None, row: object, flaw: Flaw) -> Fault:
    field = "".join(f"[{key}]" if isinstance(key, int) else f".{key:.80}" for key in flaw.keys)[1:]
    fault = Fault.at(table, position, row, field, flaw.cause)
    return fault._replace(tolerated=flaw.tolerated, non_finite=flaw.non_finite)


def table_faults(table: str, rows: Any, fields: Record) -> list[Fault]:
    """Return every fault of a parsed table, which may be any JSON value, in the order of its rows."""
    if type(rows) is not list:
        return [Fault(table, None, None, "", f"is {shown(rows)}, not a list of records", rows in ({}, ""))]
    return [
        _fault(table, start + flaw.position, rows[start + flaw.position], flaw)
        for start in range(0, len(rows), _ROWS_AT_ONCE)
        for flaw in sorted(fields.flaws(rows[start : start + _ROWS_AT_ONCE]), key=attrgetter("position"))
    ]


def object_faults(document: Any, fields: Record, name: str = "manifest") -> list[Fault]:
    return [_fault(name, None, None, flaw) for flaw in fields.flaws([document])]


class Mended(NamedTuple):
    faults: list[Fault]  # that remain
    nulled: list[Fault]  # optional values that were not finite, and are now null
    other_keys: set[str]  # that are no field, but hold something


def mend_table(table: str, rows: Any, fields: Record) -> Mended:
    """Read a table leniently, in place: fill in defaults other than null, and correct clear misspellings."""

    def is_other_key(fault: Fault) -> bool:
        return fault.tolerated and fault.cause == UNKNOWN_KEY

    if type(rows) is list and are(rows, dict):
        _fill_defaults(rows, fields)
    found, nulled, mended = table_faults(table, rows, fields), [], set()
    faults = list(filterfalse(is_other_key, found))
    for fault in faults:
        if fault.row is not None and fault.field and fault.key in (row := rows[fault.row]):
            value_type = fields.fields[fault.key].value_type
            if fault.non_finite and fault.field == fault.key and isinstance(value_type, Nullable):
                row[fault.key] = None
                nulled.append(fault)
            elif (fault.row, fault.key) not in mended:
                row[fault.key] = value_type.mend(row[fault.key])
                mended.add((fault.row, fault.key))
    remaining = list(filterfalse(is_other_key, table_faults(table, rows, fields))) if faults else []
    return Mended(remaining, nulled, {fault.field for fault in found if is_other_key(fault)})


def _fill_defaults(rows: list[Row], fields: Record) -> None:
    for key, field in fields.fields.items():
        if field.default not in (REQUIRED, None) or field.alias:
            for row in rows:
                if row.get(key) is None:
                    if field.alias in row:
                        row[key] = row[field.alias]
                    elif field.default is not REQUIRED:
                        row[key] = copy(field.default)


class Reference(NamedTuple):
    table: str
    field: str  # holds a token or a list of tokens; "" and null stand for none
    targets: tuple[str, ...]


def references(format_tables: Mapping[str, Record]) -> list[Reference]:
    """List the references of `TABLES_0X` or `TABLES_1_0`."""
    return [
        Reference(table, key, field.targets)
        for table, fields in format_tables.items()
        for key, field in fields.fields.items()
        if field.targets
    ]


def dangling(reference: Reference, rows: list[Row], known: Collection[str]) -> list[Fault]:
    """Return a fault for each token in the reference's field that is not `known`.

    Values that are neither text nor a list of text are left to `table_faults`.
    """
    values: list[Any] = list(map(dict.get, rows, repeat(reference.field)))
    with suppress(TypeError):  # values of mixed types
        holds_lists = are(values[:1], list) and are(values, list)
        if all(map(known.__contains__, filter(None, flatten(values) if holds_lists else values))):
            return []
    targets = " or ".join(reference.targets)
    return [
        Fault.at(reference.table, i, rows[i], reference.field, f"names {shown(token)}, which is no {targets}")
        for i, value in enumerate(values)
        for token in (value if type(value) is list else [value])
        if token and type(token) is str and token not in known
    ]


def repeats(values: Column) -> Iterator[tuple[int, int]]:
    """Yield the position of each value that came before, and where it first did. None does not count."""
    if len(set(values)) < len(values):
        first_with: dict[Any, int] = {}
        for i, value in enumerate(values):
            if value is not None and (first := first_with.setdefault(value, i)) != i:
                yield i, first


def tokens_of(rows: list[Row]) -> set[str]:
    """The tokens of a table that has no faults."""
    return set(map(itemgetter("token"), rows))
