"""Whether a pack's names are the real names of its channel's frames."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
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
            require_real_names(pack.files, channel, sample_data)
        except BaseException:
            pack.close()
            raise
    return pack


def require_real_names(
    packs: Iterable[PackFile], channel: Channel, sample_data: list[Any] | None = None
) -> None:
    for pack in packs:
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
    root = channel.data_root
    return rows_of(channel, _read_sample_data(root)) if root else {}


def is_valid(row: dict[str, Any]) -> bool:
    return row.get("is_valid") is not False


def listed_channels(root: Path) -> dict[Channel, Rows]:
    """Return the rows of each channel, present or not, in which sample_data.json has a valid frame."""
    return {
        Channel(root / "data" / name): rows
        for name, rows in _rows_by_channel(_read_sample_data(root)).items()
        if name.isprintable() and any(map(is_valid, rows.values()))
    }


def _read_sample_data(root: Path) -> list[Any]:
    path = root / "annotation" / "sample_data.json"
    try:
        table = read_json(path)
    except (FileNotFoundError, NotADirectoryError):
        return []
    if not isinstance(table, list):
        raise DataError(f"{path}: not a list of records; mend or restore the file")
    return table


def rows_of(channel: Channel, sample_data: list[Any]) -> Rows:
    return _rows_by_channel(sample_data).get(channel.folder.name, {})


def _rows_by_channel(sample_data: list[Any]) -> dict[str, Rows]:
    """Group the rows whose file is a `data/<CHANNEL>/*.pcd.bin`."""
    rows: dict[str, Rows] = defaultdict(dict)
    for row in sample_data:
        filename = row.get("filename") if isinstance(row, dict) else None
        if isinstance(filename, str) and filename.endswith(FRAME_SUFFIX):
            match posixpath.normpath(filename).split("/"):
                case ["data", channel, name]:
                    rows[channel][name] = row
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
