"""Clients from PyPI get the same arrays from a loose, a packed and a dense scene: `make check-clients`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.channels import NOW
from tests.conftest import REPOSITORY
from tests.synthetic import make_dataset
from tests.view.test_mount import mounted

BUNDLE, SCRIPT = REPOSITORY / "t4tool.pyz", Path(__file__).with_name("clients.py")
BIN = Path(os.environ["CLIENTS"], "bin").absolute()


def lines_of(*command, **options):
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True, **options
    ).stdout.splitlines()


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    """The scene's data root, and what the clients print for it."""
    folder = tmp_path_factory.mktemp("loose")
    make_dataset(folder)
    (root,) = (data.parent for data in folder.rglob("data"))
    lines = lines_of(BIN / "python", SCRIPT, root)
    assert len(lines) == 5 and not any(": 0 frames" in line for line in lines)
    return root, lines


@pytest.fixture(params=["v1", "dense"])
def packed(request, loose, tmp_path):
    root = shutil.copytree(loose[0], tmp_path / "packed")
    lines_of(BUNDLE, "pack", "--codec", request.param, "--delete-loose", *NOW, root)
    assert not list(root.rglob("*.pcd.bin"))
    return root


def test_under_run(loose, packed):
    assert lines_of(BUNDLE, "run", "--", BIN / "python", SCRIPT, packed) == loose[1]


def test_under_torchrun(loose, packed):
    launch = BIN / "torchrun", "--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", "0"
    assert lines_of(BUNDLE, "run", "--", *launch, SCRIPT, packed) == loose[1][:1] * 2


def test_after_install(loose, packed, tmp_path):
    libraries = tmp_path / "libraries"  # t4tool and what its decoding needs, as pip would add them
    libraries.mkdir()
    packages = Path(sys.modules["zstandard"].__file__).parents[1]
    for path in REPOSITORY / "t4tool", packages / "zstandard", *packages.glob("_cffi_backend.*"):
        (libraries / path.name).symlink_to(path)
    environment = {**os.environ, "PYTHONPATH": str(libraries)}
    assert lines_of(BIN / "python", SCRIPT, packed, "install", env=environment) == loose[1]


def test_through_the_mount(loose, packed):
    with mounted(packed) as (point, _):
        assert lines_of(BIN / "python", SCRIPT, point) == loose[1]
