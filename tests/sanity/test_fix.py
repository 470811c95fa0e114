import json
import os

import pytest

from tests.convert.v0_dataset import snapshot
from tests.sanity.checking import check
from tests.sanity.test_added_rules import replacing, with_indices, with_lidarseg


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([5, None, 7], [5, 1, 7]),
        ([None, 0, None], [1, 0, 2]),
        ([2, 2, 2], [2, 1, 0]),
        ([1, None, [3]], [1, 0, 2]),
    ],
)
def test_set_and_distinct_indices_are_kept(synthetic, before, after):
    with_indices(*before)(synthetic)
    verdicts = check(synthetic.root, "--fix")
    assert (verdicts["REC007"]["status"], verdicts["REC007"]["fixed"]) == ("FAILED", True)
    assert verdicts["TIV001"]["status"] == "PASSED"
    assert [row["index"] for row in synthetic.rows("category")] == after
    assert check(synthetic.root).failed == set()


def test_the_file_is_replaced_whole_and_keeps_its_mode_and_keys(synthetic):
    path = synthetic.path("category")
    synthetic.set("category", index=1, name="車")
    path.chmod(0o640)
    rows, others = synthetic.rows("category"), sorted(os.listdir(path.parent))
    with path.open() as old:
        assert check(synthetic.root, "-f").exit_code == 0
        assert json.load(old) == rows
    wanted = [row | {"index": index} for row, index in zip(rows, [1, 0, 2], strict=True)]
    assert path.read_text() == json.dumps(wanted, indent=4, ensure_ascii=False)
    assert path.stat().st_mode & 0o777 == 0o640 and sorted(os.listdir(path.parent)) == others


def test_labels_that_keep_their_meaning_do_not_stop_it(synthetic):
    with_indices(5, None, 7)(synthetic)
    with_lidarseg(bytes([5, 7] * 25))(synthetic)
    verdicts = check(synthetic.root, "--fix")
    assert verdicts["REC007"]["fixed"] and verdicts.exit_code == 0


def linking(dataset):
    dataset.path("category").symlink_to(dataset.path("category").rename(dataset.root / "shared.json"))


@pytest.mark.parametrize(
    ("edits", "reason"),
    [
        ([with_indices(5, None, 7), with_lidarseg(bytes([5, 1] * 25))], "lidarseg label 1 in labels.bin"),
        ([with_indices(1, 1, 2), with_lidarseg(bytes([1, 2] * 25))], "lidarseg label 1 in labels.bin"),
        ([with_indices(1), with_lidarseg(b""), lambda d: (d.root / "labels.bin").unlink()], "cannot be read"),
        ([with_indices(1), lambda d: d.path("lidarseg").write_text("[")], "cannot be read"),
        ([with_indices(1), replacing("annotation/category.json", b'"name"', b'"name": 1, "name"')], "twice"),
        ([with_indices(1), linking], "is a link"),
    ],
)
def test_it_declines_rather_than_change_a_meaning(synthetic, edits, reason):
    for edit in edits:
        edit(synthetic)
    before = snapshot(synthetic.root)
    verdicts = check(synthetic.root, "--fix")
    assert not verdicts["REC007"]["fixed"] and reason in verdicts.text("REC007") and verdicts.exit_code == 1
    assert snapshot(synthetic.root) == before


@pytest.mark.parametrize(("indices", "args"), [([1], []), ([1], ["--fix", "-e", "REC"]), ([], ["--fix"])])
def test_nothing_else_is_ever_written(synthetic, indices, args):
    with_indices(*indices)(synthetic)
    before = snapshot(synthetic.root)
    check(synthetic.root, *args)
    assert snapshot(synthetic.root) == before
