"""APScheduler with its defaults. Arguments: the seconds of the minute, then an argv."""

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
