"""Write the golden dense blobs and some invented ones to a folder: `python -m tests.c.dense.blobs OUT`."""

import sys
from pathlib import Path

from tests import dense1_inventor, dense_inventor
from tests.channels import DATA, blobs_of, entries_of

if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    for version, inventor in (1, dense1_inventor), (2, dense_inventor):
        pack = DATA / f"golden/dense-{version}/LIDAR.dpack"
        for name, blob in blobs_of(pack).items():
            if entries_of(pack)[name]["codec"] != "v1":
                (out / f"{version}-{name.removesuffix('.pcd.bin')}").write_bytes(blob)
        for seed in range(20):
            blob, _ = inventor.invent(seed, 1 + seed % 2, 1 + 10 * seed, 4 + seed % 3)
            (out / f"{version}-invented-{seed}").write_bytes(blob)
