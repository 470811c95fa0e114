from importlib import import_module
from pathlib import Path

from t4tool.sanity import rules
from t4tool.sanity.catalog import RULES


def test_each_file_is_named_after_its_first_rule_and_holds_those_up_to_the_next_file():
    found = []
    for path in sorted(Path(rules.__file__).parent.glob("[a-z]*.py")):
        ids = sorted(rule.id for rule in import_module(f"{rules.__name__}.{path.stem}").RULES)
        assert path.name.startswith(f"{ids[0].lower()}_")
        found += ids
    assert found == sorted({rule.id for rule in RULES})
