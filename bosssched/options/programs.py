"""Finds the programs that a command or a shell script runs, and picks the main one.

It relies on short lists of well-known names, and never takes an argument for a program.
"""

import os
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import dropwhile
from typing import NamedTuple

from bosssched.model.shell_words import ASSIGNMENT, BOURNE_SHELLS, SCRIPT_OPTION
from bosssched.options.job_names import find_executed_file, strip_wrappers
from bosssched.options.shell_syntax import (
    mask_quotes_and_comments,
    split_simple_commands,
)


class _Role(IntEnum):
    """What a program does in a script. A lower role is more likely the main work."""

    WORK = 0
    HELPER = 1
    CHORE = 2
    PREPARATION = 3


_ROLES = {
    name: role
    for role, names in {
        # These often only surround the work, or report on it.
        _Role.HELPER: "conda curl find nvm systemctl wget",
        _Role.CHORE: "cat chmod chown cp date echo gzip ln logger mail mkdir mount "
        "mv notify-send printf rm sync tee touch umount yes",
        _Role.PREPARATION: "cd command eval exit export false flock grep mountpoint nc "
        "nm-online on_ac_power pgrep pidof ping popd ps pushd set sleep source test "
        "trap true type ulimit umask unset wait which",
    }.items()
    for name in names.split()
}
# These only supply input, so the program after their '|' may do the main work.
_PIPE_SOURCES = ("cat", "echo", "printf", "yes")
_CONDITION_KEYWORDS = ("if", "elif", "while", "until")
_KEYWORDS = (*_CONDITION_KEYWORDS, "then", "do", "else", "fi", "done", "esac", *"{}!")
# The start of a path such as $DIR/run.sh. Only the file's name matters to us.
_EXPANDED_DIRECTORY = re.compile(r"\A(\$\w+|\$\{.*\}|\$\(.*\))/")
# A ">" that does not just join the two streams, or a pipe to a program that logs.
_REDIRECTED_OUTPUT = re.compile(
    r">(?!>|&[12]|\s*/dev/std)|\|&?\s*(?:\S*/)?(?:logger|systemd-cat|mailx?|sendmail)\b"
)
_VARIABLE = re.compile(r"\A\$\{?(\w+)\}?\Z")


class SimpleCommand(NamedTuple):
    """One program and its arguments, as found in a command or a script."""

    argv: Sequence[str]  # Without wrappers, and with the program as a base name.
    operator: str = ""  # The operator before the command, such as '&&'.
    is_condition: bool = False  # Whether it is the condition of an if or a loop.


def find_main_program(line: str) -> str:
    """Return the file name of the program that does the main work of a shell *line*.

    For ``cd /data && restic backup | logger`` that is ``restic``. If no program is
    found, the result is ``job``.
    """
    best_name, best_role, previous_name = "job", len(_Role), ""
    for argv, operator, is_condition in _find_commands_in_script(line):
        name = find_executed_file(argv)
        role = _ROLES.get(name, _Role.WORK)
        if is_condition:
            role = max(role, _Role.HELPER)
        # A program after a pipe, such as logger, only handles the output of the work.
        is_filter = operator in ("|", "|&") and previous_name not in _PIPE_SOURCES
        # Between equal roles, prefer the second in "prepare && work", and the first
        # otherwise, as in "work || report".
        is_better = role < best_role or (role == best_role and operator == "&&")
        if name and is_better and not is_filter:
            best_name, best_role = name, role
        previous_name = name
    return best_name


def _find_commands_in_script(script: str) -> Iterator[SimpleCommand]:
    """Yield the commands in a shell *script*, without keywords and assignments."""
    is_condition = False
    for operator, words in split_simple_commands(script):
        for word in words:
            if word not in _KEYWORDS:
                break
            if word != "!":
                is_condition = word in _CONDITION_KEYWORDS
        words = [*dropwhile(lambda w: w in _KEYWORDS or ASSIGNMENT.match(w), words)]
        if words and words[0] not in ("for", "case"):
            # Any directory will do, as long as the word still looks like a plain path.
            argv = [_EXPANDED_DIRECTORY.sub("~/", word) for word in words]
            # For a program such as $RESTIC, the variable's name is all that we know.
            argv[0] = _VARIABLE.sub(r"\1", argv[0])
            for inner in find_commands(argv):
                yield SimpleCommand(
                    inner.argv,
                    inner.operator or operator,
                    inner.is_condition or is_condition,
                )


def find_commands(argv: Sequence[str]) -> Iterator[SimpleCommand]:
    """Yield the commands that *argv* runs, looking inside wrappers and ``sh -c``."""
    first, *rest = strip_wrappers(argv)
    # A first word with a space may be a whole command line, and the text after its
    # last '/' may then be part of an argument.
    program = os.path.basename(first) if " " not in first or first[0] in "/~" else ""
    if (script := _find_script(program, rest)) is not None:
        yield from _find_commands_in_script(script)
    else:
        yield SimpleCommand([program, *rest])


def redirects_output(argv: Sequence[str]) -> bool:
    """Return whether *argv* is a shell script that sends output to a file or a log."""
    first, *rest = strip_wrappers(argv)
    script = _find_script(os.path.basename(first), rest) or ""
    return bool(_REDIRECTED_OUTPUT.search(mask_quotes_and_comments(script)))


def _find_script(program: str, arguments: Sequence[str]) -> str | None:
    """Return the script that a shell is given after an option such as -c, if any."""
    from_option = dropwhile(lambda word: not SCRIPT_OPTION.fullmatch(word), arguments)
    after_option = list(from_option)[1:]
    is_shell = program in (*BOURNE_SHELLS, "flock")
    return after_option[0] if is_shell and after_option else None
