"""``World``: the real scheduler on a fake clock, disk and process table.

A test sends requests, moves time, crashes the daemon, and then inspects the result.
Nothing here uses the reactor, real files or real processes.
"""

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
from bosssched.model.requests import parse_request
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler.alerts.trouble import find_trouble
from bosssched.scheduler.due.manual_runs import run_manually
from bosssched.scheduler.edits.apply import ApplyResult
from bosssched.scheduler.engine import Engine
from bosssched.scheduler.interfaces import Role
from tests.scheduler.fakes import (
    Disk,
    FakeClock,
    FakeRunner,
    FakeStore,
    Lifetime,
    Machine,
)

START_TIME = "2027-01-04T00:00:30Z"  # A Monday.


def get_result(deferred):
    """Return the result of a Deferred that has fired, or raise its exception."""
    results = []
    deferred.addBoth(results.append)
    assert results, "the Deferred has not fired"
    if isinstance(results[0], Failure):
        results[0].raiseException()
    return results[0]


def to_seconds(seconds, span):
    """Add *seconds* to *span*, a dict of ``timedelta`` keywords such as ``hours``."""
    return timedelta(seconds=seconds, **span).total_seconds()


def build_job_data(when="0 * * * *", command="true", tz="UTC", id="job", **fields):
    """Return a job's JSON, as a client would send it.

    *when* is a cron expression, a one-shot's time, or a whole schedule.
    """
    schedule = {"kind": "cron", "expr": when, "tz": tz}
    if isinstance(when, dict):
        schedule = when
    elif " " not in when:
        schedule = {"kind": "at", "at": when}
    job = {"id": id, "name": id, "schedule": schedule, "command": command.split()}
    return job | fields


class FakeHistoryHandlers:
    """Stands in for the handlers that read history and output."""

    async def read_failure_and_files(self, job):
        return None, []

    async def wait_for_deletion(self):
        pass

    async def list_damaged_files(self):
        return []


class ConnectedCaller:
    """A client that never disconnects."""

    def has_disconnected(self):
        return False

    def cancel_on_disconnect(self, waiting):
        return waiting


