"""Frames with `is_valid` false and no file, which a loader may still ask for."""

from collections.abc import Iterator
from functools import partial

from t4tool.sanity.reading.frames import all_frames
from t4tool.sanity.reading.packs import packs_of
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import WARNING, Rule
from t4tool.schema.validation import Fault


def _hidden_gaps(labelled: bool, subject: Subject) -> Iterator[Fault]:
    """Find invalid frames with no file: those with labels if `labelled`, else the other key frames."""
    gaps = [
        frame
        for frame in all_frames(subject)
        if frame.is_valid is False
        and not (
            frame.filename
            and (subject.files.exists(frame.filename) or packs_of(subject).entry(frame.filename))
        )
    ]
    if not gaps:
        return
    with_boxes = set(subject.table("sample_annotation")["sample_token"]) - {None}
    with_labels = {
        token for table in subject.tables("sample_data_token") for token in table["sample_data_token"]
    }
    with_labels.discard(None)
    for frame in gaps:
        has_boxes = frame.is_key_frame and frame.sample_token in with_boxes
        if frame.token in with_labels or (has_boxes and frame.modality == "lidar"):
            if labelled:
                yield subject["sample_data"].fault(
                    frame.position, "", "has labels, but is_valid is false and it has no file"
                )
        elif frame.is_key_frame and frame.sample_token and not labelled:
            yield subject["sample_data"].fault(
                frame.position, "", "is a key frame, but is_valid is false and it has no file"
            )


RULES = [
    Rule(
        "EXT220",
        "labelled-frame-presence",
        "An invalid frame with labels has a file",
        partial(_hidden_gaps, True),
    ),
    Rule(
        "EXT221",
        "key-frame-presence",
        "An invalid key frame of a sample has a file",
        partial(_hidden_gaps, False),
        WARNING,
    ),
]
