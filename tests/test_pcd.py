"""`.pcd` frames in the library. The files are written here by hand, as PCL lays them out."""

import struct

import lzf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import t4tool

RECORD = np.dtype(
    [
        ("x", "<f4"),
        ("y", "<f4"),
        ("z", "<f8"),
        ("gap", "u1", 3),
        ("ring", "<u2"),
        ("intensity", "u1"),
        ("end", "<u4"),
    ]
)
HEADER = """\
# .PCD v0.7 - Point Cloud Data file format
VERSION 0.7
FIELDS x y z _ ring intensity _
SIZE 4 4 8 1 2 1 4
TYPE F F F U U U U
COUNT 1 1 1 3 1 1 1
WIDTH {n}
HEIGHT 1
VIEWPOINT 0 0 0 1 0 0 0
POINTS {n}
DATA {encoding}
"""
ENCODINGS = "ascii", "binary", "binary_compressed"


def cloud(n_points, encoding):
    """Return a file's content and the points that it holds."""
    rng, records = np.random.default_rng(n_points), np.zeros(n_points, RECORD)
    for name in "x", "y", "z", "ring", "intensity":
        records[name] = rng.uniform(0, 200, n_points)
    records["x"][:1] = np.nan
    if encoding == "ascii":
        data = "".join(
            f"{r[0]!r} {r[1]!r} {r[2]!r} 0 0 0 {r[4]} {r[5]} 0\n" for r in records.tolist()
        ).encode()
    elif encoding == "binary":
        data = records.tobytes()
    else:
        planes = b"".join(records[name].tobytes() for name in RECORD.names)
        compressed = lzf.compress(planes, 2 * len(planes) + 16) if planes else b""
        data = struct.pack("<II", len(compressed), len(planes)) + compressed
    points = np.stack([records[name].astype(np.float32) for name in ("x", "y", "z", "intensity", "ring")], 1)
    return HEADER.format(n=n_points, encoding=encoding).encode() + data, points


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("n_points", [0, 1, 300])
def test_every_encoding_gives_the_points_without_padding(tmp_path, encoding, n_points):
    content, expected = cloud(n_points, encoding)
    path, labels = tmp_path / "0.pcd", tmp_path / "labels.bin"
    path.write_bytes(content)
    labels.write_bytes(bytes(n_points))
    points = t4tool.read_points(path)
    assert (
        points.shape == expected.shape and points.tobytes() == expected.tobytes() and points.flags.writeable
    )
    for loaded in (
        t4tool.LidarPointCloud.from_file(path),
        t4tool.SegmentationPointCloud.from_file(path, labels),
    ):
        np.testing.assert_array_equal(loaded.points, expected.T[:4], strict=True)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b" ", b"\t ").replace(b"\n", b" \n\n"),
        lambda text: text.replace(b"intensity", b"Intensity").replace(b"ascii", b"ASCII").rstrip(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_points(tmp_path, respell):
    content, expected = cloud(5, "ascii")
    (tmp_path / "0.PCD").write_bytes(respell(content))
    assert t4tool.read_points(tmp_path / "0.PCD").tobytes() == expected.tobytes()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_points_that_do_not_match_the_header_are_refused(tmp_path, encoding):
    content, _ = cloud(10, encoding)
    path = tmp_path / "0.pcd"
    claims = (content.replace(b"POINTS 10", b"POINTS " + count) for count in (b"11", b"-1", b"9" * 15))
    for broken in content[: -RECORD.itemsize], content.replace(encoding.encode(), b"other"), b"", *claims:
        path.write_bytes(broken)
        with pytest.raises(t4tool.DataError, match=r"0\.pcd: .*; restore the file"):
            t4tool.read_points(path)


def test_the_width_and_the_fields_are_checked(tmp_path):
    content, expected = cloud(10, "binary")
    path = tmp_path / "0.pcd"
    path.write_bytes(content)
    assert t4tool.read_points(path, 3).tobytes() == expected[:, :3].tobytes()
    with pytest.raises(t4tool.DataError, match="has 5 fields, not 7"):
        t4tool.read_points(path, 7)
    path.write_bytes(content.replace(b"intensity", b"rcs"))
    assert t4tool.read_points(path).tobytes() == expected[:, [0, 1, 2, 4, 3]].tobytes()
    with pytest.raises(t4tool.DataError, match="has no field intensity"):
        t4tool.LidarPointCloud.from_file(path)


@settings(max_examples=150)
@given(st.sampled_from(ENCODINGS), st.integers(0, 500), st.binary(max_size=3), st.integers(0, 3))
def test_a_changed_file_gives_points_or_a_data_error(tmp_path_factory, encoding, start, new, length):
    content, _ = cloud(8, encoding)
    path = tmp_path_factory.getbasetemp() / "changed.pcd"
    path.write_bytes(content[:start] + new + content[start + length :])
    try:
        assert t4tool.read_points(path).dtype == np.float32
    except t4tool.DataError as error:
        assert "changed.pcd" in str(error)
