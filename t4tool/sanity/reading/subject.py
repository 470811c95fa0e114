"""The dataset under check. Whatever several rules need is read once and kept here."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, wraps
from typing import Any, TypeVar

from t4tool.dataset.paths import stored_path_fault
from t4tool.dataset.search import Dataset
from t4tool.errors import DataError
from t4tool.sanity.reading.files import Files
from t4tool.sanity.reading.table import Table
from t4tool.schema.schemas import T4_0X, T4_1_0, Schema, schema_of
from t4tool.schema.value_types import Row

T = TypeVar("T")

MANIFEST_FILE = "manifest.json"


class Skip(Exception):
    """A rule lacks its input, and is skipped. The message says which input."""


class Subject:
    def __init__(self, dataset: Dataset, threads: int = 1) -> None:
        self.dataset, self.threads = dataset, threads
        self.files = Files(dataset.root)
        self.derived: dict[object, Any] = {}
        self._tables: dict[str, Table] = {}

    @cached_property
    def schema(self) -> Schema:
        if not self.dataset.has_manifest:
            return T4_0X
        if type(manifest := self.manifest_document) is not dict:
            return T4_1_0

        def read_samples() -> Any:
            with suppress(DataError, LookupError, TypeError):  # the rules report what is wrong
                path = manifest["tables"]["sample"]["path"]
                return self.files.read_json(path) if self.files.size(os.fspath(path)) else None

        return schema_of(manifest, read_samples)

    @cached_property
    def manifest_document(self) -> Any:
        """The content of the manifest, or the `DataError` that says why there is none."""
        try:
            return self.files.read_json(MANIFEST_FILE)
        except DataError as error:
            return DataError(self.files.explain(error))

    def manifest(self) -> Row:
        if type(self.manifest_document) is not dict:
            raise Skip(f"{MANIFEST_FILE} cannot be read; see FMT020")
        return self.manifest_document

    def table(self, name: str) -> Table:
        """Return a table even if it is absent or unreadable, in which case it has no rows."""
        if name not in self._tables:
            self._tables[name] = self._read_listed(name) if self.schema.manifest else self._read(name)
        return self._tables[name]

    def _read(self, name: str) -> Table:
        table = Table(
            name,
            self.schema.tables[name],
            f"annotation/{name}.json",
            is_required=name in self.schema.required_tables,
        )
        table.read(self.files)
        return table

    def _read_listed(self, name: str) -> Table:
        listed = self.manifest().get("tables")
        if type(listed) is not dict:
            raise Skip(f"{MANIFEST_FILE} lists no tables; see FMT020")
        file = listed[name].get("path") if type(listed.get(name)) is dict else None
        is_required = name in listed or name in self.schema.required_tables
        table = Table(name, self.schema.tables[name], str(file), is_required=is_required)
        if type(file) is str and not stored_path_fault(file):
            table.read(self.files)
        elif is_required:
            table.absence = f"{MANIFEST_FILE} gives no path in the data root for the table {name}"
        return table

    def read_again(self, name: str) -> None:
        del self._tables[name]
        self.derived.clear()

    def tables(self, *with_keys: str) -> Iterator[Table]:
        """Yield each table of the format that has these fields. An unreadable one has no rows."""
        for name, record in self.schema.tables.items():
            if all(key in record.fields for key in with_keys):
                yield self.table(name)

    def present(self, name: str) -> Table:
        """Return a table, or skip the rule if it is absent or unreadable."""
        if absence := self.table(name).absence:
            raise Skip(absence)
        return self[name]

    def valid(self, name: str) -> Table:
        """Like `subject[name]`, but skip the rule unless every row has its fields and their types."""
        if (table := self[name]).rejections:
            raise Skip(f"{table.file} has invalid records; see its FMT rule")
        return table

    def __getitem__(self, name: str) -> Table:
        """Like `present`, but an optional table that is absent counts as empty."""
        table = self.table(name)
        if table.damage:
            raise Skip(f"{table.file} cannot be read; see its FMT rule")
        if table.absence and table.is_required:
            raise Skip(table.absence)
        return table


def once(derive: Callable[[Subject], T]) -> Callable[[Subject], T]:
    """Decorator that calls a function once for each subject, and gives later callers the same result."""

    @wraps(derive)
    def cached(subject: Subject) -> T:
        if derive not in subject.derived:
            subject.derived[derive] = derive(subject)
        result: T = subject.derived[derive]
        return result

    return cached
