"""Stand-ins for cluster nodes: an interpreter, a home and a temporary folder, with nothing installed."""

import functools
import os
import re
import shutil
import signal
import subprocess
import warnings
from pathlib import Path
from zipfile import ZipFile

import pytest

from t4tool.version import __version__
from tests.conftest import REPOSITORY

CACHE_NAME = f"t4tool-{os.geteuid()}"
NEWER_VERSION = "99.0.0"

# Runs the file in this process, which then goes on with the imports that the launcher has set up.
_AFTER_START = """
import sys, zipimport
sys.argv = [sys.argv[1], "--version"]
sys.path.insert(0, sys.argv[0])
code = zipimport.zipimporter(sys.argv[0]).get_code("__main__")
try:
    exec(code, {"__file__": sys.argv[0] + "/__main__.py"})
except SystemExit as end:
    assert not end.code
"""


@functools.cache
def find_python(version):
    """An interpreter of this version from `make pythons`, pyenv or PATH, or None."""
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    candidates = (
        *REPOSITORY.glob(f"build/pythons/{version}/bin/python"),
        *pyenv.glob(f"versions/{version}.*[0-9]/bin/python"),
        shutil.which(f"python{version}"),
    )
    for candidate in filter(None, candidates):
        found = subprocess.run([candidate, "-Sc", "import sys; print(sys.executable)"], capture_output=True)
        if found.returncode == 0:
            return Path(os.fsdecode(found.stdout.strip()))
    return None


class Node:
    def __init__(self, folder, python, bundle):
        self.folder, self.python, self.bundle = folder, python, bundle
        self.home, self.tmp, self.bin = folder / "home", folder / "tmp", folder / "bin"
        for made in self.home, self.tmp, self.bin:
            made.mkdir()
        (self.bin / "python3").symlink_to(python)
        self.environment = {"PATH": str(self.bin), "HOME": str(self.home), "TMPDIR": str(self.tmp)}
        self.cache, self.fallback = self.home / ".cache" / CACHE_NAME, self.tmp / CACHE_NAME
        self.wrapper = []

    def run_under(self, tool, *args):
        """Start every command through `tool`, or skip the test where that is not allowed."""
        self.wrapper = [shutil.which(tool) or tool, *args]
        if not shutil.which(tool) or subprocess.run([*self.wrapper, "true"], capture_output=True).returncode:
            pytest.skip(f"needs a working {tool} {args[0]}")

    def spawn(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [*self.wrapper, *map(str, command)],
            env=self.environment,
            cwd=self.folder,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
            **pipes,
        )

    def start(self, *args):
        return self.spawn(self.bundle, *args)

    def start_script(self, code):
        return self.spawn(self.python, "-Su", "-c", _AFTER_START + code, self.bundle)

    def run(self, *args):
        return succeeds(self.start(*args))

    def check_start(self):
        assert self.run("--version").startswith(f"t4tool {__version__} (zstd ")

    def own_the_bundle(self, name="t4tool.pyz"):
        self.bundle = Path(shutil.copy(self.bundle, self.folder / name))

    def cached(self, pattern):
        return sorted(path for path in self.cache.rglob(pattern) if path.is_file())


def succeeds(process):
    output, errors = process.communicate(timeout=120)
    assert (process.returncode, errors) == (0, ""), output + errors
    return output


def refuses(process, pattern):
    output, errors = process.communicate(timeout=120)
    assert (process.returncode, output, errors.count("\n")) == (3, "", 1), errors
    assert re.search(pattern, errors), errors


def compile_library(source, path):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True)


def edit_header(bundle, old, new):
    with bundle.open("r+b") as file:
        header = file.read(256)
        file.seek(0)
        file.write(re.sub(old, new, header))


def make_newer_build(bundle, path):
    shutil.copy(bundle, path)
    edit_header(path, rb"# \w{16} ", b"# 0123456789abcdef ")
    with ZipFile(path, "a") as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of two members with one name, the later counts
        archive.writestr("site-packages/t4tool/version.py", f"__version__ = {NEWER_VERSION!r}")
    return path
