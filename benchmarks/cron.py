"""Time the cron engine against cronsim, croniter and APScheduler.

Each library is asked for the next slot from the same aware datetimes, drawn
afresh for every round from ten years of Europe/Berlin, so no answer can be
remembered. Parsing is not timed. A figure is the median of the rounds.
"""

import random
import statistics
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from apscheduler.triggers.cron import CronTrigger
from croniter import croniter
from cronsim import CronSim

from benchmarks.figures import Row
from bosssched.cron import parse_schedule

EXPRESSIONS = (
    "* * * * *",
    "*/15 9-17 * * mon-fri",
    "30 2 * * *",
    "0 0 1 1 *",
    "0 0 29 2 *",
)
ZONE = ZoneInfo("Europe/Berlin")
FIRST_START = int(datetime(2024, 1, 1, tzinfo=ZONE).timestamp())
YEAR = 365 * 86400
OURS = "boss-sched"

Next = Callable[[datetime], object]


class Figures(NamedTuple):
    # Expression, then library.
    next_microseconds: dict[str, dict[str, float]]
    count_year_milliseconds: float
    count_century_milliseconds: float

    def speedup(self, expression: str) -> float:
        """How many times as fast as the fastest peer."""
        times = self.next_microseconds[expression]
        return min(times[name] for name in times if name != OURS) / times[OURS]

    @property
    def mean_speedup(self) -> float:
        return statistics.geometric_mean(map(self.speedup, EXPRESSIONS))


def _cronsim(expression: str) -> Next:
    # Its API parses anew for each start. Set the start as its constructor does,
    # so that it is not charged for parsing either.
    simulator = CronSim(expression, datetime.now(ZONE))

    def next_slot(start: datetime) -> object:
        simulator.dt = start.replace(tzinfo=None) if simulator.fixup_tz else start
        return next(simulator)

    return next_slot


def _croniter(expression: str) -> Next:
    iterator = croniter(expression, datetime.now(ZONE))
    return lambda start: iterator.get_next(datetime, start)


def _apscheduler(expression: str) -> Next:
    trigger = CronTrigger.from_crontab(expression, ZONE)
    return lambda start: trigger.get_next_fire_time(None, start)


def _boss_sched(expression: str) -> Next:
    schedule = parse_schedule(expression, ZONE)
    return lambda start: schedule.next(start)


LIBRARIES = {
    OURS: _boss_sched,
    "cronsim": _cronsim,
    "croniter": _croniter,
    "APScheduler": _apscheduler,
}


def _time_next(expression: str, rounds: int, calls: int) -> dict[str, float]:
    rng = random.Random(expression)
    contenders = {name: prepare(expression) for name, prepare in LIBRARIES.items()}
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        starts = [
            datetime.fromtimestamp(FIRST_START + rng.randrange(10 * YEAR), ZONE)
            for _ in range(calls)
        ]
        for name, next_slot in contenders.items():
            began = time.process_time()
            for start in starts:
                next_slot(start)
            samples[name].append((time.process_time() - began) / calls * 1e6)
    return {name: statistics.median(times) for name, times in samples.items()}


def _time_count(years: int, rounds: int) -> float:
    samples = []
    for _ in range(rounds):
        # A new zone object each time, so that finding its changes is timed too.
        schedule = parse_schedule("* * * * * *", ZoneInfo.no_cache(ZONE.key))
        began = time.process_time()
        slots = schedule.count(FIRST_START, FIRST_START + years * YEAR)
        samples.append((time.process_time() - began) * 1e3)
        assert slots == years * YEAR
    return statistics.median(samples)


def measure(rounds: int = 7, calls: int = 500) -> Figures:
    return Figures(
        {text: _time_next(text, rounds, calls) for text in EXPRESSIONS},
        _time_count(1, rounds),
        _time_count(100, rounds),
    )


def rows(figures: Figures) -> Iterator[Row]:
    for expression, times in figures.next_microseconds.items():
        speedup = figures.speedup(expression)
        yield Row(
            f"Next slot of ``{expression}``",
            f"{times[OURS]:.1f} µs",
            ", ".join(f"{name} {times[name]:.1f}" for name in times if name != OURS),
            "the fastest",
            speedup > 1,
            f"{speedup:.1f}x as fast",
        )
    mean = figures.mean_speedup
    yield Row(
        "Next slot, geometric mean",
        f"{mean:.1f}x as fast",
        "the fastest peer for each",
        "≥ 3x",
        mean >= 3,
    )
    year, century = figures.count_year_milliseconds, figures.count_century_milliseconds
    yield Row("Counting a year's seconds", f"{year:.2f} ms", "", "< 10 ms", year < 10)
    yield Row("Counting a century's seconds", f"{century:.0f} ms")
