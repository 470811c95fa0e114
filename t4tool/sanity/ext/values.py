"""EXT: tokens, keys and values that are wrong wherever they stand."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import starmap
from math import hypot
from typing import Any

from t4tool.dataset.fields_v0 import MAX_INDEX, V0_TABLES
from t4tool.dataset.kinds import Column, ListOf, Nullable, Record, flatten, shown
from t4tool.dataset.validation import Fault, references
from t4tool.sanity.rule import V0, WARNING, Rule
from t4tool.sanity.rules.references import V0_FIELDS_WITH_A_RULE, lost_tokens
from t4tool.sanity.subject import Subject
from t4tool.sanity.table import Table, where

_NORM_TOLERANCE = 0.01  # which admits a quaternion that was rounded to two decimals
_ESTIMATES = ("sample_annotation", "velocity"), ("sample_annotation", "acceleration")
_COUNTS = "num_lidar_pts", "num_radar_pts", "num_keypoints", "width", "height"


def repeats(values: Column) -> Iterator[tuple[int, int]]:
    """Yield the position of each value that came before, and where it first did. None does not count."""
    if len(set(values)) < len(values):
        first_with: dict[Any, int] = {}
        for i, value in enumerate(values):
            if value is not None and (first := first_with.setdefault(value, i)) != i:
                yield i, first


def _repeated(table: Table, key: str) -> Iterator[Fault]:
    for i, first in repeats(table[key]):
        value = "" if key == "token" else f"{shown(table[key][i])} "
        yield table.fault(i, key, f"{value}is that of row {table.place(first)} too")


def _repeated_tokens(subject: Subject) -> Iterator[Fault]:
    for table in subject.tables():
        if len(table.positions) < len(table.rows):
            yield from _repeated(table, "token")


def _repeated_names(name: str, key: str, subject: Subject) -> Iterator[Fault]:
    return _repeated(subject[name], key)


def _other_references(subject: Subject) -> Iterator[Fault]:
    for reference in references(V0_TABLES):
        source, target = subject.table(reference.table), subject.table(reference.targets[0])
        is_known = target.is_readable or not (target.damage or target.is_required)
        if source.rows and is_known and reference[:2] not in V0_FIELDS_WITH_A_RULE:
            yield from lost_tokens(subject, reference)


def _tolerated(subject: Subject) -> Iterator[Fault]:
    """The nonsense that t4-devkit's loader takes."""
    return (fault for table in subject.tables() for fault in table.faults if fault.tolerated)


def _non_finite(estimates: bool, subject: Subject) -> Iterator[Fault]:
    return (f for f in _tolerated(subject) if f.non_finite and ((f.table, f.key) in _ESTIMATES) is estimates)


def _wrong_types(subject: Subject) -> Iterator[Fault]:
    return (fault for fault in _tolerated(subject) if not fault.non_finite and fault.key != "rotation")


def _bad_rotations(subject: Subject) -> Iterator[Fault]:
    yield from (fault for fault in _tolerated(subject) if not fault.non_finite and fault.key == "rotation")
    for table in subject.tables("rotation"):
        rotations = table["rotation"]
        norms = list(starmap(hypot, filter(None, rotations)))
        if norms and not 1 - _NORM_TOLERANCE <= min(norms) <= max(norms) <= 1 + _NORM_TOLERANCE:
            for i, norm in zip(where(rotations), norms, strict=True):
                if abs(norm - 1) > _NORM_TOLERANCE:
                    yield table.fault(i, "rotation", f"is {shown(rotations[i])}, of norm {norm:.4g}, not 1")


def _out_of_range(subject: Subject) -> Iterator[Fault]:
    boxes = subject.table("sample_annotation")
    if min(flatten(filter(None, boxes["size"])), default=1) <= 0:
        for i in where(size and min(size) <= 0 for size in boxes["size"]):
            yield boxes.fault(i, "size", f"is {shown(boxes['size'][i])}, but each side has to be above 0")
    for key in _COUNTS:
        for table in subject.tables(key):
            if min(filter(None, table[key]), default=0) < 0:
                for i in where(value and value < 0 for value in table[key]):
                    yield table.fault(i, key, f"is {shown(table[key][i])}, which is negative")
    categories = subject.table("category")
    for i, index in enumerate(categories["index"]):
        if index and not 0 <= index <= MAX_INDEX:
            yield categories.fault(i, "index", f"is {shown(index)}, not from 0 to {MAX_INDEX}")


def _count_keys(objects: Iterable[Any], fields: Record) -> int:
    """Count the keys of objects, and of those that the format nests in them."""
    objects = [value for value in objects if type(value) is dict]
    n_keys = sum(map(len, objects))
    for key, field in fields.fields.items():
        kind = field.kind.kind if isinstance(field.kind, Nullable) else field.kind
        if isinstance(nested := kind.item if isinstance(kind, ListOf) else kind, Record):
            values = list(filter(None, (value.get(key) for value in objects)))
            n_keys += _count_keys(values + flatten(value for value in values if type(value) is list), nested)
    return n_keys


def keys_given_twice(subject: Subject, table: Table) -> list[Fault]:
    # Each key is followed by a colon, so a table with no colon to spare needs no second parse.
    if not table.rows or table.n_colons in (sum(map(len, table.rows)), _count_keys(table.rows, table.fields)):
        return []

    def repeated_keys(pairs: list[tuple[str, Any]]) -> tuple[str, ...]:
        """Stand in for an object, by the keys that are repeated in it or below it."""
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


def _keys_given_twice(subject: Subject) -> Iterator[Fault]:
    return (fault for table in subject.tables() for fault in keys_given_twice(subject, table))


RULES = [
    Rule("EXT010", "token-unique", "No two records of a table have one token", _repeated_tokens),
    Rule(
        "EXT020",
        "other-references",
        "The tokens that no REF rule follows lead to records",
        _other_references,
        only=V0,
    ),
    Rule("EXT150", "unit-quaternions", "Each rotation is four numbers with a norm of 1", _bad_rotations),
    Rule("EXT160", "numbers-finite", "No number is NaN or infinite", partial(_non_finite, False)),
    Rule(
        "EXT161",
        "box-motion-finite",
        "No 3D box has a velocity or acceleration that is NaN or infinite",
        partial(_non_finite, True),
        WARNING,
    ),
    Rule("EXT170", "value-types", "Values have their types also where a loader does not look", _wrong_types),
    Rule("EXT180", "value-ranges", "Box sizes, counts and category indices are in range", _out_of_range),
    Rule(
        "EXT201",
        "channel-unique",
        "No two sensors have one channel",
        partial(_repeated_names, "sensor", "channel"),
        only=V0,
    ),
    Rule(
        "EXT202",
        "category-name-unique",
        "No two categories have one name",
        partial(_repeated_names, "category", "name"),
    ),
    Rule("EXT210", "keys-unique", "No record has a key twice", _keys_given_twice),
]
