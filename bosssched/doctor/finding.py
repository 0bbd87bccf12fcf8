"""The result of one of ``doctor``'s checks."""

from attrs import frozen


@frozen
class Finding:
    """A problem that ``doctor`` found, and how to fix it."""

    kind: str  # A name for programs, such as "cwd_missing".
    job_id: str | None  # None if the problem is not about one job.
    problem: str  # A description for people.
    fix: str  # What to do, usually a command.
