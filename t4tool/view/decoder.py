"""The process that reads packs for one hooked process, so that this needs none of t4tool's libraries.

It has no address. Its only client started it, hands it a connection for each thread that reads, and ends it
by ending.
"""

import errno
import mmap
import os
import socket
import threading
from contextlib import suppress

from t4tool.view import messages, packed

_MAX_KEPT_BYTES = 16 << 20
_STEP_BYTES = 1 << 20


def main() -> None:
    if os.fork():  # so that the client has no child of which it does not know
        os._exit(0)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)  # the client reads what went wrong until this is closed
    client = socket.socket(fileno=0)
    client.setblocking(True)
    while True:
        message, descriptors, _, _ = socket.recv_fds(client, 16, 2)
        if not message:
            os._exit(0)
        threading.Thread(target=_serve, args=descriptors).start()


class _SharedFile:
    """The file in memory from which the client copies the content of each answer."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._memory = descriptor, memoryview(b"")

    def allocate(self, size: int) -> memoryview:
        """Use the same pages again, since fresh ones cost as much as decoding."""
        if not size < len(self._memory) <= max(size + _STEP_BYTES, _MAX_KEPT_BYTES):
            rounded = (size // _STEP_BYTES + 1) * _STEP_BYTES
            os.ftruncate(self._descriptor, rounded)
            self._memory = memoryview(mmap.mmap(self._descriptor, rounded))
        return self._memory[:size]


def _serve(socket_descriptor: int, file_descriptor: int) -> None:
    with socket.socket(fileno=socket_descriptor) as connection, open(file_descriptor, "rb"):
        connection.setblocking(True)
        shared = _SharedFile(file_descriptor)
        with suppress(EOFError, ConnectionError):
            while True:
                question, path = messages.receive(connection)
                messages.send(connection, _reply(question, os.fsdecode(path), shared))


def _reply(question: str, path: str, shared: _SharedFile) -> tuple[int, object]:
    """Return an error's code and text, or 0 and the answer, with its content replaced by the size."""
    try:
        answer = packed.answer(question, path, shared.allocate)
        if not answer:
            return 0, None
        pack, attributes, content = answer
        if isinstance(content, bytes):
            shared.allocate(len(content))[:] = content
        return 0, (os.fsencode(pack), attributes, None if content is None else len(content))
    except OSError as error:
        return error.errno or errno.EIO, error.strerror
    except Exception as error:
        return errno.EIO, f"t4tool's decoder failed with {error!r}"
