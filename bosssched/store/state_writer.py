"""Writes state.json, but never over one that another program has put there.

People copy an old home over a new one, or edit the file, while the daemon runs. That
file is left in place for the next start to load. Meanwhile the daemon commits to a
spare file beside it, so that it loses neither its own jobs nor a live run's record.
"""

import os
import time
from contextlib import suppress
from threading import Lock
from zlib import crc32

from bosssched.store import durable

_Version = tuple[int, int, int]  # A file's inode, size and time of change.


class StateWriter:
    """Saves the state, and knows whether state.json is still the daemon's own.

    *checksum* is that of the state.json which was loaded, if there was one.
    """

    def __init__(self, path: str, checksum: int | None) -> None:
        self._path, self._checksum = path, checksum
        self.spare_path = f"{path}.{time.strftime('%Y%m%dT%H%M%S')}"
        self.is_using_spare = False  # Whether the last write went to the spare file.
        self._own_version: _Version | None = None  # When last known to be ours.
        self._lock = Lock()  # The file and its checksum must change together.

    def write(self, text: bytes) -> None:
        """Save the state, all or nothing. A sync of the directory must follow."""
        checksum = crc32(text)
        # The comparison comes after the slow part, to leave no time for a copy to land.
        with durable.staging(self._path, text) as staged, self._lock:
            self.is_using_spare = self._has_other_contents()
            self._own_version = None
            if self.is_using_spare:
                os.replace(staged, self.spare_path)
            else:
                os.replace(staged, self._path)
                self._checksum, self._own_version = checksum, self._find_version()

    def is_replaced(self) -> bool:
        """Whether another program has written state.json. Any thread may ask.

        The reactor asks in every round, so the usual answer costs only a ``stat``.
        """
        if not self._lock.acquire(blocking=False):
            return self.is_using_spare  # Don't wait for a slow rename.
        try:
            version = self._find_version()
            if version and version == self._own_version:
                return False
            is_replaced = self._has_other_contents()
            self._own_version = None if is_replaced else version
            return is_replaced
        except OSError:
            return False  # The next write fails too, and reports the cause.
        finally:
            self._lock.release()

    def _find_version(self) -> _Version | None:
        with suppress(OSError):
            found = os.stat(self._path)
            return found.st_ino, found.st_size, found.st_ctime_ns
        return None

    def _has_other_contents(self) -> bool:
        """Compare contents, since a backup tool may touch a file and not change it."""
        try:
            with open(self._path, "rb") as file:
                return crc32(file.read()) != self._checksum
        except FileNotFoundError:
            return False
        except PermissionError:
            return os.path.exists(self._path)  # A copy made with sudo is closed to us.
