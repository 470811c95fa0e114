"""Telling whether a pack is damaged. This writes nothing."""

from contextlib import suppress
from pathlib import Path

from t4tool.channel.survey import open_from_storage
from t4tool.errors import DamagedPackError
from t4tool.pack.file import DAMAGE_CURE, PackFile
from t4tool.pack.recovery.checking import Checker, has_intact_end, has_intact_records
from t4tool.storage.reading import UNREADABLE
from t4tool.workers import Workers


def is_sound(path: Path, workers: Workers) -> bool:
    """Read the whole pack from the storage. Only one without records has to be decoded for this."""
    with suppress(DamagedPackError), open_from_storage(path) as pack:
        if blueprint := pack.blueprint:
            return (
                has_intact_end(blueprint, pack.stored, pack.status.st_size)
                and Checker(blueprint, pack.stored).finish()
            )
        entries = sorted(pack.index.entries.values(), key=lambda entry: entry.offset)
        workers.map(pack.check, entries, lambda entry: entry.raw_bytes)
        return True
    return False


def is_damaged(path: Path, workers: Workers) -> bool:
    """Tell whether the pack is not sound, or has a sector that cannot be read."""
    try:
        return not is_sound(path, workers)
    except OSError as error:
        if error.errno not in UNREADABLE:
            raise
        return True


def damage_to_records(pack: PackFile) -> DamagedPackError | None:
    """Check all of a pack but its blobs, and return the error if any of that is damaged."""
    blueprint, read = pack.blueprint, pack.stored_or_less
    if not blueprint or (
        has_intact_end(blueprint, read, pack.status.st_size) and has_intact_records(blueprint, read)
    ):
        return None
    return DamagedPackError(
        f"{pack.path}: damaged pack: its recovery records or its parity have changed; {DAMAGE_CURE}"
    )
