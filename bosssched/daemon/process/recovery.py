"""Finds and ends the processes that a crashed daemon left running.

Only a process that provably belongs to a run is signalled. A pid alone proves nothing,
since an unrelated process may have it by now. The proof is the session leader's start
time and boot, or the run's variables in the environment of a member of the session.

A copy of a home holds the same proofs as the original, so nothing is ended while the
daemon that started it is still running.
"""

import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial

from twisted.internet.defer import Deferred, race, succeed
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger
from zope.interface import implementer

from bosssched.daemon.process import identity
from bosssched.daemon.process.session import (
    GracePeriod,
    ProcessTable,
    Session,
    scan_processes,
)
from bosssched.home import LOCK_NAME
from bosssched.model.job import SessionLeader
from bosssched.model.record import Outcome, Status
from bosssched.scheduler.interfaces import IProcess, ProcessTrace

_log = Logger()


@implementer(IProcess)
class StaleProcess:
    """A process that an earlier daemon started.

    The constructor begins to end its session. *session_id* is None if no session was
    found.
    """

    def __init__(
        self, clock: IReactorTime, trace: ProcessTrace, session_id: int | None
    ) -> None:
        self._clock, self._grace = clock, GracePeriod(clock)
        self.started = succeed(trace.session_leader)
        self.ended = Deferred.fromCoroutine(self._end_session(trace, session_id))

    def stop(self, reason: str, grace_seconds: int) -> None:
        """Bring SIGKILL forward, if need be. SIGTERM has been sent already."""
        if not self.ended.called:
            self._grace.limit_to(grace_seconds)

    async def _end_session(
        self, trace: ProcessTrace, session_id: int | None
    ) -> Outcome:
        """End the session unless its daemon still runs, and return the outcome."""
        if session_id and (daemon_pid := _find_live_daemon(trace.key, session_id)):
            note = f"it was left to the daemon that started it (pid {daemon_pid})"
            detail = f"the scheduler's directory was copied during the run; {note}"
            return Outcome(Status.INTERRUPTED, detail)
        note = "none of its processes was found"
        with _log.failuresHandled(
            "could not stop a run that the previous daemon left behind"
        ):
            if session_id:
                session = Session(session_id, self._clock)
                session.terminate()
                self._grace.limit_to(trace.grace_seconds)
                await race([session.when_empty(), self._grace.expired])
                note = await session.kill() or "process group terminated"
        detail = f"scheduler restarted during the run ({note}); the run is not repeated"
        return Outcome(Status.INTERRUPTED, detail)


def find_sessions(traces: Sequence[ProcessTrace]) -> Iterator[tuple[str, int]]:
    """Yield the key and session id of each trace that provably has a live process."""
    read_environment = cache(identity.read_environment)
    sessions = scan_processes() if traces else ProcessTable(dict)
    pids = {pid for members in sessions.values() for pid in members}
    # A job may have started this very daemon, which must not end itself.
    our_own_ids = os.getpgrp(), os.getsid(0)

    def has_variables(trace: ProcessTrace, pid: int) -> bool:
        return trace.variables.items() <= (read_environment(pid) or {}).items()

    for trace in traces:
        has_run_variables = partial(has_variables, trace)
        leader = trace.session_leader or _guess_leader(
            {*filter(has_run_variables, pids)}, sessions
        )
        members = sessions.get(leader.pid, ())
        live = [pid for pid in members if not identity.has_exited(pid)]
        if not live or leader.pid <= 1 or leader.pid in our_own_ids:
            continue
        if _is_same_leader(leader, trace) or any(map(has_run_variables, live)):
            yield trace.key, leader.pid


def _find_live_daemon(key: str, leader_pid: int) -> int | None:
    """Return the pid of the daemon that started a session, if it is still running.

    There are two candidates: the pid in the run's id, which works even when the session
    leader has gone, and the session leader's parent. A candidate counts only if it has
    a lock file open, as daemons of every version do. That rules out a process that has
    adopted an orphan, or has been given a dead daemon's pid.
    """
    # A run's id is like r20270301090000-4242-7, where 4242 is the daemon's pid.
    match = re.match(r"r\d+-(\d{1,9})-", key)
    pid_in_run_id = int(match[1]) if match else None
    for pid in (pid_in_run_id, identity.read_parent_pid(leader_pid)):
        files = identity.list_open_files(pid) if pid and pid != os.getpid() else []
        if LOCK_NAME in map(os.path.basename, files):
            return pid
    return None


def _guess_leader(marked: set[int], sessions: ProcessTable) -> SessionLeader:
    """Work out the session leader of a run whose pid was never saved.

    *marked* has the pids with the run's variables in their environment. The oldest is
    the session leader or one of its children. The result's pid is 0 if none is left.
    """
    oldest_first = sorted((identity.read_start_time(pid) or 0, pid) for pid in marked)
    for _, pid in oldest_first:
        with suppress(OSError):
            session_id = os.getsid(pid)
            # Version 0.1 gave a run only a process group, perhaps in a terminal's
            # session. So take the whole session only if its leader is marked, or every
            # live member is. Otherwise take just the group.
            unmarked = sessions[session_id].keys() - marked
            is_ours = session_id in marked or all(map(identity.has_exited, unmarked))
            return SessionLeader(session_id if is_ours else os.getpgid(pid))
    return SessionLeader(0)


def _is_same_leader(leader: SessionLeader, trace: ProcessTrace) -> bool:
    """Return whether the process with *leader*'s pid is the one that was started."""
    start_time = identity.read_start_time(leader.pid)
    if start_time is None or start_time != leader.pid_start:
        return False
    if sys.platform == "darwin":
        return True  # On macOS the start time is absolute, so it implies the boot.
    if leader.boot:
        return leader.boot == identity.read_boot_id()
    # Version 0.1 stored no boot id, so check that the run began during this boot.
    booted_at = time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    return trace.since >= booted_at
