"""Tells the owner, once, that state.json can't be read.

The service manager starts us again and again, so an empty file in live/ notes what
has been told: even a full disk has room for that. A notifier that fails is tried
again at the next start. No reactor runs yet, so this simply waits.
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
from bosssched.lookup import expand_program, find_program, working_directory
from bosssched.model.snapshot import DESKTOP
from bosssched.model.spec import Argv
from bosssched.scheduler.alerts import desktop
from bosssched.scheduler.alerts.message import Message, News
from bosssched.scheduler.alerts.notifier import TIMEOUT_SECONDS
from bosssched.store.durable import open_private
from bosssched.store.statefile import backed_up_notifier


def tell_of_damage(home: Home, error: UnreadableState) -> None:
    # The cause may quote the file, so it is left to doctor.
    text = f"No job can run: state.json can't be read. To see why: {home.cli} doctor"
    message = Message(News.TROUBLE, text, is_urgent=True)
    cause = error.cause.replace(home.state, "").encode(errors="replace")
    telling, told = _note(home, "telling"), _note(home, f"told-{crc32(cause):08x}")
    if os.path.exists(told) or not (command := _command(home, message)):
        return
    with suppress(OSError, ValueError), open(telling, "a", opener=open_private) as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Another may be telling.
        variables = message.variables | {"BOSS_SCHED_HOME": home.path}
        if not os.path.exists(told) and _is_taken(command, variables):
            os.rename(telling, told)  # It has gone if a good start came meanwhile.


def forget_damage(home: Home) -> None:
    for path in glob(escape(_note(home, "")) + "*"):
        with suppress(OSError):
            os.unlink(path)


def _note(home: Home, name: str) -> str:
    return os.path.join(os.path.dirname(home.pids), f"damage-{name}")


def _command(home: Home, message: Message) -> Argv | None:
    if (setting := backed_up_notifier(home)) != DESKTOP:
        return setting if isinstance(setting, tuple) else None
    path = os.environ.get("PATH", os.defpath)
    found = [each for each in desktop.PROGRAMS if find_program(each, None, path)]
    return desktop.command(found[0], message) if found else None


def _is_taken(command: Argv, variables: dict[str, str]) -> bool:
    install_signal_handlers(
        lambda: None
    )  # This also lets through those that were held.
    if received_stop_signals:
        return False
    child = Popen(
        [expand_program(command[0]), *command[1:]],
        stdin=DEVNULL,
        stdout=DEVNULL,
        stderr=DEVNULL,
        cwd=working_directory(None),
        env=os.environ | variables,
        start_new_session=True,  # launchd ends our own group as we exit.
    )
    is_dialog = desktop.is_dialog(command)
    seconds = desktop.DIALOG_PROOF_SECONDS if is_dialog else TIMEOUT_SECONDS
    deadline = time.monotonic() + seconds
    while (
        child.poll() is None
        and not received_stop_signals
        and time.monotonic() < deadline
    ):
        time.sleep(0.02)
    if child.returncode is None:
        if is_dialog and not received_stop_signals:
            return True
        os.killpg(child.pid, SIGKILL)
    return child.wait() == 0
