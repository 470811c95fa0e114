"""Workers that meet on one channel, in interleavings that are chosen rather than left to chance."""

import errno
import os
import shutil
import time

import pytest

import t4tool
from t4tool.channel import lock
from tests.channels import (
    DENSE,
    NOW,
    assert_fails,
    assert_succeeds,
    dense_of,
    frame,
    frames_in,
    loose,
    make_channel,
    name_of,
    pack_of,
    packed,
    snapshot,
    write_table,
)
from tests.faults import (
    LOCK,
    OWNER,
    Child,
    add_pack,
    age,
    before,
    failing,
    killed_at,
    leave_lock,
    owners,
    restore,
    run,
    run_here,
    stalled_at,
    start,
    undisturbed,
    wait_until,
    without_links,
)

FIRST, SECOND, THIRD = map(name_of, range(3))
FRAMES = {FIRST: frame(0), SECOND: frame(1)}
PACK, DELETE, UNPACK = ["pack", *NOW], ["delete", *NOW], ["unpack", "--wait", 0]
OVERWRITE, PACK_AND_DELETE = [*PACK, "--overwrite"], [*PACK, "--delete-loose"]
MERGE = ["repack", "--wait", 0]
TO_DENSE, TO_V1 = [*MERGE, *DENSE], [*MERGE, "--codec", "v1"]


@pytest.fixture
def folder(tmp_path):
    return make_channel(tmp_path, FRAMES)


TAKING_THE_LOCK = f"mkdir {OWNER}", f"listdir {LOCK}"


def run_all(root, *commands):
    for command in commands:
        assert_succeeds(run_here(root, *command))


def each_step(root, command, *, after=f"lstat {LOCK}", hook=undisturbed):
    """Yield the command's steps that follow `after`, with `root` put back as it is now before each."""
    files = snapshot(root)
    steps = run(root, *command, hook=hook).steps
    first = -1
    for start_of_text in [after] if isinstance(after, str) else after:
        first = next(step.number for step in steps[first + 1 :] if str(step).startswith(start_of_text))
    for step in steps[first + 1 :]:
        # Others cannot tell the steps on a descriptor apart, so the first of those stands for them all.
        if step.call in ("fstat", "close", "write", "fchmod") or steps[step.number - 1][1:] == step[1:]:
            continue
        restore(root, files)
        age_all(root)
        yield step


def age_all(root):
    for owner in owners(root):
        age(owner)


def frames_of(folder):
    """What a reader finds: the loose file, or else the packed frame."""
    return (packed(folder) if pack_of(folder).exists() else {}) | loose(folder)


def files_in(root):
    return {name: content for name, content in snapshot(root).items() if content is not None}


@pytest.mark.parametrize(
    ("set_up", "command"),
    [([], PACK), ([PACK], OVERWRITE), ([PACK], DELETE), ([PACK_AND_DELETE], UNPACK)],
    ids=["pack", "overwrite", "delete", "unpack"],
)
def test_a_holder_that_wakes_up_after_a_takeover_changes_nothing(tmp_path, folder, set_up, command):
    run_all(tmp_path, *set_up)
    newer = {FIRST: frame(7), SECOND: frame(8), THIRD: frame(9)}
    for step in each_step(tmp_path, command, after=TAKING_THE_LOCK):
        with start(tmp_path, *command, hook=stalled_at(step.number)) as holder:
            assert holder.has_stalled()
            age_all(tmp_path)
            run_all(tmp_path, UNPACK if set_up else PACK)
            make_channel(tmp_path, newer)
            run_all(tmp_path, [*OVERWRITE, "--delete-loose"])
            make_channel(tmp_path, {FIRST: frame(10), SECOND: FRAMES[SECOND]})  # each the only copy
            before_waking = files_in(tmp_path)
            done = holder.finish()
        assert done.returncode in (0, 75), (step, done.stderr)
        assert list(map(str, done.steps)).count(f"mkdir {OWNER}") == 1
        assert files_in(tmp_path) == before_waking, step
        assert not (tmp_path / LOCK).exists()


