"""Frames fit their samples and the way that their sensors store them, and time rises."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from t4tool.errors import counted
from t4tool.sanity.reading.frames import Frame, all_frames, channel_files
from t4tool.sanity.reading.subject import Subject
from t4tool.sanity.rule import ONLY_C, WARNING, Rule
from t4tool.schema.validation import Fault
from t4tool.schema.value_types import Row, shown

_YEARS_2000_TO_2099 = range(946_684_800 * 10**6, 4_102_444_800 * 10**6)
_TIME_FIELDS = "timestamp", "valid_from", "valid_until", "start_timestamp", "end_timestamp", "key_timestamp"
_LIDAR_FORMATS = {"parquet": ("parquet",), "pcd": ("pcd",), "bin": ("pcd.bin", "bin")}


def _samples_unlike_their_frames(subject: Subject) -> Iterator[Fault]:
    samples, table = subject.valid("sample"), subject.valid("sample_data")
    times, frames_of = table["timestamp"], defaultdict[str | None, list[Frame]](list)
    for frame in all_frames(subject):
        frames_of[frame.sample_token].append(frame)
    for i, sample in enumerate(samples.rows):
        frames, channels = frames_of[sample["token"]], set()
        for frame in frames:
            if frame.channel in channels and frame.channel is not None:
                yield samples.fault(
                    i, "", f"has a second frame of {shown(frame.channel)}, {shown(frame.token)}"
                )
            channels.add(frame.channel)
        if sample["has_key_frame"] is not any(frame.is_key_frame for frame in frames):
            cause = "is true, but no frame" if sample["has_key_frame"] else "is false, but a frame"
            yield samples.fault(i, "has_key_frame", f"{cause} of the sample is a key frame")
        if frames and None not in channels:  # else REF015 reports a frame without a sensor
            scans = [frame for frame in frames if frame.modality == "lidar"]
            if sample["timestamp"] != (due := min(times[frame.position] for frame in scans or frames)):
                leader = "LiDAR frame" if scans else "frame"
                cause = f"is {shown(sample['timestamp'])}, but that of its earliest {leader} is {shown(due)}"
                yield samples.fault(i, "timestamp", cause)


def _rows_by_sensor(subject: Subject) -> dict[str, list[Row]]:
    rows = defaultdict(list)
    for row in subject.valid("sample_data").rows:
        rows[row["sensor_token"]].append(row)
    return rows


def _miscounted_channel_files(subject: Subject) -> Iterator[Fault]:
    sensors, files = subject.valid("sensor"), channel_files(subject)
    rows = _rows_by_sensor(subject) if any(files) else {}
    for i, file in enumerate(files):
        if file:
            indices = [row["frame_index"] for row in rows[sensors["token"][i]]]
            if len(indices) != file["frame_count"]:
                cause = (
                    f"has a frame_count of {shown(file['frame_count'])}, but {counted(len(indices), 'frame')}"
                )
                yield sensors.fault(i, "", cause)
            elif lacking := set(range(len(indices))).difference(indices):
                yield sensors.fault(i, "", f"has no frame with the frame_index {min(lacking)}")


def _file_formats(sensor: Row) -> tuple[str, ...] | None:
    if sensor["camera"]:
        return ("av1_mp4",) if sensor["camera"]["video"] else ("jpg", "png")
    return _LIDAR_FORMATS[sensor["lidar"]["container"]["format"]] if sensor["lidar"] else None


def _frames_unlike_their_storage(subject: Subject) -> Iterator[Fault]:
    sensors, frames = subject.valid("sensor"), subject.valid("sample_data")
    in_one_file = frames.through("sensor_token", sensors, map(bool, channel_files(subject)))
    formats = frames.through("sensor_token", sensors, map(_file_formats, sensors.rows))
    for i, (index, fileformat) in enumerate(zip(frames["frame_index"], frames["fileformat"], strict=True)):
        if in_one_file[i] is (index is None):
            storage = "all frames in one file" if in_one_file[i] else "a file for each frame"
            yield frames.fault(i, "frame_index", f"is {shown(index)}, but its sensor has {storage}")
        if formats[i] and fileformat not in formats[i]:
            yield frames.fault(
                i, "fileformat", f"is {fileformat}, but its sensor has {' or '.join(formats[i])}"
            )


def _time_not_rising(subject: Subject) -> Iterator[Fault]:
    samples, frames, boxes = subject["sample"], subject["sample_data"], subject["sample_annotation"]
    box_times = boxes.through("sample_token", samples, samples["timestamp"])
    for table, times in (samples, samples["timestamp"]), (frames, frames["timestamp"]), (boxes, box_times):
        for i, (j, now) in enumerate(zip(table.links("next"), times, strict=True)):
            if j is not None and now is not None and times[j] is not None and times[j] <= now:
                yield table.fault(
                    i, "next", f"leads from {shown(now)} to {shown(times[j])}, which is no later"
                )
    if any(frames["frame_index"]):
        for rows in _rows_by_sensor(subject).values():
            indexed = sorted(
                (r["frame_index"], r["timestamp"], r["token"]) for r in rows if r["frame_index"] is not None
            )
            for (_, before, _), (index, time, token) in pairwise(indexed):
                if time <= before:
                    cause = f"is {shown(index)}, but the frame before it in the file is no earlier"
                    yield frames.fault(frames.positions[token], "frame_index", cause)


def _implausible_times(subject: Subject) -> Iterator[Fault]:
    for key in _TIME_FIELDS:
        for table in subject.tables(key):
            for i, time in enumerate(table[key]):
                if time is not None and time not in _YEARS_2000_TO_2099:
                    yield table.fault(i, key, f"is {shown(time)}, which is not in the years 2000 to 2099")


RULES = [
    Rule(
        "REC018",
        "sample-frames",
        "A sample has at most one frame of a channel, and the time and flag that they give",
        _samples_unlike_their_frames,
        schemas=ONLY_C,
    ),
    Rule(
        "REC019",
        "channel-frames",
        "Each frame of a channel's file has one record",
        _miscounted_channel_files,
        schemas=ONLY_C,
    ),
    Rule(
        "REC020",
        "sensor-storage-consistent",
        "A frame's index and format fit its sensor's storage",
        _frames_unlike_their_storage,
        schemas=ONLY_C,
    ),
    Rule(
        "REC021",
        "timestamps-ordered",
        "Time rises along each chain and each channel's file",
        _time_not_rising,
        schemas=ONLY_C,
    ),
    Rule(
        "REC022",
        "timestamps-microseconds",
        "Timestamps lie in the years 2000 to 2099",
        _implausible_times,
        WARNING,
        ONLY_C,
    ),
]
