"""The map table: the lanelet2 file, its hash and its projection."""

from contextlib import suppress
from copy import deepcopy
from math import isfinite
from pathlib import Path
from typing import Any

from t4tool.convert.rows import carried_over
from t4tool.convert.source import Source
from t4tool.dataset.files import file_sha256, read_bytes
from t4tool.dataset.paths import DEFAULT_MAP_FILE
from t4tool.errors import DataError
from t4tool.schema.fields_1_0 import PROJECTOR_TYPES
from t4tool.schema.validation import tokens_of
from t4tool.schema.value_types import Row, one_of

PROJECTOR_FILE = "map/map_projector_info.yaml"
MAX_PROJECTOR_BYTES = 1 << 16
MAX_YAML_BRACKETS = 100  # the scanner slows down with each one that is open
MAX_YAML_ALIASES = 12  # merge keys can double the work with each

_CONVERTED_KEYS = "projector_type", "mgrs_grid", "map_origin"
_LOCAL_TYPES = "Local", "LocalCartesian"  # valid in Autoware, but not in 1.0


def lanelet_maps(source: Source) -> list[Row]:
    """Return the 0.x map rows that have a lanelet2 file, with its path as their `filename`."""
    return [row | {"filename": name} for row in source["map"] if (name := _lanelet_file(source, row))]


def map_of_each_log(source: Source, maps: list[Row]) -> dict[str, str]:
    """Return the map's token by the log's token. A log that several maps list belongs to the last."""
    logs = tokens_of(source["log"])
    return {log: row["token"] for row in maps for log in row["log_tokens"] if log in logs}


def convert_map(source: Source, maps: list[Row]) -> list[Row]:
    projector, map_of = _read_projector(source) if maps else None, map_of_each_log(source, maps)
    hashes = {name: file_sha256(source.root / name) for name in {row["filename"] for row in maps}}
    return [
        carried_over(
            "map",
            source.placeholders("map"),
            token=row["token"],
            log_tokens=[log for log in dict.fromkeys(row["log_tokens"]) if map_of.get(log) == row["token"]],
            format="lanelet2_osm",
            filename=row["filename"],
            sha256=hashes[row["filename"]],
            projector=deepcopy(projector),
        )
        for row in maps
    ]


def _lanelet_file(source: Source, row: Row) -> str | None:
    """Return the stored path of a 0.x map row's lanelet2 file. If it has none, note why."""
    filename: str = row["filename"] or DEFAULT_MAP_FILE
    path = source.root / filename
    if path.is_dir():
        cause = "is a folder"
    elif path.suffix.lower() != ".osm":
        cause = "is no lanelet2 .osm file"
    elif not path.exists():
        cause = "is absent"
    else:
        return filename
    source.notes.add(f"Left out map {row['token']:.80}: {filename} {cause}.")
    return None


def _read_projector(source: Source) -> Row:
    path = source.root / PROJECTOR_FILE

    def refusal(key: str, value: object, expected: str) -> DataError:
        text = repr(value) if isinstance(value, str | int | float) else f"a {type(value).__name__}"
        return DataError(f"{path}: {key} is {text:.60}, not {expected}; mend the file")

    def mapping(key: str, value: object) -> dict[Any, Any]:
        if not isinstance(value, dict | None):
            raise refusal(key, value, "a mapping of keys to values")
        return value or {}

    def coordinate(key: str) -> float | None:
        if (value := origin.get(key)) is None:
            return None
        with suppress(TypeError, ValueError, OverflowError):
            number = float(value)  # PyYAML takes 1e2 for text
            if not isfinite(number):
                source.notes.add(f"The map origin's {key} is null, since {PROJECTOR_FILE} gives {number}.")
                return None
            if not isinstance(value, bool):
                return number
        raise refusal(f"map_origin.{key}", value, "a number")

    document = mapping("the content", _read_yaml(path))
    origin = mapping("map_origin", document.get("map_origin"))
    grid, known = document.get("mgrs_grid"), one_of(*PROJECTOR_TYPES, *_LOCAL_TYPES)
    projector_type = known.mend(document.get("projector_type"))
    if not isinstance(grid, str | None):
        raise refusal("mgrs_grid", grid, "text such as 54SUE")
    if projector_type in _LOCAL_TYPES:
        source.notes.add(f"The map's projector type is null, since 1.0 has no {document['projector_type']}.")
        projector_type = None
    elif projector_type not in (None, *PROJECTOR_TYPES):
        raise refusal("projector_type", projector_type, known.expected)
    others = {str(key) for key, value in document.items() if key not in _CONVERTED_KEYS and value is not None}
    source.notes.about(
        others, f"Left out keys of {PROJECTOR_FILE} that the map table has no place for: {{}}."
    )
    position = {key[:3]: coordinate(key) for key in ("latitude", "longitude", "altitude")}
    return {"type": projector_type, "mgrs_grid": grid, "origin": position}


def _read_yaml(path: Path) -> Any:
    try:
        content = read_bytes(path, MAX_PROJECTOR_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return None
    import yaml

    try:
        if content.count(b"[") + content.count(b"{") > MAX_YAML_BRACKETS:
            cause = f"nested too deeply, with more than {MAX_YAML_BRACKETS} brackets"
        elif sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(content)) > MAX_YAML_ALIASES:
            cause = f"more than {MAX_YAML_ALIASES} aliases"
        else:
            return yaml.safe_load(content)
    except RecursionError:
        cause = "nested too deeply"
    except yaml.MarkedYAMLError as error:
        cause = f"{error.problem} in line {error.problem_mark.line + 1 if error.problem_mark else 1}"
    except Exception as error:  # the constructors of dates and of tagged values raise what they like
        cause = str(error).partition("\n")[0]
    raise DataError(f"{path}: not valid YAML ({cause}); mend the file and save it as UTF-8")
