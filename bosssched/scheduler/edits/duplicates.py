"""Warns of a new job that runs the same command at the same times as another.

One of the two is probably unwanted. This happens when a job is renamed in a job file,
and the file is then applied without pruning.
"""

from collections.abc import Iterator, Sequence

from bosssched.model.spec import JobSpec
from bosssched.scheduler.transaction import Transaction
from bosssched.text import quote_text


def find_duplicates(
    transaction: Transaction, added: Sequence[JobSpec]
) -> Iterator[tuple[str, str]]:
    """Yield a job id and a warning for each *added* job that repeats an earlier one.

    *added* holds the specs as the client sent them, before their schedules were filled
    in. So a schedule that leaves out its starting point matches any starting point.
    """
    commands = {spec.command for spec in added}
    first_by_key: dict[object, JobSpec] = {}
    for job in transaction.jobs.values():
        if job.spec.command in commands and job.spec.enabled and not job.is_done:
            first_by_key.setdefault(_make_comparison_key(job.spec), job.spec)
    for spec in added:
        other = first_by_key.get(_make_comparison_key(spec))
        if other is None or other.id == spec.id or not spec.enabled:
            continue
        now, zone = transaction.now, transaction.zone
        if (
            spec.schedule.fill_omitted_fields(now, zone, other.schedule)
            == other.schedule
        ):
            yield (
                spec.id,
                f"job {quote_text(other.id)} has the same schedule and command, and "
                "both will run; remove it if this one replaces it",
            )


def _make_comparison_key(spec: JobSpec) -> object:
    """Return a value that is equal for jobs that may be duplicates.

    It includes the directory and the variables, since they change what a command does.
    """
    schedule = spec.schedule
    when = schedule.describe_briefly(), schedule.zone, schedule.only_slot, spec.at_boot
    restrictions = spec.once_per, spec.between
    return when, restrictions, spec.command, spec.cwd, frozenset(spec.env.items())
