"""What a Python program sees under `run` and after `install()`."""

import errno
import pickle
import shlex
import shutil
from difflib import unified_diff
from pathlib import Path

import pytest

import t4tool
from tests.channels import (
    NOW,
    damage,
    frame,
    loose,
    make_channel,
    name_of,
    pack_of,
    snapshot,
    upstream_channel,
    write_table,
)
from tests.conftest import COMMAND, run_t4tool
from tests.distribution.nodes import find_python
from tests.view.scenes import FRAMES, add_links, run_script

SURVEY = Path(__file__).with_name("survey.py")


def survey(front, tree, *words, **options):
    code = f"import runpy; sys.argv += {list(words)}; runpy.run_path({str(SURVEY)!r}, run_name='__main__')"
    return run_script(front, tree, code, **options).splitlines()


def assert_same_lines(found, expected):
    differences = list(unified_diff(expected, found, "loose", "packed", n=0, lineterm=""))
    assert not differences, "\n".join(differences[:20])


def test_every_file_function_answers_as_on_the_loose_tree(front, trees):
    for tree in trees:
        add_links(tree)
    before, expected = snapshot(trees.packed), survey(None, trees.loose, "numpy")
    assert sum("00002.pcd.bin" in line for line in expected) > 100
    assert_same_lines(survey(front, trees.packed, "numpy"), expected)
    assert snapshot(trees.packed) == before


@pytest.mark.parametrize("version", ["3.7", "3.10", "3.13", "3.15"])
def test_other_pythons_with_nothing_installed_get_the_same_answers(trees, version):
    python = find_python(version) or pytest.skip(f"needs Python {version}")
    assert_same_lines(survey("run", trees.packed, python=python), survey(None, trees.loose, python=python))


def test_a_loose_file_wins_and_frames_have_the_permissions_of_their_pack(front, trees):
    folder = make_channel(trees.packed / "scene", {name_of(1): b"newer", name_of(7): b"only loose"})
    pack_of(folder).chmod(0o640)
    code = """
        assert sorted(os.listdir(LIDAR)) == [f"0000{i}.pcd.bin" for i in (0, 1, 2, 3, 7)]
        assert read(LIDAR + "/00001.pcd.bin") == b"newer" and os.path.getsize(LIDAR + "/00001.pcd.bin") == 5
        with open(FRAME, "rb") as file:
            assert os.stat(FRAME).st_mode == os.fstat(file.fileno()).st_mode == 0o100640
            assert failure(os.write, file.fileno(), b"x").errno == errno.EBADF
        assert read(f"/dev/fd/{os.open('.', os.O_RDONLY)}/{FRAME}") == read(FRAME)
        assert failure(read, "/at the top.pcd.bin").errno == errno.ENOENT
        assert os.stat(FRAME).st_mtime_ns == os.stat(LIDAR + ".pack").st_mtime_ns
    """
    run_script(front, trees.packed, code)


def break_index(folder):
    pack_of(folder).write_bytes(pack_of(folder).read_bytes()[:-100])


def empty_pack(folder):
    pack_of(folder).write_bytes(b"")


def link_to_nothing(folder):
    pack_of(folder).unlink()
    pack_of(folder).symlink_to("moved.pack")


def misname(folder):
    other = upstream_channel(folder.parents[2] / "upstream", "synthetic-shifted")
    shutil.copy(pack_of(other), pack_of(folder))
    write_table(folder, loose(other))


FAULTS = {
    break_index: "damaged pack",
    empty_pack: "damaged pack",
    link_to_nothing: "link",
    misname: "suspect",
}


@pytest.mark.parametrize(
    ("front", "fault"), [*(("run", fault) for fault in FAULTS), ("install", break_index)]
)
def test_an_unreadable_pack_is_an_error_and_never_an_absence(front, trees, fault):
    fault(trees.packed / "scene/data/LIDAR")
    code = f"""
        import numpy as np
        for call in read, os.stat, os.path.getsize, np.fromfile, lambda _: os.listdir(LIDAR):
            error = failure(call, FRAME)
            assert error.errno == errno.EIO and "LIDAR.pack" in str(error) and {FAULTS[fault]!r} in str(error)
        for search in glob.glob, lambda p: list(pathlib.Path().glob(p)), lambda _: list(os.walk("scene")):
            assert {FAULTS[fault]!r} in str(failure(search, LIDAR + "/*.pcd.bin"))
        assert os.path.exists(FRAME) and os.path.isfile(FRAME) and pathlib.Path(FRAME).is_file()
        assert os.access(FRAME, os.R_OK) and os.path.isdir(LIDAR) and glob.glob(FRAME)
        assert len(read("scene/data/DENSE/00000.pcd.bin")) == {len(FRAMES[name_of(0)])}
        shutil.rmtree("scene")
    """
    run_script(front, trees.packed, code, stderr=FAULTS[fault])


