"""Paths that are stored in tables. They are relative to the data root and may not lead out of it."""

import os
import posixpath
from collections.abc import Iterable

DEFAULT_MAP_FILE = "map/lanelet2_map.osm"

_MAX_NAME_BYTES = 255
_MAX_PATH_BYTES = 4095


def stored_path_fault(stored: str) -> str | None:
    """Say why `stored` must not be joined to the data root, to continue a sentence about it.

    Only the text is judged: a dataset's owner may link its folders to other storage. "" passes.
    """
    try:
        encoded = os.fsencode(stored)
    except UnicodeEncodeError:
        return "is no possible file name"
    if b"\0" in encoded or len(encoded) > _MAX_PATH_BYTES:
        return "is no possible file name"
    if len(encoded) > _MAX_NAME_BYTES and max(map(len, encoded.split(b"/"))) > _MAX_NAME_BYTES:
        return "is no possible file name"
    if stored.startswith("/"):
        return "is an absolute path"
    if ".." in stored and posixpath.normpath(stored).partition("/")[0] == "..":
        return "leads out of the data root"
    return None


def are_plain_paths(paths: Iterable[str]) -> bool:
    """Tell quickly that no path has a fault. If not, ask `stored_path_fault` about each."""
    paths = list(paths)
    joined = "\n" + "\n".join(paths)
    is_short = max(map(len, paths), default=0) <= _MAX_NAME_BYTES
    return is_short and joined.isascii() and not any(part in joined for part in ("..", "\n/", "\0"))
