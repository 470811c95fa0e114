"""The bytecode of all that a command imports from t4tool and the standard library, in one file of the cache.

Module by module, Python would look up and open some hundred files, each a round trip on shared storage.
"""

import marshal
import os
import sys
from _collections_abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import source_hash, spec_from_file_location
from types import CodeType

STANDARD_LIBRARY = os.path.dirname(os.__file__)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, code: CodeType) -> None:
        super().__init__(name, path)
        self._code = code

    def get_code(self, name: str) -> CodeType:
        return self._code


class Bytecode:
    """Finds the modules that an earlier run of the same command, with the same Python, has saved."""

    def __init__(self, folder: str, command: list[str]) -> None:
        # sys.version has the time of the build, so it changes with any update of the standard library.
        key = ascii([sys.version, STANDARD_LIBRARY, sys.flags.optimize, sys.flags.no_site, command])
        self._folder, self._path = folder, f"{folder}/bytecode.{source_hash(key.encode()).hex()}"
        self._modules: dict[str, tuple[str, CodeType]] = {}
        self._imported_before = set(sys.modules)
        try:
            with open(self._path, "rb", buffering=0) as file:
                self._modules = marshal.loads(file.read())
        except (OSError, EOFError, ValueError, TypeError):
            return

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        file, code = self._modules[name]
        location = os.path.join(self._folder, file)
        return spec_from_file_location(name, location, loader=_Loader(name, location, code))

    def save_if_absent(self, is_whole: Callable[[str], bool]) -> None:
        """Where this fails, the next run takes the long way too."""
        if self._modules:
            return
        from contextlib import suppress  # not before the launcher has shut out PYTHONPATH

        temporary = f"{self._path}.{os.urandom(8).hex()}"
        with suppress(OSError, ImportError, SyntaxError, ValueError):
            modules = self._imported()
            if all(map(is_whole, modules)):  # a source may have been cut short since its import
                with open(temporary, "xb") as file:
                    marshal.dump(modules, file)
                os.replace(temporary, self._path)
        with suppress(OSError):
            os.unlink(temporary)

    def _imported(self) -> dict[str, tuple[str, CodeType | None]]:
        modules = {}
        for name, module in list(sys.modules.items()):
            loader, package = getattr(module, "__loader__", None), name.partition(".")[0]
            if (
                isinstance(loader, SourceFileLoader)
                and loader.name == name
                and name not in self._imported_before
            ):
                home = self._folder if package == "t4tool" else STANDARD_LIBRARY
                if loader.path.startswith(f"{home}/{package}"):
                    modules[name] = loader.path.removeprefix(f"{self._folder}/"), loader.get_code(name)
        return modules
