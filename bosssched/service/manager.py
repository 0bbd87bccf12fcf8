"""What launchd and systemd have in common.

We write a manager's files and ask it questions, but leave it to the user to run the
commands that change what it does.
"""

import os
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from attrs import frozen

from bosssched.errors import SchedulerError
from bosssched.text import printable, quoted

# A service file can't hold controls, bytes that are not UTF-8, or noncharacters.
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")


@frozen
class Service:
    """How a service manager is to start the daemon."""

    executable: str
    home: str | None  # None for the default home.
    path: str
    log: str

    def __attrs_post_init__(self) -> None:
        for what, text in [
            ("the executable's path", self.executable),
            ("the home", self.log),
            ("PATH", self.path),
        ]:
            if found := _UNWRITABLE.search(text):
                character = quoted(ascii(found[0])[1:-1])
                raise SchedulerError(
                    f"{what} contains {character}, which a service file can't hold"
                )

    @property
    def directory(self) -> str:
        """The home, whether it is the default or not."""
        return os.path.dirname(self.log)

    @property
    def options(self) -> list[str]:
        """The words between the executable and ``daemon``."""
        return [] if self.home is None else ["--home", self.home]


class Manager(ABC):
    """A service manager: its files, and the shell commands that drive it.

    People paste the commands into sh, bash, zsh or fish, all at once. So each
    must succeed whatever state the service is in, and finish before it returns.
    """

    name: str
    enable_commands: tuple[str, ...]  # They leave a daemon that is running alone.
    unload_commands: tuple[str, ...]
    linger_commands: tuple[str, ...] = ()  # They keep the service after a logout.

    @property
    @abstractmethod
    def file(self) -> Path:
        """Where this user's service file belongs."""

    @abstractmethod
    def render(self, service: Service) -> str:
        """The text of the file."""

    def files(self, service: Service) -> dict[Path, str]:
        """All that is to be written, in order."""
        return {self.file: self.render(service)}

    @abstractmethod
    def parse(self, content: bytes) -> tuple[list[str], str]:
        """The command and the ``PATH`` that a file gives, or else ValueError."""

    @abstractmethod
    def parse_settings(self, content: bytes) -> dict[str, Any]:
        """Return a file's settings by name, without its comments and layout.

        Raise ValueError if *content* is not in this manager's format.
        """

    def find_differences(self, service: Service) -> list[str]:
        """Describe each installed file that differs from what *service* would give.

        Only settings are compared, so comments, order and layout make no difference.
        Nor do systemd's drop-ins, which installing again would leave as they are.
        """
        differences = []
        for file, text in self.files(service).items():
            expected = self.parse_settings(text.encode())
            try:
                actual = self.parse_settings(file.read_bytes())
            except FileNotFoundError:
                differences.append(f"{file.name} is missing")
            except (OSError, ValueError):
                differences.append(f"{file.name} can't be read")
            else:
                if names := [
                    printable(name)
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

    @abstractmethod
    def is_running(self) -> bool:
        """Whether the service has a process."""

    def is_enabled(self) -> bool:
        """Whether the service will start by itself next time."""
        return True

    def lacks_linger(self) -> bool:
        """Whether the service stops at logout, though it need not."""
        return False

    def remove(self) -> bool:
        """Remove the file. False if there was none."""
        try:
            self.file.unlink()
        except FileNotFoundError:
            return False
        return True
