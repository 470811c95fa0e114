"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.conftest import COMMAND, ENVIRONMENT, REPOSITORY
from tests.synthetic import make_dataset

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *sorted(REPOSITORY.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", ["commands.md", "dense.md", "format.md", "library.md", "monitoring.md", "planning.md", "view.md"]
)
def test_the_examples_run(tmp_path, page):
    make_dataset(tmp_path / "scene")
    examples = re.findall(
        r"^```(sh|python)\n(.*?)^```", (REPOSITORY / "docs" / page).read_text(), re.M | re.S
    )
    assert examples
    for language, code in examples:
        shell = ["sh", "-ec", f't4tool() {{ {shlex.join(COMMAND)} "$@"; }}\n{code}']
        command = shell if language == "sh" else [sys.executable, "-c", code]
        subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
