"""Checks the daemon's process and the service that starts it, for ``doctor``.

Most faults here have the same fix, a line that leaves a new daemon running, because
that works whatever state the old one is in. Any run that it waits for, or would cut
short, is named.
"""

import os
from collections.abc import Iterator
from typing import Any

from bosssched import __version__
from bosssched.client import Client, daemon_of
from bosssched.doctor.finding import Finding
from bosssched.errors import NotRunning, SchedulerError
from bosssched.service import (
    InstalledService,
    current_executable,
    installed,
    native_manager,
)
from bosssched.service.live_runs import live_runs
from bosssched.service.manager import Service


class ServiceCheck:
    """*answer* is the daemon's ``status``, or the error that asking for it gave."""

    def __init__(self, client: Client, answer: dict[str, Any] | SchedulerError) -> None:
        self._cli, self._home, self._answer = client.cli, client.home, answer
        self._install = f"{self._cli} install-agent | sh"
        self._manager = native_manager()
        self._service = None  # A service for another home does not count.
        self._why_no_service = (
            "no service file is installed, so nothing starts the daemon at login"
        )
        try:
            service = installed()
        except SchedulerError as error:
            self._why_no_service = str(error)
        else:
            if service and service.home == self._home.path:
                self._service = service
            elif service:
                self._why_no_service = (
                    f"the service file points to another home, {service.home}, "
                    "which would have no daemon if you moved the service here"
                )
        self._by_hand = not isinstance(answer, NotRunning) and not (
            self._service and self._manager.is_running()
        )

    @property
    def path(self) -> str:
        """The PATH that the daemon has, or would have once started."""
        if isinstance(self._answer, dict) and "path" in self._answer:
            return str(self._answer["path"])
        if self._service:
            return self._service.path
        return os.environ.get("PATH", os.defpath)

    def findings(self) -> Iterator[Finding]:
        if complaint := self._complaint_about_daemon():
            yield self._finding(*complaint)
        if self._service is None:
            yield Finding("service_file", None, self._why_no_service, self._install)
            return
        if complaint := self._complaint_about_file():
            yield self._finding(*complaint)
        if self._manager.lacks_linger():
            problem = "linger is off, so the service stops when you log out"
            yield Finding("no_linger", None, problem, *self._manager.linger_commands)

    def _complaint_about_daemon(self) -> tuple[str, str] | None:
        answer = self._answer
        if isinstance(answer, NotRunning):
            return "no_daemon", "the daemon is not running"
        if isinstance(answer, SchedulerError):
            return "no_answer", str(answer)
        if answer["version"] != __version__:
            return "old_daemon", (
                f"the daemon's version, {answer['version']}, differs from this "
                f"executable's, {__version__}, which the fix starts in its place"
            )
        if self._service and self._by_hand:
            return "started_by_hand", (
                "the daemon was started by hand and the service is not running, "
                "so nothing takes over when it ends"
            )
        if self._service and not self._manager.is_enabled():
            return "not_enabled", "the service is not enabled, so a reboot ends it"
        return None

    def _complaint_about_file(self) -> tuple[str, str] | None:
        service = self._service
        if service and service.executable != current_executable():
            return "service_file", (
                f"the service file points to another executable, {service.executable}"
            )
        if service and (differences := self._find_differences(service)):
            return "old_service_file", (
                "the service is not as this version would write it: "
                f"{'; '.join(differences)}. Another version, the desktop app or your "
                "own edit may be the cause, and the fix overwrites any edit"
            )
        return None

    def _find_differences(self, installed: InstalledService) -> list[str]:
        """Compare the service's files with what ``install-agent`` would write.

        The installed PATH is taken as right, since this shell may well have another.
        """
        home = None if self._home.is_default else self._home.path
        try:
            service = Service(
                installed.executable, home, installed.path, self._home.log
            )
            return self._manager.find_differences(service)
        except SchedulerError as error:  # This version would refuse to write it.
            return [str(error)]

    def _finding(self, kind: str, problem: str) -> Finding:
        if kind == "old_daemon" and self._would_restart_as_us():
            return Finding(kind, None, problem, f"{self._cli} restart")
        # The script can't end a daemon that was started by hand and does not answer.
        is_by_script = kind != "no_answer" and self._needs_installing(kind)
        if runs := live_runs(self._home):
            waits = is_by_script and isinstance(self._answer, dict)
            fate = "waits for" if waits else "would interrupt"
            problem += f"; this fix {fate} {runs}"
        fix = self._install if is_by_script else self._restart()
        return Finding(kind, None, problem, fix)

    def _needs_installing(self, kind: str) -> bool:
        is_stale = kind == "old_daemon" or self._complaint_about_file()
        return bool(self._service and (is_stale or not os.path.isdir(self._home.path)))

    def _would_restart_as_us(self) -> bool:
        theirs = isinstance(self._answer, dict) and self._answer.get("executable")
        return bool(theirs and os.path.realpath(theirs) == current_executable())

    def _restart(self) -> str:
        """One line that leaves a new daemon running, under the service if any."""
        by_hand = [f"{self._cli} daemon"]
        commands = self._manager.load_commands if self._service else by_hand
        if self._by_hand and (pid := self._pid()):
            # The next daemon would exit on finding this one, which Ctrl-Z may hold.
            wait = f"while kill -CONT {pid} 2>/dev/null; do sleep 1; done"
            commands.insert(-1, f"sh -c 'kill {pid}; {wait}'")
        return " && ".join(commands)

    def _pid(self) -> int | None:
        if isinstance(self._answer, dict):
            return int(self._answer["pid"])
        return daemon_of(self._home)[0]
