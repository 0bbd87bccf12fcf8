"""The protocol that watches one child, from its spawn to the end of its session.

``Process._supervise`` is the whole life of a child as one chain: the spawn, the exit
or timeout, SIGTERM, the grace period and SIGKILL. A stop is a cancellation of the
Deferred that the chain is waiting for.

A process counts as ended only once its session is empty, so that a job's next run
never overlaps what is left of the last. Whatever happens, there is exactly one outcome.
"""

import os
from contextlib import suppress
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM
from threading import Lock
from typing import Any, TypeVar

from attrs import evolve
from twisted.internet.defer import (
    CancelledError,
    Deferred,
    TimeoutError,
    race,
    succeed,
)
from twisted.internet.interfaces import IReactorTime
from twisted.internet.protocol import ProcessProtocol
from twisted.internet.task import deferLater
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from bosssched.daemon.process.session import KILL_WAIT_SECONDS, GracePeriod, Session
from bosssched.daemon.signals import received_stop_signals
from bosssched.model.job import SessionLeader
from bosssched.model.record import Outcome, Status
from bosssched.model.streams import STREAMS, Chunk
from bosssched.scheduler.interfaces import IProcess, Launch, OnOutput
from bosssched.scheduler.runs.processes import SHUTDOWN_DETAIL, SHUTDOWN_GRACE_SECONDS
from bosssched.scheduler.waiters import Waiters

T = TypeVar("T")

# ``started`` fires with None after this long, so that a stuck spawn delays nobody.
_SLOW_SPAWN_SECONDS = 2
# How long a session may take to empty by itself after its leader has exited. The
# last child may be about to exit too, or to call setsid.
_LINGER_SECONDS = 0.25
_LEFTOVERS_NOTE = (
    "the command left processes running when it exited, and they were terminated"
)
_HUNG_MOUNT_HINT = (
    "; is its program or directory on a disk or network share that is not responding?"
)
_STUCK_FORK_NOTE = "its process got stuck while starting, and could not be killed"
_log = Logger()


class CannotStart(Exception):
    """A spawn failed. The message names the program or directory, and the cause."""

    status = Status.SPAWN_ERROR


class CheckUnavailable(CannotStart):
    """A check's directory is missing or hung, which counts as a check that failed."""

    status = Status.FAILED


