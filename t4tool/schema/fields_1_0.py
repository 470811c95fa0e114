"""The manifest and the tables of T4 1.0, revision C. Every key is required, even where its value is null."""

import re
from enum import Enum

from t4tool.schema.fields_0x import FILE_FORMATS, INDICATORS, MAX_INDEX, MODALITIES, VISIBILITY_LEVELS
from t4tool.schema.value_types import (
    BOOL,
    POINTS,
    TEXT,
    TOKEN,
    TOKENS,
    Field,
    ListOf,
    MapOf,
    Nullable,
    Plain,
    Record,
    Row,
    RowCheck,
    ValueType,
    are,
    are_finite_numbers,
    integer,
    is_flat_list,
    is_matrix,
    number,
    one_of,
    record,
    ref,
    table,
    vector,
)

SCHEMA_VERSION = "1.0.0"
PROJECTOR_TYPES = "MGRS", "TransverseMercator", "LocalCartesianUTM"
ASSET_FOLDERS = "data", "map", "input_bag"


class DistortionModel(str, Enum):
    """A camera's distortion model, which 0.x leaves to the number of coefficients."""

    NONE = "none"
    EQUIDISTANT = "equidistant"
    PLUMB_BOB = "plumb_bob"
    RATIONAL_POLYNOMIAL = "rational_polynomial"

    @classmethod
    def from_num_coefficients(cls, num_coefficients: int) -> "DistortionModel":
        """Return the model with that many coefficients, or raise `ValueError`."""
        for model in cls:
            if _NUM_COEFFICIENTS[model] == num_coefficients:
                return model
        raise ValueError(f"no 1.0 distortion model has {num_coefficients} coefficients, only 0, 4, 5 or 8")


_NUM_COEFFICIENTS: dict[str, int] = dict(zip(DistortionModel, (0, 4, 5, 8), strict=True))


def _distortion_fits_model(camera: Row) -> tuple[str, str] | None:
    model, distortion = camera.get("distortion_model"), camera.get("distortion")
    if type(model) is str and type(distortion) is list:
        due = _NUM_COEFFICIENTS.get(model, len(distortion))
        if len(distortion) != due:
            return "distortion", f"has {len(distortion)} coefficients, but {model} has {due}"
    return None


def _block_fits_modality(sensor: Row) -> tuple[str, str] | None:
    modality = sensor.get("modality")
    for block in MODALITIES if modality in MODALITIES else ():
        if block in sensor and (sensor[block] is None) == (block == modality):
            return block, f"{'cannot' if block == modality else 'has to'} be null on a {modality}"
    return None


def _starts_before_end(row: Row) -> tuple[str, str] | None:
    start, end = row.get("start_timestamp"), row.get("end_timestamp")
    if type(start) is int and type(end) is int and end < start:
        return "end_timestamp", "lies before start_timestamp"
    return None


_INT, _COUNT, _INDEX = integer(), integer(0), integer(0, MAX_INDEX)
_MAYBE_TEXT, _MAYBE_INT, _MAYBE_COUNT = Nullable(TEXT), Nullable(_INT), Nullable(_COUNT)
_MAYBE_NUMBER, _CONFIDENCE = Nullable(number()), Nullable(number(0, 1))
_POSITIVE = Plain(
    "a number above 0", lambda values: are_finite_numbers(values) and min(values, default=1) > 0
)
_VEC3, _QUATERNION = vector(3), vector(4)
_NAME, _TEXTS = TOKEN, ListOf(TEXT)
_OBJECT = Nullable(Plain("an object", lambda values: are(values, dict)))
_SHA256 = Plain(
    "64 lower-case hex digits",
    lambda values: are(values, str) and all(map(re.compile("[0-9a-f]{64}").fullmatch, values)),
)
_INTRINSIC = Plain(
    "3 lists of 3 numbers, or 9 numbers",
    lambda values: all(map(is_matrix, values)),
    lambda value: is_matrix(value, is_flat_list),
)
_POINTS = Plain("a list of one or more [x, y] pairs", lambda values: POINTS.all_fit(values) and all(values))
_POSE = record(translation=_VEC3, rotation=_QUATERNION)
_ARROWS = "left", "right", "up", "up_left", "up_right", "down", "down_left", "down_right"
_TASK = one_of(
    *("detection3d", "detection2d", "segmentation2d", "segmentation3d"),
    *("keypoint", "traffic_light", "prediction", "planning"),
)


