import pytest

from tests.convert.v0_dataset import V0Dataset


@pytest.fixture
def v0(tmp_path):
    return V0Dataset(tmp_path / "scene/3")
