import subprocess
from argparse import ArgumentTypeError

import pytest

from bosssched.options import numbers, value_parsing


@pytest.mark.parametrize(
    "read, text",
    [
        *(
            (numbers.parse_whole_number, t)
            for t in ["", "-1", "1.0", "1_0", "9" * 5000]
        ),
        (value_parsing.parse_variable, "NO_SUCH_NAME"),
    ],
)
def test_a_value_that_is_not_clear_is_refused(read, text):
    with pytest.raises(ArgumentTypeError, match="is not"):
        read(text)


def test_a_variable_splits_at_its_first_equals_sign():
    assert value_parsing.parse_variable("A=b=c") == ("A", "b=c")


def test_a_name_alone_takes_the_value_that_the_shell_has(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "a=b")
    assert value_parsing.parse_variable("MY_TOKEN") == ("MY_TOKEN", "a=b")
    with pytest.raises(ArgumentTypeError, match="did you mean 'MY_TOKEN'"):
        value_parsing.parse_variable("MY_TOKN")


@pytest.mark.parametrize(
    "text",
    [
        "test  -d\t/mnt/usb ",
        "[ -d ~/repo ]",
        '[ "a" = "b" ]',
        "~/bin/tell ~ '~/a' \\~/b c~/d ~/'e f'",
        r"""say 'a $b | c' "d 'e' \$f \" \g" h\ i '' \; 5$ a=b""",
        "curl https://example.com/ping?id=1#top \\\n -v",
        "sh -c 'one\ntwo' 'no\xa0break'",
    ],
)
def test_words_are_split_as_the_shell_splits_them(monkeypatch, tmp_path, text):
    monkeypatch.setenv("HOME", "/home/a b")
    shown = subprocess.check_output(
        ["sh", "-c", rf"printf '%s\0' {text}"], cwd=tmp_path, text=True
    )
    assert value_parsing.parse_command(text) == shown.split("\0")[:-1]


@pytest.mark.parametrize("text", ['["a b", "$c"]', ' [ "a b" , "$c" ] '])
def test_a_json_array_is_taken_as_it_is(text):
    assert value_parsing.parse_command(text) == ["a b", "$c"]


@pytest.mark.parametrize(
    "text, cause",
    [
        *(
            (text, "sh -c")
            for text in [
                *("a | b", "a && b", "a;b", "a >f", "a &", "a\nb", "a # b", "A=1 b"),
                *("a $B", 'a "$B"', 'a "${B}"', "a $(b)", "a `b`", "rm *.log"),
            ]
        ),
        ("a\xa0b", "not a plain space"),
        ("a \u201cb c\u201d", "straight quote"),
        ("a 'b", "not closed"),
        ("", "empty"),
        ("[]", "empty"),
        ("[1]", "must be a string"),
        ("['a', 'b']", "straight double quotes"),
        ('[ "a", "b", ]', "does not allow a comma"),
    ],
)
def test_a_command_that_would_not_do_what_it_seems_to_is_refused(text, cause):
    with pytest.raises(ArgumentTypeError, match=cause):
        value_parsing.parse_command(text)


def test_local_is_the_name_of_the_machines_zone(noon_in_berlin):
    assert value_parsing.parse_zone_name("local") == "Europe/Berlin"
