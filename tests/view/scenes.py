"""A packed scene beside its loose original, and ways to run a script that knows nothing of t4tool."""

import shutil
import subprocess
import sys
import textwrap
from typing import NamedTuple

from tests.channels import NOW, frame, make_channel, name_of, smooth_frame, write_table
from tests.conftest import COMMAND, ENVIRONMENT, run_t4tool

FRAMES = {name_of(0): frame(0, 9000), name_of(1): smooth_frame(1), name_of(2): frame(2), name_of(3): b""}

_PRELUDE = """\
import errno, glob, io, os, pathlib, shutil, stat, sys
def read(path):
    with open(path, "rb") as file:
        return file.read()
def failure(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except Exception as error:
        return error
    raise AssertionError("no error")
LIDAR, FRAME = "scene/data/LIDAR", "scene/data/LIDAR/00000.pcd.bin"
"""


class Trees(NamedTuple):
    """Two folders that each hold `scene`, with the channels LIDAR, DENSE and CAM."""

    loose: object
    packed: object

    def copy(self, folder):
        return Trees(*(shutil.copytree(tree, folder / tree.name, symlinks=True) for tree in self))


def make_trees(folder):
    scene = folder / "loose/scene"
    write_table(make_channel(scene, FRAMES), FRAMES)
    make_channel(scene, FRAMES, "DENSE")
    make_channel(scene, {"00000.jpg": b"picture"}, "CAM")
    packed = shutil.copytree(folder / "loose", folder / "packed")
    for channel, codec in ("LIDAR", "v1"), ("DENSE", "dense"):
        done = run_t4tool("pack", "--codec", codec, "--delete-loose", *NOW, packed / "scene/data" / channel)
        assert done.returncode == 0 and not (packed / "scene/data" / channel).exists(), done.stderr
    return Trees(folder / "loose", packed)


def command_for(front, code, python=sys.executable):
    """`front` is "run", "install", or None for a plain Python."""
    script = (
        _PRELUDE + ("import t4tool; t4tool.install()\n" if front == "install" else "") + textwrap.dedent(code)
    )
    return [*([*COMMAND, "run", "--"] if front == "run" else []), str(python), "-c", script]


def run_script(front, folder, code, *, stderr="", python=sys.executable):
    """Return the output of a script that has to succeed."""
    done = subprocess.run(
        command_for(front, code, python),
        cwd=folder,
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert stderr in done.stderr if stderr else not done.stderr, done.stderr
    return done.stdout


def add_links(tree):
    """Links of every kind into `scene`, as versions of a dataset and subsets for training have them."""
    data = tree / "linked/data"
    (data / "SOME").mkdir(parents=True)
    (data / "RELATIVE").symlink_to("../../scene/data/LIDAR")
    (data / "ABSOLUTE").symlink_to(tree / "scene/data/DENSE")
    (data / "CHAIN").symlink_to("RELATIVE/")
    (data / "SOME/first.pcd.bin").symlink_to("../CHAIN/00000.pcd.bin")
    (data / "SOME/other name").symlink_to(tree / "scene/data/LIDAR/00002.pcd.bin")
    (tree / "linked/whole").symlink_to(tree / "scene")
