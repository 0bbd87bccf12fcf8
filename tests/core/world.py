"""The real scheduler on a fake machine, driven in a test's own words."""

import json
from datetime import timedelta
from itertools import count

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from bosssched.core.codec import decode, encode
from bosssched.core.instant import SECOND, format_instant, parse_instant
from bosssched.core.reconcile import reconcile
from bosssched.core.rounds import Rounds
from bosssched.core.scheduler import Scheduler
from bosssched.core.snapshot import Snapshot
from tests.core.fakes import Disk, FakeClock, FakeRunner, FakeStore, Life, Machine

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
    """*when* is a cron expression, or a one-shot's time."""
    schedule = {"kind": "cron", "expr": when, "tz": tz}
    if " " not in when:
        schedule = {"kind": "at", "at": when}
    job = {"id": id, "name": id, "schedule": schedule, "command": command.split()}
    return job | fields


class World:
    def __init__(self, now=START):
        self.clock = FakeClock(parse_instant(now))
        self.disk, self.machine = Disk(), Machine()
        self.events, self.warnings = [], []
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
        self.scheduler = Scheduler(
            Rounds(snapshot, self.clock, self.store, runner, "/home", lambda: pid)
        )
        self.scheduler.events.listeners.append(self.events.append)
        self.scheduler.start()
        self.advance(0)

    def on_commit(self, snapshot, records, forgotten):
        """For a subclass to look at each commit as it is asked for."""

    def crash(self):
        self.life.steps_left = 0
        for call in list(self.clock.getDelayedCalls()):
            call.cancel()

    def shut_down(self):
        stopped = Deferred.fromCoroutine(self.scheduler.stop())
        self.advance(10)
        result_of(stopped)
        assert not self.clock.getDelayedCalls()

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

    def edit(self, change):
        def with_warnings(editor):
            result = change(editor)
            self.warnings = [text for _, text in editor.warnings]
            return result

        return self.outcome_of(self.scheduler.edit(with_warnings))

    def outcome_of(self, request):
        self.advance(0)
        return result_of(request)

    def add(self, *args, **fields):
        return self.edit(lambda editor: editor.add(job_data(*args, **fields)))

    def update(self, job_id="job", **changes):
        return self.edit(lambda editor: editor.update(job_id, changes))

    def enable(self, job_id="job"):
        return self.edit(lambda editor: editor.enable(job_id))

    def disable(self, job_id="job"):
        return self.edit(lambda editor: editor.disable(job_id))

    def remove(self, job_id="job"):
        return self.edit(lambda editor: editor.remove(job_id))

    def apply(self, *jobs, prune=False):
        return self.edit(lambda editor: reconcile(editor, list(jobs), prune))

    def run_now(self, job_id="job"):
        return self.outcome_of(self.scheduler.run_now(job_id))

    def exit(self, code=0):
        """End the one live process."""
        [process] = self.machine.alive
        process.exit(code)
        self.advance(0)

    # What can be seen.

    @property
    def jobs(self):
        return self.scheduler.snapshot.jobs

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
        return [p for p in self.machine.processes if "BOSS_SCHED_SLOT" in p.launch.env]

    @property
    def slots_run(self):
        return [run.launch.env["BOSS_SCHED_SLOT"][:19] for run in self.runs]

    @property
    def hooks(self):
        """The environment of each on_failure command that was started."""
        envs = (process.launch.env for process in self.machine.processes)
        return [env for env in envs if "BOSS_SCHED_REASON" in env]
