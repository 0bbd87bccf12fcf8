"""A blocking client of the control socket, for the CLI and for any program."""

from __future__ import annotations

import json
import os
import socket
import stat
import time

from bosssched.errors import BadRequest, NotRunning, SchedulerError
from bosssched.home import Home

TYPE_CHECKING = False  # Importing typing would add a tenth to a command's time.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

__all__ = ["Client", "NotRunning", "SchedulerError"]

# A daemon that was started with us has opened its doorbell within this time.
_START_SECONDS = 0.5


class Client:
    """Talks to the daemon of one home, with a connection for each request."""

    def __init__(
        self, home: str | os.PathLike[str] | None = None, timeout: float = 30
    ) -> None:
        self.home = Home(home)
        self.timeout = timeout
        self._home_was_given = home is not None

    @property
    def cli(self) -> str:
        """How to call boss-sched on this home, for advice that can be pasted."""
        from shlex import quote

        option = f" --home {quote(self.home.path)}" if self._home_was_given else ""
        return "boss-sched" + option

    def request(
        self,
        cmd: str,
        on_event: Callable[[dict[str, Any]], object] | None = None,
        **fields: object,
    ) -> Any:
        """Return the result of a request, or raise its error.

        *on_event* gets the events that ``watch`` and ``follow`` send.
        """
        for message in self._exchange({"cmd": cmd, **fields}):
            if "ok" not in message:
                if on_event is not None:
                    on_event(message)
            elif message["ok"]:
                return message["result"]
            else:
                del message["ok"]
                error, code = message.pop("error"), message.pop("code", None)
                raise SchedulerError(error, code, message)
        raise _unknown("the daemon hung up without an answer")

    def _exchange(self, request: dict[str, object]) -> Iterator[dict[str, Any]]:
        endless = (
            request["cmd"] == "watch" or request.get("wait") or request.get("follow")
        )
        try:
            line = json.dumps(request, separators=(",", ":")).encode() + b"\n"
        except RecursionError:
            raise BadRequest("the JSON is nested too deeply") from None
        with self._connect() as connection, connection.makefile("rb") as lines:
            try:
                try:  # noqa: SIM105 (contextlib is slow to import, too)
                    connection.sendall(line)
                except ConnectionError:
                    pass  # A daemon that turns us away has sent its reason.
                if endless:
                    connection.settimeout(None)
                yield from (json.loads(line) for line in lines if line[-1:] == b"\n")
            except TimeoutError:
                raise _unknown(self._no_answer()) from None
            except ConnectionError:
                return
            except ValueError:
                raise _unknown("the answer is not JSON") from None

    def _connect(self) -> socket.socket:
        """Waits for a daemon that is starting, or whose backlog is full."""
        began = last_seen = time.monotonic()
        while True:
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(self.timeout)
            try:
                connection.connect(self.home.socket)
                return connection
            except OSError as error:
                connection.close()
                if isinstance(error, PermissionError):
                    message = f"cannot reach {self.home.socket}: {error.strerror}"
                    raise SchedulerError(message, "unreachable") from None
                # Linux says that a backlog is full. macOS refuses, as with no daemon.
                is_there = isinstance(error, BlockingIOError) or self._ring_doorbell()
            now = time.monotonic()
            is_late = now - began >= self.timeout
            if is_there and is_late:
                raise SchedulerError(self._no_answer(), "unreachable")
            if is_there:
                last_seen = now
            elif is_late or now - last_seen >= _START_SECONDS:
                cli = self.cli
                raise NotRunning(
                    f"the daemon is not running in {self.home.path}; start it with "
                    f"'{cli} daemon', or for good with '{cli} install-agent'. "
                    f"If you have done that, '{cli} doctor' says what is wrong"
                )
            time.sleep(0.02)

    def _ring_doorbell(self) -> bool:
        """Tell a daemon that its socket is missing. False if there is none to tell."""
        try:
            if not stat.S_ISFIFO(os.stat(self.home.doorbell).st_mode):
                return False  # As a copy of the home may have left it.
            doorbell = os.open(self.home.doorbell, os.O_WRONLY | os.O_NONBLOCK)
            with open(doorbell, "wb", buffering=0) as pipe:
                pipe.write(b"!")
        except OSError:
            return False
        return True

    def _no_answer(self) -> str:
        return f"the daemon did not answer in {self.timeout:g} s"


def _unknown(cause: str) -> SchedulerError:
    return SchedulerError(f"{cause}; the outcome is unknown", "outcome_unknown")
