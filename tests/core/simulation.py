"""A seeded random walk through all that can happen, checked after every step.

python -m tests.core.simulation FIRST_SEED COUNT
"""

import random
import sys
from collections import Counter, defaultdict
from itertools import count

from twisted.internet.defer import Deferred
from twisted.logger import globalLogPublisher

from bosssched.core.instant import SECOND, format_instant, parse_instant
from bosssched.core.record import KEPT_RECORDS
from bosssched.errors import SchedulerError
from tests.core.fakes import Life
from tests.core.world import World, job_data

# Slots are multiples of these periods, so that the checks need no cron engine.
PERIODS = {"* * * * *": 60, "*/10 * * * *": 600, "0 * * * *": 3600, "0 0 * * *": 86400}
IDS = "abc"
HOUR = 3600


def slots_between(spec, first, last):
    if spec.schedule.kind == "at":
        return [spec.schedule.at] if first <= spec.schedule.at <= last else []
    period = PERIODS[spec.schedule.expr] * SECOND
    return range(-(-first // period) * period, last + 1, period)


def birth_of(job):
    """Tells a job from an earlier one with the same id."""
    return job.spec.command[1]


def unrecorded_slots(job):
    running, owed = job.state.running, job.state.owed
    live = running.missed_slots + running.dropped_slots if running else 0
    return live + (owed.count if owed else 0)


class Simulation(World):
    def __init__(self, seed):
        self.faults = []  # Logged, or found where raising would only be logged.
        self.random = random.Random(seed)
        self.tokens = map(str, count())
        # For each job's version and enabled flag: the values that answers allow.
        self.allowed = defaultdict(lambda: {None})
        self.unanswered = []
        self.taken = defaultdict(set)  # Slots given to a run, by job id.
        self.owed_hooks = set()
        self.checked_runs, self.spawned = 0, {}
        self.latest_wall = 0
        self.scheduler = None
        super().__init__()
        self.machine.most_processes = self.random.choice([2, 100, 100])

    def walk(self, steps):
        moves = {
            self.request_add: 4,
            self.request_update: 2,
            self.request_remove: 1,
            self.request_switch: 3,
            self.request_run: 2,
            self.stop_a_run: 1,
            self.end_a_process: 5,
            self.pass_time: 10,
            self.step_the_clock: 3,
            self.return_to_a_slot_that_ran: 1,
            self.change_the_disk: 3,
            self.let_a_commit_finish: 5,
            self.kill_soon: 2,
            self.restart_cleanly: 0.5,
        }
        for move in self.random.choices(list(moves), list(moves.values()), k=steps):
            move()
            self.check()
            while self.life.is_over:
                self.reboot()
        self.settle()

    # Moves.

    def request_add(self):
        job_id, token, pick = self.some_id(), next(self.tokens), self.random.choice
        data = job_data(
            id=job_id,
            command=pick(["true", "false", "sleep", "stubborn", "missing"])
            + f" {token}",
            name=token,
            timeout_seconds=pick([5, 600]),
            max_lateness_seconds=pick([0, 100, 86400]),
            delete_after_success=pick([True, False]),
            on_failure=pick([None, ["true"], ["stubborn"]]),
            max_consecutive_failures=pick([0, 3]),
        ) | {"schedule": self.some_schedule()}
        self.request(lambda e: e.add(data), job_id, name=token, enabled=True)

    def request_update(self):
        job_id, token = self.some_id(), next(self.tokens)
        changes = {"name": token}
        if self.random.random() < 0.6:
            changes["schedule"] = self.some_schedule()
        self.request(lambda e: e.update(job_id, changes), job_id, name=token)

    def request_remove(self):
        job_id = self.some_id()
        self.request(lambda e: e.remove(job_id), job_id, name=None, enabled=None)

    def request_switch(self):
        job_id, on = self.some_id(), self.random.random() < 0.7
        self.request(
            lambda e: (e.enable if on else e.disable)(job_id), job_id, enabled=on
        )

    def request_run(self):
        self.scheduler.run_now(self.some_id()).addErrback(
            lambda f: f.trap(SchedulerError)
        )

    def stop_a_run(self):
        if run := self.scheduler.live_run(self.some_id()):
            run.stop("stopped on request")

    def end_a_process(self):
        if self.machine.alive:
            self.random.choice(self.machine.alive).exit(self.random.choice([0, 1]))

    def pass_time(self):
        self.advance(self.random.choice([0, 0.3, 4, 20, 31, 61, 200]))

    def step_the_clock(self):
        size = self.random.choice([2, 50, 90, 700, HOUR, 5 * HOUR, 50 * HOUR])
        self.step(size * self.random.choice([1, 1, -1]))

    def return_to_a_slot_that_ran(self):
        if self.spawned:
            _, slot = self.random.choice(list(self.spawned)[-5:])
            self.step((slot - self.clock.wall()) / SECOND - 1)

    def change_the_disk(self):
        self.disk.fault = self.random.choice([None, None, None, "refuse", "unsure"])
        self.disk.slow = self.random.random() < 0.3

    def let_a_commit_finish(self):
        self.store.finish_commit()

    def kill_soon(self):
        self.life.steps_left = self.random.randrange(8)

    def restart_cleanly(self):
        stopped = Deferred.fromCoroutine(self.scheduler.stop())
        self.disk.slow = False
        self.store.finish_commit()
        self.advance(11)
        if not self.life.is_over:
            assert stopped.called, "a stop takes at most ten seconds"
            assert not self.machine.alive, "a process outlived a stop"
            self.life.steps_left = 0

    def reboot(self):
        self.crash()
        for promise in self.unanswered:
            for key, value in promise.items():
                self.allowed[key].add(value)
        self.unanswered = []
        self.advance(self.random.choice([0, 3, 100, 5000]))
        self.boot(Life(self.random.choice([None, None, None, 1, 2, 3, 5])))

    def settle(self):
        """Mend everything, and see that nothing is left undone."""
        self.disk.fault, self.disk.slow = None, False
        self.machine.most_processes = 100
        self.life.steps_left = None
        self.store.finish_commit()
        self.advance(80)
        for process in self.machine.alive:
            process.exit()
        self.check()
        self.check_that_no_job_is_stuck()
        self.restart_cleanly()
        self.check()
        started = {hook["BOSS_SCHED_RUN_ID"] for hook in self.hooks}
        assert self.owed_hooks <= started | self.disk.snapshot.hooks.keys(), (
            "lost a hook"
        )

    def step(self, seconds):
        self.latest_wall = max(self.latest_wall, self.clock.wall())
        super().step(seconds)

    def some_id(self):
        return self.random.choice(IDS)

    def some_schedule(self):
        if self.random.random() < 0.3:
            minute = self.clock.wall() // (60 * SECOND) + self.random.randrange(-2, 5)
            return {"kind": "at", "at": format_instant(minute * 60 * SECOND)}
        return {"kind": "cron", "expr": self.random.choice(list(PERIODS)), "tz": "UTC"}

    def request(self, change, job_id, **values):
        promise = {(job_id, field): value for field, value in values.items()}
        life = self.life

        def answered(result, ok):
            if life.is_over:
                return
            self.unanswered.remove(promise)
            if not ok:
                result.trap(SchedulerError)
            for key, value in promise.items():
                if ok:
                    self.allowed[key] = {value}
                elif "outcome is unknown" in str(result.value):
                    self.allowed[key].add(value)

        self.unanswered.append(promise)
        self.scheduler.edit(change).addCallbacks(
            answered, answered, callbackArgs=[True], errbackArgs=[False]
        )

    # Checks.

    def check(self):
        assert not self.faults, self.faults[0]
        self.latest_wall = max(self.latest_wall, self.clock.wall())
        self.check_that_answers_are_true()
        self.check_that_nothing_runs_twice()
        self.check_that_every_process_has_a_record()

    def check_that_answers_are_true(self):
        for job_id in IDS:
            job = self.disk.snapshot.jobs.get(job_id)
            if job is None and self.may_have_deleted_itself(job_id):
                continue
            for field in ("name", "enabled"):
                key = job_id, field
                pending = {each[key] for each in self.unanswered if key in each}
                value = job and getattr(job.spec, field)
                excused = field == "enabled" and job and job.is_auto_disabled
                assert excused or value in self.allowed[key] | pending, (
                    f"{key} is {value}, which no answer allows"
                )

    def may_have_deleted_itself(self, job_id):
        last = self.records(job_id)[-1:]
        return any(each.slot and each.status == "success" for each in last)

    def check_that_nothing_runs_twice(self):
        runs = self.runs
        for run in runs[self.checked_runs :]:
            env = run.launch.env
            if env["BOSS_SCHED_SLOT"]:
                slot = parse_instant(env["BOSS_SCHED_SLOT"])
                assert slot <= self.latest_wall, "a run started early"
                earlier = self.spawned.get((run.launch.command[1], slot))
                assert earlier is None or self.has_left_history(earlier), (
                    "a slot ran twice"
                )
                self.spawned[run.launch.command[1], slot] = env
        self.checked_runs = len(runs)
        live = Counter(run.launch.command[1] for run in runs if run.alive)
        assert max(live.values(), default=1) == 1, "a job has two live runs"
        hooks = [hook["BOSS_SCHED_RUN_ID"] for hook in self.hooks]
        assert len(hooks) == len(set(hooks)), "a hook ran twice"

    def has_left_history(self, env):
        kept = [each.run_id for each in self.records(env["BOSS_SCHED_JOB_ID"])]
        return len(kept) == KEPT_RECORDS and env["BOSS_SCHED_RUN_ID"] not in kept

    def check_that_every_process_has_a_record(self):
        snapshot = self.disk.snapshot
        stored = {each.run_id for kept in self.disk.history.values() for each in kept}
        live = {
            j.state.running.run_id for j in snapshot.jobs.values() if j.state.running
        }
        assert not stored & live, "a run is both live and recorded"
        self.owed_hooks |= self.scheduler.snapshot.hooks.keys()
        births = {birth_of(job) for job in snapshot.jobs.values()}
        for run in self.runs:
            run_id = run.launch.key
            if run.alive:
                assert run_id in live | snapshot.removed_runs.keys(), "an orphan"
            elif run.launch.command[1] in births:
                known = run_id in stored | live or self.has_left_history(run.launch.env)
                assert known, "a process has no record"

    def on_commit(self, snapshot, records, forgotten):
        """Each slot that a job moves past must be counted, and counted once."""
        before = self.scheduler.snapshot.jobs
        for job_id, new in snapshot.jobs.items():
            if new.state.running and new.state.running.slot:
                self.taken[job_id].add(new.state.running.slot)
            if new.state.owed:
                self.taken[job_id].add(new.state.owed.slot)
            old = before.get(job_id)
            if old is None or birth_of(old) != birth_of(new):
                continue
            counted = unrecorded_slots(new) - unrecorded_slots(old)
            mine = (each for each in records if each.job_id == job_id)
            counted += sum(each.missed_slots + each.dropped_slots for each in mine)
            self.check_the_count(old, new, counted)

    def check_the_count(self, old, new, counted):
        first, last = old.state.next_run_at, self.clock.wall()
        if first is None or not old.spec.enabled:
            return
        same = new.spec.schedule == old.spec.schedule
        if same and new.spec.enabled and new.state.next_run_at is not None:
            last = new.state.next_run_at - 1
        passed = slots_between(old.spec, first, last)
        spent = {*old.state.spent_slots, *new.state.spent_slots}
        assert spent <= self.taken[old.id], "a slot counts as run, and never ran"
        # A job inherits the history of a one-shot that had its id.
        spent |= {each.slot for each in self.records(old.id) if each.slot and each.ran}
        assert counted >= len(passed) - sum(s in passed for s in spent), (
            "a slot was lost"
        )
        if new.spec.name == old.spec.name:  # No update has brought slots of its own.
            assert counted <= len(passed), "a slot was counted twice"

    def check_that_no_job_is_stuck(self):
        now = self.clock.wall()
        for job in self.jobs.values():
            at = job.state.next_run_at
            if job.spec.enabled and not job.state.running:
                assert job.state.owed is None, "a slot is never decided"
                assert at is None or at > now, "a slot is never decided"
                skipped = set(
                    slots_between(job.spec, now + 3 * HOUR * SECOND + 1, (at or 0) - 1)
                )
                assert skipped <= self.taken[job.id], "a job is silenced"


def simulate(seed, steps=200):
    simulation = Simulation(seed)

    def observer(event):
        if "log_failure" in event:
            simulation.faults.append(event["log_failure"].getTraceback())

    globalLogPublisher.addObserver(observer)
    try:
        simulation.walk(steps)
    except AssertionError as error:
        error.add_note(f"with seed {seed}")
        raise
    finally:
        globalLogPublisher.removeObserver(observer)


if __name__ == "__main__":
    first_seed, walks = map(int, sys.argv[1:])
    for seed in range(first_seed, first_seed + walks):
        simulate(seed)
    print(f"{walks} walks kept every promise")
