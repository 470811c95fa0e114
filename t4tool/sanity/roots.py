"""Choosing a data root as t4sanity does, for a named folder in which the search found no version."""

import os
from pathlib import Path

from t4tool.dataset.search import Dataset, dataset_at, is_version_name
from t4tool.storage.probing import is_folder, list_names, target_of


def assumed_dataset(folder: Path, revision: str | None) -> Dataset:
    """Treat `folder` as a dataset, whose root is `revision` or else the highest number, even if empty."""
    if revision is None:
        versions = [name for name in list_names(folder) if is_version_name(name) and is_folder(folder / name)]
        if not versions:
            return dataset_at(folder)
        revision = max(sorted(versions), key=int)
    dataset_id = os.path.basename(target_of(folder))
    return dataset_at(folder / revision)._replace(dataset_id=dataset_id, version=revision)
