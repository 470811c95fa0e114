"""Asks Python's file functions about everything in the working directory, and prints the answers.

A packed tree under the hook has to print what its loose original prints without. It runs on Python 3.7.
"""

import errno
import filecmp
import glob
import io
import mmap
import os
import pathlib
import pickle
import shutil
import stat
import sys
import tarfile
import tempfile
import zlib
from os import listdir

ROOT = os.getcwd()


def show(label, function, *arguments, **options):
    try:
        result = function(*arguments, **options)
    except OSError as error:
        result = errno.errorcode.get(error.errno), error.filename
    if isinstance(result, bytes) and len(result) > 200:
        result = len(result), zlib.crc32(result)
    print(label, f"{arguments[:1]} {result!r}".replace(ROOT, "ROOT"))


def without_packs(names):
    return sorted(name for name in names if not os.fsdecode(name).endswith("pack"))


def kind(status):
    return stat.filemode(status.st_mode), status.st_size if stat.S_ISREG(status.st_mode) else None


def read(path, *arguments, **options):
    with open(path, *arguments, **options) as file:
        content = file.read()
        return file.name, file.mode, isinstance(file, io.BufferedReader), len(content), hash_of(content)


def hash_of(content):
    return zlib.crc32(content.encode() if isinstance(content, str) else content)


def in_pieces(path):
    with open(path, "rb") as file:
        whole = file.read(), file.tell(), file.read(), file.seek(0), file.read(5), file.peek()[:3]
        buffer = bytearray(7)
        return hash_of(whole[0]), whole[1:], file.readinto(buffer), buffer, file.seek(0, 2), file.writable()


def by_descriptor(path, **options):
    descriptor = os.open(path, os.O_RDONLY, **options)
    try:
        status = os.fstat(descriptor)
        is_same = os.path.samestat(status, os.stat(path, **options)) and status == os.stat(descriptor)
        if stat.S_ISDIR(status.st_mode):
            return kind(status), is_same, without_packs(os.listdir(descriptor))
        mapped = status.st_size and hash_of(mmap.mmap(descriptor, 0, prot=mmap.PROT_READ)[:])
        return kind(status), is_same, mapped, hash_of(os.read(descriptor, 1 << 20))
    finally:
        os.close(descriptor)


def entries(path):
    with os.scandir(path) as scan:
        return sorted(
            (
                entry.name,
                entry.path,
                isinstance(entry, os.DirEntry),
                entry.is_symlink(),
                entry.is_dir(),
                entry.is_file(),
                entry.is_dir(follow_symlinks=False),
                kind(entry.stat()),
            )
            for entry in scan
            if without_packs([entry.name])
        )


def copied(path):
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy2(path, folder)
        shutil.copy(path, folder)
        return kind(os.stat(copy)), filecmp.cmp(path, copy, shallow=False), read(copy, "rb")[3:]


def archived(path):
    with tarfile.open(fileobj=io.BytesIO(), mode="w", dereference=True) as archive:
        archive.add(path)
        return sorted(
            (member.name, member.size) for member in archive.members if without_packs([member.name])
        )


class Loader:
    status = os.stat  # a built-in function gets no `self`


def ask_about(path):
    for given in path, os.fsencode(path), pathlib.Path(path), os.path.join(ROOT, path):
        show("open", read, given, "rb")
        show("stat", lambda p: kind(os.stat(p)), given)
        show("listdir", lambda p: without_packs(listdir(p)), given)
        show("scandir", entries, given)
    show("text", read, path, encoding="latin-1")
    show("unbuffered", read, path, "rb", 0)
    show("pieces", in_pieces, path)
    show("descriptor", by_descriptor, path)
    show("lstat", lambda p: kind(os.lstat(p)), path)
    show("as attribute", lambda p: kind(pickle.loads(pickle.dumps(Loader().status))(p)), path)
    show("access", lambda p: [os.access(p, mode) for mode in (os.F_OK, os.R_OK, os.X_OK)], path)
    for test in os.path.exists, os.path.lexists, os.path.isfile, os.path.isdir, os.path.islink, os.readlink:
        show(test.__name__, test, path)
    for method in "exists", "is_file", "is_dir", "is_dir" if os.path.isdir(path) else "read_bytes":
        show(method, lambda p, name=method: getattr(pathlib.Path(p), name)(), path)
    show("resolve", lambda p: pathlib.Path(p).resolve(strict=os.path.exists(p)), path)
    if os.path.isfile(path):
        show("copy", copied, path)


def ask_numpy(path):
    import numpy as np

    def described(array):
        return array.dtype.str, array.shape, array.flags.writeable, hash_of(array.tobytes())

    def from_open_file(path, skipped):
        with open(path, "rb") as file:
            file.read(skipped)
            return described(np.fromfile(file, np.float32)), file.tell()

    for options in {"dtype": np.float32}, {}, {"dtype": ">i2"}, {"dtype": "f4", "count": 3}, {"dtype": "5f4"}:
        for given in path, pathlib.Path(path):
            show(f"fromfile {options}", lambda p, o=options: described(np.fromfile(p, **o)), given)
    show("from open file", from_open_file, path, 0)
    if os.path.exists(path) and os.path.getsize(path):
        show("from its middle", from_open_file, path, 20)
        show("offset", lambda p: described(np.fromfile(p, "f4", offset=8)), path)
        for mode in "rc":
            show("memmap", lambda p, m=mode: described(np.memmap(p, np.float32, m)), path)


def main():
    channel = "scene/data/LIDAR"
    paths = [
        f"{channel}/",
        f"{channel}/.",
        f"{channel}/..",
        f"{channel}/../CAM/00000.jpg",
        f"./{channel}//00002.pcd.bin",
    ]
    paths += [f"{channel}/../DENSE/00001.pcd.bin", "linked/data/CHAIN/../CAM", "scene/data/NONE/../LIDAR"]
    paths += [
        f"{channel}/00009.pcd.bin",
        f"{channel}/other",
        "scene/data/NONE",
        "scene/data/NONE/00000.pcd.bin",
    ]
    paths += ["scene/data/CAM/00000.jpg/", "scene/data/CAM/00000.jpg/../00000.jpg"]
    for folder, folders, files in sorted(os.walk(".", followlinks=True)):
        print(folder, sorted(folders), without_packs(files))
        paths += [os.path.join(folder[2:], name) for name in without_packs(folders + files)]
    for path in paths:
        ask_about(path)
        if "numpy" in sys.argv and path.endswith(".bin"):
            ask_numpy(path)
    found = []
    for folder, folders, files, descriptor in os.fwalk("scene"):
        for name in without_packs(folders + files):
            found.append((folder, name, by_descriptor(name, dir_fd=descriptor)))
    print(*sorted(found), sep="\n")
    for pattern in "**/*.pcd.bin", "*/data/*/0000[12].*", f"{channel}/00000.pcd.bin", "scene/data/*/":
        show("glob", lambda p: without_packs(glob.glob(p, recursive=True)), pattern)
        show("Path.glob", lambda p: without_packs(map(str, pathlib.Path().glob(p))), pattern)
    show("tar", archived, "scene")
    show("samefile", os.path.samefile, "linked/data/SOME/first.pcd.bin", f"{channel}/00000.pcd.bin")
    show("samefile", os.path.samefile, "scene/data/DENSE/00000.pcd.bin", f"{channel}/00000.pcd.bin")


if __name__ == "__main__":
    main()
