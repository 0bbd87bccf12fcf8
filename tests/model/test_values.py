"""Instants, and the tail of a run's output."""

import pytest

from bosssched.model.instant import format_instant, parse_instant
from bosssched.model.streams import Tail


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("2027-03-01T09:00:00.123456780Z", "2027-03-01T09:00:00.123456780Z"),
        ("2027-03-01T09:00:00.25+05:30", "2027-03-01T03:30:00.250Z"),
        ("2027-03-01T09:00:00.0001Z", "2027-03-01T09:00:00.000100Z"),
        ("2027-03-01T09:00:00.000000001Z", "2027-03-01T09:00:00.000000001Z"),
        ("9999-12-31T23:59:59.999999999Z", "9999-12-31T23:59:59.999999999Z"),
        ("2027-03-01t09:00:00.000z", "2027-03-01T09:00:00Z"),
        ("1969-12-31 23:59:59.5-00:00", "1969-12-31T23:59:59.500Z"),
        ("0001-01-01T00:00:00Z", "0001-01-01T00:00:00Z"),
    ],
)
def test_an_instant_is_stored_in_utc_with_every_decimal(text, stored):
    assert format_instant(parse_instant(text)) == stored


@pytest.mark.parametrize(
    ("chunks", "text"),
    [
        ([b"ab", b"cd"], "abcd"),
        ([b"ab", b"cde"], "[... 1 bytes truncated ...]\nbcde"),
        ([b"a", b"0123456789"], "[... 7 bytes truncated ...]\n6789"),
        ([b"\xc3", b"\xa9\xff"], "é\ufffd"),
    ],
)
def test_a_tail_keeps_the_end_and_counts_the_rest(chunks, text):
    tail = Tail(limit=4)
    for chunk in chunks:
        tail.write(chunk)
    assert tail.text() == text
