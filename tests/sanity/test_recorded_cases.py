"""The verdicts that t4sanity gave on edited copies of t4-devkit's sample."""

import json
import shutil

import pytest

from tests.conftest import REPOSITORY
from tests.sanity.checking import check

CASES = json.loads((REPOSITORY / "tests/data/sanity/cases.json").read_bytes())

# Where t4sanity crashes, these are skipped, and any other fails.
SKIPPED_INSTEAD_OF_A_CRASH = {("byte-order-mark", "REF001"), ("no-sensor-table", "REF301")}


def edit_json(path, edit):
    if not edit["pointer"]:
        return edit["value"]
    parent = document = json.loads(path.read_bytes())
    *keys, last = edit["pointer"].split("/")[1:]
    for key in keys:
        parent = parent[int(key) if isinstance(parent, list) else key]
    if last == "-":
        parent.append(edit["value"])
        return document
    last = int(last) if isinstance(parent, list) else last
    if edit["op"] == "set":
        parent[last] = edit["value"]
    else:
        del parent[last]
    return document


def apply(root, edit):
    path = root / edit["path"]
    (root / edit.get("to", edit["path"])).parent.mkdir(parents=True, exist_ok=True)
    match edit["op"]:
        case "set" | "unset":
            path.write_text(json.dumps(edit_json(path, edit)))
        case "write":
            path.write_bytes(edit["text"].encode())
        case "remove":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        case "mkdir":
            path.mkdir()
        case "move":
            path.rename(root / edit["to"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_verdicts_are_those_of_t4sanity(shared, tmp_path, case):
    root = shutil.copytree(shared / "data/sanity/base", tmp_path / "base", copy_function=shutil.copyfile)
    for edit in case["edits"]:
        apply(root, edit)
    expect, args = case["expect"], case.get("args", [])
    wanted = expect["not_passed"] | {
        rule: "SKIPPED" if (case["name"], rule) in SKIPPED_INSTEAD_OF_A_CRASH else "FAILED"
        for rule in expect.get("crashes", ())
    }

    verdicts = check(root, "-e", "EXT", *args)

    assert {rule: e["status"] for rule, e in verdicts.items() if e["status"] != "PASSED"} == wanted
    assert [rule for rule, entry in verdicts.items() if entry["fixed"]] == expect.get("fixed", [])
    assert verdicts.exit_code == expect["exit"]
    assert "-e" in args or len(verdicts) == 60

    if case.get("defect", "").startswith("B"):
        verdicts = check(root, *args)
        assert any(rule.startswith(f"EXT{case['defect'][1:]}") for rule in verdicts.failed)
        assert verdicts.exit_code == 1
    elif case["name"] in ("base", "strict-complete-versioned", "unannotated", "only-2d-annotations"):
        assert check(root, *args).exit_code == 0
