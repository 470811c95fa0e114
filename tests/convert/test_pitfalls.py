"""Inputs on which t4-devkit's converter stops, or carries on with a wrong result: one test for each."""

import base64
import shutil

import pytest

from t4tool import DataError, V0Converter, pack_directory
from tests.convert.v0_dataset import HEIGHT, WIDTH, box_mask
from tests.faults import Child, stalled_at

NAN = float("nan")


def add_radar(v0):
    v0.add("sensor", token="radar", channel="RADAR_FRONT", modality="radar")
    v0.add("calibrated_sensor", token="radar", sensor_token="radar")


def write_frames(v0, *sizes):
    for i, size in enumerate(sizes):
        (v0.root / f"data/LIDAR_CONCAT/{i:05}.pcd.bin").write_bytes(bytes(size))


def pack(v0, width=7):
    pack_directory(v0.root / "data/LIDAR_CONCAT", num_pts_feats=width)
    shutil.rmtree(v0.root / "data/LIDAR_CONCAT")


def editing_metainfo(v0, frame):
    return v0.editing(f"data/LIDAR_CONCAT_INFO/{frame:05}.json")


def tokens(rows):
    return [row["token"] for row in rows]


# Where t4-devkit stops


def test_a_radar_gets_an_empty_block(v0):
    add_radar(v0)
    radar = v0.convert().sensor("RADAR_FRONT")
    assert (radar["radar"], radar["camera"], radar["lidar"]) == ({}, None, None)


def test_json_frames_are_left_out(v0):
    add_radar(v0)
    v0.add(
        "sample_data",
        token="tracks",
        calibrated_sensor_token="radar",
        fileformat="json",
        filename="data/R/0.json",
    )
    tables = v0.convert()
    assert tokens(tables["sample_data"]) == tokens(v0.rows("sample_data"))[:-1]
    assert tables.has_note("tracks", "json")


def test_a_camera_without_frames_borrows_its_size_or_is_left_out(v0):
    v0.add("sensor", token="unused", channel="CAM_UNUSED", modality="camera")
    v0.add("calibrated_sensor", v0.calibration("CAM_FRONT"), token="sizeless", sensor_token="unused")
    v0.add("calibrated_sensor", v0.calibration("CAM_FRONT"), token="again")
    tables = v0.convert()
    *others, again = tables["sensor"]
    assert (len(others), again["token"], again["index"]) == (8, "again", 9)
    assert (again["camera"]["width"], again["camera"]["height"]) == (WIDTH, HEIGHT)
    assert tables.has_note("sizeless", "CAM_UNUSED")


def test_a_later_image_gives_the_size_if_the_first_is_absent(v0):
    first, *_ = v0.set_frames("CAM_FRONT", width=0, height=0)
    (v0.root / "data/CAM_FRONT/00000.jpg").unlink()
    (v0.root / "data/CAM_FRONT/00001.jpg").write_text("no image")
    camera = v0.convert().sensor("CAM_FRONT")["camera"]
    assert (camera["width"], camera["height"]) == (WIDTH, HEIGHT)
    (v0.root / "data/CAM_FRONT/00002.jpg").unlink()
    v0.assert_refused("sample_data.json", first, "width", "CAM_FRONT")


@pytest.mark.parametrize("count", [12, 14])
def test_long_distortions_convert_only_if_they_end_in_zeros(v0, count):
    front = v0.calibration("CAM_FRONT")
    v0.set("calibrated_sensor", front, camera_distortion=[0.1] * 8 + [0.0] * (count - 8))
    camera = v0.convert().sensor("CAM_FRONT")["camera"]
    assert (camera["distortion"], camera["distortion_model"]) == ([0.1] * 8, "rational_polynomial")
    token = v0.set("calibrated_sensor", front, camera_distortion=[0.1] * count)
    v0.assert_refused(
        "calibrated_sensor.json", token, "camera_distortion", "CAM_FRONT", f"{count} coefficients"
    )


def test_the_file_name_overrules_the_fileformat(v0):
    clean = v0.convert()
    v0.set_frames("LIDAR_CONCAT", fileformat="pcd")
    v0.set_frames("LIDAR_TOP", fileformat="pcd.bin")
    tables = v0.convert()
    assert tables == clean and tables.has_note("fileformat", "6 sample_data rows")


