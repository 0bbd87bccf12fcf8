"""Recognises shells, and shell syntax, in a command that is already a list of words.

This module never splits text. For that, see ``options/shell_quoting.py``, which splits
a command that will run without a shell, and ``options/shell_syntax.py``, which finds
the commands in a script that a real shell will run.
"""

import re
from collections.abc import Sequence

# It quotes no argument, since any may be a secret.
NO_SHELL = "no shell reads the arguments, so '>', '|', '*' and '~' are plain text"

BOURNE = ("sh", "ash", "dash", "ksh", "bash", "zsh")  # The shells with sh's syntax.
C_SHELLS = ("csh", "tcsh")
ASSIGNMENT = re.compile(r"\w+=")  # The start of a word such as LANG=C.
# The option that gives a shell its script, as in "sh -c" and "bash -lc".
SCRIPT_OPTION = re.compile(r"-(?=[a-z]*c)[a-z]+|--command")

_OPERATOR = re.compile(r"[12&]?>(?:[^\s=]\S*)?|[<|&]|&&|\|\|")
_HOME = re.compile(r"~/.*|\$HOME\b\S*")
_WILDCARD = re.compile(r"/[\w./-]*+(?<!\.)\*[\w./*-]*")  # With ".*" it is a regex.

_SHELLS = (*BOURNE, *C_SHELLS, "mksh", "fish", "su", "runuser", "flock", "script")
# These hand their arguments to a shell, or have such operators of their own.
_READERS = ("ssh", "tmux", "watch", "parallel", "expr", "tr")
_SEARCHERS = ("grep", "egrep", "fgrep", "rg")
_BEFORE_A_SEPARATOR = re.compile(r"-[dFst]|--[a-z-]*(?:delimiter|separator)")
_BEFORE_A_PATTERN = re.compile(r"-[a-z-]*(?:path|name|clude|glob|filter|ignore)|-[ex]")


def has_shell_words(argv: Sequence[str]) -> bool:
    """Many programs take such text on purpose, so a doubtful case is false."""
    is_in_a_shell, subject = False, ""  # The subject is the last word but for options.
    for earlier, before, word in zip(["", *argv], argv, argv[1:], strict=False):
        # In "rsync -e ssh", the words that follow are not for ssh.
        if not before.startswith("-"):
            subject = "" if earlier == "-e" else before.rpartition("/")[2]
        is_in_a_shell = is_in_a_shell or subject in _SHELLS
        if subject in _READERS or (is_in_a_shell and SCRIPT_OPTION.fullmatch(word)):
            return False
        if _is_for_a_shell(word, before, subject):
            return True
    return False


def _is_for_a_shell(word: str, before: str, subject: str) -> bool:
    if _OPERATOR.fullmatch(word):
        return not (subject in _SEARCHERS or _BEFORE_A_SEPARATOR.fullmatch(before))
    if _WILDCARD.fullmatch(word):
        return not (subject in _SEARCHERS or _BEFORE_A_PATTERN.fullmatch(before))
    return bool(_HOME.fullmatch(word))
