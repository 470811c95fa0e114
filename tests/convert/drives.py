"""Generated 0.x datasets, in the styles of real writers, whose true moments are known."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from tests.convert.v0_dataset import DATA, HEIGHT, WIDTH, box_mask

START, PERIOD = 1_700_000_000_000_000, 100_000
IMAGE = (DATA / "dataset/data/CAM_FRONT/00000.jpg").read_bytes()
POSE = {"translation": [0.0, 0.0, 0.0], "rotation": [1.0, 0.0, 0.0, 0.0]}
TABLES = "attribute calibrated_sensor category ego_pose instance log map sample sample_annotation"
TABLES += " sample_data scene sensor visibility object_ann surface_ann"


@dataclass
class Drive:
    moments: int = 6  # of each scene
    key_every: int = 3
    cameras: int = 2
    has_lidar: bool = True  # if not, each key image has a sample of its own
    camera_delay: int = 20_000
    names: str = "numbers"  # or "tokens", "times", or "counted", which gives a dropped image no number
    scenes: int = 1
    scene_gap: int = 60_000_000  # 0 has all scenes start at once, as simulations do
    dropped: float = 0.0  # the share of images between key frames that are invalid or have no row
    extra_images: bool = False
    recalibrated: bool = False  # halfway, with numbers that start again
    seed: int = 0

    def write(self, root):
        """Write the dataset. `moment_of` then has the scene and moment of each regular frame."""
        self.root, self.random = Path(root), random.Random(self.seed)
        self.tables, self.moment_of = {table: [] for table in TABLES.split()}, {}
        self.add("visibility", "seen", level="full", description="")
        self.add("log", "log", logfile="", vehicle="", data_captured="", location="")
        self.add("map", "map", log_tokens=["log"], category="", filename="")
        for name in "car", "road":
            self.add("category", name, name=name, description="")
        channels = ["LIDAR"] * self.has_lidar + [f"CAM_{i}" for i in range(self.cameras)]
        for channel in channels:
            self.add("sensor", channel, channel=channel, modality="lidar" if channel == "LIDAR" else "camera")
            matrix = [] if channel == "LIDAR" else [[9.0, 0.0, 1.0], [0.0, 9.0, 1.0], [0.0, 0.0, 1.0]]
            for half in range(1 + self.recalibrated):
                calibration = {"camera_intrinsic": matrix, "camera_distortion": [], **POSE}
                self.add("calibrated_sensor", f"{channel}/{half}", sensor_token=channel, **calibration)
        for scene in range(self.scenes):
            self.add_scene(scene, channels)
        for table in "sample_data", "sample":
            self.random.shuffle(self.tables[table])
        for table, rows in self.tables.items():
            self.save(f"annotation/{table}.json", json.dumps(rows).encode())
        return self

    def add(self, table, token=None, /, **values):
        self.tables[table].append(row := {"token": token or self.random.randbytes(16).hex(), **values})
        return row

    def save(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content)

    def add_scene(self, scene, channels):
        start, samples, frames = START + scene * self.scene_gap, [], []
        car = self.add("instance", category_token="car", instance_name="")
        keys = range(0, self.moments, self.key_every)
        for position, channel in enumerate(channels):
            delay = 0 if channel == "LIDAR" else self.camera_delay + 1000 * position
            if position == 0 or not self.has_lidar:
                times = [start + PERIOD * key + delay for key in keys]
                own = [self.add("sample", timestamp=time, scene_token=f"scene{scene}") for time in times]
                samples += own
            frames += self.add_channel(scene, channel, start + delay, dict(zip(keys, own, strict=True)))
        box = {"visibility_token": "seen", "size": [1.0] * 3, "num_lidar_pts": 0, "num_radar_pts": 0, **POSE}
        label = {"instance_token": car["token"], "attribute_tokens": []}
        boxes = [
            self.add("sample_annotation", sample_token=sample["token"], **label, **box)
            for sample in (samples if self.has_lidar else ())
        ]
        for frame in frames:
            if frame["width"] and frame["is_valid"] and frame["sample_token"] and self.random.random() < 0.2:
                on = {"sample_data_token": frame["token"]}
                if self.random.random() < 0.5:
                    self.add("object_ann", **on, **label, category_token="car", bbox=[1, 1, 9, 9])
                else:
                    self.add("surface_ann", **on, category_token="road", mask=box_mask(1, 1, 9, 9))
        first, last = link(boxes)
        car.update(nbr_annotations=len(boxes), first_annotation_token=first, last_annotation_token=last)
        first, last = link(samples)
        ends = {"nbr_samples": len(samples), "first_sample_token": first, "last_sample_token": last}
        self.add("scene", f"scene{scene}", name="", description="", log_token="log", **ends)

    def add_channel(self, scene, channel, start, samples):
        frames, is_camera = [], channel != "LIDAR"
        for moment in range(self.moments):
            is_dropped = is_camera and moment not in samples and self.random.random() < self.dropped
            if is_dropped and (self.names == "counted" or self.random.random() < 0.5):
                continue
            half = int(self.recalibrated and 2 * moment >= self.moments)
            time = start + PERIOD * moment + (self.random.randrange(500) if is_camera else 0)
            name = {
                "numbers": f"{moment - half * -(-self.moments // 2):05}",
                "counted": str(len(frames)),
                "times": str(time),
                "tokens": f"n{self.random.randbytes(4).hex()}",
            }[self.names]
            following = next((samples[key]["token"] for key in samples if key >= moment), "")
            place = {
                "sample_token": "" if is_dropped else following,
                "calibrated_sensor_token": f"{channel}/{half}",
            }
            path = f"data/{channel}/{scene}-{half}/{name}"
            frames.append(self.add_frame(path, time, moment in samples, not is_dropped, **place))
            self.moment_of[frames[-1]["token"]] = scene, moment
            if is_camera and self.extra_images and not is_dropped and self.random.random() < 0.2:
                frames.append(self.add_frame(f"{path}-01", time + 7000, False, True, **place))
        link(frames)
        link([frame for frame in frames if frame["is_valid"]])
        return frames

    def add_frame(self, path, time, is_key_frame, is_valid, **place):
        fileformat, width, height = ("pcd.bin", 0, 0) if "LIDAR" in path else ("jpg", WIDTH, HEIGHT)
        self.save(f"{path}.{fileformat}", IMAGE if width else self.random.randbytes(20))
        file = {
            "filename": f"{path}.{fileformat}",
            "fileformat": fileformat,
            "width": width,
            "height": height,
        }
        flags = {"is_key_frame": is_key_frame, "is_valid": is_valid}
        pose = self.add("ego_pose", timestamp=time, **POSE)["token"]
        return self.add("sample_data", ego_pose_token=pose, timestamp=time, **file, **flags, **place)


def link(rows):
    """Chain the rows, and return the first and the last token."""
    tokens = ["", *(row["token"] for row in rows), ""]
    for i, row in enumerate(rows):
        row.update(prev=tokens[i], next=tokens[i + 2])
    return tokens[1], tokens[-2]
