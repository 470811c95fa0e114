"""A dataset in memory, as 1.0 records. The record classes are made from the fields in `fields_1_0`."""

from dataclasses import field, make_dataclass
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from t4tool.schema.fields_1_0 import MANIFEST, TABLES_1_0
from t4tool.schema.validation import Tables
from t4tool.schema.value_types import Column, ListOf, MapOf, Nullable, Record, Row, ValueType

# What a record holds beside its fields, with a function that makes the initial value.
_SHORTCUTS: dict[str, dict[str, type]] = {
    "Sample": {"data": dict, "ann_3ds": list, "ann_2ds": list},
    "SampleData": {"channel": str, "modality": str},
    "SampleAnnotation": {"category_name": str},
    "ObjectAnn": {"category_name": str},
}


class T4Record:
    """The base of the dataclasses for rows, and for the objects within rows and the manifest."""

    __slots__ = ()

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, value: Any) -> None: ...


def _class_name(key: str) -> str:
    return key.title().replace("_", "")


def _blocks(name: str, value_type: ValueType) -> dict[str, Record]:
    """Return each `Record` in `value_type`, itself included, by the name of its class."""
    match value_type:
        case Nullable(inner) | ListOf(inner) | MapOf(_, inner):
            return _blocks(name, inner)
        case Record(fields):
            found = {name: value_type}
            for key, spec in fields.items():
                found |= _blocks(name + _class_name(key), spec.value_type)
            return found
    return {}


_RECORDS = {
    name: block
    for key, record in {**TABLES_1_0, "manifest": MANIFEST}.items()
    for name, block in _blocks(_class_name(key), record).items()
}


@cache
def _record_class(name: str) -> type:
    shortcuts = [
        (key, value_type, field(default_factory=value_type))
        for key, value_type in _SHORTCUTS.get(name, {}).items()
    ]
    made = make_dataclass(name, [*_RECORDS[name].fields, *shortcuts], bases=(T4Record,), slots=True)
    made.__module__ = __name__
    return made


def __getattr__(name: str) -> type:
    """Let `import` and pickle find the classes, which are made on first use."""
    if name not in _RECORDS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _record_class(name)


def _build(name: str, value_type: ValueType, values: Column) -> Column:
    """Turn the objects in a column of valid values into records."""
    if not values or not _blocks(name, value_type):
        return values
    match value_type:
        case Nullable(inner):
            built = iter(_build(name, inner, [value for value in values if value is not None]))
            return [None if value is None else next(built) for value in values]
        case ListOf(inner):
            return [_build(name, inner, value) for value in values]
        case MapOf(_, inner):
            return [dict(zip(value, _build(name, inner, [*value.values()]), strict=True)) for value in values]
    columns = [
        _build(name + _class_name(key), spec.value_type, list(map(itemgetter(key), values)))
        for key, spec in _RECORDS[name].fields.items()
    ]
    return list(map(_record_class(name), *columns))


class T4Tables:
    """A dataset's tables as lists of records, such as `tables.sample`. An absent table is empty."""

    if TYPE_CHECKING:

        def __getattr__(self, table: str) -> list[T4Record]: ...

    def __init__(self, data_root: Path, tables: Tables, manifest: Row | None, notes: list[str]) -> None:
        self.data_root, self.notes = data_root, notes
        self.manifest: T4Record | None = _build("Manifest", Nullable(MANIFEST), [manifest])[0]
        self._by_token: dict[str, dict[str, T4Record]] = {}
        for table, fields in TABLES_1_0.items():
            records = _build(_class_name(table), fields, tables.get(table, []))
            setattr(self, table, records)
            self._by_token[table] = {record.token: record for record in records}
        self._fill_shortcuts()

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(rows)} {table}" for table, rows in self._by_token.items() if rows)
        return f"<T4Tables of {str(self.data_root)!r}: {counts}>"

    def get(self, table: str, token: str) -> T4Record:
        """Return the record of `table` with this token, or raise `KeyError`."""
        try:
            return self._by_token[table][token]
        except KeyError:
            if table not in self._by_token:
                raise KeyError(f"1.0 has no table {table!r}, only {', '.join(TABLES_1_0)}") from None
            raise KeyError(f"{table} has no record with the token {token!r}") from None

    def _fill_shortcuts(self) -> None:
        samples, sensors, frames, instances, categories = itemgetter(
            "sample", "sensor", "sample_data", "instance", "category"
        )(self._by_token)
        for frame in self.sample_data:
            sensor = sensors[frame.sensor_token]
            frame.channel, frame.modality = sensor.channel, sensor.modality
            by_channel = samples[frame.sample_token].data
            if frame.is_valid or frame.channel not in by_channel:  # a dropped frame hides no other
                by_channel[frame.channel] = frame.token
        for box in self.sample_annotation:
            box.category_name = categories[instances[box.instance_token].category_token].name
            samples[box.sample_token].ann_3ds.append(box.token)
        for label in self.object_ann:
            label.category_name = categories[label.category_token].name
            samples[frames[label.sample_data_token].sample_token].ann_2ds.append(label.token)
