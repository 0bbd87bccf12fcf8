"""What the manual and the example promise is true."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bosssched.cron import parse_schedule

ROOT = Path(__file__).parents[2]


def python(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True, cwd=ROOT)


@pytest.mark.parametrize("name", ["docs/cron-library.rst", "README.rst"])
def test_the_librarys_examples_run(name):
    page = ROOT / name
    results = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert results.attempted
    assert not results.failed


def test_the_schedules_page_quotes_real_descriptions():
    page = (ROOT / "docs/schedules.rst").read_text(encoding="utf-8")
    rows = re.findall(r"^``(.+)`` +(at \d.*)$", page, re.MULTILINE)
    assert rows
    for text, english in rows:
        assert parse_schedule(text, "UTC").describe() == english


def test_the_example_explains_and_follows_a_schedule():
    lines = python("examples/cron_library.py", "* * * * * *", "UTC").splitlines()
    assert lines[0] == "Runs every second"
    assert [line.split()[0] for line in lines[1:]] == ["coming:"] * 3 + ["fired:"] * 3


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("bosssched.cron", "asyncio attrs difflib inspect logging threading twisted"),
        ("bosssched.cron.aio", "attrs twisted"),
    ],
)
def test_importing_the_library_loads_nothing_that_it_can_do_without(module, unwanted):
    loaded = python(
        "-c",
        f"import sys, zoneinfo; before = set(sys.modules); import {module};"
        "print(*set(sys.modules) - before)",
    ).split()
    assert module in loaded
    assert not set(unwanted.split()) & set(loaded)
