"""Paths, packs, output and exit codes."""

import json
import os
import pty
import re
import shlex
import shutil
import subprocess

import pytest

from t4tool.cli.main import main
from t4tool.pack.file import TRAILER
from t4tool.sanity.runner import Checker
from tests.channels import damage, dense_of
from tests.conftest import COMMAND, ENVIRONMENT, REPOSITORY
from tests.faults import add_pack
from tests.sanity.checking import check
from tests.sanity.test_added_rules import pack_and_remove
from tests.synthetic import make_dataset

PAGE = REPOSITORY / "docs/sanity.md"
TABLE = """\
+-----------+---------+--------+--------+---------+----------+-------+
| DatasetID | Version | Passed | Failed | Skipped | Warnings | Fixed |
+-----------+---------+--------+--------+---------+----------+-------+
|  street   |    0    |   60   |   0    |    4    |    4     |   0   |
+-----------+---------+--------+--------+---------+----------+-------+
"""


@pytest.fixture
def tree(tmp_path):
    for name in "a", "b", "deep/c":
        make_dataset(tmp_path / "tree" / name, frames=2, points=20)
    shutil.rmtree(tmp_path / "tree/b/0/data/LIDAR_CONCAT")
    return tmp_path / "tree"


def test_the_console_and_the_report_have_the_form_of_t4sanity(t4tool, synthetic, tmp_path):
    done = t4tool("sanity", synthetic.root.parent, "-e", "EXT", "--verbose", "-o", tmp_path / "report.json")
    assert done.returncode == 0 and not done.stderr and "\x1b" not in done.stdout
    assert done.stdout.startswith(
        "=== DatasetID: street ===\n  FMT001: ✅ attribute-field\n"
    ) and done.stdout.endswith(TABLE)
    assert (
        "  REF012: [SKIPPED] lidarset-to-sample-data\n     - annotation/lidarseg.json does not exist\n"
        in done.stdout
    )

    text = (tmp_path / "report.json").read_text()
    report = json.loads(text)
    assert text == json.dumps(report, indent=4, ensure_ascii=False)
    assert list(report.items())[:2] == [("dataset_id", "street"), ("version", "0")]
    first, ids = report["reports"][0], [entry["id"] for entry in report["reports"]]
    assert list(first) == ["id", "name", "severity", "description", "status", "reasons", "fixed"]
    assert (first["name"], first["reasons"], first["fixed"]) == ("attribute-field", None, False)
    assert ids == sorted(set(ids)) and len(ids) == 60


def test_the_console_shows_a_few_reasons_as_plain_text_and_the_report_has_all(t4tool, tmp_path):
    root = make_dataset(tmp_path / "scene", frames=8, points=20)
    path = root / "annotation/sample_data.json"
    path.write_text(path.read_text().replace("data/LIDAR_CONCAT/", r"\u001b[2J\n\ud800車/"))
    done = t4tool("sanity", root, "-o", tmp_path / "report.json")
    assert done.returncode == 1 and "\x1b" not in done.stdout + done.stderr and "... 8 in all" in done.stdout
    entries = json.loads((tmp_path / "report.json").read_bytes())["reports"]
    (reasons,) = (entry["reasons"] for entry in entries if entry["id"] == "REF201")
    assert len(reasons) == 8 and "\x1b[2J\n\ud800車" in reasons[0]
    assert done.stdout.count("車") == 10 and t4tool("sanity", root, "--verbose").stdout.count("車") == 16


def test_the_console_shows_only_what_failed_and_the_totals(t4tool, synthetic):
    assert t4tool("sanity", synthetic.root, "-e", "EXT", "-e", "STR").stdout.count("\n") == 7
    (synthetic.root / "data/LIDAR_CONCAT/00001.pcd.bin").unlink()
    lines = t4tool("sanity", synthetic.root).stdout.splitlines()
    entries = [line.strip() for line in lines if re.match(r"  \w", line)]
    assert entries[:2] == [
        "REF201: [ERROR] sample-data-filename-presence",
        "STR004: [WARNING] map-dir-presence",
    ]
    assert (len(entries), len(lines)) == (5, 17) and "| Passed |" in lines[-4]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("REF21", "REF201"),
        ("ref201", "did you mean REF201?"),
        ("frame-size", "did you mean EXT100?"),
        ("STR,EXT", "an -e of its own"),
        ("", "--list"),
    ],
)
def test_excluding_no_rule_is_pointed_out_and_changes_nothing(t4tool, synthetic, text, advice):
    done = t4tool("sanity", synthetic.root, "--json", "-e", text, "-e", "FMT040")
    assert (done.returncode, done.stderr.count("\n")) == (0, 1)
    assert f"-e {text}: no such rule" in done.stderr and advice in done.stderr
    assert len(json.loads(done.stdout.splitlines()[0])["reports"]) == len(check(synthetic.root))


