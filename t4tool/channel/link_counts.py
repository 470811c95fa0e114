"""Telling a real change of a frame from this process's deleting another hard link to it.

Both change the ctime. Versions that were made with `cp -al` share their frames, so deleting in one version
would otherwise make the frames of all the others look newly written.
"""

import os
from collections import OrderedDict

_MAX_REMEMBERED = 100_000  # the versions of a dataset are worked on one after another

_ctimes_before: OrderedDict[tuple[int, ...], int] = OrderedDict()


def remember_before_unlinking(status: os.stat_result) -> None:
    if status.st_nlink > 1:
        _ctimes_before.setdefault(_identity(status), status.st_ctime_ns)
        if len(_ctimes_before) > _MAX_REMEMBERED:
            _ctimes_before.popitem(last=False)


def changed_at_ns(status: os.stat_result) -> int:
    """Return the file's ctime, as it was before this process deleted any of its links."""
    return _ctimes_before.get(_identity(status), status.st_ctime_ns)


def steady_signature(status: os.stat_result) -> tuple[int, ...]:
    return *_identity(status), changed_at_ns(status)


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
