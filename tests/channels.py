"""Channels to test on, and a plain t4pack v1 reader and writer that share no code with the product."""

import json
import shutil
import struct
from pathlib import Path

import numpy as np
import zstandard

from tests import dense1_oracle, dense_oracle

DATA = Path(__file__).parent / "data"
DENSE = ("--codec", "dense")
MAGIC = b"T4PACK\x00\x01"
NOW = ("--min-age", "0", "--wait", "0")  # for commands that delete frames that a test has just written


def name_of(number):
    return f"{number:05d}.pcd.bin"


def frame(seed, points=30, columns=5):
    rng = np.random.default_rng(seed)
    rows = rng.normal(0, 20, (points, columns)).astype("<f4")
    rows[:, 3:6] = rng.integers(0, 100, rows[:, 3:6].shape)
    return rows.tobytes()


def smooth_frame(seed, points=100):
    """A frame that even at this size is smaller as a dense blob. Its values walk in small steps."""
    steps = np.random.default_rng(seed).integers(5, 8, (points, 5)) * [1, 1, 1, 1, 0]
    return (0x3F800000 + steps.cumsum(axis=0)).astype("<u4").tobytes()


def make_channel(root, frames=3, name="LIDAR"):
    """Write `frames`, a count or a dict of name to bytes, to root/data/<name>/ and return that folder."""
    if isinstance(frames, int):
        frames = {name_of(i): frame(i, 30 + i) for i in range(frames)}
    folder = root / "data" / name
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in frames.items():
        (folder / file).write_bytes(content)
    return folder


def upstream_channel(root, case):
    """Copy one of t4-devkit's packs and its loose frames to root/data/."""
    shutil.copytree(DATA / "packs" / case, root / "data")
    return root / "data/LIDAR_CONCAT"


def write_table(folder, names, **extra):
    """Write a sample_data.json that lists `names`, in order of time."""
    rows = [
        {"filename": f"data/{folder.name}/{name}", "timestamp": 1000 + i, **extra}
        for i, name in enumerate(names)
    ]
    annotation = folder.parents[1] / "annotation"
    annotation.mkdir(exist_ok=True)
    (annotation / "sample_data.json").write_text(json.dumps(rows))


def write_metainfo(folder, name, **content):
    info = folder.with_name(folder.name + "_INFO")
    info.mkdir(exist_ok=True)
    path = info / name.replace(".pcd.bin", ".json")
    path.write_text(json.dumps(content))
    return path


def pack_of(folder):
    return folder.with_name(folder.name + ".pack")


def dense_of(folder):
    return folder.with_name(folder.name + ".dpack")


def loose(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.glob("*.pcd.bin"))}


def snapshot(root):
    return {str(p.relative_to(root)): p.read_bytes() if p.is_file() else None for p in root.rglob("*")}


def index_of(pack):
    content = pack.read_bytes()
    offset, size, tail = struct.unpack("<QQ8s", content[-24:])
    assert content[:8] == tail == (b"T4DENS\x00\x01" if pack.suffix == ".dpack" else MAGIC)
    return json.loads(zstandard.decompress(content[offset : offset + size]))


def entries_of(pack):
    return {entry["name"]: entry for entry in index_of(pack)["frames"]}


def blobs_of(pack):
    content = pack.read_bytes()
    return {name: content[e["offset"] : e["offset"] + e["size"]] for name, e in entries_of(pack).items()}


def packed(folder):
    return frames_in(pack_of(folder))


def frames_in(pack):
    """Decode a pack of either kind to a dict of name to file content."""
    frames, blobs = {}, blobs_of(pack)
    for name, entry in entries_of(pack).items():
        if oracle := {"dense": dense1_oracle, "dense2": dense_oracle}.get(entry.get("codec")):
            frames[name], _ = oracle.decode(blobs[name])
            continue
        n, planes, columns = entry["n_points"], zstandard.decompress(blobs[name]), []
        for dtype in entry["dtypes"]:
            size = 4 * n if dtype == "f4s" else n
            column, planes = planes[:size], planes[size:]
            if dtype == "f4s":
                columns.append(np.frombuffer(column, "u1").reshape(4, n).T)
            else:
                columns.append(np.frombuffer(column, dtype).astype("<f4").view("u1").reshape(n, 4))
        assert not planes
        frames[name] = np.hstack(columns).tobytes()
    return frames


def replace_index(pack, index):
    """Give `pack` another index, a document or stored bytes, as t4-devkit would write it."""
    content = pack.read_bytes()
    (offset,) = struct.unpack("<Q", content[-24:-16])
    stored = index if isinstance(index, bytes) else zstandard.compress(json.dumps(index).encode())
    pack.write_bytes(content[:offset] + stored + struct.pack("<QQ", offset, len(stored)) + content[-8:])


def damage(pack, name):
    """Flip a bit in the last byte of a frame's blob, which t4tool's packs always notice."""
    entry, content = entries_of(pack)[name], bytearray(pack.read_bytes())
    content[entry["offset"] + entry["size"] - 1] ^= 1
    pack.write_bytes(content)


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def assert_fails(done, code, *words):
    """Assert the exit code and that stderr is one line holding all the `words`."""
    assert done.returncode == code, done.stdout + done.stderr
    (line,) = done.stderr.splitlines()
    assert line.startswith("BUSY " if code == 75 else "FAILED ")
    for word in words:
        assert str(word) in line


def assert_succeeds(done, *words):
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    for word in words:
        assert str(word) in done.stdout