def test_a_surface_with_a_null_mask_is_left_out(v0):
    token = v0.set("surface_ann", mask=None)
    tables = v0.convert()
    assert token not in tokens(tables["object_ann"]) and tables.has_note("Left out", token)


def test_a_surface_with_no_category_is_left_out(v0):
    token = v0.set("surface_ann", category_token="")
    v0.add("surface_ann", token="", sample_data_token="", mask=None)
    tables = v0.convert()
    assert len(tables["object_ann"]) == 5 and tables.has_note("Left out 2", token, "category_token")


@pytest.mark.parametrize("bbox", [None, [], "absent"])
def test_an_object_without_a_box_gets_that_of_its_mask(v0, bbox):
    with v0.editing("object_ann") as rows:
        rows[0].update(bbox=bbox, mask=box_mask(3, 7, 4, 8))
        if bbox == "absent":
            del rows[0]["bbox"]
    assert repr(v0.convert()["object_ann"][0]["bbox"]) == "[3.0, 7.0, 4.0, 8.0]"
    v0.assert_refused("object_ann.json", v0.set("object_ann", mask=box_mask()), "bbox")


@pytest.mark.parametrize("table", ["object_ann", "surface_ann"])
@pytest.mark.parametrize("counts", ["PP3", "UF Az", [3072], base64.b64encode(b"d0").decode()])
def test_counts_that_do_not_decode_to_the_size_are_refused(v0, table, counts):
    token = v0.set(table, mask={"size": [HEIGHT, WIDTH], "counts": counts})
    v0.assert_refused(f"{table}.json", token, "mask")


def test_the_keys_that_nuscenes_data_renames_or_lacks(v0):
    v0.unset("log", "data_captured")
    v0.set("log", date_captured="2018-07-24")
    v0.unset("calibrated_sensor", "camera_distortion")
    v0.unset("instance", "instance_name")
    tables = v0.convert()
    assert tables["log"][0]["data_captured"] == "2018-07-24"
    assert tables.sensor("CAM_FRONT")["camera"]["distortion_model"] == "none"
    assert {instance["name"] for instance in tables["instance"]} == {""}


def test_models_may_be_wrapped_in_an_object(v0):
    models = {"models": [{"name": "centerpoint", "score": 1}]}
    v0.set("sample_annotation", automatic_annotation=True, autolabel_metadata=models)
    box = v0.convert()["sample_annotation"][0]
    assert (box["annotation_type"], box["provenance"], box["confidence"]) == ("auto", "centerpoint", 1.0)


@pytest.mark.parametrize("name", ["Local", "local", "LocalCartesian"])
def test_a_local_projector_keeps_only_its_origin(v0, name):
    (v0.root / "map/map_projector_info.yaml").write_text(
        f"projector_type: {name}\nmap_origin:\n  latitude: 35.5"
    )
    tables = v0.convert()
    projector = tables["map"][0]["projector"]
    assert (projector["type"], projector["origin"]["lat"]) == (None, 35.5) and tables.has_note(name)


def test_a_map_that_is_a_folder_is_left_out(v0):
    token = v0.set("map", filename="map")
    tables = v0.convert()
    assert tables["map"] == [] and tables.has_note(token, "folder")


def test_what_1_0_has_no_room_for_is_refused(v0):
    token = v0.set("category", index=256)
    v0.assert_refused("category.json", token, "index")
    with v0.editing("category") as rows:
        for position, row in enumerate(rows):
            row["index"] = 255 - position
    with v0.editing("calibrated_sensor") as rows:
        rows += [{**rows[0], "token": f"spare{i}"} for i in range(len(rows), 256)]
    assert v0.convert()["sensor"][-1]["index"] == 255
    v0.add("calibrated_sensor", token="surplus")
    v0.assert_refused("calibrated_sensor.json", "surplus", "256")
    token = v0.set("calibrated_sensor", v0.calibration("CAM_BACK"), camera_intrinsic=[])
    v0.assert_refused("calibrated_sensor.json", token, "camera_intrinsic")


