"""One process from its spawn to SIGKILL, on a fake clock and a fake kernel."""

import os
from signal import SIGCONT, SIGKILL, SIGTERM

from attrs import define, field
from twisted.internet.defer import Deferred
from twisted.internet.error import ProcessDone, ProcessTerminated
from twisted.internet.task import Clock
from twisted.python.failure import Failure
from twisted.trial.unittest import SynchronousTestCase
from zope.interface.verify import verifyObject

from bosssched.daemon.process import protocol, session
from bosssched.daemon.process.protocol import CannotStart, Process
from bosssched.model.job import SessionLeader
from bosssched.model.record import Outcome, Status
from bosssched.model.streams import Chunk
from bosssched.scheduler.interfaces import IProcess, Launch, Role

LEADER, CHILD, UNRELATED = 100, 101, 999
TIMEOUT, GRACE = 60, 5


@define
class FakeKernel:
    """The calls by which a Session sees processes. Each has a group of its own."""

    clock: Clock
    on_death: object
    sessions: dict = field(factory=lambda: {LEADER: LEADER, UNRELATED: UNRELATED})
    ignored: dict = field(factory=dict)  # The signals that each pid survives.
    sent: list = field(factory=list)
    scans: int = 0

    def list_pids(self):
        self.scans += 1
        return list(self.sessions)

    def getsid(self, pid):
        if pid not in self.sessions:
            raise ProcessLookupError
        return self.sessions[pid]

    def getpgid(self, pid):
        self.getsid(pid)
        return pid

    def kill(self, pid, number):
        assert number == 0
        self.getsid(abs(pid))

    def killpg(self, group, number):
        self.getsid(group)
        if number != SIGCONT:
            self.sent.append((round(self.clock.seconds(), 1), group, number))
            if number not in self.ignored.get(group, ()):
                del self.sessions[group]
                self.on_death(group, number)


@define
class FakeTransport:
    protocol: Process
    started_at: float
    leader: SessionLeader = field(factory=lambda: SessionLeader(LEADER))
    cpu_seconds: float | None = None
    unreaped: Exception | None = None
    is_lost: bool = False

    def reapProcess(self):
        if reason := self.unreaped:
            self.unreaped, self.cpu_seconds = None, 0.5
            self.protocol.processExited(Failure(reason))

    def loseConnection(self):
        self.is_lost = True


class ProcessTestCase(SynchronousTestCase):
    def setUp(self):
        self.clock, self.spawning = Clock(), Deferred()
        self.output, self.received_stop_signals, self.reaping_delay = [], set(), 0
        self.patch(protocol, "received_stop_signals", self.received_stop_signals)
        self.kernel = kernel = FakeKernel(self.clock, self.died)
        self.patch(session, "os", kernel)
        self.patch(protocol, "os", kernel)
        self.patch(session, "list_pids", kernel.list_pids)
        self.patch(session, "has_exited", lambda pid: pid not in kernel.sessions)
        self.patch(session, "may_be_in_use", lambda n: n in kernel.sessions.values())
        launch = Launch(
            key="r1",
            role=Role.RUN,
            command=("job",),
            cwd=os.sep,
            env={},
            timeout_seconds=TIMEOUT,
            grace_seconds=GRACE,
        )
        self.process = Process(self.clock, launch, self.receive)
        self.process.watch(self.spawning)

    def receive(self, chunk):
        self.output.append(chunk)

    def connect(self):
        self.process.claim_spawn()
        self.transport = FakeTransport(self.process, self.clock.seconds())
        self.process.makeConnection(self.transport)
        self.spawning.callback(None)

    def died(self, pid, signal):
        def become_reapable():
            self.transport.unreaped = ProcessTerminated(None, signal)
            self.transport.reapProcess()

        if pid == LEADER:
            self.clock.callLater(self.reaping_delay, become_reapable)

    def exit(self, code=None, signal=None, is_noticed=True):
        del self.kernel.sessions[LEADER]
        reason = ProcessDone(0) if code == 0 else ProcessTerminated(code, signal)
        self.transport.unreaped = reason
        if is_noticed:
            self.transport.reapProcess()

    def wait(self, seconds):
        """Each timer fires at its own time."""
        end = self.clock.seconds() + seconds
        while (calls := self.clock.getDelayedCalls()) and calls[0].getTime() <= end:
            self.clock.advance(max(0, calls[0].getTime() - self.clock.seconds()))
        self.clock.advance(max(0, end - self.clock.seconds()))

    def outcome(self):
        self.assertEqual(self.clock.getDelayedCalls(), [])
        self.assertIn(UNRELATED, self.kernel.sessions)
        return self.successResultOf(self.process.ended)


