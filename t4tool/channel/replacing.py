"""Putting a new pack in the place of an old one, so that no failure or kill can cost both.

A rename onto an existing name is not enough. NFS, SMB and FUSE first remove a target that is open, and can
then fail. So the old pack is set aside in the lock, and goes only once its successor is seen in place.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from t4tool.channel.lock import Lock
from t4tool.channel.survey import changed
from t4tool.dataset.aside import AsidePack
from t4tool.storage.moving import link, move, move_to_free_name, sync_folder
from t4tool.storage.reading import OpenFile, fingerprint_of, fresh_status, is_coherent


def put_in_place(lock: Lock, new: Path, target: Path, old: Sequence[OpenFile]) -> None:
    """Move the checked file `new` to `target`, and remove the `old` packs whose frames it has taken over.

    This closes `old`. Of two, the first has to be at `target`. After an error, releasing the lock puts
    back whatever is still needed.
    """
    successor = fingerprint_of(new)
    if not successor:
        raise changed(target)
    aside = [AsidePack.named(lock.owner, file.path, file.fingerprint(), successor) for file in old]
    for file in old:
        file.close()  # or NFS and FUSE would keep it under another name, and SMB would refuse
    # Where a rename is one step, the old pack can also keep its name, and no reader finds that missing.
    can_stay = aside and aside[0].home == target and is_coherent(target.parent)
    if can_stay and link(target, aside[0].path):
        _require_as_inspected(aside[0])
        if not os.path.samestat(fresh_status(target), old[0].status):  # t4-devkit's t4pack knows no lock
            raise changed(target)
        move(new, target)
    else:
        for pack in aside[:1]:
            _set_aside(pack)
        if not move_to_free_name(new, target):
            raise changed(target)
    sync_folder(target.parent)
    for pack in aside[1:]:  # last, since the first pack of a pair must never pass for the whole channel
        _set_aside(pack)
    for pack in aside:
        if lock.settle(pack):
            raise changed(target)


def _set_aside(pack: AsidePack) -> None:
    move(pack.home, pack.path)
    _require_as_inspected(pack)


def _require_as_inspected(pack: AsidePack) -> None:
    """Nobody can replace a pack under its new name, and no cache knows that name."""
    if fingerprint_of(pack.path) != pack.fingerprint:
        raise changed(pack.home)
