"""Reading the lanelet2 map as a stream, since it can be far larger than the tables."""

from collections.abc import Callable

from t4tool.dataset.files import open_regular
from t4tool.dataset.paths import DEFAULT_MAP_FILE
from t4tool.errors import DataError
from t4tool.sanity.reading.files import Files

_CHUNK_BYTES = 16 << 20  # expat scans an unfinished element again with each chunk


def parse_map(
    files: Files,
    stored: str = DEFAULT_MAP_FILE,
    on_start: Callable[[str, dict[str, str]], None] | None = None,
    on_end: Callable[[str], None] | None = None,
) -> None:
    """Raise a `DataError` unless the map is well-formed XML."""
    from xml.parsers import expat

    parser = expat.ParserCreate(namespace_separator="}")
    parser.StartElementHandler, parser.EndElementHandler = on_start, on_end
    with open_regular(files.root / stored) as file:
        try:
            while chunk := file.read(_CHUNK_BYTES):
                parser.Parse(chunk)
            parser.Parse(b"", True)
        except (expat.ExpatError, LookupError, ValueError) as error:  # the last two are about the encoding
            raise DataError(f"{stored}: not valid XML ({error}); mend or restore the file") from None


def map_elements(
    files: Files, stored: str, is_wanted: Callable[[str, str], bool]
) -> dict[tuple[str, str], dict[str, str]]:
    """Return the `type` and `subtype` tags of each wanted node, way or relation, by that word and its ID."""
    elements: dict[tuple[str, str], dict[str, str]] = {}
    open_elements: list[dict[str, str] | None] = []  # the tags of each, if it is wanted

    def on_start(name: str, attributes: dict[str, str]) -> None:
        tags = None
        if len(open_elements) == 1 and "id" in attributes and is_wanted(name, attributes["id"]):
            tags = elements.setdefault((name, attributes["id"]), {})
        elif (
            name == "tag"
            and attributes.get("k") in ("type", "subtype")
            and len(open_elements) == 2
            and (parent := open_elements[-1]) is not None
        ):
            parent[attributes["k"]] = attributes.get("v", "")
        open_elements.append(tags)

    def on_end(name: str) -> None:
        open_elements.pop()

    parse_map(files, stored, on_start, on_end)
    return elements


def traffic_light_ways(files: Files) -> set[str]:
    ways = map_elements(files, DEFAULT_MAP_FILE, lambda kind, _: kind == "way")
    return {way for (_, way), tags in ways.items() if tags.get("type") == "traffic_light"}
