"""Finding frames in packs by their indexes, through links as t4tool's readers do."""

import errno
import posixpath
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from t4tool.dataset.channel import Channel
from t4tool.errors import DataError
from t4tool.pack.index import FRAME_SUFFIX, Entry
from t4tool.sanity.reading.subject import Subject, once
from t4tool.storage.probing import target_of


class _Folder(NamedTuple):
    """What is packed in place of a folder."""

    entries: Mapping[str, Entry] = {}
    remark: str = ""  # continues the sentence that a frame does not exist
    path: Path = Path()


class PackIndexes:
    def __init__(self, subject: Subject) -> None:
        self._files, self._sample_data = subject.files, subject.table("sample_data").rows
        self._folders: dict[str | Path, _Folder] = {}  # by stored path, or by the path that a link gives
        self._found: dict[str, tuple[_Folder, Entry | None]] = {}

    def entry(self, filename: str) -> Entry | None:
        return self._find(filename)[1]

    def names_in(self, folder: str) -> list[str]:
        return list(self._stored_folder(folder).entries)

    def remark(self, filename: str) -> str:
        """What a pack adds to the sentence that `filename` does not exist."""
        return self._find(filename)[0].remark

    def read(self, filename: str) -> memoryview:
        """Decode a packed frame. Its bytes are valid until this thread decodes the next."""
        from t4tool.dataset.opening import open_packs_through_link  # which loads zstd

        folder, known = self._find(filename)
        if known and (packs := open_packs_through_link(Channel(folder.path))):
            with packs:
                if entry := packs.find(known.name):
                    return packs.read(entry)
        raise FileNotFoundError(errno.ENOENT, "It has left its pack", filename)

    def _find(self, filename: str) -> tuple[_Folder, Entry | None]:
        if not filename.endswith(FRAME_SUFFIX):
            return _Folder(), None
        if filename not in self._found:
            stored_folder, name = posixpath.split(filename)
            folder = self._stored_folder(stored_folder)
            if name not in folder.entries and (target := self._link_target(filename)):
                if target.parent not in self._folders:
                    self._folders[target.parent] = self._read_index(target.parent, None)
                if (linked := self._folders[target.parent]).remark:
                    folder, name = linked, target.name
            self._found[filename] = folder, folder.entries.get(name)
        return self._found[filename]

    @cached_property
    def _real_root(self) -> str:
        return target_of(self._files.root)

    def _link_target(self, filename: str) -> Path | None:
        """Return where the links in a stored path lead, if it has any."""
        with suppress(OSError, ValueError):  # `Files.absence` gives the cause
            target = target_of(self._files.root / filename)
            if target != posixpath.normpath(posixpath.join(self._real_root, filename)):
                return Path(target)
        return None

    def _stored_folder(self, stored: str) -> _Folder:
        if stored not in self._folders:
            folder = posixpath.normpath(stored)
            self._folders[stored] = (
                _Folder()
                if posixpath.basename(folder) in ("", ".", "..")
                else self._read_index(self._files.root / folder, self._sample_data)
            )
        return self._folders[stored]

    def _read_index(self, folder: Path, sample_data: list[Any] | None) -> _Folder:
        from t4tool.dataset.opening import open_for_names  # which loads zstd

        try:
            pack = open_for_names(Channel(folder), sample_data)
        except (DataError, OSError) as error:
            return _Folder(remark=f", and its pack is of no use: {self._files.explain(error)}")
        except ValueError:  # no possible file name
            pack = None
        if pack is None:
            return _Folder()
        with pack:
            names = " or ".join(file.path.name for file in pack.files)
            return _Folder(pack.index.entries, f", nor is it in {names}", folder)


packs_of = once(PackIndexes)