class World:
    """An engine with its request handlers, and the fakes that it runs on.

    The clock, disk and machine survive a crash or restart, and the engine does not.
    Methods that take a duration accept seconds, ``timedelta`` keywords, or both.

    *events* has every event that was sent, *warnings* those of the last reply, and
    *restarts* the executable of each restart that the daemon would have made.
    """

    executable = "true"

    def __init__(self, now=START_TIME):
        self.clock = FakeClock(parse_instant(now))
        self.disk, self.machine = Disk(), Machine()
        self.events, self.warnings, self.restarts = [], [], []
        self._pids = count(1)
        self.boot()

    # The daemon.

    def boot(self, lifetime=None):
        """Start a new daemon from what is on the disk."""
        self.lifetime = lifetime or Lifetime()
        self.store = FakeStore(self.disk, self.lifetime, self.on_commit)
        runner = FakeRunner(self.machine, self.clock, self.lifetime)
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
        restart = RestartHandler(self.engine, self.executable, self.restarts.append)
        self._handlers = Handlers(
            self.engine, FakeHistoryHandlers(), restart, "/home", "/bin"
        )
        self.engine.events.listeners.append(self.events.append)
        self.engine.start()
        self.advance(0)

    def on_commit(self, snapshot, records, forgotten):
        """Called as each commit begins. A subclass may override this to check it."""

    def crash(self):
        """Kill the daemon and cancel every timer. Its processes stay alive."""
        self.lifetime.steps_left = 0
        for call in list(self.clock.getDelayedCalls()):
            call.cancel()

    def shut_down(self):
        """Stop the daemon cleanly, and check that it leaves no timer behind."""
        stopped = Deferred.fromCoroutine(self.engine.stop())
        self.advance(10)
        get_result(stopped)
        assert not self.clock.getDelayedCalls()

    def reboot(self, seconds=0, **span):
        """Cut the power, and boot the machine again after this long."""
        self.crash()
        for process in self.machine.alive:
            process.alive = False
        self.step(seconds, **span)
        self.clock.boot += "+"
        self.boot()

    def crash_and_restart(self, seconds=0, **span):
        """Crash the daemon, and start a new one after this long."""
        self.crash()
        self.advance(seconds, **span)
        self.boot()

    # Time.

    def advance(self, seconds=0, **span):
        """Let time pass with the machine awake, firing each timer that comes due."""
        # The engine may set a timer a microsecond after it was due, so go two further.
        self.clock.run_for(to_seconds(seconds, span) + 2e-6)

    def advance_to(self, moment):
        """Advance until the wall clock shows *moment*, an ISO 8601 time."""
        self.advance((parse_instant(moment) - self.clock.wall()) / SECOND)

    def fast_forward_to(self, moment, job_id="job"):
        """Advance through a job's slots up to *moment*, skipping the idle ticks."""
        end = parse_instant(moment)
        while (slot := self.state(job_id).next_run_at) and slot <= end:
            self.clock.advance((slot - self.clock.wall()) / SECOND)
            self.advance(0.001)

    def step(self, seconds=0, **span):
        """Move only the wall clock, forward or back. No timer fires."""
        self.clock.step(to_seconds(seconds, span))

    def step_to(self, moment):
        """Move only the wall clock, until it shows *moment*, an ISO 8601 time."""
        self.step((parse_instant(moment) - self.clock.wall()) / SECOND)

    def sleep(self, seconds=0, **span):
        """Sleep, and then stay awake for the minute it takes to notice and settle."""
        self.step(seconds, **span)
        self.advance(60)

    # Requests.

    def send(self, cmd, caller=None, **fields):
        """Send a request, and return a Deferred of its reply."""

        async def answer():
            request = parse_request(json.dumps({"cmd": cmd, **fields}).encode())
            return await self._handlers.answer(request, caller or ConnectedCaller())

        return Deferred.fromCoroutine(answer())

    def ask(self, cmd, **fields):
        """Send a request, and return its reply as JSON data, or raise its error.

        The reply's warnings are moved to *self.warnings*.
        """
        answer = self.send(cmd, **fields)
        self.advance(0)
        result = json.loads(json.dumps(get_result(answer)))
        self.warnings = result.pop("warnings", []) if isinstance(result, dict) else []
        return result

    def add(self, *args, **fields):
        """Add a job, given as for ``build_job_data``, and return it."""
        return decode(self.ask("add", job=build_job_data(*args, **fields)), Job)

    def update(self, job_id="job", **changes):
        return decode(self.ask("update", id=job_id, changes=changes), Job)

    def enable(self, job_id="job"):
        return decode(self.ask("enable", id=job_id), Job)

    def disable(self, job_id="job"):
        return decode(self.ask("disable", id=job_id), Job)

    def remove(self, job_id="job"):
        return self.ask("remove", id=job_id)

    def apply(self, *jobs, **options):
        return ApplyResult(**self.ask("apply", jobs=jobs, explain=True, **options))

    def run_now(self, job_id="job"):
        """Start a manual run with no check. Return its LiveRun, or None if it ended."""
        started = self.engine.commit_change(
            lambda transaction: run_manually(transaction, job_id)
        )
        self.advance(0)
        return self.engine.processes.runs.get(get_result(started).run_id)

    def run_round(self):
        """Run an empty round, so that the engine reads the clock and the zone."""
        self.engine.commit_change(lambda transaction: None)
        self.advance(0)

    def exit(self, code=0):
        """Make the only live process exit with *code*."""
        [process] = self.machine.alive
        process.exit(code)
        self.advance(0)

    # What a test can observe.

    @property
    def jobs(self):
        return self.engine.snapshot.jobs

    def state(self, job_id="job"):
        return self.jobs[job_id].state

    def next_run(self, job_id="job"):
        """Return the job's next slot as an ISO 8601 time, or None."""
        at = self.state(job_id).next_run_at
        return at and format_instant(at)

    def records(self, job_id="job"):
        """Return the job's records on the disk, oldest first."""
        return self.disk.history.get(job_id, [])

    def outcomes(self, job_id="job"):
        """Return the trigger, status and ``missed_slots`` of each of its records."""
        return [(r.trigger, r.status, r.missed_slots) for r in self.records(job_id)]

    @property
    def runs(self):
        """The processes that were started for jobs."""
        return self.started(Role.RUN)

    @property
    def slots_run(self):
        """The slot of each run, in UTC to the second. It is "" for a manual run."""
        return [run.launch.env["BOSS_SCHED_SLOT"][:19] for run in self.runs]

    @property
    def hooks(self):
        """The environment of each hook that was started."""
        return [process.launch.env for process in self.started(Role.HOOK)]

    @property
    def notifications(self):
        """The event and the job ids of each call of the notifier that succeeded."""
        calls = [p.launch.env for p in self.started(Role.NOTIFIER) if p.exit_code == 0]
        return [(env["BOSS_SCHED_EVENT"], env["BOSS_SCHED_JOB_IDS"]) for env in calls]

    @property
    def messages(self):
        """The text of each call of the notifier, whether or not it succeeded."""
        return [p.launch.env["BOSS_SCHED_MESSAGE"] for p in self.started(Role.NOTIFIER)]

    def started(self, role):
        """Return every process that was started in *role*, alive or not."""
        return [
            process for process in self.machine.processes if process.launch.role is role
        ]

    def health(self, job_id="job"):
        return self.engine.compute_health(self.jobs[job_id])

    def trouble(self, job_id="job"):
        """Return the job's trouble, even if its health hides it during a catch-up."""
        return self.find_trouble_in(self.engine.snapshot, self.jobs[job_id])

    def find_trouble_in(self, snapshot, job):
        """Return the trouble that *job* has in *snapshot*, or None."""
        stuck_cause = self.engine._long_runs.explain_stuck(job)
        return find_trouble(
            job, snapshot.find_pause(job), self.clock.wall(), stuck_cause
        )
