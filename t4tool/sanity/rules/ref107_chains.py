"""The chains of 1.0. Unlike EXT030 and EXT050, these rules make no exception for dropped frames."""

from collections.abc import Iterator

from t4tool.sanity.reading.frames import of_sensor
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import ONLY_C, Rule
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import shown


def _one_sided_links(subject: Subject) -> Iterator[Fault]:
    for table in subject.tables("next"):
        for i, key, cause in table.one_sided_links:
            yield table.fault(i, key, cause)


def _links_to_other_streams(subject: Subject) -> Iterator[Fault]:
    frames, boxes = subject["sample_data"], subject["sample_annotation"]
    for table, noun, owners in (
        (frames, "channel", of_sensor(subject, "channel")),
        (boxes, "instance", boxes["instance_token"]),
    ):
        for i, j in enumerate(table.links("next")):
            if j is not None and owners[i] != owners[j] and None not in (owners[i], owners[j]):
                yield table.fault(
                    i, "next", f"leads from the {noun} {shown(owners[i])} to {shown(owners[j])}"
                )


RULES = [
    Rule("REF107", "links-mutual", "next and prev agree", _one_sided_links, schemas=ONLY_C),
    Rule(
        "REF108",
        "links-same-stream",
        "next stays in its channel or instance",
        _links_to_other_streams,
        schemas=ONLY_C,
    ),
]
