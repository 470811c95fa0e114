"""EXT: point labels, which are one category index for each point, in one byte."""

from collections.abc import Collection, Iterator
from pathlib import Path

from t4tool.dataset.files import open_regular
from t4tool.dataset.validation import Fault
from t4tool.errors import DataError, counted, some
from t4tool.sanity.ext.frames import frames_of
from t4tool.sanity.ext.points import Cloud, clouds_of
from t4tool.sanity.rule import V0, Rule
from t4tool.sanity.subject import Subject

_CHUNK_BYTES = 1 << 22


def stray_labels(path: Path, indices: Collection[object]) -> set[int]:
    """Return the labels in a file that are none of `indices`."""
    known, strays = bytes(value for value in range(256) if value in indices), set[int]()
    with open_regular(path) as file:
        while labels := file.read(_CHUNK_BYTES):
            while labels := labels.translate(None, known + bytes(strays)):
                strays.add(labels[0])
    return strays


def _unlike_their_frames(subject: Subject) -> Iterator[Fault | str]:
    table = subject["lidarseg"]
    for i, (name, frame) in enumerate(zip(table["filename"], frames_of(subject, "lidarseg"), strict=True)):
        if frame and frame.modality == "camera":
            yield table.fault(i, "sample_data_token", "names an image, not a point cloud")
        elif frame and name and (n_labels := subject.files.size(name)) is not None:
            n_points = clouds_of(subject).get(frame, Cloud()).n_points
            if n_points is not None and n_points != n_labels:
                labels, points = counted(n_labels, "label"), counted(n_points, "point")
                yield f"{name}: has {labels}, but {frame.filename} has {points}"


def _unknown_labels(subject: Subject) -> Iterator[str]:
    names = [name for name in subject["lidarseg"]["filename"] if name and subject.files.size(name)]
    if not names:
        return
    stated = subject["category"]["index"]
    indices = set(stated) - {None} or set(range(len(stated)))
    for name in names:
        try:
            if strays := stray_labels(subject.files.root / name, indices):
                yield f"{name}: has labels that are no category's index: {some(list(map(str, strays)))}"
        except (DataError, OSError) as error:
            yield subject.files.explain(error)


RULES = [
    Rule(
        "EXT140",
        "lidarseg-size",
        "A lidarseg file has one label for each point",
        _unlike_their_frames,
        only=V0,
    ),
    Rule("EXT141", "lidarseg-labels", "Each lidarseg label is a category's index", _unknown_labels, only=V0),
]
