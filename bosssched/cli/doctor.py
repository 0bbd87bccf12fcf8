"""Answers "why did it not run?", with or without a daemon."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from attrs import asdict

from bosssched import __version__
from bosssched.cli.command import Command, print_json, say
from bosssched.cli.diagnosis import RECORDS_NEEDED, Finding, JobCheck
from bosssched.cli.screen import print_paragraph
from bosssched.cli.service_files import (
    InstalledService,
    current_executable,
    installed,
    restart_command,
)
from bosssched.errors import NotRunning, SchedulerError, UnreadableState
from bosssched.store.files import FileStore
from bosssched.store.statefile import read_state
from bosssched.text import counted, printable


class Doctor(Command):
    """Find out why jobs don't run, and how to mend it.

    It works while the daemon is down. The exit code is 1 if it finds anything.
    """

    example = "boss-sched doctor"

    def run(self) -> int:
        findings = list(self._findings())
        if self.args.json:
            print_json({"findings": [asdict(finding) for finding in findings]})
        else:
            for finding in findings:
                about = f"{finding.job_id}: " if finding.job_id else ""
                print_paragraph(about + finding.problem)
                say(f"    fix: {printable(finding.fix)}")
            say(f"{counted(len(findings), 'problem')} found.")
        return 1 if findings else 0

    def _findings(self) -> Iterator[Finding]:
        cli, service = self.client.cli, None
        try:
            service = installed()
            complaint = self._complaint_about(service)
        except SchedulerError as error:
            complaint = str(error)
        # How the daemon would be started, and the PATH that it would then have.
        start, path = f"{cli} daemon", os.environ.get("PATH", os.defpath)
        serves = False
        if service is not None and service.home == self.home.path:
            start, path, serves = restart_command(), service.path, True
        try:
            status = self.client.request("status")
        except NotRunning:
            yield Finding("no_daemon", None, "the daemon is not running", start)
        except SchedulerError as error:
            yield Finding("no_answer", None, str(error), start)
        else:
            path = status.get("path", path)
            restart = start if serves else f"kill {status['pid']}  # then: {start}"
            yield from self._daemon_findings(status, restart)
        if complaint:
            yield Finding("service_file", None, complaint, f"{cli} install-agent")
        if service is not None and _lacks_linger():
            problem = "linger is off, so the service stops when you log out"
            yield Finding("no_linger", None, problem, "loginctl enable-linger")
        yield from self._stored_findings(path)

    def _complaint_about(self, service: InstalledService | None) -> str | None:
        if service is None:
            return "no service file is installed, so nothing starts the daemon at login"
        if service.home != self.home.path:
            return f"the service file points to another home, {service.home}"
        if service.executable != current_executable():
            return (
                f"the service file points to another executable, {service.executable}"
            )
        return None

    def _daemon_findings(
        self, status: dict[str, Any], restart: str
    ) -> Iterator[Finding]:
        if _numbers(status["version"]) < _numbers(__version__):
            problem = (
                f"the daemon is {status['version']}, older than this {__version__}"
            )
            yield Finding("old_daemon", None, problem, restart)
        if error := status.get("store_error"):
            home = shlex.quote(self.home.path)
            fix = f"df -h {home}; ls -ld {home}  # free some space, or make it writable"
            yield Finding("store_error", None, f"store error: {error}", fix)

    def _stored_findings(self, path: str) -> Iterator[Finding]:
        # The files are as new as the daemon's last answer, so one way serves both.
        try:
            contents = read_state(self.home)
        except UnreadableState as error:
            fix = error.way_back or f"$EDITOR {shlex.quote(self.home.state)}"
            yield Finding("state_unreadable", None, error.cause, fix)
            return
        store = FileStore(self.home, contents)
        for job in contents.jobs:
            history = store.history(job.id, RECORDS_NEEDED, failed=False)
            yield from JobCheck(job, history, path, self.client.cli).findings()
        for file in store.damaged_files():
            problem = f"a history file is damaged: {file}"
            yield Finding("damaged_history", None, problem, f"rm {shlex.quote(file)}")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _lacks_linger() -> bool:
    if sys.platform != "linux":
        return False
    with suppress(OSError, subprocess.TimeoutExpired):
        answer = subprocess.run(
            ["loginctl", "show-user", str(os.getuid()), "--property=Linger"],
            capture_output=True,
            timeout=5,
            env={**os.environ, "LC_ALL": "C"},
        )
        return b"Linger=no" in answer.stdout or b"or lingering" in answer.stderr
    return False