def test_a_damaged_frame_is_an_error_and_its_neighbours_are_read(front, trees):
    damage(trees.packed / "scene/data/LIDAR.pack", name_of(0))
    code = f"""
        import numpy as np
        for call in read, np.fromfile, lambda path: np.fromfile(path, "f4"), lambda path: os.open(path, 0):
            error = failure(call, FRAME)
            assert error.errno == errno.EIO and "cannot decode 00000.pcd.bin" in str(error)
        assert read(LIDAR + "/00002.pcd.bin") == {FRAMES[name_of(2)]!r}
    """
    run_script(front, trees.packed, code)


def test_the_packs_of_other_programs_are_ordinary_files(tmp_path):
    for folder in "objects/pack", "data":
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "pack-1.pack").write_bytes(b"PACK\0\0\0\2 of git")
    code = "print(sorted(glob.glob('**', recursive=True)), os.path.exists('data/pack-1'))"
    assert run_script("run", tmp_path, code) == run_script(None, tmp_path, code)


def test_folders_whose_absolute_path_cannot_be_used_are_listed_as_ever(tmp_path):
    code = """
        for _ in range(25):
            os.mkdir("x" * 200)
            os.chdir("x" * 200)
        open("file.pcd.bin", "x").close()
        assert os.listdir() == glob.glob("*") == ["file.pcd.bin"] and not os.path.exists("other.pcd.bin")
        os.remove("file.pcd.bin")
        for _ in range(25):
            os.chdir("..")
            os.rmdir("x" * 200)
    """
    run_script("run", tmp_path, code)


def test_frames_can_be_created_and_changed_and_the_pack_stays(front, trees):
    packs = {path: path.read_bytes() for path in trees.packed.rglob("*pack")}
    code = """
        import numpy as np
        def afresh(action):
            shutil.rmtree(LIDAR, ignore_errors=True)
            action()
            print(sorted((path, hash(tuple(read(path)))) for path in glob.glob(LIDAR + "/*.bin")))
        def write(name, mode):
            with open(f"{LIDAR}/{name}.pcd.bin", mode) as file:
                file.write(b"new!")
        def change_in_place():
            points = np.memmap(FRAME, np.float32)
            points[3] = 1
            points.flush()
        def by_renaming():
            pathlib.Path("temporary").write_bytes(b"renamed")
            os.replace("temporary", LIDAR + "/00008.pcd.bin")
        for action in [
            lambda: write("00009", "wb"), lambda: write("00009", "xb"), lambda: write("00009", "ab"),
            lambda: write("00002", "wb"), lambda: write("00002", "ab"), lambda: write("00002", "r+b"),
            lambda: print(failure(write, "00002", "xb").errno),
            lambda: print(failure(write, "00009", "r+b").errno),
            lambda: np.ones(5, "f4").tofile(LIDAR + "/00004.pcd.bin"), pathlib.Path(FRAME).touch,
            change_in_place, by_renaming,
            lambda: os.makedirs(LIDAR + "/more/folders"), lambda: os.makedirs(LIDAR, exist_ok=True),
            lambda: shutil.copy("scene/data/DENSE/00001.pcd.bin", LIDAR + "/00005.pcd.bin"),
        ]:
            afresh(action)
    """
    restoring = code.replace("ignore_errors=True)", "); shutil.copytree('scene/data/DENSE', LIDAR)")
    assert run_script(front, trees.packed, code) == run_script(None, trees.loose, restoring)
    assert {path: path.read_bytes() for path in trees.packed.rglob("*pack")} == packs


def test_a_packed_frame_cannot_be_removed_and_does_not_seem_absent(trees):
    before = snapshot(trees.packed)
    code = """
        for call, *arguments in [
            (os.remove, FRAME), (os.rename, FRAME, "moved"), (os.chmod, FRAME, 0), (os.truncate, FRAME, 0),
            (os.link, FRAME, "linked"), (os.rmdir, LIDAR), (os.rename, LIDAR, "moved"),
            (shutil.rmtree, LIDAR),
        ]:
            error = failure(call, *arguments)
            assert error.errno == errno.EROFS and "t4tool unpack" in str(error), (call, error)
        assert failure(os.remove, LIDAR + ".pack/").errno == errno.ENOTDIR
        assert failure(os.remove, LIDAR + "/00009.pcd.bin").errno == errno.ENOENT
    """
    run_script("run", trees.packed, code)
    assert snapshot(trees.packed) == before


