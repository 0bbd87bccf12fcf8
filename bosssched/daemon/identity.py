"""Tells a process from a later one with the same pid."""

import os
import sys
from contextlib import suppress
from functools import cache

import psutil

from bosssched.core.instant import SECOND, Instant
from bosssched.core.job import Leader

_UNITS_PER_SECOND = 10**6 if sys.platform == "darwin" else os.sysconf("SC_CLK_TCK")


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
    try:
        # The public create_time moves when the wall clock is set.
        seconds = psutil.Process(pid)._proc.create_time(monotonic=True)  # type: ignore[attr-defined]
    except (OSError, psutil.Error):
        return None
    return round(float(seconds) * _UNITS_PER_SECOND)


@cache
def _boot() -> str | None:
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot_id:
        return boot_id.read().strip()
    return None