@pytest.mark.parametrize(("there", "back"), [(TO_DENSE, TO_V1), (TO_V1, TO_DENSE)], ids=["dense", "v1"])
def test_a_converter_that_wakes_up_after_a_takeover_changes_nothing(tmp_path, folder, there, back):
    run_all(tmp_path, PACK_AND_DELETE, back)
    for step in each_step(tmp_path, there, after=TAKING_THE_LOCK):
        with start(tmp_path, *there, hook=stalled_at(step.number)) as holder:
            assert holder.has_stalled()
            age_all(tmp_path)
            make_channel(tmp_path, {THIRD: frame(2)})
            run_all(tmp_path, PACK_AND_DELETE, back)  # the pack that it means to remove is now the only one
            before_waking = files_in(tmp_path)
            done = holder.finish()
        assert done.returncode in (0, 75), (step, done.stderr)
        assert files_in(tmp_path) == before_waking, step
        assert frames_in(tmp_path / next(iter(before_waking))) == {**FRAMES, THIRD: frame(2)}
        assert not (tmp_path / LOCK).exists()


@pytest.mark.parametrize("change", [MERGE, TO_DENSE], ids=["v1", "dense"])
def test_a_reader_finds_every_frame_whenever_a_merge_passes(tmp_path, folder, change):
    run_all(tmp_path, PACK_AND_DELETE)
    make_channel(tmp_path, {THIRD: frame(2)})
    run_all(tmp_path, [*PACK_AND_DELETE, *DENSE])
    command = [*UNPACK, "--out", tmp_path / "out"]  # which takes no lock on its source
    for step in each_step(tmp_path, command, after="scandir data"):
        if step.path.startswith("data/"):
            with start(tmp_path, *command, hook=stalled_at(step.number)) as reader:
                assert reader.has_stalled()
                run_all(tmp_path, change)
                assert_succeeds(reader.finish())
            assert {path.name for path in tmp_path.glob("out/**/*.bin")} == {FIRST, SECOND, THIRD}, step


@pytest.mark.parametrize("links", [undisturbed, without_links], ids=["link", "rename"])
def test_a_breaker_that_wakes_up_after_another_breaker_changes_nothing(tmp_path, folder, links):
    run_all(tmp_path, PACK)
    leave_lock(tmp_path, {THIRD: frame(2), "0.tmp": b"half a pack"})
    for step in each_step(tmp_path, ["repack", "--wait", 0], hook=links):
        with start(tmp_path, "repack", "--wait", 0, hook=stalled_at(step.number, links)) as breaker:
            assert breaker.has_stalled()
            age_all(tmp_path)
            run_all(tmp_path, PACK_AND_DELETE)
            make_channel(tmp_path, {THIRD: frame(9)})
            before_waking = files_in(tmp_path)
            assert breaker.finish().returncode in (0, 75), step
        assert files_in(tmp_path) == before_waking, step
        assert packed(folder) == {**FRAMES, THIRD: frame(2)}
        assert not (tmp_path / LOCK).exists()


def test_a_holder_that_wakes_up_while_its_lock_is_broken_loses_nothing(tmp_path, folder):
    """The holder has a changed frame in its folder, or is about to, as the breaker takes each step."""
    run_all(tmp_path, PACK)
    files, expected = snapshot(tmp_path), {**FRAMES, FIRST: frame(9, 31)}
    moving = f"rename data/LIDAR/{FIRST}"
    for holders_step in moving, f"open {OWNER}/{FIRST}":
        for breakers_step in "listdir " + OWNER, "link ", "fsync data/LIDAR", "unlink ", "mkdir " + OWNER:
            restore(tmp_path, files)
            change = before(
                f"lstat data/LIDAR/{FIRST}", lambda: make_channel(tmp_path, {FIRST: expected[FIRST]})
            )
            with start(tmp_path, *DELETE, hook=stalled_at(holders_step, change)) as holder:
                assert holder.has_stalled()
                age_all(tmp_path)
                with start(tmp_path, *UNPACK, hook=stalled_at(breakers_step)) as breaker:
                    breaker.has_stalled()
                    assert_fails(holder.finish(), 75)
                    assert breaker.finish().returncode in (0, 75)
            assert loose(folder) == expected
            assert not (tmp_path / LOCK).exists()


