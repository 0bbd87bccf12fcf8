"""Asks the user questions that take a yes or a no."""

import sys
from collections.abc import Iterable
from typing import TextIO

from bosssched.cli.printing import write
from bosssched.errors import SchedulerError
from bosssched.text import escape_controls, quote_text


def ask_yes_or_no(question: str, default: bool, keyboard: TextIO | None = None) -> bool:
    """Ask *question* on stderr, and return whether the answer is yes.

    The answer is read from *keyboard*, or else from stdin. An empty line means
    *default*, and the end of the input means no.
    """
    keyboard = keyboard or sys.stdin
    write(sys.stderr, escape_controls(question) + " ")
    # sys.stdin is None if the process was started with it closed.
    answer = keyboard.readline() if keyboard else ""
    if not (answer and keyboard.isatty()):
        write(sys.stderr, "\n")  # No terminal has echoed the end of the line.
    return answer.strip().lower() in ("y", "yes") or (default and answer == "\n")


def confirm_removal(ids: Iterable[str], keyboard: TextIO | None = None) -> None:
    """Ask whether to remove these jobs, and raise SchedulerError unless it is a yes."""
    names = ", ".join(map(quote_text, ids))
    if not ask_yes_or_no(f"Remove {names}, history included? [y/N]", False, keyboard):
        raise SchedulerError("the removal was not confirmed, so nothing was changed")
