"""Random testing of the scheduler: a seeded series of events, with invariants.

A walk makes random moves (requests, crashes, clock changes, disk faults and more) and
checks the invariants after each move. To run COUNT walks::

    python -m tests.scheduler.simulation FIRST_SEED COUNT
"""

import random
import sys
from bisect import bisect_right
from collections import Counter, defaultdict
from datetime import date
from itertools import count

from twisted.internet.defer import Deferred
from twisted.logger import globalLogPublisher

from bosssched.errors import SchedulerError
from bosssched.model.instant import DAY, SECOND, format_instant, parse_instant
from bosssched.model.record import KEPT_RECORDS
from bosssched.model.schedule import LocalZone
from bosssched.scheduler.interfaces import Role
from tests.scheduler import calendar_oracle as oracle
from tests.scheduler.fakes import Lifetime
from tests.scheduler.world import START_TIME, World, build_job_data

# Slots are multiples of these periods, so that the checks need no cron engine.
PERIODS = {"* * * * *": 60, "*/10 * * * *": 600, "0 * * * *": 3600, "0 0 * * *": 86400}
# Whole hours apart, as the slots need.
ZONES = ["UTC", "Etc/GMT+5", "Etc/GMT-9", "Europe/Berlin"]
# Where and when a walk may begin: also just before a day, a week and a month end
# together, and just before each change for daylight saving.
STARTS = [
    ("UTC", START_TIME),
    ("UTC", "2027-01-31T23:55:30Z"),
    ("Europe/Berlin", "2027-03-28T00:55:30Z"),
    ("Europe/Berlin", "2027-10-31T00:55:30Z"),
]
IDS = "abc"
HOUR = 3600


