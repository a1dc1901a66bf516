"""The part of the record store that only a job's owner can read: `submissions/<job // 1000>/<job>-<uid>[-<host>]`.

- Each file belongs to the job's owner and has mode 0600, so that NFS guards it too.
- Each directory belongs to the admin user, and only its group can write there. Root makes a file with the owner's user
  and that group, so it needs no rights of its own. The admin user can remove any file, and read none.
- An owner can change their files. So root never acts on what is in them.
"""

from __future__ import annotations

import os
import stat

from sgetools.records.store import RecordStore
from sgetools.system.files import list_if_present, read_if_present, remove_if_present, write_atomically
from sgetools.system.privileges import Account, acting_as

_SHARED_AND_STICKY, _PRIVATE = 0o1775, 0o600
_MAX_BYTES = 256 << 20


def submission_name(job_id: int, uid: int) -> str:
    return f"{job_id}-{uid}"


def runs_name(job_id: int, uid: int, host: str) -> str:
    """Each host has a file of its own, since NFS cannot append from several."""
    return f"{job_id}-{uid}-{host}"


class PrivateFile:
    def __init__(self, store: RecordStore, name: str) -> None:
        self._store = store
        job_id, self._uid = map(int, name.split("-")[:2])
        self._directory = f"{store.submissions}/{job_id // 1000}"
        self._path = f"{self._directory}/{name}"

    def exists(self) -> bool:
        return os.path.lexists(self._path)

    def read(self) -> bytes:
        """Return the content, or nothing if the file is missing, is closed to the caller or is not its owner's."""
        try:
            return read_if_present(self._path, _MAX_BYTES) if os.lstat(self._path).st_uid == self._uid else b""
        except OSError:
            return b""

    def read_of_every_host(self) -> bytes:
        """Return the content of all the files whose names are this one's and a host's."""
        start = f"{os.path.basename(self._path)}-"
        names = (name for name in list_if_present(self._directory) if name.startswith(start))
        return b"\n".join(PrivateFile(self._store, name).read() for name in names)

    def replace(self, data: bytes) -> None:
        with self._as_writer():
            if self.read() != data:
                write_atomically(self._path, data, mode=_PRIVATE)

    def append(self, data: bytes) -> None:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        with self._as_writer(), open(os.open(self._path, flags, _PRIVATE), "ab") as file:
            status = os.fstat(file.fileno())
            if status.st_uid != self._uid or not stat.S_ISREG(status.st_mode):
                raise PermissionError(f"{self._path} is not its owner's file")
            file.write(data)

    def remove(self) -> None:
        remove_if_present(self._path)

    def _as_writer(self) -> acting_as:
        """Call this as the admin user."""
        if not os.path.isdir(self._directory):
            self._store.make_directory(self._directory, _SHARED_AND_STICKY)
        status = os.stat(self._directory)
        if not status.st_mode & stat.S_IWGRP:  # The umask took it.
            os.chmod(self._directory, _SHARED_AND_STICKY)
        return acting_as(Account(self._uid, status.st_gid))
