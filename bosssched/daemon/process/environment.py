"""The environment that children inherit: what the daemon was given, and the login's.

A login may come long after the service has started, and it tells only systemd of
its display and its agents. So under systemd, each spawn asks for those afresh.
"""

import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

from twisted.internet.defer import Deferred, TimeoutError

from bosssched.daemon.process.identity import environment_of
from bosssched.daemon.process.pool import Pool

# By these a program reaches the user's desktop, bus and agents.
_LOGIN_VARIABLES = {
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"),
    *("XDG_CURRENT_DESKTOP", "XDG_SESSION_DESKTOP", "XDG_SESSION_TYPE"),
    *("SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "GNOME_KEYRING_CONTROL"),
}
_SLOW_SECONDS = 0.2
_LONGEST_WAIT_SECONDS = 0.4
_ASK_AGAIN_SECONDS = 5


class Environment:
    """While systemd is slow, a run for a slot takes its last answer and does not wait.

    It is then asked every few seconds, to keep that answer fresh.
    """

    def __init__(self, reactor: Any, pool: Pool) -> None:
        self._reactor, self._pool = reactor, pool
        # The kernel's copy lacks Python's own changes, such as LC_CTYPE. But in the
        # single file it has the launcher's, and os.environ has been put right.
        original = None if hasattr(sys, "frozen") else environment_of(os.getpid())
        self.given = dict(os.environ) if original is None else original
        self.given.pop("__PYVENV_LAUNCHER__", None)  # Python sets it on macOS.
        self.latest = self.given  # The last child inherited this.
        self._is_slow = False
        # This leaves out what came from systemd, which may drop it again.
        self._lasting = self.given
        # This is settled now, since systemd may later adopt a terminal's daemon.
        self._is_service = self._is_systemd_service()
        if self._is_service:
            self._timer = reactor.callLater(0, self._ask)

    async def current(self, has_slot: bool) -> dict[str, str]:
        if self._is_service:
            answer = self._ask()
            if not (has_slot and self._is_slow):
                await answer
        return self.latest

    def _is_systemd_service(self) -> bool:
        # A terminal's children inherit these variables too, so check their values.
        if "SYSTEMD_EXEC_PID" in self.given:  # systemd sets it from version 248.
            return self.given["SYSTEMD_EXEC_PID"] == str(os.getpid())
        return self.given.get("MANAGERPID") == str(os.getppid())

    def _ask(self) -> Deferred[None]:
        async def ask() -> None:
            asked = self._pool.share(self._read)
            try:
                seconds = await asked.addTimeout(_LONGEST_WAIT_SECONDS, self._reactor)
                self._is_slow = seconds > _SLOW_SECONDS
            except TimeoutError:
                self._is_slow = True
            if self._is_slow and not self._timer.active():
                self._timer = self._reactor.callLater(_ASK_AGAIN_SECONDS, self._ask)

        return Deferred.fromCoroutine(ask())

    def _read(self) -> float:
        """In a thread. Returns how long systemd took to answer, or to fail."""
        began, login = self._reactor.seconds(), {}
        # The service's PATH is the user's choice, and may lack systemctl.
        env = self.given | {"PATH": f"{self.given.get('PATH', '/bin')}:{os.defpath}"}
        command = ["systemctl", "--user", "show-environment"]
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            done = subprocess.run(
                command, capture_output=True, check=True, env=env, timeout=30
            )
            for line in done.stdout.splitlines():
                name, _, value = line.partition(b"=")
                if os.fsdecode(name) in _LOGIN_VARIABLES:
                    if value.startswith(b"$'"):  # It is quoted, with C's escapes.
                        value = value[2:-1].decode("unicode_escape").encode("latin-1")
                    login[os.fsdecode(name)] = os.fsdecode(value)
            self._lasting = {
                k: v for k, v in self._lasting.items() if login.get(k) != v
            }
            self.latest = self._lasting | login
        return float(self._reactor.seconds() - began)
