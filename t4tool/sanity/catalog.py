"""Every rule, in the order in which they run and are reported."""

from importlib import import_module
from pkgutil import iter_modules

from t4tool.sanity import rules
from t4tool.sanity.rule import Rule

_GROUPS = "FMT", "REC", "REF", "STR", "TIV", "EXT"
_MODULES = [import_module(f"{rules.__name__}.{module.name}") for module in iter_modules(rules.__path__)]

RULES: list[Rule] = sorted(
    (rule for module in _MODULES for rule in module.RULES),
    key=lambda rule: (_GROUPS.index(rule.group), rule.id),
)
IDS_AND_GROUPS = {*_GROUPS, *(rule.id for rule in RULES)}
