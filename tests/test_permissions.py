"""The commands as ordinary users meet them. Under root, the children become other users."""

import os
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.channels import (
    NOW,
    assert_fails,
    assert_succeeds,
    frame,
    loose,
    make_channel,
    name_of,
    pack_of,
    packed,
    snapshot,
)
from tests.faults import (
    LOCK,
    OWNER,
    User,
    killed_at,
    owners,
    run,
    stalled_at,
    start,
)

IS_ROOT = os.geteuid() == 0
TEAM = 60000
AUTHOR = User(60001, 60001, (TEAM,), umask=0o077) if IS_ROOT else User(os.geteuid(), os.getegid())
COLLEAGUE = User(60002, 60002, (TEAM,), umask=0o077)
STRANGER = User(60003, 60003)
FIRST, SECOND, THIRD = map(name_of, range(3))
FRAMES = {FIRST: frame(0), SECOND: frame(1)}
PACK, DELETE = ["pack", *NOW], ["delete", *NOW]

several_users = pytest.mark.skipif(not IS_ROOT, reason="needs root, to become several users")


@pytest.fixture
def root():
    """A folder that other users can reach, which pytest's own is not."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name).resolve()


def give(root, *, folders=0o775, files=0o664):
    """Make all of `root` the author's and the team's."""
    for path in [root, *root.rglob("*")]:
        os.chown(path, AUTHOR.uid, TEAM if IS_ROOT else -1)
        path.chmod(folders if path.is_dir() else files)


@pytest.fixture
def folder(root):
    folder = make_channel(root, FRAMES)
    give(root)
    return folder


def access_of(path):
    return stat.S_IMODE(path.stat().st_mode), path.stat().st_gid


def assert_denied(root, command, blocked, mode, *words, user=AUTHOR):
    """With `blocked` at `mode`, the command and its dry run fail with one line and change nothing."""
    files, old_mode = snapshot(root), blocked.stat().st_mode
    blocked.chmod(mode)
    outcomes = [run(root, *command, *dry_run, user=user) for dry_run in ([], ["-n"])]
    blocked.chmod(old_mode)
    for done in outcomes:
        assert_fails(done, 3, "Permission denied", *words)
    assert snapshot(root) == files


def test_an_unreadable_frame(root, folder):
    (folder / SECOND).chmod(0o000)
    assert_fails(run(root, *PACK, user=AUTHOR), 3, f"{folder / SECOND}: Permission denied")
    assert os.listdir(folder.parent) == ["LIDAR"]
    (folder / SECOND).chmod(0o664)
    run(root, *PACK, user=AUTHOR)
    assert_denied(root, DELETE, folder / SECOND, 0o000, f"{folder / SECOND}: ")


@pytest.mark.parametrize("command", [PACK, [*PACK, "--overwrite"], DELETE, ["unpack"], ["repack", "-l", 1]])
def test_an_unreadable_pack_is_never_replaced(root, folder, command):
    run(root, *PACK, user=AUTHOR)
    assert_denied(root, command, pack_of(folder), 0o000, f"{pack_of(folder)}: ", "all its frames are still")


@pytest.mark.parametrize("mode", [0o000, 0o444])
def test_an_unreadable_channel_folder(root, folder, mode):
    assert_denied(root, PACK, folder, mode, folder)


@pytest.mark.parametrize("blocked", ["a", "a/0", "a/0/data"])
def test_an_unreadable_folder_does_not_stop_the_others(root, blocked):
    folders = [make_channel(root / scene / "0", FRAMES) for scene in "ab"]
    give(root)
    (root / blocked).chmod(0o000)
    done = run(root, *PACK, user=AUTHOR)
    (root / blocked).chmod(0o775)
    assert_fails(done, 3, f"{root / blocked}: ", "Permission denied")
    assert [pack_of(folder).exists() for folder in folders] == [False, True]


def test_a_read_only_data_folder(root, folder):
    assert_denied(root, PACK, folder.parent, 0o555, f"{folder.parent}: cannot write")
    run(root, *PACK, user=AUTHOR)
    assert_denied(root, DELETE, folder.parent, 0o555, f"{folder.parent}: cannot write")
    folder.parent.chmod(0o555)
    for command in PACK, ["verify"], ["info"], ["unpack"], ["repack"]:  # with nothing to write
        assert_succeeds(run(root, *command, user=AUTHOR))


def test_a_read_only_channel_folder(root, folder):
    folder.chmod(0o555)
    assert_succeeds(run(root, *PACK, user=AUTHOR), "PACKED")
    assert_denied(root, DELETE, folder, 0o555, f"{folder}: cannot write")


def test_read_only_frames_make_a_read_only_pack_that_still_grows(root, folder):
    give(root, files=0o444)
    assert_succeeds(run(root, *PACK, "--delete-loose", user=AUTHOR), "DELETED")
    make_channel(root, {THIRD: frame(2)})
    assert_succeeds(run(root, *PACK, user=AUTHOR), "appended")
    assert access_of(pack_of(folder))[0] == 0o444


@several_users
@pytest.mark.parametrize("folders", [0o775, 0o2770])
def test_colleagues_take_turns_whatever_their_umask(root, folder, folders):
    give(root, folders=folders, files=0o660)
    assert_succeeds(run(root, *PACK, "--delete-loose", user=COLLEAGUE))
    assert_succeeds(run(root, "unpack", user=AUTHOR))
    assert access_of(folder) == (folders, TEAM)
    assert {access_of(path) for path in [pack_of(folder), *folder.iterdir()]} == {(0o660, TEAM)}
    assert_succeeds(run(root, *PACK, "--overwrite", "--delete-loose", user=COLLEAGUE))
    assert packed(folder) == FRAMES


@several_users
def test_a_group_that_cannot_be_given_does_not_pass_to_another(root, folder):
    give(root, folders=0o777, files=0o664)
    assert_succeeds(run(root, *PACK, user=STRANGER))
    assert access_of(pack_of(folder)) == (0o644, STRANGER.gid)


@several_users
@pytest.mark.parametrize("first", [AUTHOR, User(0, 0, umask=0o077)], ids=["author", "root"])
def test_a_colleague_finishes_a_run_that_was_killed_at_any_change(root, first):
    def set_up():
        make_channel(root, FRAMES)
        give(root, files=0o644)  # so Linux does not let the colleague link to a frame
        return root / "data/LIDAR"

    set_up()
    for step in (step for step in run(root, *PACK, "--delete-loose", user=first).steps if step.changes):
        (root / "data/LIDAR.pack").unlink()
        folder = set_up()
        run(root, *PACK, "--delete-loose", user=first, hook=killed_at(step.number))
        assert_succeeds(run(root, *PACK, "--delete-loose", user=COLLEAGUE))
        assert packed(folder) == FRAMES
        assert os.listdir(folder.parent) == ["LIDAR.pack"], step


@several_users
def test_a_colleague_who_is_still_opening_up_the_lock_is_no_failure(root, folder):
    with start(root, *PACK, user=AUTHOR, hook=stalled_at("fchown", stalled_at("create"))) as author:
        assert author.has_stalled()
        with start(root, *PACK, user=COLLEAGUE, hook=stalled_at(f"rmdir {LOCK}")) as colleague:
            assert colleague.has_stalled()
            author.resume()
            assert author.has_stalled()
            assert_fails(colleague.finish(), 75, f"process {author.pid}")
        assert_succeeds(author.finish())


@several_users
def test_a_lock_that_cannot_be_entered_is_busy_while_it_lives(root, folder):
    """The folder's owner is not in its group, so the two share no group to open the lock to."""
    outsider = AUTHOR._replace(groups=())
    with start(root, *PACK, user=outsider, hook=stalled_at("create")) as author:
        assert author.has_stalled()
        assert_fails(run(root, *PACK, user=COLLEAGUE), 75, f"process {author.pid}")
    assert_fails(run(root, *PACK, user=COLLEAGUE), 3, root / LOCK, f"user {AUTHOR.uid}")
    assert_succeeds(run(root, *PACK, user=outsider))


