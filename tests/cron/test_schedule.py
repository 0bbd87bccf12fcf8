import pickle
import time
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from bosssched.cron import CronError, Schedule, parse_schedule

from .reference import unix

BERLIN = ZoneInfo("Europe/Berlin")
YEAR_1, YEAR_9999 = unix("0001-01-01T00:00Z"), unix("9999-12-31T23:59:59Z")
at = datetime.fromisoformat


def list_slots(text, tz, start, number):
    slots = parse_schedule(text, tz).slots(at(start))
    return [slot.isoformat(" ") for slot in islice(slots, number)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("* * * * * *", "2022-08-19T10:21:30Z"),
        ("* * * * *", "2022-08-19T10:22:00Z"),
        ("0 5-23/5 * * *", "2022-08-19T15:00:00Z"),
        ("0 12 * * 5", "2022-08-19T12:00:00Z"),
        ("* * 29 2 *", "2024-02-29T00:00:00Z"),
        ("0 0 30 2 mon", "2023-02-06T00:00:00Z"),
    ],
)
def test_next_is_at_or_after_the_start_and_of_its_kind(text, expected):
    schedule, start = parse_schedule(text, "UTC"), "2022-08-19T10:21:30Z"
    assert schedule.next(at(start)) == at(expected)
    assert schedule.next(unix(start)) == unix(expected)


def test_a_rare_slot_is_found_across_a_century_with_no_leap_day():
    slots = list_slots("0 0 29 2 */7", "UTC", "2033-01-01T00:00Z", 3)
    assert [slot[:4] for slot in slots] == ["2060", "2088", "2128"]
    schedule = parse_schedule("0 0 29 2 */7", "UTC")
    assert schedule.previous(at("2128-01-01T00:00Z")).year == 2088


def test_slots_in_a_gap_run_once_at_its_end():
    assert list_slots("10,40 2,3 * * *", BERLIN, "2027-03-28T00:00Z", 2) == [
        "2027-03-28 03:00:00+02:00",
        "2027-03-28 03:10:00+02:00",
    ]


def test_a_gap_need_not_be_whole_minutes():
    assert list_slots("20 0 * * *", "Africa/Monrovia", "1972-01-06T12:00Z", 1) == [
        "1972-01-07 00:44:30+00:00"
    ]


@pytest.mark.parametrize(
    ("hours", "second_slot"),
    [
        ("*", "2027-10-31 02:30:00+01:00"),
        ("*/2", "2027-10-31 02:30:00+01:00"),
        ("0-23", "2027-10-31 03:30:00+01:00"),
        ("2", "2027-11-01 02:30:00+01:00"),
    ],
)
def test_only_a_starred_hour_runs_in_both_passes_of_a_fold(hours, second_slot):
    assert list_slots(f"30 {hours} * * *", BERLIN, "2027-10-31T00:00Z", 2) == [
        "2027-10-31 02:30:00+02:00",
        second_slot,
    ]


def test_the_two_passes_of_a_fold_are_different_moments():
    first = datetime(2027, 10, 31, 2, 30, tzinfo=BERLIN)
    second = first.replace(fold=1)
    schedule = parse_schedule("30 2 * * *", BERLIN)
    assert schedule.matches(first)
    assert not schedule.matches(second)
    assert schedule.count(first, second) == 1


def test_a_microsecond_past_a_slot_is_past_it():
    schedule = parse_schedule("* * * * * *", "UTC")
    slot = datetime(9000, 1, 1, tzinfo=UTC)
    start = slot.replace(microsecond=1)
    assert schedule.next(start) == slot.replace(second=1)
    assert schedule.previous(start) == slot
    assert not schedule.matches(start)
    assert schedule.count(slot, start) == 1


def test_after_and_before_step_through_a_repeated_hour():
    schedule = parse_schedule("*/30 * * * *", BERLIN)
    moment, first = at("2027-10-31T01:30+02:00"), unix("2027-10-31T01:30+02:00")
    for step in range(1, 7):
        moment = schedule.after(moment)
        assert moment.timestamp() == first + step * 1800
    for step in reversed(range(6)):
        moment = schedule.before(moment)
        assert moment.timestamp() == first + step * 1800


@pytest.mark.parametrize(
    ("moment", "expected"),
    [(59.5, [0, 0, 60, 60]), (60.0, [0, 60, 60, 120]), (60.5, [60, 60, 120, 120])],
)
def test_a_float_is_unix_seconds(moment, expected):
    s = parse_schedule("* * * * *", "UTC")
    given = [query(moment) for query in (s.before, s.previous, s.next, s.after)]
    assert given == expected
    assert {type(slot) for slot in given} == {int}
    assert s.matches(moment) == (moment == 60)


def test_slots_stop_short_of_their_end():
    schedule = parse_schedule("* * * * *", "UTC")
    assert list(schedule.slots(60, 180)) == [60, 120]
    assert list(schedule.slots(60, at("1970-01-01T00:02:00.1Z"))) == [60, 120]
    assert list(schedule.slots(60, 60)) == []
    assert list(schedule.slots(YEAR_9999 - 1, YEAR_9999)) == []


