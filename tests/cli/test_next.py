import json

import pytest


def test_it_gives_the_description_and_five_slots_from_now_in_the_local_zone(cli):
    description, first, *rest = cli("next", "30 2 * * 1-5").stdout.splitlines()
    assert description == "at 02:30 on weekdays (Europe/Berlin)"
    assert first == "  Tue 2027-03-02 02:30:00 +0100"
    assert len(rest) == 4


def preview(cli, expr, start, count):
    done = cli("--json", "next", expr, "--from", start, "--count", count)
    return json.loads(done.stdout)["next"]


def test_a_slot_that_a_clock_change_moved_is_marked(cli):
    usual, moved = preview(cli, "30 2 * * *", "2027-03-27 02:30", 2)
    assert usual == {
        "at": "2027-03-27T01:30:00Z",
        "local": "2027-03-27T02:30:00+01:00",
        "note": None,
    }
    assert moved["local"] == "2027-03-28T03:00:00+02:00"
    assert moved["note"].startswith("moved from 02:30")


def test_a_slot_that_a_clock_change_repeated_is_marked(cli):
    lines = cli("next", "30 * * * *", "--from", "2027-10-31 01:45").stdout.splitlines()
    assert lines[1] == "  Sun 2027-10-31 02:30:00 +0200"
    assert lines[2].startswith("  Sun 2027-10-31 02:30:00 +0100  (repeated")


def test_a_slot_a_moment_before_the_start_is_left_out(cli):
    [slot] = preview(cli, "* * * * * *", "2027-01-01T00:00:00.1Z", 1)
    assert slot["at"] == "2027-01-01T00:00:01Z"


@pytest.mark.parametrize(
    "expr, slip",
    [
        ("*/7 * * * *", "not an even interval"),
        ("* 2 * * *", "60 times"),
        ("0 0 1 * mon", "either"),
    ],
)
def test_slips_are_warned_of_on_stderr(cli, expr, slip):
    done = cli("--json", "next", expr)
    assert list(json.loads(done.stdout)) == ["description", "next"]
    assert slip in done.stderr


@pytest.mark.parametrize(
    "words, cause",
    [
        (["61 * * * *"], "minute"),
        (["0 0 30 2 *"], "never fires"),
        (["@daily", "--tz", "Mars"], "--tz: unknown time zone"),
        (["@daily", "--from", "soon"], "--from: 'soon'"),
        (["@yearly", "--from", "9999-06-01T00:00:00Z"], "no slot is left"),
    ],
)
def test_bad_input_is_one_line(cli, words, cause):
    done = cli("next", *words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr
