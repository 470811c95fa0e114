"""A small, healthy T4 0.x dataset, recorded by a simulated spinning LiDAR on a car in a street.

python -m tests.synthetic OUT [--frames N] [--points N] [--columns 5|7]
"""

import argparse
import hashlib
import json
import math
from pathlib import Path

import numpy as np

CHANNEL = "LIDAR_CONCAT"
START_US = 1_700_000_000_000_000
SCAN_SECONDS = 0.1
SPEED = 8.0  # m/s along the map's x axis
MOUNT = np.array([0.9, 0.0, 2.05])  # the sensor in base_link
MOUNT_YAW = 0.31
RANGE_UNIT = 0.004
AZIMUTH_STEPS = 36_000
BLOCK_LENGTH = 24.0  # the street repeats, so that a scene can have any length
STREET_HALF_WIDTH = 11.0
SIGHT = 90.0  # a ray down the street ends here, so that every ray has a return
NO_ROTATION = [1.0, 0.0, 0.0, 0.0]

# What stands in each block: category, centre, extent along x, y and z, and reflectivity.
OBJECTS = [
    ("car", (9.0, 3.6, 0.75), (4.4, 1.8, 1.5), 70),
    ("truck", (17.0, -4.2, 1.5), (7.0, 2.4, 3.0), 110),
    ("pedestrian", (5.0, -7.0, 0.85), (0.6, 0.6, 1.7), 35),
]


def _box_distances(origins, directions, centre, extent):
    """How far each ray goes before it enters the box; infinite if it misses."""
    near = (centre - np.divide(extent, 2) - origins) / directions
    far = (centre + np.divide(extent, 2) - origins) / directions
    enter, leave = np.minimum(near, far).max(axis=1), np.maximum(near, far).min(axis=1)
    return np.where((enter > 0) & (enter < leave), enter, np.inf)


def _cast(origins, directions):
    """Each ray's distance to the first surface, and that surface's reflectivity."""
    surfaces = [
        (np.where(directions[:, 2] < 0, -origins[:, 2] / directions[:, 2], np.inf), 12),
        (STREET_HALF_WIDTH / np.abs(directions[:, 1]), 45),
        (SIGHT / np.abs(directions[:, 0]), 20),
    ]
    block = origins[0, 0] // BLOCK_LENGTH
    for shift in BLOCK_LENGTH * (block + np.array([-1, 0, 1])):
        for _, centre, extent, reflectivity in OBJECTS:
            distances = _box_distances(origins, directions, np.add(centre, (shift, 0, 0)), extent)
            surfaces.append((distances, reflectivity))
    distances, reflectivities = map(np.array, zip(*surfaces, strict=True))
    return distances.min(axis=0), reflectivities[distances.argmin(axis=0)]


def _ego_position(index):
    return np.array([SPEED * SCAN_SECONDS * index, 0.0, 0.0])


