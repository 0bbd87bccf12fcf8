"""What launchd and systemd have in common."""

import re
from abc import ABC, abstractmethod
from pathlib import Path

from attrs import frozen

from bosssched.errors import SchedulerError
from bosssched.text import quoted

# Controls, bytes that are not UTF-8, and the noncharacters that parsers reject.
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
    def options(self) -> list[str]:
        """The words between the executable and ``daemon``."""
        return [] if self.home is None else ["--home", self.home]


class Manager(ABC):
    """A service manager: its file, and the shell commands that drive it."""

    name: str
    restart_command: str
    unload_commands: tuple[str, ...]

    @property
    @abstractmethod
    def file(self) -> Path:
        """Where this user's service file belongs."""

    @abstractmethod
    def render(self, service: Service) -> str:
        """The text of the file."""

    @abstractmethod
    def parse(self, content: bytes) -> tuple[list[str], str]:
        """The command and the ``PATH`` that a file gives, or else ValueError."""

    @abstractmethod
    def load_commands(self, *, replacing: bool) -> list[str]:
        """What puts the file into effect, given whether it replaced another."""

    def remove(self) -> bool:
        """Remove the file. False if there was none."""
        try:
            self.file.unlink()
        except FileNotFoundError:
            return False
        return True