class SpawnTests(ProcessTestCase):
    def test_it_is_started_once_connected(self):
        verifyObject(IProcess, self.process)
        self.assertNoResult(self.process.started)
        self.connect()
        self.assertEqual(
            self.successResultOf(self.process.started), SessionLeader(LEADER)
        )

    def test_a_spawn_that_fails_is_a_spawn_error(self):
        self.spawning.errback(CannotStart("no such thing"))
        self.assertIsNone(self.successResultOf(self.process.started))
        self.assertEqual(self.outcome(), Outcome(Status.SPAWN_ERROR, "no such thing"))

    def test_a_stop_before_the_fork_cancels_the_spawn(self):
        self.process.stop("because", GRACE)
        self.assertFalse(self.process.claim_spawn())
        self.assertIsNone(self.successResultOf(self.process.started))
        outcome = self.outcome()
        self.assertEqual(outcome.status, "interrupted")
        self.assertEqual(outcome.detail, "because; it never started")

    def test_a_spawn_that_is_stuck_is_announced_soon_and_times_out(self):
        self.wait(2)
        self.assertIsNone(self.successResultOf(self.process.started))
        self.wait(TIMEOUT - 2)
        outcome = self.outcome()
        self.assertEqual(outcome.status, "timeout")
        self.assertIn("a disk or network share that is not responding", outcome.detail)
        self.assertFalse(self.process.claim_spawn())

    def test_a_fork_that_is_stuck_keeps_its_job_from_running_twice(self):
        self.process.claim_spawn()
        self.wait(10 * TIMEOUT)
        self.assertNoResult(self.process.ended)

    def test_a_stop_during_the_fork_reaches_the_child(self):
        self.process.claim_spawn()
        self.process.stop("because", GRACE)
        self.wait(1)
        self.connect()
        self.wait(1)
        self.assertEqual(
            self.successResultOf(self.process.started), SessionLeader(LEADER)
        )
        self.assertEqual(self.outcome().detail, "because; process group terminated")

    def test_a_stop_gives_up_on_a_stuck_fork_but_ends_a_child_that_comes(self):
        self.process.claim_spawn()
        self.process.stop("because", GRACE)
        self.wait(GRACE + 3)
        self.assertIn("could not be killed", self.outcome().detail)
        self.connect()
        self.wait(1)
        self.assertEqual(list(self.kernel.sessions), [UNRELATED])
        self.assertTrue(self.transport.is_lost)

    def test_a_fork_that_fails_after_a_stop_is_a_spawn_error(self):
        self.process.claim_spawn()
        self.process.stop("because", GRACE)
        self.spawning.errback(CannotStart("no such thing"))
        self.assertEqual(self.outcome().status, "spawn_error")

    def test_a_fork_that_returns_after_the_timeout_is_still_watched(self):
        self.process.claim_spawn()
        self.wait(TIMEOUT + 1)
        self.connect()
        self.exit(0)
        self.assertEqual(self.outcome().status, "success")

    def test_a_stop_from_a_callback_of_started_reaches_the_child(self):
        self.process.started.addCallback(lambda _: self.process.stop("because", GRACE))
        self.connect()
        self.wait(1)
        self.assertEqual(self.outcome().detail, "because; process group terminated")


class RunningTestCase(ProcessTestCase):
    def setUp(self):
        super().setUp()
        self.connect()


