"""Parsing of times and durations, on Monday 1 March 2027 at noon in Berlin."""

from argparse import ArgumentTypeError
from datetime import time
from zoneinfo import ZoneInfo

import pytest

from bosssched.model import time_words
from bosssched.model.instant import format_instant, format_time_in_zone
from bosssched.options import time_parsing

pytestmark = pytest.mark.usefixtures("noon_in_berlin")
BERLIN = ZoneInfo("Europe/Berlin")


def typing_variants(text):
    spaced = text.replace(" ", "  ").replace(":", " : ")
    return text, text.upper(), text.title(), f" {spaced}\t", text.replace(" ", "\u202f")


@pytest.mark.parametrize(
    "text, seconds",
    [
        ("0", 0),
        (" 90 ", 90),
        ("45s", 45),
        ("20m", 1200),
        ("2h", 7200),
        ("1d", 86_400),
        ("1w", 604_800),
        ("1h30m", 5400),
        ("3h 20m", 12_000),
        ("1H30M", 5400),
        ("Unlimited", 2_147_483_647),
    ],
)
def test_durations(text, seconds):
    assert time_parsing.parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text, seconds",
    [("15 min", 900), ("1 hour", 3600), ("2weeks", 1_209_600), ("1 day 2 hrs", 93_600)],
)
def test_durations_in_words(text, seconds):
    assert {
        time_parsing.parse_duration(variant) for variant in typing_variants(text)
    } == {seconds}


@pytest.mark.parametrize(
    "text",
    [
        *("", "-5", "1.5h", "1h30", "1 5m", "²", "h", "5ms", "1 month"),
        "1M",
        "6 M",
        "1M2d",
        "1w 1M",
    ],
)
def test_what_is_no_clear_duration_is_refused(text):
    with pytest.raises(ArgumentTypeError, match="is not a duration"):
        time_parsing.parse_duration(text)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("9am", time(9)),
        ("9:30 pm", time(21, 30)),
        ("noon", time(12)),
        ("12pm", time(12)),
        ("12:15am", time(0, 15)),
        ("9:30", time(9, 30)),
        ("23:59:59", time(23, 59, 59)),
    ],
)
def test_times_of_day(text, expected):
    assert {
        time_parsing.parse_time_of_day(variant) for variant in typing_variants(text)
    } == {expected}


@pytest.mark.parametrize(
    "text", ["9", "930", "9.30", "9:3", "13pm", "0am", "24:00", "9:60", "midnight", ""]
)
def test_what_is_no_clear_time_of_day_is_refused(text):
    with pytest.raises(ArgumentTypeError, match="is not a time of day; write"):
        time_parsing.parse_time_of_day(text)


@pytest.mark.parametrize(
    "text, numbers",
    [
        ("weekdays", [1, 2, 3, 4, 5]),
        ("weekends", [0, 6]),
        ("week end", [0, 6]),
        ("mon - fri", [1, 2, 3, 4, 5]),
        ("fri-mon", [0, 1, 5, 6]),
        ("mon thu", [1, 4]),
        ("tues, thursday-sat", [2, 4, 5, 6]),
        ("mondays", [1]),
        *((text, None) for text in ["", "mo", "mon,", "mon-", "mon-wed-fri", "monkey"]),
    ],
)
def test_days_of_the_week(text, numbers):
    for variant in typing_variants(text):
        assert time_words.parse_weekdays(variant) == numbers


@pytest.mark.parametrize(
    "text, upcoming, latest",
    [
        ("5pm", "03-01 17:00", "02-28 17:00"),
        ("9am", "03-02 09:00", "03-01 09:00"),
        ("today 5 pm", "03-01 17:00", "03-01 17:00"),
        ("tomorrow 9:30pm", "03-02 21:30", "03-02 21:30"),
        ("tomorrow9am", "03-02 09:00", "03-02 09:00"),
        ("tomorrownoon", "03-02 12:00", "03-02 12:00"),
        ("yesterday", "02-28 00:00", "02-28 00:00"),
        ("fri", "03-05 00:00", "02-26 00:00"),
        ("friday noon", "03-05 12:00", "02-26 12:00"),
        ("mon", "03-08 00:00", "03-01 00:00"),
        ("mon 5pm", "03-01 17:00", "02-22 17:00"),
        ("mon 9am", "03-08 09:00", "03-01 09:00"),
        ("2027-07-01", "07-01 00:00", "07-01 00:00"),
        ("2027-07-01 9 pm", "07-01 21:00", "07-01 21:00"),
    ],
)
@pytest.mark.parametrize("zone", [BERLIN, None])
def test_a_day_and_a_time_ahead_and_back(text, upcoming, latest, zone):
    for variant in typing_variants(text):
        found = (time_parsing.parse_time(variant, zone, back) for back in (False, True))
        assert [format_time_in_zone(at, BERLIN.key)[5:] for at in found] == [
            upcoming,
            latest,
        ]


