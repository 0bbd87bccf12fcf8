"""A restart waits for a moment at which stopping costs nothing, and holds nothing back.

Slots start as usual until then. The wait belongs to the client that asked, so it ends
when that client leaves.
"""

from collections.abc import Callable

from attrs import frozen
from twisted.internet.defer import CancelledError, Deferred

from bosssched.daemon.control.caller import Caller
from bosssched.errors import SchedulerError
from bosssched.model import requests
from bosssched.model.instant import format_instant
from bosssched.model.record import Status, summarize
from bosssched.reply_types import JobAndRunId, RestartReply
from bosssched.scheduler.engine import Engine

# A trial holds this long. Otherwise a frequent job could spoil every one by starting.
_FRESH_SECONDS = 60


@frozen
class RestartHandler:
    """*become* stops the daemon, and then replaces it with the *executable*."""

    _engine: Engine
    executable: str | None
    _become: Callable[[str], None]

    async def do_restart(
        self, request: requests.Restart, caller: Caller
    ) -> RestartReply:
        engine, clock = self._engine, self._engine.clock
        if self.executable is None:
            raise _refusal("this copy has no boss-sched executable")
        if engine.snapshot.live_runs() and not request.now:
            await self._try(self.executable)  # Nobody should wait hours for a refusal.
        await self._wait(caller, request.now)
        while True:
            await self._try(self.executable)
            fresh_until = clock.seconds() + _FRESH_SECONDS
            await self._wait(caller, request.now)
            if clock.seconds() < fresh_until:
                break

        # No round can come between the end of the wait and this.
        engine.refuse_if_stopping()
        engine.start_no_more()
        self._become(self.executable)
        return {
            "started_at": format_instant(engine.started_at),
            "interrupted": _listed(engine.snapshot.live_runs()),
        }

    async def _try(self, executable: str) -> None:
        self._engine.refuse_if_stopping()
        trial = self._engine.processes.start_trial((executable, "version"))
        outcome = await trial.ended
        self._engine.refuse_if_stopping()
        if outcome.status is not Status.SUCCESS:
            raise _refusal(f"{executable} does not work ({summarize(outcome)})")

    async def _wait(self, caller: Caller, now: bool) -> None:
        """Return at a moment of rest, or with *now* at once, unless the caller left."""
        rest: Deferred[None] = Deferred()
        named: dict[str, str] = {}

        def look(_: None) -> None:
            nonlocal named
            live = self._engine.snapshot.live_runs()
            if now or self._engine.is_at_rest:
                rest.callback(None)
            elif live and named.keys().isdisjoint(live):
                named = live
                caller.send({"event": "waiting", "runs": _listed(live)})

        with self._engine.lulls.listening(look):
            if not caller.until_shutdown(rest).called:
                look(None)
            await rest
        if caller.has_left():
            raise CancelledError  # It left after a half-close, which cancels nothing.


def _listed(runs: dict[str, str]) -> list[JobAndRunId]:
    return [{"job_id": job_id, "run_id": run_id} for run_id, job_id in runs.items()]


def _refusal(cause: str) -> SchedulerError:
    return SchedulerError(f"{cause}; the daemon carries on", "cannot_restart")
