"""`run` from the one file, for a Python of another version that has nothing installed."""

from build import PYTHON_VERSIONS
from tests.channels import NOW, frame, make_channel
from tests.distribution.nodes import Node, find_python, refuses


def test_run_needs_only_the_file_and_mends_its_cache(tmp_path, bundle):
    pythons = list(filter(None, map(find_python, PYTHON_VERSIONS)))
    node = Node(tmp_path, pythons[0], bundle)
    folder = make_channel(tmp_path / "scene")
    node.run("pack", "--delete-loose", *NOW, folder)
    reading = pythons[-1], "-c", f"print(open('{folder}/00000.pcd.bin', 'rb').read().hex())"
    assert node.run("run", "--", *reading).strip() == frame(0).hex()
    for name in "sitecustomize.py", "decoder.py", "remote.py":
        node.cached(name)[0].unlink()
    assert node.run("run", "--", node.bundle, "run", "--", *reading).strip() == frame(0).hex()
    assert "3 frames" in node.run("run", "--", pythons[0], node.bundle, "unpack", folder)
    node.cache.parent.chmod(0o777)
    refuses(node.start("run", "--", *reading), "anyone could replace")
