"""The changes that users make to jobs."""

from collections.abc import Callable, Iterator
from functools import cache

from attrs import define, evolve, field, fields_dict

from bosssched.core import slots
from bosssched.core.admission import MOST_JOBS, BadJob, Namer, read_spec
from bosssched.core.codec import encode
from bosssched.core.decisions import set_aside, switch_off
from bosssched.core.draft import Draft
from bosssched.core.instant import SECOND, Instant
from bosssched.core.interfaces import IRunner, IStore
from bosssched.core.job import Due, Job, JobSpec
from bosssched.core.snapshot import RemovedRun
from bosssched.core.timetable import OneShot
from bosssched.errors import SchedulerError
from bosssched.text import quoted

_NOT_ARMED = (
    "its time has passed, so it will not run; give it a new time, or run it now"
)


@define
class Editor:
    """Makes one request's changes to a draft, and collects warnings by job id."""

    draft: Draft
    store: IStore
    runner: IRunner
    warnings: list[tuple[str, str]] = field(factory=list)
    _finds: Callable[..., bool] = field(init=False)
    _is_directory: Callable[[str], bool] = field(init=False)

    def __attrs_post_init__(self) -> None:
        # The jobs of one request mostly ask the same of the file system.
        self._finds = cache(self.runner.finds)
        self._is_directory = cache(self.runner.is_directory)

    def add(self, data: object) -> Job:
        spec = Namer(self.is_taken).named(read_spec(data))
        if spec.id in self.draft.snapshot.jobs:
            raise SchedulerError(f"job {quoted(spec.id)} already exists")
        self.check_cwd(spec)
        job = self.insert(spec, catch_up=True)
        self.check_count()
        return job

    def update(self, job_id: str, changes: dict[str, object]) -> Job:
        """Replace some fields. None puts a field back to its default."""
        stored = self.draft.snapshot.job(job_id).spec
        data = encode(stored)
        for name, value in changes.items():
            if name == "schedule" and isinstance(value, dict):
                value = _laid_over(data["schedule"], value)
            data[name] = value
            if value is None and name in fields_dict(JobSpec):
                del data[name]
        if data.get("id") != job_id:
            raise BadJob("id can't be changed")
        spec = read_spec(data, stored)
        self.check_cwd(spec)
        return self.replace(spec, says_enabled="enabled" in changes)

    def enable(self, job_id: str) -> Job:
        job = self.draft.snapshot.job(job_id)
        if not job.spec.enabled:
            self.draft.tell("job_enabled", job_id, "enabled")
            job = job.with_spec(enabled=True)
            if not job.is_spent:
                job = slots.resume(job, slots.position(job, self.draft.now))
        if job.is_spent:
            self.warnings.append((job_id, _NOT_ARMED))
        return self.draft.put(
            job.with_state(consecutive_failures=0, disabled_reason=None)
        )

    def disable(self, job_id: str) -> Job:
        job = self.draft.snapshot.job(job_id)
        if job.spec.enabled or job.is_auto_disabled:
            job = self.draft.put(switch_off(self.draft, job, None))
        return job

    def remove(self, job_id: str) -> None:
        draft = self.draft
        job = draft.snapshot.job(job_id)
        del draft.snapshot.jobs[job_id]
        if running := job.state.running:
            draft.snapshot.removed_runs[running.run_id] = RemovedRun(
                job_id, running, job.spec.kill_grace_seconds
            )
        draft.records = [each for each in draft.records if each.job_id != job_id]
        draft.forgotten.append(job_id)
        draft.changed = True
        draft.tell("job_removed", job_id, "removed")

    def insert(self, spec: JobSpec, catch_up: bool) -> Job:
        """Add a job. Only with *catch_up* is a one-shot that is late still armed."""
        schedule = spec.schedule
        if catch_up and isinstance(schedule, OneShot) and schedule.at <= self.draft.now:
            job = Job(spec).with_state(next_run_at=schedule.at)
            self.warnings.append((spec.id, self._fate_of_late(job, schedule)))
        else:
            job = self._armed(Job(spec), self.draft.now)
        self.warnings += ((spec.id, each) for each in self._doubts(spec))
        self.draft.tell("job_added", spec.id, "added")
        return self.draft.put(job)

    def replace(self, spec: JobSpec, says_enabled: bool) -> Job:
        """Give a job a new spec. Its history, its place and a live run stay."""
        job = self.draft.snapshot.jobs[spec.id]
        old, new = job.spec, evolve(spec, enabled=job.spec.enabled)
        if new != old:
            if new.schedule == old.schedule:
                job = Job(new, job.state)
            else:
                job = set_aside(self.draft, job, self.draft.now)
                since = slots.position(job, self.draft.now)
                job = self._armed(Job(new, job.state), since)
            if _lateness_rules(new) != _lateness_rules(old):
                job = job.with_state(consecutive_skips=0)
            if new.on_failure != old.on_failure:
                job = job.with_state(last_hook=None)
            self.draft.put(job)
            self.warnings += ((spec.id, each) for each in self._doubts(spec))
            self.draft.tell("job_updated", spec.id, "updated")
        if says_enabled and not spec.enabled:
            return self.disable(spec.id)
        return self.enable(spec.id) if says_enabled and not old.enabled else job

    def is_taken(self, job_id: str) -> bool:
        return job_id in self.draft.snapshot.jobs or self.has_history(job_id)

    def has_history(self, job_id: str) -> bool:
        return any(record.job_id == job_id for record in self.draft.records) or (
            self.store.has_history(job_id) and job_id not in self.draft.forgotten
        )

    def has_run(self, job_id: str, slot: Instant) -> bool:
        """Whether the history kept under this id has a run of *slot*."""
        fresh = (each for each in self.draft.records if each.job_id == job_id)
        return any(record.slot == slot and record.ran for record in fresh) or (
            job_id not in self.draft.forgotten and self.store.has_run(job_id, slot)
        )

    def check_cwd(self, spec: JobSpec) -> None:
        stored = self.draft.snapshot.jobs.get(spec.id)
        if spec.cwd is None or (stored and stored.spec.cwd == spec.cwd):
            return
        if not spec.cwd.startswith(("/", "~")):
            raise BadJob(f"cwd {quoted(spec.cwd)} must be absolute, or start with ~")
        if not self._is_directory(spec.cwd):
            raise BadJob(f"cwd {quoted(spec.cwd)} is not a directory")

    def check_count(self) -> None:
        if len(self.draft.snapshot.jobs) > MOST_JOBS:
            raise SchedulerError(f"that would pass the limit of {MOST_JOBS:,} jobs")

    def _armed(self, job: Job, since: Instant) -> Job:
        """Point a job at the first slot of a new schedule, with no catch-up."""
        state = job.state
        if job.is_one_shot:
            since = self.draft.now  # The user has named this very time.
        if job.is_one_shot and not (state.running or state.owed):
            # A time that passed while the request travelled is still on time.
            on_time = since - slots.ON_TIME_SECONDS * SECOND
            since = min(since, max(on_time, state.last_finished_at or on_time))
        job = slots.resume(job, since)
        if job.is_one_shot and job.state.next_run_at is None:
            self.warnings.append((job.id, _NOT_ARMED))
        return job

    def _fate_of_late(self, job: Job, schedule: OneShot) -> str:
        if not job.spec.enabled:
            return _NOT_ARMED
        late = slots.lateness(schedule.at, self.draft.now)
        if slots.trigger_for(job, Due(schedule.at, 1), late) is None:
            return (
                "its time has passed by more than max_lateness_seconds: it is skipped"
            )
        return "its time has passed, so it runs at once"

    def _doubts(self, spec: JobSpec) -> Iterator[str]:
        for name, argv in (("command", spec.command), ("on_failure", spec.on_failure)):
            if argv and not self._finds(argv[0], spec.cwd, spec.env.get("PATH")):
                where = "as an executable" if "/" in argv[0] else "on the job's PATH"
                yield f"{name}: the program {quoted(argv[0])} can't be found {where}"
        if spec.delete_after_success and not isinstance(spec.schedule, OneShot):
            yield "delete_after_success removes only one-shots; this job will stay"


def _laid_over(old: dict[str, object], new: dict[str, object]) -> dict[str, object]:
    """A changed schedule keeps the parts that it leaves out, if its kind stays."""
    if new.get("kind", old["kind"]) == old["kind"]:
        return {**old, **new}
    if new["kind"] == "cron" and not new.keys() >= {"expr", "tz"}:
        raise BadJob("schedule: a one-shot needs both expr and tz to become a cron job")
    return new


def _lateness_rules(spec: JobSpec) -> object:
    return spec.schedule, spec.max_lateness_seconds
