"""Makes the jobs match a list of them, all or nothing.

People apply the same file again and again, so a second ``apply`` must change nothing:
it runs nothing to catch up, and does not bring back a one-shot that has removed itself.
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
from bosssched.model.requests import Apply
from bosssched.model.snapshot import Snapshot
from bosssched.model.spec import JobSpec
from bosssched.model.validation import check_notifier, id_from, read_spec
from bosssched.scheduler.edits.duplicates import twins_among
from bosssched.scheduler.edits.editor import Editor, ids_from
from bosssched.scheduler.runs import followers
from bosssched.text import quoted

# For each slot, the ids of one-shots that have run it and may since have gone.
RanAt = Mapping[Instant | None, list[str]]


@define
class Applied:
    added: list[str] = field(factory=list)
    updated: list[str] = field(factory=list)
    unchanged: list[str] = field(factory=list)
    removed: list[str] = field(factory=list)
    # For each updated job, the old and the new value of the fields that differ.
    differences: dict[str, dict[str, list[object]]] = field(factory=dict)


@frozen
class Entry:
    """One job of the list."""

    label: str  # The job's id, or else its name.
    spec: JobSpec | BadJob
    says_enabled: bool


def exported(job: Job) -> dict[str, Any]:
    """A job's spec, with ``enabled`` only if its user, not its runs, turned it off."""
    data: dict[str, Any] = encode(job.spec)
    if job.spec.enabled or job.is_auto_disabled:
        del data["enabled"]
    data["env"] = dict(sorted(data["env"].items()))
    return data


def read_entries(jobs: Sequence[Any], snapshot: Snapshot) -> Iterator[Entry]:
    """Each job is read against the stored one that has its id, or else its name."""
    claimed = {_text(data, "id") for data in jobs}
    by_name = {j.spec.name: j for j in snapshot.jobs.values() if j.id not in claimed}
    for data in jobs:
        job_id, name = (_text(data, each) for each in ("id", "name"))
        stored = snapshot.jobs.get(job_id) if job_id else by_name.get(name)
        try:
            spec = read_spec(data, stored.spec if stored else None)
        except BadJob as error:
            yield Entry(job_id or name, error, False)
        else:
            yield Entry(job_id or name, spec, "enabled" in data)


def earlier_ids(specs: Sequence[JobSpec], is_taken: Callable[[str], bool]) -> set[str]:
    """The ids under which these one-shots may have run and removed themselves."""
    one_shots = [spec for spec in specs if spec.schedule.only_slot is not None]
    ids = {spec.id for spec in one_shots if spec.id and is_taken(spec.id)}
    for stem in {id_from(spec.name) for spec in one_shots if not spec.id}:
        ids.update(takewhile(is_taken, ids_from(stem)))
    return ids


def apply(
    editor: Editor, request: Apply, entries: Sequence[Entry], ran_at: RanAt
) -> Applied:
    transaction, jobs = editor.transaction, editor.transaction.jobs
    if request.prune and not entries:
        message = "refusing to prune with no jobs: it would remove them all"
        raise SchedulerError(message, "bad_request")
    _check_expected(request, transaction.snapshot)
    wanted = list(_matched(editor, entries))
    given = {spec.id: spec for spec in wanted}
    if both := [each for each in request.remove if each in given]:
        raise BadJob(f"{quoted(both[0])} is both given and to be removed")
    unwanted = [job_id for job_id in jobs if job_id not in given and request.prune]
    applied = Applied(removed=list(dict.fromkeys([*unwanted, *request.remove])))
    added, numbers = [], {}  # Those that get a schedule have their numbers by id.
    for number, (spec, entry) in enumerate(zip(wanted, entries, strict=True), 1):
        if old := jobs.get(spec.id):
            if spec.schedule != old.spec.schedule:
                numbers[spec.id] = number
            new = editor.replace(spec, entry.says_enabled)
            if differences := _differences(old, new):
                applied.differences[spec.id] = differences
            (applied.updated if differences else applied.unchanged).append(spec.id)
        elif done := _removed_after_success(editor, spec, ran_at):
            applied.unchanged.append(done)
        else:
            spec = spec if spec.id else editor.named(spec, reserved=given)
            applied.added.append(editor.insert(spec, catch_up=False).id)
            added.append(spec)
            numbers[spec.id] = number
    editor.remove(*applied.removed)
    if faults := dict(followers.faults_in(jobs, numbers)):
        raise _refusal(entries, {numbers[key]: faults[key] for key in faults})
    editor.warnings += twins_among(transaction, added)
    if request.notify not in (None, transaction.snapshot.home.notify):
        try:
            check_notifier(request.notify)
        except BadField as error:
            raise BadRequest(error) from None
        transaction.put_home(notify=request.notify)
    if added:
        editor.check_count()
    return applied


