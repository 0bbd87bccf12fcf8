import pytest

from bosssched.cli.output import phrases
from bosssched.options.time_parsing import parse_duration
from bosssched.text import format_duration, format_exact_duration, format_outcome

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
    assert format_duration(seconds) == words


@pytest.mark.parametrize("typed", ["0s", "10m", "1d1s", "400d", "unlimited"])
def test_a_setting_is_shown_as_it_is_typed(typed):
    assert format_exact_duration(parse_duration(typed)) == typed


@pytest.mark.parametrize(
    "at, words, briefly",
    [
        (
            "2027-03-01T14:20:00Z",
            "2027-03-01 15:20 (in 3h 20m)",
            "Mon 15:20 (in 3h 20m)",
        ),
        (
            "2027-03-01T10:59:55.000000001Z",
            "2027-03-01 11:59:55 (5s ago)",
            "Mon 11:59 (5s ago)",
        ),
        ("2027-03-08T10:00:00Z", "2027-03-08 11:00 (in 6d 23h)", "2027-03-08 11:00"),
        ("2027-07-01T10:00:00Z", "2027-07-01 12:00 (in 121d 23h)", "2027-07-01 12:00"),
    ],
)
def test_times_are_local_and_say_how_far_off_they_are(at, words, briefly):
    assert (phrases.format_time(at), phrases.format_time_briefly(at)) == (
        words,
        briefly,
    )


def test_a_time_beyond_the_local_calendar_stays_in_utc():
    last = "9999-12-31T23:59:59Z"
    assert phrases.format_local_time(last) == last


@pytest.mark.parametrize(
    "ours, zone, is_same",
    [
        ("Europe/Berlin", "Europe/Berlin", True),
        (":/usr/share/zoneinfo/Europe/Berlin", "Europe/Berlin", True),
        ("Etc/UTC", "UTC", True),
        ("UTC", "Etc/UTC", True),
        ("Europe/Berlin", "Asia/Tokyo", False),
    ],
)
def test_the_local_zone_is_recognised(monkeypatch, ours, zone, is_same):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", ours)
        assert phrases.is_local_zone(zone) == is_same


LATE = "skipped: too late (24320s past slot, max_lateness 3600s)"


@pytest.mark.parametrize(
    "status, fields, words",
    [
        ("failed", {}, "failed, exit 3"),
        (
            "skipped",
            {"detail": LATE, "late_seconds": 24320, "limit_seconds": 3600},
            "skipped: too late (6h 45m after it was due, and the limit is 1h)",
        ),
        (
            "timeout",
            {"detail": "timed out after 600s; x", "limit_seconds": 600, "note": "x"},
            "timeout: timed out after 10m; x",
        ),
    ],
)
def test_an_ending_is_in_peoples_units(status, fields, words):
    ending = {"status": status, "detail": None, "exit_code": 3, "signal": None}
    assert format_outcome(ending | fields) == words


@pytest.mark.parametrize(
    "status, detail, words",
    [
        ("skipped", LATE, LATE),
        ("timeout", "timed out after 600s", "timeout: timed out after 600s"),
        ("failed", "ssh timed out after 90s", "failed: ssh timed out after 90s"),
        ("failed", "failed: no disk", "failed: failed: no disk"),
    ],
)
def test_a_detail_with_no_numbers_beside_it_is_shown_as_it_is(status, detail, words):
    ending = {"status": status, "detail": detail, "exit_code": None, "signal": None}
    assert format_outcome(ending) == words


def test_a_checks_last_words_are_left_alone():
    reason = (
        "waiting for its --wait-for check to pass (last try: ssh timed out after 90s)"
    )
    health = {"state": "waiting", "reason": reason, "since": "2027-03-01T10:00:00Z"}
    assert phrases.describe_health({"health": health, "state": {}}).startswith(reason)
