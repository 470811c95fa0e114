"""How a hooked process and its decoder talk: short messages on a socket, and content in a file in memory."""

from __future__ import annotations

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from typing import Any

DECODER_VARIABLE = "T4TOOL_DECODER"  # holds the decoder's command line and environment, as JSON

_MAX_BYTES = 1 << 16
_MARSHAL_VERSION = 2  # the two sides may be different Pythons
_MEMFD_CREATE = {"x86_64": 319, "aarch64": 279}
_NO_SIGPIPE = 0x4000  # MSG_NOSIGNAL, without the time that importing `socket` takes


def send(connection: socket, message: Any, descriptors: tuple[int, ...] = ()) -> None:
    rights = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in descriptors)
    extras = [(1, 1, rights)] if rights else []  # SOL_SOCKET, SCM_RIGHTS
    connection.sendmsg([marshal.dumps(message, _MARSHAL_VERSION)], extras, _NO_SIGPIPE)


def receive(connection: socket) -> Any:
    """Raises `EOFError` if the other side has gone."""
    return marshal.loads(connection.recv(_MAX_BYTES))


def file_in_memory(name: str) -> int:
    """Return the descriptor of an empty file that has no path, so that no other user can open it."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name)
    import ctypes  # Python 3.7 lacks the function, and so does one built for an old glibc, such as conda's

    call = ctypes.CDLL(None, use_errno=True).syscall
    descriptor: int = call(_MEMFD_CREATE[os.uname().machine], name.encode(), 1)  # MFD_CLOEXEC
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
