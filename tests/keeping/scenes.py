"""Scenes in the states that the tests of this folder start from, and what must hold of them afterwards."""

import json
import os
import struct
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import zstandard

from t4tool import read_points
from tests.channels import MAGIC, NOW, frame, loose, make_channel, name_of, write_metainfo
from tests.conftest import ENVIRONMENT
from tests.faults import run, run_here

NIGHTLY = ("pack", "--delete-loose", "--wait", "0")
PACK_AND_DELETE = ("pack", "--delete-loose", *NOW)
DELETE = ("delete", *NOW)
BUSY = 75
HOUR, DAY = 3600, 86400

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def frames_numbered(*numbers, columns=5):
    """Frames that differ in their content and in their number of points."""
    return {name_of(number): frame(number, 31 + number, columns) for number in numbers}


def succeed(root, *args, **options):
    done = (run if "later" in options else run_here)(root, *args, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def only_packed(root, frames, *options):
    """Make a channel whose pack is the only copy of `frames`, and return its folder."""
    folder = make_channel(root, frames)
    succeed(root, *PACK_AND_DELETE, *options)
    return folder


def describe(folder, frames, columns=5):
    """Write the metainfo of each of `frames`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    for name, content in frames.items():
        source = {"sensor_token": "top", "idx_begin": 0, "length": len(content) // (4 * columns)}
        write_metainfo(folder, name, num_pts_feats=columns, sources=[source])


def write_old_pack(path, contents):
    """Write what the script before t4-devkit wrote: no checksums, and names that count from 00000."""
    body, entries = MAGIC, []
    for number, content in enumerate(contents):
        planes = np.frombuffer(content, "u1").reshape(-1, 20).T
        blob = zstandard.compress(planes.tobytes())
        entry = {"name": name_of(number), "offset": len(body), "size": len(blob)}
        entries.append({**entry, "n_points": planes.shape[1], "dtypes": ["f4s"] * 5})
        body += blob
    fields = ["x", "y", "z", "intensity", "ring"]
    index = {"format": "t4pack", "version": 1, "n_frames": len(entries), "fields": fields, "frames": entries}
    stored = zstandard.compress(json.dumps(index).encode())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(body + stored + struct.pack("<QQ", len(body), len(stored)) + MAGIC)


def read_back(folder, names):
    return {name: read_points(folder / name).tobytes() for name in names}


def assert_finished(folder, frames):
    """Assert that one pack holds all of `frames`, and that nothing else is left of the channel."""
    left = [path.name for path in folder.parent.iterdir() if path.name != f"{folder.name}_INFO"]
    assert left in ([f"{folder.name}.pack"], [f"{folder.name}.dpack"])
    assert not loose(folder) and read_back(folder, frames) == frames


def assert_rerun_finishes(root, frames, **options):
    succeed(root, *PACK_AND_DELETE, **options)
    assert_finished(root / "data/LIDAR", frames)


@contextmanager
def writer_of(path):
    """Have another process hold `path` open for writing. What is given to the result gets appended."""
    with open(path, "ab") as file:
        writer = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file)
    with writer:
        yield writer.stdin.write


def run_python(code, *args, **variables):
    """Run `code` in a new interpreter, which knows nothing that this one has found out."""
    command = [sys.executable, "-c", code, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT | variables, timeout=120)
