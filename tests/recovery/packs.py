"""Packs to damage, and the ways to damage them."""

import errno
import json
import os
import random
import shutil
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zstandard

from tests import reference_v1
from tests.channels import (
    assert_succeeds,
    frame,
    frames_in,
    index_of,
    make_channel,
    name_of,
    write_metainfo,
    write_table,
)
from tests.faults import Injected, run_here, undisturbed

REPAIR = "repair", "--wait", 0
SECTOR = 4096


class Packed(NamedTuple):
    """A channel whose loose frames are gone."""

    root: Path
    folder: Path
    pack: Path
    frames: dict[str, bytes]
    original: bytes
    entries: dict[str, dict]

    def repair(self, content=None, *options, **more):
        """Put `content` in the place of the pack, and repair it."""
        if content is not None:
            for kept in self.kept():
                kept.unlink()
            self.pack.write_bytes(content)
        return run_here(self.root, *REPAIR, *options, **more)

    def kept(self):
        return sorted(self.pack.parent.glob("*.damaged*"))

    def assert_restores(self, content, *options, **more):
        assert_succeeds(self.repair(content, *options, **more), "REPAIRED", "original")
        assert self.pack.read_bytes() == self.original and not self.kept()

    def assert_holds(self, names):
        assert frames_in(self.pack) == {name: self.frames[name] for name in names}

    def span(self, number):
        entry = self.entries[name_of(number)]
        return entry["offset"], entry["size"]

    @property
    def blobs_end(self):
        return max(entry["offset"] + entry["size"] for entry in self.entries.values())

    @property
    def index_offset(self):
        return struct.unpack("<Q", self.original[-24:-16])[0]

    def with_table(self, *, metainfo=False, width=5):
        describe(self.folder, self.frames, metainfo=metainfo, width=width)
        return self

    def reread(self, frames=None):
        return packed_in(self.root, self.folder, frames or self.frames)


def some_frames(count, points, columns=5):
    return {name_of(i): frame(i, points + i, columns) for i in range(count)}


def describe(folder, frames, *, metainfo=False, width=5):
    write_table(folder, frames)
    for name, content in frames.items() if metainfo else ():
        sources = [{"idx_begin": 0, "length": len(content) // (4 * width)}]
        write_metainfo(folder, name, num_pts_feats=width, sources=sources)


def packed_in(root, folder, frames):
    (pack,) = folder.parent.glob("LIDAR.*pack")
    shutil.rmtree(folder, ignore_errors=True)
    entries = {entry["name"]: entry for entry in index_of(pack)["frames"]}
    return Packed(root, folder, pack, frames, pack.read_bytes(), entries)


def packed(root, frames, *options):
    folder = make_channel(root, frames)
    assert_succeeds(run_here(root, "pack", *options))
    return packed_in(root, folder, frames)


def packed_upstream(root, frames, columns=5):
    folder = make_channel(root, frames)
    assert not reference_v1.pack_channel(folder, columns)
    return packed_in(root, folder, frames)


def appended_like_0_1(content, frames):
    """Return a v1 pack with more frames, as t4tool 0.1 appends them: with checksums, and without records.

    It keeps the file up to the last blob that it does not supersede, and only the keys that it knows.
    """
    content, entries = content or reference_v1.MAGIC, {}
    if len(content) > 8:
        offset, size = struct.unpack("<QQ", content[-24:-8])
        listed = json.loads(zstandard.decompress(content[offset : offset + size]))["frames"]
        entries = {entry["name"]: entry for entry in listed if entry["name"] not in frames}
        content = content[: max(entry["offset"] + entry["size"] for entry in entries.values())]
    compress, layout = zstandard.ZstdCompressor(write_checksum=True).compress, reference_v1.LAYOUTS[5]
    for name, rows in frames.items():
        points, dtypes = np.frombuffer(rows, "<f4").reshape(-1, 5), list(layout.values())
        blob = compress(reference_v1.to_planes(points, dtypes))
        place = {"offset": len(content), "size": len(blob)}
        entries[name] = {"name": name, **place, "n_points": len(points), "dtypes": dtypes}
        content += blob
    index = {"format": "t4pack", "version": 1, "n_frames": len(entries), "fields": list(layout)}
    index |= {"frames": [entries[name] for name in sorted(entries)], "generator": "t4tool 0.1.1"}
    stored = compress(json.dumps(index, separators=(",", ":")).encode())
    return content + stored + struct.pack("<QQ", len(content), len(stored)) + reference_v1.MAGIC


def packed_like_0_1(root, *batches):
    folder, content = make_channel(root, {}), b""
    for frames in batches:
        content = appended_like_0_1(content, frames)
    folder.with_name("LIDAR.pack").write_bytes(content)
    return packed_in(root, folder, {name: rows for frames in batches for name, rows in frames.items()})


def flipped(content, offset, bit=0):
    changed = bytearray(content)
    changed[offset] ^= 1 << bit
    return bytes(changed)


def overwritten(content, *spans, zeros=False):
    changed = bytearray(content)
    for offset, size in spans:
        size = len(changed[offset : offset + size])
        changed[offset : offset + size] = bytes(size) if zeros else random.Random(offset).randbytes(size)
    return bytes(changed)


def bad_sectors(status, *offsets, otherwise=undisturbed):
    """Return a hook under which every read that touches these sectors of the file with `status` gives EIO."""
    fstat = os.fstat

    def hook(step, proceed):
        if step.call == "preadv" and os.path.samestat(fstat(proceed.args[0]), status):
            _, (buffer,), start = proceed.args
            if any(
                start < offset - offset % SECTOR + SECTOR and offset - offset % SECTOR < start + len(buffer)
                for offset in offsets
            ):
                raise Injected(errno.EIO)
        return otherwise(step, proceed)

    return hook
