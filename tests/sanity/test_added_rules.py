"""Each defect that t4sanity lets through fails its EXT rule, and what real writers produce does not."""

import json
import shutil

import numpy as np
import pytest

from t4tool.sanity.catalog import RULES
from tests.convert.v0_dataset import HEIGHT, WIDTH, box_mask
from tests.sanity.checking import check

NAN = float("nan")
LIDAR, PCD, IMAGE, DROPPED = 0, 3, 6, 16  # rows of sample_data
FRAME, INFO = "data/LIDAR_CONCAT/00000.pcd.bin", "data/LIDAR_CONCAT_INFO/00000.json"  # 4 points of 7 columns


def setting(table, position=0, /, **values):
    """An edit. A value that is a (table, position) pair stands for that row's token."""

    def edit(dataset):
        tokens = {k: dataset.rows(v[0])[v[1]]["token"] for k, v in values.items() if isinstance(v, tuple)}
        dataset.set(table, position, **values | tokens)

    return edit


def writing(name, content):
    return lambda dataset: (dataset.root / name).write_bytes(content)


def replacing(name, old, new):
    return lambda d: (d.root / name).write_bytes((d.root / name).read_bytes().replace(old, new, 1))


def cutting(name, n_bytes):
    return lambda d: (d.root / name).write_bytes((d.root / name).read_bytes()[:n_bytes])


def with_ranges(*ranges, **values):
    def edit(dataset):
        with dataset.editing(INFO) as info:
            info["sources"] = [info["sources"][0] | {"idx_begin": b, "length": n} for b, n in ranges]
            info.update(values)

    return edit


def with_lidarseg(labels, frame=LIDAR):
    def edit(dataset):
        token = dataset.rows("sample_data")[frame]["token"]
        dataset.add("lidarseg", token="seg", sample_data_token=token, filename="labels.bin")
        (dataset.root / "labels.bin").write_bytes(labels)

    return edit


def dropping(frame, **values):
    return setting("sample_data", frame, is_valid=False, filename="data/gone", **values)


def without_metainfo(dataset):
    dataset.set_frames("LIDAR_CONCAT", info_filename=None)


def without_key_frames(dataset):
    for position in range(0, 18, 3):
        dataset.set("sample_data", position, is_key_frame=False)


def with_indices(*indices):
    return lambda dataset: [dataset.set("category", i, index=index) for i, index in enumerate(indices)]


def with_intrinsic(matrix):
    return lambda d: d.set("calibrated_sensor", d.calibration("CAM_FRONT"), camera_intrinsic=matrix)


def with_counts(counts, size=(HEIGHT, WIDTH)):
    return setting("object_ann", mask={"size": list(size), "counts": counts})


def shifting(table, microseconds, *positions):
    def edit(dataset):
        with dataset.editing(table) as rows:
            for position in positions or range(len(rows)):
                rows[position]["timestamp"] += microseconds

    return edit


def without_frames(*positions):
    def edit(dataset):
        with dataset.editing("sample_data") as rows:
            gone = {rows[position]["token"] for position in positions}
            rows[:] = [row for row in rows if row["token"] not in gone]
            for row in rows:
                row.update({key: "" for key in ("next", "prev") if row[key] in gone})

    return edit


def unlinking_samples(dataset):
    dataset.set("sample", next="")
    dataset.set("sample", 1, prev="")


def with_points(dtype, scale=1.0):
    """As many bytes of other numbers in place of the frame."""
    n_values = 4 * 7 * 4 // np.dtype(dtype).itemsize
    return writing(FRAME, (np.arange(1, n_values + 1) * scale).astype(dtype).tobytes())


