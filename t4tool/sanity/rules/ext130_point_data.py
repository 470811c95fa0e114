"""The files that describe a frame's points: its metainfo, and its lidarseg labels of one byte a point."""

from collections.abc import Collection, Iterator
from pathlib import Path

from t4tool.dataset.files import open_regular
from t4tool.errors import DataError, counted, some
from t4tool.sanity.reading.clouds import Cloud, clouds_of, lidar_frames, metainfo_of
from t4tool.sanity.reading.frames import frames_of
from t4tool.sanity.reading.metainfos import metainfo_documents
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import ONLY_0X, Rule
from t4tool.schema.validation import Fault

_CHUNK_BYTES = 1 << 22


def _wrong_ranges(subject: Subject) -> Iterator[str]:
    for frame in lidar_frames(subject):
        metainfo = metainfo_of(subject, frame)
        if isinstance(metainfo, str):
            document = metainfo_documents(subject)[frame.info_filename or ""]
            if not isinstance(document, DataError):  # which REF301 reports
                yield metainfo
        elif metainfo:
            n_points = clouds_of(subject).get(frame, Cloud()).n_points
            if cause := metainfo.coverage_fault(metainfo.covered_points if n_points is None else n_points):
                yield f"{frame.info_filename}, the metainfo of {frame.filename}: {cause}"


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
        "EXT130",
        "metainfo-ranges",
        "A metainfo's sources cover each point once",
        _wrong_ranges,
        schemas=ONLY_0X,
    ),
    Rule(
        "EXT140",
        "lidarseg-size",
        "A lidarseg file has one label for each point",
        _unlike_their_frames,
        schemas=ONLY_0X,
    ),
    Rule(
        "EXT141",
        "lidarseg-labels",
        "Each lidarseg label is a category's index",
        _unknown_labels,
        schemas=ONLY_0X,
    ),
]
