"""The real scheduler on a fake machine, driven in a test's own words."""

import json
from datetime import timedelta
from itertools import count

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from bosssched.daemon.control.handlers import Handlers
from bosssched.daemon.control.restart import RestartHandler
from bosssched.model.codec import decode, encode
from bosssched.model.instant import SECOND, format_instant, parse_instant
from bosssched.model.job import Job
from bosssched.model.requests import read_request
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler.alerts.trouble import find_trouble
from bosssched.scheduler.due.manual_runs import run_manually
from bosssched.scheduler.edits.apply import Applied
from bosssched.scheduler.engine import Engine
from bosssched.scheduler.interfaces import Role
from tests.scheduler.fakes import Disk, FakeClock, FakeRunner, FakeStore, Life, Machine

START = "2027-01-04T00:00:30Z"  # A Monday.


def result_of(deferred):
    """The result that it has already, or its exception raised."""
    results = []
    deferred.addBoth(results.append)
    assert results, "it has not fired"
    if isinstance(results[0], Failure):
        results[0].raiseException()
    return results[0]


def seconds_in(seconds, span):
    return timedelta(seconds=seconds, **span).total_seconds()


def job_data(when="0 * * * *", command="true", tz="UTC", id="job", **fields):
    """*when* is a cron expression, a one-shot's time, or a whole schedule."""
    schedule = {"kind": "cron", "expr": when, "tz": tz}
    if isinstance(when, dict):
        schedule = when
    elif " " not in when:
        schedule = {"kind": "at", "at": when}
    job = {"id": id, "name": id, "schedule": schedule, "command": command.split()}
    return job | fields


class NoFiles:
    """Stands in for the handlers that read history and output."""

    async def about(self, job):
        return None, []

    async def when_deleted(self):
        pass

    async def damaged_files(self):
        return []


class PatientCaller:
    def has_left(self):
        return False

    def may_leave(self, waiting):
        return waiting