def simulate_scan(index=0, *, points=2000, columns=5, seed=0):
    """Scan `index` of the drive: exactly `points` float32 rows in base_link, ring by ring.

    The columns are the first `columns` of x, y, z, intensity, ring, return type and nanoseconds.
    """
    if not 1 <= columns <= 7:
        raise ValueError(f"a scan has 1 to 7 columns, not {columns}")
    if points == 0:
        return np.empty((0, columns), "<f4")
    random = np.random.default_rng([seed, index])
    n_rings = min(128, max(1, math.isqrt(points // 8)))
    n_firings = min(AZIMUTH_STEPS, math.ceil(1.03 * points / n_rings))
    n_rays = max(points, n_rings * n_firings)
    ring, firing = np.divmod(np.sort(random.choice(n_rays, points, replace=False)), n_firings)
    ring %= n_rings

    turned = firing / n_firings
    azimuth_step = np.round(turned * AZIMUTH_STEPS) + random.integers(100)
    azimuth = MOUNT_YAW + 2 * np.pi * azimuth_step / AZIMUTH_STEPS
    elevation = np.radians(np.linspace(-24.9, 9.7, n_rings))[ring]
    level = np.cos(elevation)
    directions = np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    origins = MOUNT + np.outer(SPEED * SCAN_SECONDS * turned, (1, 0, 0))  # the car moves during a scan

    distance, reflectivity = _cast(origins + _ego_position(index), directions)
    distance = np.round(random.normal(distance, 0.008) / RANGE_UNIT) * RANGE_UNIT
    intensity = np.round(random.normal(reflectivity / (1 + distance / 60), 1.5)).clip(0, 255).astype(int)
    xyz = origins + distance[:, None] * directions
    rows = np.column_stack([xyz, intensity, ring, np.ones(points), np.round(turned * SCAN_SECONDS * 1e9)])
    return np.ascontiguousarray(rows[:, :columns], "<f4")


def _token(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _timestamp(index):
    return START_US + round(index * SCAN_SECONDS * 1e6)


def _chain(records):
    tokens = ["", *(record["token"] for record in records), ""]
    return [{**record, "prev": tokens[i], "next": tokens[i + 2]} for i, record in enumerate(records)]


def _metainfo(index, scan):
    seconds, microseconds = divmod(_timestamp(index), 10**6)
    stamp = {"sec": seconds, "nanosec": 1000 * microseconds}
    source = {"sensor_token": _token("sensor"), "idx_begin": 0, "length": len(scan), "stamp": stamp}
    return {"stamp": stamp, "num_pts_feats": scan.shape[1], "sources": [source]}


def _boxes(index, scan):
    """One annotation for each object of the first block."""
    for name, centre, (length, width, height), _ in OBJECTS:
        reach = np.divide((length, width, height), 2) + 0.05
        offsets = scan[:, :3] + _ego_position(index) - centre
        yield {
            "token": _token("box", name, index),
            "sample_token": _token("sample", index),
            "instance_token": _token("instance", name),
            "visibility_token": _token("visibility"),
            "attribute_tokens": [_token("attribute")],
            "translation": list(centre),
            "size": [width, length, height],
            "rotation": NO_ROTATION,
            "num_lidar_pts": int((np.abs(offsets) <= reach).all(axis=1).sum()),
            "num_radar_pts": 0,
        }


def _fixed_tables(frames):
    """The tables of one record."""
    records = {
        "attribute": {"name": "stopped", "description": "Not moving"},
        "visibility": {"level": "full", "description": "Nothing hides the object"},
        "sensor": {"channel": CHANNEL, "modality": "lidar"},
        "calibrated_sensor": {
            "sensor_token": _token("sensor"),
            "translation": [0.0, 0.0, 0.0],
            "rotation": NO_ROTATION,
            "camera_intrinsic": [],
            "camera_distortion": [],
        },
        "log": {
            "logfile": "",
            "vehicle": "simulated",
            "location": "street",
            "data_captured": "2023-11-14-22-13-20",
        },
        "map": {"log_tokens": [_token("log")], "category": "", "filename": ""},
        "scene": {
            "name": "street",
            "description": "A simulated drive down a street",
            "log_token": _token("log"),
            "nbr_samples": frames,
            "first_sample_token": _token("sample", 0),
            "last_sample_token": _token("sample", frames - 1),
        },
    }
    return {table: [{"token": _token(table), **record}] for table, record in records.items()}


def _frame_tables(frames, metainfo):
    samples, poses, sample_data = [], [], []
    for index in range(frames):
        timestamp = _timestamp(index)
        samples.append(
            {"token": _token("sample", index), "timestamp": timestamp, "scene_token": _token("scene")}
        )
        poses.append(
            {
                "token": _token("pose", index),
                "timestamp": timestamp,
                "translation": _ego_position(index).tolist(),
                "rotation": NO_ROTATION,
            }
        )
        sample_data.append(
            {
                "token": _token("sample_data", index),
                "sample_token": _token("sample", index),
                "ego_pose_token": _token("pose", index),
                "calibrated_sensor_token": _token("calibrated_sensor"),
                "filename": f"data/{CHANNEL}/{index:05}.pcd.bin",
                "fileformat": "pcd.bin",
                "width": 0,
                "height": 0,
                "timestamp": timestamp,
                "is_key_frame": True,
                **({"info_filename": f"data/{CHANNEL}_INFO/{index:05}.json"} if metainfo else {}),
            }
        )
    return {"sample": _chain(samples), "ego_pose": poses, "sample_data": _chain(sample_data)}


def _label_tables(boxes_by_frame):
    categories, instances, annotations = [], [], []
    for number, (name, *_) in enumerate(OBJECTS):
        track = _chain([boxes[number] for boxes in boxes_by_frame])
        annotations += track
        categories.append({"token": _token("category", name), "name": name, "description": ""})
        instances.append(
            {
                "token": _token("instance", name),
                "category_token": _token("category", name),
                "instance_name": f"street::{number}",
                "nbr_annotations": len(track),
                "first_annotation_token": track[0]["token"],
                "last_annotation_token": track[-1]["token"],
            }
        )
    return {"category": categories, "instance": instances, "sample_annotation": annotations}


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content, indent=2).encode())


def make_dataset(path, *, frames=4, points=2000, columns=5, metainfo=True, version="0", seed=0):
    """Write a dataset of at least one frame and return its data root: `path/version`, or else `path`."""
    root = Path(path) if version is None else Path(path, str(version))
    tables = _fixed_tables(frames) | _frame_tables(frames, metainfo)
    boxes_by_frame = []
    for index, record in enumerate(tables["sample_data"]):
        scan = simulate_scan(index, points=points, columns=columns, seed=seed)
        _write(root / record["filename"], scan.tobytes())
        if metainfo:
            _write(root / record["info_filename"], _metainfo(index, scan))
        boxes_by_frame.append(list(_boxes(index, scan)))
    for table, records in (tables | _label_tables(boxes_by_frame)).items():
        _write(root / "annotation" / f"{table}.json", records)
    _write(root / "status.json", {"simulation": {"frames": frames, "points": points, "seed": seed}})
    return root


def main():
    parser = argparse.ArgumentParser("python -m tests.synthetic", description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, metavar="OUT", help="the dataset's folder")
    parser.add_argument("--frames", type=int, default=10)
    parser.add_argument("--points", type=int, default=60_000, help="points in each frame")
    parser.add_argument("--columns", type=int, choices=(5, 7), default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    print(make_dataset(options.pop("out"), **options))


if __name__ == "__main__":
    main()
