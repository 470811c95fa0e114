"""What a 1.0 dataset says about itself: the manifest's capabilities, and placeholders."""

from collections.abc import Iterator

from t4tool.sanity.reading.subject import MANIFEST_FILE, Skip, Subject, once
from t4tool.sanity.reading.table import where
from t4tool.sanity.rule import ONLY_C, WARNING, Rule
from t4tool.schema.fields_1_0 import MANIFEST
from t4tool.schema.summaries import CAPABILITY_TABLES, capabilities
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import Row, shown

_UNCHECKED_TASKS = "prediction", "planning"


def _items(stated: Row) -> set[str]:
    return {
        *(f"the task {task}" for task in stated["tasks"] if task not in _UNCHECKED_TASKS),
        *(
            f"the {kind} {shown(name)}"
            for kind, channels in stated["modalities"].items()
            for name in channels
        ),
        *(f"the table {table}" for table in CAPABILITY_TABLES if stated[table]),
    }


@once
def _declared_and_present(subject: Subject) -> tuple[set[str], set[str]]:
    declared = subject.manifest().get("capabilities")
    if MANIFEST.fields["capabilities"].value_type.flaws([declared]):
        raise Skip(f"{MANIFEST_FILE} has no valid capabilities; see FMT020")
    present = capabilities({name: subject.valid(name).rows for name in subject.schema.tables})
    return _items(subject.manifest()["capabilities"]), _items(present)


def _only_declared(subject: Subject) -> Iterator[str]:
    declared, present = _declared_and_present(subject)
    return (f"capabilities declares {item}, but the dataset lacks it" for item in sorted(declared - present))


def _only_present(subject: Subject) -> Iterator[str]:
    declared, present = _declared_and_present(subject)
    return (
        f"the dataset has {item}, but capabilities does not declare it" for item in sorted(present - declared)
    )


def _placeholders(subject: Subject) -> Iterator[Fault]:
    for name, key in ("vehicle", "model"), ("map", "map_id"), ("map", "version_id"):
        for i in where(value == "unknown" for value in subject[name][key]):
            yield subject[name].fault(i, key, 'is "unknown", a placeholder; fill in the real value')


RULES = [
    Rule(
        "REC023", "capabilities-present", "What capabilities declares exists", _only_declared, schemas=ONLY_C
    ),
    Rule("REC024", "capabilities-complete", "What exists is in capabilities", _only_present, WARNING, ONLY_C),
    Rule(
        "REC025",
        "no-placeholder-values",
        "The vehicle's model and the map's IDs are known",
        _placeholders,
        WARNING,
        ONLY_C,
    ),
]
