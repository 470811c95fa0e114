import shutil
import subprocess

import pytest

from build import PYTHON_VERSIONS
from tests.conftest import REPOSITORY
from tests.distribution.nodes import Node, find_python


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """A copy of the built file, which no later build disturbs."""
    subprocess.run(["make", "--silent", "t4tool.pyz"], cwd=REPOSITORY, check=True)
    return shutil.copy(REPOSITORY / "t4tool.pyz", tmp_path_factory.mktemp("bundle"))


@pytest.fixture(params=["3.10", "3.11", "3.13", PYTHON_VERSIONS[-1]])
def node(request, tmp_path, bundle):
    """A node with each of some Python versions in turn. A test may ask for all, as an indirect parameter."""
    python = find_python(request.param) or pytest.skip(f"needs Python {request.param}")
    yield Node(tmp_path, python, bundle)
    shutil.rmtree(tmp_path, ignore_errors=True)  # the caches would add up to gigabytes
