"""Finds the crontab lines whose output cron mailed, and words the remark about them.

Some lines exist only for that mail, such as one that prints a warning when a disk is
nearly full. As jobs they succeed silently, so the user must learn how to be notified.
"""

import os
import re
from collections.abc import Iterable

from bosssched.model.shell_words import ASSIGNMENT
from bosssched.options.shell_syntax import (
    mask_nested_commands,
    mask_quotes_and_comments,
    split_at_operators,
)
from bosssched.text import quote_text

# A redirection of output. The groups are the descriptor or '&' before the '>', the '&'
# after it, and the target.
_REDIRECTION = re.compile(r"((?<!\S)[0-9]|&|)>[>|]?(&?)\s*([^\s<>&]+)")
_DESCRIPTOR_BY_TARGET = {"/dev/stdout": "1", "/dev/stderr": "2"}
# Commands that print nothing unless they fail, so that nobody redirects them.
_SILENT_COMMANDS = (
    *("cd", "export", ".", "source", "set", "umask", "sleep", "wait", "exit"),
    *("test", "[", "[[", "true", ":", "logger", "systemd-cat", "mail", "mailx"),
)


def can_print_output(script: str) -> bool:
    """Return whether a command in *script* leaves stdout or stderr for cron to mail.

    Only the top level is read, so redirections inside a group or a nested shell don't
    count. At worst, that gives a remark that was not needed.
    """
    masked = mask_nested_commands(mask_quotes_and_comments(script))
    inherited = {"1", "2"}  # The descriptors that lead to cron.
    for step, operator, _ in split_at_operators(masked):
        piped = {"|": {"1"}, "|&": {"1", "2"}}.get(operator, set())
        mailed = _apply_redirections(step, inherited - piped)
        words = [
            word
            for word in _REDIRECTION.sub(" ", step).split()
            if word != "!" and not ASSIGNMENT.match(word)
        ]
        is_silent = not words or os.path.basename(words[0]) in _SILENT_COMMANDS
        if words == ["exec"]:  # Its redirections hold for the rest of the script.
            inherited = mailed
        elif mailed & {"1", "2"} and not is_silent:
            return True
    return False


def _apply_redirections(step: str, mailed: set[str]) -> set[str]:
    """Return the descriptors that lead to cron after the redirections in *step*.

    *mailed* are those that did before. The order matters: ``2>&1 >log`` leaves stderr.
    """
    for descriptor, ampersand, target in _REDIRECTION.findall(step):
        is_copy = ampersand and (target.isdecimal() or target == "-")
        copied = target if is_copy else _DESCRIPTOR_BY_TARGET.get(target)
        # '&>FILE' and '>&FILE' redirect both streams.
        is_both = descriptor == "&" or (ampersand and not is_copy)
        changed = {"1", "2"} if is_both else {descriptor or "1"}
        mailed = mailed | changed if copied in mailed else mailed - changed
    return mailed


def format_mail_remark(lines: str, recipients: Iterable[str | None]) -> str:
    """Return the remark about *lines*, which is text such as ``lines 1, 3 of FILE``.

    *recipients* are the values of MAILTO at those lines, with None where it is not set.
    """
    names = " or ".join(
        "you" if recipient is None else quote_text(recipient)
        for recipient in dict.fromkeys(recipients)
    )
    return (
        f"cron mailed any output of {lines} to {names}, but boss-sched sends no mail. "
        "You are notified when a job fails, and 'boss-sched logs ID' shows its output. "
        "To be notified of the output of successful runs too, give the job an "
        "on_success hook that reads the files $BOSS_SCHED_STDOUT_FILE and "
        '$BOSS_SCHED_STDERR_FILE. See "Show a job\'s output on the desktop" in '
        "docs/recipes.rst"
    )
