"""The verdicts of the shared validator on single values."""

import pytest

from t4tool.schema.fields_0x import TABLES_0X
from t4tool.schema.validation import table_faults
from tests.convert.v0_dataset import DATA, read_tables

NAN = float("nan")
TABLES = read_tables(DATA / "dataset/annotation")

# Values that are sound, that t4-devkit's loader lets through although they are not, and that it rejects.
VERDICTS = {
    "sample.timestamp": ([-1, 10**30], [True], [1.0, "1", None]),
    "sample.scene_token": (["x"], [], ["", 1]),
    "map.log_tokens": ([[], ["a"]], ["abc", "", {"a": 1}], [[""], [1], {"": 1}, None]),
    "ego_pose.translation": ([[1, 2, 3.5]], [["a", None, {}], [NAN, 0, 0]], [[], [[1], [2], [3]], "abc"]),
    "ego_pose.rotation": (
        [[2, 0, 0, 0]],
        [[], {}, 1.57, True, "1", ["1", True, 0, 0]],
        [[1, 0, 0], [None, 0, 0, 0], ["a", 0, 0, 0], [[1], 0, 0, 0], None],
    ),
    "calibrated_sensor.camera_intrinsic": (
        [[], [0] * 9, [[0] * 3] * 3],
        [[[]], ["a"] * 9],
        [[0] * 3, [[0] * 9]],
    ),
    "calibrated_sensor.camera_distortion": ([[0] * 14], [[[]], [None] * 4], [[0] * 6, [[0] * 4]]),
    "object_ann.bbox": (
        [[-1, 0, -1, 0.5]],
        ["1234", [NAN, 0, 1, 1]],
        [[2, 0, 1, 1], [None] * 4, [0] * 3, None],
    ),
    "object_ann.orientation": ([None, 0.5], [NAN], [1, True]),
    "object_ann.mask": (
        [None, {"size": [1], "counts": "?"}],
        [{"size": [True], "counts": ""}],
        [{"size": [1.0], "counts": ""}, {"size": [], "counts": []}, {"size": []}],
    ),
    "object_ann.automatic_annotation": ([False], [], [True, 0, None]),
    "sample_data.autolabel_metadata": (
        [[], [{"name": "", "score": 1.0}]],
        [],
        [{}, [{"name": "", "score": 1}], [{"name": "", "score": NAN}], [{"name": "", "score": 0.5, "x": 1}]],
    ),
    "keypoint.keypoints": ([[], [[1, 2]]], [None, "a", [[1, 2, 3]]], [[[1, 2], [1]], [[1], 2]]),
    "visibility.level": (["any"], [None, [1]], []),
    "vehicle_state.shift_state": ([None, "LOW"], [], ["DRIVE", "low", []]),
    "log.date_captured": ([], [], ["2024"]),
}


@pytest.mark.parametrize("field", VERDICTS)
def test_verdicts(field):
    table, key = field.split(".")
    row = TABLES[table][0]
    for due, values in zip([[], [True], [False]], VERDICTS[field], strict=True):
        for value in values:
            faults = table_faults(table, [row] * 1500 + [{**row, key: value}, row], TABLES_0X[table])
            assert [fault.tolerated for fault in faults] == due, value
            assert all((fault.row, fault.token) == (1500, row["token"]) for fault in faults)
