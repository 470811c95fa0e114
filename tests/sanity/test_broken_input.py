"""Whatever a dataset holds, the report is completed."""

import json
import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.convert.v0_dataset import V0Dataset
from tests.sanity.checking import check
from tests.sanity.test_added_rules import INFO, with_lidarseg


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b'[\n {"token": "a",}]', "annotation/log.json: line 2, column "),
        (b"[1,]", "comma before"),
        (b"// note\n[]", "at '// note'"),
        (b'[{"token": ', "ends too early"),
        (b"", "line 1, column 1: not valid JSON (the file is empty)"),
        (b'[\n"caf\xe9"]', "line 2, column 5: not UTF-8"),
        ("[]".encode("utf-16"), "not UTF-8"),
        ("[]".encode("utf-16-le"), "not UTF-8"),
        ("[]".encode("utf-8-sig"), "byte order mark"),
        (b"[" * 100_000, "nested too deeply"),
        (b"null", "is null, not a list of records"),
        (b'{"token": "a"}', "not a list of records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_table_fails_its_own_rule_and_skips_the_others(synthetic, content, reason):
    synthetic.path("log").write_bytes(content)
    verdicts = check(synthetic.root)
    assert verdicts.failed == {"FMT006", "TIV001"} and verdicts["REF001"]["status"] == "SKIPPED"
    assert reason in verdicts.text("FMT006") and reason in verdicts.text("TIV001")


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_a_table_that_is_no_file(synthetic, make):
    synthetic.path("log").unlink()
    make(synthetic.path("log"))
    assert check(synthetic.root).failed == {"FMT006", "TIV001"}


def test_records_that_are_no_objects_or_have_no_token_are_named_by_position(synthetic):
    with synthetic.editing("ego_pose") as rows:
        del rows[1]["token"]
        rows[1]["rotation"] = [2, 0, 0, 0]
        rows.insert(0, 7)
    verdicts = check(synthetic.root)
    assert verdicts["FMT004"]["reasons"] == [
        "ego_pose row 0 is 7, not an object",
        "ego_pose row 2: token is missing",
    ]
    assert len(verdicts["REF006"]["reasons"]) == 1 and "ego_pose row 2" in verdicts.text("EXT150")


def test_a_record_with_several_faults_gives_one_reason(synthetic):
    synthetic.set("sample", timestamp=1.0, data={})
    (reason,) = check(synthetic.root)["FMT008"]["reasons"]
    assert "timestamp is 1.0" in reason and "data is an unknown key" in reason


@pytest.mark.parametrize(
    ("table", "values", "rule"),
    [
        ("sample_data", {"filename": None}, "REF201"),
        ("sample_data", {"filename": "x" * 5000 + "/0.pcd.bin"}, "REF201"),
        ("sample_data", {"filename": "a\0/0.pcd.bin"}, "REF201"),
        ("sample_data", {"filename": "\ud800/0.pcd.bin"}, "REF201"),
        ("sample_data", {"info_filename": 5}, "REF202"),
        ("sample_data", {"next": ["a"]}, "REF105"),
        ("category", {"index": [1]}, "REC007"),
    ],
)
def test_an_unusable_field_offends_the_rule_that_reads_it(synthetic, table, values, rule):
    synthetic.set(table, **values)
    assert len(check(synthetic.root)[rule]["reasons"]) == 1


def test_an_absent_field_offends_the_rule_that_reads_it(synthetic):
    synthetic.unset("sample_data", "next", "filename")
    verdicts = check(synthetic.root)
    assert [verdicts.text(rule).count("is missing") for rule in ("REF105", "REF201")] == [4, 4]


STAMP = {"sec": 1, "nanosec": 0}


@pytest.mark.parametrize(
    "content",
    ["{", "[]", {"sources": []}, {"stamp": STAMP, "sources": None}, {"stamp": STAMP | {"x": 1}}, None],
)
def test_a_broken_metainfo_is_named(synthetic, content):
    (synthetic.root / INFO).unlink()
    if content is None:
        (synthetic.root / INFO).mkdir()
    else:
        (synthetic.root / INFO).write_text(content if isinstance(content, str) else json.dumps(content))
    (reason,) = check(synthetic.root)["REF301"]["reasons"]
    assert reason.startswith(INFO)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ('<node id="1" lat=""/><way id="7"><nd ref="1"/><tag k="type" v="traffic_light"/></way>', "PASSED"),
        ('<relation id="7"><tag k="type" v="traffic_light"/></relation>', "FAILED"),
        ('<group><way id="7"><tag k="type" v="traffic_light"/></way></group>', "FAILED"),
        ('<way id="07"><tag k="type" v="traffic_light"/></way>', "FAILED"),
    ],
)
def test_only_ways_of_the_map_count_as_traffic_lights(dataset, body, status):
    dataset.set("traffic_light", primitive_id="7")
    (dataset.root / "map/lanelet2_map.osm").write_text(f"<osm>{body}</osm>")
    assert check(dataset.root)["REF014"]["status"] == status


EDGES = [0, -1, 10**400, -(10**30), 1.7e308, "", ".", "/", "..", "data", "a\0", "\ud800", "x" * 300, "camera"]
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.sampled_from(EDGES)
)
KEYS = st.sampled_from(["token", "size", "counts", "path", "sec", ""])
VALUES = st.recursive(
    SCALARS, lambda v: st.lists(v, max_size=4) | st.dictionaries(KEYS, v, max_size=3), max_leaves=6
)


def places(value, keys=()):
    yield keys
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*keys, key))


def replaced(document, keys, value):
    if not keys:
        return value
    copy = document.copy()
    copy[keys[0]] = replaced(document[keys[0]], keys[1:], value)
    return copy


@pytest.fixture(scope="module", params=["0.x", "1.0"])
def healthy(request, tmp_path_factory, t4tool):
    folder = tmp_path_factory.mktemp("healthy")
    dataset = V0Dataset(folder / "scene")
    if request.param == "0.x":
        with_lidarseg(bytes(4))(dataset)
        return dataset.root
    assert t4tool("convert-v0", dataset.root, "--out", folder / "export", "--files", "copy").returncode == 0
    shutil.rmtree(dataset.root)
    return folder / "export"


def test_any_value_in_any_place_gives_a_report(healthy):
    originals = {path: path.read_bytes() for path in sorted(healthy.rglob("*.json"))}
    spots = [(path, keys) for path, content in originals.items() for keys in places(json.loads(content))]
    n_rules = len(check(healthy))

    @settings(max_examples=250)
    @given(st.sampled_from(spots), VALUES)
    def run(spot, value):
        path, keys = spot
        path.write_text(json.dumps(replaced(json.loads(originals[path]), keys, value)))
        try:
            verdicts = check(healthy, "--checksum")
        finally:
            path.write_bytes(originals[path])
        assert len(verdicts) == (1 if "STR010" in verdicts.failed else n_rules)
        if any(rule.startswith("FMT") for rule in verdicts.failed):
            assert "TIV001" in verdicts.failed

    run()
