"""The sensor table, which has one row for each 0.x calibration, under the calibration's token."""

from t4tool.convert.cameras import Camera
from t4tool.convert.lidars import Lidar, describe_lidars
from t4tool.convert.notes import Notes
from t4tool.convert.rows import carried_over
from t4tool.convert.source import Source
from t4tool.schema.fields_0x import MAX_INDEX
from t4tool.schema.value_types import Row


def convert_sensor(source: Source, frames: dict[str, list[Row]], cameras: dict[str, Camera]) -> list[Row]:
    lidars, rows = describe_lidars(source, frames), []
    for index, calibration in enumerate(source["calibrated_sensor"]):
        if index > MAX_INDEX:
            cause = f"would be {index}, but 1.0 has room for {MAX_INDEX + 1} calibrations"
            raise source.error("calibrated_sensor", calibration, "index", cause, "remove unused ones")
        token, sensor = calibration["token"], source.sensors[calibration["sensor_token"]]
        modality = sensor["modality"]
        if modality != "camera" or token in cameras:
            row = {
                "index": index,
                "channel": sensor["channel"],
                "modality": modality,
                "camera": _camera_block(source, calibration, cameras[token]) if token in cameras else None,
                "lidar": _lidar_block(source, lidars[token]) if token in lidars else None,
                "radar": {} if modality == "radar" else None,
            }
            rows.append(carried_over("sensor", calibration, **row, hardware=None))
    keep_frameless_sources(rows, {token for token in frames if frames[token]}, source.notes)
    return rows


def keep_frameless_sources(sensors: list[Row], with_frames: set[str], notes: Notes) -> None:
    """Leave in `source_channels` only what 1.0 allows there, which is LiDARs without frames of their own."""
    lidars = [sensor for sensor in sensors if sensor["lidar"]]
    allowed, removed = {sensor["channel"] for sensor in lidars if sensor["token"] not in with_frames}, set()
    for sensor in lidars:
        sources = sensor["lidar"]["source_channels"]
        removed |= {*sources} - allowed - {sensor["channel"]}
        sensor["lidar"]["source_channels"] = [channel for channel in sources if channel in allowed]
    notes.about(
        removed, "source_channels leaves out {}, since it may list only LiDAR sensors without frames."
    )


def _camera_block(source: Source, calibration: Row, camera: Camera) -> Row:
    return {
        "width": camera.width,
        "height": camera.height,
        "intrinsic": calibration["camera_intrinsic"],
        "distortion": camera.distortion,
        "distortion_model": camera.distortion_model.value,
        "is_rectified": source.fallbacks["sensor.camera.is_rectified"],
        "video": None,
    }


def _lidar_block(source: Source, lidar: Lidar) -> Row:
    return {
        "container": {
            "format": lidar.format,
            "path": None,
            "frame_count": lidar.frame_count,
            "compression": source.fallbacks["sensor.lidar.container.compression"],
        },
        "fields": [{"name": name, "dtype": dtype} for name, dtype in lidar.fields],
        "source_channels": list(lidar.source_channels),
        "frame_id": source.fallbacks["sensor.lidar.frame_id"],
        "is_undistorted": source.fallbacks["sensor.lidar.is_undistorted"],
    }
