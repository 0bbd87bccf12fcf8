"""Writes state.json, but never over a copy that another program has put there.

People copy an old home over a new one, or edit the file, while the daemon runs. Their
file is left in place for the next start to load. Meanwhile the daemon commits to a
spare file beside it, so that it loses neither its own jobs nor a live run's record.
"""

import os
import time
from contextlib import suppress
from threading import Lock
from zlib import crc32

from bosssched.store import durable

_FileSignature = tuple[int, int, int]  # A file's inode, size and ctime.


class StateWriter:
    """Saves the state, and knows whether state.json is still the daemon's own.

    *checksum* is that of the state.json which was loaded, if there was one.
    """

    def __init__(self, path: str, checksum: int | None) -> None:
        self._path, self._checksum = path, checksum
        self.spare_path = f"{path}.{time.strftime('%Y%m%dT%H%M%S')}"
        self.is_using_spare = False  # Whether the last write went to the spare file.
        # The signature of state.json when its contents were last known to be ours.
        self._own_signature: _FileSignature | None = None
        self._lock = Lock()  # The file and its checksum must change together.

    def write(self, text: bytes) -> None:
        """Atomically replace state.json, or the spare file if state.json is not ours.

        The caller must then sync the directory.
        """
        checksum = crc32(text)
        # Compare after the slow write and sync, just before the rename, so that another
        # program has almost no time to replace the file in between.
        with durable.stage_file(self._path, text) as staged, self._lock:
            self.is_using_spare = self._has_other_contents()
            self._own_signature = None
            if self.is_using_spare:
                os.replace(staged, self.spare_path)
            else:
                os.replace(staged, self._path)
                self._checksum, self._own_signature = checksum, self._read_signature()

    def is_replaced(self) -> bool:
        """Return whether another program has written state.json. It is thread-safe.

        The reactor calls this in every round, so the usual case costs only a ``stat``.
        """
        if not self._lock.acquire(blocking=False):
            return self.is_using_spare  # Don't wait for a slow rename.
        try:
            signature = self._read_signature()
            if signature and signature == self._own_signature:
                return False
            is_replaced = self._has_other_contents()
            self._own_signature = None if is_replaced else signature
            return is_replaced
        except OSError:
            return False  # The next write fails too, and reports the cause.
        finally:
            self._lock.release()

    def _read_signature(self) -> _FileSignature | None:
        with suppress(OSError):
            status = os.stat(self._path)
            return status.st_ino, status.st_size, status.st_ctime_ns
        return None

    def _has_other_contents(self) -> bool:
        """Return whether state.json differs from what the daemon loaded or last wrote.

        Contents are compared, since a backup tool may touch a file and not change it. A
        missing file does not count as different, so the next write puts it back.
        """
        try:
            with open(self._path, "rb") as file:
                return crc32(file.read()) != self._checksum
        except FileNotFoundError:
            return False
        except PermissionError:
            # A copy made with sudo may be unreadable to this user.
            return os.path.exists(self._path)
