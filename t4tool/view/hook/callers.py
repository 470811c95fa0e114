"""Who is calling, for the few callers that must not get the usual answer.

The call stack tells, so this holds in every thread with no state to set or to forget.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_HOOK = __name__.rpartition(".")[0]
# The one function of t4tool that runs its caller's code: it takes the frames that `write_pack` is given.
_TAKES_FROM_CALLER = "_named_frames"

# Functions of these packages take any OSError to mean that nothing is there.
_FILE_PACKAGES = "genericpath", "posixpath", "os", "glob", "pathlib", "fsspec"
_TESTS = "exists", "lexists", "isfile", "is_file"
_SEARCHES = "walk", "_walk", "_fwalk", "_iterdir", "_select_from", "select_wildcard", "select_recursive_step"


def _callers() -> Iterator[tuple[str, str]]:
    """Yield the package and function of each caller outside the hook, the nearest first."""
    frame = sys._getframe().f_back
    while frame:
        module = frame.f_globals.get("__name__")
        if isinstance(module, str) and not module.startswith(_HOOK):
            yield module.partition(".")[0], frame.f_code.co_name
        frame = frame.f_back


def is_t4tool() -> bool:
    """t4tool has to see the real files, or it would compare a packed frame with itself."""
    for package, function in _callers():
        if package == "t4tool":
            return function != _TAKES_FROM_CALLER
    return False


def is_rmtree() -> bool:
    """`shutil.rmtree` has to list only what it can remove."""
    package, function = next(_callers(), ("", ""))
    return package == "shutil" and "rmtree" in function


def is_existence_test() -> bool:
    return _is_within(_TESTS)


def is_silent_search() -> bool:
    return _is_within(_SEARCHES)


def _is_within(functions: tuple[str, ...]) -> bool:
    for package, function in _callers():
        if package not in _FILE_PACKAGES:
            break
        if function in functions:
            return True
    return False
