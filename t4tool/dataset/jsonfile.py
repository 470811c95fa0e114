"""Reading a dataset's JSON files."""

import json
from pathlib import Path
from typing import Any

from t4tool.dataset.files import read_bytes
from t4tool.errors import DataError

MAX_JSON_BYTES = 4 << 30


def parse_json(content: bytes, path: Path | str) -> Any:
    """Parse `content`, which came from `path` and may have a byte order mark."""
    try:
        return json.loads(content)
    except RecursionError:
        raise DataError(
            f"{path}: the JSON is nested too deeply; mend or restore the file", code="bad_table"
        ) from None
    except ValueError as error:
        raise DataError(
            f"{path}: not valid JSON ({error}); mend or restore the file", code="bad_table"
        ) from None


def read_json(path: Path | str, max_bytes: int = MAX_JSON_BYTES) -> Any:
    return parse_json(read_bytes(path, max_bytes), path)
