"""Makes the shell command of a crontab line end as a run should.

Cron ignores the exit code and lets background work go on. Here a false guard would
count as a failure and background work would be stopped, so the command is adapted.
"""

import os
import re
from collections.abc import Iterator

from bosssched.cli.importers.batch import NOTHING_TO_DO

_BOURNE = ("sh", "ash", "dash", "ksh", "bash", "zsh")
_QUOTED = re.compile(
    r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`|\$\{[^{}]*\}|(?<![^\s;&|])#.*"""
)
_TOKEN = re.compile(r"\[\[ .*? \]\]|&&|\|[|&]|[<>][&|]|&>|[;&|()]|[^\s;&|()<>]+")
_OPERATORS = ("&&", "||", "|", "|&", ";", "&")
_OPENERS = ("{", "if", "for", "while", "until", "case")
_CLOSERS = ("}", "fi", "done", "esac")
_BEFORE_A_COMMAND = (*_OPERATORS, *_OPENERS, "(", "!", "then", "do", "else")
_GUARD = re.compile(r"\s*(! +)?((/usr)?/bin/)?(test|\[\[?|command +-v)\s")
_PREPARATIONS = ("cd", "export", "set", "sleep", "source", "umask", ".")
_LONE_AMPERSAND = re.compile(r"(?<![&<>|])&(?!&)")
_ONLY_REDIRECTIONS = re.compile(r"(\s*[0-9]*[<>]+&?\s*[^\s;&|<>()]+)*+\s*")
_BACKGROUND_IN_QUOTES = re.compile(r"""sh\s+-\w*c\s.*[^&<>|]&[\s>'"]""")

# The substitution ends once every descendant has closed descriptor 9.
_WAIT_FOR_ALL = 'exec 8>&1; exit "$("$@" 9>&1 >&8; echo $?)" # Waits for all it starts.'


def shell_argv(shell: str, command: str, may_start_a_server: bool = False) -> list[str]:
    """Runs *command*, and waits for the work that it leaves in the background."""
    name, bare = os.path.basename(shell), _bare(command)
    if name in ("bash", "zsh"):
        bare = bare.replace("&>", " >")
    _, *after_ampersands = _LONE_AMPERSAND.split(bare)
    escapes = may_start_a_server or bool(_BACKGROUND_IN_QUOTES.search(command))
    match after_ampersands:
        case [rest] if name in _BOURNE and _ONLY_REDIRECTIONS.fullmatch(rest):
            command += "\nwait $!"  # This also gives the exit code of the work.
        case [*_, rest] if rest.strip() != "wait":
            escapes = True
    argv = [shell, "-c", command]
    return ["/bin/sh", "-c", _WAIT_FOR_ALL, "sh", *argv] if escapes else argv


def program_of(command: str) -> str:
    """The program that does the work, roughly, and never one of its arguments."""
    preparation = "job"
    for step, _, start in _steps(_flat(_bare(command))):
        words = (each for each in re.finditer(r"\S+", step) if "=" not in each[0])
        if (word := next(words, None)) and not _GUARD.match(step):
            path = command[start + word.start() : start + word.end()]
            name = os.path.basename(path.strip("'\""))
            if path.startswith(("(", "{ ")):
                return program_of(path.lstrip("({ ").rstrip(")} "))
            if name in _PREPARATIONS:
                preparation = name
            elif re.fullmatch(r"[\w.+@-]+", name):
                return name
    return preparation


def is_inside_a_word(command: str, index: int) -> bool:
    """Whether the shell reads *index* as inside a word, as in quotes or ``$(…)``."""
    return bool(re.search(r"[^\s;&|]\Z", _flat(_bare(command))[:index]))


def with_skipping_guard(command: str) -> str:
    """``GUARD && work`` as ``GUARD || exit NOTHING_TO_DO; work``."""
    steps = list(_steps(_flat(_bare(command))))
    guards = 0
    for step, operator, _ in steps[:-1]:
        if not _GUARD.match(step) or operator not in ("&&", "||"):
            break
        guards += 1
    if not guards or steps[guards - 1][1] != "&&":
        return command
    # After any of these operators, the line goes on when the guard is false.
    if {operator for _, operator, _ in steps[guards:-1]} & {"||", ";", "&"}:
        return command
    start = steps[guards][2]
    guard, work = command[: start - len("&&")].rstrip(), command[start:].lstrip()
    return f"{guard} || exit {NOTHING_TO_DO}; {work}"


def _bare(command: str) -> str:
    """*command* with quoted text and its comment blanked out, in place."""
    return _QUOTED.sub(
        lambda found: (" " if found[0][0] == "#" else "_") * len(found[0]), command
    )


def _flat(bare: str) -> str:
    """*bare* with what is inside parentheses, braces, ifs and loops blanked out too."""
    flat, depth, start, previous = list(bare), 0, 0, ";"
    for token in _TOKEN.finditer(bare):
        word, is_command = token[0], previous in _BEFORE_A_COMMAND
        if word == "(" or (is_command and word in _OPENERS):
            start = start if depth else token.start()
            depth += 1
        elif depth and (word == ")" or (is_command and word in _CLOSERS)):
            depth -= 1
            if not depth:
                flat[start : token.end()] = "_" * (token.end() - start)
        previous = word
    return "".join(flat)


def _steps(flat: str) -> Iterator[tuple[str, str, int]]:
    """Each simple command, the operator after it, and where it starts."""
    start = 0
    for token in _TOKEN.finditer(flat):
        if token[0] in _OPERATORS:
            yield flat[start : token.start()], token[0], start
            start = token.end()
    if flat[start:].strip():
        yield flat[start:], "", start
