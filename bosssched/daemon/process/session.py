"""All the processes of a run, in whatever group, and how to end them.

A run is its whole session, because shells and programs such as ``timeout`` make
groups of their own. No system call signals a session, so its groups are found by a
scan of all processes.
"""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from signal import SIGCONT, SIGKILL, SIGTERM

from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import deferLater

from bosssched.daemon.process.identity import all_pids, has_exited, may_be_in_use

KILL_WAIT_SECONDS = 3
_FIRST_POLL, _LONGEST_POLL = 0.002, 0.2

Scan = defaultdict[int, dict[int, int]]


def scan() -> Scan:
    """For each session and each group, the group of every pid in it."""
    found: Scan = defaultdict(dict)
    for pid in all_pids():
        with suppress(OSError):
            group = os.getpgid(pid)
            found[group][pid] = found[os.getsid(pid)][pid] = group
    return found


class Session:
    """The session that *leader* began, or the group if version 0.1 started it."""

    def __init__(self, leader: int, clock: IReactorTime) -> None:
        assert leader > 1, "0 and 1 would mean our own group and everybody"
        self._leader, self._clock = leader, clock
        self._is_over = False  # Once it is, a stranger may take its number.

    async def end(self, kill_at: Callable[[], float]) -> str | None:
        """Send SIGTERM, then SIGKILL at a time that may move. Names any survivors."""
        self._signal(SIGTERM, SIGCONT)  # A stopped process can't act on SIGTERM.
        await self._empties_by(kill_at)
        # SIGKILL is sent even if the session looks empty, because a zombie's other
        # threads may be running. It is repeated, because a new group may begin
        # between the scan and the signal.
        for _ in range(3):
            self._signal(SIGKILL)
            if await self.empties_in(KILL_WAIT_SECONDS / 3):
                break
        left = [str(pid) for pid in self._members() if not has_exited(pid)][:20]
        return f"could not end pid {', '.join(left)}, left running" if left else None

    async def empties_in(self, seconds: float) -> bool:
        deadline = self._clock.seconds() + seconds
        return await self._empties_by(lambda: deadline)

    async def _empties_by(self, deadline: Callable[[], float]) -> bool:
        pause = _FIRST_POLL
        while any(_may_signal(pid) and not has_exited(pid) for pid in self._members()):
            left = deadline() - self._clock.seconds()
            if left <= 0:
                return False
            await deferLater(self._clock, min(pause, left))
            pause = min(2 * pause, _LONGEST_POLL)
        return True

    def _signal(self, *numbers: int) -> None:
        """Signal whole groups, so that a child that is being forked gets it too."""
        groups = {self._leader, *self._members().values()}
        if self._is_over:
            return
        for group in groups:
            for number in numbers:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, number)

    def _members(self) -> dict[int, int]:
        """Each pid with its group. Zombies are among them."""
        found = {}
        if not self._is_over and may_be_in_use(self._leader):
            found = scan()[self._leader]
        if not found and not _may_signal(-self._leader):
            self._is_over = True
        return found


def _may_signal(pid: int) -> bool:
    with suppress(OSError):
        os.kill(pid, 0)
        return True
    return False
