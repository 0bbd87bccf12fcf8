"""A clock, a disk and a process table that outlive the scheduler that uses them."""

from itertools import count

from attrs import define, evolve, field
from twisted.internet.defer import Deferred, succeed
from twisted.internet.task import Clock
from zope.interface import implementer

from bosssched.errors import WriteError
from bosssched.model.instant import SECOND
from bosssched.model.job import Leader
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
        """Move the wall clock alone, as sleep or an administrator does."""
        self._offset += round(seconds * SECOND)

    def run_for(self, seconds):
        """Advance through each timer in turn, so that each sees its own time."""
        end = self.seconds() + seconds
        while self.calls and (due := min(c.getTime() for c in self.calls)) <= end:
            self.rightNow = max(due, self.rightNow)
            self.advance(0)
        self.rightNow = end


@define
class Life:
    """One daemon's life. Once it is over, nothing that daemon does has an effect."""

    steps_left: int | None = None  # Until it is killed.

    @property
    def is_over(self):
        return self.steps_left is not None and self.steps_left <= 0

    def step(self):
        """Called before each effect; false if the daemon has died first."""
        if self.steps_left is not None:
            self.steps_left -= 1
        return not self.is_over


@define
class Disk:
    snapshot: Snapshot = field(factory=Snapshot)
    history: dict = field(factory=dict)
    commits: int = 0
    # "refuse" writes nothing; "unsure" writes, and fails all the same.
    fault: str | None = None
    slow: bool = False
    is_replaced: bool = False


@implementer(IStore)
class FakeStore:
    def __init__(self, disk, life=None, on_commit=lambda *commit: None):
        self._disk, self._life, self._on_commit = disk, life or Life(), on_commit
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
        if self._unfinished is None or not self._life.step():
            return
        (snapshot, history, done), self._unfinished = self._unfinished, None
        disk = self._disk
        if disk.fault != "refuse":
            disk.snapshot, disk.history = snapshot, history
            disk.commits += 1
        if not self._life.step():
            return
        if disk.fault:
            done.errback(WriteError("the disk is full", disk.fault == "unsure"))
        else:
            self._history = history
            done.callback(None)

    def history(self, job_id, limit, failed):
        records = self._history.get(job_id, [])
        if job_id is None:
            everything = (each for kept in self._history.values() for each in kept)
            records = sorted(everything, key=lambda each: each.finished_at)
        records = [each for each in records if each.status.is_failure or not failed]
        return succeed(records[max(0, len(records) - limit) :])

    def has_history(self, job_id):
        return job_id in self._history

    def is_replaced(self):
        return self._disk.is_replaced

    def recent(self, job_ids):
        return succeed({key: list(self._history.get(key, [])) for key in job_ids})

    def open_output(self, job_id, run_id):
        return FakeOutput()


@implementer(IOutput)
class FakeOutput:
    def write(self, chunk):
        """A record's tails are all that these tests look at."""

    def close(self):
        """There is no file."""


