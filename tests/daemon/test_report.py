"""What the report makes of records."""

from zoneinfo import ZoneInfo

import pytest

from bosssched.daemon.control.report import SlotCounter
from bosssched.model.instant import SECOND
from bosssched.model.job import Job
from bosssched.model.record import Cause, Status, Trigger, WaitReason
from bosssched.model.validation import parse_spec
from bosssched.text import UNLIMITED
from tests.scheduler.world import World, build_job_data
from tests.store.samples import record

HOUR, DAY = 3600, 86_400


def slot(at, status=Status.SUCCESS, count=1, **fields):
    fields.setdefault("trigger", Trigger.SCHEDULE)
    return record(at, status=status, slot=at * SECOND, missed_slots=count, **fields)


def report(records, zone="UTC", days=7):
    tally = SlotCounter(0, (days * DAY - 1) * SECOND, ZoneInfo(zone))
    records = list(records)
    for added in records:
        tally.add(added)
    tally.add_durations(r for r in records if r.status is Status.SUCCESS)
    return tally.summarize()


def test_every_slot_is_counted_once_with_the_reason_that_it_had_no_run():
    result = report(
        [
            slot(1, dropped_slots=2, duration_seconds=1.0),
            slot(2, count=4, waited_for=WaitReason.WAKE, duration_seconds=2.0),
            slot(3, Status.TIMEOUT, 2, waited_for=WaitReason.GROUP),
            slot(4, Status.SKIPPED, 5, cause=Cause.TOO_LATE),
            slot(5, Status.SKIPPED, 3, waited_for=WaitReason.CHECK),
            slot(6, Status.SKIPPED, exit_code=75),
            slot(7, Status.INTERRUPTED, trigger=Trigger.BOOT),
            record(8, finished_at=98 * SECOND),
        ]
    )
    assert {name: n for name, n in result.items() if isinstance(n, int)} == {
        "slots": 19,
        "manual": 1,
        "success": 3,
        "failed": 1,
        "skipped": 11,
        "interrupted": 1,
        "merged": 4,
        "waiting": 0,
    }
    assert result["why_skipped"] == {
        "too_late": 5,
        "waited_for_check": 3,
        "still_running": 2,
        "not_now": 1,
    }
    assert result["why_merged"] == {"away": 3, "waited_for_group": 1}
    assert result["usual_duration_seconds"] == 2


def test_a_day_is_marked_by_the_worst_of_it():
    days = [
        [Status.SUCCESS],
        [Status.SPAWN_ERROR, Status.SUCCESS],
        [],
        [Status.SKIPPED, Status.SUCCESS],
        [Status.SKIPPED],
        [Status.SUCCESS, Status.INTERRUPTED],
    ]
    records = [slot(n * DAY + 1, end) for n, day in enumerate(days) for end in day]
    marks = ["success", "failed", None, "partial", "skipped", "interrupted"]
    assert report(records, days=6)["days"] == marks


def test_a_run_belongs_to_the_local_day_of_its_slot():
    late = slot(DAY + 3 * HOUR, started_at=2 * DAY * SECOND)
    result = report([late], "America/Lima", days=3)
    assert result["first_day"] == "1969-12-31"
    assert result["days"] == [None, "success", None, None]


def test_a_long_span_counts_all_and_marks_the_last_three_months():
    result = report([slot(1)], days=1000)
    assert (result["success"], result["days"]) == (1, [None] * 92)


def test_a_skip_that_was_not_for_lateness_has_its_own_reason():
    causes = [Cause.DISABLED, Cause.RESCHEDULED, Cause.CLOCK_WENT_BACK]
    result = report(slot(1, Status.SKIPPED, cause=cause) for cause in causes)
    assert list(result["why_skipped"]) == ["disabled", "rescheduled"]
    assert result["slots"] == 2  # Slots that the clock passes again count once.


@pytest.mark.parametrize(
    "when, first_day, count, fields, merged, skipped",
    [
        ("@daily", 0, 31, {}, 2, 0),
        ("@daily", 0, 31, {"status": Status.SKIPPED}, 0, 3),
        ("@daily", 0, 32, {"trigger": Trigger.BOOT}, 3, 0),
        ("@daily", 29, 2, {}, 1, 0),
        ("@daily", 29, 25, {}, 24, 0),  # It was hourly then.
        ("@hourly", 0, 31, {}, 30, 0),  # It was daily then.
    ],
)
def test_slots_from_before_the_span_are_left_out(
    when, first_day, count, fields, merged, skipped
):
    job = Job(parse_spec(build_job_data({"kind": "cron", "expr": when, "tz": "UTC"})))
    tally = SlotCounter(28 * DAY * SECOND, 32 * DAY * SECOND, ZoneInfo("UTC"), job)
    first = first_day * DAY * SECOND
    tally.add(slot(30 * DAY, count=count, first_slot=first, **fields))
    result = tally.summarize()
    assert (result["merged"], result["skipped"]) == (merged, skipped)
    assert result["slots"] == (skipped or merged + 1)


def test_what_a_clock_that_was_ahead_decided_is_not_counted():
    assert report([slot(37 * DAY, count=30)])["slots"] == 0


def test_the_usual_duration_goes_by_the_latest_successes():
    oldest_first = [0.1] * 100 + [0.6] * 6
    records = [slot(at, duration_seconds=took) for at, took in enumerate(oldest_first)]
    assert report(reversed(records))["usual_duration_seconds"] == 0.6


def report_after_three_weeks(world, days):
    """Let three weeks pass, and return the report of the last *days*."""
    world.sleep(days=21)
    world.advance(minutes=5)
    now = world.engine.clock.wall()
    since = now - days * DAY * SECOND
    tally = SlotCounter(since, now, ZoneInfo("UTC"), world.engine.snapshot.jobs["job"])
    tally.add_waiting_slots()
    return tally.summarize()


@pytest.mark.parametrize(
    "when, days, count",
    [("0 2 * * *", 7, 7), ("0 2 * * *", 30, 21), ("0 2 5 * *", 7, 1)],
    ids=["some in the period", "all in the period", "one from before it"],
)
@pytest.mark.parametrize("is_paused", [False, True])
def test_slots_that_have_waited_for_weeks_are_counted(when, days, count, is_paused):
    world = World("2027-01-04T12:00:00Z")
    world.add(when, wait_for=["false"], max_lateness_seconds=UNLIMITED)
    if is_paused:
        world.ask("pause")
    result = report_after_three_weeks(world, days)
    assert (result["slots"], result["waiting"], result["skipped"]) == (count, count, 0)
    assert result["days"] == ([None] * 10 + ["waiting"] * 21)[-days - 1 :]


def test_a_job_that_has_caught_up_has_no_waiting_slots():
    world = World("2027-01-04T12:00:00Z")
    world.add("0 2 * * *", max_lateness_seconds=UNLIMITED)
    assert report_after_three_weeks(world, 7)["waiting"] == 0
