import json

import pytest

from bosssched.text import counted, did_you_mean, printable, quoted


@pytest.mark.parametrize("character", "\0\n\x1b\x7f\x9b\u2028\u202e\u2066\udce9")
def test_what_a_terminal_would_obey_is_spelled_out(character):
    assert printable(character).startswith("\\")
    assert json.loads(f'"{printable(character, quote=json.dumps)}"') == character


def test_other_text_is_left_alone():
    text = "café 点検 👩‍🔧 \\ '\n"
    assert printable(text, keep="\n") == text


def test_a_quote_is_one_short_line():
    assert quoted("a\nb") == r"'a\nb'"
    assert quoted("x" * 10_000) == f"'{'x' * 80}...'"


@pytest.mark.parametrize("word", ["bakup-Photos", "BACKUP-PHOTOS", "ba"])
def test_a_near_miss_or_a_beginning_gets_a_suggestion(word):
    choices = ["report", "backup-Photos"]
    assert did_you_mean(word, choices) == "; did you mean 'backup-Photos'?"


@pytest.mark.parametrize("word", ["", "zebra"])
def test_a_word_like_no_other_gets_none(word):
    assert did_you_mean(word, ["report"]) == ""


def test_counting():
    assert [counted(n, "job") for n in (0, 1, 1000)] == [
        "0 jobs",
        "1 job",
        "1,000 jobs",
    ]
