"""A QEMU guest without a network device, made from Debian's packages and held in memory."""

import hashlib
import os
import platform
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.netfs.remote import Remote

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "build/netfs"
PROGRAM = "/t4tool.pyz"

_PACKAGES = "busybox python3 kmod nfs-kernel-server nfs-common rpcbind samba cifs-utils iproute2 e2fsprogs"
_MODULES = "virtio_pci virtio_console crc32c_generic ext4 loop brd sch_netem nfsd nfsv3 nfsv4 cifs nls_utf8"
_MODULES += " cmac gcm ccm ctr ecb ghash_generic sha512_generic aes_generic drbg jitterentropy_rng"
_UNUSED = "usr/share/doc usr/share/man usr/share/locale usr/share/perl usr/lib/python3 usr/lib/*/*perl*"
_KERNEL_OPTIONS = (
    "console=ttyS0 quiet panic=-1 mitigations=off init_on_alloc=0 cryptomgr.notests tsc=reliable"
)


def _run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def install(program, package):
    if not shutil.which(program):
        _run("apt-get", "update")
        environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        _run("apt-get", "install", "-y", "--no-install-recommends", package, env=environment)


def _download():
    """Fetch the packages with all that they depend on, as for a machine on which nothing is installed."""
    folder = BUILD / "packages"
    (folder / "partial").mkdir(parents=True, exist_ok=True)
    _run("apt-get", "update")
    settings = "Dir::State::status=/dev/null", f"Dir::Cache::archives={folder}", "Dir::Cache::pkgcache="
    apt = ["apt-get", *(f"-o{setting}" for setting in settings)]
    _run(*apt, "autoclean")
    _run(*apt, "install", "-y", "--download-only", "--no-install-recommends", *_PACKAGES.split())
    kernel = re.search(r"Depends: (\S+)", _run("apt-cache", "depends", "linux-image-amd64"))[1]
    _run("apt-get", "download", kernel, cwd=folder)
    return [
        deb for deb in folder.glob("*.deb") if deb.name.startswith(kernel) or "linux-image" not in deb.name
    ]


def _archive(folder, path):
    """Add `folder` to the initramfs `path`. Uncompressed, since an emulated CPU would have to undo that."""
    _run("sh", "-c", 'find . | cpio --quiet -o -H newc -R 0:0 >>"$0"', path, cwd=folder)


def _system():
    """Return the folder with the kernel, the unpacked system and its initramfs. They are made once."""
    folder = BUILD / hashlib.sha256(f"{_PACKAGES} {_MODULES} {_UNUSED}".encode()).hexdigest()[:12]
    if (folder / "kernel").exists():
        return folder
    print("making the guest from Debian's packages", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    root, kernel = folder / "root", folder / "kernel-package"
    root.mkdir(parents=True)
    for deb in _download():
        _run("dpkg-deb", "-x", deb, kernel if deb.name.startswith("linux-image") else root)
    for pattern in _UNUSED.split():
        _run("rm", "-rf", *root.glob(pattern))
    (version,) = os.listdir(kernel / "lib/modules")
    _run("depmod", "-b", kernel, version)
    needs = _run("modprobe", "-d", kernel, "-S", version, "--show-depends", "-a", *_MODULES.split())
    for module in [*re.findall(r"insmod (\S+)", needs), *kernel.glob("lib/modules/*/modules.*")]:
        copy = root / Path(module).relative_to(kernel)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(module, copy)
    (root / "bin/sh").symlink_to("busybox")
    _run(root / "usr/bin/python3", "-m", "compileall", "-q", *root.glob("usr/lib/python3.*"))
    _archive(root, folder / "initramfs")
    (kernel / f"boot/vmlinuz-{version}").rename(folder / "kernel")
    shutil.rmtree(kernel)
    return folder


def _initramfs(system, program, scratch):
    """Add this run's files to the system. `program` is unpacked and compiled here, where that is quick."""
    files, python = scratch / "files", system / "root/usr/bin/python3"
    (files / "cache").mkdir(parents=True)
    for source, name in (HERE / "init.sh", "init"), (HERE / "agent.py", "agent.py"), (program, PROGRAM[1:]):
        shutil.copy(source, files / name)
    (files / "init").chmod(0o755)
    _run(python, program, "--version", env={"XDG_CACHE_HOME": str(files / "cache")})
    _run(python, "-m", "compileall", "-q", *files.glob("cache/*/*/t4tool"), *files.glob("cache/*/*/numpy"))
    shutil.copy(system / "initramfs", scratch / "initramfs")
    _archive(files, scratch / "initramfs")
    return scratch / "initramfs"


def _accelerator():
    # Without the CPU's help, a /dev/kvm runs only kernels that were built for it.
    has_extensions = re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    return "kvm" if has_extensions and os.access("/dev/kvm", os.R_OK | os.W_OK) else "tcg"


@contextmanager
def booted(program, console, own_clock=False):
    """Yield the observer and the two nodes of a new guest, whose console goes to the file `console`.

    With its own clock, each instruction takes a nanosecond there, however slow or busy the host is.
    """
    if platform.machine() != "x86_64":
        sys.exit("The guest needs an x86-64 machine; here, use --on fuse fuse-auto-cache")
    for needed in ("qemu-system-x86_64", "qemu-system-x86"), ("cpio", "cpio"), ("depmod", "kmod"):
        install(*needed)
    system = _system()
    lines = {name: socket.socketpair() for name in ("observer", "a", "b")}
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        command = ["qemu-system-x86_64", "-cpu", "Nehalem", "-m", "1024"]
        command += ["-icount", "shift=0,sleep=off"] if own_clock else ["-accel", _accelerator()]
        command += ["-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
        command += ["-kernel", system / "kernel", "-initrd", _initramfs(system, program, Path(scratch))]
        command += ["-append", _KERNEL_OPTIONS, "-serial", f"file:{console}", "-device", "virtio-serial-pci"]
        for name, (_, theirs) in lines.items():
            command += ["-chardev", f"socket,id={name},fd={theirs.fileno()}"]
            command += ["-device", f"virtserialport,chardev={name},name={name}"]
        descriptors = [theirs.fileno() for _, theirs in lines.values()]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=descriptors) as qemu:
            try:
                for _, theirs in lines.values():
                    theirs.close()
                yield [Remote(name, ours, PROGRAM) for name, (ours, _) in lines.items()]
            finally:
                qemu.kill()
