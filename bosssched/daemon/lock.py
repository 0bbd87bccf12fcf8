"""Makes a home private, and ours alone.

The directory is locked as well as the lock file, so that deleting the file lets no
second daemon in. Clients never probe either lock, since a daemon that started at
that moment would exit. They go by the pid in the file.
"""

import fcntl
import os
import stat
from contextlib import suppress

from bosssched.errors import SchedulerError
from bosssched.home import Home
from bosssched.store.durable import open_private


class AlreadyRunning(SchedulerError):
    """Another daemon has the home."""


class HomeLock:
    """Making one takes the lock, which is held until a release or the exit."""

    def __init__(self, home: Home) -> None:
        self._home = home
        home.make_private()
        self._directory = self._lock(os.open(home.path, os.O_RDONLY | os.O_DIRECTORY))
        try:
            self._file = self._lock_file()
        except Exception:
            os.close(self._directory)
            raise
        self.write_pid(is_listening=False)

    def write_pid(self, is_listening: bool) -> None:
        """The line is ended only once the socket has been made.

        That is how a client tells a socket that is yet to come from a deleted one.
        """
        text = b"%d" % os.getpid() + (b"\n" if is_listening else b"")
        with suppress(OSError):  # A full disk must not stop the daemon.
            os.ftruncate(self._file, os.pwrite(self._file, text, 0))

    def make_files_private(self) -> None:
        """A service manager, an editor or a copy may have left them readable."""
        home = self._home
        for path in (home.state, home.backup, home.lock, home.log):
            with suppress(OSError):
                if stat.S_ISREG(os.lstat(path).st_mode):
                    os.chmod(path, 0o600)

    def release(self) -> None:
        os.close(self._file)
        os.close(self._directory)

    def has_home(self) -> bool:
        return is_at(os.fstat(self._directory), self._home.path)

    def renew(self) -> None:
        """Take the lock file again if it was replaced, or its pid overwritten."""
        if not is_at(os.fstat(self._file), self._home.lock):
            old, self._file = self._file, self._lock_file()
            os.close(old)
        if os.pread(self._file, 64, 0) != b"%d\n" % os.getpid():
            self.write_pid(is_listening=True)

    def _lock_file(self) -> int:
        return self._lock(open_private(self._home.lock, os.O_RDWR | os.O_CREAT))

    def _lock(self, descriptor: int) -> int:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise AlreadyRunning(
                f"another scheduler is already running in {self._home.path}"
            ) from None
        return descriptor


def is_at(file: os.stat_result, path: str) -> bool:
    """Whether *path* still leads to this file."""
    try:
        return os.path.samestat(file, os.stat(path))
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True  # A path that can't be reached for now has not gone.
