"""Fakes of the scheduler's clock, store and process runner.

The clock, ``Disk`` and ``Machine`` hold what survives a crash. Each daemon gets a new
``FakeStore`` and ``FakeRunner`` that work on them.
"""

from itertools import count

from attrs import define, evolve, field
from twisted.internet.defer import Deferred, succeed
from twisted.internet.task import Clock
from zope.interface import implementer

from bosssched.errors import WriteError
from bosssched.model.instant import SECOND
from bosssched.model.job import SessionLeader
from bosssched.model.record import KEPT_RECORDS, Outcome, Status
from bosssched.model.snapshot import Snapshot
from bosssched.model.streams import Chunk
from bosssched.scheduler.interfaces import (
    IClock,
    IOutput,
    IProcess,
    IRunner,
    IStore,
    Role,
)


@implementer(IClock)
class FakeClock(Clock):
    """Twisted's test clock, with a wall clock that can also move by itself.

    ``seconds()`` is the time awake. *wall* is in nanoseconds since the epoch.
    """

    settle_seconds = 30

    def __init__(self, wall):
        super().__init__()
        self._offset = wall
        self.boot, self.zone_name = "boot 0", "UTC"

    def zone(self):
        return self.zone_name

    def wall(self):
        return self._offset + round(self.seconds() * 1e6) * 1000

    def step(self, seconds):
        """Move only the wall clock, as a sleep or an administrator does."""
        self._offset += round(seconds * SECOND)

    def run_for(self, seconds):
        """Advance through each timer in turn, so that each sees its own time."""
        end = self.seconds() + seconds
        while self.calls and (due := min(c.getTime() for c in self.calls)) <= end:
            self.rightNow = max(due, self.rightNow)
            self.advance(0)
        self.rightNow = end


@define
class Lifetime:
    """Decides when a daemon is killed. After that, nothing it does has an effect.

    A step is one effect, such as a write, a spawn or a signal. By counting steps, a
    test can place a crash between any two effects.
    """

    steps_left: int | None = None  # Effects until it is killed; None for never.

    @property
    def is_over(self):
        return self.steps_left is not None and self.steps_left <= 0

    def take_step(self):
        """Count an effect that is about to happen. Return False if it must not."""
        if self.steps_left is not None:
            self.steps_left -= 1
        return not self.is_over


@define
class Disk:
    """What has been committed, and the ways in which a test makes commits go wrong."""

    snapshot: Snapshot = field(factory=Snapshot)
    history: dict = field(factory=dict)
    commits: int = 0
    # How commits fail: "refuse" writes nothing, and "unsure" writes but still fails.
    fault: str | None = None
    slow: bool = False  # If true, a commit waits for ``FakeStore.finish_commit``.
    is_replaced: bool = False  # Whether another program has replaced state.json.


@implementer(IStore)
class FakeStore:
    """A store that keeps its data in a ``Disk``, and calls *on_commit* first."""

    def __init__(self, disk, lifetime=None, on_commit=lambda *commit: None):
        self._disk, self._lifetime, self._on_commit = (
            disk,
            lifetime or Lifetime(),
            on_commit,
        )
        self._history = dict(disk.history)
        self._unfinished = None

    def commit(self, snapshot, records, forgotten):
        assert self._unfinished is None, "one commit at a time"
        self._on_commit(snapshot, records, forgotten)
        history = {k: v for k, v in self._history.items() if k not in forgotten}
        for record in records:
            kept = [*history.get(record.job_id, []), record]
            history[record.job_id] = kept[-KEPT_RECORDS:]
        done = Deferred()
        self._unfinished = snapshot.copy(), history, done
        if not self._disk.slow:
            self.finish_commit()
        return done

    def finish_commit(self):
        """Write the commit in progress, if any, and report its result.

        The daemon may be killed before the write, or between the write and the report.
        """
        if self._unfinished is None or not self._lifetime.take_step():
            return
        (snapshot, history, done), self._unfinished = self._unfinished, None
        disk = self._disk
        if disk.fault != "refuse":
            disk.snapshot, disk.history = snapshot, history
            disk.commits += 1
        if not self._lifetime.take_step():
            return
        if disk.fault:
            done.errback(WriteError("the disk is full", disk.fault == "unsure"))
        else:
            self._history = history
            done.callback(None)

    def history(self, job_id, limit, failed):
        records = self._history.get(job_id, [])
        if job_id is None:
            everything = (record for kept in self._history.values() for record in kept)
            records = sorted(everything, key=lambda record: record.finished_at)
        records = [
            record for record in records if record.status.is_failure or not failed
        ]
        return succeed(records[max(0, len(records) - limit) :])

    def has_history(self, job_id):
        return job_id in self._history

    def is_replaced(self):
        return self._disk.is_replaced

    def read_recent_records(self, job_ids):
        return succeed({key: list(self._history.get(key, [])) for key in job_ids})

    def open_output(self, job_id, run_id):
        return FakeOutput()

    def find_output_files(self, job_id, run_id):
        return succeed(
            {stream: f"{run_id}.{stream}" for stream in ("stdout", "stderr")}
        )


