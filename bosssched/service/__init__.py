"""Writes and reads the files that make launchd or systemd keep the daemon running.

A service starts with none of a shell's environment, so the file names the executable
by its full path, and holds the ``PATH`` of whoever installed it.
"""

import os
import sys
from itertools import pairwise
from pathlib import Path

from attrs import frozen

from bosssched.errors import SchedulerError
from bosssched.home import DEFAULT, Home
from bosssched.lookup import own_executable
from bosssched.service.launchd import Launchd
from bosssched.service.manager import Manager, Service
from bosssched.service.systemd import Systemd
from bosssched.store import durable

MANAGERS = {manager.name: manager for manager in (Launchd(), Systemd())}


@frozen
class InstalledService:
    """What the service file on this machine starts."""

    file: str
    executable: str
    home: str
    path: str


def native_manager() -> Manager:
    return MANAGERS["launchd" if sys.platform == "darwin" else "systemd"]


def current_executable() -> str:
    """The absolute, resolved path of the ``boss-sched`` that is running."""
    if executable := own_executable():
        return os.path.realpath(executable)
    raise SchedulerError(
        "this copy has no boss-sched executable for a service to start; "
        "install it with pip, pipx or uv"
    )


def service_for(home: Home) -> Service:
    """The service that runs this executable in *home*, with the caller's ``PATH``."""
    directories = (os.environ.get("PATH") or os.defpath).split(os.pathsep)
    return Service(
        executable=current_executable(),
        home=None if home.is_default else home.path,
        path=os.pathsep.join(map(os.path.expanduser, directories)),
        log=home.log,
    )


def install(manager: Manager, home: Home) -> None:
    """Write the service's files, once the log that they name is there."""
    if "SUDO_UID" in os.environ and Path.home().stat().st_uid != os.geteuid():
        raise SchedulerError("the service is each user's own; run this without sudo")
    files = manager.files(service_for(home))
    _prepare(home)
    for file, text in files.items():
        _write(file, text)


def _write(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        durable.replace(str(file), text.encode())
        file.chmod(0o644)
    except OSError as error:
        message = f"cannot write {file}: {error.strerror}"
        raise SchedulerError(message, "cannot_write") from None


def _prepare(home: Home) -> None:
    """Make the log now, since one that a service manager made would not be private."""
    home.make_private()
    log = Path(home.log)
    log.touch(0o600)
    if log.is_file():  # The user may have made the log a link to /dev/null.
        log.chmod(0o600)


def installed() -> InstalledService | None:
    """Read this platform's service file, if there is one."""
    manager = native_manager()
    try:
        content = manager.file.read_bytes()
        command, path = manager.parse(content)
        if not command:
            raise ValueError("it has no command")
    except FileNotFoundError:
        return None
    except OSError as error:
        message = f"cannot read {manager.file}: {error.strerror}"
        raise SchedulerError(message, "cannot_read") from None
    except ValueError as error:
        raise SchedulerError(f"cannot understand {manager.file}: {error}") from None
    return InstalledService(str(manager.file), command[0], _home_in(command), path)


def _home_in(command: list[str]) -> str:
    home = DEFAULT
    for previous, word in pairwise(command):
        if previous == "--home":
            home = word
        elif word.startswith("--home="):
            home = word.removeprefix("--home=")
    return os.path.abspath(os.path.expanduser(home))
