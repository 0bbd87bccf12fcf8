"""Settings and fixtures for all the tests."""

import gc
import os
import signal
import sys
import tempfile
import time
from subprocess import CompletedProcess

import pytest

from bosssched.cli.main import main
from bosssched.home import Home
from tests.samples import NOW

# These use the real service manager, so they run only when named.
collect_ignore = ["service_manager"]


def pytest_configure():
    cache_bytecode()
    stop_passing_on_ignored_signals()


def cache_bytecode():
    """Let Python write ``__pycache__``, even where the environment says not to.

    Many containers set PYTHONDONTWRITEBYTECODE. The tests start boss-sched over a
    thousand times, and each start would compile its modules again.
    """
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False


def stop_passing_on_ignored_signals():
    """Make sure that the processes that tests start can be ended by these signals.

    A shell's ``&`` ignores SIGINT and SIGQUIT, and ``nohup`` ignores SIGHUP. A child
    inherits an ignored signal, but has the default action for one that its parent
    handles. With a handler that does nothing, pytest itself is still unaffected.
    """
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("starts_first"))


def pytest_collection_finish():
    """Spare the garbage collector from scanning all the collected tests again."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_tool_is_missing((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_tool_is_missing((yield))


def fail_if_tool_is_missing(report):
    """With REQUIRE_TOOLS set, a skip is a failure unless its reason starts "only "."""
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and os.environ.get("REQUIRE_TOOLS"):
        reason = report.longrepr[-1].removeprefix("Skipped: ")
        if not reason.startswith("only "):
            report.outcome = "failed"
            report.longrepr = f"skipped, though REQUIRE_TOOLS is set: {reason}"
    return report


@pytest.fixture
def home():
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        yield Home(directory)


@pytest.fixture
def noon_in_berlin(monkeypatch):
    """The machine's zone is Berlin's, and its clock stands at NOW."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        patch.setattr(time, "time_ns", lambda: NOW)
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def cli(monkeypatch, capsys, noon_in_berlin):
    """Runs the CLI in this process, for a new user with no daemon."""

    def run(*words):
        try:
            code = main([*map(str, words)])
        except SystemExit as exit:
            code = exit.code
        return CompletedProcess(words, code, *capsys.readouterr())

    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        monkeypatch.setenv("HOME", home)
        monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
        monkeypatch.delenv("BOSS_SCHED_HOME", raising=False)
        yield run


@pytest.fixture
def screen(capsys, monkeypatch, noon_in_berlin):
    """Gives the lines printed so far on 80 columns."""
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    return lambda: capsys.readouterr().out.splitlines()
