import tempfile
from pathlib import Path

import pytest

from tests.view.scenes import make_trees


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    return make_trees(tmp_path_factory.mktemp("view"))


@pytest.fixture
def trees(originals, tmp_path):
    return originals.copy(tmp_path)


@pytest.fixture(params=["run", "install"])
def front(request):
    return request.param


@pytest.fixture
def open_trees(originals):
    """In a folder that other users can enter, unlike pytest's."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield originals.copy(Path(folder))
