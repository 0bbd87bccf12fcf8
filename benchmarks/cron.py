"""Time the cron library against croniter-rs, cronsim, croniter and APScheduler.

Each library is asked for the next slot from the same moments, drawn afresh for
every round from ten years of Europe/Berlin, so no answer can be remembered.
A figure is CPU time: the median of the rounds, and then the geometric mean
over the expressions. croniter-rs is timed as it is, though it ignores the zone.
"""

import random
import statistics
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import croniter_rs
from apscheduler.triggers.cron import CronTrigger
from croniter import croniter
from cronsim import CronSim

from benchmarks.figures import Row, ratio_row
from bosssched.cron import local_times, parse_schedule, syntax

EXPRESSIONS = (
    "* * * * *",
    "*/15 9-17 * * mon-fri",
    "30 2 * * *",
    "0 0 1 1 *",
    "0 0 29 2 *",
)
ZONE = ZoneInfo("Europe/Berlin")
START = datetime(2024, 1, 1, tzinfo=ZONE)
FIRST = int(START.timestamp())
YEAR = 365 * 86400
OURS, RUST = "boss-sched", "croniter-rs"


class Microseconds(float):
    def __str__(self):
        return f"{self:.1f} µs"


def _from_datetimes(expression):
    """For each library, a function from an aware datetime to the next slot."""
    ours = parse_schedule(expression, ZONE)
    rust = croniter_rs.croniter(expression, START)
    python = croniter(expression, START)
    trigger = CronTrigger.from_crontab(expression, ZONE)
    simulator = CronSim(expression, START)

    def simulate(start):
        # Its API parses anew for each start. Set the start as its constructor
        # does, so that it is not charged for parsing either.
        simulator.dt = start.replace(tzinfo=None) if simulator.fixup_tz else start
        return next(simulator)

    return {
        OURS: lambda start: ours.next(start),
        RUST: lambda start: rust.get_next(datetime, start),
        "cronsim": simulate,
        "croniter": lambda start: python.get_next(datetime, start),
        "APScheduler": lambda start: trigger.get_next_fire_time(None, start),
    }


def _from_seconds(expression):
    ours = parse_schedule(expression, ZONE)
    rust = croniter_rs.croniter(expression, START)
    return {
        OURS: lambda start: ours.next(start),
        RUST: lambda start: rust.get_next(float, start),
    }


def _time_next(libraries, expression, moment, rounds, calls):
    rng = random.Random(expression)
    samples = {name: [] for name in libraries}
    for _ in range(rounds):
        starts = [moment(FIRST + rng.randrange(10 * YEAR)) for _ in range(calls)]
        for name, next_slot in libraries.items():
            began = time.process_time()
            for start in starts:
                next_slot(start)
            samples[name].append((time.process_time() - began) / calls)
    return samples


def _time_first_parse(expression, calls):
    parsers = {OURS: (parse_schedule, ZONE), "cronsim": (CronSim, START)}
    samples = {name: [] for name in parsers}
    for _ in range(calls):
        # As if no schedule had ever had any of these fields, not even "*".
        syntax._parse_field.cache_clear()
        local_times._get_shared_dates.cache_clear()
        local_times._list_hour_offsets.cache_clear()
        for name, (parse, where) in parsers.items():
            began = time.process_time()
            parse(expression, where)
            samples[name].append(time.process_time() - began)
    return samples


def _over_expressions(take_samples):
    samples = [take_samples(expression) for expression in EXPRESSIONS]
    return {
        name: Microseconds(
            statistics.geometric_mean(statistics.median(s[name]) for s in samples) * 1e6
        )
        for name in samples[0]
    }


def _milliseconds_to_count_a_year(rounds):
    samples = []
    for _ in range(rounds):
        # A new zone object each time, so that finding its changes is timed too.
        zone = ZoneInfo.no_cache(ZONE.key)
        schedule = parse_schedule("* * * * * *", zone)
        began = time.process_time()
        slots = schedule.count(FIRST, FIRST + YEAR)
        samples.append((time.process_time() - began) * 1e3)
        assert slots == YEAR
    return statistics.median(samples)


def measure(rounds=7, calls=500):
    def aware(instant):
        return datetime.fromtimestamp(instant, ZONE)

    return (
        _over_expressions(
            lambda e: _time_next(_from_seconds(e), e, int, rounds, calls)
        ),
        _over_expressions(
            lambda e: _time_next(_from_datetimes(e), e, aware, rounds, calls)
        ),
        _over_expressions(lambda e: _time_first_parse(e, calls)),
        _milliseconds_to_count_a_year(rounds),
    )


def rows(figures):
    seconds, datetimes, parse, year = figures
    ours, rust = datetimes.pop(OURS), datetimes.pop(RUST)
    # The target is its time for datetimes. For floats, which it reads as UTC, it
    # is faster than we are, and the row says so.
    yield Row(
        "Next slot, Unix seconds",
        seconds[OURS],
        f"{RUST}: {rust} for datetimes, {seconds[RUST]} for floats",
        "≤ 1x the first",
        seconds[OURS] <= rust,
        f"{seconds[OURS] / rust:.2f}x and {seconds[OURS] / seconds[RUST]:.2f}x",
    )
    yield ratio_row("Next slot, aware datetimes", ours, RUST, rust, 1.5)
    lead = min(datetimes.values()) / ours
    yield Row(
        "Next slot, beside Python libraries",
        ours,
        ", ".join(f"{name}: {took}" for name, took in datetimes.items()),
        "≥ 3x",
        lead >= 3,
        f"{lead:.1f}x as fast",
    )
    yield ratio_row("First parse", parse[OURS], "cronsim", parse["cronsim"], 1)
    yield Row("Counting a year's seconds", f"{year:.2f} ms", "", "< 10 ms", year < 10)