class EndTests(RunningTestCase):
    def test_a_plain_exit_ends_it_at_once_with_no_signal_and_no_scan(self):
        self.process.childDataReceived(2, b"words")
        self.wait(7)
        self.exit(0)
        self.assertEqual(self.outcome(), Outcome(Status.SUCCESS, None, 0, None, 7, 0.5))
        self.assertEqual((self.kernel.sent, self.kernel.scans), ([], 0))
        self.assertEqual(self.output, [Chunk("stderr", b"words")])
        self.assertTrue(self.transport.is_lost)

    def test_a_timeout_sends_sigterm_to_each_group_of_the_session(self):
        self.kernel.sessions[CHILD] = LEADER
        self.wait(TIMEOUT + 1)
        self.assertCountEqual(
            self.kernel.sent, [(TIMEOUT, LEADER, SIGTERM), (TIMEOUT, CHILD, SIGTERM)]
        )
        note = "process group killed"
        detail = f"timed out after 60s; {note}"
        self.assertEqual(
            self.outcome(),
            Outcome(Status.TIMEOUT, detail, None, SIGTERM, 60, 0.5, TIMEOUT, note),
        )

    def test_sigkill_follows_after_the_grace(self):
        self.kernel.ignored[LEADER] = [SIGTERM]
        self.wait(TIMEOUT + GRACE + 1)
        self.assertEqual(
            self.kernel.sent,
            [(TIMEOUT, LEADER, SIGTERM), (TIMEOUT + GRACE, LEADER, SIGKILL)],
        )
        self.assertEqual(self.outcome().signal, SIGKILL)

    def test_a_group_that_begins_during_the_grace_is_killed_too(self):
        self.kernel.ignored[LEADER] = [SIGTERM]
        self.wait(TIMEOUT + 1)
        self.kernel.sessions[CHILD] = LEADER
        self.wait(GRACE)
        self.assertIn((TIMEOUT + GRACE, CHILD, SIGKILL), self.kernel.sent)

    def test_a_stop_can_shorten_the_grace_but_not_change_the_status(self):
        self.kernel.ignored[LEADER] = [SIGTERM]
        self.wait(TIMEOUT + 1)
        self.process.stop("because", 1)
        self.process.stop("because", 99)
        self.wait(2)
        self.assertEqual(self.kernel.sent[1:], [(TIMEOUT + 2, LEADER, SIGKILL)])
        self.assertEqual(self.outcome().status, "timeout")

    def test_a_stop_with_a_long_grace_does_not_extend_the_timeout(self):
        self.kernel.ignored[LEADER] = [SIGTERM]
        self.wait(TIMEOUT - 1)
        self.process.stop("because", 99)
        self.wait(GRACE + 2)
        self.assertEqual(self.kernel.sent[1:], [(TIMEOUT + GRACE, LEADER, SIGKILL)])
        self.assertEqual(self.outcome().status, "interrupted")

    def test_an_exit_that_was_not_yet_noticed_beats_the_timeout(self):
        self.exit(0, is_noticed=False)
        self.wait(TIMEOUT)
        self.assertEqual(self.outcome().status, "success")

    def test_an_error_in_handling_the_last_output_fails_the_run(self):
        self.output = None
        self.patch(
            FakeTransport,
            "loseConnection",
            lambda _: self.process.childDataReceived(1, b"words"),
        )
        self.exit(0)
        self.assertEqual(len(self.flushLoggedErrors(AttributeError)), 1)
        self.assertIn("internal error", self.outcome().detail)

    def test_what_outlasts_sigkill_is_named_and_delays_nothing(self):
        self.kernel.ignored[LEADER] = [SIGTERM, SIGKILL]
        self.process.stop("because", GRACE)
        self.wait(GRACE + 3.1)
        self.assertIn("could not kill pid 100, left running", self.outcome().detail)

    def test_leftovers_are_ended_and_the_status_is_the_session_leaders(self):
        self.kernel.sessions[CHILD] = LEADER
        self.exit(0)
        self.wait(1)
        self.assertEqual([sent[1:] for sent in self.kernel.sent], [(CHILD, SIGTERM)])
        outcome = self.outcome()
        self.assertEqual(outcome.status, "success")
        self.assertIn("left processes running", outcome.detail)

    def test_a_last_child_has_a_moment_to_call_setsid(self):
        self.kernel.sessions[CHILD] = LEADER
        self.exit(0)
        self.wait(0.2)
        self.kernel.sessions[CHILD] = CHILD
        self.wait(1)
        self.assertEqual((self.outcome().detail, self.kernel.sent), (None, []))

    def test_an_exit_that_was_not_yet_noticed_beats_a_stop(self):
        self.exit(3, is_noticed=False)
        self.process.stop("because", GRACE)
        self.wait(1)
        self.assertEqual(self.outcome().status, "failed")

    def test_a_session_leader_gone_before_it_can_be_reaped_keeps_its_signal(self):
        self.reaping_delay = 0.3
        self.process.stop("because", GRACE)
        self.wait(1)
        outcome = self.outcome()
        self.assertEqual((outcome.signal, outcome.cpu_seconds), (SIGTERM, 0.5))

    def test_an_internal_error_fails_the_run_and_kills_it(self):
        self.output = None
        self.process.childDataReceived(1, b"words")
        self.wait(1)
        self.assertEqual(len(self.flushLoggedErrors(AttributeError)), 1)
        outcome = self.outcome()
        self.assertEqual((outcome.status, outcome.signal), ("failed", SIGKILL))
        self.assertIn("internal error", outcome.detail)

    def test_an_error_in_the_chain_still_ends_the_run(self):
        self.patch(session.Session, "terminate", None)
        self.wait(TIMEOUT + 1)
        self.assertEqual(len(self.flushLoggedErrors(TypeError)), 1)
        self.assertEqual(self.outcome().status, "failed")
        self.assertEqual(list(self.kernel.sessions), [UNRELATED])


