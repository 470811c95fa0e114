"""The built file finds a place for its cache, keeps it whole, and trusts only its own."""

import os
import shutil
import signal
import sys
import time

import pytest

from build import PYTHON_VERSIONS
from t4tool.version import __version__
from tests.channels import make_channel
from tests.distribution.nodes import CACHE_NAME, Node, compile_library, find_python, refuses, succeeds
from tests.faults import age, leave_lock, wait_until
from tests.synthetic import make_dataset

DAY = 24 * 3600


@pytest.fixture
def one_node(tmp_path, bundle):
    """For what does not depend on the Python version."""
    return Node(tmp_path, os.path.realpath(sys.executable), bundle)


def with_mounts(node, *mounts):
    """Give the node's commands empty file systems of their own, as (folder, options)."""
    script = "".join(f"mount -t tmpfs -o {options} none '{folder}' && " for folder, options in mounts)
    command = f'PATH="$PATH:{os.defpath}"; {script} exec "$@"'
    node.run_under("unshare", "--map-root-user", "--mount", "/bin/sh", "-c", command, "sh")


def test_a_warm_start_writes_nothing_and_compiles_nothing(node):
    node.environment |= {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPYCACHEPREFIX": str(node.tmp)}
    node.check_start()
    assert node.cached("main.*.pyc")
    before = {path: path.stat().st_mtime_ns for path in node.cache.rglob("*")}
    output = succeeds(node.start_script("print(*sys.modules)"))
    assert not {"launcher.cache", "zipfile", "numpy"} & set(output.split())
    assert {path: path.stat().st_mtime_ns for path in node.cache.rglob("*")} == before


def test_a_source_that_is_cut_short_during_a_run_is_unpacked_again(one_node):
    folder = make_channel(one_node.folder / "scene")
    one_node.check_start()
    lock = leave_lock(one_node.folder / "scene", seconds=0)
    job = one_node.start("pack", "scene")
    assert job.stdout.readline().startswith("WAITING")
    os.truncate(*one_node.cached("guards.py"), 0)
    age(lock)
    assert "PACKED" in succeeds(job)
    assert "already packed" in one_node.run("pack", folder)


def test_pythons_that_share_a_cache_each_load_their_own_modules(one_node):
    make_dataset(one_node.folder / "scene", frames=1)
    pythons = list(filter(None, map(find_python, PYTHON_VERSIONS)))
    for python in pythons * 2:
        assert "LIDAR_CONCAT" in succeeds(one_node.spawn(python, one_node.bundle, "info", "scene"))
    for one_node.python in pythons[0], pythons[-1]:
        succeeds(one_node.start_script("import numpy"))
    assert len(one_node.cached("modules.*")) == len(pythons)


@pytest.mark.parametrize("home", ["read-only", "missing"])
def test_without_a_usable_home(node, home):
    if home == "missing":
        node.home.rmdir()
    else:
        node.home.chmod(0o500)
        if os.geteuid() == 0:
            node.run_under("setpriv", "--bounding-set=-all")  # or root writes anywhere
    node.check_start()
    assert list(node.fallback.glob("*/t4tool"))
    assert not node.cache.parent.exists()


def test_a_fallback_does_not_outrank_a_better_place(one_node):
    one_node.home.rmdir()
    one_node.check_start()
    assert "launcher.cache" not in succeeds(one_node.start_script("print(*sys.modules)")).split()
    one_node.environment["XDG_CACHE_HOME"] = str(one_node.folder / "local")
    one_node.check_start()
    assert list(one_node.folder.glob("local/*/*/t4tool"))


def test_with_home_unset_and_no_account(node):
    del node.environment["HOME"]
    node.run_under("unshare", "--map-user=54321")
    node.check_start()
    assert list(node.tmp.glob("t4tool-54321/*/t4tool"))


@pytest.mark.parametrize("options", ["size=1m", "noexec"])
def test_with_a_full_or_noexec_home(one_node, options):
    with_mounts(one_node, (one_node.home, options))
    left = succeeds(one_node.spawn("sh", "-c", '"$0" --version && find ~ -type f', one_node.bundle))
    assert left.startswith(f"t4tool {__version__}") and left.count("\n") == 1
    assert list(one_node.tmp.glob("*/*/t4tool"))


def test_with_no_room_anywhere(one_node):
    one_node.own_the_bundle()
    one_node.bundle = "/proc/self/cwd/t4tool.pyz"  # still in reach once /tmp is covered
    one_node.environment = {"PATH": os.defpath, "HOME": "/tmp"}
    with_mounts(one_node, ("/tmp", "size=1m"), ("/var/tmp", "ro"))
    refuses(one_node.spawn(one_node.python, one_node.bundle), "No space left.*Read-only.*set TMPDIR")


@pytest.mark.parametrize(
    ("flock", "n_jobs"), [("errno = ENOSYS; return -1;", 2), ("return 0;", 16)], ids=["fails", "lets all in"]
)
def test_first_starts_at_once_whatever_flock_does(node, flock, n_jobs):
    library = node.folder / "flock.so"
    compile_library(f"#include <errno.h>\nint flock(int fd, int operation) {{ {flock} }}", library)
    node.environment["LD_PRELOAD"] = str(library)
    for job in [node.start("--version") for _ in range(n_jobs)]:
        assert __version__ in succeeds(job)
    assert not node.fallback.exists()
    make_dataset(node.folder / "scene", frames=1)
    assert "PACKED" in node.run("pack", "scene")


def test_a_kill_during_the_first_start(node):
    for number, sign in (signal.SIGINT, "*/*/*.py"), (signal.SIGKILL, "*/incoming*/*"):
        job = node.start("--version")
        wait_until(lambda: any(node.cache.glob(sign)))  # noqa: B023
        job.send_signal(number)
        assert job.communicate() == ("", "")
        assert job.returncode == -number
    node.check_start()
    assert not list(node.cache.glob("*/incoming*"))


def test_files_purged_from_the_cache_come_back(node):
    node.check_start()
    whole = {path: path.stat().st_size for path in node.cached("*") if path.suffix != ".pyc"}
    for pattern in "__init__.py", "_core.abi3.so", "modules.*", "*":
        for path in node.cached(pattern):
            path.unlink()
        node.check_start()
    for path in *node.cached("modules.*"), *node.cached("_cffi*.so"):
        os.truncate(path, 100)
    node.check_start()
    node.cached("libscipy_openblas*")[0].unlink()
    succeeds(node.start_script("import numpy"))
    assert {path: path.stat().st_size for path in whole} == whole
    assert not node.fallback.exists()


@pytest.mark.parametrize("flaw", ["world-writable", "group-writable", "another user's", "a link"])
def test_a_cache_that_others_can_change_is_not_run(one_node, flaw):
    one_node.check_start()
    (version,) = one_node.cache.glob("*/t4tool/version.py")
    version.write_text('__version__ = "X"'.ljust(version.stat().st_size))
    shutil.rmtree(version.parent / "__pycache__")
    assert one_node.run("--version").startswith("t4tool X ")
    if flaw == "a link":
        one_node.cache.symlink_to(one_node.cache.rename(one_node.folder / "elsewhere"))
    elif flaw == "another user's":
        if os.geteuid():
            pytest.skip("needs root")
        os.chown(one_node.cache, 54321, -1)
    else:
        one_node.cache.chmod(0o707 if flaw == "world-writable" else 0o770)
    one_node.check_start()


def test_a_job_is_not_misled_by_a_swap_of_the_cache(one_node):
    job = one_node.start_script("input(); import yaml; print(yaml.dump([1]), end='')")
    job.stdout.readline()
    shutil.copytree(one_node.cache.rename(one_node.folder / "moved"), one_node.cache)
    (module,) = one_node.cache.glob("*/yaml/__init__.py")
    module.write_text("raise SystemExit('swapped')".ljust(module.stat().st_size))
    assert job.communicate("\n") == ("- 1\n", "")


def test_only_old_and_long_superseded_builds_are_removed(one_node):
    one_node.environment["XDG_CACHE_HOME"] = str(one_node.folder)
    root = one_node.folder / CACHE_NAME
    root.mkdir(0o700)
    for ages, kept in ([1, 2, 3, 40], {1, 2, 3}), ([40, 50, 60], {40, 50}):
        for build in root.iterdir():
            shutil.rmtree(build)
        for days in ages:
            (root / f"aged{days}").mkdir()
            os.utime(root / f"aged{days}", (0, time.time() - days * DAY))
        one_node.check_start()
        assert {build.name for build in root.glob("aged*")} == {f"aged{days}" for days in kept}
