"""The metainfo files of a 0.x dataset's point clouds, each read once."""

from typing import Any

from t4tool.dataset.metainfo import MAX_METAINFO_BYTES
from t4tool.dataset.paths import stored_path_fault
from t4tool.errors import DataError
from t4tool.sanity.reading.files import named
from t4tool.sanity.reading.subject import Subject, once
from t4tool.schema.validation import table_faults
from t4tool.schema.value_types import Record


@once
def metainfo_documents(subject: Subject) -> dict[str, Any]:
    """Return the content of each file that exists, or the `DataError` that says why it has none."""
    frames, files = subject.table("sample_data"), subject.files
    documents: dict[str, Any] = {}
    for name, fileformat in zip(frames["info_filename"], frames["fileformat"], strict=True):
        if name and fileformat in ("pcd", "pcd.bin", "bin") and name not in documents and files.exists(name):
            try:
                documents[name] = files.read_json(name, MAX_METAINFO_BYTES)
            except DataError as error:
                documents[name] = DataError(files.explain(error))
    return documents


def first_faults(documents: dict[str, Any], fields: Record) -> dict[str, str]:
    """Return a reason for each document that does not fit `fields`, by its file name."""
    reasons = {name: str(error) for name, error in documents.items() if isinstance(error, DataError)}
    names = [name for name in documents if name not in reasons]
    for fault in table_faults("", [documents[name] for name in names], fields):
        name = names[fault.row or 0]
        reasons.setdefault(name, f"{named(name)}: {fault.field or 'the content'} {fault.cause}")
    for name in reasons:
        if cause := stored_path_fault(name):  # a report must not quote from a file outside the dataset
            reasons[name] = f"{named(name)} {cause}, and is no sound metainfo file"
    return reasons
