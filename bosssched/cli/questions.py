"""Asks a person for a yes or a no."""

import sys
from collections.abc import Iterable
from typing import TextIO

from bosssched.cli.printing import write
from bosssched.errors import SchedulerError
from bosssched.text import printable, quoted


def agrees(question: str, default: bool, keyboard: TextIO | None = None) -> bool:
    """The answer comes from *keyboard*, or else stdin. Its end counts as a no."""
    keyboard = keyboard or sys.stdin
    write(sys.stderr, printable(question) + " ")
    answer = keyboard.readline() if keyboard else ""
    if not (answer and keyboard.isatty()):
        write(sys.stderr, "\n")
    return answer.strip().lower() in ("y", "yes") or (default and answer == "\n")


def confirm_removal(ids: Iterable[str], keyboard: TextIO | None = None) -> None:
    names = ", ".join(map(quoted, ids))
    if not agrees(f"Remove {names}, history included? [y/N]", False, keyboard):
        raise SchedulerError("removing a job needs a yes; nothing was changed")
