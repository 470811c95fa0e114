"""Making an export's folder appear whole or not at all.

It is built under a hidden name beside its place, synced, and renamed. A rename replaces nothing but an
empty folder, so of two runs with one target only one succeeds, and nothing that was there is lost.
"""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from t4tool.errors import DataError
from t4tool.schema.fields_1_0 import ASSET_FOLDERS
from t4tool.storage.access import Access
from t4tool.storage.moving import grant_folder, make_parents, move, sync_folder
from t4tool.storage.probing import is_folder, is_taken, list_names, target_of

_STAGING_NAME = re.compile(r"\.(.*)\.t4tool-[0-9a-f]{16}", re.DOTALL)
_KEPT_CHARS = 50  # of the target's name, so that the staging name is never too long


def is_staging(folder: Path) -> bool:
    return bool(_STAGING_NAME.fullmatch(folder.name))


def require_outside(target: Path, source_root: Path) -> None:
    real = Path(target_of(target))
    for folder in source_root, *(source_root / name for name in ("annotation", *ASSET_FOLDERS)):
        if real.is_relative_to(target_of(folder)):
            raise DataError(
                f"{target}: lies in the source {folder}, which is never changed; choose another --out"
            )


def require_free(target: Path) -> None:
    real = target_of(target)
    if is_taken(real) and (not is_folder(real) or os.listdir(real)):
        raise _taken(target)
    if not is_folder(nearest := next(filter(is_taken, Path(real).parents), real)):
        raise DataError(f"{target}: cannot be made, since {nearest} is not a folder; choose another --out")
    if os.path.ismount(real):
        raise DataError(f"{target}: a mount point, which cannot be replaced; name a new folder in it")


def _taken(target: Path) -> DataError:
    found = (
        "already holds a 1.0 dataset"
        if is_taken(target / "manifest.json")
        else "exists and is not an empty folder"
    )
    return DataError(f"{target}: {found}; remove it or choose another --out")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a folder that becomes `target` if the context ends without an error, and else is removed."""
    real = Path(target_of(target))
    new_parents = [folder for folder in real.parents if not is_taken(folder)]
    staging = real.with_name(f".{real.name[:_KEPT_CHARS]}.t4tool-{os.urandom(8).hex()}")
    try:
        make_parents(real)
        staging.mkdir()
        _adopt_access(staging, real)
        yield staging
        sync_folder(staging)
        move(staging, real)
    except BaseException as error:
        shutil.rmtree(staging, ignore_errors=True)
        for folder in new_parents:
            with suppress(OSError):
                folder.rmdir()
        if isinstance(error, OSError):
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT) and list_names(real):
                raise _taken(target) from None  # by another run, meanwhile
            if error.filename == str(staging):
                error.filename = str(target)
        raise
    sync_folder(real.parent)
    _remove_leftovers(real)


def _adopt_access(staging: Path, target: Path) -> None:
    """Keep the group and permissions of an empty folder that the user has prepared."""
    with suppress(FileNotFoundError):
        grant_folder(staging, Access.of(target, os.stat(target)))


def _remove_leftovers(target: Path) -> None:
    """Remove what killed runs left. A run that is still at work on `target` can no longer succeed."""
    for name in list_names(target.parent):
        if (
            (match := _STAGING_NAME.fullmatch(name))
            and match[1] == target.name
            and len(match[1]) < _KEPT_CHARS
        ):
            shutil.rmtree(target.parent / name, ignore_errors=True)
