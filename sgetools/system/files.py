"""File access for code that runs as root, next to users and next to crashes."""

from __future__ import annotations

import os
import stat


def read_tail(path: str, limit: int) -> bytes:
    """Return at most the last `limit` bytes of a regular file. Never blocks on a FIFO."""
    return read_range(path, None, limit)


def read_range(path: str, start: int | None, limit: int) -> bytes:
    """Return at most `limit` bytes of a regular file, from `start` or with None the last."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(f"{path} is not a regular file")
        offset = max(status.st_size - limit, 0) if start is None else min(start, status.st_size)
        return os.pread(descriptor, min(limit, status.st_size - offset), offset)
    finally:
        os.close(descriptor)


def read_if_present(path: str, limit: int) -> bytes:
    """Return the end of a file, or nothing if the engine has not written it yet or has just removed it."""
    try:
        return read_tail(path, limit)
    except OSError:
        return b""


def write_atomically(path: str, data: bytes, *, mode: int = 0o644, replace: bool = True) -> None:
    """Write a file so that readers see the old one or all of the new. With `replace=False` an existing file stays."""
    directory, name = os.path.split(path)
    draft = os.path.join(directory, f".{name}.{os.urandom(6).hex()}")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            os.fchmod(descriptor, mode)
            file.write(data)
        if replace:
            os.rename(draft, path)
        else:
            os.link(draft, path)
    except FileExistsError:
        return
    finally:
        remove_if_present(draft)


def remove_if_present(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        return


def list_if_present(directory: str) -> list[str]:
    """Return the names in a directory, if there is one, without the drafts of `write_atomically`."""
    try:
        return [name for name in os.listdir(directory) if not name.startswith(".")]
    except (FileNotFoundError, NotADirectoryError):
        return []


def is_full(path: str) -> bool:
    """Return whether the file system at a path has no block or no inode left for others than root."""
    disk = os.statvfs(path)
    return bool((disk.f_blocks and not disk.f_bavail) or (disk.f_files and not disk.f_favail))
