"""Adds, changes, switches and removes single jobs.

A change keeps a job's history and its live run, and slots that are already due still
get their decision, so that editing a job never loses or doubles a run.
"""

from collections.abc import Callable, Container, Iterator, Mapping
from itertools import count
from typing import Any

from attrs import NOTHING, define, evolve, field, fields, fields_dict

from bosssched.errors import BadField, BadJob, SchedulerError
from bosssched.model.codec import encode
from bosssched.model.instant import SECOND, Instant
from bosssched.model.job import Due, Job
from bosssched.model.record import Cause
from bosssched.model.requests import Update
from bosssched.model.schedule import KINDS, LocalZone, Never, Schedule
from bosssched.model.spec import JobSpec
from bosssched.model.validation import (
    MOST_JOBS,
    changed_fields,
    doubtful_programs,
    id_from,
    misplaced_variable,
    read_spec,
    warnings_about,
)
from bosssched.scheduler import slots
from bosssched.scheduler.alerts import trouble
from bosssched.scheduler.due.start_rules import find_planned_wait
from bosssched.scheduler.edits.duplicates import twins_among
from bosssched.scheduler.runs import followers, outcomes
from bosssched.scheduler.transaction import Transaction
from bosssched.text import did_you_mean, exact_span, quoted

_NOT_ARMED = (
    "its time has passed, so it will not run; give it a new time, or run it now"
)


def ids_from(stem: str) -> Iterator[str]:
    """The ids to try for a job that came without one."""
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))


def updated(stored: JobSpec, request: Update) -> JobSpec:
    """Replace some fields. None puts a field back to its default."""
    data = encode(stored)
    for name, value in request.changes.items():
        if name == "schedule" and isinstance(value, dict):
            value = _laid_over(stored.schedule, value, request.default_tz)
        data[name] = value
        if value is None and name in fields_dict(JobSpec):
            del data[name]
    if data.get("id") != request.id:
        raise BadJob("id can't be changed")
    if isinstance(env := data.setdefault("env", {}), dict):
        data["env"] = _without(env, request.unset_env) | request.set_env
    return read_spec(data, stored)


