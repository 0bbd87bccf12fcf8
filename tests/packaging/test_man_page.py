"""The man page is valid roff, and shows the texts of ``--help`` unchanged."""

import importlib
import re
import shutil
import subprocess
import sys
from argparse import SUPPRESS

import pytest

from bosssched.cli.main import COMMANDS, _load_command, build_all_parsers
from tests.packaging.conftest import PACKAGING

needs_mandoc = pytest.mark.skipif(not shutil.which("mandoc"), reason="needs mandoc")


@pytest.fixture(autouse=True)
def importable_scripts(monkeypatch):
    monkeypatch.syspath_prepend(PACKAGING)


def format_man_page():
    return importlib.import_module("man_page").format_man_page()


def render(source):
    """Return the text that mandoc shows for *source*, with no bold or underlining."""
    text = subprocess.check_output(["mandoc", "-Tutf8"], input=source.encode()).decode()
    return re.sub(".\b", "", text)


def remove_spaces(text):
    """Remove all white space, so that texts compare equal however they are wrapped."""
    return "".join(text.split())


@needs_mandoc
def test_the_linter_finds_nothing():
    result = subprocess.run(
        ["mandoc", "-Tlint"], input=format_man_page(), capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, "")


@needs_mandoc
def test_it_shows_each_commands_description_example_and_options():
    page = remove_spaces(render(format_man_page()))
    texts = []
    for name in COMMANDS:
        texts += [_load_command(name).__doc__, _load_command(name).example]
    for parser in build_all_parsers():
        for action in parser._actions:
            if action.help != SUPPRESS:
                texts += action.option_strings
                texts.append((action.help or "").partition("%")[0])
    assert [text for text in texts if remove_spaces(text) not in page] == []


def test_it_leaves_out_hidden_options():
    page = format_man_page().replace(r"\-", "-")
    assert "--wait-for" in page
    assert "--ids-for" not in page


def test_it_is_the_same_on_linux_and_macos(monkeypatch):
    format_man_page()  # Import everything while the platform is the real one.
    pages = set()
    for platform in ("linux", "darwin"):
        monkeypatch.setattr(sys, "platform", platform)
        pages.add(format_man_page())
    assert len(pages) == 1


@needs_mandoc
@pytest.mark.parametrize("indent", ["", "  "], ids=["prose", "verbatim"])
@pytest.mark.parametrize(
    "text", ["./run", ".SH X", "'quoted'", r"a\nb \fB \" c", '"a" `b` ~/c ^d --e', "é…"]
)
def test_text_that_looks_like_roff_is_shown_as_it_is(text, indent):
    lines = importlib.import_module("roff").format_paragraphs(indent + text)
    page = render("\n".join([".TH A 1 2027-01-01", ".SH NAME", *lines, ""]))
    assert text in [line.strip() for line in page.splitlines()]