class World:
    executable = "true"

    def __init__(self, now=START):
        self.clock = FakeClock(parse_instant(now))
        self.disk, self.machine = Disk(), Machine()
        self.events, self.warnings, self.successors = [], [], []
        self._pids = count(1)
        self.boot()

    # The daemon.

    def boot(self, life=None):
        self.life = life or Life()
        self.store = FakeStore(self.disk, self.life, self.on_commit)
        runner = FakeRunner(self.machine, self.clock, self.life)
        # Through JSON, so that nothing survives that would not be stored.
        snapshot = decode(json.loads(json.dumps(encode(self.disk.snapshot))), Snapshot)
        pid = next(self._pids)
        self.engine = Engine(
            snapshot,
            self.clock,
            self.store,
            runner,
            home="/home",
            cli="boss-sched",
            getpid=lambda: pid,
        )
        restart = RestartHandler(self.engine, self.executable, self.successors.append)
        self._handlers = Handlers(self.engine, NoFiles(), restart, "/home", "/bin")
        self.engine.events.listeners.append(self.events.append)
        self.engine.start()
        self.advance(0)

    def on_commit(self, snapshot, records, forgotten):
        """For a subclass to look at each commit as it is asked for."""

    def crash(self):
        self.life.steps_left = 0
        for call in list(self.clock.getDelayedCalls()):
            call.cancel()

    def shut_down(self):
        stopped = Deferred.fromCoroutine(self.engine.stop())
        self.advance(10)
        result_of(stopped)
        assert not self.clock.getDelayedCalls()

    def reboot(self, seconds=0, **span):
        """The power goes, and comes back after this long."""
        self.crash()
        for process in self.machine.alive:
            process.alive = False
        self.step(seconds, **span)
        self.clock.boot += "+"
        self.boot()

    def down_for(self, seconds=0, **span):
        self.crash()
        self.advance(seconds, **span)
        self.boot()

    # Time.

    def advance(self, seconds=0, **span):
        # A timer is set for a hair past its slot.
        self.clock.run_for(seconds_in(seconds, span) + 2e-6)

    def advance_to(self, moment):
        self.advance((parse_instant(moment) - self.clock.wall()) / SECOND)

    def live_until(self, moment, job_id="job"):
        """Like advance_to, but without the idle ticks between a job's slots."""
        end = parse_instant(moment)
        while (slot := self.state(job_id).next_run_at) and slot <= end:
            self.clock.advance((slot - self.clock.wall()) / SECOND)
            self.advance(0.001)

    def step(self, seconds=0, **span):
        self.clock.step(seconds_in(seconds, span))

    def sleep(self, seconds=0, **span):
        """Sleep, and stay awake until that is noticed and waited out."""
        self.step(seconds, **span)
        self.advance(60)

    # Requests.

    def send(self, cmd, caller=None, **fields):
        async def answer():
            request = read_request(json.dumps({"cmd": cmd, **fields}).encode())
            return await self._handlers.answer(request, caller or PatientCaller())

        return Deferred.fromCoroutine(answer())

    def ask(self, cmd, **fields):
        answer = self.send(cmd, **fields)
        self.advance(0)
        result = json.loads(json.dumps(result_of(answer)))
        self.warnings = result.pop("warnings", []) if isinstance(result, dict) else []
        return result

    def add(self, *args, **fields):
        return decode(self.ask("add", job=job_data(*args, **fields)), Job)

    def update(self, job_id="job", **changes):
        return decode(self.ask("update", id=job_id, changes=changes), Job)

    def enable(self, job_id="job"):
        return decode(self.ask("enable", id=job_id), Job)

    def disable(self, job_id="job"):
        return decode(self.ask("disable", id=job_id), Job)

    def remove(self, job_id="job"):
        return self.ask("remove", id=job_id)

    def apply(self, *jobs, **options):
        return Applied(**self.ask("apply", jobs=jobs, explain=True, **options))

    def run_now(self, job_id="job"):
        started = self.engine.change(lambda each: run_manually(each, job_id))
        self.advance(0)
        return self.engine.processes.runs.get(result_of(started).run_id)

    def notice(self):
        """Any round makes the engine look at the clock and the zone."""
        self.engine.change(lambda transaction: None)
        self.advance(0)

    def exit(self, code=0):
        """End the one live process."""
        [process] = self.machine.alive
        process.exit(code)
        self.advance(0)

    # What can be seen.

    @property
    def jobs(self):
        return self.engine.snapshot.jobs

    def state(self, job_id="job"):
        return self.jobs[job_id].state

    def next_run(self, job_id="job"):
        at = self.state(job_id).next_run_at
        return at and format_instant(at)

    def records(self, job_id="job"):
        return self.disk.history.get(job_id, [])

    def outcomes(self, job_id="job"):
        return [(r.trigger, r.status, r.missed_slots) for r in self.records(job_id)]

    @property
    def runs(self):
        """The processes that were started for jobs."""
        return self.started(Role.RUN)

    @property
    def slots_run(self):
        return [run.launch.env["BOSS_SCHED_SLOT"][:19] for run in self.runs]

    @property
    def hooks(self):
        """The environment of each hook that was started."""
        return [process.launch.env for process in self.started(Role.HOOK)]

    @property
    def news(self):
        """The event and the job ids of each call that the notifier took."""
        calls = [p.launch.env for p in self.started(Role.NOTIFIER) if p.exit_code == 0]
        return [(env["BOSS_SCHED_EVENT"], env["BOSS_SCHED_JOB_IDS"]) for env in calls]

    @property
    def messages(self):
        return [p.launch.env["BOSS_SCHED_MESSAGE"] for p in self.started(Role.NOTIFIER)]

    def started(self, role):
        return [each for each in self.machine.processes if each.launch.role is role]

    def health(self, job_id="job"):
        return self.engine.health_of(self.jobs[job_id])

    def trouble(self, job_id="job"):
        """The job's trouble, even where its health hides that as a catch-up."""
        return self.trouble_in(self.engine.snapshot, self.jobs[job_id])

    def trouble_in(self, snapshot, job):
        stuck_cause = self.engine._long_runs.explain_stuck(job)
        return find_trouble(job, snapshot.pause_of(job), self.clock.wall(), stuck_cause)
