"""The golden exports still open, and one of revision A can be upgraded."""

import shutil
from dataclasses import asdict

import pytest

from t4tool import load_dataset
from tests.conftest import REPOSITORY
from tests.convert.test_command import manifest_of
from tests.convert.v0_dataset import DATA, read_tables, snapshot
from tests.sanity.checking import Editor, check

GOLDEN = REPOSITORY / "tests/data/golden"
EXPECTED = read_tables(DATA / "expected")


@pytest.fixture
def old(tmp_path):
    return Editor(shutil.copytree(GOLDEN / "export-a/scene/3", tmp_path / "old/scene/3"))


@pytest.mark.parametrize("revision", "ac")
def test_a_golden_export_loads_whole_and_passes_sanity(revision):
    root = GOLDEN / f"export-{revision}/scene/3"
    tables, verdicts = load_dataset(root), check(root, "--checksum")
    for table, rows in EXPECTED.items():
        assert [{key: asdict(record)[key] for key in rows[0]} for record in getattr(tables, table)] == rows
    assert tables.manifest.history is None and any("acceleration" in note for note in tables.notes)
    assert verdicts.exit_code == 0 and verdicts["STR012"]["status"] == "PASSED"
    assert ("convert-v0 OLD --out NEW" in verdicts.text("EXT001")) == (revision == "a")
    assert ("REC018" in verdicts) == (revision == "c")


def test_the_upgrade_equals_a_new_export_and_keeps_the_manifests_values(t4tool, old, tmp_path):
    with old.editing("./manifest.json") as manifest:
        manifest.update(project_id="ours", dataset_id="renamed")
    before, new = snapshot(old.root), tmp_path / "new/renamed/3"
    assert t4tool("convert-v0", old.root.parent, "--out", new, "--files", "copy").returncode == 0
    assert snapshot(old.root) == before and read_tables(new / "annotation") == EXPECTED
    upgraded = manifest_of(new)
    for key in "project_id", "dataset_id", "version", "assets", "provenance":
        assert upgraded[key] == manifest[key]
    assert len(upgraded["generators"]) == 2 and set(manifest["migration_notes"]) < set(
        upgraded["migration_notes"]
    )
    verdicts = check(new, "--checksum")
    assert verdicts.exit_code == 0 and verdicts["EXT001"]["status"] == "PASSED"


def test_the_upgrade_of_a_linked_export_does_not_need_the_old_one(t4tool, old, tmp_path):
    for name in "data", "map":
        (old.root / name).symlink_to((old.root / name).rename(tmp_path / name))
    assert t4tool("convert-v0", old.root, "--out", tmp_path / "new").returncode == 0
    shutil.rmtree(tmp_path / "old")
    assert check(tmp_path / "new", "--checksum").exit_code == 0


def test_the_upgrade_gives_no_new_hash_to_a_damaged_file(t4tool, old, tmp_path):
    (old.root / "data/LIDAR_CONCAT/00001.pcd.bin").write_bytes(bytes(112))
    done = t4tool("convert-v0", old.root, "--out", tmp_path / "new")
    assert done.returncode == 1 and "00001.pcd.bin" in done.stderr and not (tmp_path / "new").exists()


def test_the_upgrade_follows_no_path_out_of_the_dataset(t4tool, old, tmp_path):
    old.set("sample_data", filename="../3/x.pcd.bin")
    done = t4tool("convert-v0", old.root, "--out", tmp_path / "new")
    assert done.returncode == 1 and "out of the data root" in done.stderr


def test_in_a_tree_an_old_export_is_skipped_with_the_way_up(t4tool, old, tmp_path):
    done = t4tool("convert-v0", tmp_path / "old", "--out", tmp_path / "new")
    assert done.returncode == 0 and "to upgrade it" in done.stdout and not (tmp_path / "new").exists()


def test_what_only_revision_a_allowed_still_loads_and_passes(old):
    old.set("category", 2, index=0, name="")
    old.set("sample_data", 16, filename="", sample_token="nowhere")
    tables = load_dataset(old.root)
    assert [category.index for category in tables.category] == [2, 1, 0, 3, 4, 5, 6]
    assert [len(sample.data) for sample in tables.sample] == [6, 6, 6]
    assert check(old.root).exit_code == 0
