"""The view's questions about packed frames, answered by the lookup that `read_points` uses."""

import errno
import os
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from t4tool.channel.vouching import UNCHECKED_MTIME, is_unchecked
from t4tool.dataset.channel import Channel
from t4tool.dataset.lookup import open_with_real_names, read_frame
from t4tool.dataset.opening import open_packs
from t4tool.errors import DataError, UnreadableFrameError
from t4tool.pack.file import PackFile
from t4tool.pack.index import Entry
from t4tool.storage.access import Access
from t4tool.storage.moving import make_folder
from t4tool.storage.probing import is_link
from t4tool.storage.reading import VANISHED
from t4tool.storage.writing import create_unless_taken
from t4tool.view import tree

if TYPE_CHECKING:
    from t4tool.view.tree import Allocate, Answer


def answer(question: str, path: str, allocate: "Allocate") -> "Answer":
    """Every failure is an `OSError`, and none has a code that says that the frame does not exist."""
    try:
        if question in (tree.ATTRIBUTES, tree.CONTENT, tree.UNPACK):
            return _about_frame(question, path, allocate)
        try:
            return _about_channel(question, Channel(Path(path)))
        except OSError as error:
            if error.errno not in VANISHED:
                raise
        return _about_channel(question, Channel(Path(path)))  # another machine has just replaced the pack
    except DataError as error:
        raise _as_io_error(error, path) from error
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:  # so no pack can have that path
            return None
        code = errno.EIO if error.errno in (None, *tree.ABSENT) else error.errno
        raise OSError(code, f"{error.filename}: {error.strerror}", path) from error


def _as_io_error(error: DataError, path: str) -> OSError:
    unreadable = UnreadableFrameError(errno.EIO, str(error), path)
    unreadable.code, unreadable.frames = error.code, error.frames
    return unreadable


def _about_channel(question: str, channel: Channel) -> "Answer":
    if question == tree.MAKE_FOLDER:
        make_folder(channel.folder)
        return None
    # A listing from a stale index would lack the frames that another machine has packed and deleted.
    packs = open_with_real_names(channel, afresh=True) if question == tree.NAMES else open_packs(channel)
    if not packs:
        _require_no_broken_link(channel)
        return None
    with packs:
        pack, names = packs.files[0], os.fsencode("/".join(packs.index.entries))
        return str(pack.path), tree.folder_attributes(str(channel.folder), pack.status), names


def _about_frame(question: str, path: str, allocate: "Allocate") -> "Answer":
    folder, name = os.path.split(tree.link_chain(path)[-1])

    def from_pack(pack: PackFile, entry: Entry) -> "Answer":
        # A copy that keeps this date cannot later pass for the frame's original.
        mtime = UNCHECKED_MTIME if is_unchecked(pack, entry) else None
        content: object = None
        if question == tree.CONTENT and allocate:
            content = pack.read_into(entry, lambda: allocate(entry.raw_bytes))
        elif question == tree.CONTENT:
            content = bytes(pack.read(entry))
        elif question == tree.UNPACK:
            access = Access.common_to([Access.of(pack.path, pack.status)])
            create_unless_taken(Path(folder, name), pack.read(entry), access, mtime)
        return (
            str(pack.path),
            tree.frame_attributes(folder, name, pack.status, entry.raw_bytes, mtime),
            content,
        )

    try:
        return read_frame(Path(path), _has_no_file, from_pack)
    except FileNotFoundError:
        _require_no_broken_link(Channel(Path(folder)))
        return None


def _has_no_file(path: Path) -> NoReturn:
    raise FileNotFoundError  # the view is asked only after the file was not found


def _require_no_broken_link(channel: Channel) -> None:
    for link in filter(is_link, channel.packs):
        if not link.exists():
            raise DataError(f"{link}: a link to a pack that does not exist; mend the link", code="link")