def _refs(target: str) -> Field:
    return Field(TOKENS, targets=(target,))


def _link(*tables: str) -> Field:
    """A token, or null for none."""
    return Field(Nullable(TOKEN), targets=tables)


def _label_table(check: RowCheck | None = None, /, **fields: ValueType | Field) -> Record:
    annotation_type = one_of("manual", "auto", "pseudo", "corrected", "interpolated", "synthetic")
    return table(
        check, **fields, annotation_type=annotation_type, provenance=_MAYBE_TEXT, confidence=_CONFIDENCE
    )


_VIDEO = record(
    path=TEXT,
    format=one_of("av1_mp4"),
    codec_profile=TEXT,
    pixel_format=TEXT,
    bit_depth=Plain("8 or 10", lambda values: are(values, int) and set(values) <= {8, 10}),
    frame_count=_COUNT,
    timescale=integer(1),
)
_CAMERA = record(
    _distortion_fits_model,
    width=integer(1),
    height=integer(1),
    intrinsic=_INTRINSIC,
    distortion=ListOf(number()),
    distortion_model=one_of(*(model.value for model in DistortionModel)),
    is_rectified=BOOL,
    video=Nullable(_VIDEO),
)
_LIDAR = record(
    container=record(
        format=one_of("parquet", "pcd", "bin"), path=_MAYBE_TEXT, frame_count=_COUNT, compression=TEXT
    ),
    fields=ListOf(record(name=TEXT, dtype=TEXT)),
    source_channels=_TEXTS,
    frame_id=TEXT,
    is_undistorted=BOOL,
)
_HARDWARE = record(
    make=_MAYBE_TEXT, model=_MAYBE_TEXT, serial_number=_MAYBE_TEXT, firmware_version=_MAYBE_TEXT
)