@define
class Editor:
    """Makes one request's changes in a transaction.

    *unusable* says what is wrong with the directories that the request names, which
    were looked at beforehand. *warnings* collects job ids and texts, and *changed*
    the specs that were added or changed.
    """

    transaction: Transaction
    _has_history: Callable[[str], bool]
    _unusable: Mapping[str, str] = field(factory=dict)
    warnings: list[tuple[str, str]] = field(init=False, factory=list)
    changed: list[JobSpec] = field(init=False, factory=list)
    _untried: dict[str, Iterator[str]] = field(init=False, factory=dict)

    def add(self, spec: JobSpec) -> Job:
        jobs = self.transaction.jobs
        if spec.id in jobs:
            message = f"job {quoted(spec.id)} already exists"
            raise SchedulerError(message, "already_exists")
        if not spec.id:
            same = next((j for j in jobs.values() if j.spec.name == spec.name), None)
            spec = self.named(spec)
            if same and not _are_for_other_times(same.spec, spec):
                self._warn(
                    spec.id,
                    f"job {quoted(same.id)} has this name too, so this one is "
                    f"{quoted(spec.id)}; both will run ('update' changes a job)",
                )
        self.check(spec)
        job = self.insert(spec, catch_up=True)
        self.check_count()
        self._check_leader(job)
        self.warnings += twins_among(self.transaction, [spec])
        return job

    def update(self, request: Update) -> Job:
        stored = self.transaction.snapshot.job(request.id).spec
        spec, now = updated(stored, request), self.transaction.now
        if "schedule" in request.changes and stored.schedule.begins_after(now):
            # Even the same schedule starts afresh, since nothing else would mend it.
            afresh = spec.schedule.completed(now, self.transaction.zone)
            spec = evolve(spec, schedule=afresh)
        self.check(spec)
        job = self.replace(spec, says_enabled="enabled" in request.changes)
        if spec.schedule != stored.schedule:
            self._check_leader(job)
        return job

    def enable(self, job_id: str) -> Job:
        job, now = self.transaction.snapshot.job(job_id), self.transaction.now
        if not job.spec.enabled:
            self.transaction.announce("job_enabled", job_id, "enabled")
            job = job.with_spec(enabled=True).with_state(awaiting_success_since=None)
            if not job.is_spent:
                job = slots.point_after(job, slots.decided_until(job, now))
        if job.is_spent:
            self._warn(job_id, _NOT_ARMED)
        job = job.with_state(consecutive_failures=0, disabled_reason=None)
        return self.transaction.put(self._without_trouble(job))

    def disable(self, job_id: str) -> Job:
        """Switch a job off, and warn of the jobs that follow it."""
        for follower in followers.followers_of(self.transaction.jobs, job_id):
            if follower.spec.enabled:
                self._warn(
                    job_id,
                    f"job {quoted(follower.id)} follows {quoted(job_id)}, and gets no "
                    "runs from it until it is enabled",
                )
        return self._switch_off(job_id)

    def remove(self, *ids: str) -> None:
        """Remove jobs, or the history of one-shots that have removed themselves."""
        transaction = self.transaction
        for job_id in ids:
            if job_id in transaction.jobs or not self.has_history(job_id):
                transaction.drop_job(transaction.snapshot.job(job_id), "removed")
            transaction.drop_history(job_id)
        followers.refuse_if_followed(transaction.jobs, ids)

    def insert(self, spec: JobSpec, catch_up: bool) -> Job:
        """Add a job. Only with *catch_up* is a one-shot that is late still armed."""
        now, zone = self.transaction.now, self.transaction.zone
        job = Job(evolve(spec, schedule=spec.schedule.completed(now, zone)))
        slot = spec.schedule.only_slot
        if catch_up and slot is not None and slot <= now:
            job = job.with_state(next_run_at=slot)
            self._warn(job.id, _fate_of_late(self.transaction, job, slot))
        else:
            job = self._armed(job, now)
        return self._note(job, "added")

    def replace(self, spec: JobSpec, says_enabled: bool) -> Job:
        """Give a job a new spec. Its history, its place and a live run stay."""
        job, now = self.transaction.jobs[spec.id], self.transaction.now
        old = job.spec
        schedule = spec.schedule.completed(now, self.transaction.zone, old.schedule)
        new = evolve(spec, enabled=old.enabled, schedule=schedule)
        if new != old:
            if new.schedule == old.schedule:
                job = Job(new, job.state)
            else:
                job = self._rescheduled(job, new)
            has_new_slots = (new.schedule, new.at_boot) != (old.schedule, old.at_boot)
            if has_new_slots and not job.state.pending_slots:
                job = job.with_state(awaiting_success_since=None)
            if trouble.may_fix_trouble(old, new) and not job.is_auto_disabled:
                job = self._without_trouble(job)
            if _lateness_rules(new) != _lateness_rules(old):
                job = job.with_state(consecutive_skips=0)
            if (new.on_failure, new.on_success) != (old.on_failure, old.on_success):
                job = job.with_state(last_hook=None)
            job = self._note(job, "updated")
        if says_enabled and not spec.enabled:
            return self._switch_off(spec.id)
        return self.enable(spec.id) if says_enabled and not old.enabled else job

    def named(self, spec: JobSpec, reserved: Container[str] = ()) -> JobSpec:
        """*spec* with the first free id that its name gives.

        All names with no ASCII in them give the same one. An id is therefore tried only
        once, or a long list of such jobs would hold up the daemon for minutes.
        """
        stem = id_from(spec.name)
        ids = self._untried.setdefault(stem, ids_from(stem))
        free = (each for each in ids if not (each in reserved or self.is_taken(each)))
        return evolve(spec, id=next(free))

    def is_taken(self, job_id: str) -> bool:
        return job_id in self.transaction.jobs or self.has_history(job_id)

    def has_history(self, job_id: str) -> bool:
        transaction = self.transaction
        return any(record.job_id == job_id for record in transaction.records) or (
            self._has_history(job_id) and job_id not in transaction.forgotten
        )

    def check(self, spec: JobSpec) -> None:
        """Refuse a job that is valid, but not on this machine, for what it changes."""
        stored = self.transaction.jobs.get(spec.id)
        has_zone = self.transaction.zone or (stored and stored.state.zone)
        changed = changed_fields(spec, stored.spec if stored else None)
        if "schedule" in changed and spec.schedule.local_part and not has_zone:
            cause = "can't tell this machine's time zone; name one"
            raise BadJob(BadField("schedule", cause, ": "))
        for name, directory in doubtful_programs(spec).items():
            if name in changed and directory in self._unusable:
                raise BadJob(misplaced_variable(name, getattr(spec, name)))
        if spec.cwd is None or "cwd" not in changed:
            return
        fault = self._unusable.get(spec.cwd)
        if not spec.cwd.startswith(("/", "~")):
            fault = "must be absolute, or start with ~"
        elif fault and spec.wait_for:
            away = f"cwd {quoted(spec.cwd)} is not there now, so its slots wait for it"
            self._warn(spec.id or spec.name, away)
            return
        if fault:
            raise BadJob(BadField("cwd", f"{quoted(spec.cwd)} {fault}"))

    def check_count(self) -> None:
        if len(self.transaction.jobs) > MOST_JOBS:
            message = f"that would pass the limit of {MOST_JOBS:,} jobs"
            raise SchedulerError(message, "over_limit")

    def _check_leader(self, job: Job) -> None:
        for _, fault in followers.faults_in(self.transaction.jobs, [job.id]):
            raise BadJob(fault)
        leader = self.transaction.jobs.get(job.spec.schedule.follows or "")
        if (
            leader
            and not leader.state.running
            and (leader.is_done or not leader.spec.enabled)
        ):
            why = "has no slot left" if leader.spec.enabled else "is disabled"
            self._warn(job.id, f"job {quoted(leader.id)}, which it follows, {why}")

    def _rescheduled(self, job: Job, new: JobSpec) -> Job:
        """Give a job a new schedule.

        Slots that are already due still get their decision. They are skipped only if a
        one-shot is put off, or if the job is now to run on no schedule.
        """
        transaction, now = self.transaction, self.transaction.now
        job = slots.set_aside(transaction, job, now)
        is_put_off = job.is_one_shot and new.schedule.only_slot is not None
        if job.state.pending_slots and (is_put_off or new.schedule == Never()):
            job, _ = outcomes.skip(transaction, job, Cause.RESCHEDULED)
        since, zone = slots.decided_until(job, now), job.state.zone
        # The new slots have not been passed in any other zone.
        job = job.with_state(zone=zone and LocalZone(zone.name))
        return self._armed(Job(new, job.state), since)

    def _armed(self, job: Job, since: Instant) -> Job:
        """Point a job at the first slot of a new schedule, with no catch-up."""
        state, now = job.state, self.transaction.now
        if job.is_one_shot:
            since = now  # The user has named this very time.
            if not (state.running or state.pending_slots):
                # A time that passed while the request travelled is still on time.
                on_time = now - slots.ON_TIME_SECONDS * SECOND
                since = min(now, max(on_time, state.last_finished_at or on_time))
        job = slots.point_after(slots.in_zone(job, self.transaction.zone), since)
        if job.is_one_shot and job.state.next_run_at is None:
            self._warn(job.id, _NOT_ARMED)
        return job

    def _switch_off(self, job_id: str) -> Job:
        job = self.transaction.snapshot.job(job_id)
        if job.spec.enabled or job.is_auto_disabled:
            job = outcomes.disable(self.transaction, job, None)
        return self.transaction.put(trouble.clear_trouble(job, self.transaction.now))

    def _without_trouble(self, job: Job) -> Job:
        """Give *job* a fresh start, if it was in trouble before this change."""
        snapshot, now = self.transaction.snapshot, self.transaction.now
        stored = snapshot.job(job.id)
        if trouble.find_trouble(stored, snapshot.pause_of(stored), now):
            return trouble.clear_trouble(job, now)
        return job

    def _note(self, job: Job, verb: str) -> Job:
        self.changed.append(job.spec)
        self.warnings += ((job.id, each) for each in warnings_about(job.spec))
        self.transaction.announce(f"job_{verb}", job.id, verb)
        return self.transaction.put(job)

    def _warn(self, job_id: str, text: str) -> None:
        self.warnings.append((job_id, text))


