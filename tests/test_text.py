import json

import pytest

from bosssched.text import (
    did_you_mean,
    escape_controls,
    find_last_line,
    format_count,
    quote_text,
    spell_out_duration,
)


@pytest.mark.parametrize("character", "\0\n\x1b\x7f\x9b\u2028\u202e\u2066\udce9")
def test_control_characters_are_escaped(character):
    assert escape_controls(character).startswith("\\")
    assert json.loads(f'"{escape_controls(character, quote=json.dumps)}"') == character


def test_other_text_is_left_alone():
    text = "café 点検 👩‍🔧 \\ '\n"
    assert escape_controls(text, keep="\n") == text


def test_a_quote_is_one_short_line():
    assert quote_text("a\nb") == r"'a\nb'"
    assert quote_text("x" * 10_000) == f"'{'x' * 80}...'"


KEYS = "command cwd env tz at every timeout wait_for max_lateness max_failures disabled"
FIELDS = "command cwd schedule timeout_seconds max_consecutive_failures enabled"
OPTIONS = "-h --home --for --from --tz --dry-run --notify --no-notify"
COMMANDS = "add list stop next edit watch remove resume run-now export install-agent"
IDS = "backup-Photos db1 sync-a sync-b Mail mail report-2"


@pytest.mark.parametrize(
    "choices, words, meant",
    [
        (KEYS, "timoeut timout timeoutt timeaut imeout TIMEOUT timeouts", "timeout"),
        (KEYS, "time-out timeout_seconds TimeoutSec", "timeout"),
        (KEYS, "wait-for waitFor wait wait-fro", "wait_for"),
        (KEYS, "timezone time_zone zt", "tz"),
        (KEYS, "cmd script comand", "command"),
        (KEYS, "dir workdir WorkingDirectory cdw cwdd", "cwd"),
        (KEYS, "time", "at"),
        (KEYS, "max_consecutive_failures max_failure", "max_failures"),
        (FIELDS, "timeout timout timeout_secs timeout_secnds", "timeout_seconds"),
        (FIELDS, "max_failures", "max_consecutive_failures"),
        (OPTIONS, "--dry --dryrun --dry_run", "--dry-run"),
        (OPTIONS, "--form", "--from"),
        (OPTIONS, "--no-notfy", "--no-notify"),
        (COMMANDS, "ls lst lsit lisrt", "list"),
        (COMMANDS, "run run_now", "run-now"),
        (IDS, "bakup-Photos BACKUP-PHOTOS backup", "backup-Photos"),
    ],
)
def test_a_typo_a_prefix_or_another_tools_name_gets_a_hint(choices, words, meant):
    for word in words.split():
        assert did_you_mean(word, choices.split()) == f"; did you mean '{meant}'?", word


@pytest.mark.parametrize(
    "choices, words",
    [
        (KEYS, "timer comment enabled event max_retries wait_until pwd end max"),
        (FIELDS, "timezone disabled disable"),
        (OPTIONS, "-- --host --force --format --to --cmd"),
        (COMMANDS, "top step last text exit patch rename restore import uninstall"),
        (IDS, "db2 db report-3 sync-c sync MAIL backup-music _"),
    ],
)
def test_another_word_or_a_tie_gets_none(choices, words):
    for word in ["", *words.split()]:
        assert did_you_mean(word, choices.split()) == "", word


def test_counting():
    assert [format_count(n, "job") for n in (0, 1, 1000)] == [
        "0 jobs",
        "1 job",
        "1,000 jobs",
    ]


@pytest.mark.parametrize(
    "output, line",
    [
        ("", ""),
        ("one\r\n  two \r\n\r\n", "two"),
        ("no\nIs there a repository at?\n/mnt\n", "Is there a repository at? /mnt"),
        ("10%\r\x1b[K90%\rgave up", "gave up"),
        ("\x1b[1;31merror\n\x1b(B\x1b[m", "error"),
        ("a" * 500 + "b" * 500, "a" * 150 + " ... " + "b" * 150),
    ],
    ids=["empty", "blank lines", "one word", "progress bar", "colours", "long"],
)
def test_the_last_line_of_output(output, line):
    assert find_last_line(output) == line


@pytest.mark.parametrize(
    "seconds, text",
    [(0, "0 seconds"), (3601, "1 hour 1 second"), (400 * 86_400, "400 days")],
)
def test_a_duration_is_spelled_out(seconds, text):
    assert spell_out_duration(seconds) == text
