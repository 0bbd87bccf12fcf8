import sys

import pytest

from bosssched.cli.output.screen import (
    Row,
    apply_style,
    join_styled,
    measure_width,
    prevent_wrapping,
    print_fields,
    print_table,
)

HOSTILE = "[red]a\x1b[2J\u202e"


@pytest.mark.parametrize(
    "text, columns", [("abc", 3), ("毎週", 4), ("e\u0301", 1), ("🍵", 2)]
)
def test_width_is_in_the_terminals_columns(text, columns):
    assert measure_width(text) == columns


def test_wide_and_coloured_cells_line_up(screen, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    cells = ["毎週", join_styled(apply_style("a", "ok"), "b"), "abcde"]
    print_table(["A", "B"], [Row([cell, "|"]) for cell in cells])
    assert {measure_width(line.partition("|")[0]) for line in screen()[1:]} == {7}


def test_a_table_that_is_too_wide_is_not_padded_to_its_longest_id(screen):
    print_table(["A", "B", "C"], [Row(["i" * 30, "m" * 78, "c"])])
    assert screen()[0].startswith("A  B")


def test_a_table_keeps_its_columns_at_80_and_cuts_nothing(screen):
    long_id, long_word, middle = "i" * 70, "w" * 60, "m" * 50
    print_table(
        ["A", "B", "C"],
        [
            Row(["a", middle, "one two three four five six seven"]),
            Row([long_id, middle, "c"], ["点検 " * 20]),
            Row(["a", middle, long_word]),
        ],
    )
    assert screen()[1:] == [
        f"a  {middle}  one two three four five",
        " " * 55 + "six seven",
        long_id,
        f"   {middle}  c",
        " " + " 点検" * 15,
        " " + " 点検" * 5,
        f"a  {middle}",
        f"  {long_word}",
    ]


def test_a_command_is_not_wrapped_so_that_it_can_be_pasted(screen):
    words = "word " * 30 + "end"
    print_fields([("a", words), ("fix", prevent_wrapping(words))])
    *wrapped, whole = screen()
    assert (len(wrapped), whole) == (3, f"fix  {words}")


def test_users_text_stays_text(screen):
    print_table(["A", "B"], [Row([HOSTILE, HOSTILE], [HOSTILE], [HOSTILE])])
    print_fields([("label", HOSTILE), ("", apply_style(HOSTILE, None))])
    assert "".join(screen()).count(r"[red]a\x1b[2J\u202e") == 6


@pytest.mark.parametrize(
    "terminal, variable, coloured",
    [(True, "OTHER", True), (True, "NO_COLOR", False), (False, "FORCE_COLOR", False)],
)
def test_colour_is_for_terminals(screen, monkeypatch, terminal, variable, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv(variable, "1")
    print_fields([("status", apply_style("failed", "failed"))])
    assert ("\x1b[" in screen()[0]) == coloured


@pytest.mark.parametrize(
    "line, shown",
    [
        ("1%\r\x1b[K50%\r\x1b[2K100%\r", "100%"),
        ("\x1b[31mred", "\x1b[31mred\x1b[0m"),
        ("a\x1b[1K\x1b[1Ab", r"a\x1b[1Ab"),
    ],
)
def test_quoted_output_keeps_to_its_side_of_the_bar(screen, monkeypatch, line, shown):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table(["A", "B"], [Row(["a", "b"], output=[line])])
    assert screen()[-1] == f"  | {shown}"
