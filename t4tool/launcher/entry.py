# The `__main__.py` of t4tool.pyz. Any Python can parse it, so that an unsupported one gets a clear message.
import os
import sys

archive = os.open(os.path.dirname(__file__), os.O_RDONLY)  # held, since a newer build may replace the file
header = os.read(archive, 256).split(b"\n")[1].decode().split()
build, cpu, versions = header[1], header[2], header[3:]
version = ".".join(map(str, sys.version_info[:2]))

if version in versions:
    from importlib.machinery import EXTENSION_SUFFIXES

    # The suffix also tells apart PyPy, musl and a free-threaded or 32-bit CPython.
    if ".cpython-" + version.replace(".", "") + "-" + cpu + "-linux-gnu.so" in EXTENSION_SUFFIXES:
        from launcher import run  # type: ignore[import-not-found]

        sys.exit(run(archive, build))

import platform  # noqa: E402

needed = ["CPython", versions[0], "to", versions[-1], "on", cpu, "Linux with glibc"]
found = [platform.python_implementation(), version, "on", platform.machine(), platform.system()]
advice = "run it as `python" + versions[-1] + " " + sys.argv[0] + "`"
if version in versions:
    advice = "use a standard build of Python, or run `make` in t4tool's source on this kind of machine"
sys.stderr.write("t4tool needs " + " ".join(needed) + ", not " + " ".join(found) + "; " + advice + "\n")
sys.exit(3)