def list_slots_between(spec, zone, first, last):
    """Return the slots from *first* to *last* inclusive, without the real cron code."""
    schedule = spec.schedule
    match schedule.kind:
        case "at":
            return [schedule.at] if first <= schedule.at <= last else []
        case "never" | "after":
            return []
        case "days" if schedule.tz == "local":  # This one has a slot every hour.
            first = max(first, (zone.repeats_until or 0) + 1)  # After a move west.
            hours = range(first + -first % (HOUR * SECOND), last + 1, HOUR * SECOND)
            return [at for at in hours if not oracle.to_local_time(at, zone.name).fold]
        case "days":
            start = parse_instant(f"{schedule.first_day}T{schedule.times[0]}:00Z")
            first, period = max(first, start), schedule.days * DAY
        case "every":
            start, period = schedule.anchor, schedule.seconds * SECOND
            first = max(first, start + 1)
        case _:  # In an "any" schedule, the first member has all of the slots.
            cron = schedule.of[0] if schedule.kind == "any" else schedule
            start, period = 0, PERIODS[cron.expr] * SECOND
    return range(start - (start - first) // period * period, last + 1, period)


def get_zone_name(job):
    """Return the zone of the job's hours and periods. Only "UTC" is ever named."""
    return job.state.zone.name if job.state.zone else "UTC"


def is_restricted(job):
    return bool(job.spec.once_per or job.spec.between)


def is_done_at(job, instant):
    """Return whether the job's stored success says that it has no slot at *instant*."""
    success, period = job.state.period_success, job.spec.once_per
    if not (period and success and success.day):
        return False
    done = oracle.find_first_day(period, date.fromisoformat(success.day))
    current = oracle.find_period(period, instant, get_zone_name(job))
    # Travel can put the success itself into the period before or after its own.
    if current < done:
        return instant >= success.started_at
    return current == done or instant <= success.started_at


def restrict_slots(job, slots):
    """Return the times at which *slots* come due, given the job's hours and periods."""
    moved = oracle.move_slots(job.spec.between, slots, get_zone_name(job))
    return [slot for slot in moved if not is_done_at(job, slot)]


def may_remove_slots(old, new):
    """Return whether a commit from *old* to *new* may change which slots exist."""
    if new.spec.once_per and old.spec != new.spec:
        return True  # An update ends the slots that are older than the last success.
    before, after = (
        (job.spec.once_per, job.spec.between, job.state.period_success, job.state.zone)
        for job in (old, new)
    )
    return (is_restricted(old) or is_restricted(new)) and before != after


def get_job_token(job):
    """Return the number that distinguishes a job from earlier ones with its id."""
    return job.spec.command[1]


def count_unrecorded_slots(job):
    """Count the slots that are pending or belong to the live run, so have no record."""
    running, pending = job.state.running, job.state.pending_slots
    live = running.missed_slots + running.dropped_slots if running else 0
    return live + (pending.count if pending else 0)


def reports_auto_disable(call, job_id):
    """Return whether the notifier's message says that the job was auto-disabled."""
    return f"{job_id}: auto-disabled" in call.launch.env["BOSS_SCHED_MESSAGE"]


def expect_refusal(failure):
    """Ignore a SchedulerError, since a random request may well be invalid."""
    failure.trap(SchedulerError)


class Simulation(World):
    """A ``World`` that makes random moves, and tracks what the results should be."""

    def __init__(self, seed):
        self.faults = []  # Tracebacks of logged failures, including our own asserts.
        self.random = random.Random(seed)
        self.tokens = map(str, count())
        # By (job id, field): the values on disk that would agree with the replies.
        self.allowed = defaultdict(lambda: {None})
        self.unanswered = []  # The values asked for by requests with no reply yet.
        self.taken = defaultdict(set)  # Slots given to a run, by job id.
        self.queued_hooks = set()  # The ids of the runs whose hooks were ever queued.
        self.grouped = set()  # The tokens of the jobs that are in the group.
        self.checked_runs = 0
        self.spawned = {}  # The environment of each run, by (job token, slot).
        self.successes = defaultdict(set)  # Run ids, by the instant of their end.
        self.latest_wall = 0
        self.troubles = Counter()  # How often each job has got into trouble.
        self.began = {}  # Each job's ``identify_trouble``, as of the last count.
        self.clock_steps = 0  # How often the wall clock has been stepped.
        self.has_stepped_back = False
        # By notifier process: (lifetime, troubles, clock_steps, jobs) at its start.
        self.calls = {}
        self.trouble_notified_at = {}  # By (job token, lifetime's id, clock_steps).
        self.checked_notifications = 0
        self.last_notified = {}  # By job id: the last event and its notifier process.
        # By run id: the job token, start and local date of each success with once_per.
        self.counted_successes = {}
        self.engine = None
        zone, start = self.random.choice(STARTS)
        super().__init__(start)
        self.clock.zone_name = zone
        self.machine.on_spawn = self.on_spawn
        self.machine.max_processes = self.random.choice([2, 100, 100])

    def walk(self, steps):
        """Make *steps* weighted random moves, and check the invariants after each."""
        moves = {
            self.request_add: 4,
            self.request_update: 2,
            self.request_remove: 1,
            self.request_enable_or_disable: 3,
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
            while self.lifetime.is_over:
                self.restart()
        self.settle()

    # Moves.

    def request_add(self):
        job_id, token, pick = self.pick_id(), next(self.tokens), self.random.choice
        data = build_job_data(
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
        ) | {"schedule": self.pick_schedule()}
        if data["schedule"]["kind"] != "at":
            data |= self.pick_restrictions()
        if data["group"]:
            self.grouped.add(token)
        self.request("add", {"job": data}, job_id, name=token, enabled=True)

    def request_update(self):
        job_id, token = self.pick_id(), next(self.tokens)
        changes = {"name": token}
        if self.random.random() < 0.6:
            changes["schedule"] = self.pick_schedule()
        if self.random.random() < 0.3:
            changes |= self.pick_restrictions()
        self.request("update", {"changes": changes}, job_id, name=token)

    def request_remove(self):
        job_id = self.pick_id()
        self.request("remove", {}, job_id, name=None, enabled=None)

    def request_enable_or_disable(self):
        job_id, on = self.pick_id(), self.random.random() < 0.7
        self.request("enable" if on else "disable", {}, job_id, enabled=on)

    def request_run(self):
        wait, force = (self.random.random() < 0.3 for _ in range(2))
        answer = self.send("run_now", id=self.pick_id(), wait=wait, force=force)
        answer.addErrback(expect_refusal)

    def request_pause(self):
        pick, now = self.random.choice, self.clock.wall()
        fields = {"ids": pick([[], [self.pick_id()]])}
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
        self.advance(0.007)  # Keeps the boot's slot apart from any other slot.

    def stop_a_run(self):
        self.send("stop", id=self.pick_id()).addErrback(expect_refusal)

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
        """Have the daemon killed within its next few writes, spawns or signals."""
        self.lifetime.steps_left = self.random.randrange(8)

    def restart_cleanly(self):
        stopped = Deferred.fromCoroutine(self.engine.stop())
        self.disk.slow = False
        self.store.finish_commit()
        self.advance(11)
        if not self.lifetime.is_over:
            assert stopped.called, "a stop takes at most ten seconds"
            assert not self.machine.alive, "a process outlived a stop"
            self.lifetime.steps_left = 0

    def restart(self):
        """Start a new daemon. Unanswered requests may or may not be saved."""
        self.crash()
        for requested in self.unanswered:
            for key, value in requested.items():
                self.allowed[key].add(value)
        self.unanswered = []
        self.advance(self.random.choice([0, 3, 100, 5000]))
        self.boot(Lifetime(self.random.choice([None, None, None, 1, 2, 3, 5])))

    def settle(self):
        """End the walk: remove every fault, and check that nothing is left undone."""
        self.disk.fault, self.disk.slow = None, False
        self.machine.max_processes = 100
        self.lifetime.steps_left = None
        self.store.finish_commit()
        self.machine.things = {"disk", "desktop"}
        self.advance(4)
        for _ in range(2):
            self.ask("resume")
        # A success under a clock that was ahead is found once the clock is steady.
        self.advance(700 if self.find_future_successes() else 80)
        for _ in range(2 * len(IDS)):  # A group's checks and runs come one by one.
            for process in self.machine.alive:
                process.exit()
            self.advance(0)
        self.check()
        self.check_that_no_job_is_stuck()
        self.check_that_all_trouble_is_notified()
        self.restart_cleanly()
        self.check()
        started = {hook["BOSS_SCHED_RUN_ID"] for hook in self.hooks}
        assert self.queued_hooks <= started | self.disk.snapshot.hooks.keys(), (
            "lost a hook"
        )

    def step(self, seconds):
        self.latest_wall = max(self.latest_wall, self.clock.wall())
        self.clock_steps += 1
        self.has_stepped_back |= seconds < 0
        super().step(seconds)
        self.forget_future_successes()

    def pick_id(self):
        return self.random.choice(IDS)

    def pick_restrictions(self):
        """Pick ``once_per`` and ``between``. Any hours begin within a few minutes."""
        pick = self.random.choice
        local = oracle.to_local_time(
            self.clock.wall(), pick(["UTC", self.clock.zone_name])
        )
        start = 60 * local.hour + local.minute + pick([-2, 1, 4])
        end = start + pick([3, 70, 12 * 60, 24 * 60 - 3])
        hours = "-".join(f"{at // 60 % 24:02}:{at % 60:02}" for at in (start, end))
        return {
            "once_per": pick([None] * 6 + ["day", "day", "week", "month"]),
            "between": pick([None] * 6 + [hours, hours, f"sun-mon {hours}"]),
        }

    def pick_schedule(self):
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
        """Send a request, and track which *values* its reply allows on the disk."""
        requested = {(job_id, field): value for field, value in values.items()}
        lifetime = self.lifetime

        def answered(result, ok):
            if lifetime.is_over:
                return
            self.unanswered.remove(requested)
            if not ok:
                result.trap(SchedulerError)
            for key, value in requested.items():
                if ok:
                    self.allowed[key] = {value}
                elif "outcome is unknown" in str(result.value):
                    self.allowed[key].add(value)

        self.unanswered.append(requested)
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
        self.check_that_no_notification_repeats()

    def check_that_answers_are_true(self):
        """Check that each job's stored name and enabled flag match the replies."""
        for job_id in IDS:
            job = self.disk.snapshot.jobs.get(job_id)
            if job is None and self.may_have_deleted_itself(job_id):
                continue
            for field in ("name", "enabled"):
                key = job_id, field
                pending = {values[key] for values in self.unanswered if key in values}
                value = job and getattr(job.spec, field)
                excused = field == "enabled" and job and job.is_auto_disabled
                assert excused or value in self.allowed[key] | pending, (
                    f"{key} is {value}, which no answer allows"
                )

    def may_have_deleted_itself(self, job_id):
        last = self.records(job_id)[-1:]
        return any(record.slot and record.status == "success" for record in last)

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
        """Return whether a run's record may have been pushed out of a full history."""
        kept = [record.run_id for record in self.records(env["BOSS_SCHED_JOB_ID"])]
        return len(kept) == KEPT_RECORDS and env["BOSS_SCHED_RUN_ID"] not in kept

    def check_that_every_process_has_a_record(self):
        snapshot = self.disk.snapshot
        stored = {
            record.run_id for kept in self.disk.history.values() for record in kept
        }
        live = {
            j.state.running.run_id for j in snapshot.jobs.values() if j.state.running
        }
        assert not stored & live, "a run is both live and recorded"
        self.queued_hooks |= self.engine.snapshot.hooks.keys()
        job_tokens = {get_job_token(job) for job in snapshot.jobs.values()}
        for run in self.runs:
            run_id = run.launch.key
            if run.alive:
                assert run_id in live | snapshot.removed_runs.keys(), "an orphan"
            elif run.launch.command[1] in job_tokens:
                known = run_id in stored | live or self.has_left_history(run.launch.env)
                assert known, "a process has no record"

    def on_commit(self, snapshot, records, forgotten):
        """Check that each slot that a job moves past is counted exactly once."""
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
            upstream_id = new.spec.schedule.upstream_job_id
            assert upstream_id is None or upstream_id in snapshot.jobs, (
                "an upstream job is gone"
            )
            old = before.get(job_id)
            self.troubles[job_id] += new.is_auto_disabled and not (
                old and old.is_auto_disabled
            )
            self.check_hours_and_period(old, new, records)
            if old is None or get_job_token(old) != get_job_token(new):
                continue
            counted = count_unrecorded_slots(new) - count_unrecorded_slots(old)
            own_records = (record for record in records if record.job_id == job_id)
            counted += sum(
                record.missed_slots + record.dropped_slots for record in own_records
            )
            # A boot is a slot, and so is the moment of a move east.
            boot = snapshot.home.boot != self.engine.snapshot.home.boot
            boot = boot and old.spec.at_boot and old.spec.enabled
            moved = self.clock.zone_name != self.engine.zone
            self.check_the_count(old, new, counted - boot, leeway=moved, boot=boot)
            if upstream_id and old.spec.name == new.spec.name:
                self.check_the_follower(old, new, counted, records)

    def check_hours_and_period(self, old, new, records):
        """Check that no slot's run starts outside its hours, or in a done period."""
        zone, period, token = get_zone_name(new), new.spec.once_per, get_job_token(new)
        if old is None or old.spec.once_per is None:
            self.counted_successes = {
                run_id: success
                for run_id, success in self.counted_successes.items()
                if success[0] != token
            }
        running, earlier = new.state.running, old and old.state.running
        is_new_run = running and not (earlier and earlier.run_id == running.run_id)
        if is_new_run and running.slot:
            self.check_start(new, running)
        for record in records:
            if period and record.job_id == new.id and record.status == "success":
                day = oracle.to_local_time(record.started_at, zone).date()
                self.counted_successes[record.run_id] = token, record.started_at, day
        self.forget_future_successes()

    def check_start(self, job, running):
        zone, period, now = get_zone_name(job), job.spec.once_per, running.started_at
        if job.spec.schedule.zone != "UTC" and is_restricted(job):
            assert zone == self.clock.zone_name, "a job stayed in the old zone"
        assert oracle.is_within(job.spec.between, now, zone), "a start outside hours"
        saved = self.store.history(job.id, KEPT_RECORDS, False).result
        for record in [r for r in saved if r.status == "success"][-1:]:
            token, _, day = self.counted_successes.get(record.run_id, (None,) * 3)
            if period and token == get_job_token(job):
                done = oracle.find_first_day(period, day)
                # A slot of another period still runs if the clock steps back from it.
                at = running.slot if self.has_stepped_back else now
                assert done != oracle.find_period(period, at, zone), (
                    "a start in a period that is done"
                )

    def forget_future_successes(self):
        """Stop expecting a success to count, once the clock is hours behind it."""
        limit = self.clock.wall() + 3 * HOUR * SECOND
        self.counted_successes = {
            run_id: success
            for run_id, success in self.counted_successes.items()
            if success[1] <= limit
        }

    def find_future_successes(self):
        """Return the successes that count for a period, though dated hours ahead."""
        limit = self.clock.wall() + 3 * HOUR * SECOND
        successes = (job.state.period_success for job in self.jobs.values())
        return [s for s in successes if s and s.day and s.started_at > limit]

    def count_troubles(self, snapshot):
        """Count each trouble that has begun, even by the mere passing of time."""
        began = {
            key: self.identify_trouble(snapshot, job)
            for key, job in snapshot.jobs.items()
        }
        for job_id, trouble in began.items():
            self.troubles[job_id] += bool(trouble) and trouble != self.began.get(job_id)
        self.began = began

    def identify_trouble(self, snapshot, job):
        """Return a value that changes when a new trouble begins, or None for none."""
        trouble = self.find_trouble_in(snapshot, job)
        return trouble and (get_job_token(job), trouble.since)

    def check_the_follower(self, old, new, counted, records):
        """Check that a follower gets one slot for each success of its upstream job."""
        upstream_id = new.spec.schedule.upstream_job_id
        ends = [
            r.finished_at
            for r in records
            if r.job_id == upstream_id and r.status == "success"
        ]
        assert counted <= len(ends), "a success was followed twice"
        may_merge = old.spec.between and old.state.pending_slots
        if may_merge or may_remove_slots(old, new) or self.find_future_successes():
            return
        successes = len(restrict_slots(new, ends))
        is_being_enabled_or_disabled = any(
            (old.id, "enabled") in values for values in self.unanswered
        )
        if old.spec.enabled and new.spec.enabled and not is_being_enabled_or_disabled:
            assert counted == successes, "a success was not followed"

    def check_the_count(self, old, new, counted, leeway, boot):
        """Check *counted* against the slots that passed between *old* and *new*.

        *leeway* allows one more slot, for a change of the machine's zone. *boot* says
        that one has been taken off *counted*, for a boot.
        """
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
        passed = list_slots_between(old.spec, zone, first, last)
        already_run = {*old.state.slots_already_run, *new.state.slots_already_run}
        assert already_run <= self.taken[old.id], "a slot counts as run, and never ran"
        # A job inherits the history of a one-shot that had its id.
        already_run |= {
            record.slot for record in self.records(old.id) if record.slot and record.ran
        }
        inherited = self.find_last_inherited_slot(old)
        if counted < 0 and (pending := old.state.pending_slots):
            counted += pending.count * (pending.slot <= inherited)
        fewest = 0
        if may_remove_slots(old, new):
            counted = max(counted, 0)
        else:
            if is_restricted(old):
                now = self.clock.wall()
                passed = [at for at in restrict_slots(old, passed) if at <= now]
                # A boot may be no slot, and it may move to where another slot does.
                fewest -= boot + bool(old.spec.between and old.state.pending_slots)
            due = passed[bisect_right(passed, inherited) :]
            fewest += len(due) - sum(s in due for s in already_run)
        assert counted >= fewest, "a slot was lost"
        if new.spec.name == old.spec.name:  # No update has brought slots of its own.
            # A boot passes slots in the old zone, before a move is noticed.
            unmoved = list_slots_between(old.spec, old.state.zone, first, last)
            most = max(len(passed), len(unmoved) if leeway else 0) + leeway
            assert counted <= most, "a slot was counted twice"

    def find_last_inherited_slot(self, job):
        """Return the latest past slot run by an earlier job with this id, or 0.

        Until the job itself has run, the scheduler takes such a record to mean that an
        older state.json was restored, and does not run those slots again.
        """
        if job.state.last_finished_at:
            return 0
        ran = {
            record.slot for record in self.records(job.id) if record.slot and record.ran
        }
        now = self.clock.wall()
        return max(
            (slot for slot in ran - self.find_own_slots_run(job) if slot <= now),
            default=0,
        )

    def find_own_slots_run(self, job):
        """Return the slots that this job ran, and not an earlier job with its id."""
        return {slot for token, slot in self.spawned if token == get_job_token(job)}

    def check_that_no_notification_repeats(self):
        """Check that an event is notified again only for a new trouble.

        A new daemon may repeat one, as the last may have died before saving the call.
        """
        calls = [call for call in self.started(Role.NOTIFIER) if call.exit_code == 0]
        for call in calls[self.checked_notifications :]:
            event = call.launch.env["BOSS_SCHED_EVENT"]
            for job_id in call.launch.env["BOSS_SCHED_JOB_IDS"].split():
                last_event, last = self.last_notified.get(job_id, (None, None))
                self.last_notified[job_id] = event, call
                is_again = event == last_event and event != "reminder"
                if is_again and reports_auto_disable(call, job_id):
                    is_again = reports_auto_disable(last, job_id)
                if is_again and self.calls[last][0] is self.calls[call][0]:
                    troubles_then = self.calls[last][1][job_id]
                    troubles_now = self.calls[call][1][job_id]
                    assert troubles_then < troubles_now, "a notification was sent twice"
                if event == "trouble":
                    self.check_that_trouble_is_notified_once_a_day(job_id, call)
        self.checked_notifications = len(calls)

    def check_that_trouble_is_notified_once_a_day(self, job_id, call):
        lifetime, _, steps, jobs = self.calls[call]
        if job_id not in jobs or reports_auto_disable(call, job_id):
            return
        key = get_job_token(jobs[job_id]), id(lifetime), steps
        last, self.trouble_notified_at[key] = (
            self.trouble_notified_at.get(key),
            call.started_at,
        )
        assert not last or call.started_at - last >= DAY, "two notifications in a day"

    def on_spawn(self, process):
        if process.launch.role is Role.NOTIFIER:
            self.count_troubles(self.engine.snapshot)
            self.calls[process] = (
                self.lifetime,
                self.troubles.copy(),
                self.clock_steps,
                self.jobs,
            )

    def check_that_all_trouble_is_notified(self):
        """Check that any trouble is notified, or ends, in a little over an hour."""
        unnotified = {
            job.id: self.identify_trouble(self.engine.snapshot, job)
            for job in self.jobs.values()
            if self.trouble(job.id)
            and not (job.state.last_notification or self.may_go_unnotified(job))
        }
        if unnotified and self.random.random() < 0.1:  # Simulating an hour is slow.
            self.advance(HOUR + 1400)
            for job_id, trouble in unnotified.items():
                job = self.jobs.get(job_id)
                if job and self.identify_trouble(self.engine.snapshot, job) == trouble:
                    assert job.state.last_notification, "trouble was never notified"
            self.check()
        for job in self.jobs.values():
            assert job.id in self.last_notified or not job.state.last_notification, (
                "no notification was sent"
            )

    def may_go_unnotified(self, job):
        """Return whether the user was notified in the last day, or saw the job fail."""
        last = job.state.trouble_notified_at
        was_notified_today = last is not None and self.clock.wall() < last + DAY
        return not job.is_auto_disabled and (
            was_notified_today or self.trouble(job.id).was_seen
        )

    def is_queued(self, job):
        """Return whether the job waits for a hanging check, or for a busy group."""
        ids = {p.launch.env.get("BOSS_SCHED_JOB_ID") for p in self.machine.alive}
        group = {other.id for other in self.jobs.values() if other.spec.group}
        return job.spec.wait_for == ("sleep",) or bool(job.spec.group and ids & group)

    def check_that_no_job_is_stuck(self):
        """Check that no job is still paused, left due, or scheduled too far ahead."""
        now = self.clock.wall()
        assert not self.find_future_successes(), "a job is silenced"
        for job in self.jobs.values():
            at = job.state.next_run_at
            if job.spec.enabled and self.engine.compute_health(job).state == "paused":
                raise AssertionError("a pause outlived its resume")
            if job.spec.enabled and not job.state.running and not self.is_queued(job):
                if oracle.is_within(job.spec.between, now, get_zone_name(job)):
                    assert job.state.pending_slots is None, "a slot is never decided"
                    assert at is None or at > now, "a slot is never decided"
                first, last = now + 3 * HOUR * SECOND + 1, (at or 0) - 1
                skipped = list_slots_between(job.spec, job.state.zone, first, last)
                if job.spec.once_per:  # Save time: a done period has no holes.
                    skipped = sorted({*skipped[:100], *skipped[-100:]})
                taken = self.taken[job.id]
                skipped = restrict_slots(job, [s for s in skipped if s not in taken])
                assert set(skipped) <= taken, "a job is silenced"


def simulate(seed, steps=200):
    """Run one walk, and raise AssertionError if it breaks an invariant."""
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