@several_users
def test_a_colleague_clears_a_lock_in_a_sticky_data_folder(root, folder):
    os.chown(folder.parent, 0, TEAM)
    folder.parent.chmod(0o1777)
    run(root, *PACK, "--delete-loose", user=AUTHOR, hook=killed_at(f"unlink {OWNER}/{FIRST}"))
    assert_succeeds(run(root, *DELETE, user=COLLEAGUE), "2 loose frames", "folder stays")
    assert not owners(root) and not loose(folder)
    assert_succeeds(run(root, *DELETE, user=COLLEAGUE), "SKIP")
    assert_succeeds(run(root, *DELETE, user=AUTHOR))
    assert os.listdir(folder.parent) == ["LIDAR.pack"]


@several_users
def test_a_sticky_folder_protects_what_is_anothers(root, folder):
    run(root, *PACK, user=AUTHOR)
    for path in folder, folder.parent:
        path.chmod(0o1777)
    files = snapshot(root)
    assert_fails(run(root, *PACK, "--overwrite", user=COLLEAGUE), 3, f"{pack_of(folder)}: ", "sticky")
    assert_fails(run(root, *DELETE, user=COLLEAGUE), 3, f"{folder / FIRST}: ", "sticky")
    assert snapshot(root) == files


@pytest.fixture
def remount(root):
    """Put a small file system of its own on `root`, and return a function that changes its options."""
    if not IS_ROOT or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "small", root]).returncode:
        pytest.skip("needs the right to mount")
    yield lambda options: subprocess.run(["mount", "-o", f"remount,{options}", root], check=True)
    subprocess.run(["umount", root], check=True)


def test_a_disk_that_is_really_full(root, remount):
    frames = {name_of(number): frame(number, 15_000) for number in range(3)}
    folder = make_channel(root, frames)
    give(root)
    files = snapshot(root)
    done = run(root, *PACK, "--delete-loose", user=AUTHOR)
    assert_fails(done, 3, f"{pack_of(folder)}: ", "No space left", "free some space")
    assert snapshot(root) == files

    remount("size=2m")
    assert_succeeds(run(root, *PACK, user=AUTHOR))
    with pytest.raises(OSError, match="No space"):
        (root / "filler").write_bytes(bytes(2 << 20))
    assert_succeeds(run(root, *DELETE, user=AUTHOR), "3 loose frames")  # which is how to get space back

    (root / "more").write_bytes(bytes(400_000))
    assert_fails(run(root, "unpack", user=AUTHOR), 3, f"{folder / SECOND}: ", "No space left")
    assert loose(folder) == {FIRST: frames[FIRST]}
    (root / "more").unlink()
    assert_succeeds(run(root, "unpack", user=AUTHOR))
    assert loose(folder) == frames


def test_a_read_only_mount(root, remount):
    folder = make_channel(root, FRAMES)
    give(root)
    remount("ro")
    for dry_run in [], ["-n"]:
        assert_fails(run(root, *PACK, *dry_run, user=AUTHOR), 3, f"{folder.parent}: ", "mount it for writing")
