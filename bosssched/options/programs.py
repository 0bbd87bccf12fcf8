"""Tells which programs a command runs, and what they are for.

It goes by short lists of names, and never takes an argument for a program.
"""

import os
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import dropwhile
from typing import NamedTuple

from bosssched.model.shell_words import ASSIGNMENT, BOURNE, SCRIPT_OPTION
from bosssched.options.job_names import file_run_by, unwrapped
from bosssched.options.shell_syntax import simple_commands


class _Role(IntEnum):
    """The lower it is, the more likely a program is what its line is there for."""

    WORK = 0
    AID = 1
    CHORE = 2
    PREPARATION = 3


_ROLES = {
    name: role
    for role, names in {
        # These often only surround the work, or report on it.
        _Role.AID: "conda curl find nvm systemctl wget",
        _Role.CHORE: "cat chmod chown cp date echo gzip ln logger mail mkdir mount "
        "mv notify-send printf rm sync tee touch umount yes",
        _Role.PREPARATION: "cd command eval exit export false flock grep mountpoint nc "
        "nm-online on_ac_power pgrep pidof ping popd ps pushd set sleep source test "
        "trap true type ulimit umask unset wait which",
    }.items()
    for name in names.split()
}
_FEEDERS = ("cat", "echo", "printf", "yes")
_OPENS_A_CONDITION = ("if", "elif", "while", "until")
_KEYWORDS = (*_OPENS_A_CONDITION, "then", "do", "else", "fi", "done", "esac", *"{}!")
_DIRECTORY_FROM_THE_SHELL = re.compile(r"\A(\$\w+|\$\{.*\}|\$\(.*\))/")
_VARIABLE = re.compile(r"\A\$\{?(\w+)\}?\Z")


class SimpleCommand(NamedTuple):
    argv: Sequence[str]  # Its program is a base name, and is no wrapper.
    operator: str = ""  # The one that comes before it.
    is_a_condition: bool = False


def program_of(line: str) -> str:
    """The file name of the program that does the work of a shell's *line*."""
    chosen, best, previous = "job", len(_Role), ""
    for argv, operator, is_a_condition in _in_line(line):
        name = file_run_by(argv)
        role = max(_ROLES.get(name, _Role.WORK), _Role.AID * is_a_condition)
        is_a_filter = operator in ("|", "|&") and previous not in _FEEDERS
        # Of two equals, the one before '&&' prepares and the one after '||' reports.
        is_better = role < best or (role == best and operator == "&&")
        if name and is_better and not is_a_filter:
            chosen, best = name, role
        previous = name
    return chosen


def _in_line(line: str) -> Iterator[SimpleCommand]:
    is_a_condition = False
    for operator, words in simple_commands(line):
        for word in words:
            if word not in _KEYWORDS:
                break
            if word != "!":
                is_a_condition = word in _OPENS_A_CONDITION
        words = [*dropwhile(lambda w: w in _KEYWORDS or ASSIGNMENT.match(w), words)]
        if words and words[0] not in ("for", "case"):
            argv = [_DIRECTORY_FROM_THE_SHELL.sub("~/", word) for word in words]
            argv[0] = _VARIABLE.sub(r"\1", argv[0])  # Its name is all that we know.
            for inner in find_commands(argv):
                yield SimpleCommand(
                    inner.argv,
                    inner.operator or operator,
                    inner.is_a_condition or is_a_condition,
                )


def find_commands(argv: Sequence[str]) -> Iterator[SimpleCommand]:
    """Yield the commands that *argv* runs, looking inside wrappers and ``sh -c``."""
    first, *rest = unwrapped(argv)
    # In a program with a space, what follows the last '/' may be an argument.
    program = os.path.basename(first) if " " not in first or first[0] in "/~" else ""
    lines = [*dropwhile(lambda word: not SCRIPT_OPTION.fullmatch(word), rest)][1:]
    if lines and program in (*BOURNE, "flock"):
        yield from _in_line(lines[0])
    else:
        yield SimpleCommand([program, *rest])
