"""The writing commands, each with the dataset that it starts from and the one that it must leave."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from tests.channels import frame, name_of, smooth_frame
from tests.netfs.judge import DENSE_PACK, FOLDER, PACK

NIGHTLY = "pack --delete-loose --min-age 0"


@cache
def frames_of(*numbers):
    """Frame 1 is one that the dense codec takes on."""
    return {name_of(n): smooth_frame(n) if n == 1 else frame(n) for n in numbers}


def as_loose(frames):
    return {f"{FOLDER}/{name}": content for name, content in frames.items()}


class Scenario(NamedTuple):
    command: str
    frames: dict[str, bytes]
    start: Callable  # is given `packed(frames, options)`, which returns the files of a pack alone
    stay_loose: bool = False
    pack: str = PACK
    encoding: str | None = None
    is_damaged: bool = False  # at the start, by one flipped bit in the pack


_OLD, _NEW, _ALL = frames_of(0, 1), frames_of(2), frames_of(0, 1, 2)
_OUTDATED = {**_OLD, name_of(0): frame(99)}
_LARGE = {**_OLD, name_of(1): frame(1, 6000)}  # so that the damage is not in the end that t4tool hashes

SCENARIOS = {
    "first-pack": Scenario("pack", _OLD, lambda packed: as_loose(_OLD), stay_loose=True),
    "append": Scenario("pack", _ALL, lambda packed: packed(_OLD) | as_loose(_ALL), stay_loose=True),
    "overwrite": Scenario(
        "pack --overwrite", _OLD, lambda packed: packed(_OUTDATED) | as_loose(_OLD), stay_loose=True
    ),
    "delete": Scenario("delete --min-age 0", _OLD, lambda packed: packed(_OLD) | as_loose(_OLD)),
    "nightly": Scenario(NIGHTLY, _ALL, lambda packed: packed(_OLD) | as_loose(_NEW)),
    "unpack": Scenario("unpack", _OLD, lambda packed: packed(_OLD), stay_loose=True),
    "repack": Scenario("repack -l 3", _OLD, lambda packed: packed(_OLD), encoding="zstd-3"),
    "to-dense": Scenario("repack --codec dense", _OLD, lambda packed: packed(_OLD), pack=DENSE_PACK),
    "to-v1": Scenario(
        f"{NIGHTLY} --codec v1", _ALL, lambda packed: packed(_OLD, "--codec dense") | as_loose(_NEW)
    ),
    "repair": Scenario("repair", _LARGE, lambda packed: packed(_LARGE), is_damaged=True),
    "merge-pair": Scenario(
        "repack --codec v1", _ALL, lambda packed: packed(_NEW) | packed(_OLD, "--codec dense")
    ),
}
