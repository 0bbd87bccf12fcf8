"""Adds, updates, enables, disables and removes single jobs.

An update keeps a job's history and its live run. Slots that are already due are still
run or recorded as skipped, so editing a job never loses a run or repeats one.
"""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from attrs import NOTHING, define, evolve, field, fields, fields_dict

from bosssched.errors import BadField, BadJob, SchedulerError
from bosssched.model.codec import encode
from bosssched.model.instant import SECOND, Instant
from bosssched.model.job import DueSlots, Job
from bosssched.model.record import Cause, Record
from bosssched.model.requests import Update
from bosssched.model.schedule import LocalZone, Schedule
from bosssched.model.schedule.kinds import KINDS
from bosssched.model.schedule.zoneless import Never
from bosssched.model.spec import JobSpec
from bosssched.model.validation import (
    MAX_JOBS,
    build_assignment_error,
    derive_job_id,
    find_ambiguous_programs,
    find_changed_fields,
    find_spec_warnings,
    parse_spec,
)
from bosssched.scheduler import once_per, slots
from bosssched.scheduler.alerts import trouble
from bosssched.scheduler.due.planned_waits import find_planned_wait
from bosssched.scheduler.edits.duplicates import find_duplicates
from bosssched.scheduler.runs import followers, outcomes
from bosssched.scheduler.transaction import Transaction
from bosssched.text import did_you_mean, format_exact_duration, quote_text

_TIME_PASSED_WARNING = (
    "its time has passed, so it will not run; give it a new time, or run it now"
)


def generate_ids(base_id: str) -> Iterator[str]:
    """Yield the ids to try for a job that has none: "base", "base-2", "base-3"..."""
    yield base_id
    yield from (f"{base_id}-{number}" for number in count(2))


def build_updated_spec(stored: JobSpec, request: Update) -> JobSpec:
    """Return the *stored* spec with the request's changes, or raise BadJob.

    A change to None resets that field to its default. A changed schedule is merged with
    the stored one, and variables are set and unset one by one. The id can't change.
    """
    data = encode(stored)
    for name, value in request.changes.items():
        if name == "schedule" and isinstance(value, dict):
            value = _merge_schedule(stored.schedule, value, request.default_tz)
        data[name] = value
        # An unknown name stays even with None, so that it is refused as a mistake.
        if value is None and name in fields_dict(JobSpec):
            del data[name]
    if data.get("id") != request.id:
        raise BadJob("id can't be changed")
    if isinstance(env := data.setdefault("env", {}), dict):
        data["env"] = _remove_variables(env, request.unset_env) | request.set_env
    return parse_spec(data, stored)  # It validates only what differs from *stored*.