# The rule, a part of its reason, and the edits.
DEFECTS = [
    ("EXT010", "token is that of row 0 too", lambda d: d.add("ego_pose")),
    ("EXT020", "which is no visibility", setting("sample_annotation", visibility_token="lost")),
    ("EXT020", "which is no attribute", writing("annotation/attribute.json", b"[]")),
    ("EXT020", "which is no category", setting("keypoint", category_tokens=["lost"])),
    ("EXT020", "which is no log", lambda d: d.add("map", token="other", log_tokens=["lost"])),
    ("EXT030", 'whose prev is ""', setting("sample_data", 1, prev="")),
    ("EXT030", 'whose next is ""', setting("sample_annotation", next="")),
    ("EXT040", "never ends", setting("sample_data", 2, next=("sample_data", 2))),
    ("EXT040", "prev leads back", setting("sample_annotation", prev=("sample_annotation", 1))),
    ("EXT050", '"LIDAR_CONCAT" to "CAM_FRONT"', setting("sample_data", next=("sample_data", 7))),
    ("EXT050", "from the instance", setting("sample_annotation", next=("sample_annotation", 3))),
    ("EXT060", "has 2 samples", setting("scene", nbr_samples=3)),
    ("EXT060", "has a next", setting("scene", last_sample_token=("sample", 0))),
    ("EXT060", "in 2 chains", setting("sample", next=""), setting("sample", 1, prev="")),
    ("EXT070", "nbr_annotations is 3", setting("instance", nbr_annotations=3)),
    ("EXT070", "another instance", setting("instance", first_annotation_token=("sample_annotation", 2))),
    ("EXT070", "another instance", setting("instance", 2, first_annotation_token=("object_ann", 0))),
    ("EXT070", "last_annotation_token is empty", setting("instance", last_annotation_token="")),
    ("EXT080", "back in time", setting("sample_data", 1, timestamp=1_700_000_000_000_000)),
    ("EXT080", "sample_annotation", setting("sample", 1, timestamp=1_700_000_000_000_000)),
    ("EXT081", "like seconds", setting("ego_pose", timestamp=1_710_000_000)),
    ("EXT081", "like nanoseconds", setting("ego_pose", timestamp=1_710_000_000 * 10**9)),
    ("EXT081", "negative", setting("vehicle_state", timestamp=-1)),
    ("EXT082", "years 2000", setting("ego_pose", timestamp=0)),
    ("EXT083", "no finite velocity", shifting("sample", -200_000, 1)),
    ("EXT083", "no finite velocity", shifting("sample", -200_000, 1), unlinking_samples),
    ("EXT084", '"CAM_FRONT" 0.202 s after', shifting("sample_data", 200_000, 6, 7, 8)),
    ("EXT084", '"LIDAR_CONCAT" 0.200 s before', shifting("sample_data", -200_000, 0)),
    ("EXT085", "60.000 s before that of its ego pose", shifting("ego_pose", 60 * 10**6, 2)),
    ("EXT090", "LIDAR_CONCAT", setting("sample_data", 1, is_key_frame=True)),
    ("EXT091", "no key frame", without_key_frames),
    ("EXT092", "second box", setting("sample_annotation", 1, sample_token=("sample", 0))),
    ("EXT093", "has 2 3D labels, but no LiDAR", without_frames(2, 5)),
    ("EXT093", "no LiDAR key frame", *(setting("sample_data", i, is_key_frame=False) for i in (LIDAR, PCD))),
    ("EXT100", f"{FRAME}: 100 bytes", cutting(FRAME, 100)),
    ("EXT100", "00000.pcd: ", cutting("data/LIDAR_TOP/00000.pcd", 240)),
    ("EXT100", "no PCD header", writing("data/LIDAR_TOP/00000.pcd", b"")),
    ("EXT100", "boxes count", cutting(FRAME, 0), setting("sample_data", PCD, is_key_frame=False)),
    ("EXT101", "has no points", cutting(FRAME, 0), with_ranges((0, 0))),
    ("EXT102", "data/LIDAR_CONCAT: ", without_metainfo),
    ("EXT110", "data/CAM_FRONT/00000.jpg", writing("data/CAM_FRONT/00000.jpg", b"")),
    ("EXT103", f"{FRAME}: is all zero bytes", writing(FRAME, bytes(112))),
    ("EXT103", "second half", lambda d: writing(FRAME, (d.root / FRAME).read_bytes()[:56] + bytes(56))(d)),
    ("EXT103", "float64", with_points("<f8")),
    ("EXT103", "float64", with_points("<f8", 0.1234)),
    ("EXT103", "little-endian float32", with_points(">f4")),
    ("EXT103", "little-endian float32", with_points("<i4")),
    ("EXT110", "00000.jpg: the image is cut short", cutting("data/CAM_FRONT/00000.jpg", 640)),
    ("EXT110", "00000.png: the image is cut short", cutting("data/CAM_BACK/00000.png", 60)),
    ("EXT110", "65 by 48", setting("sample_data", 7, width=65)),
    ("EXT110", "is a jpg image", setting("sample_data", IMAGE, fileformat="png")),
    ("EXT110", "is a jpg image", setting("sample_data", IMAGE, fileformat="pcd.bin")),
    ("EXT111", "height is 0", setting("sample_data", IMAGE, height=0)),
    ("EXT112", "the sensor is a lidar", setting("sample_data", fileformat="jpg")),
    ("EXT113", "go by the name", setting("sample_data", fileformat="pcd")),
    ("EXT120", "is a folder", setting("sample_data", filename="data")),
    ("EXT120", "leads out", setting("sample_data", filename=f"../scene/{FRAME}")),
    ("EXT120", "absolute", lambda d: d.set("sample_data", filename=str(d.root / FRAME))),
    ("EXT121", "too", setting("sample_data", 1, filename=f"./{FRAME}")),
    ("EXT122", "map/old.osm", setting("map", filename="map/old.osm")),
    ("EXT130", f"{FRAME}: its sources cover 4 points, but the frame has 3", cutting(FRAME, 84)),
    ("EXT130", "overlap", with_ranges((0, 3), (2, 2))),
    ("EXT130", "gap", with_ranges((0, 1), (2, 2))),
    ("EXT130", "idx_begin is -1", with_ranges((-1, 5))),
    ("EXT130", 'length is "4"', with_ranges((0, "4"))),
    ("EXT130", "num_pts_feats is 0", with_ranges((0, 4), num_pts_feats=0)),
    ("EXT130", "num_pts_feats is 2", with_ranges(num_pts_feats=2)),
    ("EXT140", "has 3 labels", with_lidarseg(bytes(3))),
    ("EXT140", "an image", with_lidarseg(bytes(4), IMAGE)),
    ("EXT141", "index: 7, 9", with_lidarseg(bytes([0, 9, 6, 7]))),
    ("EXT141", "index: 0", with_lidarseg(bytes([0, 1, 2, 7])), with_indices(*range(1, 8))),
    ("EXT150", "norm 0,", setting("calibrated_sensor", rotation=[0, 0, 0, 0])),
    ("EXT150", "norm inf", setting("ego_pose", rotation=[1.7e308] * 4)),
    ("EXT150", "is 1.57", setting("sample_annotation", rotation=1.57)),
    ("EXT160", "accel_pedal is NaN", setting("vehicle_state", accel_pedal=NAN)),
    ("EXT160", "rotation", setting("ego_pose", rotation=[NAN, 0, 0, 0])),
    ("EXT161", "velocity", setting("sample_annotation", velocity=[NAN] * 3)),
    ("EXT161", "twist", setting("ego_pose", twist=[NAN] * 6)),
    ("EXT161", "geocoordinate", setting("ego_pose", geocoordinate=[NAN] * 3)),
    ("EXT170", "timestamp is true", setting("sample", timestamp=True)),
    ("EXT170", 'bbox is "1234"', setting("object_ann", bbox="1234")),
    ("EXT170", "level is null", setting("visibility", level=None)),
    ("EXT170", "not a list of records", writing("annotation/vehicle_state.json", b"{}")),
    ("EXT180", "above 0", setting("sample_annotation", size=[1, 0, 1])),
    ("EXT180", "num_lidar_pts is -1", setting("sample_annotation", num_lidar_pts=-1)),
    ("EXT180", "index is 300", with_indices(300, *range(6))),
    ("EXT181", "no area", setting("object_ann", bbox=[5, 5, 5, 9])),
    ("EXT181", "64 by 48", setting("object_ann", bbox=[2, 50, 8, 56])),
    ("EXT182", "partly outside", setting("object_ann", bbox=[-1, 0, 20, 20])),
    ("EXT190", "not base64", with_counts("@@")),
    ("EXT190", "runs of 20 pixels", with_counts("MGQw")),
    ("EXT190", "not [height, width]", with_counts("MGQw", [20])),
    ("EXT190", "is [64, 48]", setting("object_ann", mask=box_mask(1, 1, 5, 5, (WIDTH, HEIGHT)))),
    ("EXT190", "no pixels", setting("surface_ann", mask=box_mask())),
    ("EXT190", "no pixels", setting("surface_ann", mask={"size": [HEIGHT, WIDTH], "counts": ""})),
    ("EXT200", "focal length", with_intrinsic([])),
    ("EXT200", "focal length", with_intrinsic([0] * 9)),
    ("EXT201", '"LIDAR_RIGHT"', setting("sensor", 5, channel="LIDAR_RIGHT")),
    ("EXT202", '"car"', setting("category", 6, name="car")),
    ("EXT203", "a lidar frame", setting("object_ann", sample_data_token=("sample_data", LIDAR))),
    ("EXT204", '"road"', setting("object_ann", category_token=("category", 3))),
    ("EXT210", "name is given twice", replacing("annotation/scene.json", b'"name"', b'"name" : 1, "name"')),
    ("EXT210", "mask.size is", replacing("annotation/object_ann.json", b'"size"', b'"size": 1, "size"')),
    ("EXT211", "line 1", writing("map/lanelet2_map.osm", b"<osm>")),
    ("EXT211", "encoding", writing("map/lanelet2_map.osm", b'<?xml version="1.0" encoding="x"?><osm/>')),
    ("EXT212", "status.json: line 1", writing("status.json", b"{")),
    ("EXT213", "input_bag", writing("input_bag", b"")),
    ("EXT220", "has labels", dropping(LIDAR)),
    ("EXT220", "has labels", dropping(IMAGE)),
    ("EXT221", "key frame", dropping(15)),
    ("EXT230", "translation is [1e+39", setting("sample_annotation", translation=[1e39, 0, 0])),
    ("EXT230", "translation", setting("ego_pose", translation=[0, -1.7e308, 0])),
    ("EXT230", "translation", setting("calibrated_sensor", translation=[0, 0, 1e39])),
    ("EXT230", "over 1 km", setting("sample_annotation", size=[1800, 4400, 1500])),
    (
        "EXT231",
        "8e+04 m in 0.2 s, which is 4e+05",
        setting("sample_annotation", 1, translation=[80110, 203, 3.8]),
    ),
    ("EXT231", "velocity is [400000", setting("sample_annotation", velocity=[400_000, 0, 0])),
    ("EXT231", "twist is", setting("ego_pose", twist=[0, 300, 0, 0, 0, 0])),
    ("EXT231", "moves the ego pose", setting("ego_pose", 1, translation=[0, 0, 0])),
]


