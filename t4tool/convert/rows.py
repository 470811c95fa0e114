"""Helpers for making the rows of 1.0 tables."""

import hashlib
from operator import itemgetter

from t4tool.schema.fields_1_0 import TABLES_1_0
from t4tool.schema.value_types import Row


def carried_over(table: str, row: Row, /, **changed: object) -> Row:
    """Return a row of the 1.0 `table`. A field that is not `changed` has its value in `row`, or else null."""
    return {key: row.get(key) for key in TABLES_1_0[table].fields} | changed


def derived_token(parent: str, table: str) -> str:
    """Return the token that t4-devkit gives a new row of `table` which is made for the row `parent`."""
    return hashlib.md5(f"{parent}/{table}".encode(errors="surrogatepass"), usedforsecurity=False).hexdigest()


def chain(rows: list[Row]) -> int:
    """Link the rows by `next` and `prev` in the order given. Return how many of them that changes."""
    tokens, n_changed = [None, *map(itemgetter("token"), rows), None], 0
    for row, before, after in zip(rows, tokens, tokens[2:], strict=False):
        if row["prev"] != before or row["next"] != after:
            row["prev"], row["next"] = before, after
            n_changed += 1
    return n_changed