def _check_expected(request: Apply, snapshot: Snapshot) -> None:
    clashes = [
        f"job {quoted(job_id)}"
        for job_id, spec in request.expect.items()
        if spec != ((job := snapshot.jobs.get(job_id)) and exported(job))
    ]
    if request.expect_notify not in (None, snapshot.home.notify):
        clashes.append("the notifier")
    if clashes:
        lines = (f"conflict: {each} was changed meanwhile" for each in clashes)
        raise SchedulerError("\n".join(lines), "conflict")


def _matched(editor: Editor, entries: Sequence[Entry]) -> Iterator[JobSpec]:
    """Check every job, and give each that has no id the id of its namesake."""
    specs = [each.spec for each in entries if isinstance(each.spec, JobSpec)]
    claims = Counter(spec.id for spec in specs)
    names = Counter(spec.name for spec in specs if not spec.id)
    namesakes = defaultdict(list)
    for job in editor.transaction.jobs.values():
        if job.id not in claims:
            namesakes[job.spec.name].append(job.id)

    def match(spec: JobSpec | BadJob) -> JobSpec:
        if isinstance(spec, BadJob):
            raise spec
        if spec.id and claims[spec.id] > 1:
            raise BadJob("its id is given more than once")
        if not spec.id:
            matches = namesakes[spec.name]
            if names[spec.name] > 1 or len(matches) > 1:
                raise BadJob("it is ambiguous: more than one job has its name; add ids")
            spec = evolve(spec, id=matches[0]) if matches else spec
        editor.check(spec)
        return spec

    faults = {}
    for number, entry in enumerate(entries, 1):
        try:
            yield match(entry.spec)
        except BadJob as error:
            faults[number] = error.cause
    if faults:
        raise _refusal(entries, faults)


def _refusal(entries: Sequence[Entry], faults: Mapping[int, object]) -> SchedulerError:
    """One error for all bad jobs, with a line for people and fields for programs."""
    lines, details = [], []
    for number, fault in faults.items():
        label, where = entries[number - 1].label, f"number {number}"
        where = f"{quoted(label)} ({where})" if label else where
        lines.append(f"bad job: {where}: {fault}")
        if isinstance(fault, BadField):
            details.append(
                {"number": number, "field": fault.field, "cause": fault.cause}
            )
        else:
            details.append({"number": number, "field": None, "cause": str(fault)})
    return SchedulerError("\n".join(lines), BadJob.code, {"faults": details})


def _text(data: object, name: str) -> str:
    value = data.get(name) if isinstance(data, dict) else None
    return value if isinstance(value, str) else ""


def _removed_after_success(editor: Editor, spec: JobSpec, ran_at: RanAt) -> str | None:
    """The id of the history that this one-shot left behind, if it did."""
    stem = id_from(spec.name)
    for job_id in ran_at.get(spec.schedule.only_slot, ()):
        head, _, number = job_id.rpartition("-")
        is_derived = job_id == stem or (head == stem and number.isdigit())
        is_gone = job_id not in editor.transaction.jobs and editor.has_history(job_id)
        if is_gone and (job_id == spec.id if spec.id else is_derived):
            return job_id
    return None


def _differences(old: Job, new: Job) -> dict[str, list[object]]:
    differences: dict[str, list[object]] = {
        name: [encode(getattr(old.spec, name)), encode(getattr(new.spec, name))]
        for name in fields_dict(JobSpec)
        if getattr(old.spec, name) != getattr(new.spec, name)
    }
    if old.is_auto_disabled and not new.is_auto_disabled:
        differences["enabled"] = ["auto-disabled", new.spec.enabled]
    return differences
