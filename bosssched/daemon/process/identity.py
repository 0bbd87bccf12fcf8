"""Reads what the kernel knows of a process: its start time, parent and so on.

The start time and the boot tell a process apart from a later one with the same pid.

Linux is read through /proc, and macOS through psutil. A process may exit at any moment,
so a missing process gives an empty answer and never an error.
"""

import fcntl
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from io import FileIO

from bosssched.model.job import SessionLeader

if sys.platform == "darwin":
    import psutil  # On Linux, /proc does the same with less memory.


def identify_leader(pid: int) -> SessionLeader:
    """Return what a later daemon needs to recognize the session leader *pid*."""
    return SessionLeader(pid, read_start_time(pid), read_boot_id())


@cache
def read_boot_id() -> str | None:
    """Return the kernel's unique id of this boot, or None if it can't be read."""
    with suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "darwin":
            path = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin"
            command = ["sysctl", "-n", "kern.bootsessionuuid"]
            output = subprocess.check_output(command, env={"PATH": path}, text=True)
            return output.strip() or None
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read().strip()
    return None


def read_start_time(pid: int) -> int | None:
    """Return when the process started, or None if it is gone.

    The unit is clock ticks since boot on Linux, and microseconds since the epoch on
    macOS.
    """
    if sys.platform == "darwin":
        with suppress(psutil.Error):
            # The public create_time moves when the wall clock is set.
            raw = psutil.Process(pid)._proc  # type: ignore[attr-defined]
            return round(float(raw.create_time(monotonic=True)) * 10**6)
        return None
    return int(fields[19]) if (fields := _read_stat(pid)) else None


def read_environment(pid: int) -> dict[str, str] | None:
    """Return the environment that the process started with, if it can be read."""
    with suppress(Exception):  # On macOS some processes give SystemError.
        if sys.platform == "darwin":
            return psutil.Process(pid).environ()
        with open(f"/proc/{pid}/environ", "rb") as file:
            entries = os.fsdecode(file.read()).split("\0")
        return dict(entry.split("=", 1) for entry in entries if entry.find("=") > 0)
    return None


def read_parent_pid(pid: int) -> int | None:
    if sys.platform == "darwin":
        with suppress(psutil.Error):
            return psutil.Process(pid).ppid()
        return None
    return int(fields[1]) if (fields := _read_stat(pid)) else None


def list_open_files(pid: int) -> list[str]:
    """Return the paths of the files that the process has open."""
    paths: list[str] = []
    with suppress(Exception):
        if sys.platform == "darwin":
            return [file.path for file in psutil.Process(pid).open_files()]
        for name in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                paths.append(os.readlink(f"/proc/{pid}/fd/{name}"))
    return paths


def list_pids() -> list[int]:
    """Return the pid of every process on the machine."""
    if sys.platform == "darwin":
        return psutil.pids()
    # If no descriptor is free the list is empty. Only the session leader's own group
    # is then signalled.
    with suppress(OSError):
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return []


def has_exited(pid: int) -> bool:
    """Return whether the process is gone, or is a zombie."""
    if sys.platform == "darwin":
        with suppress(ProcessLookupError):
            os.getpgid(pid)  # On macOS this fails for a zombie too.
            return False
        return True
    return _read_stat(pid)[:1] in ([], [b"Z"])


def may_be_in_use(number: int) -> bool:
    """Return False if *number* is certainly not a live pid, group id or session id.

    This cheap test spares a scan of all processes at the end of an ordinary run.
    """
    if sys.platform == "darwin":
        return True
    # F_SETOWN chooses who gets a file's SIGIO. Linux fails it with ESRCH unless the
    # number is in use as a pid, a group id or a session id.
    try:
        with FileIO(os.devnull) as file:
            fcntl.fcntl(file, fcntl.F_SETOWN, number)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def _read_stat(pid: int) -> list[bytes]:
    """Return the fields of /proc/PID/stat after the program's name, or [] if gone.

    Index 0 is the state, 1 the parent's pid and 19 the start time. The name is in
    parentheses and may itself contain any character, so it ends at the last ")".
    """
    with suppress(OSError), FileIO(f"/proc/{pid}/stat") as file:
        return file.read(4096).rpartition(b")")[2].split()
    return []
