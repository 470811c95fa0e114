"""The repair of REC007: giving each category an index of its own."""

from collections import Counter
from itertools import count
from typing import Any

from t4tool.errors import DataError
from t4tool.sanity.reading.files import named
from t4tool.sanity.reading.keys import keys_given_twice
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rules.ext130_point_data import stray_labels
from t4tool.sanity.saving import json_bytes, replacing
from t4tool.storage.probing import is_link


def number_categories(subject: Subject) -> None:
    categories = subject["category"]
    path = subject.files.root / categories.file
    if len(categories.rows) < categories.n_records or keys_given_twice(subject, categories):
        raise DataError(
            f"{categories.file} has a record that is no object or has a key twice; mend that first"
        )
    if is_link(path):
        raise DataError(f"{categories.file} is a link, so other datasets may use it; replace it by a copy")
    indices = [None if isinstance(index, list | dict) else index for index in categories.raw("index")]
    _require_same_labels(subject, [index for index, n in Counter(indices).items() if n == 1])
    rows = [{**row, "index": new} for row, new in zip(categories.rows, _completed(indices), strict=True)]
    try:
        content = json_bytes(rows)
    except RecursionError:
        raise DataError(f"{categories.file} is nested too deeply; mend that first") from None
    with replacing(path) as write:
        write(content)
    subject.read_again("category")


def _completed(indices: list[Any]) -> list[Any]:
    """Return distinct indices. The first row with an index keeps it; others get their position if free."""
    holders: dict[Any, int] = {}
    for position, index in enumerate(indices):
        if index is not None:
            holders.setdefault(index, position)
    lacking = sorted(set(range(len(indices))).difference(holders.values()))
    displaced = [position for position in lacking if holders.setdefault(position, position) != position]
    holders.update(zip((index for index in count() if index not in holders), displaced, strict=False))
    return sorted(holders, key=holders.__getitem__)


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
