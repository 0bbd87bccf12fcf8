"""The lock that allows only one daemon in a home.

The directory is locked as well as the lock file, so that deleting the file does not let
a second daemon in. Clients never test either lock by taking it, since a daemon that
started at that moment would find it taken and exit. They read the pid in the file.
"""

import fcntl
import os
import stat
from contextlib import suppress

from bosssched.errors import SchedulerError
from bosssched.home import Home
from bosssched.store.durable import open_private


class AlreadyRunning(SchedulerError):
    """Another daemon holds the home's lock."""


class HomeLock:
    """The lock on a home, which is held until ``release`` or the exit.

    The constructor creates the home if need be, makes it private, and takes the lock or
    raises AlreadyRunning.
    """

    def __init__(self, home: Home) -> None:
        self._home = home
        home.make_private()
        self._directory_fd = self._lock(
            os.open(home.path, os.O_RDONLY | os.O_DIRECTORY)
        )
        try:
            self._file_fd = self._open_and_lock_file()
        except Exception:
            os.close(self._directory_fd)
            raise
        self.write_pid(is_listening=False)

    def write_pid(self, is_listening: bool) -> None:
        """Write our pid to the lock file, with a newline only if the socket is open.

        The newline is how a client tells a deleted socket from one that is yet to be
        made.
        """
        text = b"%d" % os.getpid() + (b"\n" if is_listening else b"")
        with suppress(OSError):  # A full disk must not stop the daemon.
            # Overwrite and then truncate, so that a client never sees an empty file.
            os.ftruncate(self._file_fd, os.pwrite(self._file_fd, text, 0))

    def make_files_private(self) -> None:
        """Set the mode of the home's main files to 0600.

        A service manager, an editor or a copy may have left them readable by others.
        """
        home = self._home
        for path in (home.state, home.backup, home.lock, home.log):
            with suppress(OSError):
                if stat.S_ISREG(os.lstat(path).st_mode):
                    os.chmod(path, 0o600)

    def release(self) -> None:
        os.close(self._file_fd)
        os.close(self._directory_fd)

    def has_home(self) -> bool:
        """Return whether the locked directory is still at the home's path."""
        return is_file_at(os.fstat(self._directory_fd), self._home.path)

    def renew(self) -> None:
        """Lock the lock file again if it was replaced, and restore the pid in it."""
        if not is_file_at(os.fstat(self._file_fd), self._home.lock):
            old, self._file_fd = self._file_fd, self._open_and_lock_file()
            os.close(old)
        if os.pread(self._file_fd, 64, 0) != b"%d\n" % os.getpid():
            self.write_pid(is_listening=True)

    def _open_and_lock_file(self) -> int:
        return self._lock(open_private(self._home.lock, os.O_RDWR | os.O_CREAT))

    def _lock(self, descriptor: int) -> int:
        """Lock and return *descriptor*, or close it and raise AlreadyRunning."""
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise AlreadyRunning(
                f"another scheduler is already running in {self._home.path}"
            ) from None
        return descriptor


def is_file_at(file: os.stat_result, path: str) -> bool:
    """Return whether *path* still leads to the file whose ``stat`` is *file*."""
    try:
        return os.path.samestat(file, os.stat(path))
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True  # The path can't be reached for now, so assume no change.
