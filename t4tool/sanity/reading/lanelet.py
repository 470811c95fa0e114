"""Reading the lanelet2 map as a stream, since it can be far larger than the tables."""

from collections.abc import Callable

from t4tool.dataset.files import open_regular
from t4tool.dataset.paths import DEFAULT_MAP_FILE
from t4tool.errors import DataError
from t4tool.sanity.reading.files import Files

_CHUNK_BYTES = 16 << 20  # expat scans an unfinished element again with each chunk


def parse_map(
    files: Files,
    on_start: Callable[[str, dict[str, str]], None] | None = None,
    on_end: Callable[[str], None] | None = None,
) -> None:
    """Raise a `DataError` unless the map is well-formed XML."""
    from xml.parsers import expat

    parser = expat.ParserCreate(namespace_separator="}")
    parser.StartElementHandler, parser.EndElementHandler = on_start, on_end
    with open_regular(files.root / DEFAULT_MAP_FILE) as file:
        try:
            while chunk := file.read(_CHUNK_BYTES):
                parser.Parse(chunk)
            parser.Parse(b"", True)
        except (expat.ExpatError, LookupError, ValueError) as error:  # the last two are about the encoding
            raise DataError(
                f"{DEFAULT_MAP_FILE}: not valid XML ({error}); mend or restore the file"
            ) from None


def traffic_light_ways(files: Files) -> set[str | None]:
    ways: set[str | None] = set()
    open_ways: list[str | None] = []  # for each open element, its ID if it is a way

    def on_start(name: str, attributes: dict[str, str]) -> None:
        is_type = name == "tag" and len(open_ways) == 2 and attributes.get("k") == "type"
        if is_type and attributes.get("v") == "traffic_light":
            ways.add(open_ways[-1])
        open_ways.append(attributes.get("id") if name == "way" else None)

    def on_end(name: str) -> None:
        open_ways.pop()

    parse_map(files, on_start, on_end)
    return ways - {None}
