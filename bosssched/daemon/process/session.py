"""Finds, signals and waits for all the processes in a run's session.

A run is its whole session and not only its process group, because shells and programs
such as ``timeout`` make groups of their own. No system call signals a session, so its
groups are found by a scan of all processes.
"""

import os
from collections import defaultdict
from contextlib import suppress
from signal import SIGCONT, SIGKILL, SIGTERM

from twisted.internet.defer import Deferred, TimeoutError, succeed
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import deferLater

from bosssched.daemon.process.identity import has_exited, list_pids, may_be_in_use

KILL_WAIT_SECONDS = 3  # How long processes may take to disappear after SIGKILL.
_KILL_ATTEMPTS = 3
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.002, 0.2
_MAX_SURVIVORS_NAMED = 20

# Maps the id of each session and each process group to its members: {pid: group id}.
ProcessTable = defaultdict[int, dict[int, int]]


def scan_processes() -> ProcessTable:
    """Return the members of every session and process group on the machine."""
    members: ProcessTable = defaultdict(dict)
    for pid in list_pids():
        with suppress(OSError):
            group = os.getpgid(pid)
            members[group][pid] = members[os.getsid(pid)][pid] = group
    return members


class GracePeriod:
    """The time that a session has between SIGTERM and SIGKILL.

    ``expired`` fires when the earliest of the limits has passed. Cancelling it fires
    it too, and releases the timers of all the limits.
    """

    def __init__(self, clock: IReactorTime) -> None:
        self._clock = clock
        self.expired: Deferred[None] = Deferred(lambda expired: expired.callback(None))

    def limit_to(self, seconds: float) -> None:
        """Make the period expire in *seconds*, unless it expires sooner already."""
        # A timeout cancels the Deferred, and its canceller then fires it with None.
        self.expired.addTimeout(seconds, self._clock)


class Session:
    """The processes in the session whose leader had the pid *leader_pid*.

    Version 0.1 gave a run only a process group, so for a run that it left behind
    these are the processes in that group.
    """

    def __init__(self, leader_pid: int, clock: IReactorTime) -> None:
        assert leader_pid > 1, "0 and 1 would mean our own group and everybody"
        self._id, self._clock = leader_pid, clock
        # Once the session is gone, an unrelated process may be given its id.
        self._is_gone = False

    def terminate(self) -> None:
        """Send SIGTERM, and SIGCONT because a stopped process can't act on SIGTERM."""
        self._signal(SIGTERM, SIGCONT)

    async def kill(self) -> str | None:
        """Send SIGKILL and wait. Return a note that names the survivors, if any.

        SIGKILL is sent even if the session looks empty, because a zombie's other
        threads may be running. It is repeated, because a new group may begin between
        the scan and the signal.
        """
        for _ in range(_KILL_ATTEMPTS):
            self._signal(SIGKILL)
            if await self.empties_within(KILL_WAIT_SECONDS / _KILL_ATTEMPTS):
                break
        survivors = [str(pid) for pid in self._find_members() if not has_exited(pid)]
        named = ", ".join(survivors[:_MAX_SURVIVORS_NAMED])
        return f"could not kill pid {named}, left running" if survivors else None

    def when_empty(self) -> Deferred[None]:
        """Poll until the session has no live process that we may signal."""

        async def poll() -> None:
            interval = _FIRST_POLL_SECONDS
            while True:
                await deferLater(self._clock, interval)
                if self._is_empty():
                    return
                interval = min(2 * interval, _LONGEST_POLL_SECONDS)

        return succeed(None) if self._is_empty() else Deferred.fromCoroutine(poll())

    async def empties_within(self, seconds: float) -> bool:
        """Wait at most *seconds* for the session to empty. Return whether it did."""
        emptied = self.when_empty()
        if not emptied.called:  # An ordinary run is spared the cost of a timer.
            try:
                await emptied.addTimeout(seconds, self._clock)
            except TimeoutError:
                return self._is_empty()  # It may have emptied since the last poll.
        return True

    def _is_empty(self) -> bool:
        members = self._find_members()
        return not any(_can_signal(pid) and not has_exited(pid) for pid in members)

    def _signal(self, *signals: int) -> None:
        """Signal whole groups, so that a child that is being forked is included."""
        groups = {self._id, *self._find_members().values()}
        if self._is_gone:  # Checked only now, since _find_members may have set it.
            return
        for group in groups:
            for signal in signals:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, signal)

    def _find_members(self) -> dict[int, int]:
        """Return {pid: group id}, with zombies, and notice if the session is gone."""
        members = {}
        if not self._is_gone and may_be_in_use(self._id):
            members = scan_processes()[self._id]
        if not members and not _can_signal(-self._id):
            self._is_gone = True
        return members


def _can_signal(pid: int) -> bool:
    """Return whether *pid*, or the group -*pid*, exists and is ours to signal."""
    with suppress(OSError):
        os.kill(pid, 0)
        return True
    return False
