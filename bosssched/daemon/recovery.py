"""Finds what a dead daemon left running, and ends only what is provably its own."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import cached_property

import psutil
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger
from zope.interface import implementer

from bosssched.core.interfaces import IProcess, Trace
from bosssched.core.job import Leader
from bosssched.core.record import Outcome, Status
from bosssched.daemon.group import Group, group_of, survivors_note
from bosssched.daemon.identity import is_this_boot, still_has_its_pid

_RUN_ID = "BOSS_SCHED_RUN_ID"
_log = Logger()


class Census:
    """The processes that carry a run id, looked for once for all stale runs."""

    def group_of(self, trace: Trace, leader: Leader | None) -> int | None:
        """The group that is provably the trace's, if there is one."""
        if leader is None:
            # The oldest carrier is the leader, or else one of its descendants.
            pgid = next(iter(self._groups_marked(trace)), None)
        elif not 1 < leader.pid < 2**31:
            return None
        elif is_this_boot(leader, trace.since) and still_has_its_pid(leader):
            pgid = leader.pid
        else:
            pgid = leader.pid if leader.pid in self._groups_marked(trace) else None
        # A job may have started this very daemon.
        return pgid if pgid and pgid > 1 and pgid != os.getpgrp() else None

    def _groups_marked(self, trace: Trace) -> list[int | None]:
        carriers = self._carriers.get(trace.variables[_RUN_ID], [])
        return [
            group_of(pid)
            for _, pid, environment in sorted(carriers)
            if trace.variables.items() <= environment.items()
        ]

    @cached_property
    def _carriers(self) -> dict[str, list[tuple[float, int, dict[str, str]]]]:
        found = defaultdict(list)
        for pid in psutil.pids():
            # Not only psutil.Error: on macOS some processes give SystemError.
            with suppress(Exception):
                process = psutil.Process(pid)
                environment = process.environ()
                if _RUN_ID in environment:
                    entry = process.create_time(), pid, environment
                    found[environment[_RUN_ID]].append(entry)
        return found


@implementer(IProcess)
class Leftover:
    """A run that an earlier daemon started. It is ended at once."""

    def __init__(
        self, clock: IReactorTime, leader: Leader | None, pgid: int | None, grace: int
    ) -> None:
        self.leader = leader
        self._group = None if pgid is None else Group(pgid, clock)
        self.ended = Deferred.fromCoroutine(self._end(grace))

    def stop(self, reason: str, grace_seconds: int) -> None:
        if self._group is not None and not self.ended.called:
            self._group.terminate(grace_seconds)

    async def _end(self, grace_seconds: int) -> Outcome:
        found = "no process of it was found"
        with _log.failuresHandled("could not end a stale run"):
            if self._group is not None and self._group.members():
                self._group.terminate(grace_seconds)
                survivors = survivors_note(await self._group.finish_off())
                found = survivors or f"process group {self._group.pgid} terminated"
        detail = f"scheduler restarted while the run was live ({found}); not replayed"
        return Outcome(Status.INTERRUPTED, detail)
