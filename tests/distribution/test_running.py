"""The built file runs on any supported node, whatever else is there, and refuses the others."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from build import PYTHON_VERSIONS
from t4tool.cli.main import COMMANDS
from t4tool.version import __version__
from tests.channels import frame, make_channel, name_of, snapshot
from tests.distribution.nodes import (
    NEWER_VERSION,
    compile_library,
    edit_header,
    find_python,
    make_newer_build,
    refuses,
    succeeds,
)
from tests.synthetic import make_dataset

USE_THE_LIBRARIES = """
import numpy, pycocotools.mask, tqdm, yaml
assert pycocotools.mask.area(pycocotools.mask.encode(numpy.ones((2, 3), "u1", order="F"))) == 6
assert yaml.safe_load("a: [1]") == {"a": [1]}
assert numpy.linalg.solve([[2.0]], [4.0]) == 2
assert "50%" in tqdm.tqdm.format_meter(1, 2, 1.0)
"""


@pytest.mark.parametrize("node", PYTHON_VERSIONS, indirect=True)
def test_every_command_runs_with_nothing_installed(node):
    root = make_dataset(node.folder / "scene")
    frames = snapshot(root / "data/LIDAR_CONCAT")
    runs = [
        ["pack"],
        ["verify"],
        ["delete", "--min-age=0"],
        ["info"],
        ["sanity"],
        ["repack"],
        ["repair"],
        ["unpack"],
        ["convert-v0", "--out=export"],
    ]
    assert {"run", "mount", *(command for command, *_ in runs)} == set(COMMANDS)
    assert node.run("run", "--", node.python, "-c", "print('ran')") == "ran\n"
    assert "FUSE" in node.run("mount", "--help")
    for command, *options in runs:
        assert node.run(command, *options, "scene")
        if command == "delete":
            assert not list(root.rglob("*.pcd.bin"))
    assert snapshot(root / "data/LIDAR_CONCAT") == frames
    assert (node.folder / "export/manifest.json").exists()
    succeeds(node.start_script(USE_THE_LIBRARIES))


def test_nothing_is_taken_from_the_environment(node):
    foreign = node.folder / "foreign"
    for module in "numpy", "zstandard", "t4tool", "launcher", "argparse", "enum", "mmap", "zipfile":
        (foreign / module).mkdir(parents=True)
        (foreign / module / "__init__.py").write_text(f"raise SystemExit('the wrong {module}')")
    node.environment |= {
        "PYTHONPATH": str(foreign),
        "SHIV_PREPEND_PYTHONPATH": str(foreign),
        "SHIV_ENTRY_POINT": "this:s",
        "SHIV_INTERPRETER": "1",
        "SHIV_ROOT": str(node.folder / "shiv"),
    }
    make_dataset(node.folder / "scene")
    assert "LIDAR_CONCAT" in node.run("pack", "scene")
    assert "scene" in node.run("convert-v0", "scene")
    succeeds(node.start_script("import numpy"))
    assert not (node.folder / "shiv").exists()


def test_a_run_that_cannot_print_leaves_no_lock(node):
    make_channel(node.folder / "a")
    folder = make_channel(node.folder / "b", {name_of(0): frame(0, 1_000_000)})
    job = node.spawn("/bin/sh", "-c", '"$0" pack -l 22 -j 2 a b >/dev/full', node.bundle)
    assert "No space" in job.communicate()[1]
    assert [path.name for path in folder.parent.iterdir()] == [folder.name]


def test_under_cron_with_another_name(node):
    node.own_the_bundle("pack 'it' all")
    (node.bin / "t4").symlink_to(node.bundle)
    node.environment = {"PATH": str(node.bin), "HOME": str(node.home), "SHELL": "/bin/sh"}
    make_dataset(node.folder / "scène 1")
    assert "scène 1" in succeeds(node.spawn("/bin/sh", "-c", "t4 pack 'scène 1' </dev/null"))
    assert __version__ in succeeds(node.spawn(node.python, node.bundle.name, "--version"))


def test_a_job_outlives_the_file_and_its_cache(node):
    node.own_the_bundle()
    job = node.start_script("input(); import t4tool.cli.commands.pack, yaml; print(t4tool.__version__)")
    assert __version__ in job.stdout.readline()
    make_newer_build(node.bundle, node.folder / "newer").replace(node.bundle)
    shutil.rmtree(node.cache)
    assert NEWER_VERSION in node.run("--version")
    assert job.communicate("\n") == (f"{__version__}\n", "")


def test_a_job_outlives_a_copy_over_the_file(node):
    node.own_the_bundle()
    job = node.start_script("input(); import yaml; print(yaml.dump([1]), flush=True); input(); import tqdm")
    job.stdout.readline()
    shutil.copy(make_newer_build(node.bundle, node.folder / "newer"), node.bundle)
    print(file=job.stdin, flush=True)
    assert job.stdout.readline() == "- 1\n"
    shutil.rmtree(node.cache)  # now the old build is nowhere, and the new one must not be mixed into it
    assert "was overwritten while it ran" in job.communicate("\n")[1]


def test_jobs_start_while_the_file_is_being_replaced(node):
    node.own_the_bundle("old")
    builds = [node.bundle, make_newer_build(node.bundle, node.folder / "new")]
    node.bundle = node.folder / "t4tool.pyz"
    node.bundle.hardlink_to(builds[0])
    for _ in range(3):
        job = node.start("--version")
        while job.poll() is None:
            builds.reverse()
            (node.folder / "next").hardlink_to(builds[0])
            (node.folder / "next").replace(node.bundle)
        assert succeeds(job).split()[1] in (__version__, NEWER_VERSION)


@pytest.mark.parametrize("version", ["2.7", "3.6", "3.7", "3.8", "3.9"])
def test_another_python_gets_one_line(bundle, version):
    python = find_python(version) or pytest.skip(f"needs Python {version}")
    refuses(start(python, bundle, "--version"), rf"needs CPython 3\.10 to 3\.15 .* not CPython {version} ")


def test_a_python_newer_than_the_file_gets_one_line(bundle, tmp_path):
    older = Path(shutil.copy(bundle, tmp_path))
    edit_header(older, rb" 3\.1(\d):", rb" 2.1\1:")
    refuses(start(sys.executable, older, "--version"), r"needs CPython 2\.10 to 2\.15 .*`python2\.15 ")


def test_a_free_threaded_python_gets_one_line(bundle):
    python = find_python("3.14t") or pytest.skip("needs Python 3.14t")
    refuses(start(python, bundle, "--version"), r"not free-threaded CPython 3\.14 .* use a standard build")


def test_each_python_needs_its_own_glibc(node):
    source = """
    #include <string.h>
    size_t confstr(int name, char *text, size_t size) { return strlen(strcpy(text, "glibc 2.17")) + 1; }
    """
    compile_library(source, node.folder / "old.so")
    node.environment["LD_PRELOAD"] = str(node.folder / "old.so")
    if succeeds(node.spawn(node.python, "-V")) < "Python 3.14":
        node.check_start()
    else:
        refuses(node.start("--version"), r"needs glibc 2\.27 .* not glibc 2\.17; run it as `python3\.13 ")


def test_another_cpu_gets_one_line(bundle, tmp_path):
    foreign = Path(shutil.copy(bundle, tmp_path))
    here = platform.machine()
    edit_header(foreign, here.encode(), b"s390x".ljust(len(here)))
    refuses(start(sys.executable, foreign, "--version"), f"on s390x Linux .* not .* on {here} .*`make`")


def test_no_python_gets_one_line(bundle, tmp_path):
    refuses(start(bundle, "--version", env={"PATH": str(tmp_path)}), "3.10 .* no python3 on PATH")


def test_a_damaged_file_gets_one_line(bundle, tmp_path):
    damaged = Path(shutil.copy(bundle, tmp_path))
    with damaged.open("r+b") as file:
        file.seek(2_000_000)
        file.write(bytes(20_000_000))
    refuses(start(sys.executable, damaged, "--version", env={"HOME": tmp_path}), "damaged; copy it again")


def start(*command, **options):
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
