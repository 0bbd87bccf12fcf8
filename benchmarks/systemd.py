"""Compares the delay from a slot to its child under systemd and without it.

Two daemons take turns at the seconds of each minute. One is started by hand, and the
other as a temporary service of the user's systemd. So run this in a virtual machine or
a spare account, where it must be asked for by name.
"""

import time

from benchmarks.figures import Times, make_ratio_row
from benchmarks.rig import (
    PRINT_TIME,
    Rig,
    make_job,
    make_seconds_schedule,
    scale_by_effort,
    sleep_until,
)
from tests.e2e.harness import EXECUTABLE


def measure(effort):
    with Rig() as by_hand, Rig() as service:
        by_hand.start()
        _start_as_service(service)
        # The service asks systemd for its variables some seconds before its own slots.
        # Five seconds between turns keep that out of the other daemon's way.
        for daemon, first_second in ((by_hand, 0), (service, 5)):
            schedule = make_seconds_schedule(range(first_second, 60, 10))
            daemon.apply([make_job(0, schedule=schedule, command=PRINT_TIME)])
        start = int(time.time()) + 3
        window = range(start, start + 60 * scale_by_effort(5, effort))
        sleep_until(window.stop + 2)
        baseline, ours = (
            Times(at - slot for slot, at in starts.items())
            for starts in (
                d.read_start_times("job-0", window) for d in (by_hand, service)
            )
        )
    assert len(ours) == len(baseline), "slots lost"
    yield make_ratio_row("Under systemd", ours, "by hand", baseline, 1.2)


def _start_as_service(rig):
    """Start the rig's daemon in a unit that systemd forgets once the daemon is gone."""
    # The rig ends the daemon by finding SANDBOX in its environment.
    names = ("SANDBOX", "BOSS_SCHED_HOME", "HOME", "PATH", "TZ", "LC_ALL")
    variables = (f"--setenv={name}={rig.env[name]}" for name in names)
    run = ["systemd-run", "--user", "--quiet", "--collect", "--wait", *variables]
    rig.start([*run, EXECUTABLE, "daemon"])
