"""Run t4tool from the user's cache of the file's contents.

The rest of t4tool cannot be imported until this has run, so the built file holds this package under the
top-level name `launcher`, and its imports are relative. Code that only a first start needs is in `cache`.
"""

import _imp
import _signal  # type: ignore[import-not-found]
import atexit
import gc
import marshal
import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location

# For each module, the path and size of its own file and then of those that it needs beside it.
Index = dict[str, list[tuple[str, int]]]

_PLACES = os.getenv("XDG_CACHE_HOME"), os.path.expanduser("~/.cache"), os.getenv("TMPDIR"), "/tmp", "/var/tmp"
ROOTS = [f"{place}/t4tool-{os.geteuid()}" for place in _PLACES if place and os.path.isabs(place)]
# The index's name includes the preferred root. A start that prefers another root does not find this index,
# and so tries its own root before it settles for a cache that an earlier start left in a fallback place.
INDEX_NAME = f"modules.{sys.implementation.cache_tag}{ROOTS[0].replace('/', '.')[-50:]}"


def enter(root: str) -> str:
    """Open the folder `root`, and return a path that leads to it even if it is renamed or replaced.

    Raises PermissionError unless the folder is private to this user.
    """
    descriptor = os.open(root, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
    status = os.fstat(descriptor)
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        os.close(descriptor)
        raise PermissionError("Open to other users")
    return f"/proc/self/fd/{descriptor}"


def is_intact(path: str, size: int) -> bool:
    try:
        return os.stat(path).st_size == size
    except OSError:
        return False


class Bundle:
    """Finds the bundled modules. Each is checked on import, so a start pays only for those that it uses."""

    def __init__(self, archive: str, build: str, glibc: str) -> None:
        self.archive, self.build, self.glibc = archive, build, glibc
        self.index: Index = {}
        for root in ROOTS:
            try:
                self.folder = f"{enter(root)}/{build}-{glibc}"
                with open(f"{self.folder}/{INDEX_NAME}", "rb", buffering=0) as file:
                    self.index = marshal.loads(file.read())
                return
            except (OSError, EOFError, ValueError):
                continue
        self.unpack()

    def unpack(self) -> None:
        with open(self.archive, "rb") as file:
            if self.build.encode() not in file.read(256):
                raise OSError(f"{sys.argv[0]} was overwritten while it ran; run the command again")
        from .cache import unpack

        self.folder, self.index = unpack(self.archive, self.build, self.glibc)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        files = self.index.get(name)
        if not files:
            return None
        if not all(is_intact(f"{self.folder}/{file}", size) for file, size in files):
            # Unpacking imports modules. Another thread may be halfway through one, and need this lock.
            _imp.release_lock()
            try:
                self.unpack()
            finally:
                _imp.acquire_lock()
        return spec_from_file_location(name, f"{self.folder}/{files[0][0]}")


def run(descriptor: int, build: str, glibc: str) -> int:
    """Run the command from the archive that is open as `descriptor`, with its NumPy for that glibc floor."""
    gc.disable()  # until the command is imported
    archive = f"/proc/self/fd/{descriptor}"
    __path__[:] = [f"{archive}/launcher"]
    # Nothing comes from PYTHONPATH or site-packages, and bytecode is kept in the private cache.
    sys.path[:] = [
        os.path.dirname(os.__file__),
        *(entry for entry in sys.path if entry.endswith("/lib-dynload")),
    ]
    sys.dont_write_bytecode, sys.pycache_prefix = False, None
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)  # no traceback before the command takes over
    # Registered first, so called last. Taking the interpreter apart would add a twentieth to a short run.
    status: list[int] = []
    atexit.register(lambda: status and os._exit(status[0]))
    try:
        sys.meta_path.insert(0, Bundle(archive, build, glibc))
        from t4tool.cli.main import main
    except OSError as error:
        print(f"t4tool cannot start: {error}", file=sys.stderr)
        return 3
    status.append(main())
    return status[0]
