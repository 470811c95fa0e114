"""The pack commands as whole processes on the default scene, against the baseline and a plain copy."""

import os
import shutil
import subprocess
import sys

from tests.bench import baseline, harness
from tests.bench.baseline import pack_of, pack_remover
from tests.bench.harness import process, t4tool

COPY = """
import os, pathlib, sys
with open(sys.argv[2], "wb") as out:
    for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
        out.write(path.read_bytes())
    out.flush()
    os.fsync(out.fileno())
"""

READ_AND_DECODE = """
import json, os, struct, sys, zstandard
zstd, rows, planes = zstandard.ZstdDecompressor(), memoryview(bytearray(4 << 20)), bytearray(4 << 20)
pack = os.open(sys.argv[1] + ".pack", os.O_RDONLY)
size = os.fstat(pack).st_size
offset, size = struct.unpack("<QQ", os.pread(pack, 16, size - 24))
for frame in json.loads(zstd.decompress(os.pread(pack, size, offset)))["frames"]:
    os.preadv(pack, [blob := rows[: frame["size"]]], frame["offset"])
    zstd.stream_reader(blob, len(blob)).readinto(planes)
    os.readv(os.open(sys.argv[1] + "/" + frame["name"], os.O_RDONLY), [rows])
"""


def main(workdir):
    theirs = baseline.default_scene(workdir / "theirs")
    ours = baseline.twin(theirs, workdir / "ours")
    shutil.copytree(theirs.with_name("LIDAR_CONCAT_INFO"), ours.with_name("LIDAR_CONCAT_INFO"))
    shutil.copytree(theirs.parents[1] / "annotation", ours.parents[1] / "annotation")
    subprocess.run(t4tool("--version"), check=True, stdout=subprocess.DEVNULL)  # the first start extracts
    os.sync()
    pack(ours, theirs, workdir / "copy")
    read_commands(ours, theirs, workdir / "out")
    memory(theirs, workdir)


def pack(ours, theirs, copy):
    def packing(jobs):
        return process(t4tool("pack", "-j", jobs, ours), before=pack_remover(ours))

    def median_of_five(trial):
        return lambda: harness.alternate({"": trial})[""]

    costs = harness.alternate(
        {
            "baseline pack": process(baseline.command("pack", theirs)),
            "pack -j 1": median_of_five(packing(1)),
            "pack -j 2": median_of_five(packing(2)),
            "the limit: a plain copy with sync": process(
                [sys.executable, "-c", COPY, ours, copy], before=lambda: copy.unlink(True)
            ),
        },
        rounds=3,
    )
    speed = {name: costs["baseline pack"].seconds / cost.seconds for name, cost in costs.items()}
    rows = [[name, *cost[:2], speed[name]] for name, cost in costs.items()]
    harness.table("Packing", ["Command", "Seconds", "CPU seconds", "Speed-up"], rows)

    raw = sum(path.stat().st_size for path in ours.iterdir())
    rows = []
    for name, size_of in (
        ("The blobs", baseline.blob_bytes),
        ("The whole pack", lambda f: pack_of(f).stat().st_size),
    ):
        size, their_size = size_of(ours), size_of(theirs)
        rows.append([name, size, raw / size, f"{size / their_size:.4f}"])
    harness.table("Size", ["Part", "Bytes", "Ratio", "Against the baseline"], rows)


def read_commands(ours, theirs, out):
    def link_frames():
        baseline.twin(theirs, ours.parents[2])

    def copy_frames():
        shutil.copytree(theirs, ours)
        os.sync()

    def uncached(folder):
        """t4tool reads a pack from the storage, so its rivals must too."""

        def drop_cached_pages():
            with open(pack_of(folder), "rb") as pack:
                os.fsync(pack.fileno())
                os.posix_fadvise(pack.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

        return drop_cached_pages

    delete = t4tool("delete", "-j", 1, "--min-age", 0, ours)
    trials = {
        "baseline verify": process(baseline.command("verify", theirs), before=uncached(theirs)),
        "baseline verify, its pack cached": process(baseline.command("verify", theirs)),
        "verify -j 1": process(t4tool("verify", "-j", 1, ours), before=link_frames),
        "a bare script that only reads and decodes": process(
            [sys.executable, "-c", READ_AND_DECODE, ours], before=uncached(ours)
        ),
        "verify -j 1, the baseline's pack": process(t4tool("verify", "-j", 1, theirs)),
        "verify -j 2": process(t4tool("verify", "-j", 2, ours)),
        "pack -j 1, nothing new": process(t4tool("pack", "-j", 1, ours)),
        "unpack -j 1": process(
            t4tool("unpack", "-j", 1, "--out", out, ours),
            before=lambda: shutil.rmtree(out, ignore_errors=True),
        ),
        "info": process(t4tool("info", ours)),
        "delete -j 1, hard links, so nothing is freed": process(delete),
        "delete -j 1": process(delete, before=copy_frames),
        "rm -r of the same frames": process(["rm", "-r", ours], before=copy_frames),
        "repack, nothing to mend": process(t4tool("repack", ours)),
    }
    costs = harness.alternate(trials, rounds=15)

    def their_pack():
        shutil.copyfile(pack_of(theirs), pack_of(ours))
        os.sync()

    repack = process(t4tool("repack", "-j", 1, "--codec", "v1", ours), before=their_pack)
    costs |= harness.alternate({"repack -j 1 --codec v1": repack}, rounds=3)
    their_seconds = costs["baseline verify"].seconds
    rows = [[name, *cost[:2], their_seconds / cost.seconds] for name, cost in costs.items()]
    header = ["Command", "Seconds", "CPU seconds", "Against baseline verify"]
    harness.table("The other commands", header, rows)


def memory(scene, workdir):
    frames = sorted(scene.iterdir())
    huge = workdir / "huge.pcd.bin"
    huge.write_bytes(b"".join(path.read_bytes() for path in frames[:12])[: 2_000_000 * 20])
    rows = []
    for label, sources, jobs in [
        ("40 frames", frames, 2),
        ("400 frames", frames * 10, 2),
        ("400 frames", frames * 10, 64),
        ("16 frames of 2 million points", [huge] * 16, 2),
        ("16 frames of 2 million points", [huge] * 16, 64),
    ]:
        folder = baseline.channel_of(sources, workdir / "memory")
        peaks = [process(t4tool(command, "-j", jobs, folder))().peak_mb for command in ("pack", "verify")]
        rows.append([label, jobs, *peaks])
        shutil.rmtree(workdir / "memory")
    harness.table("Peak memory", ["Input", "Threads", "pack, MB", "verify, MB"], rows)
