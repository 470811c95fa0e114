"""The mapping from 0.x tables to 1.0, table by table and field by field."""

import hashlib
import os
from functools import cached_property
from operator import itemgetter
from typing import Any, ClassVar

from t4tool.convert.cameras import Camera, describe_cameras
from t4tool.convert.labels import origin_fields, read_shapes, way_ids
from t4tool.convert.lidars import Lidar, channels_of, describe_lidars
from t4tool.convert.maps import lanelet_file, read_projector
from t4tool.convert.source import Notes, Source, sample_time
from t4tool.dataset.channel import Channel
from t4tool.dataset.files import file_sha256
from t4tool.dataset.search import Dataset, locate_dataset
from t4tool.dataset.tables import fault_error, link_faults, table_path
from t4tool.errors import DataError, counted
from t4tool.pack.index import FRAME_SUFFIX
from t4tool.schema.fields_0x import MAX_INDEX, VISIBILITY_ALIASES, VISIBILITY_LEVELS
from t4tool.schema.fields_1_0 import TABLES_1_0
from t4tool.schema.validation import Tables, collector_paused, table_faults, tokens_of
from t4tool.schema.value_types import Row, shown

# Values that 1.0 requires and 0.x does not have. They say nothing about the dataset.
FALLBACKS: dict[str, Any] = {
    "vehicle.model": "unknown",  # which tells readers not to use the dimensions
    "vehicle.length": 1.0,
    "vehicle.width": 1.0,
    "vehicle.height": 1.0,
    "vehicle.wheel_base": 1.0,
    "map.map_id": "unknown",
    "map.version_id": "unknown",
    "map.source": "webauto",
    "ego_pose.source": "localization",
    "ego_pose.frame": "map",
    "sensor.camera.is_rectified": True,
    "sensor.lidar.frame_id": "base_link",
    "sensor.lidar.is_undistorted": True,
    "sensor.lidar.container.compression": "none",
}

_CONTRARY_SUFFIX = {"pcd": FRAME_SUFFIX, "pcd.bin": ".pcd", "bin": ".pcd"}  # by fileformat
_FORWARD_GEARS = "FORWARD", "HIGH"


