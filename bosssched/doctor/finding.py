"""The result of one of ``doctor``'s checks."""

from attrs import frozen


@frozen
class Finding:
    kind: str
    job_id: str | None
    problem: str
    fix: str
