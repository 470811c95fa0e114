import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests import reference_v1

REPOSITORY = Path(__file__).resolve().parents[1]
SHARED = REPOSITORY.parent / "shared"
COMMAND = [sys.executable, "-m", "t4tool"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(REPOSITORY)}

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def run_t4tool(*args, **options):
    """Run the command from the source tree. No input may end in a traceback or an unexpected error."""
    options = {"env": ENVIRONMENT, "timeout": 120, **options}
    done = subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr and "please report" not in done.stderr, done.stderr
    return done


@pytest.fixture(scope="session")
def t4tool():
    return run_t4tool


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def reference():
    """A writer and reader of t4pack v1 that shares no code with t4tool and stands in for t4-devkit."""
    return reference_v1
