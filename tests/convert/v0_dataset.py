"""A copy of the 0.x dataset in tests/data/convert, for a test to edit."""

import base64
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as coco

from t4tool import DataError, V0Converter

DATA = Path(__file__).parents[1] / "data/convert"
HEIGHT, WIDTH = 48, 64  # of CAM_FRONT, which has the 2D labels


def read_tables(folder):
    return {path.stem: json.loads(path.read_bytes()) for path in Path(folder).glob("*.json")}


def with_rows(tables):
    return {table: rows for table, rows in tables.items() if rows}


def snapshot(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def encode_mask(pixels):
    encoded = coco.encode(np.asfortranarray(pixels, np.uint8))
    return {"size": list(pixels.shape), "counts": base64.b64encode(encoded["counts"]).decode()}


def box_mask(xmin=0, ymin=0, xmax=0, ymax=0, size=(HEIGHT, WIDTH)):
    pixels = np.zeros(size, np.uint8)
    pixels[ymin:ymax, xmin:xmax] = 1
    return encode_mask(pixels)


class Converted(dict):
    """The tables, with their notes."""

    def sensor(self, channel):
        return next(sensor for sensor in self["sensor"] if sensor["channel"] == channel)

    def columns(self, channel):
        return [field["name"] for field in self.sensor(channel)["lidar"]["fields"]]

    def has_note(self, *words):
        return any(all(word in note for word in words) for note in self.notes)


class V0Dataset:
    def __init__(self, root):
        self.root = Path(shutil.copytree(DATA / "dataset", root))

    def path(self, table):
        return self.root / f"annotation/{table}.json"

    def rows(self, table):
        return json.loads(self.path(table).read_bytes())

    @contextmanager
    def editing(self, name):
        """Yield a table, or the JSON file at a path from the root, and save it afterwards."""
        path = self.root / name if "/" in name else self.path(name)
        content = json.loads(path.read_bytes()) if path.exists() else []
        yield content
        path.write_text(json.dumps(content))

    def set(self, table, position=0, /, **values):
        with self.editing(table) as rows:
            rows[position].update(values)
        return rows[position]["token"]

    def unset(self, table, *keys):
        with self.editing(table) as rows:
            for row in rows:
                for key in keys:
                    del row[key]

    def add(self, table, like=0, /, **values):
        with self.editing(table) as rows:
            rows.append({**(rows[like] if rows else {}), **values})

    def calibration(self, channel):
        """The position of the channel's calibration."""
        sensor = next(row["token"] for row in self.rows("sensor") if row["channel"] == channel)
        return [row["sensor_token"] for row in self.rows("calibrated_sensor")].index(sensor)

    def frames(self, channel):
        """The positions of the channel's frames."""
        return [i for i, row in enumerate(self.rows("sample_data")) if f"/{channel}/" in row["filename"]]

    def set_frames(self, channel, **values):
        return [self.set("sample_data", position, **values) for position in self.frames(channel)]

    def convert(self):
        converter = V0Converter(self.root)
        converted = Converted(converter.convert_and_validate())
        converted.notes = converter.notes
        return converted

    def assert_refused(self, *words):
        with pytest.raises(DataError) as refusal:
            V0Converter(self.root).convert()
        message = str(refusal.value)
        assert all(str(word) in message for word in words) and "\n" not in message, message
