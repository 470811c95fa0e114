"""Opening a dataset's files, which may turn out to be anything."""

import errno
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
        require_regular(file.fileno(), path)
        yield file


def read_bytes(path: Path | str, max_bytes: int) -> bytes:
    """Read a whole regular file. There can be one for each frame, and a file object would triple the cost."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = require_regular(descriptor, path)
        if status.st_size > max_bytes:
            raise DataError(f"{path}: over the limit of {max_bytes:,} bytes; check that it is the right file")
        pieces = [os.read(descriptor, status.st_size + 1)]
        while len(pieces[0]) != status.st_size and (piece := os.read(descriptor, _CHUNK_BYTES)):
            pieces.append(piece)
        return b"".join(pieces)
    except OSError:
        with naming(path):
            raise
    finally:
        with naming(path):
            os.close(descriptor)


def require_regular(descriptor: int, path: Path | str) -> os.stat_result:
    status = os.fstat(descriptor)
    if stat.S_ISREG(status.st_mode):
        return status
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    raise DataError(f"{path}: not a regular file; put the real file in its place")


def file_sha256(path: Path) -> str:
    import hashlib  # loading OpenSSL would slow every start

    digest = hashlib.sha256()
    with open_regular(path) as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()
