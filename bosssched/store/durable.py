"""File writes that survive a crash or a power cut, and that only the owner can read."""

import errno
import fcntl
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

_UNSUPPORTED_ERRNOS = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL)


def open_private(path: str, flags: int) -> int:
    """Open *path* without following a symlink. A new file gets mode 0600.

    This is an ``opener`` for the built-in ``open``.
    """
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def list_with_parents(path: str) -> list[str]:
    """Return the paths TOP, TOP/JOB and TOP/JOB/FILE, given the last of them.

    TOP is the home's history/ or output/.
    """
    job_directory = os.path.dirname(path)
    return [os.path.dirname(job_directory), job_directory, path]


def make_directories_for(path: str) -> None:
    """Create the two private directories above a file in history/ or output/."""
    for directory in list_with_parents(path)[:-1]:
        with suppress(FileExistsError):
            os.mkdir(directory, 0o700)


def append(path: str, parts: Iterable[bytes]) -> None:
    """Append *parts* to a file in history/ or output/, creating it if needed.

    The file is not synced.
    """
    make_directories_for(path)
    with open(path, "ab", opener=open_private) as file:
        file.writelines(parts)


def replace(path: str, text: bytes) -> None:
    """Replace a file's contents atomically. The caller must then sync its directory."""
    with stage_file(path, text) as staged:
        os.replace(staged, path)


@contextmanager
def stage_file(path: str, text: bytes) -> Iterator[str]:
    """Write and sync a temporary file beside *path*, and yield its path to rename.

    On an OSError, the temporary file is removed.
    """
    staged = path + ".tmp"
    with suppress(FileNotFoundError):
        os.unlink(staged)  # A file left by a crash may have the wrong mode.
    try:
        with open(staged, "xb", opener=open_private) as file:
            file.write(text)
            file.flush()
            _sync_fully(file.fileno())
        yield staged
    except OSError:
        with suppress(OSError):
            os.unlink(staged)
        raise


def sync(path: str, fully: bool = True) -> None:
    """Flush a file or a directory to disk.

    *fully* matters only on macOS. If it is false, the data may stay in the drive's
    cache until the next full sync of any file.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        (_sync_fully if fully else os.fsync)(descriptor)
    finally:
        os.close(descriptor)


def _sync_fully(descriptor: int) -> None:
    """Flush a file to permanent storage, past the drive's own cache."""
    if sys.platform == "darwin":
        # On macOS, fsync stops at the drive's cache. F_FULLFSYNC goes further, but some
        # file systems don't support it.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in _UNSUPPORTED_ERRNOS:
                raise
    os.fsync(descriptor)
