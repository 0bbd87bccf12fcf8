"""Validates jobs without a daemon, for ``apply --check``.

It applies them, with the daemon's own code, to an empty scheduler that is then thrown
away. Nothing is looked up on the disk, so every machine gets one answer.
"""

import json
import time
from collections.abc import Iterator

from bosssched.model.job import Job
from bosssched.model.requests import Apply, parse_request
from bosssched.model.schedule.zoneless import Never
from bosssched.model.snapshot import Snapshot
from bosssched.model.spec import JobSpec
from bosssched.model.validation import derive_job_id, find_ambiguous_programs
from bosssched.options.value_parsing import JsonObject
from bosssched.scheduler.edits.apply import apply_jobs, parse_entries
from bosssched.scheduler.edits.editor import Editor
from bosssched.scheduler.transaction import Transaction
from bosssched.text import quote_text


def check_jobs(
    jobs: list[JsonObject], notify: str | list[str] | None = None, prune: bool = False
) -> list[str]:
    """Return the warnings about *jobs*, or raise the error that the daemon would.

    A job may follow one that is not among *jobs*, since the machine may have it. That
    is an error only with *prune*, which would remove the upstream job.
    """
    fields = {"cmd": Apply.cmd, "jobs": jobs, "notify": notify, "prune": prune}
    request = parse_request(json.dumps(fields).encode())
    assert isinstance(request, Apply)
    snapshot, warnings = Snapshot(), []
    entries = list(parse_entries(request.jobs, snapshot))
    specs = [entry.spec for entry in entries if isinstance(entry.spec, JobSpec)]
    if not prune:
        for job_id, upstream_id in _find_unknown_upstream_jobs(specs):
            snapshot.jobs[upstream_id] = _build_placeholder(upstream_id)
            warnings.append(
                f"{job_id}: it runs after {quote_text(upstream_id)}, which is in none "
                "of these files, so that job must already exist"
            )
    transaction = Transaction(
        now=time.time_ns(),
        zone="UTC",
        snapshot=snapshot,
        free_capacity=0,
        new_run_id=str,
        stale_runs=(),
    )
    # Take a first word such as PATH=/x/bin for an assignment, and not for a path.
    unusable_directories = {
        directory: "is not checked"
        for spec in specs
        for directory in find_ambiguous_programs(spec).values()
    }
    editor = Editor(transaction, lambda job_id: False, unusable_directories)
    apply_jobs(editor, request, entries, ids_by_slot={}, histories={})
    warnings += (f"{job_id}: {text}" for job_id, text in editor.warnings)
    return list(dict.fromkeys(warnings))


def _find_unknown_upstream_jobs(specs: list[JobSpec]) -> Iterator[tuple[str, str]]:
    """Yield the ids of each job and its upstream job, if that is not among *specs*."""
    specs_by_id = {spec.id or derive_job_id(spec.name): spec for spec in specs}
    for job_id, spec in specs_by_id.items():
        upstream_id = spec.schedule.upstream_job_id
        if upstream_id and upstream_id not in specs_by_id:
            yield job_id, upstream_id


def _build_placeholder(job_id: str) -> Job:
    """Build a job that stands in for one which the real scheduler may have."""
    return Job(JobSpec(id=job_id, name=job_id, schedule=Never(), command=("-",)))