_REQUIRED = {
    "sample": table(
        timestamp=_INT,
        scene_token=ref("scene"),
        has_key_frame=BOOL,
        next=_link("sample"),
        prev=_link("sample"),
    ),
    "sample_data": table(
        sample_token=ref("sample"),
        ego_pose_token=ref("ego_pose"),
        sensor_token=ref("sensor"),
        filename=_NAME,
        frame_index=_MAYBE_COUNT,
        fileformat=one_of(*FILE_FORMATS, "av1_mp4", "parquet"),
        num_points=_MAYBE_COUNT,
        timestamp=_INT,
        is_key_frame=BOOL,
        is_valid=BOOL,
        next=_link("sample_data"),
        prev=_link("sample_data"),
    ),
    "ego_pose": table(
        translation=_VEC3,
        rotation=_QUATERNION,
        timestamp=_INT,
        twist=Nullable(vector(6)),
        acceleration=Nullable(_VEC3),
        imu=Nullable(ListOf(number())),  # upstream does not say how many
        geocoordinate=Nullable(_VEC3),
        source=one_of("localization", "post_processed", "gnss_ins"),
        frame=_NAME,
        covariance=Nullable(vector(36)),
    ),
    "sensor": table(
        _block_fits_modality,
        channel=TEXT,
        index=_INDEX,
        modality=one_of(*MODALITIES),
        translation=_VEC3,
        rotation=_QUATERNION,
        camera=Nullable(_CAMERA),
        lidar=Nullable(_LIDAR),
        radar=_OBJECT,
        hardware=Nullable(_HARDWARE),
    ),
    "scene": table(
        name=TEXT,
        description=_MAYBE_TEXT,
        log_token=ref("log"),
        nbr_samples=_COUNT,
        first_sample_token=ref("sample"),
        last_sample_token=ref("sample"),
    ),
    "log": table(
        logfile=_MAYBE_TEXT,
        vehicle_token=ref("vehicle"),
        data_captured=TEXT,
        location=_MAYBE_TEXT,
        map_token=_link("map"),
    ),
    "vehicle": table(
        name=_MAYBE_TEXT,
        model=TEXT,
        length=_POSITIVE,
        width=_POSITIVE,
        height=_POSITIVE,
        wheel_base=_POSITIVE,
        rear_axle_to_center=_MAYBE_NUMBER,
        sensor_rig_id=_MAYBE_TEXT,
    ),
}
_OPTIONAL = {
    "map": table(
        name=_MAYBE_TEXT,
        log_tokens=_refs("log"),
        format=one_of("lanelet2_osm"),
        filename=_NAME,
        sha256=_SHA256,
        map_id=_NAME,
        version_id=_NAME,
        projector=record(
            type=Nullable(one_of(*PROJECTOR_TYPES)),
            mgrs_grid=_MAYBE_TEXT,
            origin=record(lat=_MAYBE_NUMBER, lon=_MAYBE_NUMBER, alt=_MAYBE_NUMBER),
        ),
        source=one_of("webauto", "manual"),
    ),
    "vehicle_state": table(
        timestamp=_INT,
        accel_pedal=_MAYBE_NUMBER,
        brake_pedal=_MAYBE_NUMBER,
        steer_pedal=_MAYBE_NUMBER,
        steering_tire_angle=_MAYBE_NUMBER,
        steering_wheel_angle=_MAYBE_NUMBER,
        shift_state=Nullable(one_of("PARK", "REVERSE", "NEUTRAL", "DRIVE", "LOW", "NONE", "unknown")),
        indicators=Nullable(INDICATORS),
        longitudinal_velocity=_MAYBE_NUMBER,
        lateral_velocity=_MAYBE_NUMBER,
        heading_rate=_MAYBE_NUMBER,
        source=one_of("can", "vehicle_interface", "imu"),
    ),
    "category": table(
        name=_NAME,
        index=Nullable(_INDEX),
        description=_MAYBE_TEXT,
        is_thing=BOOL,
        has_orientation=BOOL,
        has_number=BOOL,
    ),
    "attribute": table(name=TEXT, description=_MAYBE_TEXT),
    "visibility": table(level=one_of(*VISIBILITY_LEVELS), description=_MAYBE_TEXT),
    "instance": table(
        name=TEXT,
        index=Nullable(integer(0, 2**15 - 1)),
        category_token=ref("category"),
        nbr_annotations=_COUNT,
        first_annotation_token=_link("sample_annotation", "object_ann"),
        last_annotation_token=_link("sample_annotation", "object_ann"),
        map_element=record(id=_MAYBE_INT, type=Nullable(one_of("node", "way", "relation"))),
    ),
    "sample_annotation": _label_table(
        sample_token=ref("sample"),
        instance_token=ref("instance"),
        attribute_tokens=_refs("attribute"),
        visibility_token=_link("visibility"),
        translation=_VEC3,
        size=_VEC3,
        rotation=_QUATERNION,
        velocity=Nullable(_VEC3),
        acceleration=Nullable(_VEC3),
        num_lidar_pts=_MAYBE_COUNT,
        num_radar_pts=_MAYBE_COUNT,
        next=_link("sample_annotation"),
        prev=_link("sample_annotation"),
    ),
    "object_ann": _label_table(
        sample_data_token=ref("sample_data"),
        instance_token=_link("instance"),
        category_token=ref("category"),
        attribute_tokens=_refs("attribute"),
        bbox=vector(4),
        mask=Nullable(record(size=ListOf(_INT), counts=TEXT)),
        orientation=_MAYBE_NUMBER,
        number=_MAYBE_INT,
    ),
    "keypoint": _label_table(
        sample_data_token=ref("sample_data"),
        instance_token=ref("instance"),
        category_tokens=_refs("category"),
        keypoints=_POINTS,
        num_keypoints=_COUNT,
    ),
    "traffic_light": _label_table(
        timestamp=_INT,
        regulatory_element_id=_INT,
        elements=ListOf(
            record(
                color=one_of("red", "amber", "green", "white", "unknown"),
                shape=one_of("circle", "cross", "unknown", *(f"{way}_arrow" for way in _ARROWS)),
                status=one_of("solid_on", "solid_off", "flashing", "unknown"),
                confidence=_CONFIDENCE,
            )
        ),
        object_ann_token=_link("object_ann"),
        instance_token=_link("instance"),
    ),
    "route": table(
        log_token=ref("log"),
        map_token=ref("map"),
        valid_from=_INT,
        valid_until=_MAYBE_INT,
        route_uuid=_MAYBE_TEXT,
        start_pose=_POSE,
        goal_pose=_POSE,
        segments=ListOf(record(preferred_primitive_id=_INT, primitive_ids=ListOf(_INT))),
        allow_modification=Nullable(BOOL),
        source=one_of("mission_planner", "manual", "derived"),
        provenance=_MAYBE_TEXT,
    ),
    "scenario": _label_table(
        _starts_before_end,
        log_token=ref("log"),
        start_timestamp=_INT,
        end_timestamp=_INT,
        key_timestamp=_MAYBE_INT,
        status=Nullable(one_of("whitelist", "blacklist")),
        lateral_decision=_MAYBE_TEXT,
        longitudinal_decision=_MAYBE_TEXT,
        justification=_MAYBE_TEXT,
        events=_TEXTS,
        scenery=_OBJECT,
        dynamic_entities=_OBJECT,
        raw=_OBJECT,
        taxonomy=record(id=TEXT, version=TEXT),
    ),
    "caption": _label_table(
        _starts_before_end,
        log_token=ref("log"),
        start_timestamp=_INT,
        end_timestamp=_INT,
        sample_data_token=_link("sample_data"),
        scenario_token=_link("scenario"),
        instance_tokens=Field(Nullable(TOKENS), targets=("instance",)),
        caption_type=one_of("description", "reasoning", "instruction", "question_answer"),
        text=_NAME,
        language=_NAME,
    ),
}

