"""Answers ``restart``, which waits for a moment when stopping interrupts nothing.

Slots start as usual until then. The wait belongs to the client that asked, so it ends
if that client disconnects.
"""

from collections.abc import Callable

from attrs import frozen
from twisted.internet.defer import CancelledError, Deferred

from bosssched.daemon.control.caller import Caller
from bosssched.errors import SchedulerError
from bosssched.model import requests
from bosssched.model.instant import format_instant
from bosssched.model.record import Status, summarize_ending
from bosssched.reply_types import JobAndRunId, RestartReply
from bosssched.scheduler.engine import Engine

# How long a test of the executable stays valid. If the daemon had to stay idle from the
# test to the restart, a frequent job could start during every test and prevent it.
_TEST_VALID_SECONDS = 60


@frozen
class RestartHandler:
    """The handler of ``restart``.

    *replace_daemon* stops the daemon, and then replaces it with the *executable*. It is
    None if the daemon shares its process with an application.
    """

    _engine: Engine
    executable: str | None
    _replace_daemon: Callable[[str], None] | None

    async def do_restart(
        self, request: requests.Restart, caller: Caller
    ) -> RestartReply:
        """Test the executable, wait until the daemon is idle, and then restart it.

        If the wait took long, the test is repeated, as the file may have changed.
        """
        engine, clock = self._engine, self._engine.clock
        if self._replace_daemon is None:
            raise _make_refusal(
                "the daemon is part of another application, which a restart would "
                "stop; restart that application instead"
            )
        if self.executable is None:
            raise _make_refusal(
                "this installation has no boss-sched executable to start"
            )
        if engine.snapshot.find_live_runs() and not request.now:
            # Test before the wait too, so that nobody waits hours for a refusal.
            await self._test_executable(self.executable)
        await self._wait_until_idle(caller, request.now)
        while True:
            await self._test_executable(self.executable)
            valid_until = clock.seconds() + _TEST_VALID_SECONDS
            await self._wait_until_idle(caller, request.now)
            if clock.seconds() < valid_until:
                break

        # No round can start a job between the end of the wait and these lines.
        engine.refuse_if_stopping()
        engine.stop_scheduling()
        self._replace_daemon(self.executable)
        return {
            "started_at": format_instant(engine.started_at),
            "interrupted": _list_runs(engine.snapshot.find_live_runs()),
        }

    async def _test_executable(self, executable: str) -> None:
        """Have *executable* load its daemon, and raise SchedulerError if it can't."""
        self._engine.refuse_if_stopping()
        command = (executable, "daemon", "--check")
        outcome = await self._engine.processes.start_standalone_check(command).ended
        self._engine.refuse_if_stopping()
        if outcome.status is not Status.SUCCESS:
            raise _make_refusal(
                f"{executable} does not work ({summarize_ending(outcome)})"
            )

    async def _wait_until_idle(self, caller: Caller, now: bool) -> None:
        """Wait until the engine is idle, or with *now* not at all.

        Meanwhile, tell the client which runs are live, and tell it again once all of
        those have ended. Raise CancelledError if the client has disconnected.
        """
        idle: Deferred[None] = Deferred()
        announced: dict[str, str] = {}

        def check_idle(_: None) -> None:
            nonlocal announced
            live = self._engine.snapshot.find_live_runs()
            if now or self._engine.is_safe_to_stop:
                idle.callback(None)
            elif live and announced.keys().isdisjoint(live):
                announced = live
                caller.send({"event": "waiting", "runs": _list_runs(live)})

        with self._engine.became_idle.listening(check_idle):
            if not caller.cancel_on_disconnect_or_stop(idle).called:
                check_idle(None)
            await idle
        if caller.has_disconnected():
            # If a client closed its sending side first, its leaving causes no event.
            raise CancelledError


def _list_runs(runs: dict[str, str]) -> list[JobAndRunId]:
    return [{"job_id": job_id, "run_id": run_id} for run_id, job_id in runs.items()]


def _make_refusal(cause: str) -> SchedulerError:
    return SchedulerError(
        f"{cause}; the daemon was not restarted, and is still running", "cannot_restart"
    )