def test_two_takers_never_both_hold_the_lock(tmp_path, folder):
    for step in each_step(tmp_path, PACK):
        if step.call == "create":
            break
        with start(tmp_path, *PACK, hook=stalled_at(step.number, stalled_at("create"))) as first:
            assert first.has_stalled()
            with start(tmp_path, *PACK, hook=stalled_at("create")) as second:
                second_writes = second.has_stalled()
                first.resume()
                assert first.has_stalled() != second_writes, step
                assert sorted([first.finish().returncode, second.finish().returncode]) == [0, 75]
        assert packed(folder) == FRAMES


def test_a_live_holder_is_left_alone(tmp_path, folder):
    with start(tmp_path, *PACK, hook=stalled_at("fsync")) as holder:
        assert holder.has_stalled()
        age(*owners(tmp_path), lock.STALE_SECONDS - 10)
        files = snapshot(tmp_path)
        for command in PACK, [*PACK, "-n"], DELETE:
            assert_fails(run(tmp_path, *command), 75, tmp_path / LOCK, f"process {holder.pid} on ")
        assert snapshot(tmp_path) == files
        assert_succeeds(holder.finish(), "PACKED")


def test_a_dead_process_of_this_machine_is_stale_at_once(tmp_path, folder):
    run(tmp_path, *PACK, hook=killed_at("fsync"))
    assert owners(tmp_path)
    assert_succeeds(run(tmp_path, *PACK), "PACKED")
    assert not (tmp_path / LOCK).exists()


def test_a_process_id_from_another_boot_or_namespace_proves_nothing(tmp_path, folder):
    run(tmp_path, *PACK, hook=killed_at("fsync"))
    (owner,) = owners(tmp_path)
    host, pid, _, random = owner.name.rsplit(".", 3)
    owner = owner.rename(owner.with_name(f"{host}.{pid}.elsewhere.{random}"))
    assert_fails(run(tmp_path, *PACK), 75, f"process {pid} on {host}", "120 s")
    age(owner)
    assert_succeeds(run(tmp_path, *PACK), "PACKED")


def test_a_process_is_not_kept_out_by_a_lock_that_it_failed_to_release(tmp_path, folder):
    def pack_twice():
        with pytest.raises(OSError):
            t4tool.pack_directory(folder)
        assert t4tool.delete_loose_frames(folder, min_age=0) == 2

    failures = [failing(f"rmdir {OWNER}", errno.EIO)]

    def hook(step, proceed):
        return (failures.pop() if failures and step.call == "rmdir" else undisturbed)(step, proceed)

    with Child(pack_twice, tmp_path, hook) as child:
        assert_succeeds(child.finish())


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_ages_go_by_the_clock_of_the_file_system(tmp_path, folder, skew):
    def skewed():
        real = time.time
        return before(0, lambda: setattr(time, "time", lambda: real() + skew))

    owner = leave_lock(tmp_path, seconds=60)
    assert_fails(run(tmp_path, *PACK, hook=skewed()), 75, "process 4711 on node7")
    age(owner)
    assert_succeeds(run(tmp_path, *PACK, hook=skewed()), "PACKED")
    assert_fails(run(tmp_path, *DELETE, "--min-age", 600, hook=skewed()), 75, "--min-age")
    assert_succeeds(run(tmp_path, *DELETE, "--min-age", 1e-9, hook=skewed()), "DELETED")


