"""At a restart, the daemon's process becomes the installed executable.

The pid stays, so a service manager or a terminal sees no exit. The new program must
start as this one did, since its jobs inherit what it is given.
"""

import os
import sys
import time
from typing import NoReturn

from bosssched.daemon.signals import restore_signals

_LAUNCHER_RESTARTS = 75  # RESTART in launcher.c.


def become(argv: list[str], env: dict[str, str], umask: int, log: int) -> NoReturn:
    """Call this once all has stopped. It raises OSError if *argv* can't be started."""
    # A run's id holds the second, the pid and a count, which now begins again.
    time.sleep(1 - time.time() % 1)
    if not restore_signals():
        os._exit(0)
    if hasattr(sys, "has_launcher_as_parent"):
        os._exit(_LAUNCHER_RESTARTS)
    os.umask(umask)
    if log != 2:
        os.dup2(log, 2)
    os.execve(argv[0], argv, env)
