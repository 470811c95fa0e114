"""Run the script of docs/cluster.md as an array on a one-node Slurm cluster: `python -m tests.slurm`.

It needs Debian's slurm-wlm and munge. The cluster has its own folder, key and ports on loopback, runs as
the current user, and is stopped at the end.
"""

import getpass
import ipaddress
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.channels import frame, loose, make_channel, name_of, packed
from tests.conftest import REPOSITORY
from tests.faults import wait_until

SCENES = 60
SEARCH_PATH = f"{REPOSITORY}:{os.environ['PATH']}:/usr/sbin"
CONFIGURATION = """\
ClusterName=t4tool
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=8192
PartitionName=all Nodes=ALL Default=YES
"""


def example(language, start=""):
    """The page's one block of code in `language` that begins with `start`."""
    page = (REPOSITORY / "docs/cluster.md").read_text()
    (code,) = re.findall(rf"^```{language}\n({start}.*?)^```", page, re.M | re.S)
    return code


def free_ports(count):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


@contextmanager
def cluster(home):
    """Start the daemons, and yield a function that runs a Slurm command and returns its output."""
    host = socket.gethostname()
    if not ipaddress.ip_address(socket.gethostbyname(host)).is_loopback:
        sys.exit(f"Slurm listens where the name {host} leads, which here is not loopback; see /etc/hosts")
    for folder in "state", "spool":
        (home / folder).mkdir()
    (home / "munge.key").touch(0o600)
    (home / "munge.key").write_bytes(os.urandom(128))
    values = {"host": host.split(".")[0], "ports": free_ports(2), "user": getpass.getuser(), "home": home}
    (home / "slurm.conf").write_text(CONFIGURATION.format(**values))
    environment = {
        "PATH": SEARCH_PATH,
        "HOME": str(home),
        "SLURM_CONF": str(home / "slurm.conf"),
    }

    def slurm(*command):
        return subprocess.check_output(list(map(str, command)), env=environment, cwd=home, text=True).strip()

    def end_jobs():
        slurm("scancel", "--partition=all")
        wait_until(lambda: not slurm("squeue", "--noheader"))

    with ExitStack() as stack:
        log = stack.enter_context(open(home / "daemons.log", "w"))

        def start(*command):
            daemon = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, start_new_session=True
            )
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "--foreground", *(f"--{option}={home}/munge.{end}" for option, end in files.items()))
        wait_until((home / "munge.socket").exists, seconds=10)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: slurm("sinfo", "--noheader", "--format=%T") == "idle")
        stack.callback(end_jobs)
        yield slurm


def pack_as_an_array(slurm, home):
    folders = [
        make_channel(home / f"t4/drive{n % 3}/scene{n}/0", {name_of(n): frame(n)}) for n in range(SCENES)
    ]
    frames = list(map(loose, folders))

    def submit(*options):
        job = slurm("sbatch", "--parsable", "--wait", *options, "pack.sbatch", home / "t4")
        return {path.stem.rpartition("_")[2]: path.read_text() for path in home.glob(f"t4pack-{job}_*.log")}

    def named(word, log):
        return sorted(re.findall(rf"^{word} (.*?): ", log, re.M))

    logs = submit()
    for word in "PACKED", "DELETED":
        assert named(word, "".join(logs.values())) == sorted(map(str, folders))
    assert list(map(packed, folders)) == frames
    assert all(os.listdir(folder.parent) == ["LIDAR.pack"] for folder in folders)
    print(f"{len(logs)} tasks packed and deleted each of {SCENES} scenes exactly once")

    again = submit("--array=3,7")
    assert sorted(again) == ["3", "7"]
    assert all(named("SKIP", log) == named("PACKED", logs[task]) for task, log in again.items())
    print("two tasks that were repeated took the same scenes, and had nothing to do")


def cancel_at_work(slurm, home):
    folder = make_channel(home / "slow/scene", {name_of(0): frame(0, 3_000_000)})
    job = slurm("sbatch", "--parsable", "pack.sbatch", home / "slow", "--min-age", 0, "--level", 22)
    wait_until(lambda: list(folder.parent.glob("*.lock/*/*.tmp")))
    slurm("scancel", job)
    wait_until(lambda: not slurm("squeue", "--noheader"))
    assert os.listdir(folder.parent) == ["LIDAR"] and len(loose(folder)) == 1
    print("a task that was cancelled at work left nothing behind")


def main():
    if not all(shutil.which(program, path=SEARCH_PATH) for program in ("munged", "slurmctld", "slurmd")):
        sys.exit("This needs Slurm: apt-get install slurm-wlm munge")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the daemons are stopped then too
    with tempfile.TemporaryDirectory(prefix="t4tool-slurm-") as name:
        home = Path(name).resolve()
        home.chmod(0o711)  # munged insists that anyone can reach its socket
        (home / "pack.sbatch").write_text(example("sbatch"))
        try:
            with cluster(home) as slurm:
                print(slurm("sinfo", "--version"))
                pack_as_an_array(slurm, home)
                cancel_at_work(slurm, home)
        except Exception:
            for log in sorted(home.glob("*.log")):
                print(f"--- {log.name}\n{log.read_text()}", file=sys.stderr)
            raise


if __name__ == "__main__":
    main()
