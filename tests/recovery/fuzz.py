"""Feed `repair` with damaged and forged packs: python -m tests.recovery.fuzz [--seconds N] [--seed N]

Whatever the input, it has to end with an exit code of 0 or 1, and leave either the damaged bytes or the
original. After mere damage to a pack with checksums, no frame may come out changed. A forged record has
a valid checksum, so only the first rules apply to it.
"""

import argparse
import random
import re
import shutil
import struct
import tempfile
import time
from pathlib import Path

from t4tool import PackReader
from tests.channels import DATA, DENSE, frame, frames_in, make_channel, name_of, smooth_frame
from tests.faults import run_here
from tests.recovery import oracle, packs

EXTREMES = b"\0", b"\xff", b"\x7f", b"\x80", b"\x01", b"/"
STARTS = re.compile(rb"\x89T4[FSP]|\x28\xb5\x2f\xfd")


def seeds(root):
    """Return packs of every origin, each with whether it can notice all damage."""
    frames = {**packs.some_frames(3, 60), name_of(3): b"", name_of(4): smooth_frame(4)}
    protected = packs.packed_upstream(root / "protected", frames)
    run_here(protected.root, "repack")
    golden = DATA / "golden/dense-1/LIDAR.dpack"
    folder = make_channel(root / "dense-1", {})
    shutil.copyfile(golden, folder.with_name(golden.name))
    return [
        (packs.packed(root / "v1", frames), True),
        (packs.packed(root / "no-parity", frames, "--parity", 0).with_table(metainfo=True), True),
        (packs.packed(root / "dense", frames, *DENSE).with_table(), True),
        (
            packs.packed_like_0_1(
                root / "0.1", packs.some_frames(3, 60), {"-1.pcd.bin": frame(9, 70)}
            ).with_table(metainfo=True),
            True,
        ),
        (packs.packed_in(root / "dense-1", folder, frames_in(golden)), True),
        (packs.packed_upstream(root / "upstream", frames).with_table(), False),
        (protected.reread().with_table(metainfo=True), False),
    ]


def damaged(content, choose):
    at = choose.choice([choose.randrange(len(content) + 1), max(0, len(content) - choose.randrange(600))])
    size = int(2 ** choose.uniform(0, 12))
    elsewhere = content[choose.randrange(len(content) + 1) :][:size]
    filling = choose.choice([bytes(size), choose.randbytes(size), elsewhere])
    return choose.choice(
        [
            content[:at],
            content[:at] + filling + content[at + len(filling) :],
            content[:at] + filling + content[at + len(filling) :],
            content[:at] + filling + content[at:],
            content[:at] + content[at + size :],
            content + filling,
        ]
    )


def forged(content, choose):
    """Change a field near the start of a record or a zstd frame, and give a record its checksum back."""
    starts = [found.start() for found in STARTS.finditer(content)]
    if not starts:
        return content
    start, changed = choose.choice(starts), bytearray(content)
    at, filling = start + 4 + choose.randrange(56), choose.choice(EXTREMES) * choose.choice([1, 1, 2, 4, 8])
    changed[at : at + len(filling)] = filling
    if content[start] == 0x89 and len(changed) >= start + 8:
        end = start + 8 + struct.unpack_from("<I", changed, start + 4)[0]
        if end + 4 <= len(changed):
            changed[end : end + 4] = oracle.low(bytes(changed[start:end]))
    return bytes(changed)


def trial(pack, notices_damage, choose):
    content, is_forged = pack.original, choose.random() < 0.4
    for _ in range(choose.randint(1, 3)):
        content = forged(content, choose) if is_forged and choose.random() < 0.7 else damaged(content, choose)
    done = pack.repair(content)
    assert done.returncode in (0, 1), done.stderr
    result = pack.pack.read_bytes()
    if result != content:
        is_kept = [path.read_bytes() for path in pack.kept()] == [content]
        assert is_kept or result == pack.original or is_forged or not notices_damage
        with PackReader(pack.pack) as reader:
            found = {name: reader.read_frame_by_name(name).tobytes() for name in reader.names}
        if notices_damage and not is_forged:
            assert found.items() <= pack.frames.items()
            assert done.returncode or found == pack.frames


def fuzz(root, seed, keep_going):
    cases, count = seeds(root), 0
    while keep_going(count):
        try:
            trial(*cases[count % len(cases)], random.Random(f"{seed} {count}"))
        except BaseException:
            print(f"trial {count} of seed {seed}, on {cases[count % len(cases)][0].root.name}")
            raise
        count += 1
    return count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
    args = parser.parse_args()
    deadline = time.monotonic() + args.seconds
    with tempfile.TemporaryDirectory() as workdir:
        print(fuzz(Path(workdir), args.seed, lambda _: time.monotonic() < deadline), "trials passed")
