"""Write the golden dense blobs and some invented ones to a folder: `python -m tests.c.dense.blobs OUT`."""

import sys
from pathlib import Path

from tests.channels import DATA, blobs_of, entries_of
from tests.dense_inventor import invent

if __name__ == "__main__":
    out, pack = Path(sys.argv[1]), DATA / "golden/dense-1/LIDAR.dpack"
    out.mkdir(parents=True, exist_ok=True)
    for name, blob in blobs_of(pack).items():
        if entries_of(pack)[name]["codec"] == "dense":
            (out / name.removesuffix(".pcd.bin")).write_bytes(blob)
    for seed in range(20):
        (out / f"invented-{seed}").write_bytes(invent(seed, 1 + seed % 2, 1 + 10 * seed, 4)[0])
