"""The repairs that `--fix` makes, each of which rewrites one table."""

from collections import Counter
from contextlib import ExitStack
from typing import Any

from t4tool.errors import DataError
from t4tool.sanity.reading.files import named
from t4tool.sanity.reading.keys import keys_given_twice
from t4tool.sanity.reading.subject import MANIFEST_FILE, Subject
from t4tool.sanity.reading.table import Table
from t4tool.sanity.rules.ext130_point_data import stray_labels
from t4tool.sanity.saving import json_bytes, replacing
from t4tool.schema.fields_0x import MAX_INDEX
from t4tool.schema.summaries import completed_indices, has_point_field
from t4tool.schema.value_types import Row
from t4tool.storage.probing import is_link


def number_categories(subject: Subject) -> None:
    categories = subject["category"]
    _require_rewritable(subject, categories)
    indices = [None if isinstance(index, list | dict) else index for index in categories.raw("index")]
    if subject.schema.has("lidarseg"):
        _require_same_labels(subject, [index for index, n in Counter(indices).items() if n == 1])
    elif subject.table("sensor").rejections or has_point_field(subject.table("sensor").rows, "label"):
        raise DataError("the labels of points may depend on the indices; set the indices by hand")
    elif len(indices) > MAX_INDEX + 1:
        raise DataError(f"1.0 has indices for only {MAX_INDEX + 1} categories; set them all to null")
    update_rows(subject, "category", [{"index": index} for index in completed_indices(indices)])


def update_rows(subject: Subject, name: str, changes: list[Row]) -> None:
    """Save a table with these changes to each of its rows, and then its new hash if a manifest has one."""
    table, root = subject[name], subject.files.root
    _require_rewritable(subject, table)
    try:
        content = json_bytes([row | changed for row, changed in zip(table.rows, changes, strict=True)])
        files = {table.file: content}
        if subject.schema.manifest:
            from hashlib import sha256  # which loads OpenSSL

            subject.manifest()["tables"][name]["sha256"] = sha256(content).hexdigest()
            files[MANIFEST_FILE] = json_bytes(subject.manifest())
    except RecursionError:
        raise DataError(f"{table.file} is nested too deeply; mend that first") from None
    with ExitStack() as stack:  # both are written before either is replaced, the manifest last
        for file, content in reversed(files.items()):
            stack.enter_context(replacing(root / file))(content)
    subject.read_again(name)


def _require_rewritable(subject: Subject, table: Table) -> None:
    if len(table.rows) < table.n_records or keys_given_twice(subject, table):
        raise DataError(f"{table.file} has a record that is no object or has a key twice; mend that first")
    for file in (table.file, MANIFEST_FILE) if subject.schema.manifest else (table.file,):
        if is_link(subject.files.root / file):
            raise DataError(f"{file} is a link, so other datasets may use it; replace it by a copy")


def _require_same_labels(subject: Subject, distinct_indices: list[Any]) -> None:
    """Refuse the fix unless each lidarseg label is already the index of exactly one category."""
    lidarseg, cure = subject.table("lidarseg"), "set the indices by hand"
    if lidarseg.damage or len(lidarseg.rows) < lidarseg.n_records:
        raise DataError(f"{lidarseg.file} cannot be read, and its labels may depend on the indices; {cure}")
    for filename in lidarseg["filename"]:
        if filename is None or subject.files.size(filename) is None:
            raise DataError(
                f"a lidarseg file cannot be read, and its labels may depend on the indices; {cure}"
            )
        if strays := stray_labels(subject.files.root / filename, distinct_indices):
            raise DataError(
                f"new indices would change what the lidarseg label {min(strays)} in {named(filename)} means; "
                f"{cure}"
            )