@define
class Editor:
    """Makes one request's changes in a transaction, and collects its warnings.

    A method that refuses a change raises SchedulerError, and may have changed the
    transaction by then. The engine discards such a transaction.
    """

    transaction: Transaction
    _has_history: Callable[[str], bool]  # Whether the store has records of a job id.
    # Each directory in the request that no job could run in, with the reason. The
    # caller finds these beforehand, because a slow or hung disk must not block a round.
    _unusable_directories: Mapping[str, str] = field(factory=dict)
    # The warnings for the user so far, each as a job id and a text.
    warnings: list[tuple[str, str]] = field(init=False, factory=list)
    # The specs that have been added or updated so far.
    changed_specs: list[JobSpec] = field(init=False, factory=list)
    # For each id derived from a name, its numbered variants that have not been tried.
    _untried_ids: dict[str, Iterator[str]] = field(init=False, factory=dict)

    def add(self, spec: JobSpec) -> Job:
        """Validate and add a new job. If it has no id, derive one from its name."""
        jobs = self.transaction.jobs
        if spec.id in jobs:
            message = f"job {quote_text(spec.id)} already exists"
            raise SchedulerError(message, "already_exists")
        if not spec.id:
            same_name = next(
                (job for job in jobs.values() if job.spec.name == spec.name), None
            )
            spec = self.assign_free_id(spec)
            if same_name and not _are_one_shots_at_different_times(
                same_name.spec, spec
            ):
                self._warn(
                    spec.id,
                    f"job {quote_text(same_name.id)} already has this name, so the "
                    f"new job has the id {quote_text(spec.id)}, and both will run. To "
                    "change an existing job, use 'update'",
                )
        self.validate(spec)
        job = self.insert(spec, catch_up=True)
        self.enforce_job_limit()
        self._check_upstream_job(job)
        self.warnings += find_duplicates(self.transaction, [spec])
        return job

    def update(self, request: Update, history: Sequence[Record] = ()) -> Job:
        """Validate and make the request's changes. *history* is as for ``replace``."""
        stored = self.transaction.snapshot.get_job(request.id).spec
        spec, now = build_updated_spec(stored, request), self.transaction.now
        if "schedule" in request.changes and stored.schedule.is_anchored_after(now):
            # The stored schedule counts from a future time, so the clock may have been
            # wrong. Count from now even if the user gives the same schedule again,
            # since that is their only way to repair it.
            restarted = spec.schedule.fill_omitted_fields(now, self.transaction.zone)
            spec = evolve(spec, schedule=restarted)
        self.validate(spec)
        job = self.replace(spec, "enabled" in request.changes, history)
        if spec.schedule != stored.schedule:
            self._check_upstream_job(job)
        return job

    def enable(self, job_id: str) -> Job:
        """Enable a job, and clear its count of failures and any trouble.

        A job that was disabled resumes at its next future slot, without catching up.
        """
        job, now = self.transaction.snapshot.get_job(job_id), self.transaction.now
        if not job.spec.enabled:
            self.transaction.queue_event("job_enabled", job_id, "enabled")
            job = job.with_spec(enabled=True).with_state(awaiting_success_since=None)
            if not job.has_used_only_slot:
                job = slots.set_next_slot_after(
                    job, slots.find_slot_search_start(job, now)
                )
        if job.has_used_only_slot:
            self._warn(job_id, _TIME_PASSED_WARNING)
        job = job.with_state(consecutive_failures=0, disabled_reason=None)
        return self.transaction.put(self._clear_existing_trouble(job))

    def disable(self, job_id: str) -> Job:
        """Disable a job, and warn that the jobs which follow it will get no runs."""
        for follower in followers.find_followers(self.transaction.jobs, job_id):
            if follower.spec.enabled:
                self._warn(
                    job_id,
                    f"job {quote_text(follower.id)} runs after {quote_text(job_id)}, "
                    f"so it will not be scheduled while {quote_text(job_id)} is "
                    "disabled",
                )
        return self._disable_without_warning(job_id)

    def remove(self, *ids: str) -> None:
        """Remove the jobs *ids* and their history, unless another job follows one.

        An id may also be that of a one-shot which has removed itself and left only
        history.
        """
        transaction = self.transaction
        for job_id in ids:
            # For an id with neither a job nor history, get_job raises "no such job".
            if job_id in transaction.jobs or not self.has_history(job_id):
                transaction.drop_job(transaction.snapshot.get_job(job_id), "removed")
            transaction.drop_history(job_id)
        followers.require_no_followers(transaction.jobs, ids)

    def insert(self, spec: JobSpec, catch_up: bool) -> Job:
        """Store a new job that has an id and has been validated.

        If *catch_up* is true, a one-shot whose time has passed becomes due at once.
        Otherwise it never runs, unless its time passed only seconds ago.
        """
        now, zone = self.transaction.now, self.transaction.zone
        job = Job(evolve(spec, schedule=spec.schedule.fill_omitted_fields(now, zone)))
        slot = spec.schedule.only_slot
        if catch_up and slot is not None and slot <= now:
            job = job.with_state(next_run_at=slot)
            self._warn(job.id, _describe_late_one_shot(self.transaction, job, slot))
        else:
            job = self._set_first_slot(job, now)
        return self._store_and_announce(job, "added")

    def replace(
        self, spec: JobSpec, sets_enabled: bool, history: Sequence[Record]
    ) -> Job:
        """Give an existing job a validated *spec*. Its history and live run stay.

        ``spec.enabled`` is used only with *sets_enabled*, which means that the user
        gave that field. What the job's state says about the old settings, such as its
        trouble or its count of skips, is reset when those settings change.

        *history* is the job's recent records, which are needed only if it is getting
        ``once_per``: it may have had this period's success already.
        """
        job, now = self.transaction.jobs[spec.id], self.transaction.now
        old = job.spec
        schedule = spec.schedule.fill_omitted_fields(
            now, self.transaction.zone, old.schedule
        )
        new = evolve(spec, enabled=old.enabled, schedule=schedule)
        if new != old:
            if new.schedule == old.schedule:
                job = self._change_settings(job, new)
            else:
                job = self._reschedule(job, new)
            if new.once_per is None:
                job = job.with_state(period_success=None)
            elif old.once_per is None:
                job = once_per.apply_success_in_history(job, history, now)
            job = once_per.remove_done_slots(job, now)
            has_new_slots = (new.schedule, new.at_boot) != (old.schedule, old.at_boot)
            if has_new_slots and not job.state.pending_slots:
                job = job.with_state(awaiting_success_since=None)
            if trouble.may_fix_trouble(old, new) and not job.is_auto_disabled:
                job = self._clear_existing_trouble(job)
            if _get_lateness_settings(new) != _get_lateness_settings(old):
                job = job.with_state(consecutive_skips=0)
            if (new.on_failure, new.on_success) != (old.on_failure, old.on_success):
                job = job.with_state(last_hook=None)
            job = self._store_and_announce(job, "updated")
        if sets_enabled and not spec.enabled:
            return self._disable_without_warning(spec.id)
        return self.enable(spec.id) if sets_enabled and not old.enabled else job

    def assign_free_id(self, spec: JobSpec, reserved: Container[str] = ()) -> JobSpec:
        """Return *spec* with the first free id that can be derived from its name.

        Ids in *reserved* are not free. Within a request, each search continues where
        the last one for the same base id stopped. Many names can share a base id, such
        as all those with no ASCII letters or digits, and starting from the first id for
        each of a long list would block the daemon for minutes.
        """
        base_id = derive_job_id(spec.name)
        ids = self._untried_ids.setdefault(base_id, generate_ids(base_id))
        free = (
            job_id
            for job_id in ids
            if not (job_id in reserved or self.is_taken(job_id))
        )
        return evolve(spec, id=next(free))

    def is_taken(self, job_id: str) -> bool:
        """Return whether a job, or the history of a removed job, has this id."""
        return job_id in self.transaction.jobs or self.has_history(job_id)

    def has_history(self, job_id: str) -> bool:
        """Return whether the id will have records once the transaction is committed."""
        transaction = self.transaction
        return any(record.job_id == job_id for record in transaction.records) or (
            self._has_history(job_id) and job_id not in transaction.dropped_history_ids
        )

    def validate(self, spec: JobSpec) -> None:
        """Raise BadJob if the spec can't work on this machine.

        This covers the local zone, the working directory, and a command that starts
        with what may be ``NAME=VALUE``. Only the fields that differ from the stored
        job's are tested. If the job has ``wait_for``, an unusable directory gets only a
        warning, since the job can wait for the directory to appear.
        """
        stored = self.transaction.jobs.get(spec.id)
        has_zone = self.transaction.zone or (stored and stored.state.zone)
        changed = find_changed_fields(spec, stored.spec if stored else None)
        may_need_zone = changed & {"schedule", "once_per", "between"}
        if may_need_zone and spec.needs_machine_zone and not has_zone:
            cause = (
                "can't tell this machine's time zone; name one, such as 'Europe/Berlin'"
            )
            raise BadJob(BadField("schedule", cause, ": "))
        for name, directory in find_ambiguous_programs(spec).items():
            # "y=2026/run" is a path if the directory "y=2026" exists. If not, the user
            # meant it to set a variable, which only a shell would do.
            if name in changed and directory in self._unusable_directories:
                raise BadJob(build_assignment_error(name, getattr(spec, name)))
        if spec.cwd is None or "cwd" not in changed:
            return
        fault = self._unusable_directories.get(spec.cwd)
        if not spec.cwd.startswith(("/", "~")):
            fault = "must be absolute, or start with ~"
        elif fault and spec.wait_for:
            warning = (
                f"cwd {quote_text(spec.cwd)} is not available now, so runs will wait "
                "until it is"
            )
            self._warn(spec.id or spec.name, warning)
            return
        if fault:
            raise BadJob(BadField("cwd", f"{quote_text(spec.cwd)} {fault}"))

    def enforce_job_limit(self) -> None:
        """Raise SchedulerError if the transaction holds too many jobs."""
        if len(self.transaction.jobs) > MAX_JOBS:
            message = f"that would exceed the limit of {MAX_JOBS:,} jobs"
            raise SchedulerError(message, "over_limit")

    def _check_upstream_job(self, job: Job) -> None:
        """Raise BadJob if the job follows an unknown job, or follows in a circle.

        Only warn if the job that it follows will not run again by itself.
        """
        for _, fault in followers.find_upstream_errors(self.transaction.jobs, [job.id]):
            raise BadJob(fault)
        upstream = self.transaction.jobs.get(job.spec.schedule.upstream_job_id or "")
        if upstream is None or upstream.state.running:
            return
        if upstream.is_done or not upstream.spec.enabled:
            why = (
                "is not scheduled to run again"
                if upstream.spec.enabled
                else "is disabled"
            )
            self._warn(
                job.id, f"it runs after job {quote_text(upstream.id)}, which {why}"
            )

    def _change_settings(self, job: Job, new: JobSpec) -> Job:
        """Return the job with the spec *new*, which has the same schedule."""
        changed = slots.sync_local_zone(Job(new, job.state), self.transaction.zone)
        return once_per.adjust_slots(job, changed, self.transaction.now)

    def _reschedule(self, job: Job, new: JobSpec) -> Job:
        """Return the job with the spec *new*, whose schedule differs from its own.

        Slots that are already due stay pending. They are skipped only if a one-shot is
        given another time, or if the job will run on no schedule.
        """
        transaction, now = self.transaction, self.transaction.now
        job = slots.queue_passed_slots(transaction, job, now)
        is_moved_one_shot = job.is_one_shot and new.schedule.only_slot is not None
        if job.state.pending_slots and (is_moved_one_shot or new.schedule == Never()):
            job, _ = outcomes.skip_due_slots(transaction, job, Cause.RESCHEDULED)
        since, zone = slots.find_slot_search_start(job, now), job.state.zone
        # Drop the zone's repeats_until. It keeps the old slots from running twice after
        # a move west, and none of the new slots has run.
        job = job.with_state(zone=zone and LocalZone(zone.name))
        return self._set_first_slot(Job(new, job.state), since)

    def _set_first_slot(self, job: Job, since: Instant) -> Job:
        """Set ``next_run_at`` to the first slot of a new schedule after *since*.

        Earlier slots are not caught up on. A one-shot counts from now instead of
        *since*, and gets a warning if its time has passed.
        """
        state, now = job.state, self.transaction.now
        if job.is_one_shot:
            # The user named this time, so it is a slot even if the job had moved past
            # it before the clock stepped back.
            since = now
            if not (state.running or state.pending_slots):
                # A time that passed while the request was on its way is still on time,
                # unless a run has finished since then.
                on_time = now - slots.ON_TIME_SECONDS * SECOND
                since = min(now, max(on_time, state.last_finished_at or on_time))
        job = slots.set_next_slot_after(
            slots.sync_local_zone(job, self.transaction.zone), since
        )
        if job.is_one_shot and job.state.next_run_at is None:
            self._warn(job.id, _TIME_PASSED_WARNING)
        return job

    def _disable_without_warning(self, job_id: str) -> Job:
        """Disable a job and clear its trouble, with no warning about its followers.

        An auto-disabled job becomes one that its user has disabled.
        """
        job = self.transaction.snapshot.get_job(job_id)
        if job.spec.enabled or job.is_auto_disabled:
            job = outcomes.disable_job(self.transaction, job, None)
        return self.transaction.put(trouble.clear_trouble(job, self.transaction.now))

    def _clear_existing_trouble(self, job: Job) -> Job:
        """Return *job* with its trouble cleared, if the stored job is in trouble."""
        snapshot, now = self.transaction.snapshot, self.transaction.now
        stored = snapshot.get_job(job.id)
        if trouble.find_trouble(stored, snapshot.find_pause(stored), now):
            return trouble.clear_trouble(job, now)
        return job

    def _store_and_announce(self, job: Job, verb: str) -> Job:
        """Store a job, collect its spec's warnings, and queue an event.

        *verb* is "added" or "updated".
        """
        self.changed_specs.append(job.spec)
        self.warnings += ((job.id, text) for text in find_spec_warnings(job.spec))
        self._warn_if_no_second_chance(job)
        self.transaction.queue_event(f"job_{verb}", job.id, verb)
        return self.transaction.put(job)

    def _warn_if_no_second_chance(self, job: Job) -> None:
        """Warn if the job has ``once_per``, and only one slot in each period anyway."""
        period, now = job.spec.once_per, self.transaction.now
        with suppress(ValueError):  # A stored schedule need not be valid.
            if period and not once_per.has_second_chance(job, period, now):
                self._warn(
                    job.id,
                    f"it is scheduled at most once a {period}, so once_per can't try "
                    "again after a failure; schedule it more often, such as every hour",
                )

    def _warn(self, job_id: str, text: str) -> None:
        self.warnings.append((job_id, text))


