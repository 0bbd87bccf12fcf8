"""Recognises the failures that the privacy controls of macOS cause.

macOS does not say that it has denied something. The only signs are the system's own
error messages in what a job printed, or a run that sat idle until its timeout.
"""

import os
import sys

from bosssched.cli.diagnosis import Finding
from bosssched.cli.service_files import current_executable
from bosssched.model.record import Record, Status

_SETTINGS = "x-apple.systempreferences:com.apple.preference.security"
_DISK = "Full Disk Access", "Privacy_AllFiles"
_NETWORK = "Local Network access", "Privacy_LocalNetwork"
_IDLE_CPU_SECONDS = 1


def privacy_finding(job_id: str, failure: Record | None) -> Finding | None:
    """The grant that may be missing, given the last failure of a failing job."""
    if sys.platform != "darwin" or failure is None or not failure.status.is_failure:
        return None
    words = f"{failure.detail} {failure.stdout} {failure.stderr}".lower()
    was_idle = (failure.cpu_seconds or 0) < _IDLE_CPU_SECONDS
    if "operation not permitted" in words:
        symptom, (grant, pane) = 'it met "Operation not permitted"', _DISK
    elif "no route to host" in words:
        symptom, (grant, pane) = 'it met "No route to host"', _NETWORK
    elif failure.status is Status.TIMEOUT and was_idle:
        symptom, (grant, pane) = "it sat idle, as if at a permission dialog", _DISK
    else:
        return None
    problem = (
        f"{symptom}; if it works in a terminal, give {grant} to {_responsible()}, "
        "and restart the service"
    )
    return Finding("privacy", job_id, problem, f"open '{_SETTINGS}?{pane}'")


def _responsible() -> str:
    """The program whose grants count for jobs: the single file, or else Python."""
    is_single_file = getattr(sys, "frozen", False)
    # A framework's Python becomes Python.app, but it is what was launched that counts.
    return current_executable() if is_single_file else os.path.realpath(sys.executable)
