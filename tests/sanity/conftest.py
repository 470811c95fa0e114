import pytest

from tests.convert.v0_dataset import V0Dataset
from tests.sanity.checking import Editor
from tests.synthetic import make_dataset


@pytest.fixture
def dataset(tmp_path):
    """A dataset as TIER IV's converter writes one, with cameras, 2D labels, metainfo and a map."""
    return V0Dataset(tmp_path / "scene")


@pytest.fixture
def synthetic(tmp_path):
    """Four LiDAR frames of 50 points, with three tracks."""
    return Editor(make_dataset(tmp_path / "street", points=50))
