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

from benchmarks.figures import Row, make_ratio_row, pick_worst_row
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
START_SECONDS = int(START.timestamp())
YEAR_SECONDS = 365 * 86400
OURS, RUST = "boss-sched", "croniter-rs"


class Microseconds(float):
    def __str__(self):
        return f"{self:.1f} µs"


def _build_datetime_callers(expression):
    """Return, for each library, a function from an aware datetime to the next slot."""
    ours = parse_schedule(expression, ZONE)
    rust = croniter_rs.croniter(expression, START)
    python = croniter(expression, START)
    trigger = CronTrigger.from_crontab(expression, ZONE)
    simulator = CronSim(expression, START)

    def next_by_cronsim(start):
        # cronsim's API parses the expression again for each start. Set the start as its
        # constructor does, so that cronsim too is timed without parsing.
        simulator.dt = start.replace(tzinfo=None) if simulator.fixup_tz else start
        return next(simulator)

    return {
        OURS: lambda start: ours.next(start),
        RUST: lambda start: rust.get_next(datetime, start),
        "cronsim": next_by_cronsim,
        "croniter": lambda start: python.get_next(datetime, start),
        "APScheduler": lambda start: trigger.get_next_fire_time(None, start),
    }


def _build_seconds_callers(expression):
    """Return, for two libraries, a function from Unix seconds to the next slot."""
    ours = parse_schedule(expression, ZONE)
    rust = croniter_rs.croniter(expression, START)
    return {
        OURS: lambda start: ours.next(start),
        RUST: lambda start: rust.get_next(float, start),
    }


def _time_next(libraries, expression, convert, rounds, calls):
    """Return each library's CPU seconds per call, with one sample for each round.

    *convert* turns Unix seconds into the type of start that the libraries take.
    """
    rng = random.Random(expression)
    samples = {name: [] for name in libraries}
    for _ in range(rounds):
        starts = [
            convert(START_SECONDS + rng.randrange(10 * YEAR_SECONDS))
            for _ in range(calls)
        ]
        for name, next_slot in libraries.items():
            began = time.process_time()
            for start in starts:
                next_slot(start)
            samples[name].append((time.process_time() - began) / calls)
    return samples


def _time_first_parse(expression, calls):
    """Return samples of the CPU seconds that one parse takes, with empty caches."""
    parsers = {OURS: (parse_schedule, ZONE), "cronsim": (CronSim, START)}
    samples = {name: [] for name in parsers}
    for _ in range(calls):
        # Empty the caches, as if no field had ever been parsed, not even "*".
        syntax._parse_field.cache_clear()
        local_times._get_shared_dates.cache_clear()
        local_times._list_hour_offsets.cache_clear()
        for name, (parse, zone_or_start) in parsers.items():
            began = time.process_time()
            parse(expression, zone_or_start)
            samples[name].append(time.process_time() - began)
    return samples


def _average_over_expressions(take_samples):
    """Return each library's geometric mean, over EXPRESSIONS, of its median sample."""
    samples = [take_samples(expression) for expression in EXPRESSIONS]
    return {
        name: Microseconds(
            statistics.geometric_mean(statistics.median(s[name]) for s in samples) * 1e6
        )
        for name in samples[0]
    }


def _time_counting_a_year(rounds):
    """Return the median milliseconds to count a year of an every-second schedule."""
    samples = []
    for _ in range(rounds):
        # A new zone object each time, so that finding its changes is timed too.
        zone = ZoneInfo.no_cache(ZONE.key)
        schedule = parse_schedule("* * * * * *", zone)
        began = time.process_time()
        slots = schedule.count(START_SECONDS, START_SECONDS + YEAR_SECONDS)
        samples.append((time.process_time() - began) * 1e3)
        assert slots == YEAR_SECONDS
    return statistics.median(samples)


def measure(rounds=7, calls=500):
    """Return the four figures that `build_rows` takes."""

    def to_datetime(instant):
        return datetime.fromtimestamp(instant, ZONE)

    return (
        _average_over_expressions(
            lambda e: _time_next(_build_seconds_callers(e), e, int, rounds, calls)
        ),
        _average_over_expressions(
            lambda e: _time_next(
                _build_datetime_callers(e), e, to_datetime, rounds, calls
            )
        ),
        _average_over_expressions(lambda e: _time_first_parse(e, calls)),
        _time_counting_a_year(rounds),
    )


def build_rows(figures):
    """Yield the report's rows for the *figures* from `measure`."""
    seconds, datetimes, parse, year = figures
    ours, rust = datetimes.pop(OURS), datetimes.pop(RUST)
    yield make_ratio_row("Next slot, datetimes", ours, RUST, rust, 1.5)
    # The target is croniter-rs's time for datetimes. For floats, which it reads as UTC,
    # it is faster than boss-sched, and the next row shows that.
    yield make_ratio_row("Next slot, Unix seconds", seconds[OURS], RUST, rust, 1)
    yield make_ratio_row("Both given Unix seconds", seconds[OURS], RUST, seconds[RUST])
    rows = [
        make_ratio_row(name, ours, name, took, 0.33) for name, took in datetimes.items()
    ]
    yield pick_worst_row("Beside Python libraries", rows)
    yield make_ratio_row("First parse", parse[OURS], "cronsim", parse["cronsim"], 1)
    yield Row("Counting a year's seconds", f"{year:.2f} ms", "", "< 10 ms", year < 10)
