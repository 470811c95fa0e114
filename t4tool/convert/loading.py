"""Loading a dataset of either format as 1.0 records."""

import os

from t4tool.convert.converter import V0Converter
from t4tool.dataset.search import locate_dataset
from t4tool.dataset.tables import read_listed_tables, read_manifest
from t4tool.schema.records import T4Tables
from t4tool.schema.validation import collector_paused


def load_dataset(path: str | os.PathLike[str], revision: str | None = None) -> T4Tables:
    """Load and validate a 0.x or a 1.0 dataset. Faults in the data raise `DataError`.

    `path` is a data root, or a dataset's folder, of which `revision` or else the newest version is taken.
    """
    dataset = locate_dataset(path, revision)
    with collector_paused():
        if dataset.has_manifest:
            manifest = read_manifest(dataset.root)
            tables = read_listed_tables(dataset.root, manifest)
            return T4Tables(dataset.root, tables, manifest, manifest["migration_notes"] or [])
        converter = V0Converter(dataset)
        return T4Tables(dataset.root, converter.convert_and_validate(), None, converter.notes)
