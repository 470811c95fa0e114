"""The hook: replacements for Python's file functions, which fall back on the view where a path is absent."""

from __future__ import annotations

import os
import sys

from ..tree import Tree
from . import arrays, changing, listing, opening, paths, starting, status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..tree import Ask

# These keep the real functions: the modules that define them, and our own.
_UNCHANGED = "posix", "_io", "t4tool", "t4tool_view"
# In some versions of Python, classes of these modules hold the functions.
_WITH_CLASSES = "pathlib", "glob"


class _Module:
    """Stands for `os` or `io`. A replacement is a method of it, and so behaves like a built-in function.

    Unlike a plain function, it can be a class attribute without getting `self`, and is pickled as `os.stat`.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return __import__, (self.name,)


def install(ask: Ask | None) -> None:
    """Without `ask`, packs are read by a decoder process."""
    if hasattr(os, "_has_t4tool_hook"):  # this package may be loaded under both of its names
        return
    os._has_t4tool_hook = True  # type: ignore[attr-defined]
    if ask:
        paths.tree = Tree(ask)
    starting.remember_variables()
    replacements = {}
    for part in opening, status, listing, changing, starting:
        for real, replacement in part.REPLACEMENTS.items():
            replacements[id(real)] = hooked = _as_built_in(real, replacement)
            for able in (
                os.supports_dir_fd,
                os.supports_fd,
                os.supports_follow_symlinks,
                os.supports_effective_ids,
            ):
                if real in able:
                    able.add(hooked)
    _replace_everywhere(replacements)
    arrays.install()


def _as_built_in(real: Any, replacement: Any) -> Callable[..., Any]:
    replacement.__name__, replacement.__doc__ = real.__name__, real.__doc__
    method: Any = type(_Module("").__reduce__)
    return method(replacement, _Module("io" if real is opening.real_open else "os"))  # type: ignore[no-any-return]


def _replace_everywhere(replacements: dict[int, Callable[..., Any]]) -> None:
    """Besides `os`, `io` and `builtins`, this reaches each module that has said `from os import listdir`."""
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        if package in _UNCHANGED or not issubclass(type(module), type(sys)):
            continue
        namespace = object.__getattribute__(module, "__dict__")  # without waking a lazy module
        for key, value in list(namespace.items()):
            if id(value) in replacements:
                namespace[key] = replacements[id(value)]
            elif package in _WITH_CLASSES and isinstance(value, type):
                for attribute in list(vars(value)):
                    replacement = replacements.get(id(getattr(value, attribute, None)))
                    if replacement:
                        setattr(value, attribute, staticmethod(replacement))
