"""Conversion and loading, against the time that Python's json takes for the same tables."""

import base64
import json
import shutil
import subprocess
import sys

import numpy as np
from pycocotools import mask as coco

from t4tool import V0Converter, load_dataset
from tests.bench import harness

_LOAD_AND_DUMP = """
import glob, json, sys
tables = [json.load(open(path)) for path in glob.glob(sys.argv[1] + "/annotation/*.json")]
for rows in tables:
    json.dumps(rows)
"""


def parse(root):
    return [json.loads(path.read_text()) for path in root.glob("annotation/*.json")]


def megabytes(root):
    return sum(path.stat().st_size for path in root.glob("annotation/*.json")) / 1e6


def blob_mask(random, size, radius):
    """A mask of a ragged ellipse, and its box."""
    y, x = np.ogrid[: size[0], : size[1]]
    edge = 1 + 0.1 * np.sin(x / random.uniform(3, 9))
    pixels = np.hypot((x - size[1] / 2) / radius, (y - size[0] / 2) / (0.6 * radius)) < edge
    encoded = coco.encode(np.asfortranarray(pixels, np.uint8))
    left, top, width, height = coco.toBbox(encoded).tolist()
    mask = {"size": list(size), "counts": base64.b64encode(encoded["counts"]).decode()}
    return mask, [left, top, left + width, top + height]


def add_masks(root, objects_per_image=8, surfaces_per_image=2):
    """Label every image of a scene, and return the number of masks."""
    frames, instances = (
        json.loads((root / f"annotation/{t}.json").read_text()) for t in ("sample_data", "instance")
    )
    images = [frame for frame in frames if frame["width"]]
    random, size = np.random.default_rng(0), (images[0]["height"], images[0]["width"])
    objects = [blob_mask(random, size, radius) for radius in random.uniform(10, 150, 50)]
    surfaces = [blob_mask(random, size, radius) for radius in random.uniform(200, 400, 10)]
    tables = {"object_ann": [], "surface_ann": []}
    for image in images:
        for table, shapes, count in (
            ("object_ann", objects, objects_per_image),
            ("surface_ann", surfaces, surfaces_per_image),
        ):
            for i in range(count):
                (mask, box), instance = shapes[random.integers(len(shapes))], instances[i % len(instances)]
                row = {
                    "token": random.bytes(16).hex(),
                    "sample_data_token": image["token"],
                    "category_token": instance["category_token"],
                    "mask": mask,
                }
                if table == "object_ann":
                    row.update(instance_token=instance["token"], attribute_tokens=[], bbox=box)
                tables[table].append(row)
    for table, rows in tables.items():
        (root / f"annotation/{table}.json").write_text(json.dumps(rows, indent=4))
    return sum(map(len, tables.values()))


def command_row(name, root, out, rounds):
    command = harness.t4tool("convert-v0", root, "--out", out, "--files", "none")
    trials = {
        "json": harness.process([sys.executable, "-c", _LOAD_AND_DUMP, root]),
        "t4tool": harness.process(command, before=lambda: shutil.rmtree(out, ignore_errors=True)),
    }
    plain, ours = harness.alternate(trials, rounds).values()
    ratio = ours.seconds / plain.seconds
    figures = megabytes(root), plain.seconds, ours.seconds, ratio, plain.peak_mb, ours.peak_mb
    return [name, *figures]


def library_row(name, root, rounds):
    calls = {
        "parse": lambda: parse(root),
        "convert": lambda: V0Converter(root).convert(),
        "load": lambda: load_dataset(root),
    }
    costs = harness.alternate({key: harness.call(call) for key, call in calls.items()}, rounds)
    parsing, converting, loading = (cost.seconds for cost in costs.values())
    return [name, megabytes(root), parsing, converting / parsing, loading / parsing]


def files_row(root, out, files):
    """Time an export on one core and on all."""
    command = harness.t4tool("convert-v0", root, "--out", out, "--files", files)

    def clear():
        shutil.rmtree(out, ignore_errors=True)

    trials = {
        "one": harness.process([*command, "-j", "1"], before=clear),
        "all": harness.process(command, before=clear),
    }
    one, every = harness.alternate(trials, 3).values()
    size = sum(
        path.stat().st_size for path in out.rglob("*") if path.is_file()
    )  # follows no links to folders
    return [files, size / 1e6, one.seconds, every.seconds, one.seconds / every.seconds]


def main(workdir):
    def scene(name, frames, boxes):
        return harness.make_scene(workdir / name, "--frames", frames, "--boxes", boxes, "--keep", 50)

    few, usual, masked, large = (
        scene("few", 600, 5),
        scene("usual", 600, 100),
        scene("2d", 600, 5),
        scene("large", 6000, 100),
    )
    with_masks, out = f"{add_masks(masked):,} masks", workdir / "out"
    harness.table(
        "convert-v0 --files none, against a process that runs json.load and json.dumps on the tables",
        ["Scene", "Tables, MB", "json, s", "t4tool, s", "Ratio", "json, MB", "t4tool, MB"],
        [
            command_row("3,000 boxes", few, out, 5),
            command_row(with_masks, masked, out, 3),
            command_row("600,000 boxes", large, out, 1),
            command_row("60,000 boxes", usual, out, 3),
        ],
    )
    harness.table(
        "The library, as multiples of the time to parse the tables",
        ["Scene", "Tables, MB", "Parsing, s", "convert()", "load_dataset()"],
        [
            library_row("3,000 boxes", few, 21),
            library_row(with_masks, masked, 3),
            library_row("60,000 boxes", usual, 3),
        ],
    )
    costs = harness.alternate(
        {"parse": harness.call(lambda: parse(out)), "load": harness.call(lambda: load_dataset(out))}, 3
    )
    parsing, loading = (cost.seconds for cost in costs.values())
    harness.table(
        "load_dataset() on a 1.0 export",
        ["Scene", "Tables, MB", "Parsing, s", "Loading, s", "Ratio"],
        [["60,000 boxes", megabytes(out), parsing, loading, loading / parsing]],
    )
    packed = harness.make_scene(workdir / "packed", "--frames", 40)
    subprocess.run(harness.t4tool("pack", packed, "--delete-loose", "--min-age", "0", "-q"), check=True)
    harness.table(
        "convert-v0 on a packed scene of 40 full frames, with every file hashed",
        ["--files", "Export, MB", "One core, s", "All cores, s", "Gain"],
        [files_row(packed, out, files) for files in ("link", "packed", "copy")],
    )