def test_a_keypoint_row_without_points_is_left_out(v0):
    token = v0.set("keypoint", keypoints=[])
    tables = v0.convert()
    assert tables["keypoint"] == [] and tables.has_note("Left out", token)


@pytest.mark.parametrize(
    ("table", "field"),
    [
        ("sample_annotation", "sample_token"),
        ("sample_annotation", "instance_token"),
        ("instance", "category_token"),
        ("object_ann", "category_token"),
        ("object_ann", "sample_data_token"),
        ("surface_ann", "category_token"),
        ("surface_ann", "sample_data_token"),
        ("sample_data", "calibrated_sensor_token"),
        ("sample_data", "sample_token"),
        ("calibrated_sensor", "sensor_token"),
    ],
)
def test_a_followed_token_that_leads_nowhere_is_refused(v0, table, field):
    v0.assert_refused(f"{table}.json", v0.set(table, **{field: "nowhere"}), field, "nowhere")


def test_a_non_key_frame_needs_no_sample_and_becomes_a_key_frame_by_its_labels(v0):
    position = v0.frames("CAM_FRONT")[1]
    frame = v0.set("sample_data", position, sample_token="nowhere")
    assert v0.convert().has_note("sample_token leads nowhere", frame)
    v0.set("object_ann", sample_data_token=frame)
    tables = v0.convert()
    row, sample = tables["sample_data"][position], tables["sample"][1]
    assert row["is_key_frame"] and sample["has_key_frame"] and row["sample_token"] == sample["token"]


def test_a_metainfo_source_that_leads_nowhere_is_refused(v0):
    with editing_metainfo(v0, 2) as metainfo:
        metainfo["sources"][1]["sensor_token"] = "nowhere"
    v0.assert_refused("00002.json", "sensor_token", "nowhere", v0.rows("sample_data")[2]["token"])


def test_an_undated_log_without_a_scene_stays_undated(v0):
    v0.add("log", token="sceneless")
    assert v0.convert()["log"][1]["data_captured"] == ""


# Where t4-devkit carries on


def test_the_revision_is_chosen_and_a_missing_table_refused(v0):
    shutil.copytree(v0.root, v0.root.with_name("10"))
    v0.path("ego_pose").unlink()
    assert len(V0Converter(v0.root.parent).convert()["ego_pose"]) == 15
    with pytest.raises(DataError, match=r"3/annotation: lacks ego_pose\.json"):
        V0Converter(v0.root.parent, "3").convert()
    shutil.rmtree(v0.root / "annotation")
    v0.assert_refused("annotation", "no tables")


def test_packed_frames_give_the_same_tables(v0):
    loose = v0.convert()
    pack(v0)
    packed = v0.convert()
    assert packed == loose
    assert packed.has_note("LIDAR_CONCAT", "is packed") and not loose.has_note("is packed")


@pytest.mark.parametrize(
    ("sizes", "packed_width", "width"),
    [((140, 112, 0), None, 7), ((140, 140, 140), None, 5), ((140, 140, 140), 7, 7), ((20, 40, 60), None, 5)],
)
def test_without_metainfo_the_pack_or_the_sizes_give_the_width(v0, sizes, packed_width, width):
    shutil.rmtree(v0.root / "data/LIDAR_CONCAT_INFO")
    write_frames(v0, *sizes)
    if packed_width:
        pack(v0, packed_width)
    tables = v0.convert()
    assert len(tables.columns("LIDAR_CONCAT")) == width
    assert tables.has_note("LIDAR_CONCAT", "7 columns") == (width == 7)


def test_the_width_is_found_while_the_frames_go_into_a_pack(v0):
    shutil.rmtree(v0.root / "data/LIDAR_CONCAT_INFO")
    write_frames(v0, 140, 112, 0)
    is_looking = stalled_at("stat data/LIDAR_CONCAT/")
    with Child(lambda: print(len(v0.convert().columns("LIDAR_CONCAT"))), v0.root, is_looking) as converter:
        assert converter.has_stalled()
        pack(v0, 7)
        assert converter.finish().stdout == "7\n"


