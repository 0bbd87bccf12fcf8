"""Turns the home's notifier setting and a message into a command to run.

The running daemon, a daemon that can't start, and ``doctor`` all ask here, so they
agree on which program is the notifier and on when it has delivered a message.
"""

from collections.abc import Callable

from attrs import frozen

from bosssched.model.snapshot import DESKTOP, NotifierSetting
from bosssched.model.spec import Argv
from bosssched.scheduler.alerts import desktop
from bosssched.scheduler.alerts.message import Message

_TIMEOUT_SECONDS = 60
# A dialog that can't be shown fails at once. One that lasts this long is on screen.
_DIALOG_SECONDS = 5


@frozen
class NotifierCall:
    """One run of the notifier. It has delivered its message if it exits 0."""

    command: Argv
    variables: dict[str, str]
    # A dialog lasts until somebody answers it. If it is still open after wait_seconds,
    # it has delivered its message and is left open. Any other command is then stopped.
    is_dialog: bool

    @property
    def wait_seconds(self) -> int:
        """How long to wait for the command to exit."""
        return _DIALOG_SECONDS if self.is_dialog else _TIMEOUT_SECONDS


def list_notifier_programs(setting: NotifierSetting) -> Argv:
    """Return the programs that *setting* may use, the preferred one first."""
    if setting == DESKTOP:
        return desktop.PROGRAMS
    return setting[:1] if isinstance(setting, tuple) else ()


def plan_notifier_call(
    setting: NotifierSetting, message: Message, is_installed: Callable[[str], object]
) -> NotifierCall | None:
    """Return the call that sends *message*, or None if there is no notifier.

    The user's own command is tried even if it is missing, so that the error says so.
    """
    if isinstance(setting, tuple):
        return NotifierCall(setting, message.variables, is_dialog=False)
    for program in filter(is_installed, list_notifier_programs(setting)):
        command = desktop.build_command(program, message)
        is_dialog = desktop.is_dialog(program, message)
        return NotifierCall(command, message.variables, is_dialog)
    return None
