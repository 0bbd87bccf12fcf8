"""The paths of the files in a scheduler's home directory.

Every command loads this module, so it avoids attrs and pathlib, which are slow to
import.
"""

import os
import stat
import sys

from bosssched.errors import SchedulerError

DEFAULT_HOME = "~/.boss/scheduler"
LOCK_NAME = "scheduler.lock"
# The file, in a home, by which the watchdog remembers that it has notified the user.
WATCHDOG_MARKER = "live/watchdog-notified"
# The size of sockaddr_un.sun_path, less one byte for the final NUL.
_MAX_SOCKET_PATH_BYTES = 103 if sys.platform == "darwin" else 107


class Home:
    """The paths of a home and of the files in it.

    The home is *directory* if given, else ``BOSS_SCHED_HOME``, else the default.
    """

    def __init__(self, directory: str | os.PathLike[str] | None = None) -> None:
        if directory == "":
            raise SchedulerError(
                "the path given as the home is empty; give a directory"
            )
        chosen = directory or os.environ.get("BOSS_SCHED_HOME") or DEFAULT_HOME
        self.path = os.path.abspath(os.path.expanduser(chosen))
        self.state = os.path.join(self.path, "state.json")
        self.backup = os.path.join(self.path, "jobs.backup.json")
        self.history = os.path.join(self.path, "history")
        self.output = os.path.join(self.path, "output")
        self.lock = os.path.join(self.path, LOCK_NAME)
        self.socket = os.path.join(self.path, "scheduler.sock")
        self.log = os.path.join(self.path, "daemon.log")
        self.pid_file = os.path.join(self.path, "live", "pids")
        length = len(os.fsencode(self.socket))
        if length > _MAX_SOCKET_PATH_BYTES:
            raise SchedulerError(
                f"home {self.path} is too long for a Unix socket path: the socket in "
                f"it would have a path of {length} bytes, and the limit is "
                f"{_MAX_SOCKET_PATH_BYTES}; choose a shorter one"
            )

    def make_private(self) -> None:
        """Create the directory if it is missing, and make it private to its user.

        Raise SchedulerError for a shared directory such as /tmp, whose mode must not
        change.
        """
        os.makedirs(self.path, 0o700, exist_ok=True)
        mode = os.stat(self.path).st_mode
        if mode & stat.S_ISVTX:  # The sticky bit marks a shared directory.
            raise SchedulerError(
                f"home {self.path} is shared with other users; use a directory of "
                "your own inside it"
            )
        if mode & 0o077:
            os.chmod(self.path, 0o700)

    def format_cli(self, with_home: bool) -> str:
        """Return ``boss-sched``, followed by this home's ``--home`` if *with_home*."""
        from shlex import quote

        return f"boss-sched --home {quote(self.path)}" if with_home else "boss-sched"

    @property
    def cli(self) -> str:
        """The start of a command line for this home, for advice that can be pasted.

        It has ``--home`` for any home but the default, because the shell that it is
        pasted into may lack this process's ``BOSS_SCHED_HOME``.
        """
        return self.format_cli(with_home=not self.is_default)

    @property
    def is_default(self) -> bool:
        return self.path == os.path.abspath(os.path.expanduser(DEFAULT_HOME))