def test_a_terminal_gets_colours(synthetic):
    ours, theirs = pty.openpty()
    groups = [arg for group in ("FMT", "REC", "REF", "EXT") for arg in ("-e", group)]
    environment = ENVIRONMENT | {"NO_COLOR": ""}
    subprocess.run(
        [*COMMAND, "sanity", synthetic.root, "--verbose", *groups], stdout=theirs, env=environment, check=True
    )
    with open(ours, "rb", 0) as terminal, open(theirs, "wb"):
        shown = terminal.read(4096).decode()
    assert "\x1b[32m  STR001: ✅ version-dir-presence\x1b[0m" in shown and "\x1b[33m  STR004: " in shown


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_tree_gives_one_table_and_a_list_of_reports(t4tool, tree, tmp_path, jobs):
    done = t4tool("sanity", tree, "-j", jobs, "-o", tmp_path / "all.json")
    assert done.returncode == 1 and done.stdout.count("| DatasetID |") == 1
    assert done.stdout.endswith("3 datasets: 2 passed, 1 failed\n")
    assert done.stderr == f"FAILED {tree}/b/0: REF201\n"
    text = (tmp_path / "all.json").read_text()
    assert [report["dataset_id"] for report in json.loads(text)] == ["a", "b", "c"]
    assert text == json.dumps(json.loads(text), indent=4)


def test_shards_share_out_the_datasets_and_always_write_lists(t4tool, tree, tmp_path):
    (tmp_path / "empty").mkdir()
    ids = []
    for shard in range(3):
        t4tool("sanity", tree, tmp_path / "empty", "--shard", f"{shard}/3", "-o", tmp_path / "out.json")
        ids += [report["dataset_id"] for report in json.loads((tmp_path / "out.json").read_text())]
    assert sorted(ids) == ["a", "b", "c", "empty"]


def test_quiet_prints_only_failures(t4tool, tree):
    done = t4tool("sanity", tree, "-q")
    assert not done.stdout and re.fullmatch(
        r"FAILED \S+/b/0: REF201 .*00000.pcd.bin.*1 more\)\n", done.stderr
    )
    record, summary = map(json.loads, t4tool("sanity", tree, "-q", "--json").stdout.splitlines())
    assert summary["type"] == "summary"
    assert (record["dataset_id"], record["status"], record["failed"]) == ("b", "failed", 1)


def test_a_path_that_does_not_exist_gets_a_message_and_no_report(t4tool, tmp_path):
    done = t4tool("sanity", tmp_path / "nothing", "-o", tmp_path / "report.json")
    assert (done.returncode, done.stdout, os.listdir(tmp_path)) == (1, "", [])
    assert "no such file or folder" in done.stderr


@pytest.mark.parametrize(("output", "message"), [("no/report.json", "no folder"), (".", "a folder")])
def test_an_unfit_output_fails_the_run_but_not_the_check(t4tool, synthetic, tmp_path, output, message):
    done = t4tool("sanity", synthetic.root, "-o", tmp_path / output)
    assert done.returncode == 1 and message in done.stderr and "| DatasetID |" in done.stdout


def test_the_output_may_be_a_link_or_standard_output(t4tool, synthetic, tmp_path):
    (tmp_path / "link").symlink_to("real.json")
    t4tool("sanity", synthetic.root, "-o", tmp_path / "link")
    assert (
        t4tool("sanity", synthetic.root, "-q", "-o", "/dev/stdout").stdout
        == (tmp_path / "real.json").read_text()
    )


def test_only_folders_are_versions_and_keep_their_names(synthetic, monkeypatch):
    scene = synthetic.root.parent
    synthetic.root.rename(scene / "007")
    (scene / "9").touch()
    monkeypatch.chdir(scene)
    for spelling in ".", "007", "../street/":
        verdicts = check(spelling)
        assert (verdicts.identity, verdicts.exit_code) == (("street", "007"), 0)


def test_the_highest_version_is_taken_even_if_it_is_empty(dataset):
    for name in "9", "10":
        (dataset.root / name).mkdir()
    verdicts = check(dataset.root)
    assert verdicts.identity == ("scene", "10") and "STR007" in verdicts.failed


def test_a_folder_or_revision_without_data_is_checked_all_the_same(synthetic, tmp_path):
    (tmp_path / "empty").mkdir()
    for verdicts in check(tmp_path / "empty"), check(synthetic.root.parent, "-rv", "next"):
        assert {"STR002", "STR003", "STR007"} <= verdicts.failed and verdicts["REF301"]["status"] == "SKIPPED"
    assert verdicts.identity == ("street", "next") and verdicts["TIV001"]["status"] == "SKIPPED"


def test_frames_count_in_either_kind_of_pack(t4tool, synthetic, tmp_path):
    last = max((synthetic.root / "data/LIDAR_CONCAT").iterdir())
    shutil.move(last, tmp_path / "last")
    pack_and_remove(t4tool, synthetic.root)
    add_pack(dense_of(last.parent), {last.name: (tmp_path / "last").read_bytes()})
    assert check(synthetic.root).failed == set()

    synthetic.set("sample_data", filename="data/LIDAR_CONCAT/0.pcd.bin")
    (reason,) = check(synthetic.root)["REF201"]["reasons"]
    assert reason.endswith("nor is it in LIDAR_CONCAT.pack or LIDAR_CONCAT.dpack")


