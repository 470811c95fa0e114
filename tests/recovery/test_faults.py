"""`repair` on network file systems and beside others. tests/test_crashes.py has the other faults."""

import os

import pytest

from tests.channels import NOW, assert_succeeds, frame, make_channel, name_of, snapshot
from tests.faults import (
    FUSE,
    NFS,
    age,
    killed_at,
    on,
    owners,
    rename_losing_its_target,
    restore,
    run,
    run_here,
    stalled_at,
    start,
    undisturbed,
    without_links,
)
from tests.recovery.packs import REPAIR, bad_sectors, flipped, overwritten, packed, some_frames

MOVES = "link", "rename", "unlink"
local_or_not = pytest.mark.parametrize(
    ("file_system", "links"),
    [(None, undisturbed), (NFS, undisturbed), (FUSE, without_links)],
    ids=["local", "NFS", "FUSE without hard links"],
)


@pytest.fixture(params=["mendable", "beyond the parity"])
def pack(request, tmp_path):
    pack = packed(tmp_path, some_frames(3, 300))
    is_mendable = request.param == "mendable"
    pack.pack.write_bytes(
        flipped(pack.original, 99) if is_mendable else overwritten(pack.original, pack.span(1))
    )
    return pack


@local_or_not
def test_after_a_kill_or_a_lost_target_a_second_run_ends_as_one_would_have(pack, file_system, links):
    before = snapshot(pack.root)
    steps = run_here(pack.root, *REPAIR, hook=on(file_system, links)).steps
    goal = snapshot(pack.root)
    faults = [killed_at(step.number, links) for step in steps if step.call in MOVES]
    for fault in [*faults, *(rename_losing_its_target(killed=k, otherwise=links) for k in (False, True))]:
        restore(pack.root, before)
        run(pack.root, *REPAIR, hook=on(file_system, fault))
        run_here(pack.root, *REPAIR, hook=on(file_system, links))
        assert snapshot(pack.root) == goal


@local_or_not
def test_the_same_where_the_end_of_the_pack_cannot_be_read(tmp_path, file_system, links):
    pack = packed(tmp_path, some_frames(3, 300), "--parity", 100)
    goal = snapshot(tmp_path)

    def with_bad_sector(hook):
        return on(file_system, bad_sectors(bad, len(pack.original) - 1, otherwise=hook))

    with open(pack.pack, "rb") as first:  # open, so that no other file gets its inode number
        bad = os.fstat(first.fileno())
        steps = run_here(tmp_path, *REPAIR, hook=with_bad_sector(links)).steps
    for step in (step for step in steps if step.call in MOVES):
        with open(pack.pack, "rb") as file:
            bad = os.fstat(file.fileno())
            assert run(tmp_path, *REPAIR, hook=with_bad_sector(killed_at(step.number, links))).returncode < 0
            assert_succeeds(run_here(tmp_path, *REPAIR, hook=with_bad_sector(links)))
            assert snapshot(tmp_path) == goal and not os.path.samestat(pack.pack.stat(), bad)


@pytest.mark.parametrize("file_system", [None, NFS], ids=["local", "NFS"])
def test_a_repair_that_wakes_up_after_another_and_an_append_changes_nothing(pack, file_system):
    before, hook = snapshot(pack.root), on(file_system, undisturbed)
    steps = run_here(pack.root, *REPAIR, hook=hook).steps
    for step in (step for step in steps if step.call in ("mkdir", "create", *MOVES)):
        restore(pack.root, before)
        with start(pack.root, *REPAIR, hook=on(file_system, stalled_at(step.number))) as sleeper:
            assert sleeper.has_stalled()
            for owner in owners(pack.root):
                age(owner)
            run_here(pack.root, *REPAIR, hook=hook)
            make_channel(pack.root, {name_of(9): frame(9)})
            assert_succeeds(run_here(pack.root, "pack", "--delete-loose", *NOW, hook=hook))
            after = snapshot(pack.root)
            assert sleeper.finish().returncode in (0, 1, 75)
        assert snapshot(pack.root) == after, step


def test_a_node_that_remembers_the_damaged_pack_under_its_name_still_keeps_that_file(tmp_path):
    """An SMB client does so for as long as it has a handle of the file."""
    pack = packed(tmp_path, some_frames(3, 300))
    pack.pack.write_bytes(damaged := overwritten(pack.original, pack.span(1)))
    remembered = pack.pack.stat()

    def hook(step, proceed):
        return remembered if str(step) == "lstat data/LIDAR.pack" else undisturbed(step, proceed)

    assert pack.repair(hook=on(NFS, hook)).returncode == 1
    assert [path.read_bytes() for path in pack.kept()] == [damaged]
