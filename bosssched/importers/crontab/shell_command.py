"""Adapts the shell command of a crontab line, so that its run gets the right status.

Cron ignores the exit code, and lets background processes go on. boss-sched would count
a false guard (the test in ``test -e flag && work``) as a failure, and would stop
background processes when the shell exits.
"""

import os
import re

from bosssched.importers.shared.draft import SKIP_EXIT_CODE
from bosssched.model.shell_words import BOURNE_SHELLS
from bosssched.options.shell_syntax import (
    mask_nested_commands,
    mask_quotes_and_comments,
    split_at_operators,
)

# The start of a test, such as "test -e x", "! [ -f x ]" or "command -v x".
_GUARD = re.compile(r"\s*(! +)?((/usr)?/bin/)?(test|\[\[?|command +-v)\s")
# An '&' that is not part of '&&', '>&', '<&' or '|&'.
_LONE_AMPERSAND = re.compile(r"(?<![&<>|])&(?!&)")
# Nothing, or text such as " >log 2>&1".
_ONLY_REDIRECTIONS = re.compile(r"(\s*[0-9]*[<>]+&?\s*[^\s;&|<>()]+)*+\s*")
# An '&' in the script of a nested shell, as in: sh -c 'work &'
_BACKGROUND_IN_QUOTES = re.compile(r"""sh\s+-\w*c\s.*[^&<>|]&[\s>'"]""")
# A command whose only redirection of stdout is '&> FILE', which is group 1.
_SENDS_BOTH_STREAMS = re.compile(
    r"(?:[^>]|2>&1)*?(?<!\s[0-9])(&>>?\s*+[^\s()<>]++)(?![^\s)])[^>]*"
)

# Appended to a command with '&>'. dash runs such a command in the background, so wait
# for it. bash, even when called as sh, reads a redirection and runs the command in the
# foreground. Then $! is empty, and the command's own exit code is used.
_WAIT_IF_ANY = '\n_code=$?; [ "$!" ] || exit $_code; wait $!'
# Descriptor 9 is the pipe of the $(...), which every descendant inherits. So the
# substitution ends only once all of them have exited or closed it. Descriptor 8 keeps
# the real stdout for the command.
_WAIT_FOR_ALL = 'exec 8>&1; exit "$("$@" 9>&1 >&8; echo $?)" # Waits for all it starts.'


def build_shell_argv(
    shell: str, command: str, may_start_server: bool = False
) -> list[str]:
    """Return an argv that runs *command* in *shell*, and waits for background work.

    A command that ends in its only ``&`` gets a ``wait``. Any other use of ``&`` gets a
    wrapper that waits for every descendant. So does any command if *may_start_server*
    is true, since a script may put its server in the background.
    """
    name = os.path.basename(shell)
    supports_ampersand_redirect = name in ("bash", "zsh")
    if name in BOURNE_SHELLS and not supports_ampersand_redirect:
        command = _make_redirections_portable(command)
    # Where '&>' is a redirection, hide its '&', which starts no background work.
    text = (
        mask_quotes_and_comments(command).replace("&>", " >")
        if supports_ampersand_redirect
        else mask_quotes_and_comments(command)
    )
    _, *after_ampersands = _LONE_AMPERSAND.split(text)
    needs_wrapper = may_start_server or bool(_BACKGROUND_IN_QUOTES.search(command))
    match after_ampersands:
        case [rest] if name in BOURNE_SHELLS and _ONLY_REDIRECTIONS.fullmatch(rest):
            # Unlike a plain "wait", "wait $!" gives the exit code of the work.
            command += _WAIT_IF_ANY if rest.startswith(">") else "\nwait $!"
        case [*_, rest] if rest.strip() != "wait":
            needs_wrapper = True
    argv = [shell, "-c", command]
    return ["/bin/sh", "-c", _WAIT_FOR_ALL, "sh", *argv] if needs_wrapper else argv


def can_hide_failure(shell: str, script: str) -> bool:
    """Return whether *script* has an ``&>`` whose command could fail unnoticed.

    dash reads ``work &> log`` as ``work &``, and so loses its exit code. *script* is
    the last word of the result of ``build_shell_argv``.
    """
    may_be_dash = os.path.basename(shell) in ("sh", "dash")
    if (
        may_be_dash
        and "&>" in mask_quotes_and_comments(script)
        and not script.endswith(_WAIT_IF_ANY)
    ):
        return True
    # The script of a nested shell, as in: sh -c 'work &> log'
    return bool(re.search(r"\bsh\s+-\w*c\s.*&>", script))


def _make_redirections_portable(command: str) -> str:
    """Rewrite ``work &> log`` as ``work > log 2>&1``, which every sh reads alike.

    ``work > dump &> log`` and ``work 2&>1`` stay as they are, because rewriting them
    would move the output from where dash has always put it.
    """
    pieces, copied_to = [], 0
    for step, _, start in split_at_operators(
        mask_nested_commands(mask_quotes_and_comments(command), keep_groups=True)
    ):
        if match := _SENDS_BOTH_STREAMS.fullmatch(step):
            ampersand, end = (start + offset for offset in match.span(1))
            pieces += [command[copied_to:ampersand].rstrip(" "), " "]
            pieces += [command[ampersand + 1 : end], " 2>&1"]
            copied_to = end
    return "".join(pieces) + command[copied_to:]


def make_guard_skip(command: str) -> str:
    """Rewrite ``GUARD && work`` as ``GUARD || exit SKIP_EXIT_CODE; work``.

    A guard is one or more tests, such as ``test``, ``[`` or ``command -v``. Return
    *command* unchanged if it starts with none, or if a false guard does not end it.
    """
    parts = list(
        split_at_operators(mask_nested_commands(mask_quotes_and_comments(command)))
    )
    guard_count = 0
    for step, operator, _ in parts[:-1]:
        if not _GUARD.match(step) or operator not in ("&&", "||"):
            break
        guard_count += 1
    if not guard_count or parts[guard_count - 1][1] != "&&":
        return command
    # After any of these operators, the line goes on when the guard is false.
    if {operator for _, operator, _ in parts[guard_count:-1]} & {"||", ";", "&"}:
        return command
    start = parts[guard_count][2]
    guard, work = command[: start - len("&&")].rstrip(), command[start:].lstrip()
    return f"{guard} || exit {SKIP_EXIT_CODE}; {work}"
