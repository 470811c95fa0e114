"""Reading a dataset's JSON files."""

import json
import os
import stat
from pathlib import Path
from typing import Any

from t4tool.errors import DataError, naming

MAX_JSON_BYTES = 4 << 30


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)  # a named pipe would otherwise block for ever


def read_bytes(path: Path, max_bytes: int = MAX_JSON_BYTES) -> bytes:
    """Return the content of a regular file of at most `max_bytes`."""
    with naming(path), open(path, "rb", 0, opener=_open_without_waiting) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise DataError(f"{path}: not a regular file; put the real file in its place")
        if status.st_size > max_bytes:
            raise DataError(f"{path}: over the limit of {max_bytes:,} bytes; check that it is the right file")
        return file.read()


def parse_json(content: bytes, path: Path) -> Any:
    """Parse `content`, which came from `path` and may have a byte order mark."""
    try:
        return json.loads(content)
    except RecursionError:
        raise DataError(f"{path}: the JSON is nested too deeply; mend or restore the file") from None
    except ValueError as error:
        raise DataError(f"{path}: not valid JSON ({error}); mend or restore the file") from None


def read_json(path: Path, max_bytes: int = MAX_JSON_BYTES) -> Any:
    return parse_json(read_bytes(path, max_bytes), path)
