"""What the kernel says of processes, and what tells one from the next with its pid.

Linux is read through /proc and macOS through psutil. A process may go at any moment,
so one that is missing gives an empty answer, and never an error.
"""

import fcntl
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from io import FileIO

from bosssched.model.job import Leader

if sys.platform == "darwin":
    import psutil  # Linux has /proc, and is spared the memory.


def identify(pid: int) -> Leader:
    return Leader(pid, start_time(pid), boot_id())


@cache
def boot_id() -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "darwin":
            path = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin"
            command = ["sysctl", "-n", "kern.bootsessionuuid"]
            said = subprocess.check_output(command, env={"PATH": path}, text=True)
            return said.strip() or None
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read().strip()
    return None


def start_time(pid: int) -> int | None:
    """Linux: clock ticks since boot. macOS: microseconds since the epoch."""
    if sys.platform == "darwin":
        with suppress(psutil.Error):
            # The public create_time moves when the wall clock is set.
            raw = psutil.Process(pid)._proc  # type: ignore[attr-defined]
            return round(float(raw.create_time(monotonic=True)) * 10**6)
        return None
    return int(fields[19]) if (fields := _stat(pid)) else None


def environment_of(pid: int) -> dict[str, str] | None:
    """The environment that the program started with, if it can be read."""
    with suppress(Exception):  # On macOS some processes give SystemError.
        if sys.platform == "darwin":
            return psutil.Process(pid).environ()
        with open(f"/proc/{pid}/environ", "rb") as file:
            entries = os.fsdecode(file.read()).split("\0")
        return dict(each.split("=", 1) for each in entries if each.find("=") > 0)
    return None


def parent_of(pid: int) -> int | None:
    if sys.platform == "darwin":
        with suppress(psutil.Error):
            return psutil.Process(pid).ppid()
        return None
    return int(fields[1]) if (fields := _stat(pid)) else None


def open_files(pid: int) -> list[str]:
    paths = []
    with suppress(Exception):
        if sys.platform == "darwin":
            return [file.path for file in psutil.Process(pid).open_files()]
        for name in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                paths.append(os.readlink(f"/proc/{pid}/fd/{name}"))
    return paths


def all_pids() -> list[int]:
    if sys.platform == "darwin":
        return psutil.pids()
    # With no descriptor to spare the list is empty, and only a leader's own group
    # is signalled.
    with suppress(OSError):
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return []


def has_exited(pid: int) -> bool:
    """Whether the process is gone, or a zombie."""
    if sys.platform == "darwin":
        with suppress(ProcessLookupError):
            os.getpgid(pid)  # There a zombie has no group.
            return False
        return True
    return _stat(pid)[:1] in ([], [b"Z"])


def may_be_in_use(number: int) -> bool:
    """False if it is surely no process's pid, group or session.

    That spares a scan of all processes at the end of an ordinary run.
    """
    if sys.platform == "darwin":
        return True
    # Linux accepts as a file's owner any number that is one of the three.
    try:
        with FileIO(os.devnull) as file:
            fcntl.fcntl(file, fcntl.F_SETOWN, number)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def _stat(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat that follow the program's name."""
    with suppress(OSError), FileIO(f"/proc/{pid}/stat") as file:
        return file.read(4096).rpartition(b")")[2].split()
    return []
