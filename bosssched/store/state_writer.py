"""Writes state.json, but never over one that another program has put there.

People copy an old home over a new one, or edit the file, while the daemon runs. That
file is left in place for the next start to load. Meanwhile the daemon commits to a
spare file beside it, so that its jobs go on and their runs are recorded.
"""

import os
import time
from threading import Lock
from zlib import crc32

from bosssched.store import durable


class StateWriter:
    """*checksum* is that of the state.json which was loaded, if there was one."""

    def __init__(self, path: str, checksum: int | None) -> None:
        self._path, self._checksum = path, checksum
        self.spare_path = f"{path}.{time.strftime('%Y%m%dT%H%M%S')}"
        self.is_using_spare = False  # Whether the last write went to the spare file.
        self._lock = Lock()  # The file and its checksum must change together.

    def write(self, text: bytes) -> None:
        """Save the state, all or nothing. A sync of the directory must follow."""
        checksum = crc32(text)
        # The comparison comes after the slow part, to leave no time for a copy to land.
        with durable.staging(self._path, text) as staged, self._lock:
            if self._has_other_contents():
                os.replace(staged, self.spare_path)
                self.is_using_spare = True
            else:
                os.replace(staged, self._path)
                self._checksum, self.is_using_spare = checksum, False

    def is_replaced(self) -> bool:
        """Whether another program has written state.json. Any thread may ask."""
        if not self._lock.acquire(blocking=False):
            return self.is_using_spare  # The reactor must not wait for a slow rename.
        try:
            return self._has_other_contents()
        except OSError:
            return False  # The next write fails too, and reports the cause.
        finally:
            self._lock.release()

    def _has_other_contents(self) -> bool:
        """Compare contents, since a backup tool may touch a file and not change it."""
        try:
            with open(self._path, "rb") as file:
                return crc32(file.read()) != self._checksum
        except FileNotFoundError:
            return False