@pytest.mark.parametrize("defect", DEFECTS, ids=lambda defect: defect[0])
def test_a_defect_fails_its_rule(dataset, defect):
    rule, reason, *edits = defect
    for edit in edits:
        edit(dataset)
    verdicts = check(dataset.root, "-e", "REF014")
    assert verdicts[rule]["status"] == "FAILED" and reason in verdicts.text(rule), verdicts.text(rule)
    assert all(failed.startswith("EXT") for failed in verdicts.failed)
    assert verdicts.exit_code == (verdicts[rule]["severity"] == "ERROR")


def test_each_added_rule_has_a_defect_here():
    assert {rule.id for rule in RULES if rule.group == "EXT"} == {"EXT001", *(rule for rule, *_ in DEFECTS)}


def unannotated(dataset):
    for table in "instance", "sample_annotation", "object_ann", "surface_ann", "keypoint", "traffic_light":
        dataset.path(table).write_text("[]")


def with_raw_radar(dataset):
    name = "data/radar.pcd.bin"
    dataset.add("sensor", token="radar", channel="RADAR", modality="radar")
    dataset.add("calibrated_sensor", token="radar", sensor_token="radar")
    dataset.add(
        "sample_data", token="r", calibrated_sensor_token="radar", filename=name, next="", info_filename=""
    )
    (dataset.root / name).write_bytes(bytes(18 * 4))


