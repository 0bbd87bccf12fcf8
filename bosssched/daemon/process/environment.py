"""The environment that children inherit: the daemon's own, plus the login session's.

The user may log in long after the service has started, and a login gives its display
and its key agents only to systemd. So under systemd, each spawn asks systemd for the
current values.
"""

import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

from twisted.internet.defer import Deferred, TimeoutError

from bosssched.daemon.process.identity import read_environment
from bosssched.daemon.process.pool import BlockingCallPool

# The variables by which a program reaches the user's desktop, D-Bus and key agents.
_LOGIN_VARIABLES = {
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"),
    *("XDG_CURRENT_DESKTOP", "XDG_SESSION_DESKTOP", "XDG_SESSION_TYPE"),
    *("SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "GNOME_KEYRING_CONTROL"),
}
_SLOW_SECONDS = 0.2  # systemd counts as slow if it takes longer to answer.
_MAX_WAIT_SECONDS = 0.4  # No spawn waits longer for systemd.
_REFRESH_SECONDS = 5  # How often systemd is asked while it is slow.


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
        self._is_slow = False
        # ``original`` without the values that systemd has been seen to supply. If
        # systemd unsets such a variable, as at a logout, children no longer get it.
        self._base = self.original
        # Decide this now: systemd may later adopt a daemon that a terminal started.
        self._is_service = self._is_systemd_service()
        if self._is_service:
            self._timer = reactor.callLater(0, self._refresh)

    async def get_current(self, has_slot: bool) -> dict[str, str]:
        """Return the environment for a new child, after asking systemd if need be.

        While systemd is slow, a run for a slot (*has_slot*) does not wait, since it
        would start late. It gets systemd's previous answer.
        """
        if self._is_service:
            refreshed = self._refresh()
            if not (has_slot and self._is_slow):
                await refreshed
        return self.latest

    def _is_systemd_service(self) -> bool:
        """Return whether systemd itself started this process."""
        # A terminal's children inherit these variables too, so check their values.
        if "SYSTEMD_EXEC_PID" in self.original:  # systemd sets it from version 248.
            return self.original["SYSTEMD_EXEC_PID"] == str(os.getpid())
        return self.original.get("MANAGERPID") == str(os.getppid())

    def _refresh(self) -> Deferred[None]:
        """Update ``latest``, and fire when that is done or has taken too long.

        While systemd is slow this repeats on a timer, so that the previous answer stays
        fresh.
        """

        async def refresh() -> None:
            query = self._pool.run_shared(self._query_systemd)
            try:
                seconds = await query.addTimeout(_MAX_WAIT_SECONDS, self._reactor)
                self._is_slow = seconds > _SLOW_SECONDS
            except TimeoutError:
                self._is_slow = True
            if self._is_slow and not self._timer.active():
                self._timer = self._reactor.callLater(_REFRESH_SECONDS, self._refresh)

        return Deferred.fromCoroutine(refresh())

    def _query_systemd(self) -> float:
        """Read the login variables into ``latest``. This runs in a thread.

        Return how many seconds systemd took to answer, or to fail.
        """
        started_at, login = self._reactor.seconds(), {}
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
        return float(self._reactor.seconds() - started_at)
