"""Spots the arguments that only a shell would read, in a command that has no shell.

Many programs take such text on purpose, so a doubtful case draws no warning.
"""

import re
from collections.abc import Sequence

# It quotes no argument, since any may be a secret.
NO_SHELL = "no shell reads the arguments, so '>', '|', '*' and '~' are plain text"

_OPERATOR = re.compile(r"[12&]?>(?:[^\s=]\S*)?|[<|&]|&&|\|\|")
_HOME = re.compile(r"~/.*|\$HOME\b\S*")
_WILDCARD = re.compile(r"/[\w./-]*+(?<!\.)\*[\w./*-]*")  # With ".*" it is a regex.

_SHELL = re.compile(r"(?:a|ba|da|k|mk|z|c|tc|fi)?sh|su|runuser|flock|script")
_BEFORE_A_SCRIPT = re.compile(r"-(?=[a-z]*c)[a-z]+|--command")
# These hand their arguments to a shell, or have such operators of their own.
_READERS = ("ssh", "tmux", "watch", "parallel", "expr", "tr")
_SEARCHERS = ("grep", "egrep", "fgrep", "rg")
_BEFORE_A_SEPARATOR = re.compile(r"-[dFst]|--[a-z-]*(?:delimiter|separator)")
_BEFORE_A_PATTERN = re.compile(r"-[a-z-]*(?:path|name|clude|glob|filter|ignore)|-[ex]")


def has_shell_words(argv: Sequence[str]) -> bool:
    is_in_a_shell, subject = False, ""  # The subject is the last word but for options.
    for earlier, before, word in zip(["", *argv], argv, argv[1:], strict=False):
        # In "rsync -e ssh", the words that follow are not for ssh.
        if not before.startswith("-"):
            subject = "" if earlier == "-e" else before.rpartition("/")[2]
        is_in_a_shell = is_in_a_shell or bool(_SHELL.fullmatch(subject))
        if subject in _READERS or (is_in_a_shell and _BEFORE_A_SCRIPT.fullmatch(word)):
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
