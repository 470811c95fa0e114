"""Whether t4-devkit's loader can open the dataset."""

from collections.abc import Iterable, Iterator
from itertools import islice

from t4tool.dataset.tables import link_faults
from t4tool.sanity.reading.subject import Skip, Subject
from t4tool.sanity.reading.table import where
from t4tool.sanity.rule import Rule
from t4tool.sanity.rules.fmt001_fields import manifest_faults
from t4tool.sanity.rules.rec001_records import partly_indexed
from t4tool.sanity.rules.str010_manifest import unlisted_tables, unsupported_version
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import flatten, shown


def _first_obstacle(subject: Subject) -> Iterable[object]:
    if cause := subject.files.absence(""):
        raise Skip(f"{subject.files.root} {cause}")
    # Each step of these relies on the ones before it having found nothing.
    return islice(_obstacles_in_1_0(subject) if subject.schema.manifest else _obstacles_in_0x(subject), 1)


def _rejected_tables(subject: Subject) -> Iterator[object]:
    for table in subject.tables():
        if table.damage or (table.absence and table.is_required):
            yield table.damage or table.absence
    for table in subject.tables():
        yield from table.rejections


def _obstacles_in_1_0(subject: Subject) -> Iterator[object]:
    yield from manifest_faults(subject)
    yield from unsupported_version(subject)
    yield from unlisted_tables(subject)
    yield from _rejected_tables(subject)
    faults = link_faults({table.name: table.rows for table in subject.tables()}, subject.schema)
    yield from (fault for fault in faults if fault.field != "token")  # a repeated token goes unnoticed


def _obstacles_in_0x(subject: Subject) -> Iterator[object]:
    yield from _rejected_tables(subject)
    if reason := partly_indexed(subject["category"]):
        yield reason
    yield from _broken_path(subject, "sample_annotation", ["sample_token"])
    yield from _broken_path(subject, "sample_annotation", ["instance_token", "category_token"])
    for labels in "object_ann", "surface_ann":
        yield from _broken_path(subject, labels, ["category_token"])
        yield from _broken_path(subject, labels, ["sample_data_token", "sample_token"])
    yield from _broken_path(subject, "sample_data", ["calibrated_sensor_token", "sensor_token"])
    key_frames = list(where(subject["sample_data"]["is_key_frame"]))
    yield from _broken_path(subject, "sample_data", ["sample_token"], key_frames)
    logs, on_a_map = subject["log"], set(flatten(subject["map"].raw("log_tokens")))
    for i in where(token not in on_a_map for token in logs["token"]):
        yield logs.fault(i, "token", "is in no map's log_tokens")


def _broken_path(
    subject: Subject, name: str, path: list[str], reached: list[int] | None = None
) -> Iterator[Fault]:
    """Follow the fields of `path` from table to table, starting at all rows or at those `reached`."""
    table, (field, *rest) = subject[name], path
    target, column = subject[table.fields.fields[field].targets[0]], table[field]
    tokens = set(column if reached is None else map(column.__getitem__, reached))
    if lost := tokens.difference(target.positions):
        i = next(i for i in reached or range(len(column)) if column[i] in lost)
        yield table.fault(i, field, f"names {shown(column[i])}, which is no {target.name}")
    elif rest:
        yield from _broken_path(subject, target.name, rest, sorted(map(target.positions.__getitem__, tokens)))


RULES = [Rule("TIV001", "load-tier4", "t4-devkit's loader can open the dataset", _first_obstacle)]
