"""Tells a process from a later one with the same pid."""

import sys
from contextlib import suppress
from functools import cache

import psutil

from bosssched.core.instant import SECOND, Instant
from bosssched.core.job import Leader


def identify(pid: int) -> Leader:
    return Leader(pid, _start_time(pid), _boot())


def is_this_boot(leader: Leader, since: Instant) -> bool:
    if leader.boot is not None:
        return leader.boot == _boot()
    # On macOS the start time is absolute, so that it settles the matter itself.
    return sys.platform == "darwin" or since >= psutil.boot_time() * SECOND


def still_has_its_pid(leader: Leader) -> bool:
    return leader.pid_start is not None and leader.pid_start == _start_time(leader.pid)


def _start_time(pid: int) -> int | None:
    """Linux: clock ticks since boot. macOS: microseconds since the epoch."""
    with suppress(OSError, psutil.Error):
        if sys.platform == "darwin":
            return round(raw_create_time(pid) * 10**6)
        # Every spawn waits for this, and psutil takes three times as long.
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
            return int(stat.read(4096).rpartition(b")")[2].split()[19])
    return None


def raw_create_time(pid: int) -> float:
    """psutil's public create_time moves when the wall clock is set."""
    return float(psutil.Process(pid)._proc.create_time(monotonic=True))  # type: ignore[attr-defined]


@cache
def _boot() -> str | None:
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot_id:
        return boot_id.read().strip()
    return None
