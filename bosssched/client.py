"""A blocking client of the control socket, for the CLI and for any program.

It raises NotRunning only if no daemon process owns the home, and never for a daemon
that is slow or unreachable, because callers react to NotRunning by starting a daemon.
Every command loads this module, so it imports little.
"""

from __future__ import annotations

import json
import os
import socket
import time

from bosssched.errors import BadRequest, NotRunning, SchedulerError
from bosssched.home import Home

TYPE_CHECKING = False  # Importing typing would add a tenth to a command's time.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from bosssched.reply_types import RequestMethod

__all__ = ["Client", "NotRunning", "SchedulerError"]

# How long to keep trying when there is no sign of a daemon. One that was started just
# before this client needs a moment to write its pid to the lock file.
_STARTUP_GRACE_SECONDS = 0.5


def _with_reply_types(method: Callable[..., Any]) -> RequestMethod:
    """Return *method* as it is, but tell mypy the type of each request's reply."""
    return method


class Client:
    """Sends requests to the daemon of one home, with a connection for each request.

    *timeout* is how many seconds to wait for the daemon to connect or to answer. It
    does not limit the answer to ``watch``, ``restart``, or a request with ``wait`` or
    ``follow``, since those last as long as the runs that they wait for.
    """

    def __init__(
        self, home: str | os.PathLike[str] | None = None, timeout: float = 30
    ) -> None:
        self.home = Home(home)
        self.timeout = timeout
        self._home_was_given = home is not None

    @property
    def cli(self) -> str:
        """The start of a command line for this home, for advice that can be pasted.

        It has ``--home`` only if the user gave one. Otherwise the same shell will
        choose the same home again, by ``BOSS_SCHED_HOME`` or by default.
        """
        return self.home.format_cli(with_home=self._home_was_given)

    @_with_reply_types
    def request(
        self,
        cmd: str,
        on_event: Callable[[dict[str, Any]], object] | None = None,
        **fields: object,
    ) -> Any:
        """Return the result of a request, or raise its error.

        *on_event* gets each event that the daemon sends before its reply, such as a
        piece of a run's output.
        """
        for message in self._exchange({"cmd": cmd, **fields}):
            if "ok" not in message:  # Only a reply has "ok", so this is an event.
                if on_event is not None:
                    on_event(message)
            elif message["ok"]:
                return message["result"]
            else:
                del message["ok"]
                error, code = message.pop("error"), message.pop("code", None)
                raise SchedulerError(error, code, message)
        raise _make_outcome_unknown_error(
            "the daemon closed the connection without answering"
        )

    def _exchange(self, request: dict[str, object]) -> Iterator[dict[str, Any]]:
        """Send *request*, and yield each event and reply that comes back."""
        has_no_timeout = request["cmd"] in ("watch", "restart") or (
            request.get("wait") or request.get("follow")
        )
        try:
            text = json.dumps(request, ensure_ascii=False, separators=(",", ":"))
        except RecursionError:
            raise BadRequest("the JSON is nested too deeply") from None
        # Escape only lone surrogates, which UTF-8 can't encode. Escaping all non-ASCII
        # text could turn a job file within the size limit into a request over it.
        line = text.encode(errors="backslashreplace") + b"\n"
        with self._connect() as connection, connection.makefile("rb") as lines:
            try:
                try:  # noqa: SIM105 (contextlib is slow to import, too)
                    connection.sendall(line)
                except ConnectionError:
                    pass  # A daemon that rejects a client sends its reason first.
                if has_no_timeout:
                    connection.settimeout(None)
                # A last line with no newline was cut off, so it is dropped.
                yield from (json.loads(line) for line in lines if line[-1:] == b"\n")
            except TimeoutError:
                raise _make_outcome_unknown_error(self._describe_timeout()) from None
            except ConnectionError:
                return
            except ValueError:
                raise _make_outcome_unknown_error(
                    "the daemon's answer is not JSON"
                ) from None

    def _connect(self) -> socket.socket:
        """Connect, and wait if the daemon is starting or its backlog is full."""
        began = last_sign_of_daemon = time.monotonic()
        while True:
            now = time.monotonic()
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
                pid, has_listened = find_daemon(self.home)
                # A full backlog gives EAGAIN on Linux. On macOS it gives ECONNREFUSED,
                # just as a dead daemon's socket does, so the pid tells them apart.
                is_backlog_full = isinstance(error, BlockingIOError) or (
                    pid is not None and isinstance(error, ConnectionRefusedError)
                )
            has_timed_out = now - began >= self.timeout
            if is_backlog_full or (pid is not None and not has_listened):
                if has_timed_out:
                    raise SchedulerError(self._describe_timeout(), "unreachable")
                last_sign_of_daemon = now
            elif has_timed_out or now - last_sign_of_daemon >= _STARTUP_GRACE_SECONDS:
                raise (
                    self._make_not_running_error()
                    if pid is None
                    else self._make_no_socket_error(pid)
                )
            time.sleep(0.02)

    def _make_not_running_error(self) -> NotRunning:
        return NotRunning(
            f"the daemon is not running in {self.home.path}; start it now and at each "
            f"login with '{self.cli} install-agent | sh', or in this terminal with "
            f"'{self.cli} daemon'. If you already have, '{self.cli} doctor' says what "
            "is wrong"
        )

    def _make_no_socket_error(self, pid: int) -> SchedulerError:
        return SchedulerError(
            f"the daemon is running (pid {pid}), but {self.home.socket} has been "
            "deleted; the daemon will create it again within 30 s",
            "unreachable",
        )

    def _describe_timeout(self) -> str:
        return f"the daemon did not answer in {self.timeout:g} s"


def find_daemon(home: Home) -> tuple[int | None, bool]:
    """Return the pid of the home's daemon or None, and whether it has begun to listen.

    The daemon writes its pid to the lock file, and adds a newline once it is listening.
    """
    try:
        with open(home.lock, "rb") as file:
            text = file.read()
        if _has_file_open(pid := int(text), home.lock):
            return pid, text.endswith(b"\n")
    except (OSError, ValueError, OverflowError):
        pass
    return None, False


def _has_file_open(pid: int, path: str) -> bool:
    """Return whether the process *pid* has the file at *path* open.

    This tells a live daemon from its zombie, and from another process that has reused
    its pid.
    """
    import psutil  # Only a command that finds no socket pays for this import.

    try:
        files = psutil.Process(pid).open_files()
    except psutil.Error:
        return False
    return os.path.realpath(path) in (file.path for file in files)


def _make_outcome_unknown_error(cause: str) -> SchedulerError:
    return SchedulerError(f"{cause}; the outcome is unknown", "outcome_unknown")
