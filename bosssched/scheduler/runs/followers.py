"""Handles followers: jobs that run after each success of an upstream job (``--after``).

A follower's slot is queued in the commit that stores the upstream job's record, so a
crash can neither lose nor duplicate the slot. From then on it is like any other slot.
No change may leave a follower without its upstream job, because the follower would then
silently never run.
"""

from collections.abc import Iterable, Iterator, Mapping

from bosssched.errors import BadField, SchedulerError
from bosssched.model.job import DueSlots, Job
from bosssched.model.record import Record
from bosssched.scheduler.slots import queue_slots
from bosssched.scheduler.transaction import Transaction
from bosssched.text import did_you_mean, quote_text

Jobs = Mapping[str, Job]  # By job id.


def find_followers(jobs: Jobs, job_id: str) -> list[Job]:
    """Return the jobs that run after each success of the job *job_id*."""
    return [job for job in jobs.values() if job.spec.schedule.upstream_job_id == job_id]


def queue_follower_slots(transaction: Transaction, success: Record) -> None:
    """Queue one slot for each enabled follower of the job that has just succeeded."""
    for job in find_followers(transaction.jobs, success.job_id):
        if job.spec.enabled:
            transaction.put(
                queue_slots(transaction, job, DueSlots(success.finished_at, 1))
            )


def flag_missing_upstream_jobs(transaction: Transaction) -> None:
    """Set or clear each follower's ``schedule_error``, by whether its upstream exists.

    Requests can't remove an upstream job, but editing state.json by hand can.
    """
    jobs = transaction.jobs
    for job in [job for job in jobs.values() if job.spec.schedule.upstream_job_id]:
        upstream_id = str(job.spec.schedule.upstream_job_id)
        error = None
        if upstream_id not in jobs:
            error = (
                f"it runs after job {quote_text(upstream_id)}, which no longer exists"
            )
        if error != job.state.schedule_error:
            transaction.put(job.with_state(schedule_error=error))


def find_upstream_errors(
    jobs: Jobs, ids: Iterable[str]
) -> Iterator[tuple[str, BadField]]:
    """Yield (id, error) for the *ids* that follow an unknown job or reach a cycle."""
    visited: set[str] = set()  # Shared, so that a long chain is visited only once.
    hints: dict[str, str] = {}
    for job_id in ids:
        upstream_id = jobs[job_id].spec.schedule.upstream_job_id
        if upstream_id and upstream_id not in jobs:
            # A hint searches all ids, so only the first unknown id gets one.
            if not hints:
                hints[upstream_id] = did_you_mean(upstream_id, jobs.keys() - {job_id})
            cause = f"no such job {quote_text(upstream_id)}{hints.get(upstream_id, '')}"
            yield job_id, _build_schedule_error(cause)
        elif upstream_id and (cycle := _find_cycle(jobs, job_id, visited)):
            chain = quote_text(" after ".join([*cycle, cycle[0]]))
            cause = (
                "these jobs would wait for each other, so none would ever start: "
                f"{chain}"
            )
            yield job_id, _build_schedule_error(cause)


def require_no_followers(jobs: Jobs, removed: Iterable[str]) -> None:
    """Raise SchedulerError if any of *jobs* follows one of the *removed* ids."""
    removed_ids = set(removed)
    for job in jobs.values():
        if (
            upstream_id := job.spec.schedule.upstream_job_id
        ) and upstream_id in removed_ids:
            message = (
                f"job {quote_text(upstream_id)} can't be removed, because job "
                f"{quote_text(job.id)} runs after it; first remove "
                f"{quote_text(job.id)}, or change its schedule"
            )
            raise SchedulerError(message, "followed")


def _find_cycle(jobs: Jobs, first: str, visited: set[str]) -> list[str]:
    """Walk upstream from the job *first*, and return the ids of any cycle it reaches.

    The walk adds to *visited*, and stops at a job that is already in it, so each cycle
    is reported only once.
    """
    chain: list[str] = []
    job_id: str | None = first
    while job_id and job_id in jobs and job_id not in visited:
        visited.add(job_id)
        chain.append(job_id)
        job_id = jobs[job_id].spec.schedule.upstream_job_id
    return chain[chain.index(job_id) :] if job_id and job_id in chain else []


def _build_schedule_error(cause: str) -> BadField:
    return BadField("schedule", cause, ": ")
