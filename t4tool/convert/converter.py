"""`V0Converter`, which runs the conversion of each table and checks the result."""

import os
from functools import cached_property
from typing import Any, ClassVar

from t4tool.convert import drive, frames, instances, labels, maps, sensors, vocabulary
from t4tool.convert.cameras import Camera, describe_cameras
from t4tool.convert.dropped import note_dropped_values
from t4tool.convert.lidars import pack_notes
from t4tool.convert.notes import Notes
from t4tool.convert.samples import Samples
from t4tool.convert.source import Source
from t4tool.dataset.search import Dataset, locate_dataset
from t4tool.dataset.tables import fault_error, link_faults, table_path
from t4tool.errors import DataError
from t4tool.schema.fields_1_0 import TABLES_1_0
from t4tool.schema.validation import Tables, collector_paused, table_faults
from t4tool.schema.value_types import Row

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
        return [*self.table_notes, *pack_notes(self.data_root, self._frames)]

    @property
    def table_notes(self) -> list[str]:
        return [*self._notes.sentences, *self._source.dangling_token_notes]

    def convert(self) -> Tables:
        """Return every table that 0.x can fill, with or without rows, in the order of a 1.0 manifest."""
        with collector_paused():
            methods = {table: getattr(self, f"convert_{table}", None) for table in TABLES_1_0}
            tables = {table: method() for table, method in methods.items() if method}
            self._check_links(tables)
            note_dropped_values(self._source)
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
        return drive.convert_vehicle(self._source)

    def convert_log(self) -> list[Row]:
        return drive.convert_log(self._source, maps.map_of_each_log(self._source, self._maps))

    def convert_map(self) -> list[Row]:
        return maps.convert_map(self._source, self._maps)

    def convert_scene(self) -> list[Row]:
        return drive.convert_scene(self._source, self._samples)

    def convert_sample(self) -> list[Row]:
        return self._samples.rows()

    def convert_sample_data(self) -> list[Row]:
        return frames.convert_sample_data(self._frames, self._samples)

    def convert_ego_pose(self) -> list[Row]:
        return drive.convert_ego_pose(self._source)

    def convert_vehicle_state(self) -> list[Row]:
        return drive.convert_vehicle_state(self._source)

    def convert_sensor(self) -> list[Row]:
        return sensors.convert_sensor(self._source, self._frames_by_calibration, self._cameras)

    def convert_category(self) -> list[Row]:
        return vocabulary.convert_category(self._source)

    def convert_attribute(self) -> list[Row]:
        return vocabulary.convert_attribute(self._source)

    def convert_visibility(self) -> list[Row]:
        return vocabulary.convert_visibility(self._source)

    def convert_instance(self) -> list[Row]:
        return instances.convert_instance(self._source, self._samples)

    def convert_sample_annotation(self) -> list[Row]:
        return labels.convert_sample_annotation(self._source, self._samples)

    def convert_object_ann(self) -> list[Row]:
        return labels.convert_objects(self._source, self._cameras) + labels.convert_surfaces(
            self._source, self._cameras
        )

    def convert_keypoint(self) -> list[Row]:
        return labels.convert_keypoint(self._source)

    @cached_property
    def _source(self) -> Source:
        with collector_paused():
            return Source(self.data_root, self._notes, self.FALLBACKS)

    @cached_property
    def _frames(self) -> list[Row]:
        return frames.usable_frames(self._source)

    @cached_property
    def _frames_by_calibration(self) -> dict[str, list[Row]]:
        return frames.frames_by_calibration(self._source, self._frames)

    @cached_property
    def _cameras(self) -> dict[str, Camera]:
        return describe_cameras(self._source, self._frames_by_calibration)

    @cached_property
    def _samples(self) -> Samples:
        with collector_paused():
            return frames.make_samples(self._source, self._frames)

    @cached_property
    def _maps(self) -> list[Row]:
        return maps.lanelet_maps(self._source)

    def _check_links(self, tables: Tables) -> None:
        if faults := link_faults(tables):
            if faults[0].table == "object_ann" and (faults[0].row or 0) >= len(self._source["object_ann"]):
                faults[0] = faults[0]._replace(table="surface_ann")
            raise fault_error(table_path(self.data_root, faults[0].table), faults)
