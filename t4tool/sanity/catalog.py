"""Every rule, in the order in which they run and are reported."""

from t4tool.sanity.ext import chains, images, keys, labels, lidarseg, paths, points, samples, values
from t4tool.sanity.rules import fields, file_references, loading, manifest, records, references, structure

_GROUPS = "FMT", "REC", "REF", "STR", "TIV", "EXT"
_MODULES = (
    *(fields, records, references, file_references, structure, manifest, loading),
    *(values, keys, chains, samples, labels, paths, points, lidarseg, images),
)

RULES = sorted(
    (rule for module in _MODULES for rule in module.RULES),
    key=lambda rule: (_GROUPS.index(rule.group), rule.id),
)
