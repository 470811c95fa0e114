"""The ends of images, and the sampled points of loose and packed frames."""

import shutil

import numpy as np
import pytest

from t4tool.cli.main import main
from t4tool.dataset.images import read_image_header
from t4tool.errors import DataError
from tests.channels import dense_of
from tests.convert.v0_dataset import DATA
from tests.faults import add_pack
from tests.sanity.checking import check
from tests.synthetic import make_dataset, simulate_scan

JPEG = (DATA / "dataset/data/CAM_FRONT/00000.jpg").read_bytes()
PNG = (DATA / "dataset/data/CAM_BACK/00000.png").read_bytes()
_THUMBNAIL = b"Exif\0\0" + JPEG
WITH_THUMBNAIL = b"\xff\xd8\xff\xe1" + (len(_THUMBNAIL) + 2).to_bytes(2, "big") + _THUMBNAIL + JPEG[2:]
IMAGES = pytest.mark.parametrize("image", [JPEG, WITH_THUMBNAIL, PNG], ids=["jpg", "thumbnail", "png"])


@IMAGES
def test_an_image_that_is_cut_anywhere_fails_even_if_zeros_fill_it_up(tmp_path, image):
    path = tmp_path / "image"
    for size in range(len(image)):
        for filling in b"", bytes(len(image) - size):
            path.write_bytes(image[:size] + filling)
            with pytest.raises(DataError):
                read_image_header(path, require_end=True)


@IMAGES
@pytest.mark.parametrize("n_bytes", [0, 1, 1022, 1023, 1024, 3_000_000])
def test_anything_may_follow_the_end_of_an_image(tmp_path, image, n_bytes):
    (path := tmp_path / "image").write_bytes(image + (b"\xff\xda\0" * n_bytes)[:n_bytes])
    assert read_image_header(path, require_end=True).width > 0


@pytest.mark.parametrize(
    "image",
    [
        JPEG,
        WITH_THUMBNAIL.replace(b"\x08\x00\x30\x00\x40", b"\x08\x00\x06\x00\x08", 1),
        JPEG.replace(b"\xff\xc0", b"\xff\xc2", 1),
        JPEG.replace(b"\xff\xc0", b"\xff\xff\xff\xc0", 1),
        JPEG.replace(b"\xff\xc0", b"stray\xff\xc0", 1),
    ],
    ids=["plain", "smaller thumbnail", "progressive", "filling", "stray bytes"],
)
def test_the_size_of_a_jpeg(tmp_path, image):
    assert image.count(b"\x08\x00\x30\x00\x40") == 1
    (path := tmp_path / "image").write_bytes(image)
    assert read_image_header(path) == ("jpg", 64, 48)


SPOILED = {
    "all zero": lambda points: np.zeros_like(points),
    "float64": lambda points: points.astype("<f8"),
}


@pytest.mark.parametrize("reason", SPOILED)
@pytest.mark.parametrize("form", ["loose", "v1", "dense", "export"])
def test_an_odd_frame_is_found_among_others(tmp_path, form, reason):
    root = make_dataset(tmp_path / "scene", frames=8, points=300, metainfo=False)
    folder = root / "data/LIDAR_CONCAT"
    (folder / "00002.pcd.bin").write_bytes(SPOILED[reason](simulate_scan(2, points=300)).tobytes())
    if form == "export":
        assert main(["convert-v0", str(root), "--out", str(tmp_path / "export"), "-q"]) == 0
        root = tmp_path / "export"
    elif form != "loose":
        pack = dense_of(folder) if form == "dense" else folder.with_suffix(".pack")
        add_pack(pack, {path.name: path.read_bytes() for path in sorted(folder.iterdir())})
        shutil.rmtree(folder)
    verdicts = check(root)
    (found,) = verdicts["EXT103"]["reasons"]
    assert found.startswith("data/LIDAR_CONCAT/00002.pcd.bin: ") and reason in found
    assert verdicts.exit_code == 0


@pytest.mark.parametrize("columns", [5, 7])
@pytest.mark.parametrize("points", [1, 2, 3, 9, 2000])
def test_healthy_frames_of_any_size_pass(tmp_path, points, columns):
    root = make_dataset(tmp_path / "scene", points=points, columns=columns)
    assert check(root)["EXT103"]["status"] == "PASSED"


def test_zeros_for_rays_without_a_return_pass(synthetic):
    points = simulate_scan(points=1000)
    points[100:900] = 0
    synthetic.set("sample_data", info_filename="")
    points.tofile(synthetic.root / "data/LIDAR_CONCAT/00000.pcd.bin")
    assert check(synthetic.root).failed == set()
