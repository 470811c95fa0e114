"""Giving files and folders their names, and taking names away. Nothing here removes recursively.

On NFS a call that reports failure may have happened, so each move looks before it believes an error.
"""

import errno
import os
import stat
import time
from pathlib import Path

from t4tool import native
from t4tool.errors import BusyError, DataError, naming
from t4tool.storage.access import Access
from t4tool.storage.probing import is_folder, is_taken, list_names
from t4tool.storage.reading import SMB_KEEPS_HANDLES_SECONDS, OpenFile, exists_afresh, forget_names, is_smb

TEMPORARY_SUFFIX = ".tmp"

# What link() says on a file system without hard links, and about another user's file.
_LINK_REFUSALS = {errno.EPERM, errno.EACCES, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK}


def require_writable(folder: Path) -> None:
    """Name the folder that is in the way, which a failed `mkdir` or `rename` in it would not."""
    if not os.access(folder, os.W_OK | os.X_OK):
        code = errno.EROFS if os.statvfs(folder).f_flag & os.ST_RDONLY else errno.EACCES
        raise OSError(code, f"cannot write in this folder: {os.strerror(code)}", str(folder))


def sync_folder(folder: Path) -> None:
    with OpenFile(folder, flags=os.O_DIRECTORY) as opened, naming(folder):
        try:
            os.fsync(opened.descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # this file system has no such thing
                raise


def make_folder(folder: Path) -> bool:
    """Make `folder` if it is absent, open to those who can use its parent. Tell whether it was made."""
    try:
        os.mkdir(folder)
    except FileExistsError:
        return False
    parent = Access.of(folder.parent, os.stat(folder.parent))
    # Without the sticky bit, so that a colleague can clear up in it.
    grant_folder(folder, parent._replace(mode=parent.mode & ~stat.S_ISVTX | stat.S_IRWXU, nfs4_acl=None))
    return True


def grant_folder(folder: Path, access: Access) -> None:
    with OpenFile(folder, flags=os.O_DIRECTORY | os.O_NOFOLLOW) as opened, naming(folder):
        access.grant(opened.descriptor)


def make_parents(path: Path) -> None:
    """Make the folders above `path` durably, as the umask says."""
    for folder in reversed(path.parents):
        if not is_folder(folder):
            folder.mkdir(exist_ok=True)
            sync_folder(folder.parent)


def remove_if_empty(folder: Path) -> bool:
    """Tell whether `folder` is gone afterwards."""
    try:
        os.rmdir(folder)
    except FileNotFoundError:
        pass
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    return True


def unlink(path: Path, *, missing_ok: bool = True) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        if not missing_ok:
            raise


def move(source: Path, target: Path) -> None:
    """Rename `source`, replacing `target` if there is one.

    NFS, SMB and FUSE may remove the target and then fail, so it must not be the only copy of anything.
    """
    file = os.lstat(source)
    try:
        os.rename(source, target)
    except OSError as error:
        if not _is_at(target, file) or is_taken(source):
            raise _explained(error, source, target) from None


def link(source: Path, target: Path) -> bool:
    """Give a file a second name. Return False if the file system, or the file's owner, allows none."""
    file = os.lstat(source)
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError as error:
        if not _is_at(target, file):
            if error.errno in _LINK_REFUSALS:
                return False
            raise _explained(error, source, target) from None
    return True


def move_to_free_name(source: Path, target: Path, *, durably: bool = False) -> bool:
    """Move `source` to `target`, unless that name is taken; then leave both and return False.

    With `durably`, the new name is synced before the old one goes.
    """
    if is_smb(target.parent):  # which would keep the old name of a link while someone reads the new one
        return _rename_to_free_name(source, target)
    try:
        is_linked = link(source, target)
    except FileExistsError:
        if exists_afresh(target):
            return False
        is_linked = link(source, target)  # this machine only remembered the name
    if not is_linked:
        if exists_afresh(target):
            return False
        move(source, target)
    if durably:
        sync_folder(target.parent)
    unlink(source)
    return True


def _rename_to_free_name(source: Path, target: Path) -> bool:
    """On SMB, a name counts as taken while this machine has a handle of any file that once had it."""
    if not native.rename_to_free_name(os.fsencode(source), os.fsencode(target)):
        return True
    for pause in 0, SMB_KEEPS_HANDLES_SECONDS:
        time.sleep(pause)
        is_taken(target)  # has the name checked, which any look at the file by its other name would put off
        if _is_listed(target):
            return False
        move(source, target)  # which does nothing, and succeeds, if that handle is one of this very file
        if not _is_listed(source):
            return True
    raise BusyError(
        f"{target}: cannot be put back while a program on this machine has it open", code="in_use"
    )


def _is_listed(path: Path) -> bool:
    """A listing is true also where this machine still finds a file under a name that it has lost."""
    forget_names(path.parent)
    return path.name in list_names(path.parent)


def _is_at(path: Path, file: os.stat_result) -> bool:
    try:
        return _is_listed(path) and os.path.samestat(os.lstat(path), file)
    except OSError:
        return False


def _explained(error: OSError, source: Path, target: Path) -> Exception:
    """Tell a failed move in terms of the file that the user knows."""
    known = target if source.suffix == TEMPORARY_SUFFIX else source
    if error.errno == errno.EXDEV:
        return other_file_system(known)
    error.filename = str(known)
    if error.errno == errno.EPERM and os.stat(known.parent).st_mode & stat.S_ISVTX:
        error.strerror = (
            f"{error.strerror} (in a sticky folder, only a file's owner may replace or delete it)"
        )
    return error


def other_file_system(path: Path) -> DataError:
    return DataError(
        f"{path}: the channel folder and its pack are on different file systems, so frames cannot be "
        "moved safely; put both on one, or unpack with --out"
    )