def test_the_heartbeat_keeps_a_slow_holder_fresh(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(lock, "_BEAT_SECONDS", 0.01)
    with start(tmp_path, *PACK, hook=before("fsync", lambda: time.sleep(60))):
        wait_until(lambda: list(tmp_path.glob(f"{LOCK}/*/0.tmp")))
        (owner,) = owners(tmp_path)
        for _ in range(2):
            age(owner)
            wait_until(lambda: time.time() - owner.stat().st_mtime < 60, seconds=10)
        assert_fails(run(tmp_path, *PACK), 75)


def test_nothing_to_do_takes_no_lock(tmp_path, folder):
    run_all(tmp_path, PACK)
    for command in PACK, UNPACK, ["repack"], ["verify"], ["info"], [*DELETE, "-n"]:
        done = run(tmp_path, *command)
        assert_succeeds(done)
        assert not any(step.changes for step in done.steps)


def test_clearing_a_lock_keeps_the_newer_of_two_frames(tmp_path, folder):
    leave_lock(tmp_path, {FIRST: frame(9), THIRD: frame(2)})
    run_all(tmp_path, PACK)
    assert loose(folder) == packed(folder) == {**FRAMES, THIRD: frame(2)}


def test_a_frame_that_cannot_be_put_back_stays_in_the_lock(tmp_path, folder):
    owner = leave_lock(tmp_path, {THIRD: frame(2)})
    assert_fails(run(tmp_path, *PACK, hook=failing("link ", errno.EDQUOT)), 3, THIRD, "quota")
    assert loose(owner) == {THIRD: frame(2)}


@pytest.mark.parametrize("stranger", ["node7.4711.another-boot.0a1b2c/notes.txt", "notes.txt"])
def test_what_t4tool_did_not_put_in_a_lock_is_not_removed(tmp_path, folder, stranger):
    owner = leave_lock(tmp_path)
    (tmp_path / LOCK / stranger).touch()
    age(owner)
    assert_fails(run(tmp_path, *PACK), 1, "notes.txt", "did not put")
    assert (tmp_path / LOCK / stranger).exists()


@pytest.mark.parametrize("link", [LOCK, f"{LOCK}/node7.4711.another-boot.0a1b2c"])
def test_a_link_in_place_of_a_lock_is_not_followed(tmp_path, link):
    root, elsewhere = tmp_path / "scene", make_channel(tmp_path / "elsewhere", {THIRD: frame(2)})
    make_channel(root, FRAMES)
    (root / link).parent.mkdir(exist_ok=True)
    (root / link).symlink_to(elsewhere)
    age(elsewhere)
    assert_fails(run(root, *PACK), 1, root / link, "move it")
    assert os.listdir(elsewhere) == [THIRD]


def test_an_nfs_leftover_is_busy_for_a_breaker(tmp_path, folder):
    owner = leave_lock(tmp_path, {".nfs000000000001": b"", THIRD: frame(2)})
    assert_fails(run(tmp_path, *PACK), 75)
    assert THIRD in loose(folder) and not pack_of(folder).exists()
    (owner / ".nfs000000000001").unlink()
    age(owner)
    assert_succeeds(run(tmp_path, *PACK), "PACKED")


def test_an_nfs_leftover_is_no_failure_on_release(tmp_path, folder):
    leave = before("unlink", lambda: (owners(tmp_path)[0] / ".nfs000000000001").touch())
    assert_succeeds(run(tmp_path, *PACK_AND_DELETE, hook=leave), "DELETED")
    (owners(tmp_path)[0] / ".nfs000000000001").unlink()
    assert_succeeds(run(tmp_path, *PACK), "SKIP")
    assert os.listdir(folder.parent) == ["LIDAR.pack"]


def rewrite(path):
    """Change a file in place and put its mtime back, so that only its ctime tells."""
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_bytes(frame(9))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def replace(path):
    status, new = path.stat(), path.with_name("new")
    new.write_bytes(frame(9))
    os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))
    new.rename(path)


def extend(path):
    with path.open("ab") as file:
        file.write(frame(9))


@pytest.mark.parametrize("change", [rewrite, replace, extend, os.unlink])
def test_a_frame_that_changes_at_any_step_is_never_taken_for_a_match(tmp_path, folder, change):
    (folder / FIRST).unlink()
    changed = {os.unlink: None, extend: FRAMES[SECOND] + frame(9)}.get(change, frame(9))
    for step in each_step(tmp_path, PACK_AND_DELETE):
        # Between its last look and the move, nothing can tell a forged mtime: a move changes the ctime.
        if str(step) == f"{'lstat data/LIDAR/' if change is rewrite else f'lstat {OWNER}/'}{SECOND}":
            break
        done = run_here(tmp_path, *PACK_AND_DELETE, hook=before(step.number, lambda: change(folder / SECOND)))
        assert done.returncode in (0, 1, 75), (step, done.stderr)
        if changed:
            assert frames_of(folder) == {SECOND: changed}, step
        else:
            assert frames_of(folder) in ({}, {SECOND: FRAMES[SECOND]})
            assert "1 loose frame" not in done.stdout
        assert not (tmp_path / LOCK).exists()