def _are_one_shots_at_different_times(one: JobSpec, other: JobSpec) -> bool:
    """Return whether both are one-shots, at different times.

    Such jobs often share a name on purpose, so they need no warning.
    """
    times = {one.schedule.only_slot, other.schedule.only_slot}
    return len(times - {None}) == 2


def _describe_late_one_shot(transaction: Transaction, job: Job, slot: Instant) -> str:
    """Return a warning of what happens to a new one-shot whose *slot* has passed."""
    now = transaction.now
    if not job.spec.enabled:
        return _TIME_PASSED_WARNING
    if not slots.can_run(job, DueSlots(slot, 1), now):
        limit = format_exact_duration(job.spec.max_lateness_seconds)
        return (
            f"its time passed over {limit} ago, which is too late to run it, so it is "
            "skipped"
        )
    if wait := find_planned_wait(transaction.snapshot, job, now):
        return f"its time has passed, and it is waiting for {wait.description}"
    return "its time has passed, so it runs at once"


def _merge_schedule(
    old: Schedule, new: dict[str, Any], default_tz: str | None
) -> object:
    """Return the JSON of the schedule that results from an update's JSON, *new*.

    If the kind stays the same, or only ``tz`` is given, the fields that *new* leaves
    out keep their values from *old*. A schedule of another kind keeps only the zone.
    """
    parts = {name: value for name, value in new.items() if name != "kind"}
    is_same_kind = new.get("kind", old.kind) == old.kind
    if is_same_kind or (parts.keys() == {"tz"} and old.zone):
        new = encode(old) | old.expand_changes(parts)
    members = new.get("of")  # The parts of a schedule that combines several.
    if isinstance(members, list):
        return new | {
            "of": [_add_default_zone(member, old, default_tz) for member in members]
        }
    return _add_default_zone(new, old, default_tz)