def test_copytree_and_rmtree_work_on_a_packed_scene(trees):
    make_channel(trees.packed / "scene", {name_of(2): FRAMES[name_of(2)]})
    code = """
        shutil.copytree("scene", "copy")
        shutil.copytree("scene/data/DENSE", "channel")
        shutil.rmtree("scene")
    """
    run_script("run", trees.packed, code)
    copied = {
        name: content for name, content in snapshot(trees.packed / "copy").items() if "pack" not in name
    }
    assert copied == snapshot(trees.loose / "scene")
    assert loose(trees.packed / "channel") == FRAMES and not (trees.packed / "scene").exists()


def test_a_program_can_work_in_a_channel_that_has_no_folder(trees):
    code = """
        os.chdir(LIDAR)
        for _ in range(2):
            assert len(glob.glob("*.pcd.bin")) == 4 and os.getcwd().endswith(LIDAR)
            assert read("00000.pcd.bin") == read("../DENSE/00000.pcd.bin")
            assert read("00000.pcd.bin") == read(os.path.abspath("00000.pcd.bin"))
            if os.stat(".").st_nlink:
                os.rmdir(os.getcwd())  # as `delete` does
    """
    run_script("run", trees.packed, code)


def test_t4tool_sees_the_real_files_in_every_thread(front, trees):
    code = f"""
        import numpy as np, subprocess, t4tool
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(2) as threads:
            readers = threads.map(read, [FRAME] * 200)
            assert threads.submit(t4tool.delete_loose_frames, LIDAR, min_age=0).result() == 0
            assert t4tool.pack_directory(LIDAR) is None
            assert len(set(readers)) == 1
        frames = (np.fromfile(path, "f4").reshape(-1, 5) for path in sorted(glob.glob(LIDAR + "/*")))
        t4tool.write_pack("again.pack", frames, t4tool.PackLayout.from_num_pts_feats(5))
        for words in ["info", "--json"], ["delete", "--min-age", "0"], ["unpack"]:
            subprocess.run([*{COMMAND}, *words, "scene"], check=True)
    """
    twin = trees.copy(trees.packed.parent / "twin").packed
    commands = ["info", "--json"], ["delete", "--min-age", "0"], ["unpack"]
    plain = "".join(run_t4tool(*words, "scene", cwd=twin).stdout for words in commands)
    assert run_script(front, trees.packed, code) == plain
    assert loose(trees.packed / "scene/data/LIDAR") == FRAMES
    assert t4tool.read_bytes(trees.packed / "again" / name_of(0)) == FRAMES[name_of(0)]


def test_threads_and_workers_of_every_kind_read_the_right_frames(front, trees):
    (trees.packed / "loading.py").write_text(
        "import pathlib\ndef load(path): return pathlib.Path(path).read_bytes()"
    )
    code = """
        import multiprocessing, subprocess
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        from loading import load
        paths = sorted(glob.glob("scene/data/*/*.pcd.bin")) * 20
        expected = [read("../loose/" + path) for path in paths]
        with ThreadPoolExecutor(24) as pool:
            assert list(pool.map(load, paths)) == expected and len(paths) == 160
        for method in "fork", "spawn", "forkserver":
            with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
                results = pool.map(load, paths, chunksize=8)
                assert list(map(load, paths)) == expected == list(results)
        by_shell = "sh", "-c", '"$0" "$@"', sys.executable, "-c", f"open({FRAME!r}).close()"
        subprocess.run(by_shell, check=True)
    """
    run_script(front, trees.packed, code)


def test_children_get_the_hook_whatever_their_parent_does_to_the_environment(front, trees):
    code = """
        import multiprocessing, subprocess
        child = [sys.executable, "-c", f"import os, sys; print(os.path.exists({LIDAR!r}), sys.path[1])"]
        subprocess.run(child, env={"PYTHONPATH": "/one"})
        os.waitpid(os.posix_spawn(child[0], child, {b"PYTHONPATH": b"/two"}), 0)
        os.environ.clear()
        os.environ["PYTHONPATH"] = "/three"
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(os.path.isdir, [LIDAR])
        del pool
        os.execv(child[0], child)
    """
    assert run_script(front, trees.packed, code) == "True /one\nTrue /two\nTrue /three\n"