def test_sizes_that_fit_no_width_are_refused(v0):
    frames = v0.set_frames("LIDAR_CONCAT", info_filename=None)
    write_frames(v0, 112, 113, 112)
    v0.assert_refused("sample_data.json", frames[1], "filename", "00001.pcd.bin", "113 bytes")


def test_columns_past_the_seventh_are_named_by_position(v0):
    for frame in range(3):
        with editing_metainfo(v0, frame) as metainfo:
            metainfo["num_pts_feats"] = 9
    tables = v0.convert()
    assert tables.columns("LIDAR_CONCAT")[6:] == ["time_stamp", "field_7", "field_8"]
    assert tables.has_note("LIDAR_CONCAT", "field_7")


def test_a_first_frame_without_metainfo_has_the_width_that_its_size_allows(v0):
    (v0.root / "data/LIDAR_CONCAT_INFO/00000.json").unlink()
    tables = v0.convert()
    assert len(tables.columns("LIDAR_CONCAT")) == 7 and tables.has_note("LIDAR_CONCAT", "no metainfo", "7")
    write_frames(v0, 100)
    tables = v0.convert()
    assert len(tables.columns("LIDAR_CONCAT")) == 5 and tables.has_note("LIDAR_CONCAT", "differ", "7")


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b" " * 20_000])
def test_a_metainfo_is_judged_alike_however_it_was_saved(v0, start):
    clean, path = v0.convert(), v0.root / "data/LIDAR_CONCAT_INFO/00001.json"
    path.write_bytes(start + path.read_bytes())
    assert v0.convert() == clean
    path.write_bytes(path.read_bytes().replace(b'"idx_begin": 0', b'"idx_begin": -1'))
    v0.assert_refused("00001.json", "idx_begin")


def test_a_folder_in_the_place_of_a_file_is_a_fault_in_the_data(v0):
    token = v0.set("sample_data", info_filename="data")
    v0.assert_refused("sample_data.json", token, "info_filename", "folder")
    v0.path("lidarseg").mkdir()
    v0.assert_refused("lidarseg.json")


def test_an_index_on_only_some_categories_is_refused(v0):
    v0.set("category", index=3)
    v0.assert_refused("category.json", "index", "--fix")


def test_too_many_categories_get_no_indices(v0):
    with v0.editing("category") as rows:
        rows += [{**rows[0], "token": f"spare{i}"} for i in range(len(rows), 257)]
    tables = v0.convert()
    assert {row["index"] for row in tables["category"]} == {None} and tables.has_note("no indices")


def test_nan_in_a_2d_box_is_refused_even_beside_a_mask(v0):
    token = v0.set("object_ann", bbox=[NAN, 0, 5, 5])
    v0.assert_refused("object_ann.json", token, "bbox", "not finite")


def test_frames_that_differ_are_noted(v0):
    clean = v0.convert()
    with editing_metainfo(v0, 2) as metainfo:
        metainfo["num_pts_feats"] = 5
    v0.set(
        "sample_data", v0.frames("LIDAR_TOP")[2], fileformat="pcd.bin", filename="data/LIDAR_TOP/2.pcd.bin"
    )
    (v0.root / "data/LIDAR_TOP/00001.pcd").write_text("FIELDS x\nSIZE 4\nTYPE F\nDATA ascii\n")
    v0.set("sample_data", v0.frames("CAM_FRONT")[1], width=32, height=24)
    tables = v0.convert()
    assert tables["sensor"] == clean["sensor"] and not clean.has_note("differ")
    assert tables.has_note("LIDAR_CONCAT", "differ", "width") and tables.has_note("CAM_FRONT", "32x24")
    assert tables.has_note("LIDAR_TOP", "differ in format") and tables.has_note("LIDAR_TOP", "columns")


def test_sources_that_only_later_frames_list_are_appended(v0):
    with editing_metainfo(v0, 0) as metainfo:
        del metainfo["sources"][0]
    assert v0.convert().sensor("LIDAR_CONCAT")["lidar"]["source_channels"] == ["LIDAR_LEFT", "LIDAR_RIGHT"]


