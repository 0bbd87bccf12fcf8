"""Recognises the failures that the privacy controls of macOS cause.

macOS does not say that it has denied something. The only signs are the system's own
error messages in what a job printed, or a run that sat idle until its timeout.
"""

import os
import shlex
import sys

from bosssched.doctor.finding import Finding
from bosssched.model.record import Record, Status
from bosssched.service import current_executable

_DISK_PANE = "x-apple.systempreferences:com.apple.preference.security?Privacy_AllFiles"
_IDLE_CPU_SECONDS = 1


def privacy_finding(job_id: str, failure: Record | None, cli: str) -> Finding | None:
    """The grant that may be missing, given the last failure of a failing job."""
    if sys.platform != "darwin" or failure is None or not failure.status.is_failure:
        return None
    words = f"{failure.detail} {failure.stdout} {failure.stderr}".lower()
    was_idle = (failure.cpu_seconds or 0) < _IDLE_CPU_SECONDS
    if "operation not permitted" in words:
        return _disk(job_id, 'it met "Operation not permitted"', cli)
    if "no route to host" in words:
        return _network(job_id, cli)
    if failure.status is Status.TIMEOUT and was_idle:
        return _disk(job_id, "it sat idle, as if at a permission dialog", cli)
    return None


def _disk(job_id: str, symptom: str, cli: str) -> Finding:
    problem = (
        f"{symptom}; if it works in a terminal, give Full Disk Access to "
        f"{_responsible()}, and run '{cli} restart'; that opens your private files to "
        "all that it runs, and an update may undo it"
    )
    return Finding("privacy", job_id, problem, f"open '{_DISK_PANE}'")


def _network(job_id: str, cli: str) -> Finding:
    # Its pane lists only programs that macOS has asked about, so the fix is a new run.
    problem = (
        'it met "No route to host"; if it works in a terminal, run it while you are at '
        "the screen, and allow Local Network access if macOS asks; if not, try Apple's "
        '/usr/bin/ssh or /usr/bin/curl, or see "Privacy on macOS" in the manual'
    )
    fix = f"{cli} run-now {shlex.quote(job_id)} --wait"
    return Finding("privacy", job_id, problem, fix)


def _responsible() -> str:
    """The program whose grants count for jobs: the single file, or else Python."""
    is_single_file = getattr(sys, "frozen", False)
    # A framework's Python becomes Python.app, but it is what was launched that counts.
    return current_executable() if is_single_file else os.path.realpath(sys.executable)