def test_a_packed_frame_counts_if_the_index_names_it(t4tool, synthetic):
    pack_and_remove(t4tool, synthetic.root)
    pack = synthetic.root / "data/LIDAR_CONCAT.pack"
    content = pack.read_bytes()
    damage(pack, "00000.pcd.bin")
    verdicts = check(synthetic.root)
    assert verdicts.failed == {"EXT103"} and "cannot decode 00000.pcd.bin" in verdicts.text("EXT103")

    synthetic.set("sample_data", filename="data/LIDAR_CONCAT/0.pcd.bin")
    (reason,) = check(synthetic.root)["REF201"]["reasons"]
    assert reason.endswith("/0.pcd.bin does not exist, nor is it in LIDAR_CONCAT.pack")

    pack.write_bytes(content[: -TRAILER.size])
    assert len(check(synthetic.root)["REF201"]["reasons"]) == 4


@pytest.mark.parametrize("linked", ["frames", "folder", "frames under other names"])
def test_frames_count_through_links_into_another_dataset_s_pack(t4tool, synthetic, tmp_path, linked):
    other = make_dataset(tmp_path / "other", points=50)
    folder, target = synthetic.root / "data/LIDAR_CONCAT", other / "data/LIDAR_CONCAT"
    (target / "00003.pcd.bin").write_bytes(bytes(1000))
    names = sorted(os.listdir(folder))
    shutil.rmtree(folder)
    if linked == "folder":
        folder.symlink_to(target)
    else:
        folder.mkdir()
        for name, there in zip(names, names if linked == "frames" else names[::-1], strict=True):
            (folder / name).symlink_to(os.path.relpath(target / there, folder))
    add_pack(target.with_suffix(".pack"), {name: (target / name).read_bytes() for name in names})
    shutil.rmtree(target)
    verdicts = check(synthetic.root)
    zeros = names[0 if "other names" in linked else 3]
    assert verdicts.failed == {"EXT103"} and f"{zeros}: is all zero" in verdicts.text("EXT103")

    target.with_suffix(".pack").unlink()
    assert len(check(synthetic.root)["REF201"]["reasons"]) == 4


def test_a_loose_frame_wins_over_a_damaged_pack(synthetic):
    (synthetic.root / "data/LIDAR_CONCAT.pack").write_text("no pack")
    assert check(synthetic.root).failed == set()


def test_a_suspect_pack_holds_no_frames(synthetic):
    shutil.rmtree(synthetic.root / "data/LIDAR_CONCAT")
    shutil.copy(REPOSITORY / "tests/data/packs/synthetic-shifted/LIDAR_CONCAT.pack", synthetic.root / "data")
    assert check(synthetic.root)["REF201"]["status"] == "PASSED"
    for i in range(4):
        synthetic.set("sample_data", i, filename=f"data/LIDAR_CONCAT/{i + 1:05}.pcd.bin")
    reasons = check(synthetic.root)["REF201"]["reasons"]
    assert len(reasons) == 4 and "t4tool repack" in reasons[0]


def test_the_manual_has_each_added_rule_as_it_is_listed(t4tool):
    listed = [line.split()[:4] for line in t4tool("sanity", "--list").stdout.splitlines()]
    assert len({rule for rule, *_ in listed}) == len(listed)
    added = [(rule, name, severity[0]) for rule, severity, _, name in listed if rule.startswith("EXT")]
    assert re.findall(r"^\| (EXT\d+) \| ([\w-]+) \| (\w) \|", PAGE.read_text(), re.M) == added


def test_the_manual_s_examples_run(tmp_path):
    make_dataset(tmp_path / "datasets/scene", points=20)
    script = "".join(re.findall(r"^```sh\n(.*?)^```", PAGE.read_text(), re.M | re.S))
    shell = ["sh", "-ec", f't4tool() {{ {shlex.join(COMMAND)} "$@"; }}\n{script}']
    subprocess.run(shell, cwd=tmp_path, env=ENVIRONMENT, check=True, stdout=subprocess.DEVNULL)
    (shown,) = map(json.loads, re.findall(r"^```json\n(.*?)^```", PAGE.read_text(), re.M | re.S))
    written = json.loads((tmp_path / "report.json").read_text())
    assert shown == written | {"reports": [entry for entry in written["reports"] if entry["id"] == "STR005"]}


def test_a_check_that_runs_out_of_memory_leaves_the_old_report(dataset, tmp_path, monkeypatch):
    def exhausted(*args):
        raise MemoryError

    monkeypatch.setattr(Checker, "check", exhausted)
    (report := tmp_path / "report.json").write_text("{}")
    assert main(["sanity", str(dataset.root), "-o", str(report)]) == 3
    assert report.read_text() == "{}"
