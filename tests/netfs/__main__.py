"""Kill, stall and race the built file on real NFS, SMB and FUSE, with two mounts as two nodes.

It needs root on Debian. NFS and SMB run in QEMU guests that have no network device.
"""

import argparse
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.netfs import clusters, guest
from tests.netfs.campaign import KINDS, Campaign
from tests.netfs.scenarios import SCENARIOS

FILE_SYSTEMS = [*clusters.ON_HOST, *clusters.IN_GUEST]


def _arguments():
    parser = argparse.ArgumentParser("python -m tests.netfs", description=__doc__)
    parser.add_argument("--file", type=Path, default=guest.HERE.parents[1] / "t4tool.pyz", help="to test")
    parser.add_argument("--on", nargs="+", choices=FILE_SYSTEMS, default=FILE_SYSTEMS)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--races", type=int, default=100, help="on each file system")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="for each file system")
    parser.add_argument("--seed", type=int, default=0, help="of the first race, and of the order of trials")
    parser.add_argument(
        "--guests", type=int, default=4, help="at once, of 1 GB each; on SMB they mostly wait"
    )
    return parser.parse_args()


def main():
    args = _arguments()
    guest.BUILD.mkdir(parents=True, exist_ok=True)
    logs = Path(tempfile.mkdtemp(prefix="logs-", dir=guest.BUILD))
    print(f"each failed trial leaves its whole output in {logs}", flush=True)
    program, guests, totals = args.file.resolve(), [], Counter()
    with ExitStack() as running:
        for name in args.on:
            if name in clusters.ON_HOST:
                with clusters.on_host(name, program) as cluster:
                    totals += Campaign([cluster], args, logs).run()
                continue
            for number in range(len(guests), args.guests):
                guests.append(running.enter_context(guest.booted(program, logs / f"console-{number}")))
            totals += Campaign([clusters.in_guest(name, agents) for agents in guests], args, logs).run()
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return bool(totals["failed"])


if __name__ == "__main__":
    sys.exit(main())
