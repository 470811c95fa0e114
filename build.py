"""Build t4tool.pyz: the package, its C core and its libraries for every supported Python, in one file."""

import argparse
import hashlib
import json
import os
import platform
import py_compile
import re
import shutil
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path
from py_compile import PycInvalidationMode
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from packaging.requirements import Requirement
from packaging.version import Version

from csrc import ffi_build

ROOT = Path(__file__).resolve().parent
REQUIREMENTS = ROOT / "requirements/bundle.txt"
# Each supported Python, with the oldest glibc that NumPy has wheels for.
GLIBC_FLOORS = {
    "3.10": "2.17",
    "3.11": "2.17",
    "3.12": "2.17",
    "3.13": "2.17",
    "3.14": "2.27",
    "3.15": "2.27",
}
PYTHON_VERSIONS = tuple(GLIBC_FLOORS)
OLDEST_GLIBC = GLIBC_FLOORS[PYTHON_VERSIONS[0]]
CPUS = "x86_64", "aarch64"
MAX_BYTES = 55_000_000
# The launcher's files: their names in the archive, and their sources.
LAUNCHER = {
    "__main__.py": ROOT / "t4tool/launcher/entry.py",
    "launcher/__init__.py": ROOT / "t4tool/launcher/__init__.py",
    "launcher/cache.py": ROOT / "t4tool/launcher/cache.py",
}

# Every start reads the archive's directory, so a file that never runs costs time as well as room.
UNUSED = [
    *("*/tests/*", "*.pyi", "*.pxd", "*.pyx", "*.typed"),
    *("*.dist-info/RECORD", "*.dist-info/WHEEL", "*.dist-info/*_*.txt"),
    *("cffi/*", "_yaml/*"),  # a compiled module needs only _cffi_backend
    *("zstandard/__init__.py", "zstandard/backend_*"),  # t4tool uses only its cffi module
    *("numpy/distutils/*", "numpy/f2py/*", "numpy/testing/*", "numpy/_pyinstaller/*", "numpy/doc/*"),
    *("numpy/conftest.py", "numpy/compat/*", "numpy/core/*", "numpy/_core/include/*", "numpy/_core/lib/*"),
    *("numpy/_core/_simd.*", "numpy/_core/_[!m]*_tests.*", "numpy/random/*", "numpy/fft/*"),
    *("tqdm/contrib/*", "tqdm/*.1", "tqdm/*.sh"),
]
LICENCE = re.compile(r"(?i)/(licen[cs]e|copying|notice)")

# The launcher reads the second line. -S skips the start-up hooks of whatever is installed, which can take
# longer than a command; it takes a shell to pass it, since the `env` of older systems cannot.
HEADER = """\
#!/bin/sh
# {build} {cpu} {floors}
command -v python3 >/dev/null && exec python3 -S -- "$0" "$@"
echo "t4tool needs CPython (one of {versions}), and found no python3 on PATH" >&2
exit 3
"""


