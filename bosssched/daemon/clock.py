"""The machine's clocks, and the reactor that keeps our timers.

Timers count only time awake, so neither a sleep nor a step of the wall clock ends a run
early or gives it longer. The wall clock is used only to tell when a slot is due.
"""

import sys
import time
from contextlib import suppress
from typing import Any

from zope.interface import implementer

from bosssched.cron import CronError
from bosssched.cron.zones import find_local_zone_name
from bosssched.daemon.process.identity import read_boot_id
from bosssched.model.instant import Instant
from bosssched.scheduler.interfaces import IClock

# This clock stops while the machine sleeps, which is how a sleep is noticed. On macOS
# CLOCK_MONOTONIC runs on during sleep, and time.monotonic may be either kind.
_AWAKE_CLOCK = getattr(time, "CLOCK_UPTIME_RAW", time.CLOCK_MONOTONIC)


def read_awake_seconds() -> float:
    """Return the seconds for which the machine has been awake since it booted."""
    return time.clock_gettime(_AWAKE_CLOCK)


def count_awake_time(reactor: Any) -> None:
    """Make the reactor's timers count time awake, in place of the wall clock.

    A reactor has no setting for its clock, so its ``seconds`` is replaced. The new
    clock starts at the old clock's current reading, so that a timer which is already
    set, perhaps by a host application, keeps its delay.
    """
    offset: float = reactor.seconds() - read_awake_seconds()

    def seconds() -> float:
        return read_awake_seconds() + offset

    reactor.seconds = seconds
    for call in reactor.getDelayedCalls():
        # A timer has its own reference to the clock, which its ``reset`` reads.
        call.seconds = seconds


def install_reactor() -> Any:
    """Return the global reactor, after choosing one if none is installed yet."""
    if sys.platform == "darwin" and "twisted.internet.reactor" not in sys.modules:
        # The default reactor on macOS uses select, which fails above descriptor 1,023.
        from twisted.internet import kqreactor

        kqreactor.install()
    from twisted.internet import reactor

    return reactor


@implementer(IClock)
class SystemClock:
    """The real clocks and time zone.

    Call ``count_awake_time`` on *reactor* first, because this object keeps a reference
    to the ``seconds`` that the reactor has now.
    """

    def __init__(self, reactor: Any) -> None:
        self.seconds = reactor.seconds
        self.callLater = reactor.callLater
        self.getDelayedCalls = reactor.getDelayedCalls
        self.boot = read_boot_id()
        # The network needs time to come back after a wake. On a Mac the wait must also
        # be longer than a maintenance wake, which lasts 45 s on mains power.
        self.settle_seconds = 75 if sys.platform == "darwin" else 30

    def zone(self) -> str | None:
        with suppress(CronError):
            return find_local_zone_name()
        return None

    def wall(self) -> Instant:
        return time.time_ns() // 1000 * 1000  # Rounded down to a microsecond.