class SignalledTogetherTests(RunningTestCase):
    def status_if_we_are_signalled_after(self, seconds):
        self.wait(seconds)
        self.received_stop_signals.add(SIGTERM)
        self.process.stop("scheduler shut down", 10)
        self.wait(11)
        return self.outcome().status

    def test_the_daemon_first_even_if_the_run_exits_0(self):
        self.received_stop_signals.add(SIGTERM)
        self.exit(0)
        outcome = self.outcome()
        self.assertEqual((outcome.status, outcome.exit_code), ("interrupted", 0))
        self.assertTrue(outcome.detail.startswith("scheduler shut down"))

    def test_the_run_first(self):
        self.exit(signal=SIGTERM)
        self.assertEqual(self.status_if_we_are_signalled_after(0.4), "interrupted")

    def test_the_run_first_as_its_shell_reports_it(self):
        self.exit(128 + SIGTERM)
        self.assertEqual(self.status_if_we_are_signalled_after(0.4), "interrupted")

    def test_the_run_first_and_it_traps_the_signal(self):
        self.exit(1)
        self.assertEqual(self.status_if_we_are_signalled_after(0.01), "interrupted")

    def test_what_it_leaves_is_ended_meanwhile(self):
        self.kernel.sessions[CHILD] = LEADER
        self.exit(signal=SIGTERM)
        self.wait(0.3)
        self.assertNotIn(CHILD, self.kernel.sessions)
        self.assertEqual(self.status_if_we_are_signalled_after(0.1), "interrupted")

    def test_the_run_alone_has_failed(self):
        self.exit(signal=SIGTERM)
        self.assertEqual(self.status_if_we_are_signalled_after(0.6), "failed")

    def test_a_run_that_had_failed_and_is_being_cleaned_up_has_still_failed(self):
        self.kernel.sessions[CHILD] = LEADER
        self.kernel.ignored[CHILD] = [SIGTERM]
        self.exit(3)
        self.assertEqual(self.status_if_we_are_signalled_after(0.01), "failed")
