import shutil
import subprocess

import pytest

from bosssched.importers.crontab.shell_command import build_shell_argv, make_guard_skip
from bosssched.importers.shared.draft import SKIP_EXIT_CODE

SHELLS = pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])


def exit_code(shell, command, home):
    # With no pipe to hold on to, only the shell itself is waited for.
    return subprocess.call(
        build_shell_argv(shell, make_guard_skip(command)),
        cwd=home,
        stdout=subprocess.DEVNULL,
    )


@SHELLS
@pytest.mark.parametrize(
    "guard",
    [
        "test -e flag",
        "/bin/test -e flag -a ! -d 'a && b'",
        "[ $(true && echo 1; true) = 2 ]",
        "! test -d .",
        "command -v no-such-program >/dev/null 2>&1",
        "command -v no-such-program &>/dev/null && test -e flag",
        "test -d . && test -e flag",
        "test -e flag || test -e other",
    ],
)
@pytest.mark.parametrize(
    "work",
    [
        "touch ran # || a comment",
        "cd . && touch ran | cat;",
        "if true; then touch ran; fi",
        "{ touch ran; true || false; }",
        "(touch ran; true) &",
    ],
)
def test_a_false_guard_is_a_skip(shell, guard, work, home):
    assert exit_code(shell, f"{guard} && {work}", home) == SKIP_EXIT_CODE
    assert not (home / "ran").exists()


@SHELLS
@pytest.mark.parametrize(
    "command, code",
    [
        ("test -d . && exit 7", 7),
        ("test -d . && false", 1),
        ("test -d . && cd nowhere && true || exit 3", 3),
        ("test -e flag && true || exit 4", 4),
        ("test -e flag && true; exit 5", 5),
        ("test -e flag || exit 6", 6),
        ("test -e flag", 1),
        ("false && test -d . && true", 1),
        ("testify && true", 127),
    ],
)
def test_any_other_end_keeps_its_exit_code(shell, command, code, home):
    assert exit_code(shell, command, home) == code


@SHELLS
@pytest.mark.parametrize(
    "command, code",
    [
        ("work &", 3),
        ("work > log 2>&1 & # later", 3),
        ("work &> log", 3),
        ("work &>> log", 3),
        ("test -d . && work &", 3),
        ("work & exit 4", 4),
        ("work & true &", 0),
        ("for x in 1; do work & done", 0),
        ("(work &); exit 5", 5),
        ("(true; work & > log)", 0),
        ("sh -c 'work &'", 0),
        ("work & exec true", 0),
    ],
)
def test_background_work_is_waited_for(shell, command, code, home, stand_in):
    stand_in("work", "sleep 0.05; touch done; exit 3")
    assert exit_code(shell, command.replace("work", "bin/work"), home) == code
    assert (home / "done").exists()


@pytest.fixture(params=["dash", "bash"])
def sh(request, home):
    """A shell under the name of sh, as it is on one system or another."""
    shell = shutil.which(request.param) or pytest.skip(f"needs {request.param}")
    (home / "sh").symlink_to(shell)
    return str(home / "sh")


@pytest.mark.parametrize(
    "command",
    [
        *("work &> log", "work &>>log # why", "true; work &> 'the log'"),
        *("work &> log && true", "work &>log &", "(work &> log)", "{ work; } &> log"),
        *("work &> $(echo a b | tr -d ' ').log", "true &> log && work &>> log"),
        *("work > dump &> log", "work > dump 2&>1", "work 2&>1"),
        "work 2>&1 &> log && true",
    ],
)
def test_a_failure_shows_however_sh_reads_both_streams(sh, command, home, stand_in):
    stand_in("work", "exit 3")
    assert exit_code(sh, command.replace("work", "bin/work"), home) == 3


def test_both_streams_reach_their_file_under_every_sh(sh, home):
    assert exit_code(sh, "{ echo 1; echo 2 >&2; } &> log; echo 3 &>>log", home) == 0
    assert (home / "log").read_text() == "1\n2\n3\n"


@pytest.mark.parametrize("command", ["work > dump &> log", "work > dump 2&>1"])
def test_output_that_dash_sent_elsewhere_is_not_moved(command):
    assert build_shell_argv("/bin/sh", command)[2].startswith(command)


@pytest.mark.parametrize(
    "command",
    ["a && b >log 2>&1", "get 'x?a&b' \"&\" \\& # this & that", "a & b & wait"],
)
def test_a_line_that_needs_nothing_stays_as_it_is(command):
    assert build_shell_argv("/bin/sh", command) == ["/bin/sh", "-c", command]
