import os
import random
import re
import shutil
import subprocess
import time
from datetime import UTC, datetime

import pytest

from bosssched.cron import parse_schedule
from bosssched.importers.shared.draft import JobDraft
from bosssched.importers.systemd.on_calendar import convert_calendar

START = int(datetime(2031, 12, 20, tzinfo=UTC).timestamp())
SLOTS = 25
DAYS = ["Mon", "tue", "Wednesday", "THU", "Fri", "Sat", "Sun"]


def expressions(*values):
    job = JobDraft()
    found = convert_calendar(job, values, "local")
    assert job.remarks == []
    return [schedule["expr"] for schedule in found]


@pytest.mark.parametrize(
    "value, expression",
    [
        ("weekly", "0 0 * * 1"),
        ("semi-annually", "0 0 1 1,7 *"),
        ("anually", "0 0 1 1 *"),
        ("*:0/15", "*/15 * * * *"),
        ("*:*:0/10", "*/10 * * * * *"),
        ("Mon..Fri 9..17:5", "5 9-17 * * 1-5"),
        ("*-*-* 04:00:00.000000", "0 4 * * *"),
        ("Sat *-*-1..7 18:00", "0 18 * * sat#1"),
        ("Fri *-*-13", "0 0 */31,13 * fri#2"),
        ("*-*~1", "0 0 L * *"),
        ("Mon *-05~07/1", "0 0 * 5 monL"),
    ],
)
def test_an_event_becomes_the_expression_that_a_person_would_write(value, expression):
    assert expressions(value) == [expression]


def test_several_events_share_expressions_where_they_can():
    assert expressions("8:00", "20:00", "Sun 9:30") == ["0 8,20 * * *", "30 9 * * 0"]


def test_an_event_may_name_its_zone():
    found = convert_calendar(
        JobDraft(), ["daily utc", "5:00 Asia/Tokyo", "6:00"], "local"
    )
    assert [schedule["tz"] for schedule in found] == ["UTC", "Asia/Tokyo", "local"]


def test_a_single_date_is_a_one_shot():
    assert convert_calendar(JobDraft(), ["2190-07-01 9:00 Europe/Paris"], "local") == [
        {"kind": "at", "at": "2190-07-01T09:00:00+02:00"}
    ]


def test_unix_seconds_are_a_one_shot_in_any_zone():
    assert convert_calendar(JobDraft(), ["@6000000000"], "Asia/Tokyo") == [
        {"kind": "at", "at": "2160-02-18T10:40:00+00:00"}
    ]


@pytest.mark.parametrize(
    "value, count, about",
    [
        ("2020-01-01", 0, "is in the past"),
        ("2020-*-01", 0, "is in the past"),
        ("2020..2040-*-01", 1, "runs every year"),
        ("25:00", 0, "not valid: bad hour"),
        ("*:0/90", 0, "too large"),
        ("*-02~3", 1, "leap year"),
    ],
)
def test_what_is_not_exact_is_remarked_on(value, count, about, noon_in_berlin):
    job = JobDraft()
    assert len(convert_calendar(job, [value], "local")) == count
    [remark] = job.remarks
    assert about in remark


@pytest.mark.parametrize(
    "values", [["2190-*-01"], ["Tue *-*-2..8"], ["2190-01-01", "daily"]]
)
def test_what_would_run_at_other_times_is_refused(values):
    with pytest.raises(ValueError, match=r"certain years|can't"):
        convert_calendar(JobDraft(), values, "local")


def random_event(rng):
    def item(low, high):
        first, last = sorted(rng.randint(low, high) for _ in range(2))
        step = rng.randint(1, 9)
        forms = [f"{first}", f"{last:02}", f"{first}..{last}", f"{first}/{step}"]
        return rng.choice([*forms, f"{first}..{last}/{step}"])

    def values(low, high, wild=0.4):
        if rng.random() < wild:
            return "*"
        return ",".join(item(low, high) for _ in range(rng.choice([1, 1, 2])))

    first, last = sorted(rng.sample(range(7), 2))
    weekdays = [
        DAYS[first],
        f"{DAYS[first]}..{DAYS[last]}",
        f"{DAYS[last]},{DAYS[first]}",
    ]
    day = rng.choice(
        ["-" + values(1, 31)] * 3 + ["~" + values(1, 9, 0), "~7/1", "-8..14"]
    )
    clock = rng.choice(
        [
            "",
            "5:7",
            f"{values(0, 23)}:{values(0, 59)}",
            f"3:{values(0, 59)}:{values(0, 59)}",
        ]
    )
    date = rng.choice(["", "*-"]) + values(1, 12, 0.7) + day
    zone = rng.choice(["", "", "UTC", "Asia/Kolkata"])
    return " ".join(filter(None, [rng.choice(["", "", *weekdays]), date, clock, zone]))


def slots_by_systemd(events):
    done = subprocess.run(
        [
            *("systemd-analyze", "calendar", f"--iterations={SLOTS}"),
            *(f"--base-time=@{START}", *events),
        ],
        env={**os.environ, "TZ": "UTC", "LC_ALL": "C"},
        capture_output=True,
        text=True,
    )
    refused = re.findall(r"calendar specification '(.*)'", done.stderr)
    accepted = [event for event in events if event not in refused]
    for event, block in zip(
        accepted, done.stdout.split("Normalized form")[1:], strict=True
    ):
        times = re.findall(r"(?:elapse|#\d+): \w+ (\S+ \S+) UTC", block)
        yield event, [int(datetime.fromisoformat(f"{t}Z").timestamp()) for t in times]


def our_slots(found):
    slots = set()
    for spec in found:
        schedule, slot = parse_schedule(spec["expr"], spec["tz"]), START
        for _ in range(2 * SLOTS):
            slots.add(slot := schedule.next(slot + 1))
    return sorted(slots)


def comparable(event, slots):
    """systemd 252 loses the first slots of a year when a step runs past December."""
    return [slot for slot in slots if "/" not in event or time.gmtime(slot).tm_yday > 9]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_slots_are_those_of_systemd():
    rng = random.Random(int(os.environ.get("SEED", 1)))
    compared = 0
    for event, expected in slots_by_systemd([random_event(rng) for _ in range(400)]):
        job = JobDraft()
        try:
            slots = our_slots(convert_calendar(job, [event], "UTC"))
        except ValueError as error:
            assert not expected or "days 2 to 7" in str(error), event
            continue
        if not any("leap year" in remark for remark in job.remarks):
            slots, expected = (comparable(event, side) for side in (slots, expected))
            assert slots[: len(expected)] == expected, event
            compared += 1
    assert compared > 250
