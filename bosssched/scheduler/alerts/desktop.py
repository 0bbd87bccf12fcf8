"""Puts a message on the desktop, so that trouble does not pass unseen.

A desktop takes a notice whether or not anybody sees it. It may show it for ten
seconds, drop it under "do not disturb", or, on a Mac that has not allowed notices,
show nothing. So trouble asks to stay, and an urgent message gets past all three.
"""

from bosssched.model.spec import Argv
from bosssched.scheduler.alerts.message import Message, News

PROGRAMS = ("osascript", "notify-send")  # The first that is found is used.
# A dialog that can't be shown fails at once. One that lasts this long is on screen.
DIALOG_PROOF_SECONDS = 5

_NOTICE = 'display notification (item 1 of argv) with title "boss-sched"'
# With no default button, a Return that was meant for another window is ignored.
_DIALOG = 'display dialog (item 1 of argv) with title "boss-sched" buttons {"Dismiss"}'
# notify-send reads both backslash escapes and markup in a body.
_AS_PLAIN_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\\": "\\\\"})


def command(program: str, message: Message) -> Argv:
    """Give the command that shows *message* through one of the PROGRAMS."""
    if program == "osascript":
        show = _DIALOG if message.is_urgent else _NOTICE
        return program, "-e", "on run argv", "-e", show, "-e", "end run", message.text
    options: Argv = ()
    if message.is_urgent:
        options = ("-u", "critical", "-t", "0")
    elif message.kind in (News.TROUBLE, News.TEST):
        options = ("-t", "0")
    return program, *options, "--", "boss-sched", message.text.translate(_AS_PLAIN_TEXT)


def is_dialog(command: Argv) -> bool:
    """Whether the command lasts until somebody answers it."""
    return _DIALOG in command