def run(*command: str | Path) -> str:
    environment = {**os.environ, "LC_ALL": "C"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(f"{done.stderr}build: failed: {' '.join(map(str, command))}")
    return done.stdout


def pins_for(version: str) -> list[str]:
    """The requirements of one Python version. pip would apply their markers to the Python that runs it."""
    lines = REQUIREMENTS.read_text().splitlines()
    return [
        f"{pin.name}{pin.specifier}"
        for pin in (Requirement(line) for line in lines if not line.startswith("#"))
        if not pin.marker or pin.marker.evaluate({"python_version": version})
    ]


def download_wheels(cpu: str, version: str) -> list[Path]:
    """The pinned wheels for one Python version. They are kept, so that later builds need no network."""
    floor = GLIBC_FLOORS[version].replace(".", "_")
    platforms = f"--platform=manylinux2014_{cpu}", f"--platform=manylinux_{floor}_{cpu}"  # the first is 2.17
    wanted = *platforms, f"--python-version={version}", "--implementation=cp", *pins_for(version)
    folder = (
        ROOT / "build/wheels" / f"{cpu}-{version}-{hashlib.sha256(repr(wanted).encode()).hexdigest()[:12]}"
    )
    complete = folder / "complete"
    if not complete.exists():
        run(
            sys.executable,
            "-m",
            "pip",
            "download",
            "--no-deps",
            "--only-binary=:all:",
            *wanted,
            "--dest",
            folder,
        )
        complete.touch()
    return sorted(folder.glob("*.whl"))


def is_needed(name: str) -> bool:
    return bool(LICENCE.search(name)) or not any(fnmatch(name, pattern) for pattern in UNUSED)


def add_libraries(tree: Path, cpu: str) -> None:
    """Merge the wheels. One tree serves every version, since an extension's name carries its ABI.

    NumPy is the exception. Each glibc floor has another release of it, in a folder that the launcher lays
    over the rest.
    """
    for version, floor in GLIBC_FLOORS.items():
        for wheel in download_wheels(cpu, version):
            folder = tree / f"glibc-{floor}" if wheel.name.startswith("numpy-") else tree
            with ZipFile(wheel) as archive:
                needed = filter(is_needed, archive.namelist())
                archive.extractall(folder, [name for name in needed if not (folder / name).exists()])
    (tree / "zstandard/__init__.py").touch()
    shutil.copytree(ROOT / "requirements/licenses", tree / "licenses")  # those that the wheels leave out
    # NumPy's files have been through patchelf, after which strip can corrupt them.
    extensions = [path for path in tree.rglob("*.so") if not str(path.relative_to(tree)).startswith("glibc-")]
    run("strip", "--strip-debug", *extensions)


def add_package(tree: Path) -> None:
    package = tree / "t4tool"
    left_out = shutil.ignore_patterns("__pycache__", "*.so", "*.pyi", ".*", "launcher")
    shutil.copytree(ROOT / "t4tool", package, ignore=left_out)
    # Python's own link command may name its folder as a place to look for libraries.
    os.environ["LDSHARED"] = f"{os.environ.get('CC', 'cc')} -shared -Wl,--build-id=none"
    core = ffi_build.build(package)
    run("strip", core)
    check_glibc_floor(core, OLDEST_GLIBC)


def check_glibc_floor(library: Path, floor: str) -> None:
    listing = run("readelf", "--wide", "--dyn-syms", "--version-info", library)
    too_new = {
        symbol
        for symbol, version in re.findall(r"((?:\w+@)?GLIBC_([\w.]+))", listing)
        if not version[0].isdigit() or Version(version) > Version(floor)
    }
    if too_new:
        sys.exit(f"build: {library.name} must run on glibc {floor}, but needs {', '.join(sorted(too_new))}")


def bundle(tree: Path, target: Path) -> None:
    options = "--reproducible", "--uncompressed", "--entry-point=t4tool.cli.main:main"
    run(sys.executable, "-m", "shiv", *options, "--site-packages", tree, "--output-file", target)


def add_member(archive: ZipFile, name: str, content: bytes, compression: int) -> None:
    member = ZipInfo(name)  # with a fixed date
    member.external_attr = 0o100644 << 16
    archive.writestr(member, content, compression)


def bytecode_of(name: str) -> bytes:
    with tempfile.NamedTemporaryFile() as compiled:
        source, unchecked = str(LAUNCHER[name]), PycInvalidationMode.UNCHECKED_HASH
        py_compile.compile(source, compiled.name, name, doraise=True, optimize=0, invalidation_mode=unchecked)
        return Path(compiled.name).read_bytes()


def fit_launcher(bundled: Path, target: Path, cpu: str) -> None:
    """Compress shiv's archive, with our launcher in place of its own, which is not safe on shared storage."""
    launcher = {name: path.read_bytes() for name, path in LAUNCHER.items()}
    with ZipFile(bundled) as source, target.open("wb") as file:
        contents_hash = json.loads(source.read("environment.json"))["build_id"]
        build = hashlib.sha256(b"".join([contents_hash.encode(), *launcher.values()])).hexdigest()[:16]
        floors = " ".join(f"{version}:{floor}" for version, floor in GLIBC_FLOORS.items())
        file.write(
            HEADER.format(build=build, cpu=cpu, floors=floors, versions=" ".join(GLIBC_FLOORS)).encode()
        )
        with ZipFile(file, "w") as archive:
            # Python opens the file anew for each of these. Coming first, they lie at the same offsets in
            # the next build, which may have replaced the file in between.
            for name, content in launcher.items():
                add_member(archive, name, content, ZIP_STORED)
            # Other versions of Python ignore this bytecode, and compile the sources above at every start.
            for name in LAUNCHER:
                add_member(archive, f"{name}c", bytecode_of(name), ZIP_STORED)
            for name in source.namelist():
                if name.startswith("site-packages/"):
                    add_member(archive, name, source.read(name), ZIP_DEFLATED)
    target.chmod(0o755)


def build(target: Path) -> None:
    cpu = platform.machine()
    if sys.platform != "linux" or cpu not in CPUS:
        sys.exit(f"build: the file is for Linux on x86_64 or aarch64, not {sys.platform} on {cpu}")
    with tempfile.TemporaryDirectory(prefix=".build-", dir=target.parent) as folder:
        tree, bundled, finished = (Path(folder, name) for name in ("tree", "shiv.pyz", target.name))
        add_package(tree)
        add_libraries(tree, cpu)
        bundle(tree, bundled)
        fit_launcher(bundled, finished, cpu)
        n_bytes = finished.stat().st_size
        if n_bytes >= MAX_BYTES:
            sys.exit(f"build: the file has grown to {n_bytes:,} bytes; the limit is {MAX_BYTES:,}")
        finished.replace(target)
    print(f"Built {target.name}: {n_bytes / 1e6:.1f} MB, for {cpu}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", type=Path, default=ROOT / "t4tool.pyz")
    build(parser.parse_args().target.resolve())
