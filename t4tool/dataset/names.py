"""Whether a pack's names are the real names of its channel's frames.

An early packer numbered frames by position. If a file was missing, or the first was not number 0, each
later frame got the number of an earlier one.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from t4tool.dataset.channel import Channel
from t4tool.dataset.files import read_bytes
from t4tool.dataset.listing import ChannelListing
from t4tool.errors import DamagedPackError, DataError, SuspectPackError
from t4tool.pack.file import PackFile
from t4tool.pack.layout import MAX_FRAME_BYTES


def require_real_names(packs: Iterable[PackFile], listing: ChannelListing) -> None:
    for pack in packs:
        if error := find_suspicion(pack, listing):
            raise error


def find_suspicion(
    pack: PackFile, listing: ChannelListing, matching: Collection[str] = ()
) -> SuspectPackError | None:
    """Return the error to raise if the pack's names are numbers by position, and wrong.

    The loose frames in `matching` are known to equal the packed frame of their name.
    """
    if pack.index.may_have_synthetic_names and (evidence := _evidence(pack, listing, set(matching))):
        return SuspectPackError(
            f"{pack.path}: suspect pack: its frames are numbered by position, not named after their files "
            f"({evidence}); mend the names with `t4tool repack`"
        )
    return None


def _evidence(pack: PackFile, listing: ChannelListing, matching: set[str]) -> str | None:
    entries, rows, valid = pack.index.entries, listing.rows, listing.valid_names
    if entries.keys() == valid:
        return None
    if (lacking := rows.keys() - entries.keys()) and (extra := entries.keys() - rows.keys()):
        return f"sample_data.json names {min(lacking)} but not {min(extra)}"

    loose, unlisted = set(listing.channel.loose_names()), entries.keys() - valid
    for packed, files in group_by_content(pack, listing.channel, loose - matching) if unlisted else ():
        if (strays := set(files).difference(packed)) and entries[packed[0]].n_points:
            return f"the file {min(strays)} is stored as {packed[0]}"
        matching.update(files)

    sizes = stated_sizes(pack, listing)
    last_of_size = {size: name for name, size in sizes.items()}
    for name, entry in entries.items():
        other = last_of_size.get(entry.raw_bytes, name)
        if sizes.get(name) != entry.raw_bytes and (name in sizes or other not in entries) and other > name:
            return f"{name} has the size that the metainfo gives for {other}"

    doubtful = unlisted - matching - _confirmed_by_size(pack, sizes)
    if doubtful and (nowhere := valid - entries.keys() - loose):
        return f"it holds {min(doubtful)}, whose row is invalid, and lacks {min(nowhere)}"
    return None


def doubtful_names(pack: PackFile, listing: ChannelListing, witnessed: Collection[str]) -> set[str]:
    """Return the names that nothing vouches for in a pack that is not suspect.

    A loose file that was there before the pack confirms those in `witnessed`.
    """
    if not pack.index.may_have_synthetic_names:
        return set()
    doubtful = set(pack.index.entries).difference(witnessed, listing.rows)
    return doubtful and doubtful - _confirmed_by_size(pack, stated_sizes(pack, listing))


def stated_sizes(pack: PackFile, listing: ChannelListing) -> dict[str, int]:
    """Return the size that the metainfo gives each of the channel's frames, sorted by name."""
    sizes = {}
    for name in sorted({*listing.metainfo_files, *listing.rows}):
        with suppress(DataError):  # a broken metainfo file is no evidence either way
            if (size := listing.stated_bytes(name, pack.index.width)) is not None:
                sizes[name] = size
    return sizes


def _confirmed_by_size(pack: PackFile, sizes: dict[str, int]) -> set[str]:
    """Name the frames that have their stated size, unless the next frame would have it too."""
    entries, next_sizes = pack.index.entries, [*sizes.values(), None][1:]
    return {
        name
        for (name, size), next_size in zip(sizes.items(), next_sizes, strict=True)
        if name in entries and entries[name].raw_bytes == size != next_size
    }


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