@implementer(IProcess)
class Process(ProcessProtocol):
    """One child and its session. Call ``watch`` before anything else."""

    transport: Any = None  # A ChildTransport, once the child has been forked.

    def __init__(
        self, clock: IReactorTime, launch: Launch, on_output: OnOutput
    ) -> None:
        self.started: Deferred[SessionLeader | None] = Deferred()
        self.ended: Deferred[Outcome] = Deferred()
        self._clock, self._launch, self._on_output = clock, launch, on_output
        self._spawn_claim = Lock()  # Never released: see claim_spawn.
        self._spawn_waiters: Waiters[None] = Waiters()
        # The chain's wait for the spawn, which a stop or the timeout cancels.
        self._spawned = self._spawn_waiters.wait()
        # The chain's wait for the exit, which a stop or the timeout cancels too. The
        # child may have exited already, with its SIGCHLD still to come. The canceller
        # therefore tries to reap it, so that such a run counts as a normal exit.
        self._running: Deferred[None] = Deferred(lambda _: self.transport.reapProcess())
        self._grace = GracePeriod(clock)
        self._reaped: Deferred[None] = Deferred()
        self._exit: Outcome | None = None  # How the session leader exited, once reaped.
        self._stop_reason = ""  # The reason given to the first call of ``stop``.
        # Set after a bug of ours. It replaces any other outcome.
        self._internal_error: Outcome | None = None

    def watch(self, spawning: Deferred[None]) -> None:
        """Start the chain.

        *spawning* fires once the transport is connected, or fails with CannotStart.
        """
        self.started.addTimeout(_SLOW_SPAWN_SECONDS, self._clock, lambda *_: None)
        spawning.addCallbacks(self._spawn_waiters.fire, self._spawn_waiters.fail)
        chain = Deferred.fromCoroutine(self._supervise(spawning))
        chain.addErrback(self._handle_internal_error).addCallback(self._clean_up)

    def claim_spawn(self) -> bool:
        """Return True for the first caller only, in whichever thread.

        The spawning thread calls this before it forks, and the reactor's thread
        before it cancels the spawn, so the fork and the cancellation never both happen.
        """
        return self._spawn_claim.acquire(blocking=False)

    def stop(self, reason: str, grace_seconds: int) -> None:
        """Send SIGTERM now, and SIGKILL in *grace_seconds* at the latest."""
        if self.ended.called:
            return
        self._stop_reason = self._stop_reason or reason
        self._grace.limit_to(grace_seconds)
        if self.transport:
            self._running.cancel()
            return
        self._spawned.cancel()
        if not self.ended.called:  # The fork is under way, and may be stuck.
            self._limit_wait_for_fork(reason, grace_seconds + KILL_WAIT_SECONDS)

    def connectionMade(self) -> None:
        if self._stop_reason:  # The stop came during the fork.
            self._running.errback(CancelledError())

    def childDataReceived(self, childFD: int, data: bytes) -> None:
        """Pass on output from descriptor 1 or 2, and pause that pipe if asked to."""
        try:
            if ready := self._on_output(Chunk(STREAMS[childFD - 1], data)):
                self.transport.pause_reading(childFD, until=ready)
        except Exception:
            self._handle_internal_error(Failure())
            self.stop("internal error", grace_seconds=0)

    def processExited(self, reason: Failure) -> None:
        code, signal = reason.value.exitCode, reason.value.signal  # type: ignore[union-attr]
        status = Status.SUCCESS if code == 0 else Status.FAILED
        self._exit = Outcome(status, None, code, signal, self._elapsed_seconds())
        _fire_once(self._reaped, None)
        _fire_once(self._running, None)

    async def _supervise(self, spawning: Deferred[None]) -> Outcome:
        """Take the child from its spawn to an empty session, and return the outcome."""
        clock, timeout = self._clock, self._launch.timeout_seconds

        # Wait for the spawn.
        try:
            await self._wait_for_spawn(spawning, timeout)
        except CannotStart as error:
            return Outcome(error.status, str(error))
        except TimeoutError:
            return Outcome.timed_out(timeout, f"it never started{_HUNG_MOUNT_HINT}")
        except CancelledError:
            hint = _HUNG_MOUNT_HINT if self.started.called else ""
            return _interrupted(self._stop_reason, f"it never started{hint}")
        _fire_once(self.started, self.transport.leader)
        session = Session(self.transport.leader.pid, clock)

        # Wait for the session leader to exit. ``cut_short`` is None if it exits of
        # its own accord, and otherwise says what ended it.
        cut_short: Outcome | None
        try:
            await self._running.addTimeout(self._seconds_until_timeout(), clock)
        except TimeoutError:
            cut_short = Outcome.timed_out(timeout, "process group killed")
        except CancelledError:
            cut_short = _interrupted(self._stop_reason)
        else:
            cut_short = self._check_for_shutdown()

        # Set the grace period. A stop may shorten it, before or after this point.
        has_leftovers = False
        late_shutdown: Deferred[Outcome | None] = succeed(None)
        if cut_short:
            # Kill no later than a timeout would have. A stop has set its own limit.
            grace = self._seconds_until_timeout() + self._launch.grace_seconds
        else:
            has_leftovers = not await session.empties_within(_LINGER_SECONDS)
            late_shutdown = self._check_for_late_shutdown(has_leftovers)
            grace = self._launch.grace_seconds
        self._grace.limit_to(grace)

        # End whatever is left in the session.
        session.terminate()
        await race([session.when_empty(), self._grace.expired])
        survivors_note = await session.kill()

        cut_short = cut_short or await late_shutdown
        if not self._exit:
            await self._reap(may_wait=not survivors_note)
        return self._build_outcome(cut_short, has_leftovers, survivors_note)

    async def _wait_for_spawn(self, spawning: Deferred[None], timeout: float) -> None:
        """Wait for *spawning*. A stop or *timeout* cancels it only before the fork.

        A fork can't be taken back. To stop waiting for it would leave a child that
        nobody watches, and let the job's next run start beside that child.
        """
        try:
            await self._spawned.addTimeout(timeout, self._clock)
        except (CancelledError, TimeoutError):
            if self.claim_spawn():
                spawning.cancel()
                raise
            await self._spawn_waiters.wait()

    def _limit_wait_for_fork(self, reason: str, seconds: float) -> None:
        """Report the process as ended if its fork has not returned in *seconds*.

        A stuck fork must not block a shutdown. The chain goes on waiting, and ends
        the child if one appears after all.
        """

        def give_up(failure: Failure) -> None:
            if failure.check(TimeoutError):  # The chain reports any other failure.
                self._report(_interrupted(reason, _STUCK_FORK_NOTE))

        self._spawn_waiters.wait().addTimeout(seconds, self._clock).addErrback(give_up)

    def _check_for_shutdown(self) -> Outcome | None:
        """Return an ``interrupted`` outcome if the daemon has been signalled to stop.

        A logout signals the run as well as the daemon, and the run has not failed.
        """
        if not received_stop_signals:
            return None
        self._grace.limit_to(SHUTDOWN_GRACE_SECONDS)
        return _interrupted(SHUTDOWN_DETAIL)

    def _check_for_late_shutdown(self, has_leftovers: bool) -> Deferred[Outcome | None]:
        """Check for a shutdown again in a moment, if the exit may be due to one.

        The signal of a logout may reach the run before it reaches the daemon.
        """
        assert self._exit
        # A shell reports a signal as an exit code that is 128 higher.
        signal = self._exit.signal or (self._exit.exit_code or 0) - 128
        if signal in (SIGTERM, SIGHUP, SIGINT):
            return deferLater(self._clock, 0.5, self._check_for_shutdown)
        # A run that traps the signal may exit with any code.
        if self._exit.status is Status.FAILED and not has_leftovers:
            return deferLater(self._clock, 0.05, self._check_for_shutdown)
        return succeed(None)

    async def _reap(self, may_wait: bool) -> None:
        """Collect the exit status of a session leader that has been signalled.

        On macOS a process leaves its session some time before it can be reaped, so with
        *may_wait* this waits a little for the exit.
        """
        self.transport.reapProcess()
        if may_wait:
            with suppress(TimeoutError):
                await self._reaped.addTimeout(KILL_WAIT_SECONDS, self._clock)

    def _build_outcome(
        self, cut_short: Outcome | None, has_leftovers: bool, survivors_note: str | None
    ) -> Outcome:
        """Combine why the process ended with its exit code, duration and CPU time.

        *cut_short* is the timeout or the stop that ended it, if one did. Leftovers are
        processes that outlived the session leader and were terminated, and survivors
        are those that even SIGKILL did not end.
        """
        cause = self._internal_error or cut_short or self._exit
        assert cause
        leftovers_note = _LEFTOVERS_NOTE if has_leftovers else None
        unreaped = Outcome(cause.status, duration_seconds=self._elapsed_seconds())
        return evolve(
            self._exit or unreaped,
            status=cause.status,
            detail=_join_notes(cause.detail, leftovers_note, survivors_note),
            cpu_seconds=self.transport.cpu_seconds,
            limit_seconds=cause.limit_seconds,
            # Only a timeout has a note. It is the detail without "timed out after Ns",
            # so that a client can show that limit in other units.
            note=cause.note and _join_notes(cause.note, survivors_note),
        )

    def _handle_internal_error(self, failure: Failure) -> Outcome:
        """Log a bug of ours, kill the child's group, and return a failed outcome."""
        _log.failure(
            "internal error while supervising {key}", failure, key=self._launch.key
        )
        detail = f"internal error: {failure.value!r}"
        self._internal_error = Outcome(Status.FAILED, detail)
        # The bug may be in the chain itself, so don't leave the killing to the chain.
        if self.transport and not self._exit:
            with suppress(OSError):
                os.killpg(self.transport.leader.pid, SIGKILL)
        return self._internal_error

    def _clean_up(self, outcome: Outcome) -> None:
        """End the chain: read the last output, close the pipes, and report."""
        self._grace.expired.cancel()
        earlier_error = self._internal_error
        if self.transport:
            with _log.failuresHandled("could not close a process's output pipes"):
                self.transport.loseConnection()
        if self._internal_error and self._internal_error is not earlier_error:
            outcome = self._internal_error  # The last output could not be handled.
        self._report(outcome)

    def _report(self, outcome: Outcome) -> None:
        """Fire ``started`` and then ``ended``, unless they have fired already."""
        # The callback refers to the run, which refers to this object. That cycle
        # would keep the run's output in memory until a full garbage collection.
        self._on_output = lambda chunk: None
        _fire_once(self.started, None)
        _fire_once(self.ended, outcome)

    def _elapsed_seconds(self) -> float:
        """Return the time since the fork, to the millisecond."""
        seconds: float = self._clock.seconds() - self.transport.started_at
        return round(seconds, 3)

    def _seconds_until_timeout(self) -> float:
        return max(0, self._launch.timeout_seconds - self._elapsed_seconds())


def _interrupted(reason: str, note: str = "process group terminated") -> Outcome:
    return Outcome(Status.INTERRUPTED, f"{reason}; {note}")


def _join_notes(*notes: str | None) -> str | None:
    return "; ".join(filter(None, notes)) or None


def _fire_once(deferred: Deferred[T], result: T) -> None:
    """Fire *deferred*, unless it has already fired or been cancelled."""
    if not deferred.called:
        deferred.callback(result)
