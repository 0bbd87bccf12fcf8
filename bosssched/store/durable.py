"""Writes that survive a crash and a power cut, and that only their owner can read."""

import errno
import fcntl
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

_UNSUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL)


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def with_directories(path: str) -> list[str]:
    """For a file in history/ or output/: that directory, the job's, and the file."""
    job = os.path.dirname(path)
    return [os.path.dirname(job), job, path]


def make_directories_for(path: str) -> None:
    for directory in with_directories(path)[:-1]:
        with suppress(FileExistsError):
            os.mkdir(directory, 0o700)


def append(path: str, parts: Iterable[bytes]) -> None:
    """Add to a file in history/ or output/, which is made if need be."""
    make_directories_for(path)
    with open(path, "ab", opener=open_private) as file:
        file.writelines(parts)


def replace(path: str, text: bytes) -> None:
    """Give a file new contents, all or nothing. A sync of its directory must follow."""
    with staging(path, text) as staged:
        os.replace(staged, path)


@contextmanager
def staging(path: str, text: bytes) -> Iterator[str]:
    """Write and sync a file beside *path*, and yield its path for a rename."""
    staged = path + ".tmp"
    with suppress(FileNotFoundError):
        os.unlink(staged)  # One left by a crash may have any mode.
    try:
        with open(staged, "xb", opener=open_private) as file:
            file.write(text)
            file.flush()
            _reach_the_platter(file.fileno())
        yield staged
    except OSError:
        with suppress(OSError):
            os.unlink(staged)
        raise


def sync(path: str, fully: bool = True) -> None:
    """Sync a file or a directory. Unless *fully*, a later full sync finishes it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        (_reach_the_platter if fully else os.fsync)(descriptor)
    finally:
        os.close(descriptor)


def _reach_the_platter(descriptor: int) -> None:
    if sys.platform == "darwin":
        # There fsync stops at the drive's cache. Some file systems offer no more.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
    os.fsync(descriptor)
