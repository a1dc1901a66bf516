"""Usage: other_clock.py DIRECTORY MOUNTPOINT SECONDS. Shows a directory as would a file server that is so far ahead."""

import os
import sys

from fusepy import FUSE, Operations, fuse_get_context

ROOT, MOUNTPOINT, AHEAD = sys.argv[1], sys.argv[2], int(sys.argv[3])


class OtherClock(Operations):
    access, chmod, chown, readlink, rmdir, unlink = map(
        staticmethod, (lambda *_: 0, os.chmod, os.chown, os.readlink, os.rmdir, os.unlink)
    )

    def __call__(self, name, path, *arguments):
        return super().__call__(name, path and ROOT + path, *arguments)

    def getattr(self, path, handle=None):
        status = os.fstat(handle) if handle else os.lstat(path)
        plain = {key: getattr(status, key) for key in ("st_mode", "st_nlink", "st_size", "st_uid", "st_gid", "st_ino")}
        return plain | {key: getattr(status, key) + AHEAD for key in ("st_atime", "st_mtime", "st_ctime")}

    def statfs(self, path):
        status = os.statvfs(path)
        return {key: getattr(status, key) for key in dir(status) if key.startswith("f_")}

    def create(self, path, mode):
        handle = os.open(path, os.O_RDWR | os.O_CREAT, mode)
        os.fchown(handle, *fuse_get_context()[:2])
        return handle

    def mkdir(self, path, mode):
        os.mkdir(path, mode)
        os.chown(path, *fuse_get_context()[:2])

    def open(self, path, flags):
        return os.open(path, flags)

    def read(self, path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, path, data, offset, handle):
        return os.pwrite(handle, data, offset)

    def release(self, path, handle):
        os.close(handle)

    def readdir(self, path, handle):
        return os.listdir(path)

    def rename(self, old, new):
        os.rename(old, ROOT + new)

    def link(self, new, old):
        os.link(ROOT + old, new)

    def truncate(self, path, length, handle=None):
        os.truncate(path, length)

    def utimens(self, path, times=None):
        os.utime(path)


os.umask(0)
FUSE(OtherClock(), MOUNTPOINT, allow_other=True, default_permissions=True, use_ino=True, attr_timeout=0)
