"""Watches one process: its spawn, its exit or timeout, then the end of its session.

A process has ended only once its session is empty, so that a job's next run never
meets what is left of the last. Whatever happens, there is exactly one outcome.
"""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM
from threading import Lock
from typing import Any

from attrs import evolve
from twisted.internet.defer import CancelledError, Deferred, TimeoutError, succeed
from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.internet.protocol import ProcessProtocol
from twisted.internet.task import deferLater
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from bosssched.daemon.process.session import KILL_WAIT_SECONDS, Session
from bosssched.daemon.signals import told_to_stop
from bosssched.model.job import Leader
from bosssched.model.record import Outcome, Status
from bosssched.model.streams import STREAMS, Chunk
from bosssched.scheduler.interfaces import IProcess, Launch, OnOutput
from bosssched.scheduler.runs.processes import SHUT_DOWN, SHUTDOWN_GRACE_SECONDS

_SLOW_SPAWN_SECONDS = 2
_LINGER_SECONDS = 0.25  # A leader's last child may be about to exit, or call setsid.
_LEFTOVERS = "leader exited; leftover processes in its group were terminated"
_HUNG = "; is its program or directory on a hung mount?"
_OUT_OF_REACH = "its process is stuck starting, and could not be ended"
_log = Logger()


class CannotStart(Exception):
    """The message names the program or the directory, and the cause."""

    status = Status.SPAWN_ERROR


class NotYet(CannotStart):
    """A check's directory is away, which says no more than a check that fails."""

    status = Status.FAILED


