"""Opening a dataset's files, which may turn out to be anything."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from t4tool.errors import DataError, naming

_CHUNK_BYTES = 1 << 20


@contextmanager
def open_regular(path: Path | str) -> Iterator[BinaryIO]:
    """Open a file for reading, without waiting for ever on a named pipe."""
    with naming(path), open(path, "rb", opener=lambda p, flags: os.open(p, flags | os.O_NONBLOCK)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise DataError(f"{path}: not a regular file; put the real file in its place")
        yield file


def read_bytes(path: Path | str, max_bytes: int) -> bytes:
    with open_regular(path) as file:
        if os.fstat(file.fileno()).st_size > max_bytes:
            raise DataError(f"{path}: over the limit of {max_bytes:,} bytes; check that it is the right file")
        return file.read()


def file_sha256(path: Path) -> str:
    import hashlib  # loading OpenSSL would slow every start

    digest = hashlib.sha256()
    with open_regular(path) as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()
