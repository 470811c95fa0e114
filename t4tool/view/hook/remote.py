"""Asking a decoder process. Each process starts its own, when it first needs a pack.

So no process depends on another one's life, and packs are read with the rights of whoever asks.
"""

from __future__ import annotations

import _thread
import errno
import os
import posix

from .. import messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from typing import Any

    from ..tree import Allocate, Answer

_MAX_IDLE_CONNECTIONS = 16
# Read now, since a program may clear its environment.
_DECODER = os.environ.get(messages.DECODER_VARIABLE)


class _DecoderGone(Exception):
    pass


class _Descriptor:
    """One of ours. A program may close all descriptors, after which the number may be its own file's."""

    def __init__(self, number: int) -> None:
        self.number, self._identity = number, posix.fstat(number)[1:3]

    def is_ours(self, fstat: Any = posix.fstat) -> bool:  # `posix` may be gone at exit
        try:
            return bool(fstat(self.number)[1:3] == self._identity)
        except OSError:
            return False

    def close(self, close: Any = posix.close) -> None:
        if self.is_ours():
            number, self.number = self.number, -1
            close(number)

    __del__ = close

    def __enter__(self) -> socket:
        import _socket  # not `socket`, which is slow to import and which gevent changes

        if not self.is_ours():
            raise _DecoderGone
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET, 0, self.number)
        self._socket.setblocking(True)  # whatever the program's default
        return self._socket

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._socket.detach()
        if isinstance(error, (EOFError, ConnectionError)):
            raise _DecoderGone


def _socket_pair() -> list[_Descriptor]:
    import _socket

    return [_Descriptor(end.detach()) for end in _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)]


class _Decoder:
    def __init__(self) -> None:
        self.owner = _owner()
        self._lock = _thread.RLock()
        self._control: _Descriptor | None = None
        self._idle: list[tuple[_Descriptor, _Descriptor]] = []

    def ask(self, question: str, path: str, allocate: Allocate) -> Answer:
        try:
            connection, shared = self._idle.pop()
        except IndexError:
            connection, shared = self._connect()
        # After any exception the connection is dropped, so a late reply cannot pass for the next one.
        with connection as line:
            messages.send(line, (question, os.fsencode(_for_another_process(path))))
            code, reply = messages.receive(line)
        answer = None
        if reply and not code:
            pack, attributes, size = reply
            answer = os.fsdecode(pack), attributes, None if size is None else _copy(shared, size, allocate)
        if len(self._idle) < _MAX_IDLE_CONNECTIONS:
            self._idle.append((connection, shared))
        if code:
            raise OSError(code, reply, path)
        return answer

    def _connect(self) -> tuple[_Descriptor, _Descriptor]:
        with self._lock:
            self._control = self._control or _start()
            ours, theirs = _socket_pair()
            shared = _Descriptor(messages.file_in_memory("t4tool answers"))
            with self._control as control:
                messages.send(control, None, (theirs.number, shared.number))
        theirs.close()
        return ours, shared


def _for_another_process(path: str) -> str:
    for own, shared in ("/proc/self/", ""), ("/dev/fd/", "fd/"):
        if path.startswith(own):
            return f"/proc/{posix.readlink('/proc/self')}/{shared}{path[len(own) :]}"
    return path


def _copy(shared: _Descriptor, size: int, allocate: Allocate) -> Any:
    if not shared.is_ours():
        raise _DecoderGone
    content = allocate(size) if allocate else posix.pread(shared.number, size, 0)
    if (posix.preadv(shared.number, [content], 0) if allocate else len(content)) != size:
        raise _DecoderGone
    return content


def _start() -> _Descriptor:
    import json
    import subprocess

    ours, theirs = _socket_pair()
    try:
        command, environment = json.loads(_DECODER or "")
        # In a session of its own, it is spared the Ctrl-C that its client may mean to outlive.
        started = subprocess.run(
            command,
            stdin=theirs.number,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd="/",
            env=environment,
            start_new_session=True,
        )
        cause = os.fsdecode(started.stderr).strip().rpartition("\n")[2] if started.returncode else None
    except ValueError:
        cause = f"{messages.DECODER_VARIABLE} is no longer set"
    except OSError as error:
        cause = str(error)
    theirs.close()
    if cause is not None:
        raise OSError(
            errno.EIO, f"t4tool's decoder cannot start ({cause}); use `t4tool run` as this user, here"
        )
    return ours


def _owner() -> object:
    return posix.getpid(), posix.geteuid(), posix.getegid(), posix.getgroups()


_decoder = _Decoder()


def _forget_decoder() -> None:
    global _decoder
    _decoder = _Decoder()


# A forked child must not keep its parent's decoder alive.
os.register_at_fork(after_in_child=_forget_decoder)


def ask(question: str, path: str, allocate: Allocate) -> Answer:
    for _ in range(2):
        if _decoder.owner != _owner():
            _forget_decoder()
        decoder = _decoder
        try:
            return decoder.ask(question, path, allocate)
        except _DecoderGone:
            if decoder is _decoder:
                _forget_decoder()
    raise OSError(errno.EIO, "t4tool's decoder was killed twice, perhaps for want of memory", path)
