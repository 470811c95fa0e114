"""Reasons to keep a channel's loose frames, or its old pack, even though a pack has the same frames."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from t4tool.channel.lock import STALE_SECONDS
from t4tool.channel.work import Work
from t4tool.dataset.channel import Channel
from t4tool.dataset.search import is_version_name
from t4tool.errors import BusyError, DataError, some
from t4tool.pack.file import PackFile
from t4tool.pack.formats import V1_PACK
from t4tool.pack.index import FRAME_SUFFIX
from t4tool.storage.moving import other_file_system
from t4tool.storage.probing import is_link, list_names, target_of
from t4tool.storage.reading import OpenFile, fresh_status

_UPSTREAM_SECONDS = 3600


def require_deletable(work: Work) -> None:
    survey, folder = work.survey, work.channel.folder
    require_no_links(survey.files)
    if is_link(folder):
        raise DataError(
            f"{folder}: a link, and others may read the frames where they really lie; if the pack is all "
            "that this dataset needs, remove the link yourself",
            code="link",
        )
    if survey.links:
        raise DataError(
            f"{folder}: {some(survey.links)}: a link, and t4tool deletes only real frames; if the pack is "
            "all that this dataset needs, remove the links yourself",
            code="link",
            frames=survey.links,
        )
    require_one_file_system(work.channel)
    for link in _links_from_other_versions(work.channel):
        raise DataError(
            f"{folder}: another version reads these frames through the link {link}; give that version "
            "its own frames or pack, and remove the link",
            code="link",
        )
    _require_no_upstream_packer(work)


def require_no_links(packs: Iterable[PackFile | OpenFile]) -> None:
    for pack in packs:
        if is_link(pack.path):
            raise DataError(
                f"{pack.path}: a link, and t4tool neither replaces one nor deletes frames on the strength "
                "of one; put the pack itself here",
                code="link",
            )


def require_removable(channel: Channel, pack: PackFile) -> None:
    """Refuse to convert a pack that another version links to, since the new one has another name."""
    real = target_of(pack.path)
    for version in _other_versions(channel):
        for link in _links_in(version):
            if target_of(link) == real:
                raise DataError(
                    f"{pack.path}: another version reads this pack through the link {link}; give that "
                    "version its own pack, and remove the link",
                    code="link",
                )


def require_one_file_system(channel: Channel) -> None:
    with suppress(FileNotFoundError):
        if os.stat(channel.folder).st_dev != os.stat(channel.folder.parent).st_dev:
            raise other_file_system(channel.folder)


def _links_from_other_versions(channel: Channel) -> Iterator[str]:
    real = target_of(channel.folder)
    for version in _other_versions(channel):
        for link in _links_in(version):
            target = target_of(link)
            is_on_the_way = f"{real}/".startswith(f"{target}/")
            if is_on_the_way or (os.path.dirname(target) == real and target.endswith(FRAME_SUFFIX)):
                yield link


def _other_versions(channel: Channel) -> Iterator[str]:
    """Yield the versions beside this one, both where it is named and where it really lies."""
    real = Channel(Path(target_of(channel.folder)))
    own = real.data_root and os.fspath(real.data_root)
    for root in {target_of(root) for root in (channel.data_root, own) if root}:
        dataset, name = os.path.split(root)
        if is_version_name(name):
            versions = (os.path.join(dataset, n) for n in sorted(os.listdir(dataset)) if is_version_name(n))
            yield from (version for version in versions if version != own)


def _links_in(version: str) -> Iterator[str]:
    """Yield the links among a version's folder, its `data`, the channels in that and their frames."""
    data = os.path.join(version, "data")
    yield from filter(is_link, [version, data])
    for name in list_names(data):
        folder = os.path.join(data, name)
        if is_link(folder):
            yield folder
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as listing:
            yield from [e.path for e in listing if e.name.endswith(FRAME_SUFFIX) and e.is_symlink()]


def _require_no_upstream_packer(work: Work) -> None:
    pack = work.channel.pack(V1_PACK)
    for name in os.listdir(pack.parent):
        if name.startswith(f"{pack.name}.") and name.endswith(".tmp"):
            age = work.now() - fresh_status(pack.parent / name).st_mtime
            if age < _UPSTREAM_SECONDS:
                raise BusyError(
                    f"{pack.parent / name}: t4-devkit's t4pack may be writing this; if it is not running, "
                    "remove the file or let it get an hour old",
                    retry_after=0 if age < STALE_SECONDS else _UPSTREAM_SECONDS - age,
                    code="in_use",
                )
