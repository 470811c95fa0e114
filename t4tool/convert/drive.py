"""The tables about the drive as a whole: vehicle, log, scene, ego_pose and vehicle_state."""

import hashlib
from operator import itemgetter

from t4tool.convert.source import Source, carried_over, sample_time
from t4tool.schema.value_types import Row

_FORWARD_GEARS = "FORWARD", "HIGH"


def convert_vehicle(source: Source) -> list[Row]:
    unknown = source.placeholders("vehicle")
    return [
        carried_over("vehicle", unknown, token=_vehicle_token(log), name=log["vehicle"] or None)
        for log in source["log"]
    ]


def _vehicle_token(log: Row) -> str:
    text = f"{log['token']}/vehicle".encode(errors="surrogatepass")
    return hashlib.md5(text, usedforsecurity=False).hexdigest()


def convert_log(source: Source, map_of_log: dict[str, str]) -> list[Row]:
    undated = {log["token"] for log in source["log"] if not log["data_captured"]}
    dates = _earliest_times(source, undated)
    source.notes.about(dates, "data_captured was empty in log {}, so it is the earliest sample's time.")
    source.notes.about(undated - dates.keys(), "data_captured stays empty in log {}, which has no samples.")
    return [
        {
            "token": log["token"],
            "logfile": log["logfile"] or None,
            "vehicle_token": _vehicle_token(log),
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
    return {log: sample_time(source.root, earliest[log]).isoformat() for log in logs if log in earliest}


def convert_scene(source: Source) -> list[Row]:
    return [carried_over("scene", row, description=row["description"] or None) for row in source["scene"]]


def convert_ego_pose(source: Source) -> list[Row]:
    origin, frame = source.fallbacks["ego_pose.source"], source.fallbacks["ego_pose.frame"]
    return [
        {
            "token": pose["token"],
            "translation": pose["translation"],
            "rotation": pose["rotation"],
            "timestamp": pose["timestamp"],
            "twist": pose.get("twist"),
            "acceleration": pose.get("acceleration"),
            "geocoordinate": pose.get("geocoordinate"),
            "source": origin,
            "frame": frame,
            "covariance": None,
        }
        for pose in source["ego_pose"]
    ]


def convert_vehicle_state(source: Source) -> list[Row]:
    added = dict.fromkeys(("longitudinal_velocity", "lateral_velocity", "heading_rate"))
    rows = [
        carried_over("vehicle_state", row, **added, source="vehicle_interface")
        for row in source["vehicle_state"]
    ]
    return [row | {"shift_state": "DRIVE"} if row["shift_state"] in _FORWARD_GEARS else row for row in rows]
