"""The environment that children inherit: the daemon's own, plus the login session's.

The user may log in long after the service has started, and a login gives its display
and its key agents only to systemd. So under systemd, the daemon asks for the current
values shortly before each slot, and the slot's run does not wait for the answer. A
child that could not be foreseen, such as a run by hand, waits briefly for a new one.
"""

import math
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

from twisted.internet.defer import Deferred, TimeoutError
from twisted.internet.interfaces import IDelayedCall

from bosssched.daemon.process.identity import read_environment
from bosssched.daemon.process.pool import BlockingCallPool
from bosssched.model.instant import Instant

# The variables by which a program reaches the user's desktop, D-Bus and key agents.
_LOGIN_VARIABLES = {
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"),
    *("XDG_CURRENT_DESKTOP", "XDG_SESSION_DESKTOP", "XDG_SESSION_TYPE"),
    *("SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "GNOME_KEYRING_CONTROL"),
}
_MAX_WAIT_SECONDS = 0.4  # No spawn waits longer for systemd.
_LEAD_SECONDS = 2  # How long before a slot systemd is asked.
_FRESH_SECONDS = _LEAD_SECONDS + 1  # How long a slot's run may use that answer.
# A slot that is further away gets no timer yet, since the machine may sleep before it.
_NEAR_SECONDS = 60


class Environment:
    """Supplies the environment for each spawn.

    ``original`` is the environment that the daemon started with. ``latest`` is the same
    with systemd's most recent login variables.
    """

    def __init__(self, reactor: Any, pool: BlockingCallPool) -> None:
        self._reactor, self._pool = reactor, pool
        # Prefer the kernel's copy, which lacks Python's own changes, such as LC_CTYPE.
        # In the single-file executable, though, that copy has the launcher's changes,
        # which have been undone only in os.environ.
        from_kernel = None if hasattr(sys, "frozen") else read_environment(os.getpid())
        self.original = dict(os.environ) if from_kernel is None else from_kernel
        self.original.pop("__PYVENV_LAUNCHER__", None)  # Python sets it on macOS.
        self.latest = self.original
        self._next_slot: Instant | None = None  # The slot that *_timer* is set for.
        self._timer: IDelayedCall | None = None
        self._fresh_until = -math.inf  # In the reactor's time.
        # ``original`` without the values that systemd has been seen to supply. If
        # systemd unsets such a variable, as at a logout, children no longer get it.
        self._base = self.original
        # Decide this now: systemd may later adopt a daemon that a terminal started.
        self._is_service = self._is_systemd_service()
        if self._is_service:
            reactor.callLater(0, lambda: Deferred.fromCoroutine(self._refresh()))

    def expect_slot(self, slot: Instant, seconds: float) -> None:
        """Arrange to ask systemd shortly before *slot*, which is *seconds* away."""
        if not self._is_service or seconds > _NEAR_SECONDS:
            return
        # If the slot is closer than the lead, as for a job that runs every second, ask
        # halfway to it. Asking at once would slow down the run that is starting now.
        delay = max(seconds - _LEAD_SECONDS, seconds / 2)
        timer = self._timer if self._timer and self._timer.active() else None
        if slot != self._next_slot:
            if timer:
                timer.cancel()
            self._timer = self._reactor.callLater(delay, self._refresh_in_advance)
            self._next_slot = slot
        elif timer and timer.getTime() > self._reactor.seconds() + delay:
            timer.reset(delay)  # The timer stood still while the machine slept.

    async def get_current(self, has_slot: bool) -> dict[str, str]:
        """Return the environment for a new child, after asking systemd if need be.

        Only a run for a slot (*has_slot*) goes by an answer fetched in advance.
        One by hand may follow a change that the user made a moment ago.
        """
        was_foreseen = has_slot and self._reactor.seconds() < self._fresh_until
        if self._is_service and not was_foreseen:
            await self._refresh()
        return self.latest

    def _is_systemd_service(self) -> bool:
        """Return whether systemd itself started this process."""
        # A terminal's children inherit these variables too, so check their values.
        if "SYSTEMD_EXEC_PID" in self.original:  # systemd sets it from version 248.
            return self.original["SYSTEMD_EXEC_PID"] == str(os.getpid())
        return self.original.get("MANAGERPID") == str(os.getppid())

    def _refresh_in_advance(self) -> None:
        """Update ``latest``, and let the next few seconds' slots go by that answer."""

        async def refresh() -> None:
            await self._refresh()
            self._fresh_until = self._reactor.seconds() + _FRESH_SECONDS

        Deferred.fromCoroutine(refresh())

    async def _refresh(self) -> None:
        """Update ``latest``, but stop waiting for that if it takes too long."""
        query = self._pool.run_shared(self._query_systemd)
        with suppress(TimeoutError):
            await query.addTimeout(_MAX_WAIT_SECONDS, self._reactor)

    def _query_systemd(self) -> None:
        """Read the login variables into ``latest``. This runs in a thread."""
        login = {}
        # The service's PATH is the user's choice, and may lack systemctl.
        path = self.original.get("PATH", "/bin")
        env = self.original | {"PATH": f"{path}:{os.defpath}"}
        command = ["systemctl", "--user", "show-environment"]
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            result = subprocess.run(
                command, capture_output=True, check=True, env=env, timeout=30
            )
            for line in result.stdout.splitlines():
                name, _, value = line.partition(b"=")
                if os.fsdecode(name) in _LOGIN_VARIABLES:
                    # systemd may quote a value with C's escapes, as in $'a\tb'. The
                    # decoding gives one character per byte, and latin-1 reverses that.
                    if value.startswith(b"$'"):
                        value = value[2:-1].decode("unicode_escape").encode("latin-1")
                    login[os.fsdecode(name)] = os.fsdecode(value)
            self._base = {
                name: value
                for name, value in self._base.items()
                if login.get(name) != value
            }
            self.latest = self._base | login
