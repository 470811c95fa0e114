"""Finding the keys that a record has twice, which parsing hides."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.reading.table import Table
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import ListOf, Nullable, Record, flatten


def _count_keys(objects: Iterable[Any], fields: Record) -> int:
    """Count the keys of objects, and of those that the format nests in them."""
    objects = [value for value in objects if type(value) is dict]
    n_keys = sum(map(len, objects))
    for key, field in fields.fields.items():
        value_type = field.value_type.inner if isinstance(field.value_type, Nullable) else field.value_type
        if isinstance(nested := value_type.item if isinstance(value_type, ListOf) else value_type, Record):
            values = list(filter(None, (value.get(key) for value in objects)))
            n_keys += _count_keys(values + flatten(value for value in values if type(value) is list), nested)
    return n_keys


def keys_given_twice(subject: Subject, table: Table) -> list[Fault]:
    # Each key is followed by a colon, so a table with no colon to spare needs no second parse.
    if not table.rows or table.n_colons in (sum(map(len, table.rows)), _count_keys(table.rows, table.fields)):
        return []

    def repeated_keys(pairs: list[tuple[str, Any]]) -> tuple[str, ...]:
        """Replace an object, as it is parsed, by the keys that are repeated in it or below it."""
        found = dict(pairs)
        keys = (
            [k for k, n in Counter(k for k, _ in pairs).items() if n > 1] if len(found) < len(pairs) else []
        )
        for key, value in found.items():
            if type(value) is tuple or (type(value) is list and value and type(value[0]) is tuple):
                inner = flatten(v for v in (value if type(value) is list else [value]) if type(v) is tuple)
                keys += (f"{key}.{name}" for name in inner)
        return tuple(keys)

    try:
        records = json.loads(subject.files.read_text(table.file), object_pairs_hook=repeated_keys)
    except RecursionError:  # nested to the very limit, in a field that its FMT rule rejects
        return []
    return [
        table.fault(i, f"{key:.80}", "is given twice, and the last value wins")
        for i, keys in enumerate(record for record in records if type(record) is tuple)
        for key in keys
    ]
