"""What the server holds, judged without t4tool's code. `files` maps a dataset's paths to their contents."""

import tempfile
from functools import lru_cache
from pathlib import Path, PurePosixPath

from tests.channels import frames_in, index_of

FOLDER = "data/LIDAR"
PACK, DENSE_PACK = f"{FOLDER}.pack", f"{FOLDER}.dpack"


class Failure(Exception):
    """Its text starts with LOST, MISREAD, UNREADABLE, FALSE ALARM or UNFINISHED."""


def require(condition, otherwise):
    if not condition:
        raise Failure(otherwise)


@lru_cache(256)
def _decoded(content):
    """The index and the frames of a pack, which are empty if this is not a sound one."""
    with tempfile.NamedTemporaryFile(suffix=".dpack" if content.startswith(b"T4DENS") else ".pack") as file:
        Path(file.name).write_bytes(content)
        try:
            return index_of(Path(file.name)), frames_in(Path(file.name))
        except Exception:
            return {}, {}


def packs(files):
    return [path for path in (PACK, DENSE_PACK) if path in files]


def loose(files):
    return {Path(path).name: content for path, content in files.items() if path.startswith(f"{FOLDER}/")}


def with_a_flipped_bit(pack):
    """Damage the first frame, as little as parity is sure to mend."""
    entry, damaged = _decoded(pack)[0]["frames"][0], bytearray(pack)
    damaged[entry["offset"] + entry["size"] - 1] ^= 1
    return bytes(damaged)


def require_kept(files, frames):
    """Each frame has a right copy, if only in the lock, and the copy that a reader finds first is right."""
    copies = set()
    for path, content in files.items():
        name = PurePosixPath(path).name
        # Temporaries are swept up, and `.nfs*` and `.fuse_hidden*` go with their last reader.
        if content is not None and not name.startswith(".") and not name.endswith(".tmp"):
            copies |= {(name, content), *_decoded(content)[1].items()}
    lost = [name for name, content in frames.items() if (name, content) not in copies]
    require(not lost, f"LOST: {', '.join(lost)}")
    for pack in packs(files) or [None]:
        found = {**(_decoded(files[pack])[1] if pack else {}), **loose(files)}
        wrong = [name for name, content in frames.items() if found.get(name, content) != content]
        require(not wrong, f"MISREAD: {', '.join(wrong)} in the server's view")


def what_is_left(files, frames, pack, stay_loose, encoding=None):
    """Say what keeps the channel from being one pack of all the frames, if anything does."""
    if packs(files) != [pack]:
        return f"the packs are {packs(files)}"
    index, packed = _decoded(files[pack])
    if packed != frames:
        return f"the pack holds {sorted(packed)}, of which not all may be current"
    if encoding not in (None, index.get("encoding")):
        return f"the encoding is {index.get('encoding')}"
    if loose(files) != (frames if stay_loose else {}):
        return f"the loose files are {sorted(loose(files))}"
    litter = [path for path in files if path not in ("", "data", FOLDER, pack) and f"{FOLDER}/" not in path]
    return f"{litter} was left" if litter else None
