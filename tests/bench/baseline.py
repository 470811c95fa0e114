"""The plain t4pack v1 writer and reader, which matches t4-devkit in bytes and in time."""

import sys

from tests import reference_v1
from tests.bench import harness

CHANNEL = "data/LIDAR_CONCAT"


def command(action, folder, *options):
    return [sys.executable, reference_v1.__file__, action, folder, *options]


def module():
    return reference_v1


def default_scene(out, frames=40):
    """Return the channel folder of the scene that most figures are measured on."""
    return harness.make_scene(out, "--frames", frames) / CHANNEL


def twin(folder, out):
    """Return a channel folder under `out` with the same frames, as hard links, for another pack."""
    copy = out / "0" / CHANNEL
    copy.mkdir(parents=True, exist_ok=True)
    for path in folder.glob("*.pcd.bin"):
        if not (copy / path.name).exists():
            (copy / path.name).hardlink_to(path)
    return copy


def channel_of(frames, out):
    """Return a channel folder under `out` with a hard link to each of `frames`, which may repeat."""
    folder = out / CHANNEL
    folder.mkdir(parents=True)
    for index, path in enumerate(frames):
        (folder / f"{index:05d}.pcd.bin").hardlink_to(path)
    return folder


def pack_of(folder):
    return folder.with_name(f"{folder.name}.pack")


def blob_bytes(folder):
    """Return the size of the frames in the folder's pack, without its index and recovery data."""
    with reference_v1.Pack(pack_of(folder)) as pack:
        return sum(entry["size"] for entry in pack.entries.values())


def pack_remover(folder):
    """Return a function that removes the folder's pack."""
    return lambda: pack_of(folder).unlink(missing_ok=True)
