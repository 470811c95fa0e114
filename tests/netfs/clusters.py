"""File systems that are mounted twice, so that each mount is a node with caches of its own."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from tests.netfs import guest
from tests.netfs.remote import Remote

_NFS_SERVER = """
if [ ! -e /proc/fs/nfsd/threads ]; then
    /sbin/modprobe nfsd
    mount -t nfsd nfsd /proc/fs/nfsd
    mkdir -p /run/rpcbind /var/lib/nfs/v4recovery
    touch /var/lib/nfs/etab /etc/exports
    rpcbind
    exportfs -o rw,fsid=0,insecure,no_root_squash,no_subtree_check 127.0.0.0/8:/export
    rpc.mountd
    rpc.nfsd -G 10 -L 10 16
fi
"""
_SMB_SERVER = """
mkdir -p /run/samba /var/lib/samba/private /var/cache/samba
cat >/etc/samba/smb.conf <<END
[global]
map to guest = bad user
guest account = root
load printers = no
disable spoolss = yes
smb ports = 445
[export]
path = /export
guest ok = yes
read only = no
END
smbd
until netstat -ltn | grep -q :445; do sleep 0.5; done
"""
# The script that starts the server, and the command that mounts it, for a node with a loopback address.
IN_GUEST = {
    "nfs3": (_NFS_SERVER, "mount.nfs -o vers=3,nolock,nosharecache,retry=0 {}:/export"),
    "nfs4.2": (_NFS_SERVER, "mount.nfs -o vers=4.2,nosharecache,retry=0 {}:/"),
    "smb": (_SMB_SERVER, "mount.cifs -o guest,nosharesock //{}/export"),
}
ON_HOST = {"ext4": "mount --bind", "fuse": "bindfs", "fuse-auto-cache": "bindfs -o auto_cache"}


class Node(NamedTuple):
    agent: Remote  # in a PID namespace of its own, so that it cannot tell whether the other's processes live
    mount: str


class Cluster(NamedTuple):
    name: str
    observer: Remote  # sees the server's folder, and reads and copies through both mounts
    served: str
    nodes: dict[str, Node]
    disk: str | None = None  # the file behind the loop device that holds `served`


def in_guest(name, agents):
    server, mount = IN_GUEST[name]
    observer, *others = agents
    nodes = {agent.name: Node(agent, f"/mnt/{name}-{agent.name}") for agent in others}
    observer.shell(server)
    for number, (host, node) in enumerate(nodes.items(), 1):
        # With one name and address, NFS v4 would see one client, and never recall a delegation.
        observer.shell(
            f"hostname {host}; mkdir {node.mount}; {mount.format(f'127.0.0.{number}')} {node.mount}"
        )
    return Cluster(name, observer, "/export", nodes)


@contextmanager
def on_host(name, program):
    guest.install("bindfs", "bindfs")
    guest.install("mke2fs", "e2fsprogs")
    with ExitStack() as stack:

        def mount(command, source, folder):
            os.mkdir(folder)
            subprocess.check_call([*command.split(), source, folder])
            stack.callback(subprocess.check_call, ["umount", "--lazy", folder])
            return folder

        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="t4tool-netfs-", dir="/dev/shm"))
        disk = f"{scratch}/disk"
        subprocess.run(["mke2fs", "-t", "ext4", "-b", "4096", disk, "64M"], check=True, capture_output=True)
        served = mount("mount -o loop", disk, f"{scratch}/served")
        mounts = {node: mount(ON_HOST[name], served, f"{scratch}/{node}") for node in "ab"}
        observer, *others = (stack.enter_context(_agent(role, program)) for role in ("observer", *mounts))
        nodes = {agent.name: Node(agent, mounts[agent.name]) for agent in others}
        yield Cluster(name, observer, served, nodes, disk)


@contextmanager
def _agent(name, program):
    ours, theirs = socket.socketpair()
    alone = ["unshare", "--pid", "--kill-child", "--mount-proc"]
    command = [*alone, sys.executable, "-IS", guest.HERE / "agent.py"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs) as process:
        theirs.close()
        try:
            yield Remote(name, ours, str(program))
        finally:
            process.kill()
