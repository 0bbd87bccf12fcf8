"""Writes that survive a crash and a power cut, and that only their owner can read."""

import fcntl
import os
import sys
from collections.abc import Iterable
from contextlib import suppress


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def stage(path: str, parts: Iterable[bytes]) -> str:
    """Put new contents on disk beside *path*. Returns the name to rename from."""
    staged = path + ".tmp"
    with suppress(FileNotFoundError):
        os.unlink(staged)  # One left by a crash may have any mode.
    try:
        with open(staged, "xb", opener=open_private) as file:
            file.write(b"".join(parts))
            file.flush()
            _reach_the_platter(file.fileno())
    except OSError:
        with suppress(OSError):
            os.unlink(staged)
        raise
    return staged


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
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)