def test_pcd_padding_is_named_by_position_from_the_header_alone(v0):
    header = (
        b"FIELDS x _ rgb _\r\nSIZE 8 1 2 1\r\nTYPE F U I U\r\nCOUNT 1 1 2 2\r\nPOINTS 9\r\nDATA binary\r\n"
    )
    (v0.root / "data/LIDAR_TOP/00000.pcd").write_bytes(header + b"\xff cut short")
    fields = v0.convert().sensor("LIDAR_TOP")["lidar"]["fields"]
    assert [(field["name"], field["dtype"]) for field in fields] == [
        ("x", "float64"),
        ("_pad1", "uint8"),
        ("rgb__0000", "int16"),
        ("rgb__0001", "int16"),
        ("_pad3__0000", "uint8"),
        ("_pad3__0001", "uint8"),
    ]
    (v0.root / "data/LIDAR_TOP/00000.pcd").write_bytes(header.replace(b"SIZE 8", b"SIZE 3"))
    v0.assert_refused("00000.pcd", "SIZE")


def test_a_surface_without_pixels_is_left_out(v0):
    token = v0.set("surface_ann", mask=box_mask())
    tables = v0.convert()
    assert token not in tokens(tables["object_ann"]) and tables.has_note(token, "no pixels")


@pytest.mark.parametrize(
    "mask", [box_mask(), box_mask(size=(WIDTH, HEIGHT)), {"size": [0, 0], "counts": ""}, {}]
)
def test_a_filler_mask_becomes_null(v0, mask):
    v0.set("object_ann", mask=mask)
    tables = v0.convert()
    assert (tables["object_ann"][0]["mask"], tables["object_ann"][0]["bbox"]) == (None, [10, 12, 30, 25])
    assert not tables.has_note("mask size")


def test_a_transposed_mask_is_noted(v0):
    token = v0.set("surface_ann", mask=box_mask(0, 0, 2, 2, size=(WIDTH, HEIGHT)))
    assert v0.convert().has_note("mask size", token)


def test_a_stray_quote_is_removed_from_counts(v0):
    clean = v0.convert()
    for table in "object_ann", "surface_ann":
        with v0.editing(table) as rows:
            rows[0]["mask"]["counts"] += "'"
    assert v0.convert() == clean


def test_a_surface_category_with_an_instance_stays_a_thing_and_is_noted(v0):
    tables = v0.convert()
    is_thing = {category["name"]: category["is_thing"] for category in tables["category"]}
    assert is_thing["vegetation"] and not is_thing["sky"]
    assert tables.has_note("is_thing", "vegetation") and not tables.has_note("sky")


def test_a_raster_map_is_left_out(v0):
    (v0.root / "map/mask.png").write_bytes(b"\x89PNG")
    v0.set("map", filename="map/mask.png")
    tables = v0.convert()
    assert tables["map"] == [] and tables.has_note("mask.png", ".osm")


def test_an_absent_map_is_left_out(v0):
    (v0.root / "map/lanelet2_map.osm").unlink()
    tables = v0.convert()
    assert (tables["map"], tables["log"][0]["map_token"]) == ([], None)
    assert tables.has_note("lanelet2_map.osm", "absent")


def test_each_log_has_a_vehicle_and_at_most_one_map(v0):
    log = v0.rows("log")[0]["token"]
    v0.add("log", token="e2c60317a26f1b767f1d099e87335c4b")
    first = v0.set("map", log_tokens=[log, "absent", "e2c60317a26f1b767f1d099e87335c4b"])
    v0.add("map", token="second", log_tokens=["e2c60317a26f1b767f1d099e87335c4b"])
    v0.add("map", token="fileless", filename="map/other.osm")
    tables = v0.convert()
    assert tokens(tables["vehicle"])[1:] == ["95f8ac173a58bfc2b73845ac95409283"]
    assert [row["map_token"] for row in tables["log"]] == [first, "second"]
    assert [row["log_tokens"] for row in tables["map"]] == [[log], ["e2c60317a26f1b767f1d099e87335c4b"]]


