"""The tables about the drive as a whole: vehicle, log, scene, ego_pose and vehicle_state."""

from itertools import compress, repeat
from operator import itemgetter

from t4tool.convert.notes import Notes
from t4tool.convert.rows import carried_over, derived_token
from t4tool.convert.samples import Samples
from t4tool.convert.source import Source, time_of
from t4tool.schema.value_types import Row

_FORWARD_GEARS = "FORWARD", "HIGH"


def convert_vehicle(source: Source) -> list[Row]:
    unknown = source.placeholders("vehicle")
    return [
        carried_over(
            "vehicle", unknown, token=derived_token(log["token"], "vehicle"), name=log["vehicle"] or None
        )
        for log in source["log"]
    ]


def convert_log(source: Source, map_of_log: dict[str, str]) -> list[Row]:
    undated = {log["token"] for log in source["log"] if not log["data_captured"]}
    dates = _earliest_times(source, undated)
    source.notes.about(dates, "data_captured was empty in log {}, so it is the earliest sample's time.")
    source.notes.about(undated - dates.keys(), "data_captured stays empty in log {}, which has no samples.")
    return [
        {
            "token": log["token"],
            "logfile": log["logfile"] or None,
            "vehicle_token": derived_token(log["token"], "vehicle"),
            "data_captured": log["data_captured"] or dates.get(log["token"], ""),
            "location": log["location"] or None,
            "map_token": map_of_log.get(log["token"]),
        }
        for log in source["log"]
    ]


def _earliest_times(source: Source, logs: set[str]) -> dict[str, str]:
    log_of = {scene["token"]: scene["log_token"] for scene in source["scene"]}
    latest_first = sorted(source["sample"], key=itemgetter("timestamp"), reverse=True)
    earliest = {log_of.get(sample["scene_token"]): sample for sample in latest_first}
    return {log: time_of(source.root, "sample", earliest[log]).isoformat() for log in logs if log in earliest}


def convert_scene(source: Source, samples: Samples) -> list[Row]:
    rows = [carried_over("scene", row, description=row["description"] or None) for row in source["scene"]]
    return with_summaries(rows, samples)


def with_summaries(scenes: list[Row], samples: Samples) -> list[Row]:
    """Give each scene its count and ends. One without samples is left out, since 1.0 cannot hold it."""
    summaries = samples.scene_summaries()
    return [scene | summaries[scene["token"]] for scene in scenes if scene["token"] in summaries]


def convert_ego_pose(source: Source) -> list[Row]:
    note_accelerations(source["ego_pose"], source.notes)
    origin, frame = source.fallbacks["ego_pose.source"], source.fallbacks["ego_pose.frame"]
    return [
        {
            "token": pose["token"],
            "translation": pose["translation"],
            "rotation": pose["rotation"],
            "timestamp": pose["timestamp"],
            "twist": pose.get("twist"),
            "acceleration": None,
            "imu": None,
            "geocoordinate": pose.get("geocoordinate"),
            "source": origin,
            "frame": frame,
            "covariance": None,
        }
        for pose in source["ego_pose"]
    ]


def note_accelerations(poses: list[Row], notes: Notes) -> None:
    notes.about_rows(
        "ego_pose",
        list(compress(poses, map(dict.get, poses, repeat("acceleration")))),
        "acceleration is null in {}: it held raw IMU readings, while that of 1.0 is free of gravity.",
    )


def convert_vehicle_state(source: Source) -> list[Row]:
    added = dict.fromkeys(("longitudinal_velocity", "lateral_velocity", "heading_rate"))
    rows = [
        carried_over("vehicle_state", row, **added, source="vehicle_interface")
        for row in source["vehicle_state"]
    ]
    return [row | {"shift_state": "DRIVE"} if row["shift_state"] in _FORWARD_GEARS else row for row in rows]
