import pytest

from bosssched.cli import phrases, values
from bosssched.core.instant import SECOND, parse_instant
from bosssched.core.timetable import Cron, OneShot
from tests.cli.samples import HOUR, NOW, cron, job

pytestmark = pytest.mark.usefixtures("noon_in_berlin")


@pytest.mark.parametrize(
    "seconds, words",
    [
        (0, "0s"),
        (0.0001, "1ms"),
        (0.25, "250ms"),
        (0.9999, "1s"),
        (2.54, "2.5s"),
        (59.6, "1m"),
        (12_030, "3h 20m"),
        (86_700, "1d"),
        (400 * 86_400, "1y 35d"),
    ],
)
def test_a_span_has_its_two_largest_units(seconds, words):
    assert phrases.span(seconds) == words


@pytest.mark.parametrize("typed", ["0s", "10m", "1d1s", "400d", "unlimited"])
def test_a_setting_is_shown_as_it_is_typed(typed):
    assert phrases.setting(values.duration(typed)) == typed


@pytest.mark.parametrize(
    "instant, words",
    [
        (NOW + 12_000 * SECOND, "2027-03-01 15:20 (in 3h 20m)"),
        (NOW - 5 * SECOND, "2027-03-01 11:59:55 (5s ago)"),
        (parse_instant("2027-07-01T10:00:00Z"), "2027-07-01 12:00 (in 121d 23h)"),
    ],
)
def test_times_are_local_and_say_how_far_off_they_are(instant, words):
    assert phrases.when(instant) == words


def test_a_time_beyond_the_local_calendar_stays_in_utc():
    last = "9999-12-31T23:59:59Z"
    assert phrases.local(parse_instant(last)) == last


def test_a_job_with_no_next_run_says_why():
    off = job(enabled=False)
    assert phrases.next_run(off) == "disabled"
    assert phrases.next_run(off.with_state(disabled_reason="x")) == "auto-disabled"
    assert phrases.next_run(job().with_state(next_run_at=None)) == "never"


def test_schedules_in_english():
    assert phrases.in_english(OneShot(at=NOW + HOUR)) == "once, at 2027-03-01 13:00"
    assert phrases.in_english(cron("30 2 * * 1-5")) == (
        "at 02:30 on weekdays (Europe/Berlin)"
    )
    assert phrases.in_english(Cron(expr="@daily", tz="Mars")).startswith("invalid: ")