def _add_default_zone(data: Any, old: Schedule, default_tz: str | None) -> object:
    """Return a schedule's JSON with ``tz`` filled in, if its kind takes a zone.

    The default is the zone of *old*, or else *default_tz*. Raise BadJob if such a
    schedule still lacks a required field. Other JSON is returned unchanged, for the
    parser to judge.
    """
    name = data.get("kind") if isinstance(data, dict) else None
    kind: Any = KINDS.get(name) if isinstance(name, str) else None
    if kind is None or "tz" not in fields_dict(kind):
        return data
    data = {"tz": old.zone or default_tz} | data
    needed = [
        attribute.name for attribute in fields(kind) if attribute.default is NOTHING
    ]
    if any(data.get(key) is None for key in needed):
        needs = " and ".join(needed)
        raise BadJob(f"schedule: to change its kind to {name!r}, give {needs}")
    return data


def _remove_variables(
    env: dict[str, object], names: tuple[str, ...]
) -> dict[str, object]:
    """Return *env* without *names*, or raise BadJob if it lacks one of them."""
    for name in names:
        if name not in env:
            raise BadJob(
                f"env does not set {quote_text(name)}{did_you_mean(name, env)}"
            )
    return {name: value for name, value in env.items() if name not in names}


def _get_lateness_settings(spec: JobSpec) -> object:
    """Return the settings that decide whether a slot is too late, for comparing."""
    return spec.schedule, spec.between, spec.max_lateness_seconds
