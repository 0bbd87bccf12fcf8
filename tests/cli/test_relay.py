"""What a terminal and a pipe get of a job's output."""

import sys

import pytest

from bosssched.cli.output.relay import OutputRelay

GREEN, RESET = "\x1b[32m", "\x1b[0m"


@pytest.fixture
def terminal(screen, capsys, monkeypatch):
    """Makes stdout a terminal, and gives what it gets of some chunks and our line."""

    def shown(*chunks):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        with OutputRelay() as relay:
            for chunk in chunks:
                relay.write("stdout", chunk)
            relay.print_own_line("stdout", "end")
        return capsys.readouterr().out

    return shown


@pytest.mark.parametrize(
    "text, shown",
    [
        ("plain\n", "plain\n"),
        ("a\r\nb\r\n", "a\r\nb\r\n"),
        (f"{GREEN}ok", f"{GREEN}ok{RESET}\n"),
        (f"{GREEN}ok\n\x1b[m", f"{GREEN}ok\n\x1b[m{RESET}"),
        ("\x1b[38:2::1:2:3;8mx\n", f"\x1b[38:2::1:2:3;8mx\n{RESET}"),
        ("1%\r\x1b[K2%\r", "1%\r\x1b[K2%\r\n"),
        ("\x1b[?25l1%\x1b[2K\x1b[1G2%\n\x1b[?25h", "1%\x1b[2K\r2%\n"),
        (f"{GREEN}a\x1b(B\x1b[m\x0f\n", f"{GREEN}a\x1b[m\n{RESET}"),  # From tput.
        ("cut\x1b[3", "cut\\x1b[3\n"),
    ],
)
def test_colours_and_redrawing_pass_wherever_a_chunk_ends(terminal, text, shown):
    assert terminal(*text) == f"{shown}end\n"
    for cut in range(len(text)):
        assert terminal(text[:cut], text[cut:]) == f"{shown}end\n"


@pytest.mark.parametrize(
    "text",
    [
        "\x1b[A",
        "\x1b[2J",
        "\x1b[1;1H",
        "\x1b[>4;2m",
        "\x1b[?1049h",
        "\x1b]0;title\x07",
        "\x1bc",
        "\x9b2J",
        "\b\x0e\u202e",
        "\x1b[" + "1" * 100 + "m",
    ],
    ids=ascii,
)
def test_all_else_is_escaped(terminal, text):
    assert terminal(text) == terminal(*text) == f"{ascii(text)[1:-1]}\nend\n"


def test_dropping_a_sequence_does_not_join_its_neighbours_into_another(terminal):
    assert terminal("\x1b\x1b[?25l[2J") == "\\x1b[2J\nend\n"


@pytest.mark.parametrize(
    "name, value, shown",
    [
        ("NO_COLOR", "1", "a\r\x1b[Kb\n"),
        ("NO_COLOR", "", f"{GREEN}a\r\x1b[Kb\n{RESET}"),
        ("TERM", "dumb", "a\rb\n"),
    ],
)
def test_unwanted_colours_are_dropped(terminal, monkeypatch, name, value, shown):
    monkeypatch.setenv(name, value)
    assert terminal(f"{GREEN}a\r\x1b[Kb\n") == f"{shown}end\n"


def test_no_colour_hides_the_line_about_a_gap(terminal):
    gap = "\n[... 5 bytes truncated ...]\n"
    assert f"{RESET}{gap}" in terminal("\x1b[8ma", f"{gap}b")


def test_a_pipe_gets_the_text_as_it_is(capsys):
    text = f"{GREEN}1%\r\n\x1b[2J\r\x1b["
    with OutputRelay() as relay:
        relay.write("stdout", text)
    assert capsys.readouterr().out == text
    relay.print_own_line("stdout", "end")
    assert capsys.readouterr().out == "\nend\n"
