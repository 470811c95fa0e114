"""Writing JSON as t4sanity does, but so that a file is always either the old one or the new one."""

import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from t4tool.errors import naming
from t4tool.sanity.report import Report
from t4tool.storage import writing
from t4tool.storage.probing import target_of

Write = Callable[[bytes], object]


def json_bytes(document: object) -> bytes:
    # Half a surrogate pair has no UTF-8, but its backslash form is its JSON escape.
    return json.dumps(document, indent=4, ensure_ascii=False).encode(errors="backslashreplace")


def save_reports(reports: Iterable[Report], write: Write, *, as_list: bool) -> None:
    """Write each report as it comes, since a tree can hold thousands of datasets."""
    separator = b"["
    for report in reports:
        content = json_bytes(report.as_json())
        write(separator + (b"\n" + content).replace(b"\n", b"\n    ") if as_list else content)
        separator = b","
    if as_list:
        write(b"[]" if separator == b"[" else b"\n]")


@contextmanager
def replacing(path: Path) -> Iterator[Write]:
    """Yield a function that writes the new content, which takes the file's place if all goes well."""
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old and (not stat.S_ISREG(old.st_mode) or (path.is_relative_to("/dev") and path.is_symlink())):
        with open(path, "ab") as stream, naming(path):  # a pipe or /dev/stdout must stay what it is
            yield stream.write
        return
    with writing.replacing(Path(target_of(path))) as file:
        yield file.write
