"""A seeded random walk through all that can happen, checked after every step.

python -m tests.scheduler.simulation FIRST_SEED COUNT
"""

import random
import sys
from bisect import bisect_right
from collections import Counter, defaultdict
from itertools import count

from twisted.internet.defer import Deferred
from twisted.logger import globalLogPublisher

from bosssched.errors import SchedulerError
from bosssched.model.instant import DAY, SECOND, format_instant, parse_instant
from bosssched.model.record import KEPT_RECORDS
from bosssched.model.schedule import LocalZone
from bosssched.scheduler.interfaces import Role
from tests.scheduler.fakes import Life
from tests.scheduler.world import World, job_data

# Slots are multiples of these periods, so that the checks need no cron engine.
PERIODS = {"* * * * *": 60, "*/10 * * * *": 600, "0 * * * *": 3600, "0 0 * * *": 86400}
ZONES = ["UTC", "Etc/GMT+5", "Etc/GMT-9"]  # Whole hours apart, as the slots need.
IDS = "abc"
HOUR = 3600


def slots_between(spec, zone, first, last):
    schedule = spec.schedule
    match schedule.kind:
        case "at":
            return [schedule.at] if first <= schedule.at <= last else []
        case "never" | "after":
            return []
        case "days" if schedule.tz == "local":  # It has every hour of every day.
            start, period = 0, HOUR * SECOND
            first = max(first, (zone.repeats_until or 0) + 1)  # After a move west.
        case "days":
            start = parse_instant(f"{schedule.first_day}T{schedule.times[0]}:00Z")
            first, period = max(first, start), schedule.days * DAY
        case "every":
            start, period = schedule.anchor, schedule.seconds * SECOND
            first = max(first, start + 1)
        case _:  # Of several, the first has the slots of all.
            cron = schedule.of[0] if schedule.kind == "any" else schedule
            start, period = 0, PERIODS[cron.expr] * SECOND
    return range(start - (start - first) // period * period, last + 1, period)


def birth_of(job):
    """Tells a job from an earlier one with the same id."""
    return job.spec.command[1]


def unrecorded_slots(job):
    running, owed = job.state.running, job.state.pending_slots
    live = running.missed_slots + running.dropped_slots if running else 0
    return live + (owed.count if owed else 0)


def tells_of_switch(call, job_id):
    return f"{job_id}: auto-disabled" in call.launch.env["BOSS_SCHED_MESSAGE"]


def expect_refusal(failure):
    failure.trap(SchedulerError)


class Simulation(World):
    def __init__(self, seed):
        self.faults = []  # Logged, or found where raising would only be logged.
        self.random = random.Random(seed)
        self.tokens = map(str, count())
        # For each job's version and enabled flag: the values that answers allow.
        self.allowed = defaultdict(lambda: {None})
        self.unanswered = []
        self.taken = defaultdict(set)  # Slots given to a run, by job id.
        self.owed_hooks, self.grouped = set(), set()
        self.checked_runs, self.spawned = 0, {}
        self.successes = defaultdict(set)  # Run ids, by the instant of their end.
        self.latest_wall = 0
        self.troubles = Counter()  # How often each job has got into trouble.
        self.began = {}  # When each job's trouble began, as of the last look.
        self.calls = {}  # For each call of the notifier, the life and that count,
        self.steps = 0  # and how often the clock had stepped, and the jobs.
        self.troubles_told = {}
        self.news_checked, self.told = 0, {}  # The last news of each job, and its call.
        self.engine = None
        super().__init__()
        self.machine.on_spawn = self.on_spawn
        self.machine.most_processes = self.random.choice([2, 100, 100])

    def walk(self, steps):
        moves = {
            self.request_add: 4,
            self.request_update: 2,
            self.request_remove: 1,
            self.request_switch: 3,
            self.request_run: 2,
            self.request_pause: 2,
            self.plug_or_unplug: 2,
            self.travel: 1,
            self.cut_the_power: 0.5,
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
                self.restart()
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
            on_success=pick([None, None, ["true"]]),
            wait_for=pick([None] * 6 + [["has", "disk"], ["sleep"], ["missing"]]),
            group=pick([None, "g", "g"]),
            at_boot=pick([False, False, True]),
            overdue_after_seconds=pick([300, 86400]),
        ) | {"schedule": self.some_schedule()}
        if data["group"]:
            self.grouped.add(token)
        self.request("add", {"job": data}, job_id, name=token, enabled=True)

    def request_update(self):
        job_id, token = self.some_id(), next(self.tokens)
        changes = {"name": token}
        if self.random.random() < 0.6:
            changes["schedule"] = self.some_schedule()
        self.request("update", {"changes": changes}, job_id, name=token)

    def request_remove(self):
        job_id = self.some_id()
        self.request("remove", {}, job_id, name=None, enabled=None)

    def request_switch(self):
        job_id, on = self.some_id(), self.random.random() < 0.7
        self.request("enable" if on else "disable", {}, job_id, enabled=on)

    def request_run(self):
        wait, force = (self.random.random() < 0.3 for _ in range(2))
        answer = self.send("run_now", id=self.some_id(), wait=wait, force=force)
        answer.addErrback(expect_refusal)

    def request_pause(self):
        pick, now = self.random.choice, self.clock.wall()
        fields = {"ids": pick([[], [self.some_id()]])}
        cmd = pick(["pause", "resume", "resume"])
        if cmd == "pause":
            fields["until"] = pick([None, format_instant(now + 100 * SECOND)])
        self.send(cmd, **fields).addErrback(expect_refusal)

    def plug_or_unplug(self):
        self.machine.things ^= {self.random.choice(["disk", "desktop"])}

    def travel(self):
        self.clock.zone_name = self.random.choice(ZONES)

    def cut_the_power(self):
        self.crash()
        for process in self.machine.alive:
            process.alive = False
        self.clock.boot += "+"
        self.advance(0.007)  # Or it may fall in the very microsecond of another slot.

    def stop_a_run(self):
        self.send("stop", id=self.some_id()).addErrback(expect_refusal)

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
        stopped = Deferred.fromCoroutine(self.engine.stop())
        self.disk.slow = False
        self.store.finish_commit()
        self.advance(11)
        if not self.life.is_over:
            assert stopped.called, "a stop takes at most ten seconds"
            assert not self.machine.alive, "a process outlived a stop"
            self.life.steps_left = 0

    def restart(self):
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
        self.machine.things = {"disk", "desktop"}
        self.advance(4)
        for _ in range(2):
            self.ask("resume")
        self.advance(80)
        for _ in range(2 * len(IDS)):  # A group's checks and runs come one by one.
            for process in self.machine.alive:
                process.exit()
            self.advance(0)
        self.check()
        self.check_that_no_job_is_stuck()
        self.check_that_all_trouble_is_told()
        self.restart_cleanly()
        self.check()
        started = {hook["BOSS_SCHED_RUN_ID"] for hook in self.hooks}
        assert self.owed_hooks <= started | self.disk.snapshot.hooks.keys(), (
            "lost a hook"
        )

    def step(self, seconds):
        self.latest_wall = max(self.latest_wall, self.clock.wall())
        self.steps += 1
        super().step(seconds)

    def some_id(self):
        return self.random.choice(IDS)

    def some_schedule(self):
        if self.jobs and self.random.random() < 0.25:
            return {"kind": "after", "job": self.random.choice(list(self.jobs))}
        if self.random.random() < 0.3:
            minute = self.clock.wall() // (60 * SECOND) + self.random.randrange(-2, 5)
            return {"kind": "at", "at": format_instant(minute * 60 * SECOND)}
        pick = self.random.choice
        hourly = {"kind": "cron", "expr": "0 * * * *", "tz": "UTC"}
        often = hourly | {"expr": pick(list(PERIODS)[:3]), "tz": pick(["UTC", "local"])}
        hours = [f"{hour:02}:00" for hour in range(24)]
        soon = hours[(self.clock.wall() // (HOUR * SECOND) + pick([0, 1])) % 24]
        days = {"kind": "days", "days": pick([1, 2]), "times": [soon], "tz": "UTC"}
        each_hour = {
            "days": 1,
            "times": hours,
            "first_day": "2020-01-01",
            "tz": "local",
        }
        return pick(
            [
                pick([days, days | each_hour]),
                *(hourly | {"expr": expr} for expr in PERIODS),
                often,
                {"kind": "any", "of": [often, hourly]},
                {"kind": "every", "seconds": pick([45, 2700])},
                {"kind": "never"},
            ]
        )

    def request(self, cmd, fields, job_id, **values):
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
        named = {} if cmd == "add" else {"id": job_id}
        self.send(cmd, **named, **fields).addCallbacks(
            answered, answered, callbackArgs=[True], errbackArgs=[False]
        )

    # Checks.

    def check(self):
        assert not self.faults, self.faults[0]
        self.latest_wall = max(self.latest_wall, self.clock.wall())
        self.check_that_answers_are_true()
        self.check_that_nothing_runs_twice()
        self.check_that_every_process_has_a_record()
        self.check_that_no_news_is_told_twice()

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
                is_new = earlier is None or len(self.successes[slot]) > 1
                assert is_new or self.has_left_history(earlier), "a slot ran twice"
                self.spawned[run.launch.command[1], slot] = env
        self.checked_runs = len(runs)
        live = Counter(run.launch.env["BOSS_SCHED_JOB_ID"] for run in runs if run.alive)
        assert max(live.values(), default=1) == 1, "a job has two live runs"
        grouped = [r for r in runs if r.alive and r.launch.command[1] in self.grouped]
        assert len(grouped) <= 1, "a group has two live runs"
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
        self.owed_hooks |= self.engine.snapshot.hooks.keys()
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
        before = self.engine.snapshot.jobs
        self.count_troubles(snapshot)
        for record in records:
            if record.ran:
                self.taken[record.job_id].add(record.slot)
            if record.status == "success":
                self.successes[record.finished_at].add(record.run_id)
        for job_id, new in snapshot.jobs.items():
            if new.state.running and new.state.running.slot:
                self.taken[job_id].add(new.state.running.slot)
            if new.state.pending_slots:
                self.taken[job_id].add(new.state.pending_slots.slot)
            leader = new.spec.schedule.follows
            assert leader is None or leader in snapshot.jobs, "a leader is gone"
            old = before.get(job_id)
            self.troubles[job_id] += new.is_auto_disabled and not (
                old and old.is_auto_disabled
            )
            if old is None or birth_of(old) != birth_of(new):
                continue
            counted = unrecorded_slots(new) - unrecorded_slots(old)
            mine = (each for each in records if each.job_id == job_id)
            counted += sum(each.missed_slots + each.dropped_slots for each in mine)
            # A boot is a slot, and so is the moment of a move east.
            boot = snapshot.home.boot != self.engine.snapshot.home.boot
            boot = boot and old.spec.at_boot and old.spec.enabled
            moved = self.clock.zone_name != self.engine.zone
            self.check_the_count(old, new, counted - boot, leeway=moved)
            if leader and old.spec.name == new.spec.name:
                self.check_the_follower(old, new, counted, records)

    def count_troubles(self, snapshot):
        """Count each trouble that has begun. Time alone can begin one."""
        began = {
            key: self.identify_trouble(snapshot, job)
            for key, job in snapshot.jobs.items()
        }
        for job_id, trouble in began.items():
            self.troubles[job_id] += bool(trouble) and trouble != self.began.get(job_id)
        self.began = began

    def identify_trouble(self, snapshot, job):
        trouble = self.trouble_in(snapshot, job)
        return trouble and (birth_of(job), trouble.since)

    def check_the_follower(self, old, new, counted, records):
        leader = new.spec.schedule.follows
        came = sum(r.job_id == leader and r.status == "success" for r in records)
        assert counted <= came, "a success was followed twice"
        is_switched = any((old.id, "enabled") in each for each in self.unanswered)
        if old.spec.enabled and new.spec.enabled and not is_switched:
            assert counted == came, "a success was not followed"

    def check_the_count(self, old, new, counted, leeway):
        first, last = old.state.next_run_at, self.clock.wall()
        if first is None or not old.spec.enabled:
            return
        same = new.spec.schedule == old.spec.schedule
        if same and new.spec.enabled and new.state.next_run_at is not None:
            last = new.state.next_run_at - 1
        zone = (new if same else old).state.zone
        if zone and leeway and not same:  # An update hides how far west it has moved.
            until = max(first, zone.repeats_until or 0) + 14 * HOUR * SECOND
            zone = LocalZone(zone.name, repeats_until=until)
        passed = slots_between(old.spec, zone, first, last)
        spent = {*old.state.slots_already_run, *new.state.slots_already_run}
        assert spent <= self.taken[old.id], "a slot counts as run, and never ran"
        # A job inherits the history of a one-shot that had its id.
        spent |= {each.slot for each in self.records(old.id) if each.slot and each.ran}
        inherited = self.last_inherited_slot(old)
        if counted < 0 and (owed := old.state.pending_slots):
            counted += owed.count * (owed.slot <= inherited)
        due = passed[bisect_right(passed, inherited) :]
        assert counted >= len(due) - sum(s in due for s in spent), "a slot was lost"
        if new.spec.name == old.spec.name:  # No update has brought slots of its own.
            # A boot passes slots in the old zone, before a move is noticed.
            unmoved = slots_between(old.spec, old.state.zone, first, last)
            most = max(len(passed), len(unmoved)) + leeway
            assert counted <= most, "a slot was counted twice"

    def last_inherited_slot(self, job):
        """Until a job has run, such a slot looks as if an older state.json is back."""
        if job.state.last_finished_at:
            return 0
        ran = {each.slot for each in self.records(job.id) if each.slot and each.ran}
        now = self.clock.wall()
        return max((each for each in ran - self.ran_as(job) if each <= now), default=0)

    def ran_as(self, job):
        """The slots of this very job, and not of an earlier one with its id."""
        return {slot for birth, slot in self.spawned if birth == birth_of(job)}

    def check_that_no_news_is_told_twice(self):
        """Unless the daemon ended before it could save that the notifier had run."""
        calls = [each for each in self.started(Role.NOTIFIER) if each.exit_code == 0]
        for call in calls[self.news_checked :]:
            news = call.launch.env["BOSS_SCHED_EVENT"]
            for job_id in call.launch.env["BOSS_SCHED_JOB_IDS"].split():
                last_news, last = self.told.get(job_id, (None, None))
                self.told[job_id] = news, call
                is_again = news == last_news and news != "reminder"
                if is_again and tells_of_switch(call, job_id):
                    is_again = tells_of_switch(last, job_id)
                if is_again and self.calls[last][0] is self.calls[call][0]:
                    troubles = (self.calls[each][1][job_id] for each in (last, call))
                    assert next(troubles) < next(troubles), "news was told twice"
                if news == "trouble":
                    self.check_that_trouble_is_news_once_a_day(job_id, call)
        self.news_checked = len(calls)

    def check_that_trouble_is_news_once_a_day(self, job_id, call):
        life, _, steps, jobs = self.calls[call]
        if job_id not in jobs or tells_of_switch(call, job_id):
            return
        key = birth_of(jobs[job_id]), id(life), steps
        last, self.troubles_told[key] = self.troubles_told.get(key), call.started_at
        assert not last or call.started_at - last >= DAY, "two notices in a day"

    def on_spawn(self, process):
        if process.launch.role is Role.NOTIFIER:
            self.count_troubles(self.engine.snapshot)
            self.calls[process] = self.life, self.troubles.copy(), self.steps, self.jobs

    def check_that_all_trouble_is_told(self):
        """An hour for the notifier to be tried again, or for a job to mend itself."""
        untold = {
            job.id: self.identify_trouble(self.engine.snapshot, job)
            for job in self.jobs.values()
            if self.trouble(job.id)
            and not (job.state.last_notification or self.may_go_untold(job))
        }
        if untold and self.random.random() < 0.1:  # An hour is slow to live through.
            self.advance(HOUR + 1400)
            for job_id, trouble in untold.items():
                job = self.jobs.get(job_id)
                if job and self.identify_trouble(self.engine.snapshot, job) == trouble:
                    assert job.state.last_notification, "trouble went untold"
            self.check()
        for job in self.jobs.values():
            assert job.id in self.told or not job.state.last_notification, (
                "nobody was told"
            )

    def may_go_untold(self, job):
        """Its owner was told of it today, or saw it fail."""
        last = job.state.trouble_notified_at
        was_told_today = last is not None and self.clock.wall() < last + DAY
        return not job.is_auto_disabled and (
            was_told_today or self.trouble(job.id).was_seen
        )

    def is_queued(self, job):
        """Behind a check that hangs, or a group that has a process to show for it."""
        ids = {p.launch.env.get("BOSS_SCHED_JOB_ID") for p in self.machine.alive}
        group = {each.id for each in self.jobs.values() if each.spec.group}
        return job.spec.wait_for == ("sleep",) or bool(job.spec.group and ids & group)

    def check_that_no_job_is_stuck(self):
        now = self.clock.wall()
        for job in self.jobs.values():
            at = job.state.next_run_at
            if job.spec.enabled and self.engine.health_of(job).state == "paused":
                raise AssertionError("a pause outlived its resume")
            if job.spec.enabled and not job.state.running and not self.is_queued(job):
                assert job.state.pending_slots is None, "a slot is never decided"
                assert at is None or at > now, "a slot is never decided"
                skipped = set(
                    slots_between(
                        job.spec,
                        job.state.zone,
                        now + 3 * HOUR * SECOND + 1,
                        (at or 0) - 1,
                    )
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
