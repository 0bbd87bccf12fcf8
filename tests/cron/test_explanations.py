import re
from datetime import datetime

import pytest

from bosssched.cron import parse_schedule

DESCRIPTIONS = {
    "* * * * * *": "every second",
    "*/20 * * * * *": "every 20 seconds",
    "* * * * *": "every minute",
    "@hourly": "every hour",
    "0 */6 * * *": "every 6 hours",
    "5 * * * *": "at minute 5 of every hour",
    "5 * * * * *": "at second 5 of every minute",
    "*/90 * * * *": "every hour",
    "*/25 * * * *": "at minutes 0, 25 and 50 of every hour",
    "30 */5 * * *": "every 5 hours from 00:30 to 20:30",
    "* 2 * * *": "every minute from 02:00 to 02:59",
    "*/15 9-17 * * 1-5": "every 15 minutes from 09:00 to 17:45 on weekdays",
    "*/30 1,2,9 * * *": "every 30 minutes from 01:00 to 02:30 and from 09:00 to 09:30",
    "1-9,20 3,4 * * *": "at minutes 1 to 9 and 20 of every hour from 03:00 to 04:59",
    "* 5 * * * *": "every second during minute 5 of every hour",
    "30 2 * * mon-fri": "at 02:30 on weekdays",
    "15 30 2 * * *": "at 02:30:15 every day",
    "0 9,17 * * sat,sun": "at 09:00 and 17:00 on weekends",
    "0 9 * * 0,2-4": "at 09:00 on Tuesdays, Wednesdays, Thursdays and Sundays",
    "0 9 * jun-aug *": "at 09:00 every day from June to August",
    "0 * * may *": "every hour in May",
    "@yearly": "at 00:00 on the 1st of January",
    "0 9 11,22 * *": "at 09:00 on the 11th and 22nd of every month",
    "0 9 */2 5 *": "at 09:00 on every 2nd day from the 1st to the 31st of May",
    "0 9 L,LW 5 *": "at 09:00 on the last weekday and the last day of May",
    "0 9 3W * *": "at 09:00 on the weekday nearest the 3rd of every month",
    "0 9 * * 1#2,5L": "at 09:00 on the second Monday and the last Friday of the month",
    "0 9 13 5 fri": "at 09:00 on the 13th of May, and also on Fridays in May",
    "0 9 29 2 */7": "at 09:00 on the 29th of February, but only on Sundays",
    "0 9 1-31 * fri": "at 09:00 every day",
    "0 9 */1 * fri": "at 09:00 on Fridays",
    "0 9 * * 0-4": "at 09:00, Sunday to Thursday",
    "0 9 * * 5-7,1": "at 09:00, Friday to Monday",
    "0-10 11 * * *": "every minute from 11:00 to 11:10",
    "0-30/5 0 1 * * *": "every 5 seconds from 01:00:00 to 01:00:30",
    "*/30 0 1 * * *": "at 01:00:00 and 01:00:30 every day",
    "*/10 */2 * * *": "every 10 minutes during every 2nd hour from 00:00 to 22:59",
    "* * 4/8 * * *": "every second from 04:00:00 to 04:59:59, from 12:00:00 to "
    "12:59:59 and from 20:00:00 to 20:59:59",
    "*/9 4,9 * * *": "every 9 minutes from 04:00 to 04:54 and from 09:00 to 09:54",
    "1,2,9 1,5,6,9 * * *": "at minutes 1, 2 and 9 of the hours starting at 01:00, "
    "05:00, 06:00 and 09:00",
    "1/5 * * * *": "every 5 minutes from minute 1 to 56 of every hour",
    "0 1-3,5-7 * * *": "every hour from 01:00 to 03:00 and from 05:00 to 07:00",
    "0 0 31 * *": "at 00:00 on the 31st of every month that has one",
    "0 0 1 1,2,11,12 *": "at 00:00 on the 1st of every month from November to February",
    "0 0 * 11 sun#1": "at 00:00 on the first Sunday of November",
    "0 0 1W,15W 1 *": "at 00:00 on the weekdays nearest the 1st and 15th of January",
}


