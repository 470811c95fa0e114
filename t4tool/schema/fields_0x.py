"""The tables of T4 0.x.

`TABLES_0X` is the format itself. Its types take valid values only, and mark as tolerated the nonsense that
t4-devkit's loader lets through. `TABLES_0X_AS_WRITTEN` also takes what real writers produce, for conversion.
"""

from dataclasses import replace
from typing import Any

from t4tool.schema.value_types import (
    ANYTHING,
    BOOL,
    POINTS,
    TEXT,
    TOKEN,
    TOKENS,
    Column,
    Field,
    ListOf,
    Nullable,
    Plain,
    Record,
    Row,
    ValueType,
    are,
    are_finite_numbers,
    are_vectors,
    flatten,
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

MAX_INDEX = 255  # of a sensor or a category in 1.0, since points carry them in one byte
DISTORTION_LENGTHS = 0, 4, 5, 8, 12, 14
FILE_FORMATS = "jpg", "png", "pcd", "bin", "pcd.bin"
MODALITIES = "camera", "lidar", "radar"
VISIBILITY_LEVELS = "full", "most", "partial", "none"
VISIBILITY_ALIASES = dict(zip(("v80-100", "v60-80", "v40-60", "v0-40"), VISIBILITY_LEVELS, strict=True))
_SHIFT_STATES = "PARK", "REVERSE", "NEUTRAL", "HIGH", "FORWARD", "LOW", "NONE"


def _converts_to_float(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def _passes_for_quaternion(value: Any) -> bool:
    if type(value) is list:
        return len(value) in (0, 4) and all(map(_converts_to_float, value))
    return value == {} or _converts_to_float(value)


def _passes_for_box(value: Any) -> bool:
    try:
        xmin, ymin, xmax, ymax = value
        return not (xmax < xmin or ymax < ymin)
    except (TypeError, ValueError, RecursionError):
        return False


def _is_rectangular(value: Any) -> bool:
    level = [value]
    while list in map(type, level):
        if not are(level, list) or len(set(map(len, level))) > 1:
            return False
        level = flatten(level)
    return True


def _are_boxes(values: Column) -> bool:
    return are_vectors(values, 4) and all(x0 <= x1 and y0 <= y1 for x0, y0, x1, y1 in values)


def _are_floats(values: Column) -> bool:
    return are(values, float) and are_finite_numbers(values)


def _as_float(value: Any) -> Any:
    return float(value) if are_finite_numbers([value]) else value


def _models_match_flag(row: Row) -> tuple[str, str] | None:
    is_automatic = row.get("automatic_annotation", False)
    if is_automatic is (row.get("autolabel_metadata") is None):
        cause = "needs a list, since it is" if is_automatic else "has to be null, since it is not"
        return "autolabel_metadata", f"{cause} an automatic_annotation"
    return None


_INT = integer(tolerates=lambda value: type(value) is bool)
_FLOAT = Plain("a float, such as 1.0", _are_floats, lambda value: type(value) is float, _as_float)
_UNIT = Plain(
    "a float from 0.0 to 1.0",
    lambda values: _are_floats(values) and all(0 <= value <= 1 for value in values),
    respell=_as_float,
)
_VEC3 = vector(3)
_QUATERNION = replace(vector(4), tolerates=_passes_for_quaternion)
_INTRINSIC = Plain(
    "3 lists of 3 numbers, 9 numbers or []",
    lambda values: all(value == [] or is_matrix(value) for value in values),
    lambda value: value == [[]] or is_matrix(value, is_flat_list),
)
_DISTORTION = Plain(
    "a list of 0, 4, 5, 8, 12 or 14 numbers",
    lambda values: are_vectors(values, *DISTORTION_LENGTHS),
    lambda value: value == [[]] or is_flat_list(value, *DISTORTION_LENGTHS),
)
_TOKENS = replace(TOKENS, tolerates=lambda value: type(value) is str or (type(value) is dict and all(value)))
_BOX = Plain("[xmin, ymin, xmax, ymax] with each min up to its max", _are_boxes, _passes_for_box)
_POINTS = replace(POINTS, tolerates=_is_rectangular)
_MASK = record(size=ListOf(_INT), counts=TEXT)
_SWITCH = one_of("on", "off")
INDICATORS = record(left=_SWITCH, right=_SWITCH, hazard=_SWITCH)


def _optional(value_type: ValueType) -> Field:
    return Field(Nullable(value_type), None)


def _refs(target: str) -> Field:
    return Field(_TOKENS, targets=(target,))


def _link(*tables: str) -> Field:
    """A token, or "" for none."""
    return Field(TEXT, targets=tables)


_MODELS = _optional(ListOf(record(name=TEXT, score=_UNIT, uncertainty=_optional(_UNIT)), unwrap="models"))


def _label_table(**fields: ValueType | Field) -> Record:
    return table(
        _models_match_flag, **fields, automatic_annotation=Field(BOOL, False), autolabel_metadata=_MODELS
    )


_REQUIRED = {
    "attribute": table(name=TEXT, description=TEXT),
    "calibrated_sensor": table(
        sensor_token=ref("sensor"),
        translation=_VEC3,
        rotation=_QUATERNION,
        camera_intrinsic=_INTRINSIC,
        camera_distortion=_DISTORTION,
    ),
    "category": table(
        name=TEXT,
        description=TEXT,
        index=_optional(_INT),
        has_orientation=Field(BOOL, False),
        has_number=Field(BOOL, False),
    ),
    "ego_pose": table(
        translation=_VEC3,
        rotation=_QUATERNION,
        timestamp=_INT,
        twist=_optional(vector(6)),
        acceleration=_optional(_VEC3),
        geocoordinate=_optional(_VEC3),
    ),
    "instance": table(
        category_token=ref("category"),
        instance_name=TEXT,
        nbr_annotations=_INT,
        first_annotation_token=_link("sample_annotation", "object_ann"),
        last_annotation_token=_link("sample_annotation", "object_ann"),
    ),
    "log": table(logfile=TEXT, vehicle=TEXT, data_captured=TEXT, location=TEXT),
    "map": table(log_tokens=_refs("log"), category=TEXT, filename=TEXT),
    "sample": table(timestamp=_INT, scene_token=ref("scene"), next=_link("sample"), prev=_link("sample")),
    "sample_annotation": _label_table(
        sample_token=ref("sample"),
        instance_token=ref("instance"),
        attribute_tokens=_refs("attribute"),
        visibility_token=ref("visibility"),
        translation=_VEC3,
        size=_VEC3,
        rotation=_QUATERNION,
        num_lidar_pts=_INT,
        num_radar_pts=_INT,
        next=_link("sample_annotation"),
        prev=_link("sample_annotation"),
        velocity=_optional(_VEC3),
        acceleration=_optional(_VEC3),
    ),
    "sample_data": table(
        sample_token=_link("sample"),
        ego_pose_token=ref("ego_pose"),
        calibrated_sensor_token=ref("calibrated_sensor"),
        filename=TEXT,
        fileformat=one_of(*FILE_FORMATS),
        width=_INT,
        height=_INT,
        timestamp=_INT,
        is_key_frame=BOOL,
        next=_link("sample_data"),
        prev=_link("sample_data"),
        is_valid=Field(BOOL, True),
        info_filename=_optional(TEXT),
        autolabel_metadata=_MODELS,
    ),
    "scene": table(
        name=TEXT,
        description=TEXT,
        log_token=ref("log"),
        nbr_samples=_INT,
        first_sample_token=ref("sample"),
        last_sample_token=ref("sample"),
    ),
    "sensor": table(channel=TEXT, modality=one_of(*MODALITIES)),
    "visibility": table(level=replace(TEXT, tolerates=lambda value: True), description=TEXT),
}
_OPTIONAL = {
    "lidarseg": table(filename=TEXT, sample_data_token=ref("sample_data")),
    "object_ann": _label_table(
        sample_data_token=ref("sample_data"),
        instance_token=ref("instance"),
        category_token=ref("category"),
        attribute_tokens=_refs("attribute"),
        bbox=_BOX,
        mask=_optional(_MASK),
        orientation=_optional(_FLOAT),
        number=_optional(_INT),
    ),
    "surface_ann": _label_table(
        sample_data_token=ref("sample_data"), category_token=ref("category"), mask=_optional(_MASK)
    ),
    "keypoint": table(
        sample_data_token=ref("sample_data"),
        instance_token=ref("instance"),
        category_tokens=_refs("category"),
        keypoints=_POINTS,
        num_keypoints=_INT,
    ),
    "vehicle_state": table(
        timestamp=_INT,
        accel_pedal=_optional(_FLOAT),
        brake_pedal=_optional(_FLOAT),
        steer_pedal=_optional(_FLOAT),
        steering_tire_angle=_optional(_FLOAT),
        steering_wheel_angle=_optional(_FLOAT),
        shift_state=_optional(one_of(*_SHIFT_STATES)),
        indicators=_optional(INDICATORS),
        additional_info=_optional(record(speed=_optional(_FLOAT))),
    ),
    "traffic_light": table(instance_token=ref("instance"), primitive_id=TOKEN),
}

TABLES_0X = _REQUIRED | _OPTIONAL  # in the order of their FMT rules
REQUIRED_TABLES_0X = tuple(_REQUIRED)


_ANYTHING = Field(ANYTHING, None)
_COUNT = Field(integer(0))
_WAY_ID = _optional(Plain("the ID of a way", lambda values: are(values, str, int)))
_ANY_MASK = _optional(record(size=_optional(ListOf(_INT)), counts=_optional(TEXT)))
# With null for false, since filling in a default takes a pass over the largest tables.
_ORIGIN = {"automatic_annotation": _optional(BOOL), "autolabel_metadata": _MODELS}
# Not Nullable, which would have a box with NaN taken for none.
_BOX_OR_NONE = Plain(_BOX.expected, lambda values: _are_boxes([v for v in values if v not in (None, [])]))
# Wider where writers stray from the format, and narrower where 1.0 has a range.
_DIFFERENCES: dict[str, dict[str, Field]] = {
    "attribute": {"description": _optional(TEXT)},
    "calibrated_sensor": {"camera_distortion": Field(ListOf(number()), [])},
    "category": {"description": _optional(TEXT), "index": _optional(integer(0, MAX_INDEX))},
    "instance": {"instance_name": Field(TEXT, ""), "nbr_annotations": _COUNT},
    "log": {"data_captured": Field(TEXT, alias="date_captured")},
    "map": {"category": _ANYTHING},
    "sample_annotation": {
        "visibility_token": Field(TEXT, ""),
        "num_lidar_pts": _COUNT,
        "num_radar_pts": _COUNT,
        **_ORIGIN,
    },
    "sample_data": {
        "sample_token": Field(Nullable(TEXT)),
        "fileformat": Field(one_of(*FILE_FORMATS, "json")),
        "width": _COUNT,
        "height": _COUNT,
        "autolabel_metadata": _ANYTHING,
    },
    "scene": {"nbr_samples": _COUNT},
    "visibility": {"level": Field(Nullable(TEXT)), "description": _optional(TEXT)},
    "object_ann": {"bbox": Field(_BOX_OR_NONE, None), "mask": _ANY_MASK, **_ORIGIN},
    "surface_ann": {  # a filler row may be blank throughout
        **dict.fromkeys(("token", "sample_data_token", "category_token"), Field(TEXT)),
        "mask": _ANY_MASK,
        **_ORIGIN,
    },
    "keypoint": {"num_keypoints": _COUNT, **_ORIGIN},
    "vehicle_state": {
        "shift_state": _optional(one_of(*_SHIFT_STATES, "DRIVE")),
        "additional_info": _ANYTHING,
    },
    "traffic_light": {"primitive_id": _WAY_ID},
}

TABLES_0X_AS_WRITTEN = {
    name: Record({**exact.fields, **_DIFFERENCES.get(name, {})}, mentions_other_keys=True)
    for name, exact in TABLES_0X.items()
}
# No part of the format, but some datasets have it.
TABLES_0X_AS_WRITTEN["traffic_light_instance_map"] = Record(
    {"instance_token": ref("instance"), "traffic_light_linestring_id": _WAY_ID}, mentions_other_keys=True
)
