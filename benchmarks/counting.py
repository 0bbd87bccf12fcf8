"""Time the counting of a year of a job's slots, with ``once_per`` and ``between``.

``agenda`` counts this way, and so does the daemon after a long sleep. A figure is CPU
time, and the median over several years, so that no answer can be remembered.
"""

import time

from benchmarks.figures import Row, Times, pick_worst_row
from bosssched.model.codec import decode
from bosssched.model.instant import DAY, parse_instant
from bosssched.model.job import Job
from bosssched.scheduler.slots import set_next_slot_after
from bosssched.scheduler.upcoming_slots import count_upcoming_slots

ZONE = "Europe/Berlin"
TARGET_SECONDS = 0.05


def _build_cron(expr):
    return {"kind": "cron", "expr": expr, "tz": ZONE}


SCHEDULES = {
    "each second": _build_cron("* * * * * *"),
    "daily": _build_cron("30 2 * * *"),
    "interval": {"kind": "every", "seconds": 300, "anchor": "2027-01-01T00:00:00Z"},
    "two expressions": {
        "kind": "any",
        "of": [_build_cron("*/5 * * * *"), _build_cron("7 12 * * mon")],
    },
}
SETTINGS = {
    "``--once-per``": {"once_per": "day"},
    "``--between``": {"between": "09:00-17:00"},
}


def _time_counting(schedule, settings):
    """Return a sample of the seconds that the count takes, for each of seven years."""
    spec = {"name": "job", "command": ["true"], "schedule": schedule, **settings}
    job = decode({"spec": spec, "state": {"zone": {"name": ZONE}}}, Job)
    samples = Times()
    for year in range(2028, 2035):
        start = parse_instant(f"{year}-01-01T00:00:00Z")
        began = time.process_time()
        slots = count_upcoming_slots(set_next_slot_after(job, start), start + 365 * DAY)
        samples.append(time.process_time() - began)
        assert slots >= 365
    return samples


def measure():
    """Yield a row for each setting, with its slowest schedule."""
    for option, settings in SETTINGS.items():
        rows = []
        for name, schedule in SCHEDULES.items():
            took = _time_counting(schedule, settings)
            is_met = took.median < TARGET_SECONDS
            rows.append(Row(name, took, "", "< 50 ms", is_met, badness=took.median))
        yield pick_worst_row(f"A year with {option}", rows)