def test_an_empty_date_becomes_the_earliest_sample_time(v0):
    assert v0.convert()["log"][0]["data_captured"] == "2024-03-09T16:00:00.123456+00:00"
    v0.set("sample", 1, timestamp=1710000000000000)
    assert v0.convert()["log"][0]["data_captured"] == "2024-03-09T16:00:00+00:00"
    v0.assert_refused("sample.json", v0.set("sample", 1, timestamp=-(10**18)), "timestamp", "microseconds")


def test_a_lost_visibility_is_noted_apart_from_dropped_levels(v0):
    token = v0.set("sample_annotation", visibility_token="nowhere")
    tables = v0.convert()
    assert tables["sample_annotation"][0]["visibility_token"] is None
    assert tables.has_note("1 sample_annotation row", token, "nowhere") and tables.has_note("unavailable")


def test_nan_nulls_an_optional_value_and_is_refused_in_a_required_one(v0):
    box = v0.set("sample_annotation", velocity=[NAN, 0, 0])
    pose = v0.set("ego_pose", twist=[0, 0, 0, 0, 0, -float("inf")])
    v0.set("vehicle_state", accel_pedal=NAN)
    tables = v0.convert()
    assert tables["sample_annotation"][0]["velocity"] is tables["ego_pose"][0]["twist"] is None
    assert tables["vehicle_state"][0]["accel_pedal"] is None
    assert tables.has_note("velocity", box, "NaN") and tables.has_note("twist", pose)
    v0.set("sample_annotation", translation=[0, NAN, 0])
    v0.assert_refused("sample_annotation.json", box, "translation", "not finite")


def test_a_token_of_both_an_object_and_a_surface_is_refused(v0):
    token = v0.set("surface_ann", token=v0.rows("object_ann")[0]["token"])
    v0.assert_refused("surface_ann.json", token, "object_ann")


def test_four_coefficients_are_equidistant_with_a_doubt(v0):
    tables = v0.convert()
    assert tables.sensor("CAM_BACK")["camera"]["distortion_model"] == "equidistant"
    assert tables.has_note("CAM_BACK", "equidistant")


def test_placeholders_that_may_be_false_are_kept_and_noted(v0):
    assert not v0.convert().has_note("base_link")
    v0.set("calibrated_sensor", v0.calibration("LIDAR_TOP"), translation=[0, 0, 2])
    tables = v0.convert()
    assert tables.sensor("LIDAR_TOP")["lidar"]["frame_id"] == "base_link"
    assert tables.sensor("CAM_FRONT")["camera"]["is_rectified"] is True
    assert tables.has_note("base_link", "LIDAR_TOP") and tables.has_note("is_rectified", "CAM_FRONT")
    assert not tables.has_note("CAM_FRONT_RIGHT")  # five zeros


def test_no_table_is_dropped_silently(v0):
    v0.add(
        "lidarseg", token="a", sample_data_token=v0.rows("sample_data")[0]["token"], filename="lidarseg/a.bin"
    )
    v0.set("vehicle_state", 2, shift_state="DRIVE")
    tables = v0.convert()
    assert tables.has_note("lidarseg", "1 row")
    assert [state["shift_state"] for state in tables["vehicle_state"]] == ["DRIVE", "LOW", "DRIVE"]
    assert tables["instance"][2]["map_element"] == {"id": 400, "type": "way"}


@pytest.mark.parametrize(
    ("table", "field"), [("sample_data", "filename"), ("sample_data", "info_filename"), ("map", "filename")]
)
@pytest.mark.parametrize("absolute", [False, True])
def test_a_path_out_of_the_data_root_is_refused(v0, table, field, absolute):
    path = str(v0.root / "map/lanelet2_map.osm") if absolute else "map/../../3/map/lanelet2_map.osm"
    v0.assert_refused(f"{table}.json", v0.set(table, -1, **{field: path}), field, "data root")


def test_an_extra_image_gets_a_sample_of_its_own_and_moves_no_other_frame(v0):
    clean = v0.convert()
    extra = {"token": "extra", "filename": "data/CAM_FRONT/00001-01.jpg"}
    v0.add("sample_data", v0.frames("CAM_FRONT")[1], **extra)
    tables = v0.convert()
    assert (
        len(tables["sample"]) == len(clean["sample"]) + 1
        and tables["sample_data"][:-1] == clean["sample_data"]
    )