def test_a_frame_that_grows_on_its_way_into_the_lock_is_put_back(tmp_path, folder):
    run_all(tmp_path, PACK)
    grow = before(f"open {OWNER}/{SECOND}", lambda: extend(owners(tmp_path)[0] / SECOND))
    assert_fails(run(tmp_path, *DELETE, hook=grow), 75, folder / SECOND, "1 of 2")
    assert loose(folder) == {SECOND: FRAMES[SECOND] + frame(9)}


def test_a_frame_that_is_only_touched_is_compared_again_and_deleted(tmp_path, folder):
    run_all(tmp_path, PACK)
    touch = before("fsync", lambda: os.utime(folder / SECOND, (1e9, 1e9)))
    assert_succeeds(run(tmp_path, *DELETE, hook=touch), "2 loose frames")


def test_a_frame_that_arrives_during_a_deletion_stays(tmp_path, folder):
    run_all(tmp_path, PACK)
    arrive = before("rename", lambda: (folder / THIRD).write_bytes(frame(2)))
    assert_succeeds(run(tmp_path, *DELETE, hook=arrive), "2 loose frames")
    assert loose(folder) == {THIRD: frame(2)}


@pytest.mark.parametrize("links", [undisturbed, without_links], ids=["link", "rename"])
def test_unpack_does_not_replace_a_frame_that_arrives_meanwhile(tmp_path, folder, links):
    run_all(tmp_path, PACK_AND_DELETE)
    arrive = before("link ", lambda: (folder / FIRST).write_bytes(frame(9)), links)
    assert_fails(run(tmp_path, *UNPACK, hook=arrive), 75, folder / FIRST)
    assert loose(folder)[FIRST] == frame(9)


@pytest.mark.parametrize(("old", "new"), [("v1", "dense"), ("dense", "v1")])
@pytest.mark.parametrize(
    "command", [UNPACK, DELETE, PACK_AND_DELETE, ["repack", "-l", 1]], ids=lambda command: command[0]
)
def test_a_pack_of_the_other_kind_that_comes_just_before_the_lock_counts(tmp_path, command, old, new):
    folder = make_channel(tmp_path, {**FRAMES, FIRST: frame(0)[:200]})
    run_all(tmp_path, [*PACK, "--codec", old])
    (folder / SECOND).unlink()
    with start(tmp_path, *command, hook=stalled_at(f"mkdir {LOCK}")) as late:
        assert late.has_stalled()
        add_pack(pack_of(folder) if new == "v1" else dense_of(folder), {FIRST: frame(0)})
        (folder / FIRST).unlink()
        assert_succeeds(late.finish())
    assert {name: t4tool.read_points(folder / name).tobytes() for name in FRAMES} == FRAMES


def test_a_frame_that_has_grown_since_it_was_compared_stays_where_readers_see_it(tmp_path):
    folder = make_channel(tmp_path, {FIRST: frame(0)[:200]})
    run_all(tmp_path, PACK)
    grow = before("fsync data/LIDAR.pack", lambda: (folder / FIRST).write_bytes(frame(0)))
    done = run(tmp_path, *DELETE, hook=grow)
    assert_fails(done, 75, folder / FIRST)
    assert not [step for step in done.steps if step.call == "rename"]


def test_a_pack_is_found_while_it_changes_its_kind(tmp_path, folder):
    run_all(tmp_path, [*PACK_AND_DELETE, *DENSE])
    for call, look, expected in [
        ("open", lambda: t4tool.find_pack(folder / FIRST), pack_of(folder)),
        ("lstat", lambda: t4tool.verify_pack(folder), []),
    ]:
        run_all(tmp_path, TO_DENSE)
        with Child(lambda: print(look()), tmp_path, stalled_at(f"{call} data/LIDAR.dpack")) as reader:  # noqa: B023
            assert reader.has_stalled()
            run_all(tmp_path, TO_V1)
            assert reader.finish().stdout == f"{expected}\n"


