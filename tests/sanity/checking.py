"""Running `sanity` in this process, which is quick enough for hundreds of datasets."""

import contextlib
import io
import json

from t4tool.cli.main import main
from tests.convert.v0_dataset import V0Dataset

USUAL_WARNINGS = {"STR001", "STR004", "STR005", "STR006", "STR008", "STR009", "STR012", "STR013", "EXT111"}


class Editor(V0Dataset):
    """Edits any dataset where it is."""

    def __init__(self, root):
        self.root = root


class Verdicts(dict):
    """The entries of a report, by ID."""

    def with_status(self, status):
        return {rule for rule, entry in self.items() if entry["status"] == status}

    @property
    def failed(self):
        return self.with_status("FAILED") - USUAL_WARNINGS

    def text(self, rule):
        return "\n".join(self[rule]["reasons"] or ())


def check(path, *args):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        out.name = err.name = "captured"
        exit_code = main(["sanity", str(path), "--json", *args])
    assert exit_code in (0, 1) and "please report" not in err.getvalue(), err.getvalue()
    record, _ = map(json.loads, out.getvalue().splitlines())
    verdicts = Verdicts({entry["id"]: entry for entry in record["reports"]})
    verdicts.exit_code, verdicts.identity = exit_code, (record["dataset_id"], record["version"])
    return verdicts
