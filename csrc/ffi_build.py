"""The recipe for `t4tool._core`, one abi3 module for every Python version. Run it to build in place."""

import shutil
import tempfile
from pathlib import Path

from cffi import FFI

SOURCES = Path(__file__).resolve().parent
# The dense format depends on each rounding. These come after CFLAGS, and so overrule them.
_PLAIN_ARITHMETIC = ["-fno-fast-math", "-ffp-contract=off", "-fno-math-errno"]


def _declarations() -> str:
    """The public header itself, less the preprocessor lines that cffi cannot parse."""
    lines = (SOURCES / "t4core.h").read_text().splitlines()
    return "\n".join(line for line in lines if not line.startswith("#") or line.startswith("#define T4_"))


def _files(pattern: str) -> list[str]:
    """Paths from the project's root, since setuptools refuses absolute ones."""
    return sorted(str(path.relative_to(SOURCES.parent)) for path in SOURCES.rglob(pattern))


ffibuilder = FFI()
ffibuilder.cdef(_declarations())
ffibuilder.set_source(
    "t4tool._core",
    '#include "t4core.h"',
    sources=_files("*.c"),
    depends=_files("*.h"),
    include_dirs=[str(SOURCES)],
    define_macros=[("Py_LIMITED_API", "0x030A0000")],
    py_limited_api=True,
    extra_compile_args=["-std=c99", "-O3", "-g0", "-fvisibility=hidden", "-fno-wrapv", *_PLAIN_ARITHMETIC],
    libraries=["m"],
)


def build(package: Path) -> Path:
    """Compile the module into the folder `package`, without disturbing a process that has it loaded."""
    with tempfile.TemporaryDirectory(dir=package, prefix=".build-") as folder:
        shutil.copytree(SOURCES, Path(folder, SOURCES.name))
        built = ffibuilder.compile(tmpdir=folder)
        return Path(built).replace(package / "_core.abi3.so")


if __name__ == "__main__":
    build(SOURCES.parent / "t4tool")
