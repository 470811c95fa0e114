import shutil
import subprocess

import pytest


@pytest.fixture
def mount(tmp_path):
    """A function that runs a mounting command, with a new folder as its last argument, and returns that."""
    mounted = []

    def mount(*command):
        if not shutil.which(command[0]):
            pytest.skip(f"needs {command[0]}")
        folder = tmp_path / f"mount{len(mounted)}"
        folder.mkdir()
        done = subprocess.run([*command, folder], capture_output=True, text=True)
        if done.returncode:
            pytest.skip(f"cannot mount here: {done.stderr}")
        mounted.append(folder)
        return folder

    yield mount
    for folder in mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)
