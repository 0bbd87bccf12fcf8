"""Makes the shell command of a crontab line end as a run should.

Cron ignores the exit code and lets background work go on. Here a false guard would
count as a failure and background work would be stopped, so the command is adapted.
"""

import os
import re

from bosssched.importers.shared.draft import NOTHING_TO_DO
from bosssched.options.shell_syntax import BOURNE, bare, flat, steps

_GUARD = re.compile(r"\s*(! +)?((/usr)?/bin/)?(test|\[\[?|command +-v)\s")
_LONE_AMPERSAND = re.compile(r"(?<![&<>|])&(?!&)")
_ONLY_REDIRECTIONS = re.compile(r"(\s*[0-9]*[<>]+&?\s*[^\s;&|<>()]+)*+\s*")
_BACKGROUND_IN_QUOTES = re.compile(r"""sh\s+-\w*c\s.*[^&<>|]&[\s>'"]""")
_SENDS_BOTH_STREAMS = re.compile(
    r"(?:[^>]|2>&1)*?(?<!\s[0-9])(&>>?\s*+[^\s()<>]++)(?![^\s)])[^>]*"
)

# bash takes '&>' for a redirection and has nothing to wait for, even as sh.
_WAIT_IF_ANY = '\n_code=$?; [ "$!" ] || exit $_code; wait $!'
# The substitution ends once every descendant has closed descriptor 9.
_WAIT_FOR_ALL = 'exec 8>&1; exit "$("$@" 9>&1 >&8; echo $?)" # Waits for all it starts.'


def shell_argv(shell: str, command: str, may_start_a_server: bool = False) -> list[str]:
    """Runs *command*, and waits for the work that it leaves in the background."""
    name = os.path.basename(shell)
    knows_both_streams = name in ("bash", "zsh")
    if name in BOURNE and not knows_both_streams:
        command = _with_portable_redirections(command)
    text = bare(command).replace("&>", " >") if knows_both_streams else bare(command)
    _, *after_ampersands = _LONE_AMPERSAND.split(text)
    escapes = may_start_a_server or bool(_BACKGROUND_IN_QUOTES.search(command))
    match after_ampersands:
        case [rest] if name in BOURNE and _ONLY_REDIRECTIONS.fullmatch(rest):
            # This also gives the exit code of the work.
            command += _WAIT_IF_ANY if rest.startswith(">") else "\nwait $!"
        case [*_, rest] if rest.strip() != "wait":
            escapes = True
    argv = [shell, "-c", command]
    return ["/bin/sh", "-c", _WAIT_FOR_ALL, "sh", *argv] if escapes else argv


def may_hide_a_failure(shell: str, script: str) -> bool:
    """Whether the *script* of ``shell_argv`` has an ``&>`` that dash leaves unseen."""
    may_be_dash = os.path.basename(shell) in ("sh", "dash")
    if may_be_dash and "&>" in bare(script) and not script.endswith(_WAIT_IF_ANY):
        return True
    return bool(re.search(r"\bsh\s+-\w*c\s.*&>", script))


def _with_portable_redirections(command: str) -> str:
    """``work &> log`` as ``work > log 2>&1``, which every sh reads alike.

    In ``work > dump &> log`` and ``work 2&>1``, that would take the output from where
    dash has always put it, so those stay.
    """
    pieces, done = [], 0
    for step, _, start in steps(flat(bare(command), but_groups=True)):
        if found := _SENDS_BOTH_STREAMS.fullmatch(step):
            ampersand, end = (start + each for each in found.span(1))
            pieces += [command[done:ampersand].rstrip(" "), " "]
            pieces += [command[ampersand + 1 : end], " 2>&1"]
            done = end
    return "".join(pieces) + command[done:]


def with_skipping_guard(command: str) -> str:
    """``GUARD && work`` as ``GUARD || exit NOTHING_TO_DO; work``."""
    parts = list(steps(flat(bare(command))))
    guards = 0
    for step, operator, _ in parts[:-1]:
        if not _GUARD.match(step) or operator not in ("&&", "||"):
            break
        guards += 1
    if not guards or parts[guards - 1][1] != "&&":
        return command
    # After any of these operators, the line goes on when the guard is false.
    if {operator for _, operator, _ in parts[guards:-1]} & {"||", ";", "&"}:
        return command
    start = parts[guards][2]
    guard, work = command[: start - len("&&")].rstrip(), command[start:].lstrip()
    return f"{guard} || exit {NOTHING_TO_DO}; {work}"
