"""Implements ``apply``, which makes the stored jobs match a list, all or nothing.

People apply the same file again and again, so a second ``apply`` must change nothing.
It therefore starts no run to catch up, and does not bring back a one-shot that has
removed itself.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from attrs import define, evolve, field, fields_dict, frozen

from bosssched.errors import BadField, BadJob, BadRequest, SchedulerError
from bosssched.model.codec import encode
from bosssched.model.instant import Instant
from bosssched.model.job import Job
from bosssched.model.record import Record
from bosssched.model.requests import Apply
from bosssched.model.snapshot import Snapshot
from bosssched.model.spec import JobSpec
from bosssched.model.validation import check_notifier, derive_job_id, parse_spec
from bosssched.scheduler.edits.duplicates import find_duplicates
from bosssched.scheduler.edits.editor import Editor, generate_ids
from bosssched.scheduler.runs import followers
from bosssched.text import quote_text

# For each slot, the ids of one-shots that ran it and may have removed themselves.
OneShotIdsBySlot = Mapping[Instant | None, list[str]]


@define
class ApplyResult:
    """The ids of the jobs that an ``apply`` added, updated, left alone or removed."""

    added: list[str] = field(factory=list)
    updated: list[str] = field(factory=list)
    unchanged: list[str] = field(factory=list)
    removed: list[str] = field(factory=list)
    # For each updated job, the old and the new value of the fields that differ.
    differences: dict[str, dict[str, list[object]]] = field(factory=dict)


@frozen
class Entry:
    """One job in the list of an ``apply`` request."""

    label: str  # For error messages: the job's id, or else its name.
    spec: JobSpec | BadJob  # The parsed job, or the error if it is invalid.
    sets_enabled: bool  # Whether the entry has an ``enabled`` field.


def export_spec(job: Job) -> dict[str, Any]:
    """Return the job's spec as JSON, in the form that is exported to job files.

    ``enabled`` is included only if the user disabled the job. Applying the export
    therefore leaves an auto-disabled job as it is.
    """
    data: dict[str, Any] = encode(job.spec)
    if job.spec.enabled or job.is_auto_disabled:
        del data["enabled"]
    data["env"] = dict(sorted(data["env"].items()))
    return data


def parse_entries(jobs: Sequence[Any], snapshot: Snapshot) -> Iterator[Entry]:
    """Parse the JSON of each job, and yield an entry even for an invalid job.

    Each job is compared with the stored job of the same id, or of the same name if it
    has no id, so that only the changed settings are validated.
    """
    given_ids = {_get_string(data, "id") for data in jobs}
    by_name = {
        job.spec.name: job for job in snapshot.jobs.values() if job.id not in given_ids
    }
    for data in jobs:
        job_id, name = _get_string(data, "id"), _get_string(data, "name")
        stored = snapshot.jobs.get(job_id) if job_id else by_name.get(name)
        try:
            spec = parse_spec(data, stored.spec if stored else None)
        except BadJob as error:
            yield Entry(job_id or name, error, False)
        else:
            yield Entry(job_id or name, spec, "enabled" in data)


def find_earlier_one_shot_ids(
    specs: Sequence[JobSpec], is_taken: Callable[[str], bool]
) -> set[str]:
    """Return the ids under which one-shots in *specs* may have run before.

    The caller reads the history of these ids, to find one-shots that have removed
    themselves. *is_taken* says whether an id has a job, or the history of a removed
    job. A spec with no id is given the first free id of ``name``, ``name-2`` and so on.
    It may have had any of the ids before that, so all of those are returned.
    """
    one_shots = [spec for spec in specs if spec.schedule.only_slot is not None]
    ids = {spec.id for spec in one_shots if spec.id and is_taken(spec.id)}
    for base_id in {derive_job_id(spec.name) for spec in one_shots if not spec.id}:
        ids.update(takewhile(is_taken, generate_ids(base_id)))
    return ids


def apply_jobs(
    editor: Editor,
    request: Apply,
    entries: Sequence[Entry],
    ids_by_slot: OneShotIdsBySlot,
    histories: Mapping[str, list[Record]],
) -> ApplyResult:
    """Add, update and remove jobs to match *entries*, and set any new notifier.

    A stored job that is not among *entries* is removed only if the request names it or
    asks to prune. A one-shot is not added if *ids_by_slot* shows that it has already
    run and removed itself. *histories* has the records that ``Editor.replace`` needs,
    by job id. Raise SchedulerError if any part is refused.
    """
    transaction, jobs = editor.transaction, editor.transaction.jobs
    if request.prune and not entries:
        message = "refusing to prune: no jobs were given, so every job would be removed"
        raise SchedulerError(message, "bad_request")
    _refuse_if_changed_meanwhile(request, transaction.snapshot)
    specs = list(_match_entries(editor, entries))
    given_ids = {spec.id for spec in specs}
    if both := [job_id for job_id in request.remove if job_id in given_ids]:
        raise BadJob(
            f"{quote_text(both[0])} is in both 'jobs' and 'remove'; list it in only one"
        )
    pruned = [job_id for job_id in jobs if request.prune and job_id not in given_ids]
    result = ApplyResult(removed=list(dict.fromkeys([*pruned, *request.remove])))

    added_specs = []
    # For each job with a new schedule, by id: its position in the list, from 1. Only
    # these jobs can have begun to follow a missing job, or to follow in a circle.
    rescheduled = {}
    for number, (spec, entry) in enumerate(zip(specs, entries, strict=True), 1):
        if old := jobs.get(spec.id):
            if spec.schedule != old.spec.schedule:
                rescheduled[spec.id] = number
            new = editor.replace(spec, entry.sets_enabled, histories.get(spec.id, ()))
            if differences := _find_differences(old, new):
                result.differences[spec.id] = differences
            (result.updated if differences else result.unchanged).append(spec.id)
        elif finished_id := _find_self_removed_id(editor, spec, ids_by_slot):
            result.unchanged.append(finished_id)
        else:
            spec = spec if spec.id else editor.assign_free_id(spec, reserved=given_ids)
            result.added.append(editor.insert(spec, catch_up=False).id)
            added_specs.append(spec)
            rescheduled[spec.id] = number
    editor.remove(*result.removed)

    if faults := dict(followers.find_upstream_errors(jobs, rescheduled)):
        by_number = {rescheduled[job_id]: fault for job_id, fault in faults.items()}
        raise _build_bad_jobs_error(entries, by_number)
    editor.warnings += find_duplicates(transaction, added_specs)
    if request.notify not in (None, transaction.snapshot.home.notify):
        try:
            check_notifier(request.notify)
        except BadField as error:
            raise BadRequest(error) from None
        transaction.put_home(notify=request.notify)
    if added_specs:
        editor.enforce_job_limit()
    return result


def _refuse_if_changed_meanwhile(request: Apply, snapshot: Snapshot) -> None:
    """Raise SchedulerError if a job or the notifier is not as the client expects.

    The client sends what it last saw, so that it can't overwrite another's change. An
    expected spec of None means that no job has the id.
    """
    conflicts = [
        f"job {quote_text(job_id)}"
        for job_id, spec in request.expect.items()
        if spec != ((job := snapshot.jobs.get(job_id)) and export_spec(job))
    ]
    if request.expect_notify not in (None, snapshot.home.notify):
        conflicts.append("the notifier")
    if conflicts:
        lines = (
            f"conflict: {subject} was changed by something else in the meantime"
            for subject in conflicts
        )
        raise SchedulerError("\n".join(lines), "conflict")


def _match_entries(editor: Editor, entries: Sequence[Entry]) -> Iterator[JobSpec]:
    """Yield each entry's validated spec, matched to a stored job if it has no id.

    A spec with no id gets the id of the stored job with the same name, if there is one.
    After the last entry, raise one SchedulerError for all the entries that are bad.
    """
    specs = [entry.spec for entry in entries if isinstance(entry.spec, JobSpec)]
    id_counts = Counter(spec.id for spec in specs)
    name_counts = Counter(spec.name for spec in specs if not spec.id)
    stored_ids_by_name = defaultdict(list)
    for job in editor.transaction.jobs.values():
        if job.id not in id_counts:
            stored_ids_by_name[job.spec.name].append(job.id)

    def match_and_validate(spec: JobSpec | BadJob) -> JobSpec:
        if isinstance(spec, BadJob):
            raise spec
        if spec.id and id_counts[spec.id] > 1:
            raise BadJob("its id is given more than once")
        if not spec.id:
            matches = stored_ids_by_name[spec.name]
            if name_counts[spec.name] > 1 or len(matches) > 1:
                raise BadJob(
                    "more than one job has this name, so it is ambiguous; give each "
                    "of them an id"
                )
            spec = evolve(spec, id=matches[0]) if matches else spec
        editor.validate(spec)
        return spec

    faults = {}
    for number, entry in enumerate(entries, 1):
        try:
            yield match_and_validate(entry.spec)
        except BadJob as error:
            faults[number] = error.cause
    if faults:
        raise _build_bad_jobs_error(entries, faults)


def _build_bad_jobs_error(
    entries: Sequence[Entry], faults: Mapping[int, object]
) -> SchedulerError:
    """Return one error for all bad jobs, with lines for people and data for programs.

    *faults* holds what is wrong with each bad entry, by its position in *entries*, from
    1.
    """
    lines, details = [], []
    for number, fault in faults.items():
        label, where = entries[number - 1].label, f"number {number}"
        where = f"{quote_text(label)} ({where})" if label else where
        lines.append(f"bad job: {where}: {fault}")
        if isinstance(fault, BadField):
            details.append(
                {"number": number, "field": fault.field, "cause": fault.cause}
            )
        else:
            details.append({"number": number, "field": None, "cause": str(fault)})
    return SchedulerError("\n".join(lines), BadJob.code, {"faults": details})


def _get_string(data: object, name: str) -> str:
    """Return the string ``data[name]`` from unvalidated JSON, or an empty string."""
    value = data.get(name) if isinstance(data, dict) else None
    return value if isinstance(value, str) else ""


def _find_self_removed_id(
    editor: Editor, spec: JobSpec, ids_by_slot: OneShotIdsBySlot
) -> str | None:
    """Return the id under which this one-shot ran and removed itself, if it did."""
    base_id = derive_job_id(spec.name)
    for job_id in ids_by_slot.get(spec.schedule.only_slot, ()):
        prefix, _, number = job_id.rpartition("-")
        # Whether the id could have come from the spec's name, as "name" or "name-2".
        is_derived = job_id == base_id or (prefix == base_id and number.isdigit())
        is_gone = job_id not in editor.transaction.jobs and editor.has_history(job_id)
        if is_gone and (job_id == spec.id if spec.id else is_derived):
            return job_id
    return None


def _find_differences(old: Job, new: Job) -> dict[str, list[object]]:
    """Return the old and new JSON value of each field that differs, by its name."""
    differences: dict[str, list[object]] = {
        name: [encode(getattr(old.spec, name)), encode(getattr(new.spec, name))]
        for name in fields_dict(JobSpec)
        if getattr(old.spec, name) != getattr(new.spec, name)
    }
    # Disabling an auto-disabled job changes no field of its spec, but is an update.
    if old.is_auto_disabled and not new.is_auto_disabled:
        differences["enabled"] = ["auto-disabled", new.spec.enabled]
    return differences