@implementer(IProcess)
class Process(ProcessProtocol):
    transport: Any = None

    def __init__(
        self, clock: IReactorTime, launch: Launch, on_output: OnOutput
    ) -> None:
        self.started: Deferred[Leader | None] = Deferred()
        self.ended: Deferred[Outcome] = Deferred()
        self._clock, self._launch, self._on_output = clock, launch, on_output
        self._claim = Lock()  # The fork takes it for good, unless it is called off.
        self._timers: list[IDelayedCall] = []
        self._exit: Outcome | None = None
        self._verdict: Outcome | None = None  # It overrides what the exit says.
        self._exited: Deferred[None] = Deferred()
        self._exited_or_stopped: Deferred[None] = Deferred()
        self._kill_at = math.inf

    def watch(self, spawning: Deferred[None]) -> None:
        """*spawning* fires once we are connected, or fails with CannotStart."""
        self._spawning, seconds = spawning, self._launch.timeout_seconds
        self._later(_SLOW_SPAWN_SECONDS, _fire, self.started, None)
        timeout = Outcome.timed_out(seconds, f"it never started{_HUNG}")
        self._later(seconds, self._call_off, timeout)
        Deferred.fromCoroutine(self._run())

    def claim_spawn(self) -> bool:
        """True only for the first caller, in any thread, who may fork or call off."""
        return self._claim.acquire(blocking=False)

    def stop(self, reason: str, grace_seconds: int) -> None:
        hint = _HUNG if self.started.called else ""
        unstarted = Outcome(Status.INTERRUPTED, f"{reason}; it never started{hint}")
        if self.ended.called or self._call_off(unstarted):
            return
        self._stop(_terminated(reason), grace_seconds)
        if not self.transport:  # The fork is under way, and may be stuck.
            lost = Outcome(Status.INTERRUPTED, f"{reason}; {_OUT_OF_REACH}")
            self._later(grace_seconds + KILL_WAIT_SECONDS, self._end, lost)

    def connectionMade(self) -> None:
        self._cancel_timers()
        seconds, grace = self._launch.timeout_seconds, self._launch.grace_seconds
        timeout = Outcome.timed_out(seconds, "process group killed")
        left = max(0, seconds - self._duration())
        self._later(left, self._stop, timeout, grace)

    def childDataReceived(self, childFD: int, data: bytes) -> None:
        try:
            if ready := self._on_output(Chunk(STREAMS[childFD - 1], data)):
                self.transport.pause_reading(childFD, until=ready)
        except Exception:
            self._fault()

    def processExited(self, reason: Failure) -> None:
        code, signal = reason.value.exitCode, reason.value.signal  # type: ignore[union-attr]
        status = Status.SUCCESS if code == 0 else Status.FAILED
        self._exit = Outcome(status, None, code, signal, self._duration())
        self._note_a_shutdown()
        _fire(self._exited, None)
        _fire(self._exited_or_stopped, None)

    async def _run(self) -> None:
        try:
            await self._spawning
            _fire(self.started, self.transport.leader)
            await self._exited_or_stopped
            await self._clear_up(Session(self.transport.leader.pid, self._clock))
        except CannotStart as error:
            self._verdict = Outcome(error.status, str(error))
        except CancelledError:
            pass  # The spawn was called off, and _call_off has set the verdict.
        except Exception:
            self._fault()
        if self.transport:
            with _log.failuresHandled("could not close the pipes"):
                self.transport.loseConnection()
        assert self._verdict
        self._end(self._verdict)

    async def _clear_up(self, session: Session) -> None:
        """End what is left of the session, and complete the verdict."""
        leftovers, judged = None, succeed(None)
        if self._exit and not self._verdict:
            if not await session.empties_in(_LINGER_SECONDS):
                leftovers = _LEFTOVERS
            judged = self._await_a_shutdown(self._exit, has_leftovers=bool(leftovers))
            self._kill_within(self._launch.grace_seconds)
        survivors = await session.end(lambda: self._kill_at)
        await judged
        self.transport.reapProcess()
        # On macOS a process leaves its session some time before it can be reaped.
        if not (self._exit or survivors):
            with suppress(TimeoutError):
                await self._exited.addTimeout(KILL_WAIT_SECONDS, self._clock)
        verdict = self._verdict or self._exit
        assert verdict
        notes = filter(None, [verdict.detail, leftovers, survivors])
        self._verdict = evolve(
            self._exit or Outcome(verdict.status, duration_seconds=self._duration()),
            status=verdict.status,
            detail="; ".join(notes) or None,
            cpu_seconds=self.transport.cpu_seconds,
            limit_seconds=verdict.limit_seconds,
            note=verdict.note and "; ".join(filter(None, [verdict.note, survivors])),
        )

    def _await_a_shutdown(self, exit: Outcome, has_leftovers: bool) -> Deferred[None]:
        """Give the daemon's own signal a moment to come, before a run has failed.

        A logout signals both the run and the daemon, and the run may be first.
        """
        # A shell reports a signal as an exit code, 128 higher.
        signal = exit.signal or (exit.exit_code or 0) - 128
        if signal in (SIGTERM, SIGHUP, SIGINT):
            return deferLater(self._clock, 0.5, self._note_a_shutdown)
        # A run that traps the signal may exit with any code.
        if exit.status is Status.FAILED and not has_leftovers:
            return deferLater(self._clock, 0.05, self._note_a_shutdown)
        return succeed(None)

    def _note_a_shutdown(self) -> None:
        if told_to_stop and not self._verdict:
            self._verdict = _terminated(SHUT_DOWN)
            self._kill_within(SHUTDOWN_GRACE_SECONDS)

    def _call_off(self, verdict: Outcome) -> bool:
        """Prevent the fork and end the process. False if the fork has begun."""
        if not self.claim_spawn():
            return False
        self._verdict = verdict
        self._spawning.cancel()
        return True

    def _stop(self, verdict: Outcome, grace_seconds: int) -> None:
        self._kill_within(grace_seconds)
        if self.transport:
            self.transport.reapProcess()  # It may have exited, with SIGCHLD to come.
        if not (self._exit or self._verdict):
            self._verdict = verdict
            _fire(self._exited_or_stopped, None)

    def _fault(self) -> None:
        failure = Failure()
        _log.failure("fault while watching {key}", failure, key=self._launch.key)
        self._verdict = Outcome(Status.FAILED, f"internal error: {failure.value!r}")
        self._kill_within(0)
        # The fault may be in _clear_up itself, so don't leave the killing to that.
        if self.transport and not self._exit:
            with suppress(OSError):
                os.killpg(self.transport.leader.pid, SIGKILL)
        _fire(self._exited_or_stopped, None)

    def _kill_within(self, seconds: float) -> None:
        self._kill_at = min(self._kill_at, self._clock.seconds() + seconds)

    def _duration(self) -> float:
        seconds: float = self._clock.seconds() - self.transport.started_at
        return round(seconds, 3)

    def _later(self, seconds: float, call: Callable[..., object], *args: Any) -> None:
        self._timers.append(self._clock.callLater(seconds, call, *args))

    def _cancel_timers(self) -> None:
        for timer in self._timers:
            if timer.active():
                timer.cancel()

    def _end(self, outcome: Outcome) -> None:
        self._cancel_timers()
        # The callback refers to the run, which refers to us. That cycle would keep
        # the run's output in memory until a full collection.
        self._on_output = lambda chunk: None
        _fire(self.started, None)
        _fire(self.ended, outcome)


def _terminated(reason: str) -> Outcome:
    return Outcome(Status.INTERRUPTED, f"{reason}; process group terminated")


def _fire(deferred: Deferred[Any], result: object) -> None:
    """Fire *deferred*, unless an earlier event has."""
    if not deferred.called:
        deferred.callback(result)
