import pickle

import pytest

from bosssched.cron import CronError, parse_schedule


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("@hourly", "0 * * * *"),
        ("@Daily", "0 0 * * *"),
        ("@midnight", "0 0 * * *"),
        ("@weekly", "0 0 * * 0"),
        ("@monthly", "0 0 1 * *"),
        ("@YEARLY", "0 0 1 1 *"),
        (" @annually\r\n", "0 0 1 1 *"),
        ("0 5 4 * * *", "5 4 * * *"),
        ("05\t04  *\N{NO-BREAK SPACE}* *\n", "5 4 * * *"),
        ("10/20 4 * * *", "10,30,50 4 * * *"),
        ("10-40/20 4 * * *", "10,30 4 * * *"),
        ("*/999 4 * * *", "0 4 * * *"),
        ("5 4 * Mar-MAY,dec *", "5 4 * 3,4,5,12 *"),
        ("5 4 * * 7", "5 4 * * 0"),
        ("5 4 * * fri-sun", "5 4 * * 0,5,6"),
        ("5 4 * * 6-0", "5 4 * * 0,6"),
        ("5 4 * * sun-sun", "5 4 * * 0"),
        ("5 4 * * wed/2", "5 4 * * 0,3,5"),
        ("5 4 ? * 1", "5 4 * * 1"),
        ("5 4 1 * ?", "5 4 1 * *"),
        ("5 4 * * TueL,sun#3", "5 4 * * 7#3,2L"),
        ("5 4 lw,l,9w * *", "5 4 9W,L,LW * *"),
    ],
)
def test_spellings_of_one_schedule_are_equal(text, plain):
    schedule, same = parse_schedule(text, "UTC"), parse_schedule(plain, "UTC")
    assert schedule == same
    assert hash(schedule) == hash(same)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs 5 fields .* has 0"),
        ("1 2 3 4", "needs 5 fields .* has 4"),
        ("1 2 3 4 5 6 2030", "6 with seconds first, and has 7"),
        ("@dayly", "unknown macro '@dayly' .did you mean @daily"),
        ("@weekday", "unknown macro '@weekday'; allowed"),
        ("@biweekly", "unknown macro '@biweekly'; allowed"),
        ("@reboot", "unknown macro '@reboot'; allowed: @hourly"),
        ("@daily backup", "unknown macro"),
        ("75 1 1 * * *", "second field '75'.*out of range; allowed: 0-59"),
        ("1,75 1 * * *", "minute field '1,75': '75' is out of range; allowed: 0-59"),
        ("1 20-24 * * *", "hour field '20-24'.*allowed: 0-23"),
        ("1 22-2 * * *", "hour field '22-2'.*runs backwards"),
        ("1 1 0 * *", "day of month field '0'.*allowed: 1-31, L, LW, 15W"),
        ("1 1 40W * *", "day of month field '40W'.*out of range"),
        ("1 1 3-9W * *", "day of month field '3-9W'"),
        ("1 1 L-2 * *", "day of month field 'L-2'"),
        ("1 1 ?,3 * *", r"day of month field '\?,3'"),
        ("1 1 * march *", "month field 'march'.*allowed: 1-12, JAN-DEC"),
        ("1 1 * nov-feb *", "month field 'nov-feb'.*runs backwards"),
        ("1 1 * ? *", r"month field '\?'"),
        ("1 1 * * 9", "day of week field '9'.*allowed: 0-7, SUN-SAT"),
        ("1 1 * * fri-mon", "day of week field 'fri-mon'.*runs backwards"),
        ("1 1 * * tue#6", "day of week field 'tue#6'.*5#1 to 5#5"),
        ("1 1 * * L", "day of week field 'L'"),
        ("3-9/0 1 * * *", "a step must be 1 or more"),
        ("3,,4 1 * * *", "an item is empty"),
        ("*-5 1 * * *", "minute field"),
        ("+3 1 * * *", "minute field"),
        ("1_1 1 * * *", "minute field"),
        ("\N{ARABIC-INDIC DIGIT THREE} 1 * * *", "minute field"),
        ("0 9 * * mon, tue", "day of week field: .* space .* write 'mon,tue'"),
        ("0 9 - 17 * * *", "hour field: .* write '9-17'"),
        ("* /5 * * * *", r"minute field: .* write '\*/5'"),
        ("0 9 * * mon tue", "month field 'mon'.*with six fields, the first is seconds"),
        ("1 1 31 apr,jun *", "never fires"),
        ("1 1 30W 2 *", "never fires"),
        ("1 1 */40 * 1#2", "never fires"),
        pytest.param("1," * 10**6, "longer than 4096 characters", id="huge"),
    ],
)
def test_an_error_names_the_field_the_text_and_what_is_allowed(text, message):
    with pytest.raises(CronError, match=message):
        parse_schedule(text, "UTC")


@pytest.mark.parametrize(
    ("text", "tz", "field"),
    [
        ("0 24 * * *", "UTC", "hour"),
        ("60 0 0 * * *", "UTC", "second"),
        ("0 9 * * mon, tue", "UTC", "day of week"),
        ("0 0 30 2 *", "UTC", "day of month"),
        ("@daily", "Mars", "tz"),
        ("* * *", "UTC", None),
    ],
)
def test_an_error_has_a_field_for_a_form_to_point_at(text, tz, field):
    with pytest.raises(CronError) as raised:
        parse_schedule(text, tz)
    assert raised.value.field == pickle.loads(pickle.dumps(raised.value)).field == field


def test_a_cron_error_is_a_value_error():
    assert issubclass(CronError, ValueError)
