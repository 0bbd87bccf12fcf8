"""Waits until a job's due slot gets a run or a skip, for ``logs --follow``.

The committed state is read and the listener is added in one turn of the reactor, so
even the quickest run can't be missed.
"""

from twisted.internet.defer import Deferred

from bosssched.daemon.control.caller import Caller
from bosssched.errors import SchedulerError
from bosssched.scheduler import slots
from bosssched.scheduler.engine import Engine
from bosssched.scheduler.transaction import Event
from bosssched.text import quote_text

# The events that end the wait. A run that can't be started sends only run_finished,
# and disabling a job skips its due slots.
_DECISIONS = ("run_started", "run_finished", "run_skipped", "job_removed")


async def wait_for_due_slot(engine: Engine, job_id: str, caller: Caller) -> str | None:
    """Wait until the job's due slot is run or skipped, and return that run's id.

    Return None at once if the job is running, or has no slot that is waiting.
    """
    job = engine.snapshot.jobs.get(job_id)
    if not job or job.state.running:
        return None
    if slots.find_oldest_due_slot(job, engine.clock.wall()) is None:
        return None
    # The slot may be waiting for the run of a removed job that had the same id.
    earlier_runs = set(engine.snapshot.removed_runs)
    decided: Deferred[Event] = Deferred()

    def on_event(event: Event) -> None:
        is_about_job = (
            event.job_id == job_id and event.details.get("run_id") not in earlier_runs
        )
        if is_about_job and event.kind in _DECISIONS and not decided.called:
            decided.callback(event)

    with engine.events.listening(on_event):
        wait = engine.get_wait(job)
        caller.send(
            {
                "event": "waiting",
                "for": wait.description if wait else "the daemon to start it",
            }
        )
        event = await caller.cancel_on_disconnect_or_stop(decided)
    if event.kind == "job_removed":
        message = (
            f"no such job: {quote_text(job_id)} was removed while it was waiting to "
            "start"
        )
        raise SchedulerError(message, "no_such_job")
    return str(event.details["run_id"])
