"""The chains that `next` and `prev` form."""

from collections.abc import Iterator

from t4tool.sanity.reading.frames import dropped_rows, of_sensor
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import Rule
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import Column, shown

_CHAINED = "sample", "sample_data", "sample_annotation"


def _one_sided_links(subject: Subject) -> Iterator[Fault]:
    for table in map(subject.table, _CHAINED):
        dropped = dropped_rows(table)
        for i, key, cause in table.one_sided_links:
            j = table.links(key)[i]
            if dropped.isdisjoint((i, j, table.links("prev" if key == "next" else "next")[j])):
                yield table.fault(i, key, cause)


def _cycle_starts(links: Column) -> Iterator[int]:
    reached_from: list[int | None] = [None] * len(links)
    for start in range(len(links)):
        if reached_from[start] is None:
            i: int | None = start
            while i is not None and reached_from[i] is None:
                reached_from[i] = start
                i = links[i]
            if i is not None and reached_from[i] == start:
                yield i


def _cycles(subject: Subject) -> Iterator[Fault]:
    for table in map(subject.table, _CHAINED):
        for key in "next", "prev":
            for i in _cycle_starts(table.links(key)):
                yield table.fault(i, key, "leads back to this record, so a walk along it never ends")


def _changes_of_owner(subject: Subject) -> Iterator[Fault]:
    for name, owner in ("sample", "scene"), ("sample_annotation", "instance"), ("sample_data", "channel"):
        table = subject[name] if name == "sample_data" else subject.table(name)
        owners = of_sensor(subject, owner) if name == "sample_data" else table[f"{owner}_token"]
        for key in "next", "prev":
            for i, j in enumerate(table.links(key)):
                if j is None or owners[i] == owners[j] or not (owners[i] and owners[j]):
                    continue
                if key == "next" or table.links("next")[j] != i:  # a mutual link is reported once
                    cause = f"leads from the {owner} {shown(owners[i])} to {shown(owners[j])}"
                    yield table.fault(i, key, cause)


RULES = [
    Rule("EXT030", "links-mutual", "next and prev agree", _one_sided_links),
    Rule("EXT040", "links-acyclic", "Each chain has an end", _cycles),
    Rule("EXT050", "links-same-owner", "A chain stays in its scene, channel or instance", _changes_of_owner),
]
