"""Checks the daemon's process and the service that starts it, for ``doctor``.

The fix for most problems is a command line that starts a new daemon, because that works
whatever state the old daemon is in. A finding names any live run that its fix would
wait for or interrupt.
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

from bosssched import __version__
from bosssched.client import Client, find_daemon
from bosssched.doctor.finding import Finding
from bosssched.errors import NotRunning, SchedulerError
from bosssched.reply_types import StatusReply
from bosssched.service import (
    InstalledService,
    build_service_config,
    find_current_executable,
    get_native_manager,
    read_installed_service,
)
from bosssched.service.live_runs import describe_live_runs


class _Problem(NamedTuple):
    """A finding whose fix is still to be chosen."""

    kind: str
    text: str


class ServiceCheck:
    """Finds the problems of one home's daemon and of the service that starts it.

    *answer* is the daemon's reply to ``status``, or the error that the request raised.
    """

    def __init__(self, client: Client, answer: StatusReply | SchedulerError) -> None:
        self._cli, self._home, self._answer = client.cli, client.home, answer
        self._install_command = f"{self._cli} install-agent | sh"
        self._manager = get_native_manager()
        self._service = None  # The installed service, if it is for this home.
        self._why_no_service = (
            "no service file is installed, so nothing starts the daemon at login"
        )
        try:
            service = read_installed_service()
        except SchedulerError as error:
            self._why_no_service = str(error)
        else:
            if service and service.home == self._home.path:
                self._service = service
            elif service:
                self._why_no_service = (
                    f"the installed service is for another home, {service.home}. The "
                    "fix moves the service to this home, which leaves that one with "
                    "no daemon"
                )
        # Whether there is a daemon, and the service did not start it.
        self._is_started_by_hand = not isinstance(answer, NotRunning) and not (
            self._service and self._manager.is_running()
        )

    @property
    def search_path(self) -> str:
        """The PATH that the daemon has, or would have once started."""
        # A daemon of another version may have no "path" in its status.
        if isinstance(self._answer, dict) and "path" in self._answer:
            return str(self._answer["path"])
        if self._service:
            return self._service.path
        return os.environ.get("PATH", os.defpath)

    def find_problems(self) -> Iterator[Finding]:
        """Yield at most one finding each for the daemon and the service's files."""
        if problem := self._find_daemon_problem():
            yield self._build_finding(problem)
        if self._service is None:
            yield Finding(
                "service_file", None, self._why_no_service, self._install_command
            )
            return
        if problem := self._find_file_problem():
            yield self._build_finding(problem)

    def list_notes(self) -> list[str]:
        """Return what is worth knowing about the service, but is no problem."""
        if self._service and self._manager.lacks_linger():
            advice = " ".join(self._manager.linger_advice.split())  # As one line.
            note = "systemd's linger setting is off, so jobs stop when you log out."
            return [f"{note} {advice}"]
        return []

    def _find_daemon_problem(self) -> _Problem | None:
        """Return the most serious problem with the daemon or how it was started."""
        answer = self._answer
        if isinstance(answer, NotRunning):
            return _Problem("no_daemon", "the daemon is not running")
        if isinstance(answer, SchedulerError):
            return _Problem("no_answer", str(answer))
        if answer["version"] != __version__:
            return _Problem(
                "old_daemon",
                f"the running daemon is version {answer['version']}, but this "
                f"boss-sched is version {__version__}; the fix restarts the daemon as "
                f"{__version__}",
            )
        if self._service and self._is_started_by_hand:
            return _Problem(
                "started_by_hand",
                "the daemon was started by hand and the service is not running, so "
                "nothing will restart the daemon if it stops",
            )
        if self._service and not self._manager.is_enabled():
            return _Problem(
                "not_enabled",
                "the service is not enabled, so the daemon will not start after a "
                "reboot",
            )
        return None

    def _find_file_problem(self) -> _Problem | None:
        """Return how the service's files differ from what ``install-agent`` writes."""
        service = self._service
        if service and service.executable != find_current_executable():
            return _Problem(
                "service_file",
                f"the service file points to another executable, {service.executable}",
            )
        if service and (differences := self._find_differences(service)):
            return _Problem(
                "old_service_file",
                "the service's files differ from those that this version installs: "
                f"{'; '.join(differences)}. An update, the desktop app or your own "
                "edit may be the cause, and the fix overwrites any edit",
            )
        return None

    def _find_differences(self, installed: InstalledService) -> list[str]:
        """Compare the service's files with what ``install-agent`` would write.

        The installed PATH is taken as right, since this shell may well have another.
        """
        try:
            config = build_service_config(self._home, installed.path)
            return self._manager.find_differences(config)
        except SchedulerError as error:  # This version would refuse to write it.
            return [str(error)]

    def _build_finding(self, problem: _Problem) -> Finding:
        """Choose the fix for *problem*, and mention the live runs that it affects."""
        kind, text = problem
        if kind == "old_daemon" and self._is_started_from_our_executable():
            return Finding(kind, None, text, f"{self._cli} restart")
        # The install script stops a daemon that was started by hand only if it answers,
        # so a daemon that hangs gets the restart command.
        use_install_script = kind != "no_answer" and self._needs_installing(kind)
        if runs := describe_live_runs(self._home):
            # The script can wait for runs only if the daemon answers.
            waits = use_install_script and isinstance(self._answer, dict)
            effect = "waits for" if waits else "would interrupt"
            text += f"; this fix {effect} {runs}"
        fix = (
            self._install_command
            if use_install_script
            else self._build_restart_command()
        )
        return Finding(kind, None, text, fix)

    def _needs_installing(self, kind: str) -> bool:
        """Return whether the service must be installed again, and not only restarted.

        *kind* is the kind of the problem to fix. A deleted home needs installing too,
        since that creates the home again.
        """
        is_stale = kind == "old_daemon" or self._find_file_problem()
        return bool(self._service and (is_stale or not os.path.isdir(self._home.path)))

    def _is_started_from_our_executable(self) -> bool:
        """Return whether ``restart`` would turn the daemon into this executable."""
        path = isinstance(self._answer, dict) and self._answer.get("executable")
        return bool(path and os.path.realpath(path) == find_current_executable())

    def _build_restart_command(self) -> str:
        """Return one shell line that starts a new daemon, under the service if any."""
        by_hand = [f"{self._cli} daemon"]
        commands = self._manager.load_commands if self._service else by_hand
        if self._is_started_by_hand and (pid := self._find_daemon_pid()):
            # End the old daemon first, or the new one would exit on finding it. If
            # Ctrl-Z has suspended the old one, it needs SIGCONT to act on SIGTERM.
            wait = f"while kill -CONT {pid} 2>/dev/null; do sleep 1; done"
            # The last command is the one that starts the new daemon.
            commands.insert(-1, f"sh -c 'kill {pid}; {wait}'")
        return " && ".join(commands)

    def _find_daemon_pid(self) -> int | None:
        if isinstance(self._answer, dict):
            return int(self._answer["pid"])
        return find_daemon(self._home)[0]
