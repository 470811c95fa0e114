"""Instances, signals and routes name elements of the lanelet2 map."""

from collections.abc import Iterator

from t4tool.sanity.reading.lanelet import map_elements
from t4tool.sanity.reading.subject import Skip, Subject, once
from t4tool.sanity.rule import ONLY_C, Rule
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import shown


@once
def _elements(subject: Subject) -> dict[tuple[str, str], dict[str, str]]:
    """Return the tags of those elements of the maps that the tables name, by their kind and ID."""
    files = [name for name in subject["map"]["filename"] if name and subject.files.size(name) is not None]
    if not files:
        raise Skip("there is no lanelet2 map")
    wanted = {str(element["id"]) for element in subject["instance"]["map_element"] if element}
    found: dict[tuple[str, str], dict[str, str]] = {}
    for name in dict.fromkeys(files):
        found |= map_elements(subject.files, name, lambda kind, id: kind == "relation" or id in wanted)
    return found


def _instances(subject: Subject) -> Iterator[Fault]:
    instances = subject["instance"]
    for i, element in enumerate(instances["map_element"]):
        if element and element["id"] is not None:
            kind, tags = element["type"], _elements(subject).get((element["type"], str(element["id"])))
            if tags is None or (kind == "way" and tags.get("type") != "traffic_light"):
                noun = "traffic_light way" if kind == "way" else kind or "element without a type"
                yield instances.fault(
                    i, "map_element.id", f"is {shown(element['id'])}, but the map has no such {noun}"
                )


def _relation(subject: Subject, element_id: int) -> dict[str, str]:
    return _elements(subject).get(("relation", str(element_id)), {})


def _signals(subject: Subject) -> Iterator[Fault]:
    signals = subject.valid("traffic_light")
    for i, element_id in enumerate(signals["regulatory_element_id"]):
        tags = _relation(subject, element_id)
        if (tags.get("type"), tags.get("subtype")) != ("regulatory_element", "traffic_light"):
            cause = f"is {shown(element_id)}, but the map has no such regulatory element of a traffic light"
            yield signals.fault(i, "regulatory_element_id", cause)


def _routes(subject: Subject) -> Iterator[Fault]:
    routes = subject.valid("route")
    for i, segments in enumerate(routes["segments"]):
        named = {id for s in segments for id in (s["preferred_primitive_id"], *s["primitive_ids"])}
        for element_id in sorted(named):
            if _relation(subject, element_id).get("type") != "lanelet":
                yield routes.fault(
                    i, "segments", f"name {shown(element_id)}, but the map has no such lanelet"
                )


RULES = [
    Rule(
        "REF302",
        "instance-to-map-element",
        "An instance's map_element is in the map",
        _instances,
        schemas=ONLY_C,
    ),
    Rule(
        "REF303",
        "traffic-light-to-lanelet",
        "A signal names a traffic light's regulatory element in the map",
        _signals,
        schemas=ONLY_C,
    ),
    Rule("REF304", "route-to-lanelet", "A route's segments are lanelets of the map", _routes, schemas=ONLY_C),
]
