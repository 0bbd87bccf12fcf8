"""Validates jobs without a daemon, for ``apply --check``.

It applies them, with the daemon's own code, to a scheduler that has no jobs and that is
then thrown away. Nothing is looked up on the disk, so every machine gets one answer.
"""

import json
import time
from collections.abc import Iterator

from attrs import evolve

from bosssched.model.requests import Apply, parse_request
from bosssched.model.schedule import Never
from bosssched.model.snapshot import Snapshot
from bosssched.model.spec import JobSpec
from bosssched.model.validation import derive_job_id
from bosssched.options.value_parsing import JsonObject
from bosssched.scheduler.edits.apply import Entry, apply_jobs, parse_entries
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
    transaction = Transaction(
        now=time.time_ns(),
        zone="UTC",
        snapshot=Snapshot(),
        free_capacity=0,
        new_run_id=str,
        stale_runs=(),
    )
    editor = Editor(transaction, has_history=lambda job_id: False)
    entries = list(parse_entries(request.jobs, transaction.snapshot))
    if not prune:
        entries = list(_drop_unknown_upstream_jobs(entries, editor.warnings))
    apply_jobs(editor, request, entries, ids_by_slot={}, histories={})
    return [f"{job_id}: {text}" for job_id, text in dict.fromkeys(editor.warnings)]


def _drop_unknown_upstream_jobs(
    entries: list[Entry], warnings: list[tuple[str, str]]
) -> Iterator[Entry]:
    """Yield *entries*, with no schedule for those that follow a job not among them.

    Add a warning to *warnings* for each of those.
    """
    specs = (entry.spec for entry in entries if isinstance(entry.spec, JobSpec))
    # An entry that is not valid has only its label, and has an error of its own.
    ids = {spec.id or derive_job_id(spec.name) for spec in specs}
    ids.update(entry.label for entry in entries if not isinstance(entry.spec, JobSpec))
    for entry in entries:
        spec = entry.spec
        if isinstance(spec, JobSpec):
            upstream_id = spec.schedule.upstream_job_id
            if upstream_id and upstream_id not in ids:
                warning = (
                    f"it runs after {quote_text(upstream_id)}, which is in none of "
                    "these files, so that job must already exist"
                )
                warnings.append((entry.label, warning))
                entry = evolve(entry, spec=evolve(spec, schedule=Never()))
        yield entry
