# The `__main__.py` of t4tool.pyz. Any Python can parse it, so that an unsupported one gets a clear message.
import os
import sys

archive = os.open(os.path.dirname(__file__), os.O_RDONLY)  # held, since a newer build may replace the file
header = os.read(archive, 256).split(b"\n")[1].decode().split()
build, cpu = header[1:3]
floors = [pair.split(":") for pair in header[3:]]  # each supported Python, with the glibc that it needs
versions = [pair[0] for pair in floors]
version = ".".join(map(str, sys.version_info[:2]))


def refuse(needed, found, advice):  # type: (str, str, str) -> None
    sys.stderr.write("t4tool needs " + needed + ", not " + found + "; " + advice + "\n")
    sys.exit(3)


def numbers(text):  # type: (str) -> list[int]
    return [int(number) for number in text.split(".")[:2]]


def advice_to_use(other_version):  # type: (str) -> str
    return "run it as `python" + other_version + " " + sys.argv[0] + "`"


if version in versions:
    from importlib.machinery import EXTENSION_SUFFIXES

    # The suffix also tells apart PyPy, musl and a free-threaded or 32-bit CPython.
    if ".cpython-" + version.replace(".", "") + "-" + cpu + "-linux-gnu.so" in EXTENSION_SUFFIXES:
        floor = floors[versions.index(version)][1]
        glibc = str(os.confstr("CS_GNU_LIBC_VERSION")).split()[1]
        usable = [pair[0] for pair in floors if numbers(pair[1]) <= numbers(glibc)]
        if version not in usable:
            advice = advice_to_use(usable[-1]) if usable else "use a newer Linux"
            refuse("glibc " + floor + " or later under CPython " + version, "glibc " + glibc, advice)

        from launcher import run  # type: ignore[import-not-found]

        sys.exit(run(archive, build, floor))

import platform  # noqa: E402

needed = ["CPython", versions[0], "to", versions[-1], "on", cpu, "Linux with glibc"]
found = [platform.python_implementation(), version, "on", platform.machine(), platform.system()]
advice = advice_to_use(versions[-1]) + ", or with another of those versions"
if "t" in getattr(sys, "abiflags", ""):
    found.insert(0, "free-threaded")
    advice = "use a standard build of Python"
elif version in versions:
    advice = "use a standard build of Python, or run `make` in t4tool's source on this kind of machine"
refuse(" ".join(needed), " ".join(found), advice)
