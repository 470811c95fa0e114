"""Putting the hook into this process, and into the Python processes that are started from it."""

import json
import os
import stat
import sys
from importlib import import_module
from pathlib import Path

from t4tool.view import hook, packed
from t4tool.view.messages import DECODER_VARIABLE

# What t4tool's own Python needs in order to start.
_KEPT_VARIABLES = "LD_LIBRARY_PATH", "PYTHONHOME"
_IS_IN_CACHE = __file__.startswith("/proc/self/fd/")  # as the one file imports it
_START_DECODER = (
    "import sys; sys.path[:1] = []; sys.path += sys.argv[1:]; import t4tool.view.decoder as d; d.main()"
)


def install() -> None:
    """Show packed frames at their usual paths, to this process and to the Python processes that it starts.

    A second call changes nothing. t4tool's own functions go on seeing the real files.
    """
    os.environ.update(variables_for_hook())
    hook.install(packed.answer)


def variables_for_hook() -> dict[str, str]:
    """Return the environment variables under which every Python process gets the hook."""
    # The one file checks that a module's file is whole when the module is imported.
    _folder_of("t4tool.view.decoder")
    startup = _folder_of("t4tool.view.startup.sitecustomize")
    _require_usable(startup)
    libraries = startup.parents[2], _folder_of("zstandard").parent, _folder_of("_cffi_backend")
    command = [sys.executable, "-S", "-X", "utf8", "-c", _START_DECODER, *dict.fromkeys(map(str, libraries))]
    environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    earlier = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    others = [entry for entry in earlier if Path(entry).parts[-3:] != startup.parts[-3:]]
    return {
        "PYTHONPATH": os.pathsep.join([str(startup), *others]),
        DECODER_VARIABLE: json.dumps([command, environment]),
    }


def _require_usable(startup: Path) -> None:
    cure = "set XDG_CACHE_HOME to another folder" if _IS_IN_CACHE else "install t4tool somewhere else"
    if os.pathsep in str(startup):
        raise OSError(f"{startup}: PYTHONPATH cannot hold a path with a colon; {cure}")
    # The command reaches the cache by its name, and would run whatever someone else put there instead.
    for folder in startup.parents[4:] if _IS_IN_CACHE else ():
        if folder.stat().st_mode & (stat.S_IWOTH | stat.S_ISVTX) == stat.S_IWOTH:
            raise OSError(f"{folder}: anyone could replace t4tool's cache in this folder; {cure}")


def _folder_of(module: str) -> Path:
    """Resolved, since the one file reaches its cache by a path that holds only in this process."""
    return Path(import_module(module).__file__ or "").parent.resolve()