@define
class Machine:
    """Its programs are ``true``, ``false``, ``exit N``, ``sleep``, which runs until it
    is told to end, ``stubborn``, which ignores SIGTERM too, ``take SECONDS``, and
    ``has THING``, which succeeds while that is among its *things*. ``notify-send``
    is ``has desktop``, and a dialog then stays up. Those in *absent* are not
    installed. The directory ``/mnt/THING`` is there while the thing is.
    """

    processes: list = field(factory=list)
    notes: set = field(factory=set)
    most_processes: int = 100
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
    def __init__(self, launch, clock, life, on_output):
        self.launch, self._on_output = launch, on_output
        self.alive, self.leader, self.exit_code = False, None, None
        self.started = Deferred()
        self.adopt(clock, life)

    def spawn(self, machine):
        launch = self.launch
        if self.started.called or not self._life.step():
            return
        machine.notes.add(launch.key)
        if not machine.finds(launch.command[0]):
            self._never_start(Status.SPAWN_ERROR, f"cannot start '{launch.command[0]}'")
            return
        if launch.role is not Role.HOOK and not machine.has_directory(launch.cwd or ""):
            status = Status.FAILED if launch.role is Role.CHECK else Status.SPAWN_ERROR
            self._never_start(status, f"cannot enter directory '{launch.cwd}'")
            return
        self.alive, self.leader = True, Leader(next(Machine.pids), 1)
        self.started_at, self._began = self._clock.wall(), self._clock.seconds()
        machine.processes.append(self)
        machine.on_spawn(self)
        timeout = Outcome.timed_out(launch.timeout_seconds, "process group killed")
        self.later(launch.timeout_seconds, self._end, timeout, launch.grace_seconds)
        match launch.command:
            case ["true", *_]:
                self.later(0, self.exit, 0)
            case ["false", *_]:
                self.later(0, self.exit, 1)
            case ["exit", code, *_]:
                self.later(0, self.exit, int(code))
            case ["take", seconds, *_]:
                self.later(float(seconds), self.exit, 0)
            case ["has", thing, *_]:
                self._look_for(thing, machine)
            case ["osascript", *_] if "desktop" in machine.things and self.is_dialog:
                pass
            case ["notify-send" | "osascript", *_]:
                self._look_for("desktop", machine)
        self.started.callback(self.leader)

    @property
    def is_dialog(self):
        return "display dialog" in " ".join(self.launch.command[:-1])

    def _look_for(self, thing, machine):
        if thing not in machine.things:
            self.write("stderr", f"looking\nno {thing} here\n".encode())
        self.later(0, self.exit, int(thing not in machine.things))

    def _never_start(self, status, detail):
        self.started.callback(None)
        self.ended.callback(Outcome(status, detail))

    def adopt(self, clock, life):
        self._clock, self._life = clock, life
        self._timers, self._verdict = [], None
        self.ended = Deferred()

    def write(self, stream, data):
        self._on_output(Chunk(stream, data))

    def exit(self, code=0, signal=None):
        self.alive, self.exit_code = False, code
        for timer in self._timers:
            if timer.active():
                timer.cancel()
        verdict = self._verdict or Outcome(Status.FAILED if code else Status.SUCCESS)
        took = round(self._clock.seconds() - self._began, 3) or 0.001
        if not self._life.is_over:
            self.ended.callback(
                evolve(verdict, exit_code=code, signal=signal, duration_seconds=took)
            )

    def stop(self, reason, grace_seconds):
        if self.alive:
            self._end(Outcome(Status.INTERRUPTED, reason), grace_seconds)
        elif not self.started.called and not self._life.is_over:
            self._never_start(Status.INTERRUPTED, f"{reason}; it never started")

    def _end(self, verdict, grace_seconds):
        if self._life.step():
            self._verdict = self._verdict or verdict
            if self.launch.command[0] == "stubborn":
                self.later(grace_seconds, self.exit, None, 9)
            else:
                self.later(0, self.exit, None, 15)

    def later(self, seconds, *call):
        self._timers.append(self._clock.callLater(seconds, *call))


@implementer(IProcess)
@define(eq=False)
class _NoProcess:
    ended: Deferred
    started: Deferred = field(factory=lambda: succeed(None))

    def stop(self, reason, grace_seconds):
        pass


@implementer(IRunner)
class FakeRunner:
    def __init__(self, machine, clock, life=None):
        self._machine, self._clock, self._life = machine, clock, life or Life()
        self._starting = []

    def room(self):
        self._starting = [each for each in self._starting if not each.started.called]
        return self._machine.most_processes - len(self._machine.alive + self._starting)

    def inherited(self):
        return ["PATH"]

    def start(self, launch, on_output):
        """The spawn takes a turn of the clock, in which anything may happen."""
        process = FakeProcess(launch, self._clock, self._life, on_output)
        self._clock.callLater(0, process.spawn, self._machine)
        self._starting.append(process)
        return process

    def recover(self, traces):
        for process in self._machine.alive:
            if process.launch.role in (Role.CHECK, Role.NOTIFIER):
                process.alive = False
        return [self._recover(trace) for trace in traces]

    def _recover(self, trace):
        reason = "scheduler restarted while the run was live"
        for process in self._machine.alive:
            if process.launch.key == trace.key:
                process.adopt(self._clock, self._life)
                process.stop(reason, trace.grace_seconds)
                return process
        if trace.leader or trace.key in self._machine.notes:
            return _NoProcess(succeed(Outcome(Status.INTERRUPTED, reason)))
        return None

    def forget(self, key):
        if self._life.step():
            self._machine.notes.discard(key)

    def unusable(self, directories):
        gone = (each for each in directories if not self._machine.has_directory(each))
        return succeed(dict.fromkeys(gone, "is not a directory"))

    def missing(self, programs):
        return succeed({p for p in programs if not self._machine.finds(p.name)})
