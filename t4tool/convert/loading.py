"""Loading a dataset of either format as 1.0 records."""

import os

from t4tool.convert.converter import V0Converter
from t4tool.convert.notes import Notes
from t4tool.convert.upgrade import upgraded
from t4tool.dataset.search import locate_dataset
from t4tool.dataset.tables import read_listed_tables, read_manifest
from t4tool.schema.records import T4Tables
from t4tool.schema.schemas import T4_1_0
from t4tool.schema.validation import collector_paused


def load_dataset(path: str | os.PathLike[str], revision: str | None = None) -> T4Tables:
    """Load a 0.x or a 1.0 dataset, as the current revision. Faults in the data raise `DataError`.

    `path` is a data root, or a dataset's folder, of which `revision` or else the newest version is taken.
    """
    dataset = locate_dataset(path, revision)
    with collector_paused():
        if dataset.has_manifest:
            manifest, schema = read_manifest(dataset.root)
            tables, notes = read_listed_tables(dataset.root, manifest, schema), Notes()
            if schema is not T4_1_0:
                tables, manifest = upgraded(tables, notes), manifest | {"history": None}
            return T4Tables(
                dataset.root, tables, manifest, [*(manifest["migration_notes"] or ()), *notes.sentences]
            )
        converter = V0Converter(dataset)
        return T4Tables(dataset.root, converter.convert_and_validate(), None, converter.notes)