class V0Converter:
    """Converts a 0.x dataset's tables to 1.0, in memory. It changes no file.

    `data_root` may also be a dataset's folder, of which `revision` or else the newest version is taken.
    Faults in the data raise `DataError`.
    """

    FALLBACKS: ClassVar[dict[str, Any]] = FALLBACKS

    def __init__(self, data_root: str | os.PathLike[str] | Dataset, revision: str | None = None) -> None:
        self.dataset = data_root if isinstance(data_root, Dataset) else locate_dataset(data_root, revision)
        self.data_root = self.dataset.root
        if self.dataset.has_manifest:
            raise DataError(
                f"{self.data_root}: has a manifest.json, so it is a 1.0 dataset already; name a 0.x one"
            )
        self._notes = Notes()

    @property
    def notes(self) -> list[str]:
        """What the tables converted so far leave out, change or put in doubt."""
        return [*self.table_notes, *self.pack_notes]

    @property
    def table_notes(self) -> list[str]:
        return [*self._notes.sentences, *self._source.loose_ends]

    @property
    def pack_notes(self) -> list[str]:
        return [
            f"{channel.folder.relative_to(self.data_root)} is packed, but the tables name loose frames: "
            "other readers need them unpacked, by `t4tool unpack` or an export with --files copy."
            for channel in self.channels
            if channel.has_pack()
        ]

    @cached_property
    def channels(self) -> dict[Channel, list[str]]:
        """The names of the LiDAR frames that the table lists, by the channel that holds them."""
        return channels_of(self._source, self._frames)

    def convert(self) -> Tables:
        """Return every table that 0.x can fill, with or without rows, in the order of a 1.0 manifest."""
        with collector_paused():
            methods = {table: getattr(self, f"convert_{table}", None) for table in TABLES_1_0}
            tables = {table: method() for table, method in methods.items() if method}
            self._check_links(tables)
            if rows := self._source["lidarseg"]:
                self._notes.add(
                    f"lidarseg ({counted(len(rows), 'row')}) is not converted: 1.0 has no such table."
                )
        return tables

    def convert_and_validate(self) -> Tables:
        """Convert, and check the result's fields as those of a 1.0 dataset are checked."""
        with collector_paused():
            tables = self.convert()
            for table, rows in tables.items():
                if faults := table_faults(table, rows, TABLES_1_0[table]):
                    raise fault_error(self.data_root, faults, "this is not valid 1.0, so check FALLBACKS")
        return tables

    def placeholders(self, tables: Tables) -> dict[str, Any]:
        """Return the entries of `FALLBACKS` that occur in `tables`."""
        present = [f"{table}." for table, rows in tables.items() if rows and table != "sensor"]
        present += [f"sensor.{sensor['modality']}." for sensor in tables["sensor"]]
        return {key: value for key, value in self.FALLBACKS.items() if key.startswith(tuple(present))}

    def convert_vehicle(self) -> list[Row]:
        return [
            {
                "token": _vehicle_token(log),
                "name": log["vehicle"] or None,
                "model": self.FALLBACKS["vehicle.model"],
                "length": self.FALLBACKS["vehicle.length"],
                "width": self.FALLBACKS["vehicle.width"],
                "height": self.FALLBACKS["vehicle.height"],
                "wheel_base": self.FALLBACKS["vehicle.wheel_base"],
                "rear_axle_to_center": None,
                "sensor_rig_id": None,
            }
            for log in self._source["log"]
        ]

    def convert_log(self) -> list[Row]:
        undated = {log["token"] for log in self._source["log"] if not log["data_captured"]}
        dates = self._earliest_times(undated)
        self._notes.about(dates, "data_captured was empty in log {}, so it is the earliest sample's time.")
        self._notes.about(
            undated - dates.keys(), "data_captured stays empty in log {}, which has no samples."
        )
        return [
            {
                "token": log["token"],
                "logfile": log["logfile"] or None,
                "vehicle_token": _vehicle_token(log),
                "data_captured": log["data_captured"] or dates.get(log["token"], ""),
                "location": log["location"] or None,
                "map_token": self._map_of_log.get(log["token"]),
            }
            for log in self._source["log"]
        ]

    def convert_map(self) -> list[Row]:
        if not self._lanelet_maps:
            return []
        projector = read_projector(self._source)
        hashes = {
            name: file_sha256(self.data_root / name) for name in {name for _, name in self._lanelet_maps}
        }
        return [
            {
                "token": row["token"],
                "name": None,
                "log_tokens": [
                    log
                    for log in dict.fromkeys(row["log_tokens"])
                    if self._map_of_log.get(log) == row["token"]
                ],
                "format": "lanelet2_osm",
                "filename": filename,
                "sha256": hashes[filename],
                "map_id": self.FALLBACKS["map.map_id"],
                "version_id": self.FALLBACKS["map.version_id"],
                "projector": {
                    "type": projector.type,
                    "mgrs_grid": projector.mgrs_grid,
                    "origin": {
                        "lat": projector.latitude,
                        "lon": projector.longitude,
                        "alt": projector.altitude,
                    },
                },
                "source": self.FALLBACKS["map.source"],
            }
            for row, filename in self._lanelet_maps
        ]

    def convert_scene(self) -> list[Row]:
        return [
            {
                "token": scene["token"],
                "name": scene["name"],
                "description": scene["description"] or None,
                "log_token": scene["log_token"],
                "nbr_samples": scene["nbr_samples"],
                "first_sample_token": scene["first_sample_token"],
                "last_sample_token": scene["last_sample_token"],
            }
            for scene in self._source["scene"]
        ]

    def convert_sample(self) -> list[Row]:
        return [
            {
                "token": sample["token"],
                "timestamp": sample["timestamp"],
                "scene_token": sample["scene_token"],
                "next": sample["next"] or None,
                "prev": sample["prev"] or None,
            }
            for sample in self._source["sample"]
        ]

    def convert_ego_pose(self) -> list[Row]:
        source, frame = self.FALLBACKS["ego_pose.source"], self.FALLBACKS["ego_pose.frame"]
        return [
            {
                "token": pose["token"],
                "translation": pose["translation"],
                "rotation": pose["rotation"],
                "timestamp": pose["timestamp"],
                "twist": pose.get("twist"),
                "acceleration": pose.get("acceleration"),
                "geocoordinate": pose.get("geocoordinate"),
                "source": source,
                "frame": frame,
                "covariance": None,
            }
            for pose in self._source["ego_pose"]
        ]

    def convert_sensor(self) -> list[Row]:
        """One row for each calibration, under the calibration's token."""
        rows = []
        for index, calibration in enumerate(self._source["calibrated_sensor"]):
            if index > MAX_INDEX:
                cause = f"would be {index}, but 1.0 has room for {MAX_INDEX + 1} calibrations"
                raise self._source.error(
                    "calibrated_sensor", calibration, "index", cause, "remove unused ones"
                )
            token, sensor = calibration["token"], self._source.sensors[calibration["sensor_token"]]
            modality = sensor["modality"]
            if modality == "camera" and token not in self._cameras:
                continue
            rows.append(
                {
                    "token": token,
                    "channel": sensor["channel"],
                    "index": index,
                    "modality": modality,
                    "translation": calibration["translation"],
                    "rotation": calibration["rotation"],
                    "camera": self._camera_block(calibration) if modality == "camera" else None,
                    "lidar": self._lidar_block(calibration) if modality == "lidar" else None,
                    "radar": {} if modality == "radar" else None,
                    "hardware": None,
                }
            )
        return rows

    def _camera_block(self, calibration: Row) -> Row:
        camera = self._cameras[calibration["token"]]
        return {
            "width": camera.width,
            "height": camera.height,
            "intrinsic": calibration["camera_intrinsic"],
            "distortion": camera.distortion,
            "distortion_model": camera.distortion_model.value,
            "is_rectified": self.FALLBACKS["sensor.camera.is_rectified"],
            "video": None,
        }

    def _lidar_block(self, calibration: Row) -> Row:
        lidar = self._lidars[calibration["token"]]
        return {
            "container": {
                "format": lidar.format,
                "path": None,
                "frame_count": lidar.frame_count,
                "compression": self.FALLBACKS["sensor.lidar.container.compression"],
            },
            "fields": [{"name": name, "dtype": dtype} for name, dtype in lidar.fields],
            "source_channels": list(lidar.source_channels),
            "frame_id": self.FALLBACKS["sensor.lidar.frame_id"],
            "is_undistorted": self.FALLBACKS["sensor.lidar.is_undistorted"],
        }

    def convert_sample_data(self) -> list[Row]:
        return [
            {
                "token": frame["token"],
                "sample_token": frame["sample_token"] or None,
                "ego_pose_token": frame["ego_pose_token"],
                "sensor_token": frame["calibrated_sensor_token"],
                "filename": frame["filename"],
                "frame_index": None,
                "fileformat": frame["fileformat"],
                "num_points": None,
                "timestamp": frame["timestamp"],
                "is_key_frame": frame["is_key_frame"],
                "is_valid": frame["is_valid"],
                "next": frame["next"] or None,
                "prev": frame["prev"] or None,
            }
            for frame in self._frames
        ]

    def convert_vehicle_state(self) -> list[Row]:
        return [
            {
                "token": state["token"],
                "timestamp": state["timestamp"],
                "accel_pedal": state.get("accel_pedal"),
                "brake_pedal": state.get("brake_pedal"),
                "steer_pedal": state.get("steer_pedal"),
                "steering_tire_angle": state.get("steering_tire_angle"),
                "steering_wheel_angle": state.get("steering_wheel_angle"),
                "shift_state": "DRIVE" if (gear := state.get("shift_state")) in _FORWARD_GEARS else gear,
                "indicators": state.get("indicators"),
                "longitudinal_velocity": None,
                "lateral_velocity": None,
                "heading_rate": None,
                "source": "vehicle_interface",
            }
            for state in self._source["vehicle_state"]
        ]

    def convert_category(self) -> list[Row]:
        surfaces, objects, instances = (
            set(map(itemgetter("category_token"), self._source[table]))
            for table in ("surface_ann", "object_ann", "instance")
        )
        regions = surfaces - objects - instances
        mixed = surfaces - regions
        self._notes.about(
            [row["name"] for row in self._source["category"] if row["token"] in mixed],
            "is_thing is true for {}, since an instance or an object label uses the category, "
            "although it has surface labels.",
        )
        unindexed = [row for row in self._source["category"] if row.get("index") is None]
        if len(unindexed) < len(self._source["category"]):
            self._notes.about_rows(
                "category", unindexed, "index is null in {} but set in others; see `t4tool sanity --fix`."
            )
        return [
            {
                "token": category["token"],
                "name": category["name"],
                "index": category.get("index"),
                "description": category.get("description") or None,
                "is_thing": category["token"] not in regions,
                "has_orientation": category["has_orientation"],
                "has_number": category["has_number"],
            }
            for category in self._source["category"]
        ]

    def convert_attribute(self) -> list[Row]:
        return [
            {"token": row["token"], "name": row["name"], "description": row.get("description") or None}
            for row in self._source["attribute"]
        ]

    def convert_visibility(self) -> list[Row]:
        levels = VISIBILITY_ALIASES | {level: level for level in VISIBILITY_LEVELS}
        self._notes.about(
            [shown(row["level"]) for row in self._source["visibility"] if row["level"] not in levels],
            "Left out the visibility levels that 1.0 lacks ({}); their boxes have a null visibility_token.",
        )
        return [
            {
                "token": row["token"],
                "level": levels[row["level"]],
                "description": row.get("description") or None,
            }
            for row in self._source["visibility"]
            if row["level"] in levels
        ]

    def convert_instance(self) -> list[Row]:
        ways = way_ids(self._source)
        return [
            {
                "token": instance["token"],
                "name": instance["instance_name"],
                "index": None,
                "category_token": instance["category_token"],
                "nbr_annotations": instance["nbr_annotations"],
                "first_annotation_token": instance["first_annotation_token"] or None,
                "last_annotation_token": instance["last_annotation_token"] or None,
                "map_element": {
                    "id": ways.get(instance["token"]),
                    "type": "way" if instance["token"] in ways else None,
                },
            }
            for instance in self._source["instance"]
        ]

    def convert_sample_annotation(self) -> list[Row]:
        boxes, levels = self._source["sample_annotation"], tokens_of(self.convert_visibility())
        known = tokens_of(self._source["visibility"]) | {""}
        self._notes.about_rows(
            "sample_annotation",
            [box for box in boxes if box["visibility_token"] not in known],
            "visibility_token is null in {}, where it led nowhere.",
        )
        return [
            {
                "token": box["token"],
                "sample_token": box["sample_token"],
                "instance_token": box["instance_token"],
                "attribute_tokens": box["attribute_tokens"],
                "visibility_token": box["visibility_token"] if box["visibility_token"] in levels else None,
                "translation": box["translation"],
                "size": box["size"],
                "rotation": box["rotation"],
                "velocity": box.get("velocity"),
                "acceleration": box.get("acceleration"),
                "num_lidar_pts": box["num_lidar_pts"],
                "num_radar_pts": box["num_radar_pts"],
                "next": box["next"] or None,
                "prev": box["prev"] or None,
                **origin_fields(box),
            }
            for box in boxes
        ]

    def convert_object_ann(self) -> list[Row]:
        """The 0.x `object_ann` rows, and then those of `surface_ann`."""
        return self._convert_objects() + self._convert_surfaces()

    def _convert_objects(self) -> list[Row]:
        labels, rows = self._source["object_ann"], []
        for label, shape in zip(
            labels, read_shapes(self._source, "object_ann", labels, self._cameras), strict=True
        ):
            if not (box := shape.box if shape else label.get("bbox")):
                raise self._source.error("object_ann", label, "bbox", "is empty, and so is the mask")
            rows.append(
                {
                    "token": label["token"],
                    "sample_data_token": label["sample_data_token"],
                    "instance_token": label["instance_token"],
                    "category_token": label["category_token"],
                    "attribute_tokens": label["attribute_tokens"],
                    "bbox": box,
                    "mask": shape.mask if shape else None,
                    "orientation": label.get("orientation"),
                    "number": label.get("number"),
                    **origin_fields(label),
                }
            )
        return rows

    def _convert_surfaces(self) -> list[Row]:
        labels = [label for label in self._source["surface_ann"] if label["category_token"]]
        blank = [label for label in self._source["surface_ann"] if not label["category_token"]]
        shapes = read_shapes(self._source, "surface_ann", labels, self._cameras)
        objects, rows, empty = tokens_of(self._source["object_ann"]), [], []
        for label, shape in zip(labels, shapes, strict=True):
            if shape is None:
                empty.append(label)
                continue
            if label["token"] in objects:
                cause = "is also that of an object_ann row, and 1.0 keeps both in one table"
                raise self._source.error("surface_ann", label, "token", cause, "give one a new token")
            for field in "token", "sample_data_token":
                if not label[field]:
                    raise self._source.error("surface_ann", label, field, "is empty")
            rows.append(
                {
                    "token": label["token"],
                    "sample_data_token": label["sample_data_token"],
                    "instance_token": None,
                    "category_token": label["category_token"],
                    "attribute_tokens": [],
                    "bbox": shape.box,
                    "mask": shape.mask,
                    "orientation": None,
                    "number": None,
                    **origin_fields(label),
                }
            )
        self._notes.about_rows("surface_ann", blank, "Left out {} with an empty category_token.")
        self._notes.about_rows("surface_ann", empty, "Left out {} whose mask is null or has no pixels.")
        return rows

    def convert_keypoint(self) -> list[Row]:
        labels = self._source["keypoint"]
        empty = [label for label in labels if not label["keypoints"]]
        self._notes.about_rows("keypoint", empty, "Left out {} with no keypoints.")
        return [
            {
                "token": label["token"],
                "sample_data_token": label["sample_data_token"],
                "instance_token": label["instance_token"],
                "category_tokens": label["category_tokens"],
                "keypoints": label["keypoints"],
                "num_keypoints": label["num_keypoints"],
                **origin_fields(label),
            }
            for label in labels
            if label["keypoints"]
        ]

    @cached_property
    def _source(self) -> Source:
        with collector_paused():
            return Source(self.data_root, self._notes)

    @cached_property
    def _frames(self) -> list[Row]:
        """The rows of `sample_data` that 1.0 can hold, each with the `fileformat` that its name shows."""
        frames, renamed = self._source["sample_data"], []
        for frame in frames:
            if (suffix := _CONTRARY_SUFFIX.get(frame["fileformat"])) and frame["filename"].endswith(suffix):
                frame["fileformat"] = suffix.removeprefix(".")
                renamed.append(frame)
        tracks = [frame for frame in frames if frame["fileformat"] == "json"]
        self._notes.about_rows(
            "sample_data", renamed, "fileformat is corrected to fit the file's name in {}."
        )
        self._notes.about_rows(
            "sample_data", tracks, "Left out {} with the fileformat json, which 1.0 lacks."
        )
        return [frame for frame in frames if frame["fileformat"] != "json"] if tracks else frames

    @cached_property
    def _frames_by_calibration(self) -> dict[str, list[Row]]:
        groups: dict[str, list[Row]] = {row["token"]: [] for row in self._source["calibrated_sensor"]}
        for frame in self._frames:
            groups[frame["calibrated_sensor_token"]].append(frame)
        return groups

    def _calibrations(self, modality: str) -> list[Row]:
        sensors, calibrations = self._source.sensors, self._source["calibrated_sensor"]
        return [row for row in calibrations if sensors[row["sensor_token"]]["modality"] == modality]

    @cached_property
    def _cameras(self) -> dict[str, Camera]:
        return describe_cameras(self._source, self._calibrations("camera"), self._frames_by_calibration)

    @cached_property
    def _lidars(self) -> dict[str, Lidar]:
        return describe_lidars(self._source, self._calibrations("lidar"), self._frames_by_calibration)

    @cached_property
    def _lanelet_maps(self) -> list[tuple[Row, str]]:
        return [(row, name) for row in self._source["map"] if (name := lanelet_file(self._source, row))]

    @cached_property
    def _map_of_log(self) -> dict[str, str]:
        logs = tokens_of(self._source["log"])
        return {
            log: row["token"] for row, _ in self._lanelet_maps for log in row["log_tokens"] if log in logs
        }

    def _earliest_times(self, logs: set[str]) -> dict[str, str]:
        log_of = {scene["token"]: scene["log_token"] for scene in self._source["scene"]}
        latest_first = sorted(self._source["sample"], key=itemgetter("timestamp"), reverse=True)
        earliest = {log_of.get(sample["scene_token"]): sample for sample in latest_first}
        return {
            log: sample_time(self.data_root, earliest[log]).isoformat() for log in logs if log in earliest
        }

    def _check_links(self, tables: Tables) -> None:
        if faults := link_faults(tables):
            if faults[0].table == "object_ann" and (faults[0].row or 0) >= len(self._source["object_ann"]):
                faults[0] = faults[0]._replace(table="surface_ann")
            raise fault_error(table_path(self.data_root, faults[0].table), faults)


def _vehicle_token(log: Row) -> str:
    text = f"{log['token']}/vehicle".encode(errors="surrogatepass")
    return hashlib.md5(text, usedforsecurity=False).hexdigest()
