"""Recognises the failures that the privacy controls of macOS cause.

macOS does not say that it has denied something. The only signs are the system's own
error messages in what a job printed, or a run that sat idle until its timeout,
probably at a permission dialog.
"""

import os
import shlex
import sys

from bosssched.doctor.finding import Finding
from bosssched.model.record import Record, Status
from bosssched.service import find_current_executable

_FULL_DISK_ACCESS_URL = (
    "x-apple.systempreferences:com.apple.preference.security?Privacy_AllFiles"
)
_IDLE_CPU_SECONDS = 1  # A run that used less CPU time than this counts as idle.


def diagnose_privacy_failure(
    job_id: str, failure: Record | None, cli: str
) -> Finding | None:
    """Return a finding if a job's last *failure* suggests a missing permission.

    *cli* is the command line that calls boss-sched on this home.
    """
    if sys.platform != "darwin" or failure is None or not failure.status.is_failure:
        return None
    output = f"{failure.detail} {failure.stdout} {failure.stderr}".lower()
    was_idle = (failure.cpu_seconds or 0) < _IDLE_CPU_SECONDS
    if "operation not permitted" in output:
        return _build_disk_access_finding(
            job_id, 'it failed with "Operation not permitted"', cli
        )
    if "no route to host" in output:
        return _build_local_network_finding(job_id, cli)
    if failure.status is Status.TIMEOUT and was_idle:
        return _build_disk_access_finding(
            job_id,
            "it was idle until its timeout, perhaps waiting at a permission dialog",
            cli,
        )
    return None


def _build_disk_access_finding(job_id: str, symptom: str, cli: str) -> Finding:
    # A grant applies only to a new process, and "restart" would keep the old one.
    problem = (
        f"{symptom}; if it works in a terminal, give Full Disk Access to "
        f"{_find_responsible_program()}, and run '{cli} install-agent | sh'. "
        "Everything that this program runs can then read your private files, and you "
        "may have to grant access again after an update"
    )
    return Finding("privacy", job_id, problem, f"open '{_FULL_DISK_ACCESS_URL}'")


def _build_local_network_finding(job_id: str, cli: str) -> Finding:
    # The Local Network pane of System Settings lists only the programs that macOS has
    # asked about. So the fix is a new run, which may make macOS ask.
    problem = (
        'it failed with "No route to host"; if it works in a terminal, run it while '
        "you are at the screen, and allow Local Network access if macOS asks; if not, "
        'try Apple\'s /usr/bin/ssh or /usr/bin/curl, or see "Privacy on macOS" in the '
        "manual"
    )
    fix = f"{cli} run-now {shlex.quote(job_id)} --wait"
    return Finding("privacy", job_id, problem, fix)


def _find_responsible_program() -> str:
    """Return the program whose permissions macOS applies to jobs.

    That is the single-file executable, or else the Python that runs boss-sched.
    """
    is_single_file = getattr(sys, "frozen", False)
    # A framework build of Python goes on to exec Python.app, but macOS applies the
    # permissions of the program that was started first.
    return (
        find_current_executable()
        if is_single_file
        else os.path.realpath(sys.executable)
    )
