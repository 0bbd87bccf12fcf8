"""Recognises shells, and shell syntax, in a command that is already a list of words.

This module never splits text. For that, see ``options/shell_quoting.py``, which splits
a command that will run without a shell, and ``options/shell_syntax.py``, which finds
the commands in a script that a real shell will run.
"""

import re
from collections.abc import Sequence

# The warning for has_shell_syntax. It quotes no argument, since any may be a secret.
NO_SHELL_WARNING = (
    "no shell reads the arguments, so '>', '|', '*' and '~' are plain text"
)

# The shells with sh's syntax.
BOURNE_SHELLS = ("sh", "ash", "dash", "ksh", "bash", "zsh")
C_SHELLS = ("csh", "tcsh")
ASSIGNMENT = re.compile(r"\w+=")  # The start of a word such as LANG=C.
# The option that gives a shell its script, as in "sh -c" and "bash -lc".
SCRIPT_OPTION = re.compile(r"-(?=[a-z]*c)[a-z]+|--command")

# The patterns from here on are compiled on first use, so that commands start sooner.

# A redirection such as ">", ">>log", "2>&1" or "<", or one of | & && ||. Not ">=3".
_OPERATOR = r"[12&]?>(?:[^\s=]\S*)?|[<|&]|&&|\|\|"
_HOME_PATH = r"~/.*|\$HOME\b\S*"  # Such as ~/bin or $HOME/bin.
# An absolute path with a "*", such as /tmp/*.log. If the first "*" follows a dot, as in
# /api/.*, the word is probably a regex, and does not match.
_WILDCARD = r"/[\w./-]*+(?<!\.)\*[\w./*-]*"

# Shells, and programs that pass the value of their -c option to a shell.
_SHELLS = (
    *BOURNE_SHELLS,
    *C_SHELLS,
    "mksh",
    "fish",
    "su",
    "runuser",
    "flock",
    "script",
)
# These hand their arguments to a shell, or give ">" and "|" a meaning of their own.
_PROGRAMS_WITH_SHELL_SYNTAX = ("ssh", "tmux", "watch", "parallel", "expr", "tr")
_SEARCH_TOOLS = ("grep", "egrep", "fgrep", "rg")
# An option whose value is a field separator, as in "cut -d '|'" and "awk -F '|'".
_SEPARATOR_OPTION = r"-[dFst]|--[a-z-]*(?:delimiter|separator)"
# An option whose value is a pattern, such as find's -path and rsync's --exclude.
_PATTERN_OPTION = r"-[a-z-]*(?:path|name|clude|glob|filter|ignore)|-[ex]"


def has_shell_syntax(argv: Sequence[str]) -> bool:
    """Return whether an argument, such as ``>`` or ``~/x``, seems meant for a shell.

    A job runs without a shell, so such an argument is probably a mistake. But many
    programs take these characters on purpose, so a doubtful case returns False.
    """
    has_seen_shell = False
    program = ""  # The base name of the last word so far that is not an option.
    for two_back, previous, word in zip(["", *argv], argv, argv[1:], strict=False):
        # In "rsync -e ssh", the words that follow are not for ssh.
        if not previous.startswith("-"):
            program = "" if two_back == "-e" else previous.rpartition("/")[2]
        has_seen_shell = has_seen_shell or program in _SHELLS
        if program in _PROGRAMS_WITH_SHELL_SYNTAX:
            return False
        if has_seen_shell and SCRIPT_OPTION.fullmatch(word):
            return False  # As in "sh -c": a shell will read what follows.
        if _is_meant_for_shell(word, previous, program):
            return True
    return False


def _is_meant_for_shell(word: str, previous: str, program: str) -> bool:
    """Return whether *word* is an operator, a wildcard or a path from ``~``.

    An operator or a wildcard does not count if *program* or the *previous* word shows
    that it is a search pattern or a field separator.
    """
    if re.fullmatch(_OPERATOR, word):
        is_separator = re.fullmatch(_SEPARATOR_OPTION, previous)
        return not (program in _SEARCH_TOOLS or is_separator)
    if re.fullmatch(_WILDCARD, word):
        return not (program in _SEARCH_TOOLS or re.fullmatch(_PATTERN_OPTION, previous))
    return bool(re.fullmatch(_HOME_PATH, word))
