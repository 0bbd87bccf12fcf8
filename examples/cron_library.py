"""Explain a schedule, then follow it for three slots.

python examples/cron_library.py "*/2 * * * * *" Europe/Berlin
"""

import argparse
from datetime import datetime
from itertools import islice
from queue import SimpleQueue

from bosssched.cron import CronError, crontab, parse_schedule

SLOTS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description="Explain and follow a schedule.")
    parser.add_argument("expression", nargs="?", default="* * * * * *")
    parser.add_argument("zone", nargs="?", help="default: this machine's")
    arguments = parser.parse_args()
    try:
        schedule = parse_schedule(arguments.expression, arguments.zone)
    except CronError as error:
        parser.error(str(error))

    print(f"Runs {schedule.describe()}")
    for warning in schedule.warnings():
        print(f"Warning: {warning}")
    for slot in islice(schedule.slots(datetime.now(schedule.tz)), SLOTS):
        print("coming:", slot, schedule.note(slot) or "")

    arrivals: SimpleQueue[int] = SimpleQueue()
    stop = crontab((schedule, arrivals.put))
    try:
        for _ in range(SLOTS):
            print("fired: ", datetime.fromtimestamp(arrivals.get(), schedule.tz))
    finally:
        stop()


if __name__ == "__main__":
    main()
