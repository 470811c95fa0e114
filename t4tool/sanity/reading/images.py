"""The format and size of each image, going by its header."""

from t4tool.dataset.images import ImageHeader, read_image_header
from t4tool.errors import DataError
from t4tool.sanity.reading.frames import Frame, all_frames, frames_with_files, is_image
from t4tool.sanity.reading.subject import Subject, once


@once
def image_headers(subject: Subject) -> dict[Frame, ImageHeader | str]:
    """The header of each image that exists, or why it is of no use."""
    files, headers = subject.files, dict[Frame, ImageHeader | str]()
    for frame in filter(is_image, frames_with_files(subject)):
        if frame.filename and files.size(frame.filename) is not None:
            try:
                headers[frame] = read_image_header(files.path(frame.filename), require_end=True)
            except (DataError, OSError) as error:
                headers[frame] = files.explain(error)
    return headers


@once
def image_sizes(subject: Subject) -> list[tuple[int, int] | None]:
    """For each frame, the width and height that the tables give, or else that its header gives."""

    def size_of(frame: Frame) -> tuple[int, int] | None:
        if frame.width and frame.height and min(frame.width, frame.height) > 0:
            return frame.width, frame.height
        header = image_headers(subject).get(frame)
        return (header.width, header.height) if isinstance(header, ImageHeader) else None

    return list(map(size_of, all_frames(subject)))
