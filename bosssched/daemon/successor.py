"""Restarts the daemon by replacing its process with the installed executable.

The pid stays, so a service manager or a terminal sees no exit. The new program gets the
environment, umask and signals that this one started with, since its jobs inherit them.
"""

import os
import sys
import time
from typing import NoReturn

from bosssched.daemon.signals import restore_signals

_RESTART_EXIT_CODE = 75  # Asks the launcher for a restart: RESTART in launcher.c.


def exec_successor(
    argv: list[str], env: dict[str, str], umask: int, log_fd: int
) -> NoReturn:
    """Replace this process with *argv*, or raise OSError if that can't be started.

    No cleanup runs afterwards, so everything must have stopped already. If a stop
    signal has arrived, this just exits. If the single-file executable's launcher is
    our parent, this exits with a code that makes the launcher do the restart.
    """
    # A run's id is made of the second, the pid and a counter. The pid stays and the
    # counter starts again, so wait for the next second to keep the ids unique.
    time.sleep(1 - time.time() % 1)
    if not restore_signals():
        os._exit(0)
    if hasattr(sys, "has_launcher_as_parent"):
        os._exit(_RESTART_EXIT_CODE)
    os.umask(umask)
    if log_fd != 2:  # Under twistd the log is a file. The successor logs to stderr.
        os.dup2(log_fd, 2)
    os.execve(argv[0], argv, env)
