"""Runs a command under APScheduler with its defaults, as a peer to compare with.

The arguments are the seconds of the minute, and then an argv that prints the time.
"""

import subprocess
import sys

from apscheduler.schedulers.blocking import BlockingScheduler

seconds, *argv = sys.argv[1:]


def run():
    at = float(subprocess.check_output(argv))
    print(int(at), at, flush=True)


scheduler = BlockingScheduler(timezone="UTC")
scheduler.add_job(run, "cron", second=seconds)
scheduler.start()
