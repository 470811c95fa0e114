"""Fill or mend the cache.

There is no lock, since `flock` cannot be trusted on shared storage. Each file appears whole under its
name, and is the same whoever wrote it. So any number of processes may unpack at once and share the work,
and one that is killed leaves the rest to the next.
"""

import marshal
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.machinery import EXTENSION_SUFFIXES
from io import BytesIO
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo
from zlib import error as InflateError

from . import INDEX_NAME, ROOTS, Index, enter, is_intact

_PREFIX = "site-packages/"
_BUILDS_KEPT = 3
_SECONDS_KEPT = 30 * 24 * 3600


def unpack(archive_path: str, build: str, glibc: str) -> tuple[str, Index]:
    """Return a whole copy of the build, in the first place that can hold one, and its index."""
    failures = []
    with ZipFile(archive_path) as archive:
        members = _members(archive, glibc)
        index = _index(members)
        for root in dict.fromkeys(ROOTS):
            try:
                folder = Path(_make_root(Path(root)), f"{build}-{glibc}")
                _prune(folder)
                _fill(folder, archive, members, index)
                return str(folder), index
            except OSError as error:
                failures.append(f"{root}: {error.strerror or error}")
            except (BadZipFile, InflateError):
                raise OSError("the t4tool file is damaged; copy it again") from None
    raise OSError(f"nowhere to unpack ({'; '.join(failures)}); set TMPDIR to a folder with 100 MB free")


def _members(archive: ZipFile, glibc: str) -> dict[str, ZipInfo]:
    """The files that all Pythons share and those for one glibc floor, by their paths in the cache."""
    members = {
        member.filename.removeprefix(_PREFIX).removeprefix(f"glibc-{glibc}/"): member
        for member in archive.infolist()
        if member.filename.startswith(_PREFIX)
    }
    return {file: member for file, member in members.items() if not file.startswith("glibc-")}


def _index(members: dict[str, ZipInfo]) -> Index:
    """The modules that this interpreter can load. Data files and shared libraries go with their package."""
    sizes = {file: member.file_size for file, member in members.items()}
    index: Index = {}
    for suffix in ".py", *reversed(EXTENSION_SUFFIXES):  # the most specific comes last and wins
        for file, size in sizes.items():
            stem = file.removesuffix(suffix)
            if "." not in stem and stem != file:
                index[stem.removesuffix("/__init__").replace("/", ".")] = [(file, size)]
    for file, size in sizes.items():
        folder = file.rpartition("/")[0]
        if folder.endswith(".libs") or not file.endswith((".py", ".so")):
            package = folder.removesuffix(".libs").replace("/", ".")
            while package and package not in index:
                package = package.rpartition(".")[0]
            if package and ".dist-info" not in folder:
                index[package].append((file, size))
    return index


def _make_root(root: Path) -> str:
    for folder in root.parent, root:  # but no further up: a missing home stays missing
        folder.mkdir(0o700, exist_ok=True)
    entered = enter(str(root))
    if os.statvfs(entered).f_flag & os.ST_NOEXEC:
        raise PermissionError("Mounted noexec")
    return entered


def _fill(folder: Path, archive: ZipFile, members: dict[str, ZipInfo], index: Index) -> None:
    incoming = folder / f"incoming.{INDEX_NAME}"
    index_bytes = marshal.dumps(index)
    try:
        for files in index.values():
            for file, size in files:
                _place(folder / file, size, partial(archive.open, members[file]), incoming)
        _place(folder / INDEX_NAME, len(index_bytes), partial(BytesIO, index_bytes), incoming)
    except OSError:
        if not any(folder.glob("modules.*")):  # nobody runs from here, so give a full quota its room back
            shutil.rmtree(folder, ignore_errors=True)
        raise
    finally:
        if (folder / INDEX_NAME).exists():  # what is left is from killed processes, or is needed no more
            shutil.rmtree(incoming, ignore_errors=True)


def _place(path: Path, size: int, open_content: Callable[[], IO[bytes]], incoming: Path) -> None:
    if is_intact(str(path), size):
        return
    temporary = incoming / os.urandom(8).hex()
    try:
        incoming.mkdir(parents=True, exist_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_content() as content, temporary.open("xb") as file:
            shutil.copyfileobj(content, file)
        with suppress(OSError):
            os.link(temporary, path)  # unlike a rename, spares a copy that another NFS client has loaded
        if not is_intact(str(path), size):
            temporary.replace(path)
    except OSError:
        if not is_intact(str(path), size):  # else another process has finished and cleared up
            raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def _prune(current: Path) -> None:
    """Remove builds that are old and long superseded. One that is still in use unpacks itself again."""
    with suppress(OSError):
        others = [(build.stat().st_mtime, build) for build in current.parent.iterdir() if build != current]
        for unpacked_at, build in sorted(others, reverse=True)[_BUILDS_KEPT - 1 :]:
            if time.time() - unpacked_at > _SECONDS_KEPT:
                shutil.rmtree(build, ignore_errors=True)
