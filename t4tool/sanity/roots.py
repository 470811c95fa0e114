"""Where t4sanity would look, in the cases where the search for datasets finds nothing or something else."""

import os
from pathlib import Path

from t4tool.dataset.search import Dataset, dataset_at, is_version_name
from t4tool.storage.probing import is_folder, list_names, target_of


def assumed_dataset(folder: Path, revision: str | None) -> Dataset:
    """Take `folder` for a dataset. The revision or the highest number is its root, whatever that holds."""
    if revision is None:
        versions = [name for name in list_names(folder) if is_version_name(name) and is_folder(folder / name)]
        if not versions:
            return dataset_at(folder)
        revision = max(sorted(versions), key=int)
    dataset_id = os.path.basename(target_of(folder))
    return dataset_at(folder / revision)._replace(dataset_id=dataset_id, version=revision)
