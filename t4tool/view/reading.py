"""The bytes of a file in the view, for programs that want no hook."""

import os

from t4tool.view import packed
from t4tool.view.tree import ABSENT, Tree, without_dots

_tree = Tree(packed.answer)


def read_bytes(path: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> bytes:
    """Return the content of a file or, if that is absent, of the packed frame that it stands for."""
    try:
        return _read_file(path)
    except OSError as error:
        if error.errno not in ABSENT:
            raise
    name = os.fsdecode(path)
    if answer := _tree.read(without_dots(name if os.path.isabs(name) else f"{os.getcwd()}/{name}")):
        content: bytes = answer[2]
        return content
    return _read_file(path)  # it may just have been unpacked; else this raises the usual error


def _read_file(path: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()
