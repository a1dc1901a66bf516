"""Emptying a directory tree of any depth without following a link or entering a mount. Run it as the tree's owner."""

from __future__ import annotations

import contextlib
import errno
import os

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def empty_tree(top: int) -> None:
    """Remove what can be removed from the open directory `top`. Only one descriptor is open, however deep it goes."""
    current = os.dup(top)
    # For each directory on the way down: who it is, its name in its parent, and its subdirectories still to do.
    trail = [(os.fstat(current), "", _remove_files(current))]
    while True:
        _, name, subdirectories = trail[-1]
        if subdirectories:
            child_name = subdirectories.pop()
            if (child := _enter(child_name, current)) is not None:
                os.close(current)
                current = child
                trail.append((os.fstat(current), child_name, _remove_files(current)))
            continue
        trail.pop()
        parent = os.open("..", _DIRECTORY, dir_fd=current) if trail else None
        os.close(current)
        if parent is None:
            return
        current = parent
        if not os.path.samestat(os.fstat(current), trail[-1][0]):
            os.close(current)
            raise OSError("a directory was moved out of the tree while it was being removed")
        with contextlib.suppress(OSError):
            os.rmdir(name, dir_fd=current)


def needs_emptying(name: str, parent: int | None = None) -> bool:
    """Remove a directory if it is empty, and return whether it has to be entered.

    rmdir says EBUSY of any mount point, even a bind mount from the same disk.
    """
    try:
        os.rmdir(name, dir_fd=parent)
    except OSError as error:
        return error.errno in (errno.ENOTEMPTY, errno.EEXIST)
    return False


def _enter(name: str, parent: int) -> int | None:
    if not needs_emptying(name, parent):
        return None
    try:
        handle = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    except OSError:
        return None
    try:
        with contextlib.suppress(OSError):  # Read-only directories are common, in Go's module cache for one.
            os.chmod(f"/proc/self/fd/{handle}", 0o700)
        return os.open(".", _DIRECTORY, dir_fd=handle)
    except OSError:
        return None
    finally:
        os.close(handle)


def _remove_files(directory: int) -> list[str]:
    """Remove a directory's files, and return the names of its subdirectories."""
    subdirectories = []
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                subdirectories.append(entry.name)
            else:
                with contextlib.suppress(OSError):
                    os.unlink(entry.name, dir_fd=directory)
    return subdirectories
