"""What records and parity cost, and how `repair` compares with a plain copy and with par2."""

import os
import random
import shutil
import subprocess

from t4tool.pack.recovery.parity import can_mend, find_parity
from t4tool.pack.recovery.remains import Remains
from t4tool.storage.reading import OpenFile
from tests.bench import baseline, harness
from tests.bench.baseline import pack_of, pack_remover
from tests.bench.harness import process, t4tool
from tests.channels import dense_of, entries_of

SECTOR = 4096


def main(workdir):
    scene = baseline.default_scene(workdir / "scene")
    large = baseline.channel_of(sorted(scene.iterdir()) * 10, workdir / "large")
    dense = baseline.twin(scene, workdir / "dense")
    subprocess.run(t4tool("pack", "-q", large), check=True)
    subprocess.run(t4tool("pack", "-q", "--codec", "dense", dense), check=True)
    protecting(scene)
    packs = {
        "Default scene": pack_of(scene),
        "The same, dense": dense_of(dense),
        "400 frames": pack_of(large),
    }
    for folder in scene, large, dense:
        shutil.rmtree(folder)
    repairing(packs, workdir / "copy")
    par2(pack_of(scene))


def protecting(scene):
    def packing(percent):
        return process(t4tool("pack", "-j", 1, "--parity", percent, scene), before=pack_remover(scene))

    costs = harness.alternate({"0": packing(0), "1": packing(1)}, rounds=11)
    extra = [100 * (costs["1"][i] / costs["0"][i] - 1) for i in (0, 1)]
    rows = [[f"pack -j 1 --parity {percent}", *cost[:2]] for percent, cost in costs.items()]
    rows.append(["The parity adds, in percent", *extra])
    harness.table("Protecting the default scene", ["Command", "Seconds", "CPU seconds"], rows)


def zero_a_run(pack):
    with open(pack, "r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(size // 2)
        file.write(bytes(size * 4 // 1000))
        file.flush()
        os.fsync(file.fileno())


def repairing(packs, copy):
    def uncached(pack):
        """`repair` reads from the storage, so the copy has to as well."""
        copy.unlink(missing_ok=True)
        with open(pack, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    rows = []
    for label, pack in packs.items():
        copying = ["dd", f"if={pack}", f"of={copy}", "bs=2M", "conv=fsync"]
        trials = {
            "copy": process(copying, before=lambda pack=pack: uncached(pack)),
            "repair": process(
                t4tool("repair", "-j", 1, pack), before=lambda pack=pack: (zero_a_run(pack), uncached(pack))
            ),
        }
        costs = harness.alternate(trials, rounds=3 if "400" in label else 5)
        added = 100 * (pack.stat().st_size / sum(entry["size"] for entry in entries_of(pack).values()) - 1)
        times = costs["repair"].seconds / costs["copy"].seconds
        figures = [pack.stat().st_size / 1e6, added, costs["copy"].seconds, costs["repair"].seconds, times]
        rows.append([label, *figures, costs["repair"].peak_mb, survived_sectors(pack)])
    header = [
        "Pack",
        "MB",
        "Added, %",
        "Copy, s",
        "repair, s",
        "Times",
        "Peak MB",
        "8 sectors, of 100",
    ]
    harness.table("Repairing a run of 0.4%", header, rows)


def survived_sectors(pack):
    """Overwrite eight sectors at random, a hundred times, and count how often the parity works them out."""
    choose, survived = random.Random(0), 0
    descriptor = os.open(pack, os.O_RDWR)
    remains = Remains(OpenFile(pack))
    for _ in range(100):
        offsets = choose.sample(range(0, remains.size, SECTOR), 8)
        sectors = {offset: os.pread(descriptor, SECTOR, offset) for offset in offsets}
        for offset, sector in sectors.items():
            os.pwrite(descriptor, choose.randbytes(len(sector)), offset)
        survived += can_mend(remains, find_parity(remains))
        for offset, sector in sectors.items():
            os.pwrite(descriptor, sector, offset)
    os.close(descriptor)
    return survived


def par2(pack):
    if not shutil.which("par2"):
        print("\npar2 is not installed, so it is left out.")
        return

    def remove(pattern):
        for path in pack.parent.glob(pattern):
            path.unlink()

    create = process(["par2", "create", "-q", "-r1", "-t1", pack], before=lambda: remove("*.par2"))
    repair = process(
        ["par2", "repair", "-q", "-t1", f"{pack}.par2"], before=lambda: (remove("*.1"), zero_a_run(pack))
    )
    costs = harness.alternate({"par2 create -r1 -t1": create, "par2 repair -t1": repair}, rounds=3)
    added = 100 * sum(path.stat().st_size for path in pack.parent.glob("*.par2")) / pack.stat().st_size
    rows = [[name, *cost, added] for name, cost in costs.items()]
    harness.table(
        "par2 on the default scene's pack", ["Command", "Seconds", "CPU seconds", "Peak MB", "Added, %"], rows
    )
