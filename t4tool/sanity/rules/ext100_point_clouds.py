"""Point clouds hold whole points, of a width that loaders can know, and not just any bytes."""

from collections.abc import Iterator
from itertools import compress

from t4tool.dataset.width import EXTENDED_WIDTH
from t4tool.errors import DataError
from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS
from t4tool.sanity.reading.clouds import clouds_of, unstated_wide_folders
from t4tool.sanity.reading.frames import Frame
from t4tool.sanity.reading.points import content_fault, sampled_frames
from t4tool.sanity.reading.subject import Subject, once
from t4tool.sanity.rule import ONLY_0X, WARNING, Rule


@once
def _empty_frames(subject: Subject) -> dict[Frame, bool]:
    """The frames with no points, and whether the boxes of the sample have counted points there."""
    clouds = clouds_of(subject)
    empty = [frame for frame, cloud in clouds.items() if cloud.n_points == 0 and frame.modality != "radar"]
    if not empty:
        return {}
    boxes = subject.table("sample_annotation")
    # From tracked objects alone, TIER IV's converter writes empty frames, and 1 as each box's count.
    if set(boxes["num_lidar_pts"]) == {1}:
        return dict.fromkeys(empty, False)
    with_points = set(compress(boxes["sample_token"], boxes["num_lidar_pts"]))
    with_points -= {
        None,
        *(f.sample_token for f, cloud in clouds.items() if f.is_key_frame and cloud.n_points),
    }
    return {frame: bool(frame.is_key_frame) and frame.sample_token in with_points for frame in empty}


def _wrong_sizes(subject: Subject) -> Iterator[str]:
    yield from (cloud.defect for cloud in clouds_of(subject).values() if cloud.defect)
    for frame, had_points in _empty_frames(subject).items():
        if had_points:
            yield f"{frame.filename}: has no points, but its boxes count some; copy the frame again"


def _without_points(subject: Subject) -> Iterator[str]:
    return (
        f"{f.filename}: has no points" for f, had_points in _empty_frames(subject).items() if not had_points
    )


def _unstated_widths(subject: Subject) -> Iterator[str]:
    for folder in sorted(unstated_wide_folders(subject)):
        yield (
            f"{folder}: the frames' sizes fit {EXTENDED_WIDTH} columns, but no metainfo gives "
            f"num_pts_feats, so t4-devkit reads them as {DEFAULT_NUM_PTS_FEATS}"
        )


def _odd_contents(subject: Subject) -> Iterator[str]:
    for frame in sampled_frames(subject):
        try:
            if cause := content_fault(subject, frame):
                yield f"{frame.filename}: {cause}"
        except (DataError, OSError) as error:
            yield subject.files.explain(error)


RULES = [
    Rule("EXT100", "frame-size", "Each point cloud holds whole points, and was not cut short", _wrong_sizes),
    Rule("EXT101", "frame-not-empty", "Each LiDAR frame has points", _without_points, WARNING),
    Rule(
        "EXT102",
        "frame-width-stated",
        "Frames of seven columns have a metainfo that says so",
        _unstated_widths,
        schemas=ONLY_0X,
    ),
    Rule("EXT103", "frame-content", "A sample of each LiDAR's frames holds points", _odd_contents, WARNING),
]
