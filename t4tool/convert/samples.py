"""The samples of 1.0: one for each moment of the recording, where 0.x has one for each annotated moment.

The rows given here may also be those of revision A, whose samples are those of 0.x.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import compress
from operator import itemgetter

from t4tool.convert.moments import SAME_MOMENT_US, Frames, Moment, group_frames, nearest
from t4tool.convert.notes import Notes
from t4tool.convert.rows import chain, derived_token
from t4tool.schema.summaries import times_by_token
from t4tool.schema.validation import Tables
from t4tool.schema.value_types import Row

_IMAGE_LABELS = "object_ann", "surface_ann", "keypoint"


class Samples:
    """The new samples, and what follows from them for frames, boxes and scenes.

    `old` has the source's tables. `sensors` has the channel and modality for each value of `sensor_key`.
    """

    def __init__(self, old: Tables, sensor_key: str, sensors: Mapping[str, Row], notes: Notes) -> None:
        self._notes, self._scenes = notes, old["scene"]
        self._sensor_key, self._sensors = sensor_key, sensors
        self._old = {sample["token"]: sample for sample in old["sample"]}
        self._old_times = times_by_token(old["sample"])
        self._with_boxes = set(map(itemgetter("sample_token"), old.get("sample_annotation", ())))
        labelled = {label["sample_data_token"] for table in _IMAGE_LABELS for label in old.get(table, ())}
        frames = old["sample_data"]

        self.of_frame = [""] * len(frames)  # the token of each frame's sample
        self.is_key = [frame["is_key_frame"] or frame["token"] in labelled for frame in frames]
        self.successors: dict[str, Row] = {}  # the new sample, by the token of each old one that lives on
        self._taken = set(self._old)
        self._by_scene: dict[str, list[Row]] = defaultdict(list)
        for scene, positions in self._frames_by_scene(frames).items():
            self._add_scene(scene, frames, positions)
        self._keep_samples_without_frames()
        for samples in self._by_scene.values():
            samples.sort(key=itemgetter("timestamp", "token"))
            chain(samples)
        self._note_changes(frames)

    def rows(self) -> list[Row]:
        scenes = sorted(self._by_scene.values(), key=lambda rows: (rows[0]["timestamp"], rows[0]["token"]))
        return [sample.copy() for samples in scenes for sample in samples]

    def scene_summaries(self) -> dict[str, Row]:
        """Return the count and the ends of each scene that has samples, by its token."""
        return {
            scene: {
                "nbr_samples": len(samples),
                "first_sample_token": samples[0]["token"],
                "last_sample_token": samples[-1]["token"],
            }
            for scene, samples in self._by_scene.items()
        }

    def new_values(self, key: str) -> Row:
        """Return a field of the sample that each old one has become, by the old token."""
        return {token: sample[key] for token, sample in self.successors.items()}

    def _frames_by_scene(self, frames: list[Row]) -> dict[str, list[int]]:
        scenes = {sample["scene_token"] for sample in self._old.values()}
        fallback = self._scenes[0]["token"] if self._scenes else "unknown"
        if len(scenes) < 2:
            return {scenes.pop() if scenes else fallback: list(range(len(frames)))} if frames else {}
        scene_of = {
            frame["token"]: self._old[frame["sample_token"]]["scene_token"]
            for frame in frames
            if frame["sample_token"] in self._old
        }
        # A frame that names no sample belongs with the frames that it links to, or else the nearest in time.
        in_order = sorted(frames, key=itemgetter("timestamp"))
        for link, walk in ("prev", in_order), ("next", reversed(in_order)):
            for frame in walk:
                if frame[link] in scene_of:
                    scene_of.setdefault(frame["token"], scene_of[frame[link]])
        known: dict[str | None, tuple[list[int], list[str]]] = defaultdict(lambda: ([], []))
        for frame in in_order:
            for sensor in (frame[self._sensor_key], None) if frame["token"] in scene_of else ():
                known[sensor][0].append(frame["timestamp"])
                known[sensor][1].append(scene_of[frame["token"]])
        positions = defaultdict(list)
        for i, frame in enumerate(frames):
            times, owners = known.get(frame[self._sensor_key]) or known.get(None) or ([0], [fallback])
            positions[scene_of.get(frame["token"]) or owners[nearest(times, frame["timestamp"])]].append(i)
        return positions

    def _add_scene(self, scene: str, all_frames: list[Row], positions: list[int]) -> None:
        rows = all_frames if len(positions) == len(all_frames) else [all_frames[i] for i in positions]
        frames = self._columns(rows)
        moments, homes, by_time = group_frames(frames, self._old_times, self._with_boxes)
        self._notes.about_rows(
            "sample_data",
            [rows[i] for i in by_time],
            "File numbers do not show the moment of {}, so key frames and times decide on their samples.",
        )
        leaders = list(map(frames.leader, moments))
        for sample, position in self._homes_for_boxes(
            scene, [frames.times[i] for i in leaders], homes
        ).items():
            homes[sample] = position
            for i in moments[position]:
                self.is_key[positions[i]] |= i == leaders[position] or rows[i]["sample_token"] == sample

        merged = defaultdict(list)
        for sample in sorted(homes, key=lambda token: (self._old_times[token], token)):
            merged[homes[sample]].append(sample)
        is_key, of_frame = self.is_key, self.of_frame
        for position, (moment, leader) in enumerate(zip(moments, leaders, strict=True)):
            old_tokens, has_key_frame = merged[position], False
            token = old_tokens[0] if old_tokens else self._new_token(rows, moment)
            for i in moment if rows is all_frames else map(positions.__getitem__, moment):
                of_frame[i] = token
                if is_key[i]:
                    has_key_frame = True
            self._add(token, frames.times[leader], scene, has_key_frame, old_tokens)

    def _columns(self, rows: list[Row]) -> Frames:
        channel_of = {token: sensor["channel"] for token, sensor in self._sensors.items()}
        old, sensor_key = self._old, self._sensor_key
        return Frames(
            [row["filename"].rpartition("/")[2].partition(".")[0] for row in rows],
            [channel_of[row[sensor_key]] for row in rows],
            [row["timestamp"] for row in rows],
            [row["is_valid"] for row in rows],
            [
                token if row["is_key_frame"] and (token := row["sample_token"]) in old else None
                for row in rows
            ],
            {sensor["channel"] for sensor in self._sensors.values() if sensor["modality"] == "lidar"},
        )

    def _homes_for_boxes(self, scene: str, times: list[int], homes: dict[str, int]) -> dict[str, int]:
        """Find the moment of each old sample that has boxes but no key frame, if there is one at its time."""
        homeless = [token for token in self._with_boxes.difference(homes) if token in self._old]
        if not homeless:
            return {}
        in_order, sorted_times = sorted(range(len(times)), key=times.__getitem__), sorted(times)
        has_boxes, found = {homes[token] for token in self._with_boxes.intersection(homes)}, {}
        for token in sorted(token for token in homeless if self._old[token]["scene_token"] == scene):
            position = in_order[nearest(sorted_times, self._old_times[token])]
            if abs(times[position] - self._old_times[token]) <= SAME_MOMENT_US and position not in has_boxes:
                found[token] = position
                has_boxes.add(position)
        return found

    def _new_token(self, rows: list[Row], moment: Moment) -> str:
        token = derived_token(min([rows[i]["token"] for i in moment]), "sample")
        while token in self._taken:
            token = derived_token(token, "sample")
        self._taken.add(token)
        return token

    def _add(
        self, token: str, time: int, scene: str, has_key_frame: bool, old_tokens: Collection[str]
    ) -> None:
        sample = {
            "token": token,
            "timestamp": time,
            "scene_token": scene,
            "has_key_frame": has_key_frame,
            "next": None,
            "prev": None,
        }
        self._by_scene[scene].append(sample)
        for old_token in old_tokens:
            self.successors[old_token] = sample

    def _keep_samples_without_frames(self) -> None:
        """Keep the old samples that boxes are on, and those of a scene that has no others."""
        with_frames = set(self._by_scene)
        rest = [sample for token, sample in self._old.items() if token not in self.successors]
        kept = [s for s in rest if s["token"] in self._with_boxes or s["scene_token"] not in with_frames]
        for sample in kept:
            self._add(sample["token"], sample["timestamp"], sample["scene_token"], False, [sample["token"]])
        self._notes.about_rows("sample", kept, "Kept {} without any frame, for the sake of boxes or a scene.")

    def _note_changes(self, frames: list[Row]) -> None:
        gone, merged, retimed = [], [], []
        for token, old in self._old.items():
            if (new := self.successors.get(token)) is None:
                gone.append(old)
            elif new["token"] != token:
                merged.append(old)
            elif new["timestamp"] != old["timestamp"]:
                retimed.append(old)
        promoted = [frame for frame in compress(frames, self.is_key) if not frame["is_key_frame"]]
        empty = [scene for scene in self._scenes if scene["token"] not in self._by_scene]
        note = self._notes.about_rows
        note("sample", gone, "Left out {} with neither a key frame nor a box.")
        note("sample", merged, "Merged {} into another sample of the same moment.")
        note("sample", retimed, "The timestamp of {} is now that of the sample's LiDAR or earliest frame.")
        note("sample_data", promoted, "is_key_frame is now true in {}, because of labels there.")
        note("scene", empty, "Left out {} with neither frames nor samples.")