def test_today_is_that_of_the_zone():
    at = time_parsing.parse_future_time("today 9am", ZoneInfo("Pacific/Kiritimati"))
    assert format_instant(at) == "2027-03-01T19:00:00Z"


def test_a_day_whose_midnight_is_skipped_still_begins():
    at = time_parsing.parse_time("2027-09-05", ZoneInfo("America/Santiago"))
    assert format_time_in_zone(at, "America/Santiago") == "2027-09-05 01:00"


@pytest.mark.parametrize(
    "text, utc",
    [
        ("2027-03-01 09:00", "2027-03-01T08:00:00Z"),
        ("2027-07-01 9:00", "2027-07-01T07:00:00Z"),
        ("2027-03-01t09:00:30", "2027-03-01T08:00:30Z"),
        ("2027-03-01T09:00:00.123456789z", "2027-03-01T09:00:00.123456789Z"),
        ("2027-03-01 09:00 +05:30", "2027-03-01T03:30:00Z"),
        ("2027-03-01T09:00:00+0000", "2027-03-01T09:00:00Z"),
        ("2027-03-01 09:00:00 -0330", "2027-03-01T12:30:00Z"),
        ("2027-03-01T09:00:00,5+01", "2027-03-01T08:00:00.500Z"),
        ("2027-10-31T02:30:00+01:00", "2027-10-31T01:30:00Z"),
    ],
)
def test_a_time_is_on_the_zones_clocks_unless_it_has_an_offset(text, utc):
    assert (
        format_instant(time_parsing.parse_future_time(text, BERLIN, needs_time=True))
        == utc
    )


@pytest.mark.parametrize(
    "text, cause",
    [
        ("2027-03-28 02:30", "a clock change skips it"),
        ("2027-10-31 2:30am", r"repeats it; give .*\+02:00 or .*\+01"),
        ("2027-02-30 09:00", "not a date: day"),
        ("0001-01-01 00:00", "out of range"),
        ("2027-03-01", "needs a time too, as in '2027-03-01 9am'"),
        ("Tomorrow", "needs a time too, as in 'tomorrow 9am'"),
        ("today 9am", "has passed; .* 'tomorrow 09:00'"),
        ("yesterday 5pm", "has passed"),
        ("9", "write '9am' or '9pm'"),
        ("fri 9", "write 'fri 9am' or 'fri 9pm'"),
        *(
            (text, "write 17:00, 'tomorrow 9am', 'fri noon', '2027-03-01 09:00'")
            for text in [
                "next friday",
                "03/04",
                "03/04 9am",
                "9am fri",
                "17",
                "mondays 9am",
                "",
            ]
        ),
    ],
)
def test_a_time_that_is_not_one_future_instant_is_refused(text, cause):
    with pytest.raises(ArgumentTypeError, match=cause):
        time_parsing.parse_future_time(text, BERLIN, needs_time=True)


@pytest.mark.parametrize(
    "text, hours, day",
    [
        ("today", [17], "2027-03-01"),
        ("mon", [9, 17], "2027-03-01"),
        ("mon", [9], "2027-03-08"),
        ("Sunday", [9], "2027-03-07"),
        ("yesterday", [9], "2027-02-28"),
        ("2020-01-01", [9], "2020-01-01"),
    ],
)
def test_a_first_day(text, hours, day):
    assert (
        time_parsing.parse_first_day(text, map(time, hours), BERLIN).isoformat() == day
    )


@pytest.mark.parametrize("text", ["next friday", "03/04", "fri 9am", "9", "2027-13-01"])
def test_what_is_no_clear_day_is_refused(text):
    with pytest.raises(ArgumentTypeError, match="is not a da"):
        time_parsing.parse_first_day(text, [time(9)], BERLIN)