HEALTHY = {
    "fast car": [setting("sample_annotation", 1, translation=[122, 203, 3.8], velocity=[60, 0, 0])],
    "camera that trails its LiDAR": [shifting("sample_data", 150_000, 6, 7, 8)],
    "one of two LiDARs drops out": [without_frames(5)],
    "no returns": [writing(FRAME, np.full(28, NAN, "<f4").tobytes())],
    "points in the map's frame": [with_points("<f4", 100_000)],
    "radar of another width": [with_raw_radar],
    "mask without counts": [setting("object_ann", mask={"size": [HEIGHT, WIDTH], "counts": ""})],
    "as written": [],
    "unannotated": [unannotated],
    "dropped image": [
        dropping(DROPPED),
        setting("sample_data", 15, next=("sample_data", 17)),
        setting("sample_data", 17, prev=("sample_data", 15)),
    ],
    "dropped image that is still linked": [dropping(DROPPED, next="", timestamp=10**15)],
    "2D ends": [
        setting("instance", 2, first_annotation_token=("object_ann", 1)),
        setting("instance", 2, last_annotation_token=("object_ann", 1), nbr_annotations=1),
    ],
    "source without points": [with_ranges((0, 4), (2, 0))],
    "no sources": [with_ranges()],
    "blank mask, turned": [setting("object_ann", mask=box_mask(size=(WIDTH, HEIGHT)))],
    "mask outside its box": [setting("object_ann", mask=box_mask(0, 0, WIDTH, HEIGHT))],
    "stray quote": [with_counts(box_mask(1, 1, 5, 5)["counts"] + "'")],
    "old level": [setting("visibility", level="Not available")],
    "rounded quaternion": [setting("ego_pose", rotation=[0.707, 0, 0, 0.707])],
    "equal times": [setting("sample_data", 1, timestamp=1710000000123456)],
    "labels by position": [with_lidarseg(bytes([0, 1, 2, 6]))],
    "colons in text": [setting("scene", description='a": {"b": 1}')],
}