@pytest.mark.parametrize(("text", "english"), DESCRIPTIONS.items())
def test_describe(text, english):
    assert parse_schedule(text, "UTC").describe() == english


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("*/7 * * * *", "not an even interval.*minute 56 is followed by 0"),
        ("0-59/45 * * * *", "minute 45 is followed by 0"),
        ("*/90 * * * *", "not an even interval.*only minute 0"),
        ("*/120 * * * *", "only minute 0"),
        ("*/45 * * * * *", "every minute, so second 45 is followed by 0"),
        ("0 1/5 * * *", "every day, so hour 21 is followed by 1"),
        ("0 0 */10 * *", "starts again every month"),
        ("0 0 * * MON/2", "day of week 7 is followed by 1"),
        ("* 2 * * *", "60 times in each matching hour"),
        ("* */6 * * *", "60 times in each matching hour"),
        ("* 30 2 * * *", "60 times in each matching minute"),
        ("0 9 1-7 * mon", "both day fields.*either"),
        ("*/45 * * * *", "use an interval: --every 45m$"),
        ("0 */36 * * *", "--every 36h$"),
        ("0 0 */14 * *", "--every '14 days' --at TIME$"),
        ("*/40 9 * * *", "--every 40m, though that ignores the other fields$"),
        ("* * 1 * *", "write 0 in each to run once"),
        ("0 0 1 */5 *", "month 11 is followed by 1$"),
        ("* */1 * * *", "the minute field is .*60 times in each matching hour"),
        ("* * 7 * *", "minute and hour fields.* 1,440 times in each matching day"),
        ("* * * * 0", "1,440 times"),
        ("* * * 4 *", "1,440 times"),
        ("* * 5 * * *", "second and minute fields.* 3,600 times"),
        ("0 0 31 * *", "no 31st in February, April, June, September and November"),
        ("0 0 15,30 * *", "no 30th in February,"),
        ("0 0 29 * *", "no 29th in February except in leap years"),
        ("0 0 31W 1-4 *", "no 31st in February and April,"),
        ("0 0 * * fri#5", "write 5L"),
        ("0 0 13 * */7", "only when both match"),
    ],
)
def test_a_common_mistake_gets_one_warning(text, pattern):
    [warning] = parse_schedule(text, "UTC").warnings()
    assert re.search(pattern, warning)


@pytest.mark.parametrize(
    "text",
    [
        *("* * * * * *", "* * * * *", "@weekly", "5/15 */8 * */3 *", "*/60 * * * *"),
        *("0 9-17/5 * * *", "0-59 2 * * *", "0 9 ? * mon", "0 9 1 * ?"),
        *("* 9-17 * * *", "* 9-17 * * sun", "* * * * 1-5", "*/10 * 2 * * *"),
        *("0 0 28-31 * *", "0 0 31 1,3 *", "0 0 29 2 *", "0 0 30,L * *"),
        *("0 0 */1 * 1", "0 0 1-31 * 0-6", "0 * * * 0", "0 0 25,27,29,31 * *"),
    ],
)
def test_a_sound_expression_gets_no_warning(text):
    assert parse_schedule(text, "UTC").warnings() == []


def test_a_starred_step_beside_a_weekday_gets_both_of_its_warnings():
    uneven, both = parse_schedule("0 0 */2 * 1", "UTC").warnings()
    assert "--every '2 days' --at" in uneven
    assert "only when both match" in both


JUMP = "clocks jump from 02:00 to 03:00"


@pytest.mark.parametrize(
    ("text", "slot", "note"),
    [
        ("30 2 * * *", "2027-03-28T03:00+02:00", f"moved from 02:30: {JUMP}"),
        (
            "*/20 2 * * *",
            "2027-03-28T03:00+02:00",
            f"3 slots moved here and run once: {JUMP}",
        ),
        ("0 3 * * *", "2027-03-28T03:00+02:00", None),
        ("30 2 * * *", "2027-03-29T02:30+02:00", None),
        ("0 * * * *", "2027-10-31T02:00+02:00", None),
        (
            "0 * * * *",
            "2027-10-31T02:00+01:00",
            "repeated: clocks go back from 03:00 to 02:00",
        ),
        ("0 * * * *", "2027-10-31T03:00+01:00", None),
        ("0 2 * * *", "2027-10-31T02:00+01:00", None),
    ],
)
def test_a_note_marks_a_moved_or_repeated_slot(text, slot, note):
    schedule = parse_schedule(text, "Europe/Berlin")
    assert schedule.note(datetime.fromisoformat(slot)) == note


def test_a_note_gives_dates_when_a_whole_day_is_skipped():
    schedule = parse_schedule("0 9 * * *", "Pacific/Apia")
    assert schedule.note(datetime.fromisoformat("2011-12-31T00:00+14:00")) == (
        "moved from 2011-12-30 09:00: "
        "clocks jump from 2011-12-30 00:00 to 2011-12-31 00:00"
    )
