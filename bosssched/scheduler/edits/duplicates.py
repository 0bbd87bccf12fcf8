"""Two jobs that do the same work at the same times are most likely one too many.

That is what is left when a job file's table is renamed, and applied with no pruning.
"""

from collections.abc import Iterator, Sequence

from bosssched.model.spec import JobSpec
from bosssched.scheduler.transaction import Transaction
from bosssched.text import quoted


def twins_among(
    transaction: Transaction, added: Sequence[JobSpec]
) -> Iterator[tuple[str, str]]:
    """Give the id of each *added* job that repeats an earlier one, and a warning.

    The specs are as they were sent, so a start that was left out matches any start.
    """
    commands, first = {spec.command for spec in added}, dict[object, JobSpec]()
    for job in transaction.jobs.values():
        if job.spec.command in commands and job.spec.enabled and not job.is_done:
            first.setdefault(_outline(job.spec), job.spec)
    for spec in added:
        other = first.get(_outline(spec))
        if other is None or other.id == spec.id or not spec.enabled:
            continue
        now, zone = transaction.now, transaction.zone
        if spec.schedule.completed(now, zone, other.schedule) == other.schedule:
            yield (
                spec.id,
                f"job {quoted(other.id)} has the same schedule and command, and both "
                "will run; remove it if this one replaces it",
            )


def _outline(spec: JobSpec) -> object:
    """In another directory or with other variables, a command does other work."""
    schedule = spec.schedule
    when = schedule.brief(), schedule.zone, schedule.only_slot, spec.at_boot
    return when, spec.command, spec.cwd, frozenset(spec.env.items())
