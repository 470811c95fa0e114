"""The functions that start a program. They pass the hook on, also if the caller has changed PYTHONPATH."""

from __future__ import annotations

import _posixsubprocess
import os

from ..messages import DECODER_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_PATH, _DECODER = b"PYTHONPATH", DECODER_VARIABLE.encode()
_STARTUP_END = b"/view/startup"
_ENVIRONMENT_POSITION = 5  # among the arguments of `fork_exec`, in every version of Python

_real_fork_exec: Any = _posixsubprocess.fork_exec
_real_execv, _real_execve = os.execv, os.execve
_own: dict[bytes, bytes] = {}


def remember_variables() -> None:
    entries = os.environb.get(_PATH, b"").split(b":")
    startup = [entry for entry in entries if entry.endswith(_STARTUP_END)]
    if startup and _DECODER in os.environb:
        _own.update({_PATH: startup[0], _DECODER: os.environb[_DECODER]})


def _mended(environment: Mapping[Any, Any] | None) -> dict[bytes, bytes] | None:
    """Return None if a Python would get the hook from `environment` as it is."""
    given = os.environb if environment is None else environment
    variables = {os.fsencode(name): os.fsencode(value) for name, value in given.items()}
    path = variables.get(_PATH, b"")
    if not _own or (_DECODER in variables and path.partition(b":")[0].endswith(_STARTUP_END)):
        return None
    others = [entry for entry in path.split(b":") if path and not entry.endswith(_STARTUP_END)]
    return {**variables, **_own, _PATH: b":".join([_own[_PATH], *others])}


def fork_exec(_: object, *arguments: Any) -> Any:
    """`subprocess` and `multiprocessing` start their processes with this."""
    changed, listed = list(arguments), arguments[_ENVIRONMENT_POSITION]
    mended = _mended(None if listed is None else dict(entry.split(b"=", 1) for entry in listed))
    if mended:
        changed[_ENVIRONMENT_POSITION] = list(map(b"=".join, mended.items()))
    return _real_fork_exec(*changed)


def execute(_: object, path: Any, argv: Any) -> None:
    mended = _mended(None)
    if mended:
        _real_execve(path, argv, mended)
    _real_execv(path, argv)


def _passing_the_hook_on(real: Any) -> Any:
    def replacement(_: object, path: Any, argv: Any, env: Any, **options: Any) -> Any:
        return real(path, argv, _mended(env) or env, **options)

    return replacement


_WITH_ENVIRONMENT = [
    getattr(os, name) for name in ("execve", "posix_spawn", "posix_spawnp") if hasattr(os, name)
]

REPLACEMENTS: dict[Any, Any] = {
    _real_fork_exec: fork_exec,
    _real_execv: execute,
    **{real: _passing_the_hook_on(real) for real in _WITH_ENVIRONMENT},
}
