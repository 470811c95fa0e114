"""The files of the dataset under check, by the paths that its tables store."""

import json
import os
import stat
from pathlib import Path
from typing import Any

from t4tool.dataset.files import read_bytes
from t4tool.dataset.jsonfile import MAX_JSON_BYTES
from t4tool.dataset.paths import stored_path_fault
from t4tool.errors import DataError
from t4tool.schema.value_types import shown

_PLAIN_NAME_CHARS = 300
_QUOTED_CHARS = 20


def named(stored: str) -> str:
    """Give a stored path in full, unless it is empty or absurdly long."""
    return stored if 0 < len(stored) <= _PLAIN_NAME_CHARS else shown(stored)


class Files:
    """Asks the file system about each path once, and follows links."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = "" if root == Path() else os.path.join(root, "")
        self._found: dict[str, os.stat_result | str] = {}
        self._sizes: dict[str, int | None] = {}

    def path(self, stored: str) -> str:
        """Join a stored path to the data root, in a fraction of the time that `Path` takes."""
        return stored if stored.startswith("/") else self._prefix + stored

    def _status(self, stored: str) -> os.stat_result | str:
        if (found := self._found.get(stored)) is None:
            try:
                found = os.stat(self.path(stored.rstrip("/") or stored) or ".")
            except (FileNotFoundError, NotADirectoryError):
                found = "does not exist"
            except OSError as error:
                found = f"cannot be reached ({error.strerror})"
            except ValueError:
                found = "is no possible file name"
            self._found[stored] = found
        return found

    def absence(self, stored: str) -> str | None:
        """Say why nothing is found at `stored`, to continue a sentence about it."""
        found = self._status(stored)
        return found if isinstance(found, str) else None

    def exists(self, stored: str) -> bool:
        return self.absence(stored) is None

    def is_folder(self, stored: str) -> bool:
        found = self._status(stored)
        return not isinstance(found, str) and stat.S_ISDIR(found.st_mode)

    def size(self, stored: str) -> int | None:
        """Return a file's size, or None unless it is a regular file whose path stays in the data root."""
        if stored not in self._sizes:
            found = self._status(stored)
            if isinstance(found, str) or not stat.S_ISREG(found.st_mode) or stored_path_fault(stored):
                self._sizes[stored] = None
            else:
                self._sizes[stored] = found.st_size
        return self._sizes[stored]

    def explain(self, error: DataError | OSError) -> str:
        """Return an error's message for a report, with paths relative to the data root."""
        if isinstance(error, OSError):
            return f"{error.filename}: cannot be read ({error.strerror})".removeprefix(self._prefix)
        return str(error).removeprefix(self._prefix)

    def read_text(self, stored: str, max_bytes: int = MAX_JSON_BYTES) -> str:
        """Read JSON text as t4-devkit does, which takes plain UTF-8 only."""
        try:
            return read_bytes(self.root / stored, max_bytes).decode()
        except IsADirectoryError:
            raise DataError(f"{named(stored)}: a folder, not a JSON file; restore the file") from None
        except OSError as error:
            raise DataError(self.explain(error)) from None
        except UnicodeDecodeError as error:
            before = error.object[: error.start]
            line, column = before.count(b"\n") + 1, len(before) - before.rfind(b"\n")
            raise DataError(
                f"{named(stored)}: line {line}, column {column}: not UTF-8; save the file as UTF-8"
            ) from None

    def read_json(self, stored: str, max_bytes: int = MAX_JSON_BYTES) -> Any:
        return parse_strictly(self.read_text(stored, max_bytes), stored)


def parse_strictly(text: str, stored: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if text.startswith("\ufeff"):
            cause = "a byte order mark, which t4-devkit rejects; save the file as UTF-8 without one"
        elif "\0" in text[:2]:
            cause = "not UTF-8; save the file as UTF-8"
        else:
            cause = f"not valid JSON ({_syntax_fault(text, error)}); mend or restore the file"
        raise DataError(f"{named(stored)}: line {error.lineno}, column {error.colno}: {cause}") from None
    except (RecursionError, ValueError) as error:
        cause = "is nested too deeply" if isinstance(error, RecursionError) else "has too long a number"
        raise DataError(f"{named(stored)}: the JSON {cause}; mend or restore the file") from None


def _syntax_fault(text: str, error: json.JSONDecodeError) -> str:
    before, found = text[: error.pos].rstrip(), text[error.pos : error.pos + _QUOTED_CHARS].partition("\n")[0]
    if error.pos == len(text):
        return "the file ends too early" if before else "the file is empty"
    if before.endswith(",") and found.startswith(("]", "}")):
        return f"a comma before {found[0]}"
    return f"{error.msg.removesuffix(' at')} at {found!r}"