def test_nightly_runs_beside_a_reader_go_unnoticed(trees):
    nightly = "unpack", "repack --codec dense", "delete --min-age 0", "repack --codec v1"
    script = "; ".join(f"{shlex.join(COMMAND)} {words} -q scene/data/LIDAR" for words in nightly)
    code = f"""
        import subprocess
        expected = {{name: read("../loose/" + LIDAR + "/" + name) for name in os.listdir(LIDAR)}}
        nightly = subprocess.Popen(["sh", "-ec", {script!r}])
        while nightly.poll() is None:
            assert "LIDAR" in os.listdir("scene/data") and os.path.isdir(LIDAR)
            entries = [entry for entry in os.scandir(LIDAR) if entry.name.endswith(".pcd.bin")]
            assert {{entry.name: read(entry) for entry in entries}} == expected
            assert all(entry.stat().st_size == len(expected[entry.name]) for entry in entries)
        assert nightly.returncode == 0
    """
    run_script("run", trees.packed, code)


def test_descriptors_stay_few_and_open_frames_keep_their_bytes(front, trees):
    code = """
        import numpy as np
        held, mapped, expected = open(FRAME, "rb"), np.memmap(FRAME, "u1", "r"), read("../loose/" + FRAME)
        before = len(os.listdir("/proc/self/fd"))
        for path in glob.glob("scene/data/*/*.pcd.bin") * 5:
            read(path), np.fromfile(path, "f4"), os.close(os.open(path, 0)), failure(read, path + "x.pcd.bin")
        assert len(os.listdir("/proc/self/fd")) == before
        assert held.read() == mapped.tobytes() == expected
        held.close()
    """
    run_script(front, trees.packed, code)


def test_installing_reaches_earlier_imports_and_is_done_once(trees):
    code = """
        from os import listdir
        import numpy as np, tarfile, t4tool
        assert not os.path.exists(FRAME)
        t4tool.install()
        first, variable = os.stat, os.environ["PYTHONPATH"]
        t4tool.install()
        assert os.stat is first and os.environ["PYTHONPATH"] == variable
        assert len(listdir(LIDAR)) == 4 and np.fromfile(FRAME, "f4").size == 45000
        tarfile.open(fileobj=io.BytesIO(), mode="w").add(FRAME)
    """
    run_script(None, trees.packed, code)


def test_copies_of_frames_without_checksums_do_not_vouch_for_their_pack(tmp_path):
    folder = upstream_channel(tmp_path / "scene", "real-names")
    shutil.rmtree(folder)
    run_script("run", tmp_path, "shutil.copytree('scene', 'copy')")
    assert run_t4tool("unpack", folder).returncode == 0
    dates = [
        {path.stat().st_mtime for path in (tmp_path / root).rglob("*.bin")} for root in ("scene", "copy")
    ]
    assert dates[0] == dates[1] != {pack_of(folder).stat().st_mtime} and len(dates[0]) == 1


def test_a_pack_that_a_killed_run_left_in_its_lock_is_still_seen(front, trees):
    pack = trees.packed / "scene/data/LIDAR.pack"
    owner = pack.with_name("LIDAR.pack.lock") / "owner"
    owner.mkdir(parents=True)
    pack.rename(owner / "0123-4567.pack")
    code = """
        assert len(glob.glob("scene/data/*/*.pcd.bin")) == 8 and os.path.isdir(LIDAR)
        assert read(FRAME) == read("../loose/" + FRAME)
    """
    run_script(front, trees.packed, code)


def test_deleting_says_how_other_programs_read_the_frames(tmp_path):
    folder = make_channel(tmp_path)
    steps = ["pack"], ["delete", *NOW, "--dry-run"], ["delete", *NOW], ["delete", *NOW]
    assert [run_t4tool(*words, folder).stdout.count("`t4tool run") for words in steps] == [0, 0, 1, 0]


def test_read_bytes_needs_no_hook(trees, monkeypatch):
    add_links(trees.packed)
    make_channel(trees.packed / "scene", {name_of(1): frame(5)})
    monkeypatch.chdir(trees.packed)
    for path in (
        "scene/data/DENSE/00000.pcd.bin",
        b"linked/data/SOME/first.pcd.bin",
        Path("linked/data/CHAIN/00000.pcd.bin"),
    ):
        assert t4tool.read_bytes(path) == FRAMES[name_of(0)]
    assert t4tool.read_bytes("scene/data/LIDAR/00001.pcd.bin") == frame(5)
    assert t4tool.read_bytes("scene/data/CAM/00000.jpg") == b"picture"
    with pytest.raises(FileNotFoundError, match="00009"):
        t4tool.read_bytes("scene/data/LIDAR/00009.pcd.bin")
    damage(trees.packed / "scene/data/LIDAR.pack", name_of(2))
    with pytest.raises(OSError, match="damaged pack") as raised:
        t4tool.read_bytes("scene/data/LIDAR/00002.pcd.bin")
    error = pickle.loads(pickle.dumps(raised.value))  # as a worker passes it on
    assert isinstance(error, t4tool.DataError) and (error.errno, str(error)) == (errno.EIO, str(raised.value))
