"""A 1.0 dataset has the revision that t4-devkit's loader takes."""

from collections.abc import Iterator

from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import ONLY_1_0, WARNING, Rule
from t4tool.schema.schemas import T4_1_0


def _old_revision(subject: Subject) -> Iterator[str]:
    if subject.schema is not T4_1_0:
        yield (
            "the dataset has revision A of 1.0, as t4tool 0.1 wrote it, which t4-devkit no longer loads; "
            "upgrade it with `t4tool convert-v0 OLD --out NEW`"
        )


RULES = [Rule("EXT001", "revision-current", "The dataset has revision C", _old_revision, WARNING, ONLY_1_0)]
