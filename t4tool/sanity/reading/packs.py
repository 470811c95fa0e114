"""Finding frames in packs, by their indexes alone."""

import posixpath
from collections.abc import Mapping

from t4tool.dataset.channel import Channel
from t4tool.errors import DataError
from t4tool.pack.index import FRAME_SUFFIX, Entry
from t4tool.sanity.reading.subject import Subject, once


class PackIndexes:
    def __init__(self, subject: Subject) -> None:
        self._files, self._sample_data = subject.files, subject.table("sample_data").rows
        self._by_folder: dict[str, tuple[Mapping[str, Entry], str]] = {}

    def entry(self, filename: str) -> Entry | None:
        return self._pack_for(filename)[0].get(posixpath.basename(filename))

    def names_in(self, folder: str) -> list[str]:
        return list(self._pack_for(f"{folder}/{FRAME_SUFFIX}")[0])

    def remark(self, filename: str) -> str:
        """What a pack adds to the sentence that `filename` does not exist."""
        return self._pack_for(filename)[1]

    def _pack_for(self, filename: str) -> tuple[Mapping[str, Entry], str]:
        if not filename.endswith(FRAME_SUFFIX):
            return {}, ""
        folder = posixpath.dirname(filename)
        if folder not in self._by_folder:
            self._by_folder[folder] = self._read_index(posixpath.normpath(folder))
        return self._by_folder[folder]

    def _read_index(self, folder: str) -> tuple[Mapping[str, Entry], str]:
        from t4tool.dataset.opening import open_for_names  # which loads zstd

        if posixpath.basename(folder) in ("", ".", ".."):
            return {}, ""
        try:
            pack = open_for_names(Channel(self._files.root / folder), self._sample_data)
        except (DataError, OSError) as error:
            return {}, f", and its pack is of no use: {self._files.explain(error)}"
        except ValueError:  # no possible file name
            pack = None
        if pack is None:
            return {}, ""
        with pack:
            return pack.index.entries, f", nor is it in {' or '.join(file.path.name for file in pack.files)}"


packs_of = once(PackIndexes)