def _are_for_other_times(one: JobSpec, other: JobSpec) -> bool:
    """Whether both are one-shots, at different times. Those often share a name."""
    times = {one.schedule.only_slot, other.schedule.only_slot}
    return len(times - {None}) == 2


def _fate_of_late(transaction: Transaction, job: Job, slot: Instant) -> str:
    now = transaction.now
    if not job.spec.enabled:
        return _NOT_ARMED
    if not slots.may_run(job, Due(slot, 1), now):
        limit = exact_span(job.spec.max_lateness_seconds)
        return f"its time passed over {limit} ago, so it is skipped"
    if wait := find_planned_wait(transaction.snapshot, job, now):
        return f"its time has passed, and it waits for {wait.what}"
    return "its time has passed, so it runs at once"


def _laid_over(old: Schedule, new: dict[str, Any], default_tz: str | None) -> object:
    """A changed schedule keeps the parts that it leaves out, and above all its zone."""
    parts = {name: value for name, value in new.items() if name != "kind"}
    if new.get("kind", old.kind) == old.kind or (parts.keys() == {"tz"} and old.zone):
        new = encode(old) | old.changes_for(parts)
    members = new.get("of")
    if isinstance(members, list):
        return new | {"of": [_with_zone(m, old, default_tz) for m in members]}
    return _with_zone(new, old, default_tz)


def _with_zone(data: Any, old: Schedule, default_tz: str | None) -> object:
    """Give the job's zone to a schedule of any kind that has one and names none."""
    name = data.get("kind") if isinstance(data, dict) else None
    kind: Any = KINDS.get(name) if isinstance(name, str) else None
    if kind is None or "tz" not in fields_dict(kind):
        return data
    data = {"tz": old.zone or default_tz} | data
    needed = [each.name for each in fields(kind) if each.default is NOTHING]
    if any(data.get(each) is None for each in needed):
        needs = " and ".join(needed)
        raise BadJob(f"schedule: this job needs {needs} to become a {name} job")
    return data


def _without(env: dict[str, object], names: tuple[str, ...]) -> dict[str, object]:
    for name in names:
        if name not in env:
            raise BadJob(f"env does not set {quoted(name)}{did_you_mean(name, env)}")
    return {name: value for name, value in env.items() if name not in names}


def _lateness_rules(spec: JobSpec) -> object:
    return spec.schedule, spec.max_lateness_seconds