@pytest.mark.parametrize(
    ("set_up", "command", "last_chance"),
    [([], PACK, "link "), ([PACK], OVERWRITE, "rename "), ([PACK], DELETE, "rename ")],
    ids=["pack", "overwrite", "delete"],
)
def test_a_pack_that_t4_devkit_puts_in_place_is_respected(tmp_path, set_up, command, last_chance):
    root, theirs = tmp_path / "scene", make_channel(tmp_path / "theirs", {THIRD: frame(2)})
    folder = make_channel(root, {FIRST: frame(0)})
    run_all(tmp_path / "theirs", PACK)
    run_all(root, *set_up)

    def put_in_place():
        os.rename(shutil.copy(pack_of(theirs), tmp_path), pack_of(folder))

    files = snapshot(root)
    steps = [step for step in run(root, *command).steps if f"{step} ".startswith(f"{last_chance.strip()} ")]
    restore(root, files)
    # No rename replaces only a certain file, so the look at the pack just before it is the last chance.
    last = steps[-1].number - (4 if command is OVERWRITE else 0)
    for step in each_step(root, command):
        if step.number > last:
            break
        run_here(root, *command, hook=before(step.number, put_in_place))
        assert frames_of(folder) == {FIRST: frame(0), THIRD: frame(2)}, step


@pytest.mark.parametrize(("command", "call"), [(DELETE, "rename "), (UNPACK, "link ")])
def test_a_move_across_file_systems_is_refused_and_not_copied(tmp_path, folder, command, call):
    """Bind mounts and project quotas give EXDEV within what looks like one file system."""
    run_all(tmp_path, PACK)
    (folder / FIRST).unlink()
    files = snapshot(tmp_path)
    assert_fails(run(tmp_path, *command, hook=failing(call, errno.EXDEV)), 1, folder, "file systems")
    assert snapshot(tmp_path) == files


@pytest.mark.parametrize("linked", ["data/LIDAR", "data/LIDAR.pack"])
def test_an_io_error_does_not_hide_a_link(tmp_path, linked):
    root = tmp_path / "scene"
    folder = make_channel(root, FRAMES)
    run_all(root, PACK)
    (root / linked).symlink_to((root / linked).rename(tmp_path / "elsewhere"))
    for step in run(root, *DELETE).steps:
        if str(step) == f"lstat {linked}":
            assert run(root, *DELETE, hook=failing(step.number, errno.EIO)).returncode in (1, 3)
            assert loose(folder) == FRAMES


def test_a_busy_channel_is_tried_again_after_the_others(tmp_path):
    folders = [make_channel(tmp_path / scene, FRAMES) for scene in "ab"]
    owner = leave_lock(tmp_path / "a", seconds=0)
    with start(tmp_path, "pack", "--wait", 60) as packer:
        wait_until(lambda: "WAITING" in packer.stdout)
        assert [pack_of(folder).exists() for folder in folders] == [False, True]
        age(owner)
        assert_succeeds(packer.finish(), "2 packed")


def test_waiting_ends(tmp_path, folder):
    leave_lock(tmp_path, seconds=0)
    started = time.monotonic()
    assert_fails(run(tmp_path, "pack", "--wait", 0.3), 75, "node7")
    assert time.monotonic() - started >= 0.3


def test_verify_raises_no_false_alarm_whenever_a_worker_passes(tmp_path, folder):
    run_all(tmp_path, PACK)
    make_channel(tmp_path, {THIRD: frame(2)})
    write_table(folder, [FIRST, SECOND, THIRD])
    for step in each_step(tmp_path, ["verify"], after="scandir data"):
        with start(tmp_path, "verify", hook=stalled_at(step.number)) as verifier:
            assert verifier.has_stalled()
            run_all(tmp_path, PACK_AND_DELETE)
            done = verifier.finish()
        if sum(str(earlier) == "scandir data/LIDAR" for earlier in done.steps[: step.number]) < 2:
            assert_succeeds(done, "3 frames")
        elif done.returncode == 1:  # its last look had begun, and this was true then
            assert_fails(done, 1, f"{THIRD}: not in the pack")
        else:
            assert_fails(done, 75)


def test_verify_is_busy_while_a_lock_explains_its_finding(tmp_path, folder):
    run_all(tmp_path, PACK)
    make_channel(tmp_path, {THIRD: frame(2)})
    with start(tmp_path, *PACK, hook=stalled_at("rename")) as packer:
        assert packer.has_stalled()
        assert_fails(run(tmp_path, "verify"), 75, THIRD)
