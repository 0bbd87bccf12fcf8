"""A job that follows another gets a slot from each success of that job, its leader.

The slot is owed in the commit that stores the leader's record, so a crash can neither
lose nor double it. From then on it is a slot like any other. No change may leave a
follower without its leader, since it would then never run, and nothing would say so.
"""

from collections.abc import Iterable, Iterator, Mapping

from bosssched.errors import BadField, SchedulerError
from bosssched.model.job import Due, Job
from bosssched.model.record import Record
from bosssched.scheduler.slots import owe
from bosssched.scheduler.transaction import Transaction
from bosssched.text import did_you_mean, quoted

Jobs = Mapping[str, Job]


def followers_of(jobs: Jobs, job_id: str) -> list[Job]:
    return [job for job in jobs.values() if job.spec.schedule.follows == job_id]


def owe_slots(transaction: Transaction, success: Record) -> None:
    for job in followers_of(transaction.jobs, success.job_id):
        if job.spec.enabled:
            transaction.put(owe(transaction, job, Due(success.finished_at, 1)))


def check_leaders(transaction: Transaction) -> None:
    """A state.json that was edited by hand may have lost a job's leader."""
    jobs = transaction.jobs
    for job in [job for job in jobs.values() if job.spec.schedule.follows]:
        leader = str(job.spec.schedule.follows)
        error = (
            None if leader in jobs else f"it follows {quoted(leader)}, which is gone"
        )
        if error != job.state.schedule_error:
            transaction.put(job.with_state(schedule_error=error))


def faults_in(jobs: Jobs, ids: Iterable[str]) -> Iterator[tuple[str, BadField]]:
    """Find which of these jobs follow an unknown job, or close a circle."""
    walked: set[str] = set()  # Each job is walked once, however long a chain is.
    hints: dict[str, str] = {}
    for job_id in ids:
        leader = jobs[job_id].spec.schedule.follows
        if leader and leader not in jobs:
            # A hint is a search of all ids, so only the first unknown job gets one.
            if not hints:
                hints[leader] = did_you_mean(leader, jobs.keys() - {job_id})
            yield job_id, _fault(f"no such job {quoted(leader)}{hints.get(leader, '')}")
        elif leader and (circle := _circle_from(jobs, job_id, walked)):
            chain = quoted(" after ".join([*circle, circle[0]]))
            yield (
                job_id,
                _fault(f"that makes a circle, which would never start: {chain}"),
            )


def refuse_if_followed(jobs: Jobs, removed: Iterable[str]) -> None:
    gone = set(removed)
    for job in jobs.values():
        if (leader := job.spec.schedule.follows) and leader in gone:
            message = (
                f"job {quoted(leader)} can't be removed, as {quoted(job.id)} follows "
                "it; first remove that job, or change what it follows"
            )
            raise SchedulerError(message, "followed")


def _circle_from(jobs: Jobs, first: str, walked: set[str]) -> list[str]:
    chain: list[str] = []
    job_id: str | None = first
    while job_id and job_id in jobs and job_id not in walked:
        walked.add(job_id)
        chain.append(job_id)
        job_id = jobs[job_id].spec.schedule.follows
    return chain[chain.index(job_id) :] if job_id and job_id in chain else []


def _fault(cause: str) -> BadField:
    return BadField("schedule", cause, ": ")
