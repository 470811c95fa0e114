"""Whether a pack's names are the real names of its channel's frames."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from t4tool.dataset.channel import Channel
from t4tool.dataset.files import read_bytes
from t4tool.dataset.jsonfile import read_json
from t4tool.errors import DamagedPackError, DataError, SuspectPackError
from t4tool.pack.file import PackFile
from t4tool.pack.index import FRAME_SUFFIX
from t4tool.pack.layout import MAX_FRAME_BYTES
from t4tool.pack.packs import Packs

Rows = dict[str, dict[str, Any]]


def open_pack(channel: Channel, sample_data: list[Any] | None = None) -> Packs | None:
    """Open the channel's packs, if it has any, for lookups by name. A suspect pack is an error.

    Pass `sample_data` if that table is parsed already. The frames are in `pack.index.entries`.
    """
    if pack := Packs.open(channel.packs):
        try:
            for file in pack.files:
                require_real_names(file, channel, sample_data)
        except BaseException:
            pack.close()
            raise
    return pack


def require_real_names(pack: PackFile, channel: Channel, sample_data: list[Any] | None = None) -> None:
    if pack.index.may_have_synthetic_names:
        rows = read_rows(channel) if sample_data is None else rows_of(channel, sample_data)
        if error := find_suspicion(pack, channel, rows, channel.loose_names()):
            raise error


def _suspect(pack: PackFile, evidence: str) -> SuspectPackError:
    return SuspectPackError(
        f"{pack.path}: suspect pack: its frames are numbered by position, not named after their files "
        f"({evidence}); mend the names with `t4tool repack`"
    )


def read_rows(channel: Channel) -> Rows:
    """Return the channel's rows of sample_data.json by frame name; none if there is no table."""
    if (root := channel.data_root) is None:
        return {}
    path = root / "annotation" / "sample_data.json"
    try:
        table = read_json(path)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    if not isinstance(table, list):
        raise DataError(f"{path}: not a list of records; mend or restore the file")
    return rows_of(channel, table)


def rows_of(channel: Channel, sample_data: list[Any]) -> Rows:
    rows, folder = {}, f"data/{channel.folder.name}"
    for row in sample_data:
        filename = row.get("filename") if isinstance(row, dict) else None
        if isinstance(filename, str) and filename.endswith(FRAME_SUFFIX):
            parent, _, name = posixpath.normpath(filename).rpartition("/")
            if parent == folder:
                rows[name] = row
    return rows


def find_suspicion(
    pack: PackFile, channel: Channel, rows: Rows, loose: Iterable[str]
) -> SuspectPackError | None:
    """Return the error to raise if the pack's names are synthetic and wrong.

    The table decides. Without one, the `loose` frames do; those known to match need not be passed.
    """
    entries = pack.index.entries
    if not pack.index.may_have_synthetic_names:
        return None
    if rows:
        lacking, extra = rows.keys() - entries.keys(), entries.keys() - rows.keys()
        if lacking and extra:
            return _suspect(pack, f"sample_data.json names {min(lacking)} but not {min(extra)}")
        return None
    for packed, files in group_by_content(pack, channel, loose):
        strays = set(files).difference(packed)
        if strays and entries[packed[0]].n_points:
            return _suspect(pack, f"the file {min(strays)} is stored as {packed[0]}")
    return None


def group_by_content(
    pack: PackFile, channel: Channel, loose: Iterable[str]
) -> Collection[tuple[list[str], list[str]]]:
    """For each content that the pack shares with the `loose` files, give its packed and its loose names."""
    from hashlib import sha256

    files: dict[bytes, list[str]] = defaultdict(list)
    sizes = set()
    for name in loose:
        try:
            content = read_bytes(channel.folder / name, MAX_FRAME_BYTES)
        except FileNotFoundError:
            continue  # deleted meanwhile, so it vouches for nothing
        files[sha256(content).digest()].append(name)
        sizes.add(len(content))
    groups: dict[bytes, tuple[list[str], list[str]]] = {}
    for entry in pack.index.entries.values():
        with suppress(DamagedPackError):  # such a frame matches nothing
            if entry.raw_bytes in sizes and (digest := sha256(pack.read(entry)).digest()) in files:
                groups.setdefault(digest, ([], files[digest]))[0].append(entry.name)
    return groups.values()
