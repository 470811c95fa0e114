"""The functions that change the tree. They make a channel's folder if they need it, and never touch a pack.

On a packed frame they fail with an error that says so, where Linux would say that there is no such file.
"""

from __future__ import annotations

import os
import posix

from . import callers, paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_real_chdir, _real_getcwd = os.chdir, os.getcwd


def _replacement_for(real: Any, changed: int | None = None, created: int | None = None) -> Any:
    """`changed` and `created` are the positions of the arguments that name an existing and a new path."""
    count = 1 + (created or 0)

    def replacement(_: object, *arguments: Any, **options: Any) -> Any:
        try:
            return real(*arguments, **options)
        except OSError as error:
            has_paths = all(map(paths.is_path, arguments[:count])) and len(arguments) >= count
            folders = map(options.get, ("dir_fd", "src_dir_fd", "dst_dir_fd"))
            if not paths.means_absence(error.errno, *folders) or not has_paths or callers.is_t4tool():
                raise
        resolved = list(arguments)
        for position, option in (changed, "src_dir_fd"), (created, "dst_dir_fd"):
            if position is None:
                continue
            path = resolved[position] = paths.absolute(
                arguments[position], options.get(option, options.get("dir_fd"))
            )
            if position == created:
                paths.tree.make_folder(os.path.dirname(path))
            elif not posix.access(path, os.F_OK):
                answer = paths.tree.describe(path)
                if answer:
                    raise paths.refusal(arguments[position], answer[0])
        return paths.again(arguments[0], real, *resolved, **options)

    return replacement


def change_folder(_: object, path: Any) -> None:
    """Linux needs a real folder to work in."""
    try:
        _real_chdir(path)
        return
    except OSError as error:
        if not paths.means_absence(error.errno) or not paths.is_path(path):
            raise
    folder = paths.absolute(path)
    paths.tree.make_folder(folder)
    paths.again(path, _real_chdir, folder)


def working_folder(_: object) -> str:
    """`delete` removes a channel's folder, also under a process that works in it."""
    try:
        return _real_getcwd()
    except FileNotFoundError:
        folder = paths.absolute(".")
        if not paths.tree.is_channel(folder):
            raise
        return folder


_CHANGING = os.remove, os.unlink, os.rmdir, os.chmod, os.chown, os.utime, os.truncate

REPLACEMENTS: dict[Any, Any] = {
    **{real: _replacement_for(real, changed=0) for real in _CHANGING},
    **{real: _replacement_for(real, changed=0, created=1) for real in (os.rename, os.replace, os.link)},
    os.symlink: _replacement_for(os.symlink, created=1),
    os.mkdir: _replacement_for(os.mkdir, created=0),
    _real_chdir: change_folder,
    _real_getcwd: working_folder,
}
