"""The plain t4pack v1 writer and reader in ../shared, which matches t4-devkit in bytes and in time."""

import importlib.util
import sys

from tests.bench import harness

CHANNEL = "data/LIDAR_CONCAT"


def command(action, folder, *options):
    return [sys.executable, harness.shared("tools/reference_v1.py"), action, folder, *options]


def module():
    spec = importlib.util.spec_from_file_location("reference_v1", harness.shared("tools/reference_v1.py"))
    reference = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(reference)
    return reference


def default_scene(out, frames=40):
    """Return the channel folder of the scene that the targets are stated for."""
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


def pack_remover(folder):
    """Return a function that removes the folder's pack."""
    return lambda: pack_of(folder).unlink(missing_ok=True)
