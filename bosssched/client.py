"""A blocking client of the control socket, for the CLI and for any program."""

from __future__ import annotations

import json
import os
import socket
import time

from bosssched.errors import NotRunning, SchedulerError
from bosssched.home import Home

TYPE_CHECKING = False  # Importing typing would add a tenth to a command's time.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

__all__ = ["Client", "NotRunning", "SchedulerError"]

_UNKNOWN = "the outcome is unknown"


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
                raise SchedulerError(message["error"])
        raise SchedulerError(f"the daemon hung up without an answer; {_UNKNOWN}")

    def _exchange(self, request: dict[str, object]) -> Iterator[dict[str, Any]]:
        endless = (
            request["cmd"] == "watch" or request.get("wait") or request.get("follow")
        )
        try:
            line = json.dumps(request, separators=(",", ":")).encode() + b"\n"
        except RecursionError:
            raise SchedulerError("bad request: the JSON is nested too deeply") from None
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
                raise SchedulerError(f"{self._no_answer()}; {_UNKNOWN}") from None
            except ConnectionError:
                return
            except ValueError:
                raise SchedulerError(f"the answer is not JSON; {_UNKNOWN}") from None

    def _connect(self) -> socket.socket:
        deadline = time.monotonic() + self.timeout
        while time.monotonic() < deadline:
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(self.timeout)
            try:
                connection.connect(self.home.socket)
            except OSError as error:
                connection.close()
                self._raise_unless_passing(error)
                time.sleep(0.02)
            else:
                return connection
        raise SchedulerError(self._no_answer())

    def _raise_unless_passing(self, error: OSError) -> None:
        if isinstance(error, PermissionError):
            raise SchedulerError(f"cannot reach {self.home.socket}: {error.strerror}")
        if not isinstance(error, BlockingIOError) and not self._ring_doorbell():
            raise NotRunning(
                f"the daemon is not running in {self.home.path}; start it with "
                f"'{self.cli} daemon', or for good with '{self.cli} install-agent'"
            )

    def _ring_doorbell(self) -> bool:
        """Tell a daemon that its socket is missing. False if there is none to tell."""
        try:
            doorbell = os.open(self.home.doorbell, os.O_WRONLY | os.O_NONBLOCK)
            with open(doorbell, "wb", buffering=0) as pipe:
                pipe.write(b"!")
        except OSError:
            return False
        return True

    def _no_answer(self) -> str:
        return f"the daemon did not answer in {self.timeout:g} s"
