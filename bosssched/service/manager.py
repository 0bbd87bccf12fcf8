"""The base class for launchd and systemd, and the settings that their files contain.

We write a manager's files and query its state, but only print the commands that change
that state, for the user to run.
"""

import os
import re
import shlex
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from attrs import frozen

from bosssched.errors import SchedulerError
from bosssched.lookup import find_program
from bosssched.text import escape_controls, quote_text

# A service file can't contain control characters, non-UTF-8 bytes or noncharacters.
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")


@frozen
class ServiceConfig:
    """The values that go into a service file, which say how to start the daemon."""

    executable: str
    home: str | None  # None for the default home.
    path: str  # The value of PATH.
    log: str  # The path of daemon.log, which is in the home.
    # The venv's Python, if the executable is a /bin/sh wrapper around it.
    wrapped_python: str | None = None
    repair_command: str | None = None  # Installs the executable again, if it's known.

    def __attrs_post_init__(self) -> None:
        for what, text in [
            ("the executable's path", self.executable),
            # self.home is None for the default, but the log's path always has the home.
            ("the home", self.log),
            ("PATH", self.path),
        ]:
            if match := _UNWRITABLE.search(text):
                # Show the character as its escape, such as '\n'.
                character = quote_text(ascii(match[0])[1:-1])
                raise SchedulerError(
                    f"{what} contains {character}, which is not allowed in a service "
                    "file"
                )

    @property
    def home_directory(self) -> str:
        """The path of the home, even if it is the default."""
        return os.path.dirname(self.log)

    @property
    def options(self) -> list[str]:
        """The command-line options between the executable and ``daemon``."""
        return [] if self.home is None else ["--home", self.home]

    @property
    def cli(self) -> str:
        """The start of a command line for this home, for advice that can be pasted.

        It has the executable's full path, unless the bare name leads to that file.
        """
        found = find_program("boss-sched", None, self.path)
        is_on_path = found and os.path.realpath(found) == self.executable
        program = "boss-sched" if is_on_path else self.executable
        return shlex.join([program, *self.options])


class ServiceManager(ABC):
    """A service manager: its files, and the shell commands that control it.

    People paste the commands into sh, bash, zsh or fish, all at once. So each command
    must succeed whatever state the service is in, and must not return before it has
    taken effect.
    """

    name: str
    # Make the service start at login, without disturbing a daemon that is running.
    enable_commands: tuple[str, ...]
    # Stop the watchdog and the service, even after their files have been removed.
    unload_commands: tuple[str, ...]
    # A condition for sh, which holds if nothing can be loaded until the user logs in.
    no_login_condition = ""
    # When and how to keep the service running after a logout, if that can be done.
    linger_advice = ""

    @property
    @abstractmethod
    def file(self) -> Path:
        """The path of this user's service file, whether or not it exists."""

    @property
    @abstractmethod
    def watchdog_file(self) -> Path:
        """The path of the file that has the manager run the watchdog."""

    @abstractmethod
    def render(self, config: ServiceConfig) -> str:
        """Return the text of the service file."""

    @abstractmethod
    def render_files(self, config: ServiceConfig) -> dict[Path, str]:
        """Return the text of every file that the service needs, in writing order."""

    @abstractmethod
    def parse(self, content: bytes) -> tuple[list[str], str]:
        """Return the argv and the ``PATH`` in a service file, or raise ValueError."""

    @abstractmethod
    def parse_settings(self, content: bytes) -> dict[str, Any]:
        """Return a file's settings by name, without its comments and layout.

        Raise ValueError if *content* is not in this manager's format.
        """

    def find_differences(self, config: ServiceConfig) -> list[str]:
        """Describe each installed file that differs from what *config* would give.

        Only settings are compared, so comments, order and layout make no difference.
        systemd's drop-in files are ignored, since installing again would not change
        them.
        """
        differences = []
        for file, text in self.render_files(config).items():
            expected = self.parse_settings(text.encode())
            try:
                actual = self.parse_settings(file.read_bytes())
            except FileNotFoundError:
                differences.append(f"{file.name} is missing")
            except (OSError, ValueError):
                differences.append(f"{file.name} can't be read")
            else:
                if names := [
                    escape_controls(name)
                    for name in expected | actual
                    if expected.get(name) != actual.get(name)
                ]:
                    differences.append(f"{file.name} differs in {', '.join(names)}")
        return differences

    @property
    @abstractmethod
    def start_commands(self) -> list[str]:
        """The commands that stop the service's daemon, and start a new one."""

    @property
    def load_commands(self) -> list[str]:
        """The commands that put the file into effect. The last starts a new daemon."""
        return [*self.enable_commands, *self.start_commands]

    @property
    @abstractmethod
    def watchdog_commands(self) -> list[str]:
        """The commands that put the watchdog into effect, now and at each login."""

    @abstractmethod
    def is_running(self) -> bool:
        """Ask the manager whether the service has a process."""

    def is_enabled(self) -> bool:
        """Return whether the service will start by itself at the next login or boot."""
        return True

    def lacks_linger(self) -> bool:
        """Return whether the service stops at logout, though it need not."""
        return False

    def remove(self) -> bool:
        """Remove the service's files. Return False if the main file did not exist."""
        self.watchdog_file.unlink(missing_ok=True)
        try:
            self.file.unlink()
        except FileNotFoundError:
            return False
        return True