TABLES_1_0 = _REQUIRED | _OPTIONAL  # in the order of their FMT rules, and of a manifest's list
REQUIRED_TABLES_1_0 = tuple(_REQUIRED)

MANIFEST = record(
    schema_version=TEXT,
    dataset_id=TEXT,
    version=_COUNT,
    created_at=TEXT,
    generators=ListOf(record(name=TEXT, version=TEXT)),
    capabilities=record(
        tasks=ListOf(_TASK),
        modalities=record(camera=_TEXTS, lidar=_TEXTS, radar=_TEXTS),
        map=BOOL,
        route=BOOL,
        traffic_light=BOOL,
        vehicle_state=BOOL,
        scenario=BOOL,
    ),
    annotation_specifications=MapOf(_TASK, record(id=TEXT, version=_MAYBE_TEXT)),
    tables=MapOf(TEXT, record(path=TEXT, sha256=_SHA256)),
    assets=ListOf(record(path=TEXT, sha256=_SHA256, bytes=_COUNT)),
    provenance=record(
        rosbag=record(
            log_file_ids=_TEXTS,
            storage=Nullable(one_of("sqlite3", "mcap", "other")),
            record_start=TEXT,
            record_end=TEXT,
        ),
        topics=MapOf(TEXT, TEXT),
        process_config_id=_MAYBE_TEXT,
        process_config_version_id=_MAYBE_INT,
    ),
    project_id=_MAYBE_TEXT,
    source_project_id=_MAYBE_TEXT,
    is_synthetic=BOOL,
    is_discontinuous=Nullable(BOOL),
    migrated_from_schema_version=_MAYBE_TEXT,
    migration_notes=Nullable(_TEXTS),
    history=Nullable(ListOf(record(version=_COUNT, from_version=_COUNT, created_at=TEXT, changes=TEXT))),
)


def is_supported_version(schema_version: object) -> bool:
    return isinstance(schema_version, str) and schema_version.partition(".")[0] == "1"
