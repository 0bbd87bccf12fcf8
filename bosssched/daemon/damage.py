"""Notifies the user, once, that state.json can't be read.

The service manager starts the daemon again and again, so a marker file in live/ records
that the notification was sent. The marker is empty, since even a full disk has room for
that. A notifier that fails is tried again at the next start. No reactor is running yet,
so these functions block.
"""

import fcntl
import os
import time
from contextlib import suppress
from glob import escape, glob
from signal import SIGKILL
from subprocess import DEVNULL, Popen
from zlib import crc32

from bosssched.daemon.signals import install_signal_handlers, received_stop_signals
from bosssched.errors import UnreadableState
from bosssched.home import Home
from bosssched.lookup import expand_program, find_program, resolve_working_directory
from bosssched.scheduler.alerts.message import Message, MessageKind
from bosssched.scheduler.alerts.notifier_call import NotifierCall, plan_notifier_call
from bosssched.store.durable import open_private
from bosssched.store.statefile import read_notifier_from_backup


def notify_of_damage(home: Home, error: UnreadableState) -> None:
    """Run the notifier, unless it has already reported the same cause."""
    # The cause may quote the file's contents, so only doctor shows it.
    text = f"No job can run: state.json can't be read. To see why: {home.cli} doctor"
    message = Message(MessageKind.TROUBLE, text, is_urgent=True)
    # The marker is named after the cause, so a different fault is reported afresh.
    cause = error.cause.replace(home.state, "").encode(errors="replace")
    sending = _build_marker_path(home, "telling")
    sent = _build_marker_path(home, f"told-{crc32(cause):08x}")
    if os.path.exists(sent) or not (call := _plan_call(home, message)):
        return
    with suppress(OSError, ValueError), open(sending, "a", opener=open_private) as file:
        # This fails if another daemon is sending the notification right now.
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.exists(sent) and _run_notifier(call, home):
            # This fails if a successful start has removed the markers meanwhile.
            os.rename(sending, sent)


def remove_damage_markers(home: Home) -> None:
    """Remove the markers after a good read, so that new damage is reported again."""
    for path in glob(escape(_build_marker_path(home, "")) + "*"):
        with suppress(OSError):
            os.unlink(path)


def _build_marker_path(home: Home, name: str) -> str:
    return os.path.join(os.path.dirname(home.pid_file), f"damage-{name}")


def _plan_call(home: Home, message: Message) -> NotifierCall | None:
    """Return the call that sends *message*, with the notifier set in the backup."""
    path = os.environ.get("PATH", os.defpath)
    return plan_notifier_call(
        read_notifier_from_backup(home),
        message,
        lambda name: find_program(name, None, path),
    )


def _run_notifier(call: NotifierCall, home: Home) -> bool:
    """Make *call*, and return whether it delivered the notification.

    It is killed at its timeout or at a stop signal. The exception is a dialog that is
    still open after a few seconds, which counts as delivered and is left open.
    """
    # This also delivers any stop signal that was blocked during the start.
    install_signal_handlers(lambda: None)
    if received_stop_signals:
        return False
    child = Popen(
        [expand_program(call.command[0]), *call.command[1:]],
        stdin=DEVNULL,
        stdout=DEVNULL,
        stderr=DEVNULL,
        cwd=resolve_working_directory(None),
        env=os.environ | call.variables | {"BOSS_SCHED_HOME": home.path},
        start_new_session=True,  # launchd kills the daemon's group when it exits.
    )
    deadline = time.monotonic() + call.wait_seconds
    while (
        child.poll() is None
        and not received_stop_signals
        and time.monotonic() < deadline
    ):
        time.sleep(0.02)
    if child.returncode is None:
        if call.is_dialog and not received_stop_signals:
            return True
        os.killpg(child.pid, SIGKILL)
    return child.wait() == 0
