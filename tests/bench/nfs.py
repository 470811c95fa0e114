"""Round trips on real NFS, in the guest of `make netfs`. It needs root.

The guest's clock counts instructions, so the times are those of a single slow CPU that is both client and
server, whatever the host is doing.
"""

import random

from tests.bench.harness import t4tool, table
from tests.channels import frame, name_of
from tests.netfs import clusters, guest

SLOW = True
SCENES, FRAMES, READS = 500, 100, 1000
DELAY_MILLISECONDS = 1  # each way
CHANNEL = "0/data/LIDAR_CONCAT"
COMMAND = f"python3 {guest.PROGRAM}"


def _scene(frames):
    files = {f"0/data/CAM_{n}/00000.jpg": b"" for n in range(6)}
    files |= {"0/annotation/sample_data.json": b"[]", "0/map": None, f"{CHANNEL}_INFO/00000.json": b"{}"}
    return files | {f"{CHANNEL}/{name}": content for name, content in frames.items()}


def _fill(observer, frames):
    """Make a tree of packed scenes. Return the frames' paths in it, each with its content."""
    observer.put("/export/first", _scene(frames))
    observer.shell(f"{COMMAND} pack --delete-loose --min-age 0 /export/first")
    scene = observer.snapshot("/export/first")
    observer.put("/export/tree", {f"{n}x/{path}": scene[path] for n in range(SCENES) for path in scene})
    return {f"tree/{n}x/{CHANNEL}/{name}": frames[name] for n in range(SCENES) for name in frames}


def _rows(name, agents, contents):
    observer, mount = agents[0], clusters.in_guest(name, agents).nodes["a"].mount
    observer.put(f"/export/{name}", _scene({name_of(n): frame(n, 200) for n in range(FRAMES)}))
    observer.shell(
        f"cp {guest.PROGRAM} /export/{name}/; sleep 15; touch {mount}/{name}/past-the-grace-period"
    )
    paths = random.Random(0).sample(sorted(contents), READS)
    start = f"XDG_CACHE_HOME={mount}/{name}/cache python3 {mount}/{name}/t4tool.pyz pack -j 4 /export/first"
    night = f"{COMMAND} pack --delete-loose --quiet {mount}/tree"
    jobs = {
        f"An idle night on {SCENES} scenes, `-j 4`": f"{night} -j 4",
        "The same, `-j 1`": f"{night} -j 1",
        "First start, with the file and its cache on NFS": start,
        "Warm start, the same": start,
        f"`pack`, {FRAMES} frames": f"{COMMAND} pack -j 4 {mount}/{name}",
        f"`delete`, {FRAMES} frames": f"{COMMAND} delete --min-age 0 -j 4 {mount}/{name}",
        f"`read_points`, {READS:,} frames of those scenes, shuffled": None,
    }
    for job, script in jobs.items():
        observer.shell(f"umount {mount}; {clusters.IN_GUEST[name][1].format('127.0.0.1')} {mount}")
        observer.delay(DELAY_MILLISECONDS)
        if script:
            trips, seconds, _ = observer.measure("shell", script)
        else:
            trips, seconds, read = observer.measure("read", [f"{mount}/{path}" for path in paths])
            assert read == [contents[path] for path in paths]
        observer.delay(0)
        end_to_end = trips * 2 * DELAY_MILLISECONDS / 1000
        yield job, trips, end_to_end, seconds, seconds / end_to_end


def main(workdir):
    with guest.booted(*t4tool(), workdir / "console", own_clock=True) as agents:
        contents = _fill(agents[0], {name_of(n): frame(n) for n in range(10)})
        agents[0].read([f"/export/first/{CHANNEL}/{name_of(0)}"])  # imports NumPy
        rows = list(_rows("nfs4.2", agents, contents))
    title = f"From a fresh mount of NFS v4.2, with {DELAY_MILLISECONDS} ms of delay each way"
    table(title, ["Job", "Round trips", "End to end, s", "Taken, s", "Ratio"], rows)
