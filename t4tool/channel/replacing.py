"""Putting a new pack in the place of an old one, so that no failure or kill can cost both.

A rename onto an existing name is not enough. NFS, SMB and FUSE first remove a target that is open, and can
then fail. So the old pack is set aside in the lock, and goes only once its successor is seen in place.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from t4tool.channel.lock import Lock
from t4tool.channel.survey import changed
from t4tool.dataset.aside import UNREADABLE_END, AsidePack
from t4tool.errors import BusyError
from t4tool.storage.moving import link, move, move_to_free_name, sync_folder
from t4tool.storage.reading import (
    UNREADABLE,
    OpenFile,
    exists_afresh,
    fingerprint_of,
    fresh_status,
    is_coherent,
)


def put_in_place(
    lock: Lock,
    new: Path,
    target: Path,
    old: Sequence[OpenFile],
    *,
    is_repair: bool = False,
    keeps_old: bool = False,
) -> None:
    """Move the checked file `new` to `target`, and remove the `old` packs whose frames it has taken over.

    This closes `old`. Of two, the first has to be at `target`. After an error, releasing the lock puts
    back whatever is still needed. With `keeps_old`, an old pack gets the name of a damaged one instead.
    """

    def fingerprint(old_pack: OpenFile) -> str:
        try:
            return old_pack.fingerprint()
        except OSError as error:
            if is_repair and error.errno in UNREADABLE:
                return UNREADABLE_END
            raise

    successor = fingerprint_of(new)
    if not successor:
        raise changed(target)
    aside = {
        AsidePack.named(lock.owner, Path(file.path), fingerprint(file), successor, keeps_old): file.status
        for file in old
    }
    for file in old:
        file.close()  # or NFS and FUSE would keep it under another name, and SMB would refuse

    def require_as_inspected(pack: AsidePack) -> None:
        """Check that what was set aside is the old pack. No cache knows it under its new name."""
        with OpenFile(pack.path, afresh=True) as file:
            # A bad sector may be readable one time and not the next.
            is_like = pack.fingerprint == UNREADABLE_END or file.fingerprint() == pack.fingerprint
            if not is_like or file.status.st_mtime_ns != aside[pack].st_mtime_ns:
                raise changed(pack.home)

    first, others = next(iter(aside), None), list(aside)[1:]
    # Where a rename is one step, the old pack can also keep its name, and no reader finds that missing.
    if first and first.home == target and is_coherent(target.parent) and link(target, first.path):
        require_as_inspected(first)
        _replace(new, target, aside[first])
    else:
        if first:
            move(first.home, first.path)
            require_as_inspected(first)
        if not move_to_free_name(new, target):
            raise changed(target)
    sync_folder(target.parent)
    for pack in others:  # last, since the old v1 pack must never pass for the whole channel
        move(pack.home, pack.path)
        require_as_inspected(pack)
    for pack in aside:
        if lock.settle(pack):
            raise changed(target)


def _replace(new: Path, target: Path, inspected: os.stat_result) -> None:
    if not os.path.samestat(fresh_status(target), inspected):  # t4-devkit's t4pack knows no lock
        raise changed(target)
    try:
        move(new, target)
    except PermissionError:
        if exists_afresh(target):
            raise
        raise BusyError(
            f"{target}: could not be replaced, since another program has it open", code="in_use"
        ) from None
