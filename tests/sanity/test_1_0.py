"""A 1.0 dataset, as convert-v0 exports one."""

import shutil

import pytest

from tests.convert.v0_dataset import V0Dataset
from tests.sanity.checking import Editor, check
from tests.sanity.test_added_rules import FRAME, cutting, pack_and_remove, setting, writing

# A surface of a thing category, a label of several models, and placeholders.
FROM_0X = {"REC014", "REC017", "REC025"}


@pytest.fixture(scope="module")
def pristine(tmp_path_factory, t4tool):
    folder = tmp_path_factory.mktemp("v1")
    source = V0Dataset(folder / "scene/3")
    assert t4tool("convert-v0", source.root, "--out", folder / "export", "--files", "copy").returncode == 0
    return folder / "export"


@pytest.fixture
def export(pristine, tmp_path):
    return Editor(shutil.copytree(pristine, tmp_path / "scene/3"))


def in_manifest(change):
    def edit(export):
        with export.editing("./manifest.json") as manifest:
            change(manifest)

    return edit


def test_an_export_passes_the_rules_of_1_0_and_meets_none_of_0_x(export):
    verdicts = check(export.root, "--checksum")
    assert verdicts.with_status("FAILED") == {"STR005", "STR009", *FROM_0X} and not verdicts.with_status(
        "SKIPPED"
    )
    assert {f"FMT0{n}" for n in range(20, 41)} == {rule for rule in verdicts if rule.startswith("FMT")}
    assert not {"STR006", "STR007", "REC005", "REF007", "REF014", "REF202", "REF301"} & verdicts.keys()


def test_hashes_are_checked_on_request(export):
    (export.root / FRAME).write_bytes(bytes(112))
    with (export.root / "data/CAM_FRONT/00000.jpg").open("ab") as image:
        image.write(b"\0")
    export.set("scene", name="renamed")
    unchecked, checked = check(export.root), check(export.root, "--checksum")
    assert (unchecked["STR012"]["severity"], unchecked.exit_code) == ("WARNING", 0)
    assert (checked["STR012"]["severity"], checked.exit_code) == ("ERROR", 1)
    named = {reason.split()[0] for reason in checked["STR012"]["reasons"]}
    assert named == {FRAME, "data/CAM_FRONT/00000.jpg", "annotation/scene.json"}


def test_after_an_unknown_version_no_other_rule_runs(export):
    in_manifest(lambda manifest: manifest.update(schema_version="2.0.0"))(export)
    verdicts = check(export.root)
    assert list(verdicts) == ["STR010"] and verdicts.exit_code == 1


def test_an_unlisted_file_is_a_warning(export):
    (export.root / "data/notes.txt").touch()
    verdicts = check(export.root)
    assert (
        verdicts["STR013"]["reasons"] == ["data/notes.txt is not in the manifest"] and not verdicts.exit_code
    )


@pytest.mark.parametrize(
    ("edit", "failed"),
    [
        (writing("manifest.json", b"{"), "FMT020 TIV001"),
        (in_manifest(lambda manifest: manifest.pop("history")), "FMT020 TIV001"),
        (in_manifest(lambda manifest: manifest.update(version=4)), "STR015"),
        (in_manifest(lambda manifest: manifest["tables"].pop("vehicle")), "STR014 TIV001"),
        (in_manifest(lambda manifest: manifest["tables"].pop("attribute")), "REF018"),
        (in_manifest(lambda manifest: manifest["tables"]["log"].update(path="../x")), "STR011 TIV001"),
        (lambda export: export.path("log").unlink(), "STR011 TIV001"),
        (lambda export: (export.root / FRAME).unlink(), "STR011 REF201"),
        (writing("map/lanelet2_map.osm", b"<osm/>"), "REF207 REF302"),
        (setting("sample", has_key_frame=1), "FMT021 TIV001"),
        (setting("sample", prev=""), "FMT021 REF102 TIV001"),
        (setting("sample_data", ego_pose_token="lost"), "REF006"),
        (setting("sample_data", sensor_token="lost"), "REF015 TIV001"),
        (setting("log", vehicle_token="lost"), "REF016"),
        (setting("log", map_token=None), "REF017"),
        (setting("map", log_tokens=[]), "REF017"),
        (setting("object_ann", category_token="lost"), "REF019 TIV001"),
        (setting("keypoint", instance_token="lost"), "REF020"),
        (lambda export: export.add("ego_pose"), "EXT010"),
        (cutting(FRAME, 100), "EXT100"),
        (writing("data/CAM_FRONT/00000.jpg", b"text"), "EXT110"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_defect_fails_its_rules(export, edit, failed):
    edit(export)
    assert check(export.root).failed - FROM_0X == set(failed.split())


def test_frames_are_found_in_the_pack_behind_a_link(t4tool, synthetic, tmp_path):
    out = tmp_path / "v1/street/0"
    assert t4tool("convert-v0", synthetic.root, "--out", out).returncode == 0
    pack_and_remove(t4tool, synthetic.root)
    assert check(out).failed == {"REC025"}
    shutil.move(synthetic.root / "data/LIDAR_CONCAT.pack", tmp_path)
    assert check(out).failed == {"REC025", "REF201", "STR011"}
