"""Working with fewer rights than root's."""

from __future__ import annotations

import os
import pwd
from typing import NamedTuple


class Account(NamedTuple):
    uid: int
    gid: int
    groups: tuple[int, ...] = ()

    @classmethod
    def named(cls, user: str) -> Account:
        entry = pwd.getpwnam(user)
        return cls(entry.pw_uid, entry.pw_gid, tuple(os.getgrouplist(user, entry.pw_gid)))

    @classmethod
    def owning(cls, path: str) -> Account:
        status = os.stat(path)
        return cls(status.st_uid, status.st_gid)

    def become(self) -> None:
        """Make this process the account's, for good. A process that is not root stays who it is."""
        if os.getuid() == 0:
            os.seteuid(0)
            os.setgroups(self.groups)
            os.setgid(self.gid)
            os.setuid(self.uid)


ROOT = Account(0, 0)


def group_name_of(user: str) -> str:
    """Return the name of a user's primary group or, for one that this host does not know, the user's own."""
    import grp

    try:
        return grp.getgrgid(pwd.getpwnam(user).pw_gid).gr_name
    except (KeyError, ValueError):
        return user


class acting_as:
    """A block in which root has this account's file rights, since NFS gives root none. Blocks may nest."""

    def __init__(self, account: Account) -> None:
        self._account = account

    def __enter__(self) -> None:
        self._before = Account(os.geteuid(), os.getegid())
        self._switch(self._account)

    def __exit__(self, *_: object) -> None:
        self._switch(self._before)

    @staticmethod
    def _switch(account: Account) -> None:
        if os.getuid() == 0:
            os.seteuid(0)
            os.setegid(account.gid)
            os.seteuid(account.uid)