@implementer(IOutput)
class FakeOutput:
    """Discards a run's output."""

    def write(self, chunk):
        """Do nothing: these tests read output only from a record's tails."""

    def close(self):
        """Do nothing: there is no file."""


@define
class Machine:
    """A process table, and the programs and directories that exist.

    A command's first word decides what its process does:

    - ``true``, ``false`` and ``exit N`` exit at once.
    - ``take SECONDS`` succeeds after that long.
    - ``has THING`` succeeds if THING is in *things*, and otherwise fails.
    - ``notify-send`` and ``osascript`` act as ``has desktop``, but a dialog stays open.
    - ``stubborn`` runs until it is killed, and ignores SIGTERM.
    - Any other, such as ``sleep``, runs until it is stopped or the test ends it.

    A program is not installed if it is in *absent*. The directory ``/mnt/THING`` exists
    while THING is in *things*. No program or directory with "missing" in its name
    exists. *processes* has every process that was ever started.
    """

    processes: list = field(factory=list)
    noted_keys: set = field(factory=set)  # Of spawns that a later daemon can trace.
    max_processes: int = 100
    things: set = field(factory=lambda: {"desktop"})
    absent: set = field(factory=lambda: {"osascript"})
    on_spawn: object = lambda process: None
    pids = count(1000)

    def finds(self, program):
        return "missing" not in program and program not in self.absent

    def has_directory(self, cwd):
        is_away = cwd.startswith("/mnt/") and cwd[5:] not in self.things
        return not (is_away or "missing" in cwd)

    @property
    def alive(self):
        return [process for process in self.processes if process.alive]


