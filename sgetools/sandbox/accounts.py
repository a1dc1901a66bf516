"""The users who exist inside the sandbox."""

from __future__ import annotations

import os
import pwd
from dataclasses import dataclass
from pathlib import Path

# Debian reserves this range and gives it to no person.
_FIRST_ID = 64201


@dataclass(frozen=True)
class Account:
    name: str
    uid: int
    gid: int


@dataclass(frozen=True)
class Accounts:
    superuser: Account
    admin: Account
    users: tuple[Account, ...]

    @classmethod
    def for_this_process(cls) -> Accounts:
        if os.geteuid() == 0:
            names = ("sgeadmin", "alice", "bob")
            admin, *users = (Account(name, number, number) for number, name in enumerate(names, _FIRST_ID))
            return cls(Account("root", 0, 0), admin, tuple(users))
        # An unprivileged user namespace maps one id only.
        me = Account(_own_name(), os.geteuid(), os.getegid())
        return cls(me, me, (me,))

    @property
    def by_name(self) -> dict[str, Account]:
        return {account.name: account for account in (self.superuser, self.admin, *self.users)}

    def passwd_file(self, homes: Path) -> str:
        shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        ours = [f"{name}:x:{one.uid}:{one.gid}::{homes / name}:{shell}" for name, one in self.by_name.items()]
        return self._ahead_of(Path("/etc/passwd"), ours)

    def group_file(self) -> str:
        return self._ahead_of(Path("/etc/group"), [f"{name}:x:{one.gid}:" for name, one in self.by_name.items()])

    def _ahead_of(self, system_file: Path, ours: list[str]) -> str:
        theirs = system_file.read_text(errors="replace").splitlines()
        return "\n".join([*ours, *(line for line in theirs if line.partition(":")[0] not in self.by_name), ""])


def _own_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # containers often run under an id that has no name
        return "user"
