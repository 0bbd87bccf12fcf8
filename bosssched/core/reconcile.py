"""Makes the jobs match a list of them, all or nothing."""

from collections import Counter, defaultdict
from itertools import takewhile
from typing import Any

from attrs import define, evolve, field, fields_dict, frozen

from bosssched.core.admission import MOST_JOBS, BadJob, Namer, ids_for, read_spec
from bosssched.core.codec import encode
from bosssched.core.edits import Editor
from bosssched.core.job import Job, JobSpec
from bosssched.core.timetable import OneShot
from bosssched.errors import SchedulerError
from bosssched.text import quoted


@define
class Report:
    added: list[str] = field(factory=list)
    updated: list[str] = field(factory=list)
    unchanged: list[str] = field(factory=list)
    removed: list[str] = field(factory=list)
    # For each updated job, the old and the new value of the fields that differ.
    differences: dict[str, dict[str, list[object]]] = field(factory=dict)


@frozen
class _Entry:
    spec: JobSpec
    says_enabled: bool


def exported(job: Job) -> dict[str, Any]:
    """A job's spec without the one thing that its runs can change."""
    data: dict[str, Any] = encode(job.spec)
    if job.spec.enabled or job.is_auto_disabled:
        del data["enabled"]
    data["env"] = dict(sorted(data["env"].items()))
    return data


def reconcile(editor: Editor, wanted: list[object], prune: bool) -> Report:
    if prune and not wanted:
        raise SchedulerError("refusing to prune with no jobs: it would remove them all")
    if len(wanted) > MOST_JOBS:
        raise SchedulerError(f"the list is over the limit of {MOST_JOBS:,} jobs")
    jobs = editor.draft.snapshot.jobs
    entries = _read(editor, wanted)
    given = {entry.spec.id for entry in entries}
    namer = Namer(lambda job_id: job_id in given or editor.is_taken(job_id))
    unwanted = [job_id for job_id in jobs if job_id not in given] if prune else []
    report = Report(removed=unwanted)
    for entry in entries:
        spec = entry.spec
        if old := jobs.get(spec.id):
            new = editor.replace(spec, entry.says_enabled)
            if differences := _differences(old, new):
                report.differences[spec.id] = differences
            (report.updated if differences else report.unchanged).append(spec.id)
        elif done := _removed_after_success(editor, spec):
            report.unchanged.append(done)
        else:
            report.added.append(editor.insert(namer.named(spec), catch_up=False).id)
    for job_id in unwanted:
        editor.remove(job_id)
    editor.check_count()
    return report


def _read(editor: Editor, wanted: list[object]) -> list[_Entry]:
    """Check every job, and give each that has no id the id of its namesake."""
    jobs = editor.draft.snapshot.jobs
    claims = Counter(_text(data, "id") for data in wanted)
    names = Counter(_text(data, "name") for data in wanted if not _text(data, "id"))
    namesakes = defaultdict(list)
    for job in jobs.values():
        if job.id not in claims:
            namesakes[job.spec.name].append(job.id)

    def read(data: Any) -> _Entry:
        stored = jobs.get(_text(data, "id"))
        spec = read_spec(data, stored.spec if stored else None)
        if spec.id and claims[spec.id] > 1:
            raise BadJob("its id is given more than once")
        if not spec.id:
            matches = namesakes[spec.name]
            if names[spec.name] > 1 or len(matches) > 1:
                raise BadJob("it is ambiguous: more than one job has its name; add ids")
            spec = evolve(spec, id=matches[0]) if matches else spec
        editor.check_cwd(spec)
        return _Entry(spec, "enabled" in data)

    entries, faults = [], []
    for number, data in enumerate(wanted, 1):
        try:
            entries.append(read(data))
        except BadJob as error:
            label = _text(data, "id") or _text(data, "name")
            where = (
                f"{quoted(label)} (number {number})" if label else f"number {number}"
            )
            faults.append(f"bad job: {where}: {error.cause}")
    if faults:
        raise SchedulerError("\n".join(faults))
    return entries


def _text(data: object, name: str) -> str:
    value = data.get(name) if isinstance(data, dict) else None
    return value if isinstance(value, str) else ""


def _removed_after_success(editor: Editor, spec: JobSpec) -> str | None:
    """The id of the history that this one-shot left behind, if it did."""
    if not isinstance(spec.schedule, OneShot):
        return None
    ids = [spec.id] if spec.id else takewhile(editor.is_taken, ids_for(spec.name))
    removed = (each for each in ids if each not in editor.draft.snapshot.jobs)
    at = spec.schedule.at
    return next((each for each in removed if editor.has_run(each, at)), None)


def _differences(old: Job, new: Job) -> dict[str, list[object]]:
    differences: dict[str, list[object]] = {
        name: [encode(getattr(old.spec, name)), encode(getattr(new.spec, name))]
        for name in fields_dict(JobSpec)
        if getattr(old.spec, name) != getattr(new.spec, name)
    }
    if old.is_auto_disabled and not new.is_auto_disabled:
        differences["enabled"] = ["auto-disabled", new.spec.enabled]
    return differences
