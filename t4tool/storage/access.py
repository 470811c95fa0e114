"""Who may use a file: its mode, owner, group and access control list (ACL)."""

import errno
import os
import stat
import struct
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from operator import and_
from pathlib import Path
from typing import NamedTuple

from t4tool.errors import naming

# What chown() and the like say to a user outside the group, or where attributes are fixed.
_REFUSALS = {errno.EPERM, errno.EACCES, errno.EINVAL, errno.EOPNOTSUPP, errno.ENOSYS, errno.ENODATA}

# Linux keeps a POSIX ACL in an extended attribute: a version, then entries of tag, permissions and ID.
_POSIX_ACL, _NFS4_ACL = "system.posix_acl_access", "system.nfs4_acl"
_ACL_HEADER, _ACL_ENTRY = struct.pack("<I", 2), struct.Struct("<HHi")
_OWNER, _USER, _OWNING_GROUP, _GROUP, _MASK, _OTHERS = 1, 2, 4, 8, 16, 32
_READ, _WRITE, _SEARCH = 4, 2, 1

_Principal = tuple[int, int]  # _USER or _GROUP, and its ID


class Access(NamedTuple):
    """An ID of -1 stands for several. The group bits of `mode` are the owning group's, not an ACL's mask."""

    mode: int
    uid: int
    gid: int
    named: Mapping[_Principal, int] = {}  # the permissions of each user and group that the ACL names
    nfs4_acl: bytes | None = None  # copied as it is

    @classmethod
    def of(cls, path: Path, status: os.stat_result) -> "Access":
        mode, named = stat.S_IMODE(status.st_mode), {}
        if acl := _attribute(path, _POSIX_ACL):
            mask = mode >> 3 & 7
            for tag, permissions, number in _ACL_ENTRY.iter_unpack(acl[len(_ACL_HEADER) :]):
                if tag == _OWNING_GROUP:
                    mode &= ~stat.S_IRWXG | permissions << 3
                elif tag in (_USER, _GROUP):
                    named[tag, number] = permissions & mask
        return cls(mode, status.st_uid, status.st_gid, named, None if acl else _attribute(path, _NFS4_ACL))

    @classmethod
    def common_to(cls, files: Collection["Access"]) -> "Access":
        """The access of a file that holds all of `files`. It admits nobody whom one of them shuts out."""
        mode = reduce(and_, (file.mode for file in files), 0o777) | stat.S_IRUSR
        uids, gids, acls = ({getattr(file, field) for file in files} for field in ("uid", "gid", "nfs4_acl"))
        named = {
            principal: reduce(and_, (file.named.get(principal, mode & 7) for file in files))
            for principal in {principal for file in files for principal in file.named}
        }
        if len(acls) > len({file.mode for file in files}):  # so the ACLs say more than the modes do
            mode &= stat.S_IRWXU
        uid, gid = (ids.pop() if len(ids) == 1 else -1 for ids in (uids, gids))
        return cls(mode, uid, gid, named, acls.pop() if len(acls) == 1 else None)

    def behind(self, folder: "Access") -> "Access":
        """This access, less those who cannot enter the `folder` that the file lies in."""
        gate = folder.as_gate()
        if gate._is_public:
            return self
        if self._is_public:
            return gate._replace(mode=gate.mode & self.mode, uid=self.uid)
        return Access.common_to([self, gate._replace(uid=self.uid, nfs4_acl=self.nfs4_acl)])

    def as_gate(self) -> "Access":
        """For a folder: the access of a file that is open to exactly those who can enter it."""

        def passing(permissions: int) -> int:
            return _READ | _WRITE if permissions & _SEARCH else 0

        mode = sum(passing(self.mode >> shift) << shift for shift in (0, 3, 6))
        return Access(mode, self.uid, self.gid, {who: passing(may) for who, may in self.named.items()})

    def admits_readers_of(self, other: "Access") -> bool:
        """Tell whether everyone who can read `other` can read this. An owner counts as one of its group."""
        if self.mode & stat.S_IROTH:
            return self._shut_out() <= other._shut_out() or not self._shut_out() & other._readers()
        needed = other._readers() - ({(_USER, other.uid)} if other.mode & stat.S_IRGRP else set())
        return not other.mode & stat.S_IROTH and needed <= self._readers()

    @property
    def _is_public(self) -> bool:
        return bool(self.mode & stat.S_IROTH) and not self._shut_out()

    def _shut_out(self) -> set[_Principal]:
        return {principal for principal, permissions in self.named.items() if not permissions & _READ}

    def _readers(self) -> set[_Principal]:
        owners = [(_USER, self.uid), *([(_GROUP, self.gid)] if self.mode & stat.S_IRGRP else [])]
        return {*(owner for owner in owners if owner[1] != -1), *(self.named.keys() - self._shut_out())}

    def grant(self, descriptor: int) -> None:
        """Give an open file this access as far as this user can, and never a wider one."""
        mode, named, now = self.mode, dict(self.named), os.fstat(descriptor)
        # Root's files go to the owner of the data, who might otherwise be locked out.
        uid = self.uid if os.geteuid() == 0 else -1
        if now.st_gid != self.gid or uid not in (-1, now.st_uid):
            with _unless_refused():
                os.fchown(descriptor, uid, self.gid)
            now = os.fstat(descriptor)
        if now.st_gid != self.gid:
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # another group gets what anyone gets
        if named and self.uid not in (-1, now.st_uid):
            named[_USER, self.uid] = mode >> 6 & 7
        if not named:
            with _unless_refused():
                os.removexattr(descriptor, _POSIX_ACL)  # which the folder's default ACL may have given it
        elif _set_attribute(descriptor, _POSIX_ACL, _posix_acl(mode, named)):
            mode = mode & ~0o777 | os.fstat(descriptor).st_mode & 0o777
        elif self._shut_out():
            mode &= ~(stat.S_IRWXG | stat.S_IRWXO)
        if stat.S_IMODE(now.st_mode) != mode:
            with _unless_refused():
                os.fchmod(descriptor, mode)
        if self.nfs4_acl and now.st_gid == self.gid:
            _set_attribute(descriptor, _NFS4_ACL, self.nfs4_acl)


def _posix_acl(mode: int, named: Mapping[_Principal, int]) -> bytes:
    entries = {(_OWNER, -1): mode >> 6 & 7, (_OWNING_GROUP, -1): mode >> 3 & 7, **named}
    # With an empty mask, Linux would not look at the entries that shut someone out.
    mask = reduce(int.__or__, named.values(), mode >> 3 & 7) or _READ
    entries |= {(_MASK, -1): mask, (_OTHERS, -1): mode & 7}
    return _ACL_HEADER + b"".join(_ACL_ENTRY.pack(tag, may, n) for (tag, n), may in sorted(entries.items()))


def _attribute(path: Path, name: str) -> bytes | None:
    with naming(path), _unless_refused():
        return os.getxattr(path, name)
    return None


def _set_attribute(descriptor: int, name: str, value: bytes) -> bool:
    with _unless_refused():
        os.setxattr(descriptor, name, value)
        return True
    return False


@contextmanager
def _unless_refused() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _REFUSALS:
            raise
