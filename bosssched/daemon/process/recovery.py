"""Finds what a dead daemon left running, and ends only what is provably its own.

A pid alone proves nothing, since a stranger may have it by now. The proof is the
leader's start time and boot, or the run's marks in a member's environment. A copy
of a home has the same proofs, so nothing is ended while its own daemon lives.
"""

import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from twisted.internet.defer import Deferred, race, succeed
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger
from zope.interface import implementer

from bosssched.daemon.process import identity
from bosssched.daemon.process.session import GracePeriod, Scan, Session, scan
from bosssched.home import LOCK_NAME
from bosssched.model.job import Leader
from bosssched.model.record import Outcome, Status
from bosssched.scheduler.interfaces import IProcess, Trace

_log = Logger()


@implementer(IProcess)
class StaleProcess:
    """A process of an earlier daemon. Its *session*, if any, is ended at once."""

    def __init__(self, clock: IReactorTime, trace: Trace, session: int | None) -> None:
        self._clock, self._grace = clock, GracePeriod(clock)
        self.started = succeed(trace.leader)
        self.ended = Deferred.fromCoroutine(self._end(trace, session))

    def stop(self, reason: str, grace_seconds: int) -> None:
        if not self.ended.called:
            self._grace.limit_to(grace_seconds)

    async def _end(self, trace: Trace, session_id: int | None) -> Outcome:
        if session_id and (owner := _live_owner(trace.key, session_id)):
            left = f"it was left to the daemon that started it (pid {owner})"
            detail = f"the home was copied while the run was live; {left}"
            return Outcome(Status.INTERRUPTED, detail)
        found = "no process of it was found"
        with _log.failuresHandled("could not end a stale run"):
            if session_id:
                session = Session(session_id, self._clock)
                session.terminate()
                self._grace.limit_to(trace.grace_seconds)
                await race([session.when_empty(), self._grace.expired])
                found = await session.kill() or "process group terminated"
        detail = f"scheduler restarted while the run was live ({found}); not replayed"
        return Outcome(Status.INTERRUPTED, detail)


def find_sessions(traces: Sequence[Trace]) -> Iterator[tuple[str, int]]:
    """The key and the session of each trace that still has a process."""
    environment_of = cache(identity.environment_of)
    sessions = scan() if traces else Scan(dict)
    pids = {pid for members in sessions.values() for pid in members}
    our_own = os.getpgrp(), os.getsid(0)  # A job may have started this very daemon.
    for trace in traces:

        def is_marked(pid: int, marks: dict[str, str] = trace.variables) -> bool:
            return marks.items() <= (environment_of(pid) or {}).items()

        leader = trace.leader or _guess_leader({*filter(is_marked, pids)}, sessions)
        live = [p for p in sessions.get(leader.pid, ()) if not identity.has_exited(p)]
        may_be_ours = live and leader.pid > 1 and leader.pid not in our_own
        if may_be_ours and (_lives(leader, trace) or any(map(is_marked, live))):
            yield trace.key, leader.pid


def _live_owner(key: str, leader: int) -> int | None:
    """The pid of the daemon that started a session, if that is still running.

    A run's id names it, even once the leader has gone, and it is a leader's parent.
    Every version keeps its lock file open, which tells it from whoever has adopted
    an orphan or been given a dead daemon's pid.
    """
    named = re.match(r"r\d+-(\d{1,9})-", key)
    for pid in (int(named[1]) if named else None, identity.parent_of(leader)):
        files = identity.open_files(pid) if pid and pid != os.getpid() else []
        if LOCK_NAME in map(os.path.basename, files):
            return pid
    return None


def _guess_leader(marked: set[int], sessions: Scan) -> Leader:
    """With no pid noted, go by the oldest marked process: the leader or a child."""
    for pid in sorted(marked, key=lambda pid: (identity.start_time(pid) or 0, pid)):
        with suppress(OSError):
            first = os.getsid(pid)
            # Under version 0.1 the session may be a stranger's, as a terminal's, and
            # strangers may be left in it after its leader has gone.
            unmarked = sessions[first].keys() - marked
            is_ours = first in marked or all(map(identity.has_exited, unmarked))
            return Leader(first if is_ours else os.getpgid(pid))
    return Leader(0)


def _lives(leader: Leader, trace: Trace) -> bool:
    """Whether the process that has the leader's pid is that very leader."""
    if leader.pid_start is None or leader.pid_start != identity.start_time(leader.pid):
        return False
    if sys.platform == "darwin":
        return True  # There the start time is absolute.
    if leader.boot:
        return leader.boot == identity.boot_id()
    # Version 0.1 noted no boot, so the run must have begun since the present one.
    return trace.since >= time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