def test_the_class_takes_what_parse_schedule_does():
    assert Schedule("@daily", "Europe/Berlin") == parse_schedule("@daily", BERLIN)


def test_the_start_is_now_if_omitted(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 60.5)
    schedule = parse_schedule("* * * * *", "UTC")
    assert (schedule.previous(), schedule.next()) == (60, 120)
    assert (schedule.before(), schedule.after()) == (60, 120)
    assert next(schedule.slots()) == 120


def test_count_is_exact_over_centuries():
    start, end = unix("2100-01-01T00:00Z"), unix("2500-01-01T00:00Z")
    assert parse_schedule("* * * * * *", BERLIN).count(start, end) == end - start
    assert parse_schedule("30 2 * * *", BERLIN).count(start, end) == 146_097
    assert parse_schedule("0 12 29 2 *", BERLIN).count(start, end) == 97
    without_repeats = parse_schedule("* * 0-23 * * *", BERLIN)
    assert without_repeats.count(start, end) == end - start - 400 * 3600


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "America/Adak"])
def test_time_runs_out_with_a_cron_error(zone):
    schedule = parse_schedule("0 12 1 6 *", zone)
    assert schedule.count(YEAR_9999 - 365 * 86400, YEAR_9999) == 1
    assert schedule.next(datetime.min.replace(tzinfo=BERLIN)).year == 1
    assert not schedule.matches(YEAR_9999)
    for query, moment in [
        (schedule.next, YEAR_9999),
        (schedule.next, datetime.max.replace(tzinfo=UTC)),
        (schedule.previous, YEAR_1),
        (schedule.next, 10**5000),
        (schedule.matches, YEAR_1 - 1),
        (schedule.after, float("nan")),
        (schedule.before, float("inf")),
        (lambda start: list(schedule.slots(start)), YEAR_9999 - 10**8),
    ]:
        with pytest.raises(CronError, match="years 1 to 9999"):
            query(moment)


@pytest.mark.parametrize(
    "method", ["after", "before", "next", "previous", "slots", "matches", "note"]
)
def test_a_moment_is_aware_or_unix_seconds(method):
    query = getattr(parse_schedule("@daily", "UTC"), method)
    with pytest.raises(CronError, match="naive"):
        query(datetime(2027, 1, 1))
    for moment in (True, "2027-01-01"):
        with pytest.raises(TypeError, match="or Unix seconds"):
            query(moment)


@pytest.mark.parametrize(("text", "tz"), [(None, "UTC"), ("@daily", 2)])
def test_arguments_of_the_wrong_type_are_refused(text, tz):
    with pytest.raises(TypeError, match="not "):
        parse_schedule(text, tz)


def test_a_fixed_offset_is_a_zone():
    tz = timezone(timedelta(hours=5, minutes=45))
    assert list_slots("@daily", tz, "2027-01-01T00:00Z", 1) == [
        "2027-01-02 00:00:00+05:45"
    ]


class ForeignBerlin(tzinfo):
    """Unhashable like dateutil's zones; like pytz's, wrong until localized."""

    __hash__ = None

    def utcoffset(self, moment):
        return timedelta(minutes=53)

    def fromutc(self, moment):
        local = moment.replace(tzinfo=UTC).astimezone(BERLIN)
        return local.replace(tzinfo=timezone(local.utcoffset()), fold=0)


def test_any_tzinfo_gets_the_same_rules():
    for start in ("2027-03-28T00:00Z", "2027-10-31T00:00Z"):
        expected = list_slots("30 * * * *", BERLIN, start, 4)
        assert list_slots("30 * * * *", ForeignBerlin(), start, 4) == expected
    assert len({parse_schedule("@daily", ForeignBerlin())}) == 1


def test_any_tzinfo_has_its_clock_changes_found_only_once():
    tz = ForeignBerlin()
    slot = parse_schedule("@daily", tz).next(0)
    tz.fromutc = None
    assert parse_schedule("0 0 * * *", tz).next(0) == slot


@pytest.mark.parametrize(
    ("one", "other"),
    [("0 * * * *", "0 0-23 * * *"), ("0 0 */2 * 1", "0 0 1-31/2 * 1")],
)
def test_a_leading_star_counts_in_equality_and_survives_str(one, other):
    schedule = parse_schedule(one, BERLIN)
    assert schedule != parse_schedule(other, BERLIN)
    assert schedule.repeats_in_fold == (one.split()[1] == "*")
    assert parse_schedule(str(schedule), "Europe/Berlin") == schedule


def test_a_schedule_is_a_value():
    schedule = parse_schedule("@daily", BERLIN)
    assert schedule != parse_schedule("@daily", "Europe/Paris")
    assert pickle.loads(pickle.dumps(schedule)) == schedule
    assert repr(schedule) == "<Schedule '@daily' in Europe/Berlin>"
    with pytest.raises(AttributeError):
        schedule.tz = UTC
