"""A process group, and how to end it."""

import os
from collections.abc import Callable
from contextlib import suppress
from signal import SIGCONT, SIGKILL, SIGTERM

import psutil
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import deferLater

_KILL_WAIT_SECONDS = 3
_FIRST_POLL, _LONGEST_POLL = 0.002, 0.2


def group_of(pid: int) -> int | None:
    try:
        return os.getpgid(pid)
    except OSError:
        return None


class Group:
    def __init__(self, pgid: int, clock: IReactorTime) -> None:
        assert pgid > 1, "0 and 1 would mean our own group and everybody"
        self.pgid = pgid
        self._clock = clock
        self._deadline: float | None = None
        self._known: list[int] = []
        self._gone = False

    def terminate(self, grace_seconds: float) -> None:
        """Send SIGTERM, once, and bring the time for SIGKILL forward."""
        deadline = self._clock.seconds() + grace_seconds
        if self._deadline is None:
            self.signal(SIGTERM)
            self.signal(SIGCONT)  # A stopped process can't act on SIGTERM.
        self._deadline = min(deadline, self._deadline or deadline)

    async def finish_off(self) -> list[int]:
        """After terminate: SIGKILL at the deadline. Returns the pids that survive."""
        await self._empties_by(lambda: self._deadline or 0)
        # Even if it looks empty: a zombie's other threads may be running.
        self.signal(SIGKILL)
        await self.empties_in(_KILL_WAIT_SECONDS)
        return self.members()

    async def empties_in(self, seconds: float) -> bool:
        deadline = self._clock.seconds() + seconds
        return await self._empties_by(lambda: deadline)

    def signal(self, number: int) -> None:
        if self._gone:
            return  # The id is free for a stranger to take.
        try:
            os.killpg(self.pgid, number)
        except ProcessLookupError:
            self._gone = True
        except PermissionError:
            pass  # Not ours to signal; on macOS, a group of zombies says this too.

    def members(self) -> list[int]:
        """The live processes in the group. A zombie is not one."""
        self.signal(0)
        return [] if self._gone else list(filter(self._is_member, psutil.pids()))

    async def _empties_by(self, deadline: Callable[[], float]) -> bool:
        pause = _FIRST_POLL
        while self._has_a_member_to_wait_for():
            left = deadline() - self._clock.seconds()
            if left <= 0:
                return False
            await deferLater(self._clock, min(pause, left))
            pause = min(2 * pause, _LONGEST_POLL)
        return True

    def _has_a_member_to_wait_for(self) -> bool:
        # Look through all processes again only when those we know have gone.
        if not any(map(self._is_member, self._known)):
            self._known = list(filter(_may_signal, self.members()))
        return bool(self._known)

    def _is_member(self, pid: int) -> bool:
        if group_of(pid) != self.pgid:
            return False
        with suppress(psutil.AccessDenied):
            try:
                return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return False
        return True


def _may_signal(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def survivors_note(pids: list[int]) -> str | None:
    if not pids:
        return None
    return f"could not end pid {', '.join(map(str, pids[:20]))}, left running"