@pytest.mark.parametrize("form", HEALTHY)
def test_what_real_writers_produce_passes(dataset, form):
    for edit in HEALTHY[form]:
        edit(dataset)
    assert check(dataset.root).failed == set()


@pytest.mark.parametrize("content", ["private words", '{"stamp": "private", "num_pts_feats": "private"}'])
def test_a_file_outside_the_dataset_is_never_quoted(dataset, content):
    (dataset.root.parent / "outside").write_text(content)
    dataset.set("sample_data", info_filename="../outside")
    verdicts = check(dataset.root)
    assert {"REF301", "EXT120"} <= verdicts.failed and "private" not in json.dumps(verdicts)


def with_cameras_alone(dataset):
    without_frames(*range(IMAGE))(dataset)
    for table, key, kept in (
        ("sensor", "modality", "camera".__eq__),
        ("calibrated_sensor", "camera_intrinsic", bool),
    ):
        with dataset.editing(table) as rows:
            rows[:] = [row for row in rows if kept(row[key])]


def test_samples_of_cameras_alone_need_not_follow_time(dataset):
    with_cameras_alone(dataset)
    shifting("sample", -(10**6), 1)(dataset)
    assert check(dataset.root).failed == {"EXT084"}


def pack_and_remove(t4tool, root):
    assert t4tool("pack", root).returncode == 0
    shutil.rmtree(root / "data/LIDAR_CONCAT")


def test_the_index_gives_the_points_of_a_packed_frame(t4tool, dataset):
    pack_and_remove(t4tool, dataset.root)
    assert check(dataset.root).failed == set()

    with_lidarseg(bytes(5))(dataset)
    with_ranges((0, 6))(dataset)
    verdicts = check(dataset.root)
    assert verdicts.failed == {"EXT130", "EXT140"} and "has 4 points" in verdicts.text("EXT140")

    with_ranges((0, 4), num_pts_feats=5)(dataset)
    assert "packed with 7 columns" in check(dataset.root).text("EXT100")

    without_metainfo(dataset)
    assert check(dataset.root).failed == {"EXT140"}


def test_a_file_outside_the_dataset_is_not_read(dataset, tmp_path):
    (tmp_path / "other.jpg").write_text(json.dumps("no image"))
    dataset.set("sample_data", IMAGE, filename="../other.jpg")
    assert check(dataset.root).failed == {"EXT120"}


def test_a_track_that_keeps_leaping_is_reported_once(synthetic):
    for i in range(8):
        synthetic.set("sample_annotation", i, translation=[1000 * i, 0, 0])
    assert len(check(synthetic.root)["EXT231"]["reasons"]) == 2


def test_a_camera_that_is_one_sample_late_at_10_hz(dataset):
    shifting("sample", -100_000, 1)(dataset)
    shifting("sample_data", -100_000, *range(2, 18, 3))(dataset)
    assert "EXT084" not in check(dataset.root).failed
    shifting("sample_data", 100_000, 6, 7, 8)(dataset)
    assert len(check(dataset.root)["EXT084"]["reasons"]) == 2
