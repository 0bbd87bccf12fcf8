"""Writes and reads the files that make launchd or systemd keep the daemon running.

A service starts with none of a shell's environment, so the file names the executable
by its full path, and contains the ``PATH`` of the user who installed it.
"""

import os
import sys
from itertools import pairwise
from pathlib import Path

from attrs import frozen

from bosssched.errors import SchedulerError
from bosssched.home import DEFAULT_HOME, Home
from bosssched.lookup import find_own_executable
from bosssched.service.installation import build_repair_command, find_wrapped_python
from bosssched.service.launchd import Launchd
from bosssched.service.manager import ServiceConfig, ServiceManager
from bosssched.service.systemd import Systemd
from bosssched.store import durable

MANAGERS = {manager.name: manager for manager in (Launchd(), Systemd())}


@frozen
class InstalledService:
    """What the installed service file says about how the daemon is started."""

    file: str  # The path of the service file itself.
    executable: str
    home: str  # An absolute path, even if the file relies on the default home.
    path: str  # The value of PATH.


def get_native_manager() -> ServiceManager:
    """Return this platform's service manager."""
    return MANAGERS["launchd" if sys.platform == "darwin" else "systemd"]


def find_current_executable() -> str:
    """Return the absolute, resolved path of the ``boss-sched`` that is running."""
    if executable := find_own_executable():
        return os.path.realpath(executable)
    raise SchedulerError(
        "this installation has no boss-sched executable for a service to start; "
        "install it with pip, pipx or uv"
    )


def build_service_config(home: Home, path: str | None = None) -> ServiceConfig:
    """Return the settings that run this executable in *home*.

    *path* is the service's ``PATH``, which is ours by default.
    """
    if path is None:
        directories = (os.environ.get("PATH") or os.defpath).split(os.pathsep)
        path = os.pathsep.join(map(os.path.expanduser, directories))
    executable = find_current_executable()
    return ServiceConfig(
        executable=executable,
        home=None if home.is_default else home.path,
        path=path,
        log=home.log,
        wrapped_python=find_wrapped_python(executable),
        repair_command=build_repair_command(executable),
    )


def install_service(manager: ServiceManager, home: Home) -> ServiceConfig:
    """Create the home and its log, write the service's files, and return its settings.

    Nothing is started.
    """
    if "SUDO_UID" in os.environ and Path.home().stat().st_uid != os.geteuid():
        raise SchedulerError(
            "the service is installed for one user, not for the whole system; run "
            "this without sudo"
        )
    config = build_service_config(home)
    files = manager.render_files(config)
    _create_private_log(home)
    for file, text in files.items():
        _write_file(file, text)
    return config


def _write_file(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        durable.replace(str(file), text.encode())
        file.chmod(0o644)
    except OSError as error:
        message = f"cannot write {file}: {error.strerror}"
        raise SchedulerError(message, "cannot_write") from None


def _create_private_log(home: Home) -> None:
    """Create the home and the log, which a service manager would not make private."""
    home.make_private()
    log = Path(home.log)
    log.touch(0o600)
    if log.is_file():  # The user may have made the log a link to /dev/null.
        log.chmod(0o600)


def read_installed_service() -> InstalledService | None:
    """Read this platform's service file, or return None if there is none.

    Raise SchedulerError if the file can't be read or parsed.
    """
    manager = get_native_manager()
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
    return InstalledService(str(manager.file), command[0], _find_home(command), path)


def _find_home(command: list[str]) -> str:
    """Return the absolute path that ``--home`` gives in *command*, or the default."""
    home = DEFAULT_HOME
    for previous, word in pairwise(command):
        if previous == "--home":
            home = word
        elif word.startswith("--home="):
            home = word.removeprefix("--home=")
    return os.path.abspath(os.path.expanduser(home))