@implementer(IProcess)
class FakeProcess:
    """A process that behaves as ``Machine`` describes, on the fake clock."""

    def __init__(self, launch, clock, lifetime, on_output):
        self.launch, self._on_output = launch, on_output
        self.alive, self.session_leader, self.exit_code = False, None, None
        self.started = Deferred()
        self.adopt(clock, lifetime)

    def spawn(self, machine):
        """Start the process, unless it was stopped or the daemon was killed first."""
        launch = self.launch
        if self.started.called or not self._lifetime.take_step():
            return
        machine.noted_keys.add(launch.key)
        if not machine.finds(launch.command[0]):
            self._never_start(Status.SPAWN_ERROR, f"cannot start '{launch.command[0]}'")
            return
        if launch.role is not Role.HOOK and not machine.has_directory(launch.cwd or ""):
            status = Status.FAILED if launch.role is Role.CHECK else Status.SPAWN_ERROR
            self._never_start(status, f"cannot enter directory '{launch.cwd}'")
            return
        self.alive, self.session_leader = True, SessionLeader(next(Machine.pids), 1)
        self.started_at, self._began = self._clock.wall(), self._clock.seconds()
        machine.processes.append(self)
        machine.on_spawn(self)
        timeout = Outcome.timed_out(launch.timeout_seconds, "process group killed")
        self.call_later(
            launch.timeout_seconds, self._end, timeout, launch.grace_seconds
        )
        match launch.command:
            case ["true", *_]:
                self.call_later(0, self.exit, 0)
            case ["false", *_]:
                self.call_later(0, self.exit, 1)
            case ["exit", code, *_]:
                self.call_later(0, self.exit, int(code))
            case ["take", seconds, *_]:
                self.call_later(float(seconds), self.exit, 0)
            case ["has", thing, *_]:
                self._look_for(thing, machine)
            case ["osascript", *_] if "desktop" in machine.things and self.is_dialog:
                pass
            case ["notify-send" | "osascript", *_]:
                self._look_for("desktop", machine)
        self.started.callback(self.session_leader)

    @property
    def is_dialog(self):
        return "display dialog" in " ".join(self.launch.command[:-1])

    def _look_for(self, thing, machine):
        """Act as ``has THING``."""
        if thing not in machine.things:
            self.write("stderr", f"looking\nno {thing} here\n".encode())
        self.call_later(0, self.exit, int(thing not in machine.things))

    def _never_start(self, status, detail):
        """Report that the process ended without having started."""
        self.started.callback(None)
        self.ended.callback(Outcome(status, detail))

    def adopt(self, clock, lifetime):
        """Make the process report its end to the daemon that has *lifetime*."""
        self._clock, self._lifetime = clock, lifetime
        self._timers, self._stop_outcome = [], None
        self.ended = Deferred()

    def write(self, stream, data):
        """Make the process print *data* on "stdout" or "stderr"."""
        self._on_output(Chunk(stream, data))

    def exit(self, code=0, signal=None):
        """End the process, and report that to the daemon if it is still alive."""
        self.alive, self.exit_code = False, code
        for timer in self._timers:
            if timer.active():
                timer.cancel()
        outcome = self._stop_outcome or Outcome(
            Status.FAILED if code else Status.SUCCESS
        )
        took = round(self._clock.seconds() - self._began, 3) or 0.001
        if not self._lifetime.is_over:
            self.ended.callback(
                evolve(outcome, exit_code=code, signal=signal, duration_seconds=took)
            )

    def stop(self, reason, grace_seconds):
        if self.alive:
            self._end(Outcome(Status.INTERRUPTED, reason), grace_seconds)
        elif not self.started.called and not self._lifetime.is_over:
            self._never_start(Status.INTERRUPTED, f"{reason}; it never started")

    def _end(self, outcome, grace_seconds):
        """Send SIGTERM, and SIGKILL if needed. The first *outcome* given is kept."""
        if self._lifetime.take_step():
            self._stop_outcome = self._stop_outcome or outcome
            if self.launch.command[0] == "stubborn":
                self.call_later(grace_seconds, self.exit, None, 9)
            else:
                self.call_later(0, self.exit, None, 15)

    def call_later(self, seconds, *call):
        """Schedule a call, which is cancelled if the process exits first."""
        self._timers.append(self._clock.callLater(seconds, *call))


@implementer(IProcess)
@define(eq=False)
class _NoProcess:
    """A process of an earlier daemon that had already ended when it was looked for."""

    ended: Deferred
    started: Deferred = field(factory=lambda: succeed(None))

    def stop(self, reason, grace_seconds):
        pass


@implementer(IRunner)
class FakeRunner:
    """A runner that starts ``FakeProcess`` objects on a ``Machine``."""

    def __init__(self, machine, clock, lifetime=None):
        self._machine, self._clock, self._lifetime = (
            machine,
            clock,
            lifetime or Lifetime(),
        )
        self._starting = []
        self.expected_slot = None

    def count_free_capacity(self):
        self._starting = [
            process for process in self._starting if not process.started.called
        ]
        return self._machine.max_processes - len(self._machine.alive + self._starting)

    def list_inherited_variables(self):
        return ["PATH"]

    def expect_slot(self, slot, seconds):
        self.expected_slot = slot, seconds

    def start(self, launch, on_output):
        """Spawn at the next turn of the clock, so that other events can come first."""
        process = FakeProcess(launch, self._clock, self._lifetime, on_output)
        self._clock.callLater(0, process.spawn, self._machine)
        self._starting.append(process)
        return process

    def recover(self, traces):
        for process in self._machine.alive:
            if process.launch.role in (Role.CHECK, Role.NOTIFIER):
                process.alive = False
        return [self._recover(trace) for trace in traces]

    def _recover(self, trace):
        reason = "scheduler restarted during the run"
        for process in self._machine.alive:
            if process.launch.key == trace.key:
                process.adopt(self._clock, self._lifetime)
                process.stop(reason, trace.grace_seconds)
                return process
        if trace.session_leader or trace.key in self._machine.noted_keys:
            return _NoProcess(succeed(Outcome(Status.INTERRUPTED, reason)))
        return None

    def forget(self, key):
        if self._lifetime.take_step():
            self._machine.noted_keys.discard(key)

    def find_unusable_directories(self, directories):
        gone = (path for path in directories if not self._machine.has_directory(path))
        return succeed(dict.fromkeys(gone, "is not a directory"))

    def find_missing_programs(self, programs):
        return succeed({p for p in programs if not self._machine.finds(p.name)})
