"""Asks another scheduler's program a question, which changes nothing."""

import os
import subprocess

from bosssched.errors import SchedulerError


def output_of(*argv: str) -> bytes:
    """What a program lists, which is nothing if it is not installed."""
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    except FileNotFoundError:
        return b""
    complaint = os.fsdecode(done.stderr).strip()
    if argv[0] == "crontab" and done.returncode and "no crontab" not in complaint:
        raise SchedulerError(f"'crontab -l' failed: {complaint}")
    return done.stdout
