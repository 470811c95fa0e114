"""Installing with pip, and building from a fresh copy. Too slow for `make test`: run `make check-install`."""

import filecmp
import os
import shutil
import subprocess
import sys

import pytest

import build
from t4tool.version import __version__
from tests.conftest import REPOSITORY
from tests.distribution.nodes import find_python
from tests.synthetic import make_dataset, simulate_scan

READ_A_FRAME = """
import pathlib, sys, t4tool
package = pathlib.Path(t4tool.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
print(t4tool.read_points("scene/0/data/LIDAR_CONCAT/00001.pcd.bin").tobytes().hex())
"""


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout


def copy_project(folder):
    """The files that git knows, as they are now, in a repository of their own."""
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=REPOSITORY).split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    author = "-c", "user.name=t4tool", "-c", "user.email=", "-c", "commit.gpgsign=false"
    for command in ["init", "--quiet"], ["add", "--all"], [*author, "commit", "--message=Copy"]:
        run("git", *command, cwd=folder)
    return folder


def wheel_of(project):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir=dist", ".", cwd=project)
    (wheel,) = project.glob("dist/t4tool-*-cp310-abi3-*.whl")
    return wheel


def sdist_of(project):
    run(
        sys.executable, "-c", "from setuptools import build_meta; build_meta.build_sdist('dist')", cwd=project
    )
    (sdist,) = project.glob("dist/t4tool-*.tar.gz")
    return sdist


def url_of(project):
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize(("source_of", "version"), [(wheel_of, "3.15"), (sdist_of, "3.10"), (url_of, "3.14")])
def test_pip_gives_the_command_the_module_and_the_library(tmp_path, source_of, version):
    project = copy_project(tmp_path / "project")
    run(find_python(version) or sys.executable, "-m", "venv", "fresh", cwd=tmp_path)
    python, command = tmp_path / "fresh/bin/python", tmp_path / "fresh/bin/t4tool"
    run(python, "-m", "pip", "install", source_of(project), cwd=tmp_path)
    shutil.rmtree(project)

    root = make_dataset(tmp_path / "scene")
    assert __version__ in run(python, "-m", "t4tool", "--version", cwd=tmp_path)
    for args in ["pack", "--delete-loose", "--min-age=0"], ["sanity"]:
        run(command, *args, "scene", cwd=tmp_path)
    assert not list(root.rglob("*.pcd.bin"))
    assert bytes.fromhex(run(python, "-c", READ_A_FRAME, cwd=tmp_path)) == simulate_scan(1).tobytes()
    run(command, "convert-v0", "scene", cwd=tmp_path)


def test_a_fresh_copy_builds_the_same_file(tmp_path, bundle):
    project = copy_project(tmp_path / "another place")
    run("sh", "-c", 'umask 077 && make PYTHON="$0"', os.path.realpath(sys.executable), cwd=project)
    assert filecmp.cmp(project / "t4tool.pyz", bundle, shallow=False)


@pytest.mark.parametrize("cpu", build.CPUS)
def test_the_pinned_wheels_exist_for(cpu):
    for version in build.PYTHON_VERSIONS:
        names = [wheel.name for wheel in build.download_wheels(cpu, version)]
        assert len(names) == len(build.pins_for(version))
        assert any(f"cp{version.replace('.', '')}" in name and cpu in name for name in names)
