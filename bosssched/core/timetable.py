"""The two kinds of schedule that a job can have."""

from functools import lru_cache
from typing import Literal

from attrs import frozen

from bosssched.core.instant import SECOND, Instant
from bosssched.cron import Schedule, parse_schedule

# Many jobs share few schedules.
_parse = lru_cache(maxsize=10_000)(parse_schedule)


@frozen(kw_only=True)
class Cron:
    """Kept as text, so that a job outlives a zone that this machine lacks.

    Every method can raise CronError.
    """

    kind: Literal["cron"] = "cron"
    expr: str
    tz: str

    def parsed(self) -> Schedule:
        return _parse(self.expr, self.tz)

    def after(self, instant: Instant) -> Instant:
        return self.parsed().next(instant // SECOND + 1) * SECOND

    def latest(self, instant: Instant) -> Instant:
        """The last slot at or before *instant*."""
        return self.parsed().previous(instant // SECOND) * SECOND

    def has_slot(self, instant: Instant) -> bool:
        return self.after(instant - 1) == instant

    def count(self, first: Instant, last: Instant) -> int:
        """The slots from *first* to *last*, both included."""
        return self.parsed().count(first // SECOND, last // SECOND + 1)


@frozen(kw_only=True)
class OneShot:
    kind: Literal["at"] = "at"
    at: Instant


Timetable = Cron | OneShot
