"""When the 3D boxes and the samples were taken."""

from itertools import compress, pairwise

from t4tool.sanity.reading.subject import Subject, once
from t4tool.schema.value_types import Column


@once
def box_times(subject: Subject) -> Column:
    samples = subject["sample"]
    return subject.table("sample_annotation").through("sample_token", samples, samples["timestamp"])


@once
def key_sample_times(subject: Subject) -> list[int]:
    """The distinct timestamps of the samples that have key frames, in order."""
    frames, samples = subject.table("sample_data"), subject.table("sample")
    times = samples.by_token(samples["timestamp"])
    found = set(map(times.get, compress(frames["sample_token"], frames["is_key_frame"])))
    return sorted(time for time in found if time is not None)


@once
def usual_sample_interval(subject: Subject) -> int | None:
    """Return the median time from one sample with key frames to the next."""
    intervals = sorted(then - now for now, then in pairwise(key_sample_times(subject)))
    return intervals[(len(intervals) - 1) // 2] if intervals else None
